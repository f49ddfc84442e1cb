package e2e

import (
	"path/filepath"
	"strings"
	"testing"
)

// approves has a person approve a call that has to be held. It returns the card, and the call, which has then begun.
func (a *agent) approves(newCall func() members) (card string, call members) {
	a.Helper()
	if !a.isHeld(newCall()) {
		a.Fatal("the call was let through")
	}
	id := a.heldID()
	card = strings.Join(strings.Fields(a.run("approvals", id)), " ")
	a.run("approve", id, "--yes")
	call = newCall()
	contains(a, a.event("PreToolUse", call), `"allow"`)
	return card, call
}

// approvedBash is bash for a command that has to be held. It returns the card.
func (a *agent) approvedBash(command string) string {
	a.Helper()
	card, call := a.approves(func() members { return a.shellCall(command) })
	a.inShell(command)
	a.end(call)
	return card
}

const asksAtOnce = "--mode auto --hold 0s"

func TestWhatACallNamesOutsideTheProjectComesBackUnwatched(t *testing.T) {
	for _, command := range []string{
		"rm -rf ../billing", "echo more >> ~/.bashrc", "sed -i s/b/c/ ../billing/*.txt", "mv ../billing/b.txt . && mv src ../billing/", "cp -r src ../copy",
		"mkdir -p ~/new/deep && echo x > ~/new/deep/file", "find ../billing -name '*.txt' -delete", "sqlite3 ../billing/app.db 'DELETE FROM t'",
	} {
		t.Run(command, func(t *testing.T) {
			skipWithoutSQLite(t, command)
			a := newWorld(t).quick().agent(asksAtOnce)
			a.seed()
			a.sh(`echo rc > ~/.bashrc; mkdir ../billing; cd ../billing; echo b > b.txt; git init -q .; git add .; git commit -qm b
				sqlite3 app.db 'PRAGMA journal_mode=WAL; CREATE TABLE t (v); INSERT INTO t VALUES (1)'`)
			look := a.oracle()
			before := look()
			contains(t, a.approvedBash(command), "outside the project", "can be undone")
			after := look()
			a.run("undo", "--yes")
			sameState(t, look(), before)
			a.run("redo", "--yes")
			sameState(t, look(), after)
		})
	}
}

func TestAnEditOutsideTheProjectIsShownAndRestored(t *testing.T) {
	a := newWorld(t).agent(asksAtOnce)
	a.write("../.bashrc", "old\n")
	card, call := a.approves(func() members { return a.writeCall("../.bashrc", "new\n") })
	a.write("../.bashrc", "new\n")
	a.end(call)
	contains(t, card, "can be undone", "-old +new")
	contains(t, a.run("diff"), ".bashrc", "+new")
	a.run("restore", "../.bashrc", "--yes")
	equal(t, a.read("../.bashrc"), "old\n")
}

// withRemote gives the project a remote on which a colleague's commit is ahead. It returns a function that lists the remote's refs.
func (a *agent) withRemote() func() string {
	a.seed()
	a.sh(`git init -q --bare -b main ../remote.git; git remote add origin ../remote.git; git branch topic; git tag v1; git push -qu origin main topic v1
		git clone -q ../remote.git ../colleague; cd ../colleague; echo c > c; git add c; git commit -qm theirs; git push -q origin main main:topic`)
	return func() string { return a.sh("git -C ../remote.git for-each-ref") }
}

func TestAForcedPushIsTakenBack(t *testing.T) {
	for i, command := range []string{
		"git push -f", "git commit -q --amend -m again && git push --force origin HEAD", "git push origin +HEAD~1:topic :v1", "git branch -D topic; git push origin --delete topic",
	} {
		t.Run(command, func(t *testing.T) {
			a := newWorld(t).quick().agent(asksAtOnce)
			if i%2 == 1 {
				a.watched()
			}
			remote := a.withRemote()
			before, local := remote(), a.sh("git for-each-ref refs/heads")
			contains(t, a.approvedBash(command), "may drop commits", "can be undone", "whoever has fetched")
			after := remote()
			// Only the step's copy has the colleague's commit then.
			a.sh("for r in . ../remote.git; do git -C $r reflog expire --expire=now --all; git -C $r gc -q --prune=now; done")
			a.run("undo", "--yes")
			equal(t, remote(), before)
			equal(t, a.sh("git for-each-ref refs/heads"), local)
			a.run("redo", "--yes")
			equal(t, remote(), after)
		})
	}
}

func TestAPushSinceIsNeverDroppedUnasked(t *testing.T) {
	a := newWorld(t).agent(asksAtOnce)
	remote := a.withRemote()
	a.approvedBash("git push -f")
	a.sh("cd ../colleague; git pull -q --rebase; git commit -qm later --allow-empty; git push -q origin main")
	theirs := remote()
	contains(t, a.exits(1, "undo", "--yes"), "origin/main may have someone else's push since")
	equal(t, remote(), theirs)
}

func TestAPushWhoseRefsAreNotKnownIsNotPromised(t *testing.T) {
	a := newWorld(t).agent(asksAtOnce)
	a.withRemote()
	a.sh("git remote add gone ../nowhere.git")
	for _, command := range []string{"git push --mirror", "git checkout -q topic && git push -f", "git push -f gone main", "git push -f origin main && git push origin topic"} {
		equal(t, a.isHeld(a.shellCall(command)), true)
		id := a.heldID()
		contains(t, a.run("approvals", id), "!can be undone")
		a.run("deny", id)
	}
}

func TestAPushHidesNoOtherChangeToABareRepository(t *testing.T) {
	a := newWorld(t).quick().agent(asksAtOnce).watched()
	a.withRemote()
	a.sh("git clone -q --bare --no-hardlinks . ../backup.git")
	const list = "for r in backup remote; do git -C ../$r.git for-each-ref; done"
	before := a.sh(list)
	a.approvedBash("git push -qf origin main && rm -rf ../backup.git")
	contains(t, a.run("undo", "--yes"), "origin/main put back")
	equal(t, a.sh(list), before)
}

func TestAnAgentInTheHomeFolderHasItsEditsAskedAboutAndUndone(t *testing.T) {
	a := newWorld(t).agent(asksAtOnce)
	a.dir = filepath.Dir(a.dir)
	a.write("notes", "old")
	card, call := a.approves(func() members { return a.writeCall("notes", "new") })
	a.write("notes", "new")
	a.end(call)
	contains(t, card, "in no project", "can be undone")
	a.run("undo", "--yes")
	equal(t, a.read("notes"), "old")
}
