package e2e

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// These tests have a second writer at work. An undo has to take back the
// call's own change and nothing else.

// pausable returns the arguments of a guard whose calls can be paused with during.
func pausable(flags string, server ...string) []string {
	return before(flags, slices.Concat([]string{filepath.Join(binDir, "pauser")}, server)...)
}

func (w *world) pausableFilesystem(flags string) []string {
	return pausable(flags, append(npm(w, "mcp-server-filesystem"), w.dir)...)
}

// during makes a call, and runs meanwhile just "before" or "after" the server acts on it.
func (c *client) during(moment, tool, arguments string, meanwhile func()) reply {
	c.Helper()
	id := c.begin(tool, arguments, `,"_meta":{"pause":"`+moment+`"}`)
	c.receive("test/paused")
	meanwhile()
	c.send(`{"jsonrpc":"2.0","method":"test/resume"}`)
	return c.await(id)
}

func editOf(path, oldText, newText string) string {
	return `{"path":"` + path + `","edits":[{"oldText":"` + oldText + `","newText":"` + newText + `"}]}`
}

// sagaIDs returns the ids of all sagas, oldest first.
func (w *world) sagaIDs() []string {
	ids := strings.Fields(column(w.list("saga", "list"), "id"))
	slices.Reverse(ids)
	return ids
}

func TestAFailedCallDoesNotOwnASaveMadeMeanwhile(t *testing.T) {
	w := newWorld(t)
	c := w.guard(w.pausableFilesystem("--mode log --saga")...)
	w.write("a", "base")
	c.succeeds("write_file", `{"path":"b","content":"agent's"}`)
	report := c.during("before", "edit_file", editOf("a", "no such text", "x"), func() { w.write("a", "a person's") }).text()
	equal(t, w.read("a")+"|"+w.read("b"), "a person's|")
	contains(t, report, "edit_file: failed", "someone else", "write_file: undone")
}

func TestAFailedCallDoesNotOwnTheSameEditByAnother(t *testing.T) {
	w := newWorld(t)
	c := w.guard(w.pausableFilesystem("--mode log --saga")...)
	w.write("a", "one")
	r := c.during("before", "edit_file", editOf("a", "one", "two"), func() { w.write("a", "two") })
	equal(t, r.failed(), true)
	equal(t, w.read("a"), "two")
}

func TestAFailedCallThatNothingForeseesOwnsNoChange(t *testing.T) {
	w := newWorld(t)
	c := w.guard(w.stateful("--saga")...)
	contains(t, c.call("put", `{"key":"a","restore":"whose?","fail":true}`).text(), "put: conflict", "does not explain")
	equal(t, w.read("state"), "whose?")
	w.run("undo", "--yes", "--force")
	equal(t, w.read("state"), "before")
}

func TestUndoKeepsAnEditThatAnotherGuardMadeAtOnce(t *testing.T) {
	for _, moment := range []string{"before", "after"} {
		t.Run(moment, func(t *testing.T) {
			w := newWorld(t)
			first, second := w.guard(w.pausableFilesystem("--mode log")...), w.guard(w.filesystem("--mode log")...)
			w.write("a", "one\ntwo\n")
			first.during(moment, "edit_file", editOf("a", "one", "1"), func() { second.succeeds("edit_file", editOf("a", "two", "2")) })
			sagas := w.sagaIDs()
			contains(t, w.exits(1, "undo", "--yes", sagas[0]), "conflict")
			equal(t, w.read("a"), "1\n2\n")
			if moment == "after" { // the second edit was made on top of the first, so both can go in that order
				w.run("undo", "--yes", sagas[1])
				w.run("undo", "--yes", sagas[0])
				equal(t, w.read("a"), "one\ntwo\n")
			}
		})
	}
}

func TestOverlappingStepsThatNothingForeseesAreInConflict(t *testing.T) {
	w := newWorld(t)
	first, second := w.guard(w.stateful("")...), w.guard(w.stateful("")...)
	id := first.begin("put", `{"key":"a","restore":"first","then":"go"}`)
	eventually(t, "the first write to arrive", func() bool { return strings.HasSuffix(w.ran(), "put:a") })
	second.succeeds("put", `{"key":"b","restore":"second"}`)
	w.write("go", "")
	first.await(id)
	for _, saga := range w.sagaIDs() {
		contains(t, w.exits(1, "undo", "--yes", saga), "conflict")
	}
	contains(t, w.ran(), "!unput")
}

