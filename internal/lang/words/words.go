// Package words splits identifiers written in any case style.
package words

import (
	"strings"
	"unicode"
)

// Split returns the lower-case words of name: "getHTTPStatus_v2" gives get,
// http, status, v2.
func Split(name string) []string {
	out := make([]string, 0, 6)
	runes := []rune(name)
	start := 0
	cut := func(end, next int) {
		if end > start {
			out = append(out, strings.ToLower(string(runes[start:end])))
		}
		start = next
	}
	for i, r := range runes {
		switch {
		case !unicode.IsLetter(r) && !unicode.IsDigit(r):
			cut(i, i+1)
		case i > start && unicode.IsUpper(r):
			endsAcronym := i+1 < len(runes) && unicode.IsLower(runes[i+1])
			if !unicode.IsUpper(runes[i-1]) || endsAcronym {
				cut(i, i)
			}
		}
	}
	cut(len(runes), len(runes))
	return out
}

// Set is a set of words.
type Set map[string]bool

// NewSet makes a Set of the words in a list separated by white space.
func NewSet(list string) Set {
	fields := strings.Fields(list)
	set := make(Set, len(fields))
	for _, word := range fields {
		set[word] = true
	}
	return set
}

// First returns the first of list that is in the set, or "".
func (s Set) First(list []string) string {
	for _, word := range list {
		if s[word] {
			return word
		}
	}
	return ""
}

// Any reports whether one of list is in the set.
func (s Set) Any(list []string) bool { return s.First(list) != "" }
