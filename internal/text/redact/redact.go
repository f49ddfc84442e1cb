// Package redact takes secrets out of whatever people or logs will see. It
// knows a secret by the name that it is given, by a well-known shape, or by its
// place in a URL, a header, a command line or a file of keys.
//
// Masking never hides that something changes, or where. A mark replaces one
// value within one line, so a text keeps all its lines. It does not cover a
// setting such as "true", nor anything that a shell would run.
//
// The time that it takes is linear in the size of the text.
package redact

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// Mark stands where a secret was.
const Mark = "[redacted]"

// A span is the bytes from start up to end.
type span struct{ start, end int }

// A line is one line of a text, with the secrets that have been found in it.
type line struct {
	text    string // without its line end
	secrets []span
}

func (l *line) hide(start, end int) {
	if end > start {
		l.secrets = append(l.secrets, span{start, end})
	}
}

// writeTo writes the line with one mark for each run of overlapping secrets.
func (l *line) writeTo(out *strings.Builder) {
	slices.SortFunc(l.secrets, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	done := 0
	for i, secret := range l.secrets {
		if i == 0 || secret.start > done {
			out.WriteString(l.text[done:secret.start])
			out.WriteString(Mark)
		}
		done = max(done, secret.end)
	}
	out.WriteString(l.text[done:])
}

// Text returns s without the secrets that can be recognised in free text. The
// result has as many lines as s, and masking it again changes nothing.
func Text(s string) string {
	if len(s) < len("pwd=x") {
		return s
	}
	var out strings.Builder
	var blocks blockFinder
	var commands commandFinder
	documents := secretDocuments(s)
	placed := append(insertedSecrets(s), secretsInBraces(s, documents)...)
	slices.SortFunc(placed, func(a, b span) int { return a.start - b.start })
	copied, offset := 0, 0
	for whole := range strings.Lines(s) {
		l := line{text: strings.TrimRight(whole, "\r\n")}
		for ; len(placed) > 0 && placed[0].start < offset+len(whole); placed = placed[1:] {
			l.hide(placed[0].start-offset, placed[0].end-offset)
		}
		for len(documents) > 0 && documents[0].end <= offset {
			documents = documents[1:]
		}
		blocks.isSecretKind = len(documents) > 0 && documents[0].start <= offset
		blocks.find(&l)
		commands.find(&l)
		findNamedValues(&l)
		findTokens(&l)
		findPatterns(&l)
		if len(l.secrets) > 0 {
			out.WriteString(s[copied:offset])
			l.writeTo(&out)
			copied = offset + len(l.text)
		}
		offset += len(whole)
	}
	if copied == 0 {
		return s
	}
	return out.String() + s[copied:]
}

// Excerpt returns about the first n bytes of s without its secrets. It looks
// well past them, since a secret that is cut short is not recognised.
func Excerpt(s string, n int) string { return plain.Clip(Text(plain.Head(s, n+8<<10)), n) }

// Command returns a server's command line as one string without its secrets.
func Command(args []string) string {
	var finder commandFinder
	masked := make([]string, len(args))
	for i, arg := range args {
		switch word, isSecret := finder.mask(arg); {
		case isSecret:
			masked[i] = word
		case strings.HasPrefix(arg, "http://") || strings.HasPrefix(arg, "https://"):
			masked[i] = URL(arg)
		default:
			masked[i] = Text(arg)
		}
	}
	return strings.Join(masked, " ")
}

// URL returns an address that is safe to show. Some services put the
// credential in the path, so long path segments go too.
func URL(raw string) string {
	u, err := url.Parse(raw)
	if err != nil {
		return Mark
	}
	segments := strings.Split(u.Path, "/")
	for i, segment := range segments {
		if len(segment) >= 20 {
			segments[i] = Mark
		}
	}
	return u.Scheme + "://" + u.Host + strings.Join(segments, "/")
}

func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' }
func isDigit(c byte) bool  { return c >= '0' && c <= '9' }
func isBlank(c byte) bool  { return c == ' ' || c == '\t' }

// isNameByte reports whether c can be part of a name such as spring.datasource.api-key.
func isNameByte(c byte) bool { return isLetter(c) || isDigit(c) || c == '_' || c == '-' || c == '.' }

// skip returns the first position from at on whose byte does not match.
func skip(text string, at int, matches func(byte) bool) int {
	for at < len(text) && matches(text[at]) {
		at++
	}
	return at
}
