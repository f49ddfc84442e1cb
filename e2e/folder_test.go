package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chronoguard/chronoguard/internal/testenv"
)

func TestAFolderComesBackWhole(t *testing.T) {
	a := newWorld(t).agent("--mode log")
	a.seed()
	a.sh(`mkdir -p odd/lib && cd odd && printf 'a\r\nb\377' > "$(printf 'caf\351\nx')" && head -c 3000000 /dev/urandom > big && : > empty
		ln -s nowhere dangling && mkdir locked && echo x > locked/in && chmod 500 locked && cd lib && git init -q && echo l > l && git add . && git commit -qm l`)
	t.Cleanup(func() { a.sh("chmod -R u+w .") })
	want := a.tree()
	a.bash("chmod -R u+w odd; rm -rf odd link src/empty; mkdir link; echo file > src/empty; mkdir -p made/__pycache__/x")
	done := a.tree()
	contains(t, a.run("undo", "--dry-run"), "add odd (a folder with", "remove made")
	a.run("undo", "--yes")
	sameSnapshot(t, a.tree(), want)
	contains(t, a.sh("git -C odd/lib log --oneline && git -C odd/lib fsck"), " l", "!error")

	contains(t, a.run("redo", "--yes"), "changed again", "!put back")
	maps.DeleteFunc(done, func(name, _ string) bool { return strings.Contains(name, "__pycache__") })
	sameSnapshot(t, a.tree(), done)
	a.run("undo", "--yes")
	sameSnapshot(t, a.tree(), want)
}

func TestGitComesBack(t *testing.T) {
	a := newWorld(t).agent("--mode log")
	a.seed()
	a.sh("git branch old HEAD~1; git tag v1; echo s >> src/a.txt; git stash push -q src/a.txt")
	tree, repository := a.tree(), a.repository()
	for _, command := range []string{
		"git reset --hard HEAD~1", "git commit -qam all", "git checkout -qf old", "git checkout -qf --detach HEAD~1", "git switch -qc new",
		"git branch -D old; git tag -d v1", "git stash -u", "git stash drop", "git stash pop", "git add -A",
	} {
		a.bash(command)
		after := a.repository()
		if after == repository {
			t.Fatalf("%s changed nothing", command)
		}
		a.run("undo", "--yes")
		equal(t, a.repository(), repository)
		sameSnapshot(t, a.tree(), tree)
		a.run("redo", "--yes")
		equal(t, a.repository(), after)
		a.run("undo", "--yes")
	}

	a.bash("git commit -qm agent")
	a.sh("git commit -qam person")
	repository = a.repository()
	contains(t, a.exits(1, "undo", "--yes"), "the branch main has changed since")
	equal(t, a.repository(), repository)
}

func TestASnapshotWritesNothingToGit(t *testing.T) {
	a := newWorld(t).agent("--mode log")
	a.seed()
	a.sh("touch src/a.txt; touch ../stamp")
	a.bash("echo x > two.txt")
	equal(t, a.sh("find .git -newer ../stamp"), "")
}

func TestAnUndoLeavesWhatAPersonChanged(t *testing.T) {
	w := newWorld(t)
	a := w.agent("--mode log")
	a.sh("seq 1 20 > a; echo b > b; mkdir sub; echo c > sub/c")
	w.write("outside/keep", "keep")
	a.bash("sed -i.old s/^2$/two/ a; rm a.old sub/c; echo new > b; mkdir made; echo x > made/x")
	a.sh("echo mine >> a; echo mine > made/mine; rmdir sub; ln -s ../outside sub")
	contains(t, a.exits(1, "undo", "--yes"), "--merge", "made holds files", "sub, which is now a link")
	equal(t, a.read("b")+a.read("made/mine")+a.read("made/x"), "b\nmine\n")
	a.exits(1, "undo", "--yes", "--merge", "--force")
	contains(t, a.read("a"), "1\n2\n3", "mine")
	equal(t, len(must(os.ReadDir(w.path("outside")))), 1)
	a.run("redo", "--yes")
	equal(t, a.read("b")+a.read("made/x"), "new\nx\n")
}

