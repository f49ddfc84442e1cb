// Package plain keeps text from agents, servers and users from acting on a
// terminal or disguising itself there.
package plain

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line returns s as one line, with control, bidi and invisible characters
// written as escapes.
func Line(s string) string {
	if !strings.ContainsFunc(s, hidden) {
		return s
	}
	var b strings.Builder
	for _, r := range s {
		if hidden(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func hidden(r rune) bool {
	return !unicode.IsGraphic(r) || r == utf8.RuneError ||
		r > unicode.MaxLatin1 && unicode.Is(unicode.Other_Default_Ignorable_Code_Point, r)
}

// Head returns at most n bytes from the start of s, ending between characters.
func Head(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:n]
}

// Clip shortens s to about n bytes and says how much it left out.
func Clip(s string, n int) string {
	head := Head(s, n)
	if len(head) == len(s) {
		return s
	}
	return fmt.Sprintf("%s… [+%d bytes]", head, len(s)-len(head))
}

var absolutePath = regexp.MustCompile(`^(?:[A-Za-z]:)?/`)

// IsPath reports whether a name is the absolute path of a file, written with forward slashes.
func IsPath(name string) bool { return absolutePath.MatchString(name) }

// Count writes a number with its noun: "1 step", "2 steps".
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
