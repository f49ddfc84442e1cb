// Package install puts guards into the config files of MCP clients, and takes
// them out. It splices text, so comments and layout stay as they were.
package install

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A Client is a program that starts MCP servers.
type Client struct {
	name  string
	parse func(text string) (*node, error)
	// tables are where its config lists servers; * is any key.
	tables []string
	// files start from the home folder (~), the system's config folder (%) or the working folder.
	files []string
}

var clients = []Client{
	{"claude-code", parseJSON, []string{"mcpServers", "projects/*/mcpServers"}, []string{"~/.claude.json", ".mcp.json"}},
	{"claude-desktop", parseJSON, []string{"mcpServers"}, []string{"%/Claude/claude_desktop_config.json"}},
	{"cursor", parseJSON, []string{"mcpServers"}, []string{"~/.cursor/mcp.json", ".cursor/mcp.json"}},
	{"vscode", parseJSON, []string{"servers", "mcpServers", "mcp/servers"}, []string{"%/Code/User/mcp.json", ".vscode/mcp.json"}},
	{"codex", parseTOML, []string{"mcp_servers"}, []string{"~/.codex/config.toml"}},
	{"gemini", parseJSON, []string{"mcpServers"}, []string{"~/.gemini/settings.json", ".gemini/settings.json"}},
	{"opencode", parseJSON, []string{"mcp"}, []string{"~/.config/opencode/opencode.json", "~/.config/opencode/opencode.jsonc", "opencode.json", "opencode.jsonc"}},
	{"hermes", parseYAML, []string{"mcp_servers"}, []string{"~/.hermes/config.yaml"}},
}

// Names lists the clients.
func Names() (names []string) {
	for _, c := range clients {
		names = append(names, c.name)
	}
	return names
}

// Find returns the client of this name.
func Find(name string) (Client, error) {
	if i := slices.Index(Names(), strings.ToLower(name)); i >= 0 {
		return clients[i], nil
	}
	return Client{}, fmt.Errorf("%q is not one of %s", name, strings.Join(Names(), ", "))
}

// Files returns those of the client's usual config files that exist.
func (c Client) Files() (found []string, err error) {
	bases := map[string]func() (string, error){"~": os.UserHomeDir, "%": os.UserConfigDir}
	var tried []string
	for _, path := range c.files {
		if base := bases[path[:1]]; base != nil {
			dir, err := base()
			if err != nil {
				return nil, err
			}
			path = filepath.Join(dir, path[1:])
		}
		if _, err := os.Stat(path); err == nil {
			found = append(found, path)
		}
		tried = append(tried, path)
	}
	if found == nil {
		return nil, fmt.Errorf("%s has no config at %s; name it with --file", c.name, strings.Join(tried, " or "))
	}
	return found, nil
}
