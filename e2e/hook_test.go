package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/testenv"
)

const unasked = "--mode auto --on-no-tty deny"

// testdata/hooks has what four real clients sent while they wrecked a project.
func TestRecordedSessionsAreUndoneExactly(t *testing.T) {
	for _, recording := range must(filepath.Glob("testdata/hooks/*.jsonl")) {
		client := strings.TrimSuffix(filepath.Base(recording), ".jsonl")
		t.Run(client, func(t *testing.T) {
			a := newWorld(t).agent(unasked)
			a.seed()
			tree, repository := a.tree(), a.repository()
			a.run("send", "--to", client, "--from", "lead", "stop after this")
			answers := ""
			for line := range strings.Lines(strings.ReplaceAll(string(must(os.ReadFile(recording))), "/project", a.dir)) {
				answer, status := a.try(line, append([]string{"hook", client}, a.flags...)...)
				equal(t, status, 0)
				answers += answer
				if name := gjson.Get(line, "hook_event_name").Str; (name == "PreToolUse" || name == "BeforeTool") && !strings.Contains(answer, `"deny"`) {
					a.play(gjson.Get(line, "tool_input"))
				}
			}
			contains(t, answers, "other agents' words", "from lead: stop after this", `"deny"`, `!"allow"`)
			contains(t, fmt.Sprint(a.tree()), "failed", "!denied", "!X=", "!src:")
			contains(t, a.run("saga", "list"), "committed", "7 steps", "run the script")

			a.run("undo", "--yes")
			sameSnapshot(t, a.tree(), tree)
			equal(t, a.repository(), repository)
			contains(t, a.run("audit", "verify"), "intact")
		})
	}
}

// play does what a recorded call did.
func (a *agent) play(input gjson.Result) {
	command := input.Get("command").Str
	if command == "" || strings.HasPrefix(command, "*** Begin Patch") {
		a.write("new/n.txt", "hello\n")
	} else {
		a.sh(command)
	}
}

func TestAutoHoldsWhatASnapshotDoesNotCover(t *testing.T) {
	w := newWorld(t)
	a := w.agent(unasked)
	a.seed()
	a.write("node_modules/x/index.js", "")
	w.write("outside/data", "")
	check(os.Symlink(w.path("outside"), a.path("away")))
	passes := []string{
		"go test ./...", "npm run build", "npm install", "make -j4 > " + filepath.Join(os.TempDir(), "no-such-build.log"), "rm -rf src", "rm -f *.txt away",
		"cd src && rm -rf empty", "git reset --hard", "git clean -fd", "git branch -D old", "git commit -am x", "find src -name '*.o' -delete",
		"sh -c 'rm two.txt'", "curl -o page.html https://example.com", "cp /etc/hostname .", "sed -i s/a/b/ src/a.txt", "sed -i /a/d src/a.txt",
		"npx eslint src/upload.ts", "python -m pytest tests/upload", "cargo test upload", "dotnet build -c Release", "bash -n deploy.sh", "npm uninstall lodash",
		"find . -name '*.pyc' -delete", "psql --version", "helm lint chart", "git push --dry-run", "for f in src/*; do touch $f; done",
	}
	held := []string{
		"rm -rf ../outside", "rm -rf away/", "rm away/data", "rm -rf .", "rm -rf .git", "rm -rf node_modules", "rm -rf $DIR", "rm -rf ~", "rm -rf *",
		"cd ..; rm -rf outside", "(cd src); rm -rf ../outside", "ln -s .. up && rm -rf up/outside", "ls | xargs rm", "git clean -fdx", "git -C .. reset --hard",
		"find . -delete", "find -L src -delete", "git push", "git gc --prune=now", "npm publish", "npm run deploy", "./deploy.sh", "kubectl apply -f x.yaml",
		"psql -c 'UPDATE t SET a = 1'", "curl -X POST https://example.com", "echo x > ../outside/data", "echo x >> away/data", "mv two.txt ../outside",
		"sudo make install", "python -c 'import shutil; shutil.rmtree(\"/x\")'", "rm two.txt; dropdb shop", "chronoguard approve x --yes", "echo x > .git/config",
		"echo x > $HOME/.bashrc", "cd $HOME && echo x > .bashrc", "chmod -R 000 ${HOME}", "rsync -a src/ host:/srv --progress", "git worktree add ../outside main",
		"sed -i s/a/b/ ../outside/*", "mv {src,../outside/src}", "curl -sSLo ../outside/data https://example.com", "gzip ../outside/data", "cd ../outside && npm install",
		"prettier --write ../outside", "uv run alembic upgrade head", "poetry run python manage.py migrate", "npx vercel --prod", "git subtree push --prefix src origin main",
		"make clean build test deploy", "npm run build:deploy", "source deploy.sh", "git stash -a",
	}
	for _, command := range slices.Concat(passes, held) { // none of them is run
		if isDenied := strings.Contains(a.event("PreToolUse", a.shellCall(command)), "deny"); isDenied != slices.Contains(held, command) {
			t.Errorf("%s: denied is %v", command, isDenied)
		}
	}
	for _, name := range []string{"../outside/data", "away/data", ".git/hooks/pre-commit"} {
		contains(t, a.event("PreToolUse", a.writeCall(name, "x")), "deny")
	}
}