func TestAnEditMadeWhileASuccessfulCallWaitedIsKept(t *testing.T) {
	const asks = `"say":{"jsonrpc":"2.0","id":"q","method":"elicitation/create","params":{}},"then":"go"`
	for name, profile := range map[string]func(*world, string) []string{"foreseen": (*world).appending, "not foreseen": (*world).stateful} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			c := w.guard(profile(w, "")...)
			askAndAnswer := func(arguments string, meanwhile func()) {
				id := c.begin("put", `{"key":"a",`+arguments+`,`+asks+`}`)
				c.receive("elicitation/create")
				meanwhile()
				answers := strings.Count(w.read("probe.log"), "accept")
				c.send(`{"jsonrpc":"2.0","id":"q","result":{"action":"accept"}}`)
				eventually(t, "the answer to arrive", func() bool { return strings.Count(w.read("probe.log"), "accept") > answers })
				w.write("go", "")
				c.await(id)
				check(os.Remove(w.path("go")))
			}
			askAndAnswer(`"add":";agent","restore":"before;agent"`, func() {})
			w.run("undo", "--yes")
			equal(t, w.read("state"), "before")

			askAndAnswer(`"add":";agent","restore":"before;PERSON;agent"`, func() { w.write("state", "before;PERSON") })
			contains(t, w.exits(1, "undo", "--yes"), "put: conflict")
			equal(t, w.read("state"), "before;PERSON;agent")
		})
	}
}

// appending is stateful with a recipe that foresees the argument "add" at the end of the state.
func (w *world) appending(flags string) []string {
	args := w.stateful(flags)
	w.write("p.yaml", strings.Replace(w.read("p.yaml"), "undo:", "expect: before + args.add, undo:", 1))
	return args
}

func TestALaterSagaStandsInTheWayOfAlreadyAsBefore(t *testing.T) {
	for _, created := range []string{"src/bad.txt", "link/bad.txt"} {
		t.Run(created, func(t *testing.T) {
			w := newWorld(t)
			w.write("src/good.txt", "")
			check(os.Symlink("src", w.path("link")))
			first, second := w.guard(w.filesystem("--mode log")...), w.guard(w.filesystem("--mode log --label other")...)
			first.succeeds("write_file", `{"path":"`+created+`","content":"bad"}`)
			second.succeeds("move_file", `{"source":"src","destination":"lib"}`)
			sagas := w.sagaIDs()
			contains(t, w.exits(1, "undo", "--yes", sagas[0]), "conflict", "move_file", sagas[1])
			w.run("undo", "--yes", sagas[1])
			w.run("undo", "--yes", sagas[0])
			equal(t, w.read("src/bad.txt")+w.read("lib/bad.txt"), "")
		})
	}
}

func TestALaterStepOnOtherPathsIsNotInTheWay(t *testing.T) {
	w := newWorld(t)
	w.write("a", "old")
	first, second := w.guard(w.filesystem("--mode log")...), w.guard(w.filesystem("--mode log")...)
	first.succeeds("write_file", `{"path":"a","content":"new"}`)
	second.succeeds("write_file", `{"path":"ab","content":"unrelated"}`)
	w.write("a", "old")
	contains(t, w.run("undo", "--yes", w.sagaIDs()[0]), "already as it was")
}

func TestAnotherStepsEqualFileIsNotTakenForOurs(t *testing.T) {
	w := newWorld(t)
	first, second := w.guard(w.filesystem("--mode log")...), w.guard(w.filesystem("--mode log")...)
	first.succeeds("write_file", `{"path":"a","content":"same"}`)
	second.succeeds("move_file", `{"source":"a","destination":"b"}`)
	second.succeeds("write_file", `{"path":"a","content":"same"}`)
	contains(t, w.exits(1, "undo", "--yes", w.sagaIDs()[0]), "conflict")
	equal(t, w.read("a")+w.read("b"), "samesame")
}

func TestAPathComesBackAsItWasSpelledOnDisk(t *testing.T) {
	const composed, decomposed = "caf\u00e9", "cafe\u0301"
	w := newWorld(t)
	w.write(decomposed+"/"+decomposed+".png", "picture")
	w.write("target/in.txt", "text")
	check(os.Symlink("target", w.path("link")))
	original := files{w}.snapshot()
	c := w.guard(w.filesystem("--mode log")...)
	c.succeeds("move_file", `{"source":"`+composed+`/`+composed+`.png","destination":"`+composed+`/other.png"}`)
	c.succeeds("move_file", `{"source":"`+composed+`","destination":"moved"}`)
	c.succeeds("move_file", `{"source":"~/link","destination":"elsewhere"}`)
	w.run("undo", "--yes")
	sameSnapshot(t, files{w}.snapshot(), original)
}

