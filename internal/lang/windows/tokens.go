package windows

import (
	"os"
	"path/filepath"
	"strings"
)

// A kind is what a token is.
type kind int

const (
	word        kind = iota
	separator        // ; && || or |
	redirection      // > or >>, whose target is the next word
	comma
	call       // PowerShell's &
	assignment // of the variable that is the token's text
	block      // the text between braces
)

// A token is one piece of a line.
type token struct {
	kind kind
	text string
	// isQuoted is set if the word starts with a quote, so that it is neither a command nor a parameter.
	isQuoted bool
	// isComputed is set if the word is known only when the line runs. inner is then the Bash of the commands that give it, if there are any.
	isComputed bool
	inner      string
}

// bash returns a word as Bash would be given it.
func (t token) bash() string {
	switch {
	case t.inner != "":
		return `"$(` + t.inner + `)"`
	case t.isComputed:
		return `"$_"`
	}
	return Quote(t.text)
}

// Quote returns a text as one word for Bash.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// add appends a part to a word.
func (t *token) add(part token) {
	t.text += part.text
	t.isComputed = t.isComputed || part.isComputed
}

// environment returns a variable of the environment if it names a folder. Any other may be a secret, and would end up in a reason.
func (r *rewriter) environment(name string) token {
	if set, isSet := r.variables["env:"+strings.ToLower(name)]; isSet {
		return set
	}
	value := os.Getenv(name)
	return token{text: value, isComputed: !filepath.IsAbs(value)}.withoutComputedText()
}

func (t token) withoutComputedText() token {
	if t.isComputed {
		t.text = ""
	}
	return t
}

// A scanner goes through a text.
type scanner struct {
	*rewriter
	rest string
}

// takes passes over a text if the rest starts with it.
func (s *scanner) takes(start string) bool {
	rest, isThere := strings.CutPrefix(s.rest, start)
	s.rest = rest
	return isThere
}

// take returns the next n bytes.
func (s *scanner) take(n int) string {
	taken := s.rest[:n]
	s.rest = s.rest[n:]
	return taken
}

// upTo returns the text before a closing mark, and passes over both.
func (s *scanner) upTo(end string) string {
	text, rest, isClosed := strings.Cut(s.rest, end)
	s.rest = rest
	s.loseUnless(isClosed)
	return text
}

// operator takes one that both shells have. A token without text stands for one that changes no file.
func (s *scanner) operator() (token, bool) {
	for _, merge := range []string{"2>&1", "*>&1", "1>&2", "3>&1"} {
		if s.takes(merge) {
			return token{}, true
		}
	}
	for _, text := range []string{"&&", "||", "|"} {
		if s.takes(text) {
			return token{kind: separator, text: text}, true
		}
	}
	if len(s.rest) > 1 && s.rest[1] == '>' && strings.ContainsAny(s.rest[:1], "123456*") {
		s.take(1)
	}
	for _, text := range []string{">>", ">"} {
		if s.takes(text) {
			return token{kind: redirection, text: text}, true
		}
	}
	return token{}, false
}
