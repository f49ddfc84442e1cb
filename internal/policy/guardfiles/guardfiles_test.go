package guardfiles

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestSettingsAreFoundUnderEveryName(t *testing.T) {
	project, elsewhere := t.TempDir(), t.TempDir()
	t.Setenv("CODEX_HOME", elsewhere)
	for _, folder := range []string{".git", "dotfiles"} {
		if err := os.Mkdir(filepath.Join(project, folder), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink("dotfiles", filepath.Join(project, ".gemini")); err != nil {
		t.Skip("this system makes no links:", err)
	}
	project, _ = filepath.EvalSymlinks(project)
	elsewhere, _ = filepath.EvalSymlinks(elsewhere)
	settings := []string{
		".claude/settings.local.json", ".CLAUDE/Settings.json", ".claude", "sub/.mcp.json", ".opencode/plugins/x.js", "opencode.jsonc", ".github/hooks/a.json",
		".claude/worktrees/b/.claude/settings.json", "dotfiles/settings.json", "state/config.yaml", filepath.Join(elsewhere, "hooks.json"),
	}
	others := []string{".claude/worktrees/b/src/settings.json", ".claude/plans/a.md", "CLAUDE.md", ".github/workflows/ci.yml", ".vscode/launch.json", "statement.go"}
	set := Set{Own: []string{filepath.Join(project, "state")}}
	for _, name := range slices.Concat(settings, others) {
		path := name
		if !filepath.IsAbs(name) {
			path = filepath.Join(project, name)
		}
		if isFound := set.Find([]string{path}) != ""; isFound != slices.Contains(settings, name) {
			t.Errorf("%s: found is %v", name, isFound)
		}
	}
}
