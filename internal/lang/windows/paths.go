package windows

import (
	"path"
	"path/filepath"
	"strings"
	"unicode"
)

// path returns one that a command writes to, with forward slashes.
func (r *rewriter) path(t token) string {
	name := strings.ReplaceAll(t.text, `\`, "/")
	r.loseUnless(t.kind == word && !t.isComputed && name != "" && name != "-" && name != "+")
	// With a colon it may be a key of the registry, a stream, or relative to another drive's own folder.
	if strings.Contains(name, ":") {
		r.loseUnless(filepath.IsAbs(name) && strings.LastIndex(name, ":") == 1)
	}
	return name
}

func (r *rewriter) onePath(list []token) string {
	if r.loseUnless(len(list) == 1); r.isLost {
		return ""
	}
	name := r.path(list[0])
	r.loseUnless(!strings.ContainsAny(name, "*?"))
	return name
}

// patterns returns paths as words for Bash, each after a space. A wildcard of PowerShell's also matches
// a name in other letter case, and one that starts with a dot.
func (r *rewriter) patterns(list []token) (bash string) {
	r.loseUnless(len(list) > 0)
	for _, item := range list {
		name := r.path(item)
		folder, last := path.Split(name)
		r.loseUnless(!strings.ContainsAny(folder, "*?") && !strings.Contains(last, "**"))
		if !strings.ContainsAny(last, "*?") {
			bash += " " + Quote(name)
			continue
		}
		r.loseUnless(!strings.ContainsAny(last, "[]") && last[0] != '?')
		bash += " " + Quote(folder+inAnyCase(last))
		if last[0] == '*' {
			bash += " " + Quote(folder+"."+inAnyCase(last))
		}
		if strings.HasPrefix(last, "*.") {
			bash += " " + Quote(folder+inAnyCase(last[1:]))
		}
	}
	return bash
}

func inAnyCase(pattern string) string {
	var folded strings.Builder
	for _, r := range pattern {
		if lower, upper := unicode.ToLower(r), unicode.ToUpper(r); lower != upper {
			folded.WriteString("[" + string(lower) + string(upper) + "]")
		} else {
			folded.WriteRune(r)
		}
	}
	return folded.String()
}

var pathWord = pattern(`^(?:(?:-[\w-]+=)?(?:[A-Za-z]:|\.\.?|~)\\.*|[\w.@=-]+\\\S*)$`)

// looksLikePath tells a program's word that names a file from one that is code or a regular expression.
func looksLikePath(text string) bool { return pathWord().MatchString(text) }