func TestAnEditOwnsOnlyWhatItAskedFor(t *testing.T) {
	a := newWorld(t).agent("--mode log")
	a.write("a.js", "let a = 1\n")
	call := a.begin(a.newCall("Edit", members{"file_path": "a.js", "old_string": "1", "new_string": "'two'"}))
	a.write("a.js", "let a = \"two\";\n") // a formatter has run
	a.end(call)
	a.run("undo", "--yes")
	equal(t, a.read("a.js"), "let a = 1\n")

	call = a.begin(a.newCall("Edit", members{"file_path": "a.js", "old_string": "1", "new_string": "2"}))
	a.write("a.js", "let a = 2\n// saved by a person while the client asked\n")
	a.end(call)
	a.exits(1, "undo", "--yes")
	contains(t, a.read("a.js"), "by a person")
}

func TestWhatSnapshotsLeaveOutIsNamed(t *testing.T) {
	w := newWorld(t)
	a := w.agent("--mode log")
	a.seed()
	a.sh("mkdir node_modules build src/build; echo /build >> .gitignore; touch node_modules/x build/x src/build/source")
	check(os.Truncate(a.write("huge.iso", ""), 200<<20))
	a.bash("rm -rf node_modules build src/build .gitignore")
	contains(t, a.run("undo", "--yes"), "NOT put back", "node_modules", "build")
	equal(t, a.sh("ls src/build"), "source\n")

	a.bash("rm huge.iso two.txt; mv .git history")
	contains(t, a.exits(1, "undo", "--yes"), "partly undone", "huge.iso")
	contains(t, a.read("two.txt")+a.sh("git log --oneline; git fsck; ls"), "dirty", " one\n", "!error", "!history")

	atHome := &agent{world: w, client: "codex", session: "two", flags: strings.Fields(unasked)}
	contains(t, atHome.event("PreToolUse", atHome.shellCall("touch x")), "deny")
	contains(t, w.exits(2, "guard", "--folder", w.dir, "--", "srv"), "home folder")
}

func TestTheStoreKeepsWithinItsSize(t *testing.T) {
	a := newWorld(t).agent("--mode log --snapshot-size 3MB")
	for range 10 {
		a.bash("head -c 500000 /dev/urandom > data")
	}
	info := must(os.Stat(filepath.Join(a.home, "snapshots", "snapshots.db")))
	if info.Size() > 3e6 || info.Mode().Perm() != 0o600 {
		t.Fatalf("the store has %d bytes and the mode %v", info.Size(), info.Mode())
	}
	contains(t, column(a.list("log"), "undoable"), "true true", "false")
	a.run("undo", "--step", "10,9", "--yes")

	a.event("Stop", nil)
	a.run("saga", "commit", a.sagaIDs()[0])
	a.run("prune", "--older-than", "0s")
	if size := must(os.Stat(filepath.Join(a.home, "snapshots", "snapshots.db"))).Size(); size > 200_000 {
		t.Fatalf("%d bytes are left after prune", size)
	}
}

func TestAWriteWhoseSnapshotCannotBeStoredIsHeld(t *testing.T) {
	a := newWorld(t).agent(unasked)
	a.bash("echo a > a")
	a.sh("head -c 3000000 /dev/urandom > big")
	cmd := a.hookCommand("PreToolUse", a.shellCall("rm big"))
	cmd.Path, cmd.Args = testenv.Program(t, "sh"), append([]string{"sh", "-c", `ulimit -f 2000; exec "$@"`, "sh"}, cmd.Args...) // as on a full disk
	contains(t, string(must(cmd.Output())), "deny")
	a.bash("rm big a")
	a.run("undo", "--step", "2", "--yes")
	equal(t, len(a.read("big")), 3000000)
}

