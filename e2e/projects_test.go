package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// agentIn returns an agent with a session of its own, which works in another folder of the same machine.
func (a *agent) agentIn(folder string) *agent {
	other, place := *a, *a.world
	place.dir = filepath.Join(a.dir, folder)
	check(a.program("mkdir", "-p", place.dir).Run())
	other.world, other.session = &place, folder
	return &other
}

func (a *agent) prompt(text string) string {
	return a.event("UserPromptSubmit", members{"prompt": text})
}

func TestCommandsKeepToTheProjectThatAPersonStandsIn(t *testing.T) {
	w := newWorld(t)
	shop := w.agent(unasked)
	shop.seed()
	blog := shop.agentIn("../project2") // its path starts as the other's does
	shop.bash("echo shop > shop.txt")
	blog.bash("echo blog > blog.txt")
	w.guard("--mode", "log", "--", demoServer).succeeds("create_record", `{"name":"from a desktop client"}`)

	equal(t, column(shop.agentIn("src").list("log"), "project"), shop.dir)
	equal(t, column(blog.list("log"), "project"), blog.dir)
	equal(t, column(shop.list("log", "--all"), "id"), "3 2 1")
	equal(t, column(w.list("log"), "id"), "3 2 1")
	equal(t, column(shop.list("log", blog.path("blog.txt")), "id"), "2")
	equal(t, column(shop.list("log", "--server", w.list("log")[0].Get("server").Str), "id"), "3")
	contains(t, w.run("log"), "(no project):", "~/project2:", "~/project:")
	contains(t, shop.run("log"), "!~/project")
	contains(t, shop.run("diff"), "+shop", "!blog")

	shop.run("undo", "--yes")
	equal(t, shop.read("shop.txt")+blog.read("blog.txt"), "blog\n")
	contains(t, shop.run("undo", "--yes"), "nothing left to undo")
	contains(t, shop.run("undo", "2", "--yes"), "in ~/project2")
	shop.run("redo", "--yes")
	equal(t, shop.read("shop.txt")+blog.read("blog.txt"), "shop\n")
	contains(t, shop.exits(1, "redo", "--yes"), "no undo to take back")

	empty := shop.agentIn("../empty")
	empty.sh("git init -q")
	contains(t, empty.exits(1, "undo", "--yes"), "no agent has written in ~/empty", "--all")
}

func TestTheColumnsOfTheLogAreStraight(t *testing.T) {
	a := newWorld(t).quick().agent(unasked)
	a.bash("echo one > note")
	a.bash("sh -c ./none")
	a.run("undo", "--yes")
	lines := strings.Split(a.run("log"), "\n")
	contains(t, lines[0], "nothing to restore")
	equal(t, strings.Index(lines[0], "Bash"), strings.Index(lines[1], "Bash"))
}

func TestTheDiffOfATurnIsThePatchThatGitWouldTakeBack(t *testing.T) {
	a := newWorld(t).agent(unasked)
	a.seed()
	a.bash("echo earlier > earlier.txt")
	a.sh("printf 'a\\tb\\r\\nc\\r\\n' > 'dos file.txt'; rmdir src/empty; rm .env")
	before := a.tree()
	a.prompt("change things")
	a.writeTool("two.txt", "first try\n")
	a.writeTool("two.txt", "second try")
	a.bash("echo x > gone.tmp; mkdir -p new/deep; echo n > new/deep/n.txt; ln -sf src link; chmod -x rewrite.sh")
	a.bash("rm -r gone.tmp src; sed -i s/b/B/ 'dos file.txt'; git branch topic")

	patch := a.run("diff")
	contains(t, patch, "+second try", "!first try", "!gone.tmp", "!earlier", "+++ /dev/null", "topic")
	contains(t, a.run("diff", "--since", "today"), "+earlier")
	contains(t, a.run("diff", "--step", "2"), "+first try", "!second")
	contains(t, a.agentIn("new").run("diff", "."), "b/new/deep/n.txt", "!two.txt")
	contains(t, a.run("diff", "--color"), "\x1b[32m+second try")
	equal(t, column(a.list("diff", "src", "two.txt"), "change"), "removed changed")

	a.write("../patch", patch)
	equal(t, a.sh("git apply -R --whitespace=nowarn ../patch"), "")
	sameSnapshot(t, a.tree(), before)
}

func TestADiffKeepsSecretsAndEscapesOut(t *testing.T) {
	a := newWorld(t).agent(unasked)
	a.writeTool(".env", "API_TOKEN=abcdef0123456789abcdef\n\x1b[2Jcleared\n")
	contains(t, a.run("diff"), "+API_TOKEN=", "!abcdef0123456789", "!\x1b")
}

