// Package profiles holds the built-in undo profiles and finds the one to use.
package profiles

import (
	"embed"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/chronoguard/chronoguard/compensate"
)

//go:embed *.yaml
var files embed.FS

// Names lists the built-in profiles.
var Names = []string{"filesystem", "memory", "redis", "mongodb", "kubernetes", "kubectl"}

// A Chooser returns the profile for a server, or nil.
type Chooser func(server string, hasTool func(string) bool) *compensate.Profile

// Choose turns the value of --profile into a Chooser. Without a value, that looks in folder first.
func Choose(setting, folder string) (_ Chooser, err error) {
	if setting == "" {
		return matchingIn(folder), nil
	}
	var profile *compensate.Profile
	if !strings.EqualFold(setting, "none") {
		if profile, err = Read(setting); err != nil {
			return nil, fmt.Errorf("--profile: %w", err)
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

// builtInByServer finds a profile without compiling the others, which takes milliseconds for each.
var builtInByServer = sync.OnceValue(func() map[string]source {
	serverLine := regexp.MustCompile(`(?m)^server: (.+?)\r?$`)
	byServer := map[string]source{}
	for _, s := range builtIn {
		byServer[string(serverLine.FindSubmatch(s.content)[1])] = s
	}
	return byServer
})

func matching(server string, hasTool func(string) bool) *compensate.Profile {
	s, isKnown := builtInByServer()[server]
	if isKnown && s.parse().Matches(server, hasTool) {
		return s.parse()
	}
	return nil
}
