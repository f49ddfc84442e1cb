// Package guardfiles knows the files by which a guard can be switched off or loosened:
// the settings, hooks, plugins and lists of MCP servers of each client, and our own.
package guardfiles

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/clients"
	"github.com/chronoguard/chronoguard/internal/sys/files"
)

type clientFolder clients.Folder

// anywhere are the paths that matter in whichever folder they are, with all that is below them.
var clientFolders, anywhere = ofAllClients()

func ofAllClients() (folders []clientFolder, anywhere []string) {
	for _, client := range clients.All {
		for _, folder := range client.Folders {
			folders = append(folders, clientFolder(folder))
		}
		anywhere = append(anywhere, strings.Fields(client.Files)...)
	}
	return folders, append(anywhere, ".chronoguard", ".chronoguard.yaml", ".chronoguard.yml")
}

// A Set is the files that matter to one guard.
type Set struct {
	// Own are the guard's state folder, its config and its program.
	Own []string
}

// Find returns the first of some paths that is or lies in such a file, or "". A path may be relative.
func (s Set) Find(paths []string) string {
	if len(paths) == 0 {
		return ""
	}
	exact := slices.Concat(s.Own, relocated(), SettingsIn(projectOf(paths)))
	for i, name := range exact {
		exact[i] = normal(files.Real(name))
	}
	for _, name := range paths {
		candidate := normal(files.ExpandHome(name))
		isWithin := func(outer string) bool { return strings.HasPrefix(candidate+"/", outer+"/") }
		if isSetting(candidate) || slices.ContainsFunc(exact, isWithin) {
			return name
		}
	}
	return ""
}

// normal ignores letter case, as the file systems of macOS and Windows do.
func normal(name string) string { return strings.ToLower(path.Clean(filepath.ToSlash(name))) }

func isSetting(name string) bool {
	name = "/" + name + "/"
	if slices.ContainsFunc(anywhere, func(part string) bool { return strings.Contains(name, "/"+part+"/") }) {
		return true
	}
	return slices.ContainsFunc(clientFolders, func(folder clientFolder) bool {
		at := strings.LastIndex(name, "/"+folder.Name+"/")
		if at < 0 {
			return false
		}
		// The folder itself counts, since it can be replaced as a whole.
		inside, _, _ := strings.Cut(name[at+len(folder.Name)+2:], "/")
		return inside == "" || folder.has(inside)
	})
}

func (f clientFolder) has(name string) bool {
	return slices.ContainsFunc(strings.Fields(f.Settings), func(pattern string) bool {
		isMatch, _ := path.Match(pattern, name) // the clients' patterns are well formed
		return isMatch
	})
}

// relocated returns the settings in the folders that the environment names.
func relocated() (paths []string) {
	for _, folder := range clientFolders {
		if place := os.Getenv(folder.Variable); place != "" {
			paths = append(paths, folder.in(place)...)
		}
	}
	return paths
}

func (f clientFolder) in(place string) (paths []string) {
	for name := range strings.FieldsSeq(f.Settings) {
		paths = append(paths, filepath.Join(place, strings.TrimSuffix(name, "*")))
	}
	return paths
}

func projectOf(paths []string) string {
	if at := slices.IndexFunc(paths, filepath.IsAbs); at >= 0 {
		return files.RepositoryOf(paths[at])
	}
	return ""
}

// SettingsIn returns the usual names of a project's settings. They may be missing, or be links to files with other names.
func SettingsIn(project string) (paths []string) {
	if project == "" {
		return nil
	}
	for _, folder := range clientFolders {
		if _, err := os.Stat(filepath.Join(project, folder.Name)); err == nil {
			paths = append(paths, folder.in(filepath.Join(project, folder.Name))...)
		}
	}
	return append(paths, filepath.Join(project, ".mcp.json"), filepath.Join(project, "opencode.json"))
}

// HookSettings returns the files by which the hooks can be switched off, for a person and in a project. They may be missing.
func HookSettings(project string) (paths []string) {
	for _, client := range clients.All {
		for _, place := range []string{client.Hooks.Place, client.Watch.Place} {
			if place = files.ExpandHome(clients.FillIn(place)); filepath.IsAbs(place) {
				paths = append(paths, place)
			}
		}
	}
	const inProject = `.claude/settings.json .claude/settings.local.json .codex/config.toml .codex/hooks.json .gemini/settings.json .gemini/.env
		.cursor/hooks.json .chronoguard.yaml .chronoguard.yml`
	for name := range strings.FieldsSeq(inProject) {
		paths = append(paths, filepath.Join(project, name))
	}
	return paths
}
