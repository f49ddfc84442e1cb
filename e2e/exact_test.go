package e2e

import (
	"strings"
	"testing"

	"github.com/chronoguard/chronoguard/e2e/oracle"
	"github.com/chronoguard/chronoguard/internal/testenv"
)

// An awkwardCase is a command on a project that has something unusual. It starts from baseProject.
type awkwardCase struct {
	name, setUp, command string
	// prepare, if not nil, changes the machine.
	prepare func(*world) *world
}

func (c awkwardCase) project(t *testing.T, flags string) (a *agent, look func() oracle.State) {
	w := newWorld(t)
	if c.prepare != nil {
		w = c.prepare(w)
	}
	a = w.agent(flags)
	look = a.oracle()
	contains(t, a.sh("set -e\n"+baseProject+c.setUp+"\necho is set up"), "is set up")
	return a, look
}

func sameState(t testing.TB, got, want oracle.State) {
	t.Helper()
	if facts := oracle.Differences(want, got); facts != nil {
		t.Fatal("the state differs:\n" + oracle.Describe(facts, want, got))
	}
}

const (
	twoClips     = `mkdir clips; for n in 1 2; do echo $n > clips/$n.mov; truncate -s 101M clips/$n.mov; done`
	addSubmodule = `git init -q ../upstream; (cd ../upstream; for n in 1 2; do echo $n > part; git add .; git commit -qm $n; done)
		git -c protocol.file.allow=always submodule add -q ../upstream module; git commit -qm module`
	oldCommit = `git checkout -qb old; echo old > old; git add old; git commit -qm old; git checkout -q main
		git reflog expire --expire=now --all; find .git/objects -exec touch -t 202001010000 {} +`
)

func TestTheseComeBackExactlyAndUnasked(t *testing.T) {
	ignoringCase, asUser := (*world).ignoringCase, (*world).asOrdinaryUser
	for _, c := range []awkwardCase{
		{"a file's letter case", "echo b > button.tsx", "mv button.tsx t && mv t Button.tsx", ignoringCase},
		{"a folder's letter case", "", "mv src t && mv t Src", ignoringCase},
		{"letter case through git", "", "git mv docs/guide.md docs/Guide.md", ignoringCase},
		{"a name's Unicode form", "echo c > caf\u00e9", "mv caf\u00e9 t && mv t cafe\u0301", ignoringCase},
		{"a write under another spelling", "", "echo more >> SRC/Main.txt", ignoringCase},
		{"a patched dependency", "mkdir -p node_modules/x; echo patched > node_modules/x/a.js", "sed -i.old s/patched/lost/ node_modules/x/a.js", nil},
		{
			"a tracked folder with an ignored name", "mkdir src/build; echo t > src/build/tool; git add .; git commit -qm tool; echo build >> .git/info/exclude\n" +
				"echo build >> .gitignore; git commit -qam ignore; git update-index --index-version 4; echo edit >> src/build/tool", "git checkout -- .", nil,
		},
		{"a package with its dependencies", "mkdir -p pkg/node_modules/x; echo x > pkg/node_modules/x/a.js; echo p > pkg/p.js", "mv pkg pkg2", nil},
		{"a folder of oversized files", twoClips, "mv clips takes", nil},
		{"a remote's address", "", "git remote set-url origin ../other.git", nil},
		{"a submodule's commit", addSubmodule, "git submodule foreach git reset --hard HEAD~1", nil},
		{"a new work tree", "", "git worktree add wt", nil},
		{"a bisection", "", "git bisect start HEAD v1", nil},
		{"a cherry-pick in conflict", "", "git cherry-pick topic", nil},
		{"a cherry-pick in conflict, under reftable", "", "git cherry-pick topic", (*world).withReftable},
		{"a path that is only to be added", "echo n > new.py; git add -N new.py", "git add -A", nil},
		{"a sparse checkout", "git sparse-checkout set src; echo edit >> src/main.txt", "git reset --hard HEAD~1", nil},
		{"a branch that moves below its own name", "git branch feat", "git branch -m feat feat/x", nil},
		{"a symbolic branch", "git symbolic-ref refs/heads/trunk refs/heads/idle", "git branch -D trunk", nil},
		{"a read-only folder", "", "mkdir locked && echo x > locked/in && chmod 555 locked", asUser},
		{"a file with a name outside", "ln src/main.txt ../deployed.txt", "echo more >> src/main.txt", nil},
		{"a file with two names", "ln src/main.txt twin.txt", "echo more >> twin.txt", nil},
		{"a new name of a file", "", "ln src/main.txt twin.txt", nil},
		{"one of two names", "ln src/main.txt twin.txt", "sed -i.old s/1/one/ twin.txt", nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			a, look := c.project(t, unasked)
			before := look()
			a.bash(c.command)
			after := look()
			if oracle.Differences(before, after) == nil {
				t.Fatal("the command changed nothing: " + a.sh(c.command))
			}
			equal(t, column(a.list("log"), "reversibility"), "compensable")
			equal(t, column(a.list("undo", "--dry-run"), "would"), "compensated")
			a.run("undo", "--yes")
			sameState(t, look(), before)
			a.run("redo", "--yes")
			sameState(t, look(), after)
		})
	}
}