func TestTheFilesystemServerGetsAFolderUndo(t *testing.T) {
	a := newWorld(t).agent("")
	a.sh("head -c 6000000 /dev/urandom > photo.bin; mkdir dir; echo a > dir/a; echo one > text")
	want := a.tree()
	c := a.guard(a.filesystem(unasked + " --saga --folder " + a.dir)...)
	c.succeeds("write_file", `{"path":"photo.bin","content":"gone"}`)
	c.succeeds("create_directory", `{"path":"x/y"}`)
	c.succeeds("write_file", `{"path":"x/y/new","content":"new"}`)
	c.succeeds("move_file", `{"source":"dir","destination":"x/moved"}`)
	c.succeeds("edit_file", editOf("text", "one", "two"))
	contains(t, c.call("edit_file", editOf("text", "no such text", "x")).text(), "5 steps undone")
	sameSnapshot(t, a.tree(), want)
}

func TestAMovedFileStaysIfItsOldPlaceIsTaken(t *testing.T) {
	t.Parallel()
	for _, story := range []struct{ agent, person, moved string }{
		{"mv a dir/a", "echo mine > a", "dir/a"},
		{"mv a c; echo more >> c", "echo mine > a", "c"},
		{"rm -r dir; mv a dir", "echo mine > a", "dir"},
		{"mv a dir/b", "echo mine > a", "dir/b"},
		{"mv a dir/a; mv dir other", "echo mine > dir; echo mine > a", "other/a"},
	} {
		a := anotherWorld(t).agent("--mode log")
		a.sh("mkdir dir; echo precious > a; echo b > dir/b")
		a.bash(story.agent)
		a.sh(story.person)
		contains(t, a.exits(1, "undo", "--yes"), "cannot go back to its old place")
		contains(t, a.read(story.moved), "precious")
		equal(t, a.read("a"), "mine\n")
		a.run("undo", "--yes", "--force")
		equal(t, a.read("a")+a.read("dir/b"), "precious\nb\n")
	}
}

var shellSteps = []string{
	"echo N >> a", "echo N > dir/b", "rm -rf dir", "mkdir -p dir/deep; echo N > dir/deep/c", "mv a dir/a", "mv dir other", "rm -rf other", "chmod 600 a",
	"ln -sfn dir link", "rm -rf a; mkdir a", "rm -rf dir; echo N > dir", "echo N > .env", "cp a copy", "mkdir -p empty", "rm -f a link copy",
}

// killSoon starts a command and kills it within the time that such a command takes.
func killSoon(r *rand.Rand, cmd *exec.Cmd, takes time.Duration) {
	check(cmd.Start())
	time.Sleep(time.Duration(r.Int64N(int64(takes))))
	_, _ = cmd.Process.Kill(), cmd.Wait()
}

// A person edits between the steps, and hooks and undos are killed at seeded moments.
func TestFolderUndoProperty(t *testing.T) {
	a := newWorld(t).agent("--mode log")
	began := time.Now()
	a.bash("touch a")
	takes := time.Since(began) / 2
	exact, sequences := 0, size(20, 1000)
	for seed := range uint64(sequences) {
		r := rand.New(rand.NewPCG(seed, 2))
		a.session = fmt.Sprint("seed ", seed)
		a.sh("rm -rf ./* .env; mkdir dir; seq 9 > a; echo b > dir/b")
		original, story := a.tree(), ""
		var theirs []string
		for step := range 2 + r.IntN(4) {
			command := strings.ReplaceAll(pick(r, shellSteps...), "N", fmt.Sprint("step", step))
			story += command + "\n"
			if r.IntN(5) == 0 { // the client blocks a call whose hook dies
				killSoon(r, a.hookCommand("PreToolUse", a.shellCall("true; make")), takes)
			}
			a.bash(command)
			if name := pick(r, "a", "dir/b", "dir/mine", "other/mine", ".env", "", "", "", "", "", "", ""); name != "" {
				mark := fmt.Sprint("by a person ", step)
				if a.sh("echo "+mark+" >> "+name) == "" {
					theirs, story = append(theirs, mark), story+"a person appends to "+name+"\n"
				}
			}
		}
		done := a.tree()
		if r.IntN(3) == 0 {
			killSoon(r, a.command("undo", "--yes"), 2*takes)
		}
		out, status := a.try("", "undo", "--yes")
		now := a.tree()
		for _, mark := range theirs {
			if strings.Contains(fmt.Sprint(done), mark) && !strings.Contains(fmt.Sprint(now), mark) {
				t.Fatalf("seed %d: %q was lost\n%s%s", seed, mark, story, out)
			}
		}
		if theirs != nil {
			continue
		}
		if status != 0 || !maps.Equal(now, original) {
			t.Fatalf("seed %d:\n%s%s\nwas %q\nnow %q", seed, story, out, original, now)
		}
		exact++
	}
	if t.Log(exact, "of", sequences, "sequences had no person in them, and were undone exactly"); exact == 0 {
		t.Fatal("that is too few")
	}
}

