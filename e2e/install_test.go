//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// testdata/clients has, for each client, a config and what install makes of it.
func TestInstallAndUninstall(t *testing.T) {
	w := newWorld(t)
	for _, sample := range must(filepath.Glob("testdata/clients/*.before")) {
		client := strings.TrimSuffix(filepath.Base(sample), ".before")
		for _, saved := range []func(string) string{strings.Clone, func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") }} {
			before := saved(string(must(os.ReadFile(sample))))
			after := saved(strings.ReplaceAll(string(must(os.ReadFile("testdata/clients/"+client+".after"))), "BINARY", binary))
			check(os.RemoveAll(w.path("config")))
			file := w.write("config/"+client, before)
			contains(t, w.run("install", client, "--file", file, "--dry-run"), "+", binary, "!hunter2")
			equal(t, w.read("config/"+client), before)
			w.run("install", client, "--file", file, "--", "--mode", "block")
			for range 2 {
				w.run("install", client, "--file", file, "--", "--saga")
				equal(t, w.read("config/"+client), after)
			}
			contains(t, w.run("install", client, "--file", file), "nothing to change")
			equal(t, w.read("config/"+client+".chronoguard.bak"), before)
			w.run("uninstall", client, "--file", file)
			equal(t, w.read("config/"+client), before)
		}
	}
}

func TestInstallRefusesWhatItCannotDoSafely(t *testing.T) {
	w := newWorld(t)
	contains(t, w.exits(1, "install", "cursor"), ".cursor/mcp.json", "--file")
	contains(t, w.exits(2, "install", "emacs"), "claude-code")
	w.write(".cursor/mcp.json", `{"mcpServers": {`)
	contains(t, w.exits(2, "install", "cursor", "--", "--mode", "gaet"), "would not start")
	contains(t, w.exits(1, "install", "cursor"), "line 2", "left as it is")
}
