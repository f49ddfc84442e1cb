package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/testenv"
)

// testdata/clients has, for each client, a config and what install makes of it.
func TestInstallAndUninstall(t *testing.T) {
	w := newWorld(t)
	for _, sample := range must(filepath.Glob("testdata/clients/*.before")) {
		client := strings.TrimSuffix(filepath.Base(sample), ".before")
		for _, saved := range []func(string) string{strings.Clone, func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") }} {
			before := saved(string(must(os.ReadFile(sample))))
			after := saved(strings.ReplaceAll(string(must(os.ReadFile("testdata/clients/"+client+".after"))), "BINARY", w.keptBinary()))
			check(os.RemoveAll(w.path("config")))
			file := w.write("config/"+client, before)
			contains(t, w.run("install", client, "--file", file, "--dry-run"), "+", w.keptBinary(), "!hunter2")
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

const oneServer = `{"mcpServers": {"db-prod": {"command": "srv"}, "hosted": {"type": "http", "url": "https://mcp.example.com/mcp"}}}`

func TestTheGuidedInstallFindsEveryConfig(t *testing.T) {
	w := newWorld(t)
	contains(t, w.exits(1, "install"), "no client was found")
	w.env = append(w.env, "CLAUDE_CONFIG_DIR="+w.path("claude"), "CODEX_HOME="+w.path("codex"))
	configs := map[string]string{
		"claude/.claude.json": oneServer, ".mcp.json": oneServer, ".gemini/settings.json": oneServer,
		"codex/config.toml": "[mcp_servers.a]\ncommand = 'srv'\n", "sub/.codex/config.toml": "[mcp_servers.a]\ncommand = 'srv'\n",
		"sub/.opencode/opencode.json": `{"mcp": {"a": {"type": "local", "command": ["srv"]}}}`,
	}
	for name, content := range configs {
		w.write(name, content)
	}
	w.write(".gemini/extensions/x/gemini-extension.json", `{"mcpServers": {"brought": {"command": "srv"}}}`)
	inSub := *w
	inSub.dir = w.path("sub")

	contains(t, inSub.run("doctor"), "db-prod is unguarded")
	contains(t, inSub.exits(2, "install"), "would get a guard", "--yes")
	contains(t, inSub.run("install", "--yes"), "guarded: db-prod", "hosted is unguarded", "brought is unguarded", "!db-prod is unguarded")
	for name := range configs {
		contains(t, w.read(name), `"--mode", "auto"`)
	}
}

func TestNewFlagsKeepThoseThatDescribeAServer(t *testing.T) {
	w := newWorld(t)
	file := w.write("c.json", `{"mcpServers": {"a": {"command": "chronoguard", "args": ["guard", "--label", "L", "--saga", "--env=production", "--", "srv"]},
		"b": {"command": "chronomcp", "args": ["guard", "--", "srv"]}}}`)
	contains(t, w.run("install", "cursor", "--file", file, "--", "--agent", "x"), "two gates")
	equal(t, column(gjson.Get(w.read("c.json"), "mcpServers.a.args").Array(), "@this"), "guard --name a --agent x --label L --env=production -- srv")
}

func TestASharedFileGetsNoPathOfThisMachine(t *testing.T) {
	w := newWorld(t)
	file := w.write("project/.mcp.json", oneServer)
	check(exec.Command(testenv.Program(t, "git"), "init", "-q", w.path("project")).Run())
	contains(t, w.run("install", "claude-code", "--file", file), "shared through git")
	equal(t, gjson.Get(w.read("project/.mcp.json"), "mcpServers.db-prod.command").Str, "chronoguard")
	equal(t, len(must(os.ReadDir(w.path("project")))), 2)
}

const withPassword = "postgres://app:shoppw@localhost/shop"

func TestAPasswordInTheFlagsIsKeptFromOtherUsers(t *testing.T) {
	testenv.NeedsUnix(t, "the modes of files")
	w := newWorld(t)
	for file, arguments := range map[string]string{".claude/settings.json": "claude-code --hooks", ".cursor/mcp.json": "cursor"} {
		check(os.Chmod(w.write(file, oneServer), 0o644))
		install := strings.Fields("install " + arguments + " -- --database")
		contains(t, w.run(append(install, "postgres://app@localhost/shop")...), "!only you may read")
		equal(t, must(os.Stat(w.path(file))).Mode().Perm(), 0o644)
		contains(t, w.run(append(install, withPassword)...), "only you may read", "!shoppw")
		equal(t, must(os.Stat(w.path(file))).Mode().Perm(), 0o600)
	}
}

func TestAPasswordInTheFlagsIsKeptFromGit(t *testing.T) {
	w := newWorld(t)
	servers := w.write("project/.mcp.json", oneServer)
	hooks := w.write("project/.claude/settings.json", "{}")
	check(exec.Command(testenv.Program(t, "git"), "init", "-q", w.path("project")).Run())
	for _, address := range []string{withPassword, "postgres://postgres:postgres@localhost/shop", "mysql://root:p%401@localhost/shop", "postgres:///shop?password=shoppw"} {
		contains(t, w.exits(1, "install", "claude-code", "--file", servers, "--", "--database="+address), "git shares it", "~/.pgpass")
	}
	contains(t, w.exits(1, "install", "claude-code", "--hooks", "--file", hooks, "--", "--database", withPassword), "git shares it")
	equal(t, w.read("project/.mcp.json"), oneServer)
	equal(t, w.read("project/.claude/settings.json"), "{}")
}

func TestACommandWithItsArgumentsInOneWordStarts(t *testing.T) {
	w := newWorld(t)
	w.guard("--mode", "log", "--", filepath.Join(binDir, "probe")+" "+w.path("probe.log")).put("a")
}

func TestAWrappedRemoteServerGetsItsHeaders(t *testing.T) {
	w := newWorld(t)
	keys := make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		keys <- request.Header.Get("X-Api-Key")
		response.WriteHeader(http.StatusForbidden)
	}))
	defer server.Close()
	file := w.write("c.json", `{"mcpServers": {"a": {"type": "http", "url": "`+server.URL+`", "headers": {"X-Api-Key": "a$B"}}}}`)
	w.run("install", "claude-code", "--file", file)
	entry := gjson.Get(w.read("c.json"), "mcpServers.a")
	w.env = append(w.env, "X-Api-Key="+entry.Get("env.X-Api-Key").Str)
	w.guard(strings.Fields(column(entry.Get("args").Array(), "@this"))[1:]...)
	equal(t, <-keys, "a$B")
}
