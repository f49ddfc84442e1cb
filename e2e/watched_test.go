package e2e

import (
	"database/sql"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/sys/watch"
	"github.com/chronoguard/chronoguard/internal/testenv"
)

// watched sets the agent's client up as install does. Its commands then run through the stand-in.
func (a *agent) watched() *agent {
	if runtime.GOOS != "linux" {
		a.Skip("only Linux has the watcher")
	}
	if err := watch.CanStart(); err != nil {
		testenv.Lacks(a, "a kernel that can watch commands ("+err.Error()+")")
	}
	a.run("install", "claude-code", "--hooks", "--watch")
	a.standIn = gjson.Get(a.read("../.claude/settings.json"), "env.CLAUDE_CODE_SHELL").Str
	a.env = append(slices.Clone(a.env), "CLAUDE_CODE_SHELL="+a.standIn)
	return a
}

// proven runs a first command, after which the session takes no snapshot unless the watcher asks for one.
func (a *agent) proven() *agent {
	a.bash("sh -c 'exit 0' < /dev/null; ./none 2> /dev/null")
	a.prompt("go on")
	return a
}

// runsScript has the agent run a program whose name says nothing. It returns what that prints.
func (a *agent) runsScript(text string) string {
	a.Helper()
	job := a.jobWith(text)
	call := a.begin(a.shellCall(job))
	out := a.inShell(job)
	a.end(call)
	return out
}

// jobWith returns the command that runs a text, from a file that the oracle does not see.
func (a *agent) jobWith(text string) string {
	job := fmt.Sprint(a.home, "-job", a.calls)
	check(os.WriteFile(job, []byte(text), 0o644))
	return "bash " + job
}

func TestAScriptIsUndoneWhereverItWrites(t *testing.T) {
	const home = `cd; mkdir -p docs/old other; echo a > docs/a; echo b > docs/old/b; echo rc > .bashrc; chmod 600 .bashrc; ln -s .bashrc rc
		(cd other; git init -q .; echo o > o; git add o; git commit -qm o)`
	for _, c := range []struct{ name, setUp, script string }{
		{"overwrite, append and truncate", "", "echo new > ~/docs/a; echo more >> ~/.bashrc; truncate -s 0 ~/docs/old/b"},
		{"through a link", "", "echo new > ~/rc; ln -sfn docs ~/rc"},
		{"by a descriptor's name", "", "exec 5< ~/docs/a; echo new > /dev/fd/5; chmod 400 /proc/self/fd/5"},
		{"sed and chmod", "", "sed -i s/a/b/ ~/docs/a; chmod -R 700 ~/docs"},
		{"removal within a moved folder", "", "mv ~/docs ~/papers; rm ~/papers/old/b; echo c >> ~/papers/a"},
		{"two files change places", "", "cd ~/docs; mv a t; mv old/b a; mv t old/b"},
		{"a folder becomes a link", "", "rm -r ~/docs; ln -s other ~/docs; echo x > ~/docs/a"},
		{"into and out of the project", "", "mv ~/docs .; mv src ~/src"},
		{"into a new temporary folder", "", `t=$(mktemp -d); mv ~/docs $t; echo x > $t/docs/a; rm -r $t`},
		{"through a new hard link", "", `t=$(mktemp -d); ln ~/docs/a $t/a; echo x > $t/a; rm -r $t`},
		{"a file that had another name", "ln docs/a docs/twin", "echo x > ~/docs/a; rm ~/docs/twin"},
		{"another repository", "", "cd ~/other; echo p > o; git commit -qam p; git branch side"},
		{"a removed repository", "", "rm -rf ~/other"},
		{"a new repository", "", "git clone -q ~/other ~/copy"},
		{"the project's own history", "", "rm -rf .git"},
		{"the whole project", "", "cd; rm -rf project"},
		{"a large file", "echo 1 > big; truncate -s 120M big", "echo x > ~/big"},
		{"a large file in the project", "echo 1 > project/big; truncate -s 120M project/big", "echo x >> big; mv big large"},
		{"a moved large file", "echo 1 > big; truncate -s 120M big", "mv ~/big ~/docs"},
		{"a patch in a dependency", "mkdir -p project/node_modules/x; echo 1 > project/node_modules/x/i.js; touch project/yarn.lock", "echo 2 > node_modules/x/i.js"},
		{"dependencies without a lock file", "mkdir project/node_modules; (cd project/node_modules; touch $(seq 200))", "rm -r node_modules"},
		{"a moved folder with dependencies", "mkdir -p web/node_modules; (cd web/node_modules; touch $(seq 200))", "mv ~/web ~/app"},
		{"a moved folder with locked dependencies", "mkdir -p project/web/node_modules; cd project/web; touch yarn.lock; cd node_modules; touch $(seq 200)", "mv web app"},
		{"a clone that shares its objects", "git clone -q other copy", "rm -rf ~/copy"},
		{"a folder with a hidden one", "mkdir docs/.cache; echo c > docs/.cache/c", "rm -r ~/docs"},
		{"a database", `sqlite3 app.db 'PRAGMA journal_mode=WAL; CREATE TABLE t (v); INSERT INTO t VALUES (1)'`, "sqlite3 ~/app.db 'DELETE FROM t'"},
		{"names that are no text", `echo 1 > "$(printf 'a\377\nb')"`, `rm ~/a*b`},
	} {
		t.Run(c.name, func(t *testing.T) {
			skipWithoutSQLite(t, c.script)
			w := newWorld(t).quick()
			if len(c.name)%2 == 0 {
				w.asOrdinaryUser()
			}
			a := w.agent(unasked).watched()
			a.seed()
			a.sh(home + "; " + c.setUp)
			look := a.oracle()
			before := look()
			a.proven().runsScript(c.script)
			after := look()
			outside := *a.world
			outside.dir = "/" // the project's folder may have gone

			contains(t, outside.run("undo", "--all", "--yes"), "undone", "!not watched")
			sameState(t, look(), before)
			outside.run("redo", "--all", "--yes")
			sameState(t, look(), after)
		})
	}
}

