package redact

import (
	"regexp"
	"strings"
	"sync"
)

// This file finds a value by the name before it, as in NAME=value,
// name: "value", 'name' => 'value', <name>value</name> and setName("value").

// findNamedValues goes through the names of a line once, from left to right.
func findNamedValues(l *line) {
	text := l.text
	for at := 0; at < len(text); {
		if !isNameByte(text[at]) {
			at++
			continue
		}
		name := span{at, skip(text, at, isNameByte)}
		at = name.end
		if value := valueOf(text, name); value.end > value.start {
			l.hide(value.start, value.end)
			at = value.end
		}
	}
}

// A link is what joins a name to its value.
type link int

const (
	noLink      link = iota
	assigns          // = and :, after which a bare word may be the secret
	quotesOnly       // ==, a bracket and the like, after which a bare word is code
	enclosesXML      // the > of an element
)

// valueOf returns the secret that follows a name, or the empty span.
func valueOf(text string, name span) span {
	if name.end-name.start < len("pw") {
		return span{}
	}
	kind, at := linkAfter(text, name)
	if kind == noLink || at >= len(text) || !isSecretName(text, name) {
		return span{}
	}
	if kind == enclosesXML {
		end := skip(text, at, func(c byte) bool { return c != '<' })
		if !strings.HasPrefix(text[end:], "</") {
			return span{}
		}
		return unlessPlain(text, span{at, end})
	}
	at = skipStringPrefix(text, at)
	if quote := quoteAt(text, at); quote != "" {
		return withoutScheme(text, quotedValue(text, at+len(quote), quote))
	}
	if kind == quotesOnly || isDeclared(text, name) {
		return span{}
	}
	if scheme := schemeLength(text[at:]); scheme > 0 {
		return bareValue(text, at+scheme, false)
	}
	if isCookieHeader(text, name) {
		return cookies(text, at)
	}
	value := bareValue(text, at, startsLine(text, name))
	if isCode(text, value) {
		return span{}
	}
	return value
}

// isDeclared reports whether a name is that of a variable in source code, where a secret would need quotes.
func isDeclared(text string, name span) bool {
	before := text[:name.start]
	return strings.HasSuffix(before, "const ") || strings.HasSuffix(before, "let ") || strings.HasSuffix(before, "var ")
}

// startsLine reports whether nothing but an indent or "export" stands before a name.
func startsLine(text string, name span) bool {
	if name.start > maxName {
		return false
	}
	lead := strings.TrimSpace(text[:name.start])
	return lead == "" || lead == "export"
}

func isSecretName(text string, name span) bool {
	word := text[name.start:name.end]
	inQuery := name.start > 0 && (text[name.start-1] == '?' || text[name.start-1] == '&')
	if inQuery && (word == "key" || word == "sig" || strings.HasSuffix(word, "ignature")) {
		return true
	}
	// In "/etc/passwd: no such file" the word is part of a path.
	inPath := name.start > 0 && text[name.start-1] == '/' && strings.HasPrefix(text[name.end:], ":")
	return !inPath && Name(word)
}

