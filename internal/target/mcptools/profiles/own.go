package profiles

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/chronoguard/chronoguard/compensate"
)

// FolderIn returns where a person's own profiles are kept in a state folder.
func FolderIn(stateFolder string) string { return filepath.Join(stateFolder, "profiles") }

// Read reads a profile from a file, or returns the built-in one of this name.
func Read(nameOrPath string) (*compensate.Profile, error) {
	if own, isBuiltIn := builtIn[strings.ToLower(nameOrPath)]; isBuiltIn {
		return own.parse(), nil
	}
	content, err := os.ReadFile(nameOrPath)
	if err != nil {
		return nil, fmt.Errorf("a profile is a file, or one of %s: %w", strings.Join(Names, ", "), err)
	}
	profile, err := compensate.ParseProfile(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", nameOrPath, err)
	}
	profile.Name = cmp.Or(profile.Name, filepath.Base(nameOrPath))
	return profile, nil
}

// An ownProfile is one of a person's. stem is its file's name without the ending.
type ownProfile struct {
	*compensate.Profile
	stem string
}

// matchingIn chooses among the profiles in a folder, and then among the built-in ones. It reads the
// folder when it is first asked. A broken file is reported, and keeps no other server from working.
func matchingIn(folder string) Chooser {
	readAll := sync.OnceValue(func() (all []ownProfile) {
		entries, _ := os.ReadDir(folder) // most people have none
		for _, entry := range entries {
			ending := filepath.Ext(entry.Name())
			if !strings.EqualFold(ending, ".yaml") && !strings.EqualFold(ending, ".yml") {
				continue
			}
			profile, err := Read(filepath.Join(folder, entry.Name()))
			if err != nil {
				slog.Warn("a profile is NOT used", "error", err)
				continue
			}
			all = append(all, ownProfile{profile, strings.TrimSuffix(entry.Name(), ending)})
		}
		return all
	})
	return func(server string, hasTool func(string) bool) *compensate.Profile {
		for _, own := range readAll() {
			isNamedForIt := strings.EqualFold(own.stem, server) && own.Matches("", hasTool)
			if server != "" && (isNamedForIt || own.Matches(server, hasTool)) {
				return own.Profile
			}
		}
		return matching(server, hasTool)
	}
}