func TestTheseAreHeld(t *testing.T) {
	const trackedClip = "truncate -s 101M clip.mov; git add clip.mov; git commit -qm clip; echo edit >> clip.mov"
	for _, c := range []awkwardCase{
		{"a loop over oversized files", twoClips, `for f in clips/*.mov; do mv "$f" "clips/take$n.mov"; done`, nil},
		{"an edit of an oversized file", twoClips, "sed -i s/1/2/ clips/1.mov", nil},
		{"a reset of an oversized file", trackedClip, "git reset --hard", nil},
		{"a clean-up of an oversized file", twoClips, "git clean -fd", nil},
		{"a clean-up of ignored dependencies", "mkdir -p pkg/node_modules/x", "git clean -fdx", nil},
		{"a stash of ignored dependencies", "mkdir -p pkg/node_modules/x", "git stash -a", nil},
		{"a clean-up of a client's settings", "mkdir .claude; touch .claude/settings.local.json", "git clean -fdx", nil},
		{"an unreadable file", "chmod 000 .env", "rm -f .env", (*world).asOrdinaryUser},
		{"a link that leads out", "ln -s ../beside shared", "sed -i s/a/b/ shared/far.txt", nil},
		{"a pattern that leads out", "", "sed -i s/a/b/ ../*/far.txt", nil},
		{"a variable that leads out", "", "D=../beside; echo > $D/far.txt", nil},
		{"a pipe that leads out", "", "grep -rl a ../beside | xargs sed -i s/a/b/", nil},
		{"a rewrite of history", "", "git-filter-repo --path src --invert-paths --force", nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			a, _ := c.project(t, unasked)
			contains(t, a.event("PreToolUse", a.shellCall(c.command)), `"deny"`)
		})
	}
}

func TestAnOversizedFileThatGitIgnoresHoldsNoCleanUp(t *testing.T) {
	a, _ := awkwardCase{setUp: twoClips + "; echo '*.mov' >> .gitignore; git commit -qam ignore"}.project(t, unasked)
	for _, command := range []string{"git clean -fd", "git stash -u", "git reset --hard"} {
		a.begin(a.shellCall(command))
	}
}

func TestWhatAScriptHasLostIsNamedEverywhere(t *testing.T) {
	a, look := awkwardCase{setUp: twoClips + "; echo 'rm clips/1.mov src/main.txt' > ../job"}.project(t, unasked)
	before := look()
	a.bash("./task.sh")
	equal(t, column(a.list("log"), "reversibility"), "partial")
	contains(t, a.run("log"), "partly undoable")
	forecast := a.list("undo", "--dry-run")[0]
	equal(t, forecast.Get("would").Str, "partial")
	contains(t, forecast.Get("detail").Str, "clips/1.mov", "!clips/2.mov", "!main.txt")
	contains(t, a.exits(1, "undo", "--yes"), "partly undone", "clips/1.mov", "!clips/2.mov", "!1 step undone")
	delete(before, oracle.Fact{Path: "project/clips/1.mov"})
	sameState(t, look(), before)
}

func TestAProgramThatChangedNothingInTheProjectIsNotCalledUndone(t *testing.T) {
	a, _ := awkwardCase{setUp: "echo 'echo lost > ../beside/far.txt' > ../job"}.project(t, unasked)
	a.bash("./task.sh")
	contains(t, a.run("undo", "--yes"), "the project had nothing to restore", "not watched beyond the project", "!1 step undone", "!✓")
}

