// Package guardfiles knows the files by which a guard can be switched off or loosened:
// the settings, hooks, plugins and lists of MCP servers of each client, and our own.
package guardfiles

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/sys/files"
)

// A clientFolder is where a client keeps settings, in a project or in the home folder.
type clientFolder struct {
	name string
	// variable can name another place for it.
	variable string
	// settings are patterns of the names in it that matter, with all that is below them.
	settings string
}

var clientFolders = []clientFolder{
	{".claude", "CLAUDE_CONFIG_DIR", "settings.json settings.local.json .claude.json hooks plugins"},
	{".codex", "CODEX_HOME", "config.toml *.config.toml hooks.json rules plugins"},
	{".gemini", "", "settings.json trustedfolders.json trusted_hooks.json extensions policies .env"},
	{".cursor", "", "hooks.json mcp.json cli.json cli-config.json plugins"},
	{".vscode", "", "settings.json mcp.json"},
	{".copilot", "COPILOT_HOME", "hooks config.json settings.json mcp-config.json"},
	{".opencode", "OPENCODE_CONFIG_DIR", "opencode.json* plugin plugins"},
	{".config/opencode", "", "opencode.json* config.json plugin plugins"},
	{".hermes", "HERMES_HOME", "config.yaml plugins hooks .env"},
	{"code/user", "", "settings.json mcp.json"},
}

// anywhere are the paths that matter in whichever folder they are, with all that is below them.
var anywhere = strings.Fields(`.mcp.json .claude.json managed-settings.json managed-mcp.json claude_desktop_config.json opencode.json opencode.jsonc
	.github/hooks .chronoguard .chronoguard.yaml`)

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
		at := strings.LastIndex(name, "/"+folder.name+"/")
		if at < 0 {
			return false
		}
		// The folder itself counts, since it can be replaced as a whole.
		inside, _, _ := strings.Cut(name[at+len(folder.name)+2:], "/")
		return inside == "" || folder.has(inside)
	})
}

func (f clientFolder) has(name string) bool {
	return slices.ContainsFunc(strings.Fields(f.settings), func(pattern string) bool {
		isMatch, _ := path.Match(pattern, name) // the patterns above are well formed
		return isMatch
	})
}

// relocated returns the settings in the folders that the environment names.
func relocated() (paths []string) {
	for _, folder := range clientFolders {
		if place := os.Getenv(folder.variable); place != "" {
			paths = append(paths, folder.in(place)...)
		}
	}
	return paths
}

func (f clientFolder) in(place string) (paths []string) {
	for name := range strings.FieldsSeq(f.settings) {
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
		if _, err := os.Stat(filepath.Join(project, folder.name)); err == nil {
			paths = append(paths, folder.in(filepath.Join(project, folder.name))...)
		}
	}
	return append(paths, filepath.Join(project, ".mcp.json"), filepath.Join(project, "opencode.json"))
}