// typeAnnotation matches what stands between the name and the quoted value in
// `token: str = "…"` and `var token string = "…"`.
var typeAnnotation = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:: ?| )[\w&.\[\]<>| ]{1,30}? ?= ?[a-zA-Z]?["'` + "`]")
})

// linkAfter returns what follows a name, and where the value would start.
func linkAfter(text string, name span) (link, int) {
	at := name.end
	if strings.HasPrefix(text[at:], ">") && name.start > 0 && text[name.start-1] != '/' {
		return enclosesXML, at + 1
	}
	closing := quoteAt(text, at)
	at += len(closing)
	if closing != "" && strings.HasPrefix(text[at:], "]") {
		at++
	}
	afterName := at
	at = skip(text, at, isBlank)
	rest := text[at:]
	for _, operator := range []string{"===", "!==", "==", "!=", "=>", "<-", "?=", "||=", "::", "|| ", "?? ", "or "} {
		if strings.HasPrefix(rest, operator) {
			return quotesOnly, skip(text, at+len(operator), isBlank)
		}
	}
	switch {
	case strings.HasPrefix(rest, ":="):
		return quotesOnly, skip(text, at+2, isBlank)
	case strings.HasPrefix(rest, ":-") && strings.HasSuffix(text[:name.start], "${"): // a default in shell or Compose
		return assigns, at + 2
	case strings.HasPrefix(rest, "="):
		if at == afterName && at+1 < len(text) && isBlank(text[at+1]) { // in `TOKEN= rm x` the value is empty
			return quotesOnly, skip(text, at+1, isBlank)
		}
		return assigns, skip(text, at+1, isBlank)
	case strings.HasPrefix(rest, ",") && closing != "" && opensCall(text[:max(0, name.start-len(closing))]):
		return quotesOnly, skip(text, at+1, isBlank) // define('DB_PASSWORD', '…')
	case strings.HasPrefix(rest, "(") && isSetter(text[name.start:name.end]):
		return quotesOnly, skip(text, at+1, isBlank)
	}
	if annotated := annotationLength(text, name, afterName); annotated > 0 {
		return quotesOnly, afterName + annotated
	}
	if strings.HasPrefix(rest, ":") && !strings.HasPrefix(rest, "://") {
		return assigns, skip(text, at+1, isBlank)
	}
	return noLink, at
}

func opensCall(before string) bool { return strings.HasSuffix(strings.TrimSuffix(before, " "), "(") }

func annotationLength(text string, name span, at int) int {
	window := text[at:min(len(text), at+40)]
	if !strings.Contains(window, "=") || !Name(text[name.start:name.end]) {
		return 0
	}
	match := typeAnnotation().FindString(window)
	between := strings.Trim(match[:max(0, strings.IndexByte(match, '='))], ": &")
	if match == "" || !isSetting(between) && !strings.ContainsAny(between, "[<|") && !strings.HasSuffix(between, "Str") {
		return 0
	}
	return len(match) - 1
}

// isSetter tells setPassword("…") and .password("…") from getSecret("its name").
func isSetter(function string) bool {
	method := strings.ToLower(function[strings.LastIndexByte(function, '.')+1:])
	return strings.HasPrefix(method, "set") || strings.HasPrefix(method, "with") || method == "password"
}

// skipStringPrefix steps over the letter in b"…" or N'…'.
func skipStringPrefix(text string, at int) int {
	if strings.IndexByte("brfuN@", text[at]) >= 0 && at+2 < len(text) && (text[at+1] == '"' || text[at+1] == '\'') && !isBlank(text[at+2]) {
		return at + 1
	}
	return at
}

// quoteAt returns the quote at a position, with the backslash that it has in a string within a string.
func quoteAt(text string, at int) string {
	for _, quote := range []string{`"`, `'`, `\"`, `\'`} {
		if strings.HasPrefix(text[at:], quote) {
			return quote
		}
	}
	return ""
}

// quotedValue returns the secret in a string that starts at start. The quote
// may really be the end of another string, so whatever could be a command stays.
func quotedValue(text string, start int, quote string) span {
	end := start
	for end < len(text) && !strings.HasPrefix(text[end:], quote) {
		if text[end] == '\\' && end+1 < len(text) {
			end++
		}
		end++
	}
	if end == len(text) || mayHoldCommand(text[start:end]) {
		return bareValue(text, start, false)
	}
	return unlessPlain(text, span{start, end})
}

func mayHoldCommand(value string) bool {
	if strings.Contains(value, "$(") || strings.Contains(value, "`") {
		return true
	}
	return strings.ContainsAny(value, ";|&<>") && strings.ContainsAny(value, " \t\"'")
}