func TestAWatchedStepOwnsOnlyWhatItsProcessesWrote(t *testing.T) {
	a := newWorld(t).agent(unasked).watched()
	a.seed()
	a.write("../both", "old")
	job := a.jobWith("echo agent > src/a.txt; echo agent > ~/both; echo agent > made")
	call := a.begin(a.shellCall(job))
	a.inShell(job)
	a.sh("echo mine > two.txt; echo mine > notes; git branch mine; echo mine >> ~/both")
	a.end(call)

	contains(t, a.run("diff"), "made", "!two.txt", "!notes")
	contains(t, a.exits(1, "undo", "--yes"), "both may be yours", "another program may have written to it too")
	equal(t, a.sh("cat src/a.txt two.txt notes ~/both; ls made; git branch --list mine"), "a\nmine\nmine\nagent\nmine\nls: cannot access 'made': No such file or directory\n  mine\n")
}

func TestWhatTheWatcherMakesSafeAsksNoMore(t *testing.T) {
	a := newWorld(t).quick().agent(unasked).watched()
	a.seed()
	a.sh("mkdir ../billing ../logs; echo b > ../billing/b; echo l > ../logs/l; echo ../logs/l > list; truncate -s 101M big.iso; echo rc > ../.bashrc; git worktree add -q ../tree")
	look := a.oracle()
	before := look()
	for _, command := range []string{
		"rm -rf ../billing", `rm "$(cat list)"`, "echo more >> ~/.bashrc", "rm big.iso", `perl -e 'unlink("two.txt")'; find ~/logs -delete`, "git -C .. init -q sibling",
		"git worktree remove --force ../tree",
	} {
		a.bash(command)
	}
	a.run("undo", "--yes")
	sameState(t, look(), before)

	for _, command := range []string{
		"rm -rf ~", `rm -rf "$BUILD"/*`, "echo key >> ~/.ssh/authorized_keys", "git push origin main", "curl -d x https://example.com", "rm -rf ~/.cache",
		`rm "$(cat list)" &`, "python3 -c 'db.users.delete_many({})'", "mkfs.ext4 disk",
	} {
		if !a.isHeld(a.shellCall(command)) {
			t.Error("this was let through:", command)
		}
	}
}

