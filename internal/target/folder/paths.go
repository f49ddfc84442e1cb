package folder

import (
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/chronoguard/chronoguard/internal/lang/shell"
	"github.com/chronoguard/chronoguard/internal/sys/files"
)

// This file finds where the paths that a call names really lead.

// A resolver remembers where folders lead, since a command may name thousands of files in one.
type resolver map[string]string

// resolve returns where a path leads, going through it as the system would.
func (r resolver) resolve(name string, follows bool) string {
	const maxLinks = 8
	folder, last := path.Split(filepath.ToSlash(name))
	real := filepath.Join(r.folder(folder), last)
	for range maxLinks { // a link that leads nowhere yet is written through too
		leadsTo, err := os.Readlink(real)
		if err != nil || !follows {
			break
		}
		if !filepath.IsAbs(leadsTo) {
			leadsTo = filepath.Dir(real) + "/" + leadsTo
		}
		real = r.resolve(leadsTo, false)
	}
	return real
}

func (r resolver) folder(name string) string {
	if r[name] == "" {
		real := filepath.VolumeName(name) + string(filepath.Separator)
		for part := range strings.SplitSeq(strings.TrimPrefix(name, filepath.VolumeName(name)), "/") {
			real = files.Real(filepath.Join(real, part))
		}
		r[name] = real
	}
	return r[name]
}

// expand returns where a path leads, and where each one leads that it matches as a pattern.
// Of a pattern with **, it returns the folders that come before that, and the pattern of the last name.
func (r resolver) expand(pattern shell.Path) (reals []string, anywhereBelow string) {
	names := []string{""}
	for part := range strings.SplitSeq(filepath.ToSlash(pattern.Name), "/") {
		if part == "**" {
			anywhereBelow, pattern.Follows = path.Base(pattern.Name), true
			break
		}
		var longer []string
		for _, name := range names {
			for _, match := range append(matchesIn(name, part), part) {
				longer = append(longer, name+match+"/")
			}
		}
		names = longer
	}
	for _, name := range names {
		reals = append(reals, r.resolve(strings.TrimSuffix(name, "/"), pattern.Follows))
	}
	return reals, anywhereBelow
}

func isPattern(name string) bool { return strings.ContainsAny(name, "*?[") }

// matches takes a pattern that it cannot read to match anything.
func matches(pattern, name string) bool {
	isMatch, err := path.Match(strings.ReplaceAll(pattern, "[!", "[^"), name)
	return isMatch || err != nil || strings.Contains(pattern, "[:")
}

func matchesIn(folder, pattern string) (names []string) {
	if !isPattern(pattern) {
		return nil
	}
	entries, _ := os.ReadDir(folder) // the shell finds none there either
	for _, entry := range entries {
		isHidden := strings.HasPrefix(entry.Name(), ".") && !strings.HasPrefix(pattern, ".")
		if matches(pattern, entry.Name()) && !isHidden {
			names = append(names, entry.Name())
		}
	}
	return names
}

// pathFrom returns the way from a folder to a real path, as snapshots name it, or "" if there is none.
func pathFrom(root, real string) string {
	relative, err := filepath.Rel(root, real)
	if err != nil || real == "" {
		return ""
	}
	return filepath.ToSlash(relative)
}
