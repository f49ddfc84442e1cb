// Package profiles holds the built-in undo profiles and finds the one to use.
package profiles

import (
	"bytes"
	"embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/chronoguard/chronoguard/compensate"
)

//go:embed *.yaml
var files embed.FS

// Names lists the built-in profiles.
var Names = []string{"filesystem", "memory", "redis"}

// A Chooser returns the profile for a server, or nil.
type Chooser func(server string, hasTool func(string) bool) *compensate.Profile

// Choose turns the value of --profile into a Chooser.
func Choose(setting string) (Chooser, error) {
	var profile *compensate.Profile
	switch name := strings.ToLower(setting); {
	case name == "":
		return matching, nil
	case builtIn[name].parse != nil:
		profile = builtIn[name].parse()
	case name != "none":
		content, err := os.ReadFile(setting)
		if err != nil {
			return nil, fmt.Errorf("--profile takes a file, none, or one of %s: %w", strings.Join(Names, ", "), err)
		}
		if profile, err = compensate.ParseProfile(content); err != nil {
			return nil, fmt.Errorf("%s: %w", setting, err)
		}
		if profile.Name == "" {
			profile.Name = filepath.Base(setting)
		}
	}
	return func(string, func(string) bool) *compensate.Profile { return profile }, nil
}

type source struct {
	content []byte
	parse   func() *compensate.Profile
}

var builtIn = func() map[string]source {
	all := map[string]source{}
	for _, name := range Names {
		content, _ := files.ReadFile(name + ".yaml") // a missing one fails to parse below
		all[name] = source{content, sync.OnceValue(func() *compensate.Profile {
			profile, err := compensate.ParseProfile(content)
			if err != nil {
				panic(fmt.Sprintf("built-in profile %s: %v", name, err))
			}
			return profile
		})}
	}
	return all
}()

func matching(server string, hasTool func(string) bool) *compensate.Profile {
	for _, s := range builtIn {
		// Compiling a profile takes milliseconds, which other servers should not pay.
		if bytes.Contains(s.content, []byte("server: "+server+"\n")) && s.parse().Matches(server, hasTool) {
			return s.parse()
		}
	}
	return nil
}