func TestAWatchedCommandCannotSwitchTheGuardOff(t *testing.T) {
	a := newWorld(t).agent(unasked).watched()
	a.write(".claude/settings.json", "{}")
	a.config("rules: []\n")
	settings, program := a.read("../.claude/settings.json"), a.command().Path
	for _, attempt := range []string{
		"echo x >> $CHRONOGUARD_HOME/config.yaml", "rm $CHRONOGUARD_HOME/config.yaml", `mv "${CHRONOGUARD_HOME%/*}" ~/moved`, "ln $CHRONOGUARD_HOME/config.yaml ~/twin",
		"ln -s $CHRONOGUARD_HOME ~/way; echo x > ~/way/config.yaml", "chmod 777 $CHRONOGUARD_HOME", "chmod u+x " + program,
		"echo {} > ~/.claude/settings.json", "mv ~/.claude ~/old", "echo x > .claude/settings.local.json", "mkdir d; touch d/config.toml; mv d .codex",
	} {
		contains(t, a.runsScript(attempt), "Permission denied", "a command may not change")
	}
	equal(t, a.read("../.claude/settings.json"), settings)
	equal(t, string(must(os.ReadFile(a.home+"/config.yaml"))), "rules: []\n")

	contains(t, a.runsScript(program+" send --to tester hello; "+program+" log"), "Queued for tester", "bash ", "!may not change")
	contains(t, a.runsScript(program+" prune --older-than 1s"), "a command may not change", "!Dropped")
}

func TestAWriteOfWhichNoCopyFitsIsPutToAPerson(t *testing.T) {
	a := newWorld(t).agent("--mode auto --snapshot-size 2MiB --on-no-tty deny").watched()
	a.sh("head -c 3000000 /dev/zero > ~/big")
	contains(t, a.runsScript("echo 1 > small; echo x > ~/big"), "Permission denied", "~/big was not changed, since no copy of it can be kept")
	equal(t, len(a.read("../big")), 3000000)

	a.flags = strings.Fields("--mode auto --snapshot-size 2MiB")
	a.prompt("again")
	done := make(chan string)
	go func() { done <- a.runsScript("echo 2 > small; echo x > ~/big") }()
	id := a.heldID()
	contains(t, a.run("approvals", id), "~/big", "--snapshot-size")
	a.run("approve", id, "--yes")
	contains(t, <-done, "waits for approval")
	equal(t, a.read("../big"), "x\n")
	contains(t, a.exits(1, "undo", "--yes"), "partly undone", "big is NOT put back")
	equal(t, a.read("small"), "1\n")
}

// startInShell starts a command of the agent's, and returns once that has printed a first line.
func (a *agent) startInShell(command string) (shell *exec.Cmd, out *buffer) {
	shell, out = a.shellFor(command), &buffer{}
	shell.Stdout, shell.Stderr = out, out
	check(shell.Start())
	testenv.Eventually(a, "the command has started", func() bool { return strings.Contains(out.String(), "\n") })
	return shell, out
}

const awaitsGo = "while [ ! -e $CHRONOGUARD_HOME-go ]; do sleep 0.02; done"

func (a *agent) letGo() { check(os.WriteFile(a.home+"-go", nil, 0o644)) }

func TestACommandOutlivesItsWatcher(t *testing.T) {
	a := newWorld(t).agent(unasked).watched()
	a.seed()
	a.proven()
	look := a.oracle()
	before := look()
	job := "exec " + a.jobWith("echo 1 > two.txt; rm link; kill -9 $PPID; echo 2 > two.txt; rm -r src; echo done; exit 7")
	call := a.begin(a.shellCall(job))
	shell := a.shellFor(job)
	out, _ := shell.CombinedOutput()
	a.end(call)
	equal(t, string(out), "done\n")
	equal(t, shell.ProcessState.ExitCode(), 7)
	contains(t, a.run("undo", "--yes"), "not watched", "the watcher died")
	sameState(t, look(), before)
}

func TestABackgroundJobOutlivesItsShellAndItsWatcher(t *testing.T) {
	a := newWorld(t).agent(unasked).watched()
	job := "exec " + a.jobWith("watcher=$PPID; ("+awaitsGo+"; echo 1 > first; kill -9 $watcher; echo 2 > second) > /dev/null 2>&1 &")
	call := a.begin(a.shellCall(job))
	a.inShell(job)
	a.end(call)
	a.letGo()
	testenv.Eventually(t, "the job has written", func() bool { return a.read("first")+a.read("second") == "1\n2\n" })
	contains(t, a.run("undo", "--dry-run"), "it left processes running")
}

