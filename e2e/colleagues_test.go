package e2e

import (
	"testing"
	"time"

	"github.com/chronoguard/chronoguard/e2e/oracle"
)

// These tests have someone else at work while a step runs.

// longEnoughToSave is a time in which a person may well have saved a file.
const longEnoughToSave = 2200 * time.Millisecond

func TestWorkInASiblingWorkTreeIsNotTheSteps(t *testing.T) {
	for name, work := range map[string]string{
		"a commit": "git commit -qam theirs", "a stash": "git stash -q", "a new branch": "git switch -qc other && git commit -qam theirs",
	} {
		t.Run(name, func(t *testing.T) {
			a, look := awkwardCase{setUp: "git worktree add -qb colleague ../sibling; echo theirs >> ../sibling/src/main.txt"}.project(t, unasked)
			call := a.begin(a.shellCall("npm test"))
			a.sh("cd ../sibling && " + work)
			want := look()
			a.write("coverage.txt", "by the tests")
			a.end(call)
			a.run("undo", "--yes")
			sameState(t, look(), want)
		})
	}
}

func TestAnAgentInAnInnerWorkTreeKeepsItsOwnChanges(t *testing.T) {
	for name, endsFirst := range map[string]bool{"the outer call ends first": true, "the inner call ends first": false} {
		t.Run(name, func(t *testing.T) {
			outer, look := awkwardCase{setUp: "git worktree add -qb b .claude/worktrees/b"}.project(t, unasked)
			innerWorld := *outer.world
			innerWorld.dir = outer.path(".claude/worktrees/b")
			inner := &agent{world: &innerWorld, client: outer.client, session: "two", flags: outer.flags}
			before := look()
			outerCall, innerCall := outer.begin(outer.shellCall("npm test")), inner.begin(inner.shellCall("rm -rf src"))
			inner.sh("rm -rf src")
			outer.write("report.txt", "")
			if endsFirst {
				outer.end(outerCall)
			}
			inner.end(innerCall)
			if !endsFirst {
				outer.end(outerCall)
			}
			inner.run("undo", "--step", "2", "--yes")
			equal(t, len(oracle.Differences(before, look())), 1)
			outer.run("undo", "--step", "1", "--yes")
			sameState(t, look(), before)
		})
	}
}

func TestASaveDuringALongCommandGoesOnlyIfItIsPicked(t *testing.T) {
	a, _ := awkwardCase{}.project(t, unasked)
	call := a.begin(a.shellCall("make > made.log"))
	a.sh("echo made > made.log; rm lib/core.txt; echo mine >> docs/guide.md; echo mine > mine.txt; git add mine.txt; git commit -qm mine")
	time.Sleep(longEnoughToSave)
	a.end(call)
	repository := a.sh("git rev-parse HEAD; git ls-files --stage")
	contains(t, column(a.list("undo", "--dry-run"), "mayBeYours"), "docs/guide.md", "mine.txt", "!made.log", "!core.txt")
	contains(t, a.exits(1, "undo", "--yes"), "partly undone", "may be yours", "--include")
	equal(t, a.read("made.log")+a.read("lib/core.txt")+a.read("docs/guide.md")+a.read("mine.txt"), "c\ng\nmine\nmine\n")
	equal(t, a.sh("git rev-parse HEAD; git ls-files --stage"), repository)

	a.exits(1, "undo", "--yes", "--include", "docs")
	equal(t, a.read("docs/guide.md")+a.read("mine.txt"), "g\nmine\n")
	a.run("undo", "--yes", "--include", ".")
	equal(t, a.sh("git log --format=%s -1; git status --short"), "two\n")
}

func TestASaveDuringAShortCommandThatNamesItsFilesIsKept(t *testing.T) {
	a, _ := awkwardCase{}.project(t, unasked)
	call := a.begin(a.shellCall("rm lib/core.txt"))
	a.sh("rm lib/core.txt; echo mine >> docs/guide.md")
	a.end(call)
	contains(t, a.exits(1, "undo", "--yes"), "docs/guide.md may be yours")
	equal(t, a.read("lib/core.txt")+a.read("docs/guide.md"), "c\ng\nmine\n")
}