func TestRestorePutsOnlyTheNamedPathsBackAndCanBeUndone(t *testing.T) {
	a := newWorld(t).agent(unasked)
	a.seed()
	a.writeTool("notes.md", "one\n")
	a.writeTool("notes.md", "two\n")
	a.bash("echo three > notes.md; rm -r src; echo new > new.txt")
	after := a.tree()

	contains(t, a.run("restore", "notes.md", "--dry-run"), "-three", "+two")
	a.exits(2, "restore", "notes.md")
	sameSnapshot(t, a.tree(), after)
	a.run("restore", "notes.md", "src/a.txt", "--yes")
	equal(t, a.read("notes.md")+a.read("src/a.txt")+a.read("new.txt"), "two\na\nnew\n")
	contains(t, a.run("diff"), "+two", "+new", "!src/a.txt")
	a.run("restore", "notes.md", "--yes")
	equal(t, a.read("notes.md"), "one\n")
	a.run("undo", "--yes")
	a.run("undo", "4", "--yes")
	sameSnapshot(t, a.tree(), after)

	a.run("restore", "notes.md", "--step", "2", "--yes")
	equal(t, a.read("notes.md"), "one\n")
	a.run("restore", ".", "--since", "yesterday", "--yes")
	equal(t, a.sh("ls -A . src | xargs"), ".: .env .git .gitignore link rewrite.sh src two.txt src: a.txt empty\n")
	contains(t, a.exits(1, "restore", "two.txt", "--yes"), "no agent has changed")
	contains(t, a.run("audit", "verify"), "intact")
}

func TestARestoreKeepsModesAndFollowsARename(t *testing.T) {
	a := newWorld(t).agent(unasked)
	a.seed()
	a.sh("mkdir -m 700 secret secret/d; echo key > secret/d/key")
	before := a.tree()
	a.bash("rm -r secret; mv two.txt three.txt")
	a.run("restore", "secret/d/key", "three.txt", "--yes")
	sameSnapshot(t, a.tree(), before)
}

func TestARestoreDoesNotStandInTheWayOfAnEarlierUndo(t *testing.T) {
	a := newWorld(t).agent(unasked)
	a.seed()
	before := a.tree()
	a.bash("echo 1 >> two.txt")
	a.bash("echo 2 >> two.txt")
	a.run("restore", "two.txt", "--yes")
	a.run("undo", "2", "--yes")
	a.run("undo", "1", "--yes")
	sameSnapshot(t, a.tree(), before)
}

func TestRestoreLeavesWhatAPersonHasWritten(t *testing.T) {
	a := newWorld(t).agent(unasked)
	lines := func(first, last string) string { return first + strings.Repeat("\n-", 8) + "\n" + last + "\n" }
	a.write("a.txt", lines("old", "old"))
	a.writeTool("a.txt", lines("agent", "old"))
	a.write("a.txt", lines("agent", "person"))
	contains(t, a.exits(1, "restore", "a.txt", "--yes"), "NOT restored", "has changed since")
	a.writeTool("a.txt", lines("agent again", "person"))
	contains(t, a.run("diff"), "+agent again", "!+person")
	contains(t, a.exits(1, "restore", "a.txt", "--step", "1", "--yes"), "someone else")
	a.run("restore", "a.txt", "--step", "1", "--merge", "--yes")
	equal(t, a.read("a.txt"), lines("old", "person"))
	a.run("restore", "a.txt", "--step", "1", "--force", "--yes")
	equal(t, a.read("a.txt"), lines("old", "old"))
}

func TestDiffAndRestoreFollowAFileThroughAServer(t *testing.T) {
	a := newWorld(t).agent(unasked)
	a.write("a.txt", "start\n")
	c := a.guard(slices.Concat([]string{"--mode", "auto", "--"}, npm(t, "mcp-server-filesystem"), []string{a.dir})...)
	c.succeeds("write_file", `{"path":"`+a.path("a.txt")+`","content":"by the server\n"}`)
	a.writeTool("a.txt", "by the editor\n")
	contains(t, a.run("diff", "--since", "1h"), "-start\n+by the editor")
	a.run("restore", "a.txt", "--since", "1h", "--yes")
	equal(t, a.read("a.txt"), "start\n")
}

func TestARestoreSaysWhenItLeavesEarlierChangesOfTheTurn(t *testing.T) {
	a := newWorld(t).agent(unasked)
	a.write("notes", "mine\n")
	a.writeTool("notes", "first\n")
	contains(t, a.run("restore", "notes", "--dry-run"), "+mine", "!--step")
	a.writeTool("notes", "second\n")
	contains(t, a.run("restore", "notes", "--dry-run"), "+first", "add --step 1")
}