func TestAHookHoldsACallForAPerson(t *testing.T) {
	a := newWorld(t).agent("")
	a.write("a.txt", "one\n")
	answers := make(chan string)
	ask := func(call members) string {
		cmd := a.hookCommand("PreToolUse", call)
		go func() { answers <- string(must(cmd.Output())) }()
		return a.heldID()
	}
	id := ask(a.writeCall("a.txt", "two\n"))
	contains(t, a.run("approvals"), "-one", "+two", "a copy of the file")
	a.run("approve", id, "--yes")
	contains(t, <-answers, `"permissionDecision":"allow"`)

	id = ask(a.shellCall("git push"))
	contains(t, a.run("approvals"), "do not count on one", "only what it changes in "+a.dir)
	a.run("deny", id, "--reason", "not yet")
	contains(t, <-answers, `"deny"`, "not yet")

	a.client, a.flags = "codex", []string{"--hold", "0s"}
	contains(t, a.event("PreToolUse", a.newCall("Bash", members{"command": "make", "description": "Build"})), "retry")
	a.run("approve", a.heldID(), "--yes")
	a.begin(a.newCall("Bash", members{"command": "make", "description": "Build it again"})) // Codex takes an allow for a failure
}

func TestAHookFailsClosed(t *testing.T) {
	a := newWorld(t).agent("")
	for _, input := range []string{"", "not JSON", `{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"ls","command":"rm x"}}`} {
		_, status := a.try(input, "hook", "codex")
		equal(t, status, 2)
	}
	a.config("mode: gaet\n")
	contains(t, a.event("PreToolUse", a.shellCall("touch x")), `"deny"`, "gaet")
	a.event("Stop", nil)
}

func TestAGuardedServerIsNotGatedTwice(t *testing.T) {
	w := newWorld(t)
	w.write(".claude.json", `{"mcpServers":{"my-files":{"command":"chronoguard","args":["guard","--","srv"]},"my":{"command":"srv"}}}`)
	a := w.agent(unasked)
	a.begin(a.newCall("mcp__my-files__write_file", nil))
	a.begin(a.newCall("mcp__my__list_files", nil))
	contains(t, a.event("PreToolUse", a.newCall("mcp__my__write_file", nil)), "deny")
	equal(t, len(a.list("log")), 0)
}

func TestStepsWithoutAnAfterEvent(t *testing.T) {
	a := newWorld(t).agent(unasked)
	a.sh("echo a > a.txt; echo b > b.txt; echo c > c.txt")
	want := a.tree()
	const command = "rm a.txt; echo new > b.txt"
	a.begin(a.shellCall(command))
	a.sh(command)
	a.run("undo", "--yes") // while the step still counts as running
	sameSnapshot(t, a.tree(), want)

	a.begin(a.shellCall("rm a.txt"))
	a.sh("rm a.txt; echo by a person > c.txt")
	a.begin(a.writeCall("b.txt", "never written"))
	a.sh("echo by a person > b.txt")
	a.event("Stop", nil)
	equal(t, a.statuses(), "unknown failed")
	contains(t, a.exits(1, "undo", "--yes"), "never reported its end")
	equal(t, a.read("a.txt")+a.read("b.txt")+a.read("c.txt"), "a\nby a person\nby a person\n")
}

func TestACommandInTheBackgroundIsWatchedUntilTheTurnEnds(t *testing.T) {
	a := newWorld(t).agent(unasked)
	a.write("src/a.txt", "a")
	a.end(a.begin(a.newCall("Bash", members{"command": "rm -rf src", "run_in_background": true})))
	a.sh("rm -rf src")
	a.event("UserPromptSubmit", members{"prompt": "go on"})
	a.run("undo", "--yes")
	equal(t, a.read("src/a.txt"), "a")
}

