package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/testenv"
)

// isHeld only shows a call to the hook. It is not run.
func (a *agent) isHeld(call members) bool {
	a.Helper()
	decision := gjson.Get(a.event("PreToolUse", call), "hookSpecificOutput.permissionDecision").Str
	return decision == "deny" || decision == "ask"
}

// withOwnTemporaryFolder gives the agent a folder for temporary files that no other test shares.
func (a *agent) withOwnTemporaryFolder() (folder string) {
	folder = must(filepath.EvalSymlinks(a.TempDir()))
	a.env = append(a.env, "TMPDIR="+folder)
	return folder
}

func TestTheAgentsOwnTemporaryFilesNeedNoQuestion(t *testing.T) {
	a := newWorld(t).agent(unasked)
	temporary := a.withOwnTemporaryFolder()
	check(os.WriteFile(temporary+"/yours", []byte("a person's"), 0o600))

	a.bash("mkdir $TMPDIR/work && echo 1 > $TMPDIR/work/a")
	a.bash("echo 2 > $TMPDIR/work/a; sed -i s/2/3/ $TMPDIR/work/a")
	a.bash(`d=$(mktemp -d) && echo x > "$d/f" && rm -rf "$d"`)
	script := members{"file_path": temporary + "/try.py", "content": "print(1)"}
	call := a.begin(a.newCall("Write", script))
	check(os.WriteFile(temporary+"/try.py", []byte("print(1)"), 0o600))
	a.end(call)
	a.run("undo", "--yes", "--step", "4")
	equal(t, a.sh("ls $TMPDIR"), "work\nyours\n")

	equal(t, a.isHeld(a.shellCall("rm $TMPDIR/yours")), true)
	equal(t, a.isHeld(a.shellCall("rm -r $TMPDIR/*")), true)
	equal(t, a.isHeld(a.newCall("Write", members{"file_path": temporary + "/yours", "content": ""})), true)
	equal(t, a.agentIn("../other").isHeld(a.shellCall("rm -r $TMPDIR/work")), true)
	a.sh("echo mine > $TMPDIR/work/mine; sleep 0.05")
	contains(t, a.event("PreToolUse", a.shellCall("rm -r $TMPDIR/work")), "work/mine, which the agent has not put there")
	a.sh("rm $TMPDIR/work/mine")
	a.bash("rm -r $TMPDIR/work")
	a.sh("mkdir $TMPDIR/work") // a person makes one of the same name
	equal(t, a.isHeld(a.shellCall("rm -r $TMPDIR/work")), true)
	contains(t, a.run("undo", "--yes"), "0 steps undone", "temporary files stay")
}

func TestOnlyWhatALockFileOrABuildMakesAgainGoesUnasked(t *testing.T) {
	a := newWorld(t).agent(unasked)
	a.sh(`git init -q; printf 'dist\ntarget\n' > .gitignore; mkdir -p web/node_modules/x web/dist api/.venv/lib data/target
		touch web/node_modules/x/i.js web/dist/app.js api/.venv/lib/l.py data/target/only-copy.csv web/package.json data/go.mod`)
	for command, want := range map[string]bool{"rm -rf web/dist": false, "rm -rf web/node_modules": true, "rm -rf api": true, "rm -rf data/target": true} {
		equal(t, fmt.Sprint(command, a.isHeld(a.shellCall(command))), fmt.Sprint(command, want))
	}
	a.sh("touch web/package-lock.json api/requirements.txt")
	a.prompt("clean up")
	a.bash("rm -rf web/node_modules web/dist api")
	contains(t, a.run("undo", "--yes"), "1 step undone", "NOT put back", "web/node_modules", "api/.venv")
	a.sh("mkdir web/dist; touch web/dist/app.js")
	a.prompt("once more")
	a.bash("rm -rf web/dist")
	contains(t, a.run("undo", "--yes"), "0 steps undone", "NOT put back", "!✓")
}

func TestAClientsPlansAndMemoryAreWrittenUnaskedAndUndone(t *testing.T) {
	a := newWorld(t).agent(unasked)
	const plan, memory = "../.claude/plans/big-plan.md", "../.claude/projects/-project/memory/MEMORY.md"
	a.write(memory, "old\n")
	a.writeTool(plan, "a plan")
	a.writeTool(memory, "new\n")
	a.bash("echo more >> ~/.claude/projects/-project/memory/MEMORY.md")
	for _, other := range []string{"../.claude/settings.json", "../.claude/projects/-project/chat.jsonl", "../.claude/plans/../../.bashrc"} {
		equal(t, a.isHeld(a.writeCall(other, "x")), true)
	}
	equal(t, a.isHeld(a.shellCall("rm -rf ~/.claude/projects/-project/memory")), true)
	contains(t, a.run("undo", "--yes"), "3 steps undone")
	equal(t, a.read(plan)+a.read(memory), "old\n")
}