func TestAFileThatAPersonIsTypingInIsNoBriefCommandsWork(t *testing.T) {
	a, _ := awkwardCase{prepare: (*world).quick}.project(t, unasked)
	a.bash("touch first")
	a.sh("echo typing >> docs/guide.md")
	a.writeTool("draft.txt", "the agent's\n")
	a.bash("mv draft.txt notes.txt")
	a.bash("echo more >> lib/core.txt")

	for _, typed := range []string{"and", "on"} { // the first save must not pass for a step's by the time of the second
		a.prompt("format")
		call := a.begin(a.shellCall("./format"))
		a.sh("echo formatted | tee -a notes.txt >> lib/core.txt; echo " + typed + " >> docs/guide.md")
		a.end(call)
		contains(t, a.exits(1, "undo", "--yes"), "docs/guide.md may be yours")
		equal(t, a.read("notes.txt")+a.read("lib/core.txt"), "the agent's\nc\nmore\n")
	}
	equal(t, a.read("docs/guide.md"), "g\ntyping\nand\non\n")
}

func TestACommitBetweenTheToolsOfAnACPTurnIsKept(t *testing.T) {
	w := newWorld(t)
	b, person := w.bridge("", "[]"), w.agent("")
	person.seed()
	b.turn("tidy up", func() {
		b.runsTool(func() { b.write("litter", "x") })
		time.Sleep(300 * time.Millisecond) // so that the commit is plainly after the tool's end
		person.sh("git commit -qam mine")
		time.Sleep(1200 * time.Millisecond) // and plainly before the next
		b.runsTool(func() { b.write("more litter", "x") })
	})
	contains(t, b.exits(1, "undo", "--yes"), "the branch main", "may be yours")
	equal(t, person.sh("git log --format=%s -1; git status --short"), "mine\n?? link\n")
}

func TestWorkThatGitTakesInDuringALongCommandIsKept(t *testing.T) {
	const save = "echo mine >> docs/guide.md; echo mine > mine.txt; "
	for command, whatHappens := range map[string]string{
		"npm test && git add -A && git commit -m agent":                    save + "git add -A; git commit -m agent",
		"npm test && git add -A && git commit -m agent && git switch -c f": save + "git add -A; git commit -m agent; git switch -c f",
		"git checkout -b f && npm test":                                    "git checkout -b f; " + save + "git add -A; git commit -m mine",
		"npm test && cp .env docs/":                                        save + "cp .env docs/",
	} {
		t.Run(command, func(t *testing.T) {
			a, _ := awkwardCase{setUp: "cp docs/guide.md .env"}.project(t, unasked)
			call := a.begin(a.shellCall(command))
			a.sh(whatHappens)
			time.Sleep(longEnoughToSave)
			a.end(call)
			contains(t, a.exits(1, "undo", "--yes"), "partly undone", "may be yours")
			equal(t, a.read("docs/guide.md")+a.read("mine.txt")+a.read("docs/.env"), "g\nmine\nmine\n")
		})
	}
}

func TestWhatGitWritesDuringALongCommandIsItsOwn(t *testing.T) {
	a, look := awkwardCase{setUp: "git checkout -q topic; sed -i.old s/1/one/ src/main.txt; git reset -q v1; git commit -qm t src/main.txt\n" +
		"git checkout -qf main; git clean -qf; echo 10 >> src/main.txt"}.project(t, unasked)
	const command = "git commit -am mine && git merge --no-edit topic"
	before, call := look(), a.begin(a.shellCall(command+" && npm test"))
	contains(t, a.sh(command), "Auto-merging")
	time.Sleep(longEnoughToSave)
	a.end(call)
	a.run("undo", "--yes")
	sameState(t, look(), before)
}