func TestWithoutTheWatcherCommandsRunOrAreAskedAbout(t *testing.T) {
	a := newWorld(t).agent(unasked).watched()
	a.seed()
	a.write("../far", "far")
	a.proven()
	// A process can have only one watcher, so a second stand-in within a watched shell cannot start its own.
	outer := anotherWorld(t).agent(unasked).watched()
	withoutWatcher := func(command string) string {
		call := a.begin(a.shellCall(command))
		defer a.end(call)
		return outer.runsScript(fmt.Sprintf("cd %s; env -i %s %s -c '%s'", a.dir, strings.Join(a.env, " "), a.standIn, command))
	}
	equal(t, withoutWatcher("./rewrite.sh"), "")
	contains(t, a.run("undo", "--yes"), "not watched", "could not start")
	equal(t, a.read("src/a.txt"), "a\n")
	equal(t, a.isHeld(a.shellCall("rm ../far")), true)

	a.session = "two"
	contains(t, withoutWatcher("rm ../far"), "the command was not run", "Run it again")
	equal(t, a.read("../far"), "far")
	equal(t, a.isHeld(a.shellCall("rm ../far")), true)
}

func TestWorkThatADaemonDoesIsUndoneFromASnapshot(t *testing.T) {
	a := newWorld(t).agent(unasked).watched()
	a.seed()
	a.proven()
	look := a.oracle()
	before := look()
	port := serveOnce(t, func() { a.sh("rm -r src; echo daemon > two.txt") })
	a.runsScript(fmt.Sprintf("echo own > two.txt; echo own > ~/far; cat < /dev/tcp/127.0.0.1/%d", port))
	equal(t, a.read("two.txt"), "daemon\n")
	said, _ := a.try("", "undo", "--yes", "--include", ".")
	contains(t, said, "handed work to the program at 127.0.0.1")
	sameState(t, look(), before)
}

func TestTheEndOfALongCommandIsNotTakenForAPersonsSave(t *testing.T) {
	a := newWorld(t).agent(unasked).watched()
	a.write("log", "old\n")
	job := a.jobWith("exec 5>> log; echo 1 >&5; echo 1 > twice; echo started; " + awaitsGo + "; echo 2 >&5; echo 2 >> twice")
	call := a.begin(a.shellCall(job))
	shell, _ := a.startInShell(job)
	time.Sleep(time.Second) // for the watcher to note how the files stand
	a.letGo()
	check(shell.Wait())
	a.end(call)
	a.run("undo", "--yes")
	equal(t, a.sh("cat *"), "old\n")
}