func TestAStepFollowsItsAgentIntoAnotherWorkTree(t *testing.T) {
	a := newWorld(t).agent(unasked)
	a.seed()
	look := a.oracle()
	before := look()
	a.bash("git worktree add -q -b topic ../topic && cd ../topic && echo made > made.txt")
	added := a.sh("git worktree list; ls -A ../topic; git -C ../topic status --short")
	contains(t, a.run("log"), "same call")

	a.prompt("work there")
	a.writeTool("../topic/two.txt", "edited\n")
	a.bash("cd ../topic && rm -r src && git commit -qam gone")
	there := a.agentIn("../topic")
	equal(t, column(there.list("log"), "project"), there.dir+" "+there.dir)
	contains(t, there.run("undo", "--dry-run"), "two.txt", "src")
	contains(t, a.run("undo", "--yes"), "2 steps undone", "in ~/topic") // it is also the last turn of the project in which the agent began
	equal(t, a.sh("git worktree list; ls -A ../topic; git -C ../topic status --short"), added)

	there.write("yours.txt", "a person's")
	contains(t, a.exits(1, "undo", "1", "--yes"), "is a work tree that has changed since", "0 steps undone")
	there.sh("rm yours.txt")
	a.run("undo", "1", "--yes")
	sameState(t, look(), before)
	equal(t, a.sh("ls .."), "project\n")
	a.run("redo", "--yes")
	equal(t, a.sh("git worktree list; ls -A ../topic; git -C ../topic status --short"), added)

	a.sh("git init -q ../unrelated; mkdir ../taken")
	for _, command := range []string{"cd ../unrelated && touch x", "git worktree add ../taken"} {
		equal(t, a.isHeld(a.shellCall(command)), true)
	}
}

// inBackground starts a process that the test ends if nothing else has, and returns its id.
func (a *agent) inBackground(start func(command string)) int {
	start("sleep 300 > /dev/null 2>&1 & echo $! > server.pid")
	id := must(strconv.Atoi(strings.TrimSpace(a.read("server.pid"))))
	a.Cleanup(func() { _ = must(os.FindProcess(id)).Kill() }) // the test runs no kill of its own, so the id is still this process's
	return id
}

func TestOnlyAProcessThatTheAgentStartedIsEndedUnasked(t *testing.T) {
	testenv.Program(t, "ps")
	a := newWorld(t).agent(unasked)
	yours := a.agentIn("../other").inBackground(func(command string) { a.agentIn("../other").sh(command) })
	contains(t, a.event("PreToolUse", a.shellCall(fmt.Sprint("kill ", yours))), fmt.Sprint("it ends process ", yours, " (sleep 300)"))

	own := a.inBackground(a.bash)
	for command, want := range map[string]bool{
		fmt.Sprint("kill -9 ", own): false, "kill $(cat server.pid)": false, "sleep 9 & kill $!": false, "kill %1": false, "pkill -f no-such-program-at-all": false,
		fmt.Sprint("kill ", own, " ", os.Getpid()): true, "kill -9 -1": true, "kill 0": true, "kill $SOME_PID": true, "kill $$": true, "pkill -u " + fmt.Sprint(os.Getuid()): true,
	} {
		equal(t, fmt.Sprint(command, a.isHeld(a.shellCall(command))), fmt.Sprint(command, want))
	}
	equal(t, a.agentIn("../third").isHeld(a.shellCall(fmt.Sprint("kill ", own))), true)
}

func TestEachCardGivesItsOwnReason(t *testing.T) {
	a := newWorld(t).agent("--mode auto --hold 0s")
	a.seed()
	a.sh(`git init -q --bare ../remote.git; git remote add origin ../remote.git; git commit -qam "the colleague's fix"; git push -qu origin main; git reset -q --hard HEAD~`)
	for command, reasons := range map[string][]string{
		"git push --force":                           {"may drop commits", "origin/main would lose 1 commit", "the colleague's fix"},
		"git push origin +HEAD~:main":                {"origin/main would lose 2 commits"},
		"git push":                                   {"sends commits to a remote", "!would lose"},
		"psql -c 'DROP TABLE users'":                 {"destroys data in a database"},
		"docker volume rm shop_data":                 {"a volume"},
		"pg_dump -Fc -f ~/notes.txt dev":             {"it changes ~/notes.txt"},
		"mysqldump app --result-file=../notes":       {"it changes ~/notes"},
		"fuser -k ~/notes.txt":                       {"it ends a process"},
		"npx kill-port $PORT":                        {"it ends a process"},
		"docker compose exec web npm run db:migrate": {"writes to a database"},
		"docker compose run --rm migrate":            {"a container's data"},
		"npm publish":                                {"publishes"},
		"echo x > ~/.bashrc":                         {"it changes ~/.bashrc"},
		"curl -X DELETE https://example.com/1":       {"asks a server to delete"},
	} {
		a.event("PreToolUse", a.shellCall(command))
		id := a.heldID()
		contains(t, a.run("approvals", id), reasons...)
		a.run("deny", id)
	}
}