func TestOverlappingCallsAreUndoneInAnyOrder(t *testing.T) {
	for _, firstToEnd := range []int{0, 1} {
		a := anotherWorld(t).agent(unasked)
		a.sh("echo 0 > both; echo 0 > one; echo 0 > two; echo 0 > edited")
		want := a.tree()
		calls := []members{a.begin(a.shellCall("make one"))}
		a.sh("echo 1 > both; echo 1 > one")
		calls = append(calls, a.begin(a.shellCall("make two")))
		a.sh("echo 2 > both; echo 2 > two")
		a.writeTool("edited", "3\n")
		a.end(calls[firstToEnd])
		a.sh("echo 4 > last")
		a.end(calls[1-firstToEnd])
		a.run("undo", "--yes")
		sameSnapshot(t, a.tree(), want)
	}
}

func TestAutomaticRollbackLeavesAShellStep(t *testing.T) {
	a := newWorld(t).agent(unasked + " --saga")
	a.bash("echo made > made.txt")
	a.writeTool("a.txt", "a")
	failing := a.begin(a.shellCall("make test"))
	failing["error"] = "Exit code 2"
	equal(t, a.event("PostToolUseFailure", failing), "")
	failing = a.begin(a.writeCall("b.txt", "b"))
	failing["error"] = "no space"
	contains(t, a.event("PostToolUseFailure", failing), "rolled back in part", "no automatic rollback touches it")
	equal(t, a.read("made.txt")+a.read("a.txt"), "made\n")
}

func TestHooksAreInstalledAndTakenOutByteForByte(t *testing.T) {
	w := newWorld(t)
	theirs := "{\n\t\"model\": \"m\",\n\t\"hooks\": {\"PreToolUse\": [{\"hooks\": [{\"command\": \"mine\"}]}], \"Stop\": []}\n}"
	for client, place := range map[string]struct {
		file     string
		contents []string
	}{
		"claude-code": {".claude/settings.json", []string{"", "{}", theirs, "\ufeff" + strings.ReplaceAll(theirs, "\n", "\r\n")}},
		"codex":       {".codex/hooks.json", []string{"", theirs}},
		"gemini":      {".gemini/settings.json", []string{"", "{\"a\": 1, // mine\n}\n"}},
		"cursor":      {".cursor/hooks.json", []string{"", `{"version":1,"hooks":{}}`}},
		"vscode":      {".copilot/hooks/chronoguard.json", []string{""}},
		"opencode":    {".config/opencode/plugins/chronoguard.js", []string{""}},
		"hermes":      {".hermes/config.yaml", []string{"", "# mine\nmodel: m", "a: 1\r\nhooks: {}\r\n", "hooks:\n    on_session_end: []\n", "hooks:\n  pre_tool_call:\n  - command: mine\n"}},
	} {
		for _, content := range place.contents {
			if content != "" {
				w.write(place.file, content)
			}
			w.run("install", client, "--hooks", "--", "--mode", "block")
			w.run("install", client, "--hooks", "--", "--mode", "auto")
			installed := w.read(place.file)
			contains(t, installed, "chronoguard", "auto", "!--mode block")
			w.run("install", client, "--hooks")
			equal(t, w.read(place.file), installed)
			w.run("uninstall", client)
			equal(t, w.read(place.file), content)
		}
	}
}

func TestDoctorChecksThatAHookWillFire(t *testing.T) {
	w := newWorld(t)
	w.write(".claude/settings.json", "{}")
	contains(t, w.run("doctor"), "shell and editor are unguarded")
	w.run("install", "--yes")
	contains(t, w.run("doctor"), "the hook guards")
	w.write(".claude/settings.local.json", `{"disableAllHooks": true}`)
	w.run("install", "codex", "--hooks")
	contains(t, w.exits(1, "doctor"), "disableAllHooks", "not trusted")
}

func TestThePluginBlocksWhatTheHookDenies(t *testing.T) {
	w := newWorld(t)
	w.run("install", "opencode", "--hooks", "--", "--mode", "block")
	w.write("plugin.mjs", w.read(".config/opencode/plugins/chronoguard.js"))
	script := w.write("try.mjs", `import { Chronoguard } from "./plugin.mjs";
		const hooks = await Chronoguard({ directory: process.cwd() });
		for (const command of ["ls", "rm -rf src"])
			await hooks["tool.execute.before"]({ tool: "bash", sessionID: "s", callID: command }, { args: { command } })
				.then(() => console.log(command, "runs"), (error) => console.log(error.message));`)
	cmd := exec.Command(testenv.Program(t, "node"), script)
	cmd.Env, cmd.Dir = w.env, w.dir
	contains(t, string(must(cmd.Output())), "ls runs", "bash was not run")
}
