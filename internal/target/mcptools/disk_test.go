package mcptools

import (
	"strings"
	"testing"
)

func TestOnlyAServerThatIsStartedDirectlyIsLocal(t *testing.T) {
	for command, want := range map[string]bool{
		"npx -y @modelcontextprotocol/server-filesystem /work":                                  true,
		"cmd /c npx.cmd -y @modelcontextprotocol/server-filesystem@2026.8.31 C:/work":           true,
		"/usr/bin/node /app/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js": true,
		"mcp-server-filesystem /work":                                                           true,
		"docker run -i node npx -y @modelcontextprotocol/server-filesystem /work":               false,
		"ssh host mcp-server-filesystem /work":                                                  false,
		"npx -y some-proxy mcp-server-filesystem":                                               false,
		"npx -y": false,
	} {
		if got := isLocalFilesystem(strings.Fields(command)); got != want {
			t.Errorf("%s: got %v, want %v", command, got, want)
		}
	}
}