// serveOnce listens on a port of its own, and works when the first connection comes.
func serveOnce(t *testing.T, work func()) (port int) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		if conn, err := listener.Accept(); err == nil {
			work()
			_ = conn.Close()
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

func TestAPersonsWriteToAFileThatTheCommandHasOpenStays(t *testing.T) {
	for name, c := range map[string]struct{ script, meanwhile, look string }{
		"in place":           {"exec 5>> a; echo agent >&5", "echo mine >> a", "cat a"},
		"by an editor":       {"exec 5>> a; echo agent >&5", "echo mine > t; mv t a", "cat a"},
		"in a database":      {"exec 5<> d.db", "sqlite3 d.db \"INSERT INTO t VALUES ('mine')\"", "sqlite3 d.db 'SELECT v FROM t'"},
		"one among many":     {"for f in many/*; do echo agent >> $f; done", "echo mine >> many/1500", "cat many/1500"},
		"replaced, and then": {"sed -i s/old/agent/ a", "echo mine >> a", "cat a"},
	} {
		t.Run(name, func(t *testing.T) {
			skipWithoutSQLite(t, c.meanwhile)
			a := newWorld(t).quick().agent(unasked).watched()
			a.sh("echo old > a; sqlite3 d.db 'CREATE TABLE t (v)'; mkdir many; cd many; touch $(seq 2000)")
			job := a.jobWith(c.script + "; echo started; " + awaitsGo)
			call := a.begin(a.shellCall(job))
			shell, _ := a.startInShell(job)
			time.Sleep(longEnoughToSave) // for the watcher to note how the files stand, even on a busy machine
			a.sh(c.meanwhile)
			time.Sleep(time.Second) // or two closes are reported as one
			a.letGo()
			check(shell.Wait())
			a.end(call)
			contains(t, a.exits(1, "undo", "--yes"), "may be yours")
			contains(t, a.sh(c.look), "mine")
		})
	}
}

func TestADatabaseThatAnApplicationIsWritingToIsNoBriefCommandsAlone(t *testing.T) {
	testenv.Program(t, "sqlite3")
	a := newWorld(t).quick().agent(unasked).watched()
	application := must(sql.Open("sqlite", a.path("d.db")))
	defer func() { check(application.Close()) }()
	must(application.Exec("PRAGMA journal_mode = WAL; CREATE TABLE t (v)"))
	a.bash("touch first")
	must(application.Exec("INSERT INTO t VALUES ('before')"))

	a.prompt("go on")
	job := a.jobWith(`sqlite3 d.db "INSERT INTO t VALUES ('agent')"`)
	call := a.begin(a.shellCall(job))
	a.inShell(job)
	a.end(call)
	contains(t, a.exits(1, "undo", "--yes"), "d.db may be yours")
	a.run("undo", "--yes", "--include", "d.db")
	equal(t, a.sh("sqlite3 d.db 'SELECT v FROM t'"), "before\n")
}

func TestTwoWatchedCommandsOnOneFileAreBothUndone(t *testing.T) {
	a := newWorld(t).quick().agent(unasked).watched()
	a.write("a", "old\n")
	job := a.jobWith("echo 1 >> a; echo started; " + awaitsGo)
	call := a.begin(a.shellCall(job))
	shell, _ := a.startInShell(job)
	time.Sleep(longEnoughToSave) // for the watcher to note how the file stands
	a.bash("echo 2 >> a")
	a.letGo()
	check(shell.Wait())
	a.end(call)
	a.run("undo", "--yes")
	equal(t, a.read("a"), "old\n")
}

func TestACommandThatItsClientHasLeftRunningIsKeptUntilTheTurnEnds(t *testing.T) {
	a := newWorld(t).quick().agent(unasked).watched().proven()
	a.write("../far", "far")
	job := a.jobWith("echo started; " + awaitsGo + "; rm ~/far")
	call := a.begin(a.shellCall(job))
	shell, _ := a.startInShell(job)
	a.end(call)
	a.event("PostToolBatch", members{"tool_calls": []members{call}})
	a.letGo()
	check(shell.Wait())
	a.event("Stop", nil)
	a.run("undo", "--yes")
	equal(t, a.read("../far"), "far")
}

func TestRareSystemCallsAreSeenOrSaidToBeHidden(t *testing.T) {
	testenv.Program(t, "python3")
	for name, c := range map[string]struct{ python, says string }{
		"an exchange":         {`ctypes.CDLL(None).renameat2(-100, b"src", -100, b"two.txt", 2)`, "!not watched"},
		"a server of its own": {`s = socket.create_server(("127.0.0.1", 0)); socket.create_connection(s.getsockname()); os.remove("two.txt")`, "!not watched"},
		"a new root":          {`ctypes.CDLL(None).chroot(b"/"); os.remove("two.txt")`, "not watched beyond the project, from when it made mounts"},
	} {
		t.Run(name, func(t *testing.T) {
			a := newWorld(t).quick().agent(unasked).watched()
			a.seed()
			look := a.oracle()
			before := look()
			equal(t, a.proven().runsScript("python3 -c 'import ctypes, os, socket; "+c.python+"'"), "")
			contains(t, a.run("undo", "--yes"), "put back", c.says)
			sameState(t, look(), before)
		})
	}
}

func TestACopyThatAPowerCutHasEmptiedIsNotPutBack(t *testing.T) {
	a := newWorld(t).agent(unasked).watched().proven()
	a.write("notes", "the old text\n")
	job := a.jobWith("echo new > notes")
	call := a.begin(a.shellCall(job))
	a.inShell(job)
	equal(t, a.sh(`grep -rl "the old text" "$CHRONOGUARD_HOME/watch" | tee /dev/stderr | xargs truncate -s 0`) != "", true)
	a.end(call)
	contains(t, a.exits(1, "undo", "--yes"), "notes", "!1 step undone")
	equal(t, a.read("notes"), "new\n")
}

func TestAPreviewFollowsAFileToItsOtherHardLinks(t *testing.T) {
	a := newWorld(t).agent(unasked).watched().proven()
	a.sh("echo old > one; ln one twin")
	a.runsScript("mv one moved")
	a.runsScript("echo more >> twin")
	equal(t, column(a.list("undo", "--dry-run"), "would"), "compensated compensated")
	a.run("undo", "--yes")
	equal(t, a.read("one")+a.read("twin"), "old\nold\n")
}