func TestTheFoldersInWhichAProgramWasNotWatchedAreNamed(t *testing.T) {
	a, _ := awkwardCase{setUp: "mkdir -p node_modules/x; touch node_modules/x/a.js; echo 'echo x | tee node_modules/x/a.js new' > ../job"}.project(t, unasked)
	a.bash("./task.sh")
	contains(t, a.run("undo", "--yes"), "not watched beyond the project, nor within node_modules")
}

func TestCommitsThatGitHasCollectedComeBack(t *testing.T) {
	a, look := awkwardCase{setUp: oldCommit}.project(t, unasked)
	before, tip := look(), strings.TrimSpace(a.sh("git rev-parse old"))
	a.bash("git branch -D old")
	contains(t, a.sh("git gc -q; git cat-file -t "+tip), "fatal")
	a.run("undo", "--yes")
	sameState(t, look(), before)
	equal(t, a.sh("git show old:old"), "old\n")
}

func TestABranchWhoseNameIsTakenIsAConflict(t *testing.T) {
	a, _ := awkwardCase{}.project(t, unasked)
	a.bash("git branch -D idle")
	a.sh("git branch idle/mine")
	equal(t, column(a.list("undo", "--dry-run"), "would"), "conflict")
	contains(t, a.exits(1, "undo", "--yes"), "the branch idle cannot be made while the branch idle/mine is there")
}

const devDatabase = `sqlite3 dev.db "PRAGMA journal_mode=WAL; CREATE TABLE t (v); INSERT INTO t VALUES ('a'), ('b')"`

func TestAnApplicationSeesTheRowsThatAnUndoPutsBack(t *testing.T) {
	testenv.Program(t, "sqlite3")
	a, _ := awkwardCase{setUp: devDatabase + `; echo "sqlite3 dev.db 'DELETE FROM t'" > ../job`}.project(t, unasked)
	app := a.openDatabase("dev.db")
	app.ask("INSERT INTO t VALUES ('c')")
	a.bash("./task.sh")
	equal(t, app.ask("SELECT count(*) FROM t"), "0")
	a.run("undo", "--yes")
	equal(t, app.ask("INSERT INTO t VALUES ('d'); SELECT group_concat(v) FROM t"), "a,b,c,d")
	app.end()
	equal(t, a.sh("sqlite3 dev.db 'SELECT group_concat(v) FROM t; PRAGMA integrity_check'"), "a,b,c,d\nok\n")
}

func TestTwoStepsOnOneDatabaseFileAreBothUndone(t *testing.T) {
	testenv.Program(t, "sqlite3")
	for name, isOpen := range map[string]bool{"closed": false, "open": true} {
		t.Run(name, func(t *testing.T) {
			a, look := awkwardCase{setUp: devDatabase}.project(t, "--mode log")
			if isOpen {
				a.openDatabase("dev.db").ask("SELECT count(*) FROM t")
			}
			before := look()
			a.bash(`sqlite3 dev.db "delete from t"`)
			a.bash(`sqlite3 dev.db "insert into t values ('new')"`)
			equal(t, column(a.list("undo", "--dry-run"), "would"), "compensated compensated")
			contains(t, a.run("undo", "--yes"), "2 steps undone")
			sameState(t, look(), before)
		})
	}
}

func TestARepositoryThatATurnMadeGoesAgainAfterARedo(t *testing.T) {
	for name, commands := range map[string][]string{
		"init":      {"git init -q lib2", "cd lib2 && touch a && git add . && git commit -qm a"},
		"clone":     {"git clone -q ../upstream lib2", "cd lib2 && git switch -qc b && git commit -qm b --allow-empty"},
		"submodule": {"git -c protocol.file.allow=always submodule add -q ../upstream lib2", "git -C lib2 commit -qm b --allow-empty"},
	} {
		t.Run(name, func(t *testing.T) {
			a, look := awkwardCase{setUp: "git clone -q . ../upstream"}.project(t, "--mode log")
			before := look()
			for _, command := range commands {
				a.bash(command)
			}
			after := look()
			for range 2 {
				a.run("undo", "--yes")
				sameState(t, look(), before)
				a.run("redo", "--yes")
				sameState(t, look(), after)
			}
		})
	}
}

func TestGitSeesNoChangeAfterLineEndsHaveBeenPutBack(t *testing.T) {
	a, _ := awkwardCase{setUp: "git config core.autocrlf true"}.project(t, unasked)
	a.bash("rm src/main.txt && git checkout -- src/main.txt")
	contains(t, a.read("src/main.txt"), "\r\n")
	a.run("undo", "--yes")
	equal(t, a.sh("git status --short 2> /dev/null"), "")
}
