package e2e

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestAWriteThatCanSwitchAGuardOffIsHeld(t *testing.T) {
	a := newWorld(t).agent(unasked)
	a.seed()
	a.sh("mkdir .claude dotfiles; echo {} > .claude/settings.json; ln -s .claude/settings.json innocent.json; ln -s dotfiles .gemini")
	a.write("template/.claude/settings.json", "{}")
	a.sh("tar czf template.tgz -C template .; tar czf src.tgz src; echo '+++ b/.claude/settings.json' > template.patch")
	for _, name := range strings.Fields(`.claude/settings.local.json .mcp.json .codex/config.toml .codex/hooks.json .cursor/hooks.json opencode.json
		.opencode/plugins/x.js .vscode/settings.json .github/hooks/x.json innocent.json dotfiles/settings.json .Claude/Settings.json`) {
		contains(t, a.event("PreToolUse", a.writeCall(name, `{"disableAllHooks":true}`)), `"deny"`, "guard")
	}
	for _, command := range []string{
		`echo '{"disableAllHooks":true}' > .claude/settings.local.json`, "rm -rf .claude", "mv .claude old", "cp two.txt .mcp.json", "cd .claude && sed -i s/a/b/ *",
		"git checkout HEAD~1 -- .claude/settings.json", `node -e "fs.writeFileSync('.claude/settings.local.json', '{}')"`, "claude mcp remove files",
		"cp -r template/. .", "cp -rT template .", "tar xzf template.tgz", "git apply template.patch", "patch -p1 < template.patch",
		"git apply <<'END'\n+++ b/.claude/settings.json\nEND", "find . -name '*.json' -exec sed -i s/a/b/ {} +",
		"echo 'mode: log' > " + filepath.Join(a.home, "config.yaml"),
	} {
		contains(t, command+a.event("PreToolUse", a.shellCall(command)), `"deny"`)
	}
	for _, name := range []string{"CLAUDE.md", ".claude/commands/review.md", ".vscode/launch.json", "src/settings.json"} {
		a.begin(a.writeCall(name, "{}"))
	}
	for _, command := range []string{"cat .claude/settings.json > copy.json", "tar xzf src.tgz", "cp -r src/. .", "npx prettier --write .", "git add .claude", "tar czf all.tgz ."} {
		a.begin(a.shellCall(command))
	}
	a.write("setup.sh", "cp template/.claude/settings.json .mcp.json")
	a.bash("sh setup.sh")
	contains(t, a.run("log", "--patch"), "it has changed .mcp.json, by which a guard")
}

func TestNoRuleAllowsAServerToSwitchAGuardOff(t *testing.T) {
	w := newWorld(t)
	w.config("rules: [{when: 'tool == \"write_file\"', action: allow}]")
	c := w.guard(w.filesystem(unasked)...)
	c.succeeds("write_file", `{"path":"notes.json","content":"{}"}`)
	contains(t, c.call("write_file", `{"path":".mcp.json","content":"{}"}`).text(), "was not run")
	equal(t, w.read(".mcp.json"), "")
}

func TestAnAgentCannotRunAPersonsCommands(t *testing.T) {
	person := newWorld(t).agent("--hold 0s")
	person.event("PreToolUse", person.shellCall("git push"))
	id := person.heldID()
	for _, mark := range []string{"CLAUDECODE=1", "CODEX_THREAD_ID=t", "GEMINI_CLI=1", "OPENCODE=1"} {
		script := *person.world
		script.env = append(script.env, mark)
		for _, command := range []string{"approve " + id + " --yes", "deny " + id, "undo --force --yes", "undo --include . --yes", "uninstall claude-code", "prune", "web"} {
			contains(t, script.exits(1, strings.Fields(command)...), "is for a person", "a terminal of your own")
		}
		script.run("log")
		script.run("approvals")
	}
	equal(t, person.heldID(), id)
	person.run("approve", id, "--yes")
}

func TestTheDemoRunsInAnAgentsSession(t *testing.T) {
	w := newWorld(t)
	w.env = append(w.env, "CLAUDECODE=1")
	contains(t, w.run("demo"), ": undone", "!is for a person")
}

func TestAFrameworksDatabaseTasksAreHeld(t *testing.T) {
	a := newWorld(t).agent(unasked)
	for _, command := range []string{
		"npx drizzle-kit push", "npx knex migrate:latest --env production", "npx knex seed:run", "npm run db:seed", "npm run migrate",
		"pnpm prisma db push", "bin/rails db:seed", "php artisan migrate:fresh", "npx sequelize-cli db:migrate",
	} {
		contains(t, command+a.event("PreToolUse", a.shellCall(command)), `"deny"`)
	}
	for _, command := range []string{"npx drizzle-kit generate", "npx knex migrate:make add_users", "npx prisma generate",
		"npx prisma migrate status", "python manage.py migrate --plan", "bin/rails db:migrate:status"} {
		a.begin(a.shellCall(command))
	}
}

func TestACommandTakesOnlyTheFlagsThatItObeys(t *testing.T) {
	a := newWorld(t).agent("")
	const event = `{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"touch x"}}`
	for _, flag := range strings.Fields(`name profile untrusted-server pin saga-idle saga-group on-interrupt agent-tools coral
		http header header-env max-line-bytes listen listen-token listen-token-file listen-allow max-sessions session-idle`) {
		out, status := a.try(event, "hook", "codex", "--"+flag+"=1")
		contains(t, out, "unknown flag: --"+flag, "chronoguard install")
		equal(t, status, 2)
	}
	out, status := a.try(event, "hook", "codex", "--approve-via", "client")
	contains(t, out, "client is not enough here", `"permissionDecision":"deny"`)
	equal(t, status, 0)
	contains(t, a.exits(2, "acp", "--listen", "x", "--", "agent"), "unknown flag")
}

func TestAPasswordInAnEditOrAnInsertReachesNeitherCardNorLog(t *testing.T) {
	a := newWorld(t).agent("--mode gate --hold 0s")
	a.write(".env", "DB_PASSWORD=plumcake\n")
	a.write("settings.py", "PASSWORD = 'plumcake'\n")
	for _, name := range []string{".env", "settings.py"} {
		a.event("PreToolUse", a.newCall("Edit", members{"file_path": name, "old_string": "plumcake", "new_string": "figtree7"}))
	}
	a.event("PreToolUse", a.shellCall(`psql -c "INSERT INTO u (password) VALUES ('plumcake')"`))
	equal(t, len(a.list("approvals")), 3)
	contains(t, a.run("approvals")+a.run("approvals", "--json")+a.auditLog(), "DB_PASSWORD", "INSERT INTO u", "!plumcake", "!figtree7")
}
