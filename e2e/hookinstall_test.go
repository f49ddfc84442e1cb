package e2e

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/chronoguard/chronoguard/internal/testenv"
)

// keptBinary is the copy that clients get, since the binary under test lies in a temporary folder.
func (w *world) keptBinary() string { return filepath.Join(w.home, "bin", filepath.Base(binary)) }

func TestAClientGetsAPathThatLastsAndFollowsUpgrades(t *testing.T) {
	w := newWorld(t).quick()
	w.run("install", "cursor", "--hooks", "--dry-run")
	if _, err := os.Stat(w.keptBinary()); err == nil {
		t.Fatal("a dry run has made a copy")
	}
	contains(t, w.run("install", "cursor", "--hooks"), "may not last")
	contains(t, w.read(".cursor/hooks.json"), filepath.ToSlash(w.keptBinary()), "!quick")
	contains(t, w.run("doctor"), "the hook guards")

	// The copy stands for an earlier release, and a build with a version for the next.
	check(os.WriteFile(w.keptBinary(), []byte("earlier"), 0o755))
	check(os.WriteFile(filepath.Join(w.home, "bin", "version"), []byte("v0.0.0-0"), 0o600))
	w.run("version")
	contains(t, w.run("doctor"), "the hook guards")
}

func TestDoctorJudgesAHookByItsClientsRules(t *testing.T) {
	if runtime.GOOS == "windows" {
		testenv.PowerShell(t)
	}
	for _, c := range []struct{ client, file, old, broken, want string }{
		{"cursor", ".cursor/hooks.json", "hook cursor", "hook codex", "tools are blocked"}, // silence is a failure to Cursor
		{"gemini", ".gemini/settings.json", "hook gemini", "hook cursor", "runs its tools all the same"},
		{"vscode", ".copilot/hooks/chronoguard.json", "hook vscode", "hook codex", "runs its tools all the same"},
		{"claude-code", ".claude/settings.json", "bin/chronoguard", "gone/chronoguard", "tools are blocked"},
	} {
		w := anotherWorld(t).quick()
		w.run("install", c.client, "--hooks")
		contains(t, w.run("doctor"), "the hook guards")
		w.write(c.file, strings.ReplaceAll(w.read(c.file), c.old, c.broken))
		contains(t, w.exits(1, "doctor"), c.want, "chronoguard install "+c.client)
	}
}

func TestHooksAreFoundInAConfigThatHermesHasWrittenAnew(t *testing.T) {
	w := newWorld(t).quick()
	w.env = append(w.env, "HERMES_HOME="+w.path("hermes"))
	const ours = "  - command: /opt/chronoguard hook hermes --mode\n      block\n    timeout: 300\n"
	for rewritten, rest := range map[string]string{
		"hooks:\n  pre_tool_call:\n" + ours + "  post_tool_call:\n" + ours + "model: m\n":     "model: m\n",
		"hooks:\n  pre_tool_call:\n" + ours + "  - command: mine\n  post_tool_call:\n" + ours: "hooks:\n  pre_tool_call:\n  - command: mine\n",
	} {
		w.write("hermes/config.yaml", rewritten)
		w.run("install", "hermes", "--hooks")
		contains(t, w.read("hermes/config.yaml"), "--mode block", "timeout: 28", "!timeout: 300")
		w.write("hermes/config.yaml", rewritten)
		w.run("uninstall", "hermes")
		equal(t, w.read("hermes/config.yaml"), rest)
	}
}
