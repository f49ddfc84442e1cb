package install

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/clients"
	"github.com/chronoguard/chronoguard/internal/sys/files"
)

// expand returns the paths that a place of a [clients.Client] stands for. They may still have a * in them.
func expand(place string) (paths []string) {
	if place = clients.FillIn(place); place == "" {
		return nil
	}
	var bases []string
	switch place[0] {
	case '~':
		user, _ := os.UserHomeDir() // without one, only the project's files are found
		bases = []string{user}
	case '%':
		configs, _ := os.UserConfigDir()
		bases = []string{configs}
	case '^':
		bases = workingFolderAndAbove()
	default:
		return []string{filepath.Clean(place)}
	}
	for _, base := range bases {
		if base != "" {
			paths = append(paths, filepath.Join(base, place[1:]))
		}
	}
	return paths
}

func workingFolderAndAbove() (folders []string) {
	folder, err := os.Getwd()
	for err == nil && !slices.Contains(folders, folder) {
		folders = append(folders, folder)
		folder = filepath.Dir(folder)
	}
	return folders
}

// existing returns the files that are at any of the places, each once.
func existing(places []string) (found []string) {
	for _, place := range places {
		for _, pattern := range expand(place) {
			for _, path := range matching(pattern) {
				isBackup := strings.HasSuffix(path, ".bak")
				isSame := func(other string) bool { return files.Real(other) == files.Real(path) }
				if !isBackup && !slices.ContainsFunc(found, isSame) {
					found = append(found, path)
				}
			}
		}
	}
	return found
}

// matching is filepath.Glob for a pattern whose only wildcard is *, since a folder may have a [ in its name.
func matching(pattern string) []string {
	paths, _ := filepath.Glob(strings.NewReplacer("[", "[[]", "?", "[?]").Replace(pattern)) // the pattern is then well formed
	return slices.DeleteFunc(paths, func(path string) bool {
		extension := filepath.Ext(path)
		return strings.HasSuffix(pattern, ".json*") && extension != ".json" && extension != ".jsonc"
	})
}

// IsShared reports whether git carries a file to other machines, or would once it is added.
func IsShared(path string) bool {
	path, _ = filepath.Abs(path)
	path = files.Real(path)
	folder := filepath.Dir(path)
	for !isFolder(folder) { // the file may be new
		folder = filepath.Dir(folder)
	}
	git := func(args ...string) (string, error) {
		out, err := exec.Command("git", append([]string{"-C", folder}, args...)...).Output()
		return strings.TrimSpace(string(out)), err
	}
	top, err := git("rev-parse", "--show-toplevel")
	if err != nil {
		return false
	}
	if _, err := git("ls-files", "--error-unmatch", "--", path); err == nil {
		return true
	}
	_, notIgnored := git("check-ignore", "-q", "--", path)
	user, _ := os.UserHomeDir()
	// A home folder that is a repository has many files that are never added.
	return notIgnored != nil && filepath.Clean(top) != files.Real(user)
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir() || path == filepath.Dir(path)
}
