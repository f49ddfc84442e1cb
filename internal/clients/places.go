package clients

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/chronoguard/chronoguard/internal/sys/files"
)

var variable = regexp.MustCompile(`^\$\{(\w+)(?::([^}]*))?\}`)

// FillIn replaces the ${VARIABLE:default} at the start of a place. It returns "" if that has no value.
func FillIn(place string) string {
	found := variable.FindStringSubmatch(place)
	if found == nil {
		return place
	}
	base := cmp.Or(os.Getenv(found[1]), found[2])
	if base == "" {
		return ""
	}
	return base + place[len(found[0]):]
}

// OwnFolderOf returns the place of a client's plans, memory or scratch files that a real path is or lies in, or "".
func OwnFolderOf(real string) string {
	parts := strings.Split(filepath.ToSlash(real), "/")
	for _, client := range All {
		for _, place := range client.Own {
			pattern := filepath.ToSlash(files.Real(files.ExpandHome(FillIn(place))))
			start := strings.Join(parts[:min(len(parts), strings.Count(pattern, "/")+1)], "/")
			if isMatch, _ := path.Match(pattern, start); isMatch { // a pattern that is not well formed matches nothing
				return filepath.FromSlash(start)
			}
		}
	}
	return ""
}
