package e2e

import (
	"strings"
	"testing"
)

// editLine makes an edit by a client's own tool, in a file that has a number on each line.
func (a *agent) editLine(name, old, with string) {
	call := a.begin(a.newCall("Edit", members{"file_path": name, "old_string": "\n" + old + "\n", "new_string": "\n" + with + "\n"}))
	a.write(name, strings.Replace(a.read(name), "\n"+old+"\n", "\n"+with+"\n", 1))
	a.end(call)
}

func TestAForcedPreviewShowsEachLostLineAcrossTargets(t *testing.T) {
	a := newWorld(t).agent("--mode log")
	original := a.sh("seq 30 | tee text")
	c := a.guard(a.filesystem("--mode log")...)
	c.succeeds("edit_file", editOf("text", `4\n5\n6`, `4\nfive\n6`))
	a.editLine("text", "20", "twenty")
	a.sh("sed -i.old 's/^five$/my five/; s/^28$/my 28/' text")
	choice := []string{"undo", "--step", "1,2", "--force"}
	contains(t, a.run(append(choice, "--dry-run")...), "-my five", "-my 28", "!when its turn comes")
	forecast := column(a.list(append(choice, "--dry-run")...), "would")
	equal(t, column(a.list(append(choice, "--yes")...), "status"), forecast)
	equal(t, a.read("text"), original)
}

func TestAPreviewFollowsALineFromAHookToAServer(t *testing.T) {
	a := newWorld(t).agent("--mode log")
	original := a.sh("seq 9 | tee text")
	a.editLine("text", "5", "five")
	a.guard(a.filesystem("--mode log")...).succeeds("edit_file", editOf("text", "five", "FIVE"))
	equal(t, column(a.list("undo", "--step", "1,2", "--dry-run"), "would"), "compensated compensated")
	contains(t, a.run("undo", "--step", "1,2", "--yes"), "Undo 2 steps", "2 steps undone", "!conflict")
	equal(t, a.read("text"), original)
}

func TestAnUndoThatLeavesAStepSaysHowToGoFurtherBack(t *testing.T) {
	a := newWorld(t).agent("--mode log")
	a.bash("echo first > first")
	a.event("Stop", nil)
	earlier := a.sagaIDs()[0]
	a.event("UserPromptSubmit", members{"prompt": "go on"})
	a.end(a.begin(a.shellCall("npm publish"))) // which is never run
	a.bash("echo second > second")
	a.event("Stop", nil)
	for range 2 {
		contains(t, a.exits(1, "undo", "--yes"), "To go further back: chronoguard undo "+earlier)
	}
	a.run("undo", earlier, "--yes")
	equal(t, a.read("first")+a.read("second"), "")
}

func TestOneOfTwoUndoneStepsCanBeRedone(t *testing.T) {
	a := newWorld(t).agent("--mode log")
	a.bash("echo one > one")
	a.bash("echo two > two")
	a.run("undo", "--yes")
	a.write("two", "mine\n")
	a.run("redo", "--step", "1", "--yes")
	equal(t, a.read("one")+a.read("two"), "one\nmine\n")
}

func TestAStepIsFoundByAnyOfItsManyFiles(t *testing.T) {
	a := newWorld(t).agent("--mode log")
	a.bash("mkdir many; cd many; seq 1500 | xargs touch")
	a.bash("touch other")
	equal(t, column(a.list("log", "--path", "many/1499"), "id"), "1")
}

func TestAKeyThatHasBeenTakenSinceIsAConflictInThePreview(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *shop) {
		s.do("CREATE TABLE tags (id integer PRIMARY KEY, name text UNIQUE); INSERT INTO tags VALUES (1, 'red')")
		s.server("--mode log").succeeds("execute_sql", sqlCall("DELETE FROM tags WHERE id = 1"))
		s.do("INSERT INTO tags VALUES (2, 'red')")
		equal(t, column(s.list("undo", "--dry-run"), "would"), "conflict")
		equal(t, column(rows(s.exits(1, "undo", "--yes", "--json")), "status"), "conflict")
	})
}
