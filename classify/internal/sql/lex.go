package sql

import "strings"

// A dialect is one way to tell code from strings and comments. The lexers that
// exist for Go each follow one database, and none has both nested and
// executable comments, which is where a statement can hide.
type dialect struct {
	backslash     bool // \' does not end a string
	ansiQuotes    bool // "…" is a name, in which a backslash means nothing
	postgres      bool // $tag$…$tag$, E'…', nested comments
	mysql         bool // # comments, "-- " needs its space, /*! … */ runs
	skipVersioned bool // an old MySQL takes /*!99999 … */ for a comment
	brackets      bool // […] is a name
}

var dialects = []dialect{
	{postgres: true, ansiQuotes: true},
	{postgres: true, ansiQuotes: true, backslash: true},
	{mysql: true, backslash: true},
	{mysql: true, backslash: true, ansiQuotes: true},
	{mysql: true, backslash: true, skipVersioned: true},
	{mysql: true},
	{brackets: true, ansiQuotes: true},
}

// sameEverywhere reports whether all dialects must split text in the same way.
func sameEverywhere(text string) bool {
	return !strings.ContainsAny(text, "\\$#`[") && !strings.Contains(text, "--") && !strings.Contains(text, "/*")
}

type kind uint8

const (
	word   kind = iota // text is in upper case
	name               // a quoted name
	str                // a string
	symbol             // one byte
)

type token struct {
	kind kind
	text string
	raw  string
}

// lex returns the tokens of text, and whether every string and name in it ends.
func (d dialect) lex(text string) (tokens []token, complete bool) {
	tokens = make([]token, 0, min(len(text)/3+1, 256))
	for len(text) > 0 {
		if n := d.blank(text); n > 0 {
			text = text[n:]
			continue
		}
		t, n := d.token(text)
		if n < 0 {
			return tokens, false
		}
		t.raw = text[:n]
		tokens, text = append(tokens, t), text[n:]
	}
	return tokens, true
}

// blank returns the length of the white space or comment that text starts with.
func (d dialect) blank(text string) int {
	switch {
	case text[0] <= ' ':
		return 1
	case d.mysql && text[0] == '#', strings.HasPrefix(text, "--") && (!d.mysql || len(text) == 2 || text[2] <= ' '):
		ends := "\n"
		if d.postgres {
			ends = "\r\n"
		}
		if n := strings.IndexAny(text, ends); n >= 0 {
			return n
		}
		return len(text)
	case d.mysql && !d.skipVersioned && (strings.HasPrefix(text, "/*!") || strings.HasPrefix(text, "/*M!")):
		return len(text) - len(strings.TrimLeft(text[2:], "M!0123456789"))
	case d.mysql && strings.HasPrefix(text, "*/") && !strings.HasPrefix(text, "*/*"):
		return 2
	case strings.HasPrefix(text, "/*"):
		return d.comment(text)
	}
	return 0
}

func (d dialect) comment(text string) int {
	depth := 1
	for i := 2; i+1 < len(text); i++ {
		if pair := text[i : i+2]; pair == "*/" {
			if depth, i = depth-1, i+1; depth == 0 {
				return i + 1
			}
		} else if pair == "/*" && d.postgres {
			depth, i = depth+1, i+1
		}
	}
	return len(text)
}

// token returns the token that text starts with and its length, or -1 if it does not end.
func (d dialect) token(text string) (token, int) {
	switch c := text[0]; {
	case c == '\'':
		return quoted(text, 1, '\'', str, d.backslash)
	case c == '"':
		return quoted(text, 1, '"', name, d.backslash && !d.ansiQuotes)
	case c == '`' && !d.postgres:
		return quoted(text, 1, '`', name, false)
	case c == '[' && d.brackets:
		return quoted(text, 1, ']', name, false)
	case d.postgres && (strings.HasPrefix(text, "E'") || strings.HasPrefix(text, "e'")):
		return quoted(text, 2, '\'', str, true)
	case c == '$' && d.postgres:
		return dollarQuoted(text)
	case c >= '0' && c <= '9':
		// "1into" is two tokens to most databases, and so is "1e0into".
		n := len(text) - len(strings.TrimLeft(text, "0123456789."))
		if n+1 < len(text) && text[n]|0x20 == 'e' && text[n+1] >= '0' && text[n+1] <= '9' {
			n = len(text) - len(strings.TrimLeft(text[n+1:], "0123456789"))
		}
		return token{kind: symbol, text: "0"}, n
	case isLetter(c) || c == '$':
		n := 1
		for n < len(text) && (isLetter(text[n]) || text[n] == '$' || text[n] >= '0' && text[n] <= '9') {
			n++
		}
		return token{kind: word, text: strings.ToUpper(text[:n])}, n
	}
	return token{kind: symbol, text: text[:1]}, 1
}

func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' || c == '_' || c >= 0x80 }

func quoted(text string, from int, end byte, k kind, backslash bool) (token, int) {
	for i := from; i < len(text); i++ {
		switch {
		case backslash && text[i] == '\\', text[i] == end && end != ']' && i+1 < len(text) && text[i+1] == end:
			i++
		case text[i] == end:
			return token{kind: k, text: text[from:i]}, i + 1
		}
	}
	return token{}, -1
}

func dollarQuoted(text string) (token, int) {
	n := 1
	for n < len(text) && (isLetter(text[n]) || n > 1 && text[n] >= '0' && text[n] <= '9') {
		n++
	}
	if n == len(text) || text[n] != '$' {
		return token{kind: symbol, text: "$"}, 1
	}
	body, _, ended := strings.Cut(text[n+1:], text[:n+1])
	if !ended {
		return token{}, -1
	}
	return token{kind: str, text: body}, len(body) + 2*(n+1)
}
