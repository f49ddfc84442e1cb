// Package merge takes one change out of a text that has changed elsewhere since.
//
// It merges three ways by lines, as git does, and is more careful in one respect.
// Where lines repeat, two texts can be lined up in several equally good ways, and
// git picks one. Here a line counts as unchanged only if all those ways agree on
// it. So a merge that succeeds does not depend on a guess.
package merge

import (
	"slices"
	"strings"
)

// Text returns base with the changes that lead to ours and those that lead to
// theirs. It reports false if two of them overlap or touch.
func Text(base, ours, theirs string) (merged string, clean bool) {
	baseLines, ourLines, theirLines := split(base), split(ours), split(theirs)
	inOurs, inTheirs := certainMatches(baseLines, ourLines), certainMatches(baseLines, theirLines)

	var out strings.Builder
	b, o, t := 0, 0, 0 // the first line of each text that has not been merged yet
	for stable := 0; stable <= len(baseLines); stable++ {
		ourEnd, theirEnd := len(ourLines), len(theirLines)
		if stable < len(baseLines) {
			ourEnd, theirEnd = inOurs[stable], inTheirs[stable]
		}
		if ourEnd == noMatch || theirEnd == noMatch {
			continue
		}
		chosen, clean := choose(baseLines[b:stable], ourLines[o:ourEnd], theirLines[t:theirEnd])
		if !clean {
			return "", false
		}
		out.WriteString(strings.Join(chosen, ""))
		if stable < len(baseLines) {
			out.WriteString(baseLines[stable])
		}
		b, o, t = stable+1, ourEnd+1, theirEnd+1
	}
	return out.String(), true
}

func split(text string) []string { return slices.Collect(strings.Lines(text)) }

// choose merges the lines between two that all three texts share.
func choose(base, ours, theirs []string) (chosen []string, clean bool) {
	switch {
	case slices.Equal(base, ours):
		return theirs, true
	case slices.Equal(base, theirs), slices.Equal(ours, theirs):
		return ours, true
	}
	return nil, false
}