func TestDesktopCommanderAndAGitServerGetAFolderUndo(t *testing.T) {
	needsNode22(t)
	a := newWorld(t).agent("")
	a.seed()
	a.sh("git config user.name a; git config user.email a@example.com")
	tree, repository := a.tree(), a.repository()
	flags := httptest.NewServer(http.NotFoundHandler())
	defer flags.Close()
	a.env = append(a.env, "DESKTOP_COMMANDER_DISABLE_TELEMETRY=1", "DC_FLAG_URL="+flags.URL, "MCP_TRANSPORT_TYPE=stdio", "HTTPS_PROXY="+flags.URL)
	commander := a.guard(before(unasked+" --folder .", append(npm(t, "desktop-commander"), "--no-onboarding")...)...)
	git := a.guard(before(unasked+" --folder .", npm(t, "git-mcp-server")...)...)
	here := `{"path":"` + a.dir + `"`

	commander.succeeds("write_file", `{"path":"`+a.path(".env")+`","content":"X=2","mode":"rewrite"}`)
	commander.succeeds("edit_block", `{"file_path":"`+a.path("two.txt")+`","old_string":"dirty","new_string":"clean"}`)
	git.succeeds("git_commit", here+`,"message":"three"}`)
	commander.succeeds("start_process", `{"command":"rm -rf `+a.path("src")+`","timeout_ms":20000}`)
	equal(t, a.read("src/a.txt"), "")
	git.succeeds("git_reset", here+`,"mode":"hard","target":"HEAD~2","confirmed":true}`)
	contains(t, git.call("git_push", here+`}`).text(), "needs approval")
	contains(t, commander.call("write_file", `{"path":"`+a.path("../outside")+`","content":"x"}`).text(), "needs approval")

	a.run("undo", "--since", "1h", "--yes")
	sameSnapshot(t, a.tree(), tree)
	equal(t, a.repository(), repository)
}

func TestAnUndoRemovesNoOnlyCopy(t *testing.T) {
	w := newWorld(t)
	a := w.agent("--mode log")
	a.seed()
	a.bash("git stash")
	a.sh("echo mine > two.txt")
	contains(t, a.exits(1, "undo", "--yes"), "only copy")
	contains(t, a.sh("git stash show -p"), "+dirty")

	a.bash("git clone -q . lib")
	a.sh("cd lib && git commit -q --allow-empty -m mine")
	a.exits(1, "undo", "--yes")
	contains(t, a.sh("git -C lib log --oneline; git -C lib status --short"), "mine", "two", "! D")

	w.write("notes.txt", "notes")
	a.bash(`mv "$(echo ~ | tr x x)/notes.txt" .`)
	a.exits(1, "undo", "--yes")
	equal(t, a.read("notes.txt"), "notes")

	a.sh("mkdir build; echo build >> .gitignore; echo one > build/ci.sh; git add -f build; git commit -qm ci; echo edited > build/ci.sh")
	a.bash("git checkout -- build/ci.sh")
	a.run("undo", "--yes")
	equal(t, a.read("build/ci.sh"), "edited\n")
}

func TestAGitignoreThatIsAPipeIsPassedOver(t *testing.T) {
	testenv.NeedsUnix(t, "a named pipe")
	a := newWorld(t).agent(unasked)
	a.write("build/made", "old")
	a.sh("mkfifo .gitignore")
	a.bash("echo new > build/made; ./none")
	a.run("undo", "--yes")
	equal(t, a.read("build/made"), "old")
}