// bareValue returns the secret in a value without quotes. It ends where a shell
// or a URL would end it. If the assignment has the line to itself, as in a .env
// file, punctuation may be part of it.
func bareValue(text string, start int, ownsLine bool) span {
	if isReference(text[start:]) {
		return span{}
	}
	end := endOfWord(text, start)
	if ownsLine && end > start && looksRandom(text[end:]) {
		end = len(text)
	}
	return unlessPlain(text, span{start, end})
}

func endOfWord(text string, at int) int {
	for ; at < len(text); at++ {
		c, rest := text[at], text[at+1:]
		if c <= ' ' || strings.IndexByte("\"'`&;,|<>(){}", c) >= 0 {
			break
		}
		startsExpansion := c == '$' && (strings.HasPrefix(rest, "(") || strings.HasPrefix(rest, "{"))
		startsEscape := c == '\\' && rest != "" && strings.IndexByte(`nr"'`, rest[0]) >= 0
		if startsExpansion || startsEscape {
			break
		}
	}
	return at
}

// looksRandom reports whether the rest of a line is more like the end of a password than like a command.
func looksRandom(rest string) bool {
	if strings.ContainsAny(rest, " \t/=`<>") || strings.Contains(rest, "$(") {
		return false
	}
	return strings.ContainsAny(rest, "0123456789!@#%^*") || rest != strings.ToLower(rest)
}

var reference = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:\$[({]|\{\{|\$(?:[A-Z_][A-Z0-9_]*|[a-z_]+|\d)(?:$|[\s"';,)&|])|%[A-Z_]+%|%s\b|\{\w*\}|<[\w -]+>$|[|>][+-]?$|\[redacted\]|\[\]?$|\[["' ]|\?(?:$|[\s,)]))`)
})

// isReference reports whether a value only says where the secret comes from, or stands in for it.
func isReference(value string) bool {
	return value != "" && strings.IndexByte("${%<|>[?", value[0]) >= 0 && reference().MatchString(value[:min(len(value), maxName)])
}

// unlessPlain returns the span, unless what it holds is no secret under any name.
func unlessPlain(text string, value span) span {
	if content := text[value.start:value.end]; isSetting(content) || isReference(content) {
		return span{}
	}
	return value
}

var dottedName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[!@]?[A-Za-z_]+(?:\??\.[A-Za-z_]+)*`) })

// isCode reports whether a bare value is a call, a lookup or a field, such as os.environ["TOKEN"].
func isCode(text string, value span) bool {
	content := text[value.start:value.end]
	name := dottedName().FindString(content[:min(len(content), maxName)])
	next := text[value.start+len(name):]
	switch {
	case name == "":
		return false
	case strings.HasPrefix(next, "("), strings.HasPrefix(next, "[\""), strings.HasPrefix(next, "['"), strings.HasPrefix(next, "[:"):
		return true
	}
	return name == content && strings.Contains(name, ".") && value.start > 0 && isBlank(text[value.start-1])
}

// schemeLength returns the length of "Bearer " or the like at the start of a header's value.
func schemeLength(value string) int {
	for _, scheme := range []string{"bearer ", "basic ", "token ", "bot ", "apikey ", "api-key "} {
		if len(value) > len(scheme) && strings.EqualFold(value[:len(scheme)], scheme) {
			return len(scheme)
		}
	}
	return 0
}

func withoutScheme(text string, value span) span {
	value.start += schemeLength(text[value.start:value.end])
	return unlessPlain(text, value)
}

func isCookieHeader(text string, name span) bool {
	return strings.HasSuffix(strings.ToLower(text[name.start:name.end]), "cookie") && strings.HasPrefix(text[name.end:], ":")
}

// cookies returns the span of "a=1; b=2".
func cookies(text string, start int) span {
	all := bareValue(text, start, false)
	for all.end > all.start && strings.HasPrefix(text[all.end:], "; ") {
		next := span{all.end + 2, endOfWord(text, all.end+2)}
		if !strings.Contains(text[next.start:next.end], "=") {
			break
		}
		all.end = next.end
	}
	return all
}