func TestAnEditThatMatchesButForWhiteSpaceIsForeseen(t *testing.T) {
	const original = "func f() {\n\t\tif a {\n\t\t\tb()\n\t\t}\n}\n"
	w := newWorld(t)
	w.write("a.go", original)
	c := w.guard(w.filesystem("--mode log")...)
	c.succeeds("edit_file", editOf("a.go", `if a {\n  b()\n}`, ` if a {\n      c()\n  d()\n}`))
	w.run("undo", "--yes")
	equal(t, w.read("a.go"), original)
}

func TestForceDoesNotOverwriteWhatItCannotKeep(t *testing.T) {
	w := newWorld(t)
	w.write("a", "old")
	w.guard(w.filesystem("--mode log")...).succeeds("write_file", `{"path":"a","content":"new"}`)
	w.write("a", "caf\xe9 in Latin-1")
	contains(t, w.exits(1, "undo", "--yes", "--force"), "could not be kept")
	equal(t, w.read("a"), "caf\xe9 in Latin-1")
}

func TestAMoveWaitsForLaterStepsInsideItsFolder(t *testing.T) {
	w := newWorld(t)
	w.write("src/p/a", "old")
	original := files{w}.snapshot()
	first, second := w.guard(w.filesystem("--mode log")...), w.guard(w.filesystem("--mode log")...)
	first.succeeds("move_file", `{"source":"src","destination":"lib"}`)
	second.succeeds("write_file", `{"path":"lib/p/new","content":"new"}`)
	sagas := w.sagaIDs()
	contains(t, w.exits(1, "undo", "--yes", sagas[0]), "conflict", sagas[1])
	w.run("undo", "--yes", sagas[1])
	w.run("undo", "--yes", sagas[0])
	sameSnapshot(t, files{w}.snapshot(), original)
}

func TestUndoDoesNotFollowALinkMadeSince(t *testing.T) {
	w := newWorld(t)
	w.write("v1/c", "old")
	w.write("v2/c", "new")
	w.guard(w.filesystem("--mode log")...).succeeds("write_file", `{"path":"v1/c","content":"new"}`)
	check(os.Rename(w.path("v1"), w.path("v1.bak")))
	check(os.Symlink("v2", w.path("v1")))
	contains(t, w.exits(1, "undo", "--yes", "--force"), "conflict", "leads elsewhere")
	equal(t, w.read("v2/c"), "new")
}

func TestALaterWriteOfTheSameValueIsKept(t *testing.T) {
	w := newWorld(t)
	w.write("a", "v0")
	for range 2 {
		w.guard(w.filesystem("--mode log")...).succeeds("write_file", `{"path":"a","content":"v1"}`)
	}
	contains(t, w.exits(1, "undo", "--yes", w.sagaIDs()[0]), "conflict", "a later step")
	equal(t, w.read("a"), "v1")
}

func TestANewFileWhoseFolderWasMovedIsNotCalledUndone(t *testing.T) {
	w := newWorld(t)
	w.write("src/good.txt", "")
	w.guard(w.filesystem("--mode log")...).succeeds("write_file", `{"path":"src/bad.txt","content":"bad"}`)
	check(os.Rename(w.path("src"), w.path("lib")))
	contains(t, w.exits(1, "undo", "--yes"), "conflict", "may have been moved")
	check(os.Rename(w.path("lib"), w.path("src")))
	w.run("undo", "--yes")
	equal(t, w.read("src/bad.txt"), "")
}

func TestARelationIsNotRestoredToAnEntityThatHasGone(t *testing.T) {
	w := newWorld(t)
	w.env = append(w.env, "MEMORY_FILE_PATH="+w.write("graph.jsonl", `{"type":"entity","name":"a","entityType":"t","observations":[]}
{"type":"entity","name":"b","entityType":"t","observations":[]}
{"type":"relation","from":"a","to":"b","relationType":"knows"}`))
	for _, name := range []string{"a", "b"} {
		w.guard(before("--mode log", npm(t, "mcp-server-memory")...)...).succeeds("delete_entities", `{"entityNames":["`+name+`"]}`)
	}
	sagas := w.sagaIDs()
	contains(t, w.exits(1, "undo", "--yes", sagas[0]), "conflict", "deleted since")
	w.run("undo", "--yes", sagas[1])
	w.run("undo", "--yes", sagas[0])
	contains(t, w.read("graph.jsonl"), "knows")
}

func TestAnErrorDoesNotCarryAFilesTextIntoTheLog(t *testing.T) {
	w := newWorld(t)
	w.write("a", "text")
	c := w.guard(w.filesystem("--mode log")...)
	contains(t, c.call("edit_file", editOf("a", "a private line of a diary", "x")).text(), "diary")
	contains(t, w.auditLog(), "Could not find", "!diary")
}

func sameSnapshot(t testing.TB, got, want map[string]string) {
	t.Helper()
	if !maps.Equal(got, want) {
		t.Fatalf("got  %q\nwant %q", got, want)
	}
}
