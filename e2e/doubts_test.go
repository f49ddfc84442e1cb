package e2e

import (
	"slices"
	"strings"
	"testing"
)

// These tests are about undos that would destroy data, or claim too much, if
// they trusted what they first saw.

// stateful is probe with a profile whose state is the file "state".
func (w *world) stateful(flags string) []string {
	w.write("p.yaml", "recipes: [{tools: put, state: \"server.read('echo', {'file': 'state'}).text\", undo: [{call: unput, args: {restore: before}}]}]")
	w.write("state", "before")
	return w.probe("--mode log --profile p.yaml " + flags)
}

func TestAnIgnoredArgumentDoesNotChooseTheBeforeImage(t *testing.T) {
	w := newWorld(t)
	w.write("a", "mine")
	w.write("other", "untouched")
	w.guard(w.filesystem("--mode log")...).succeeds("write_file", `{"path":"a","content":"agent's","source":"other"}`)
	w.run("undo", "--yes")
	equal(t, w.read("a")+" "+w.read("other"), "mine untouched")
}

func TestAFileThatWasMovedAwayIsNotUndone(t *testing.T) {
	w := newWorld(t)
	c := w.guard(w.filesystem("--mode log")...)
	c.succeeds("write_file", `{"path":"a","content":"agent's"}`)
	c.succeeds("move_file", `{"source":"a","destination":"b"}`)
	w.write("b", "mine")
	contains(t, w.exits(1, "undo", "--yes"), "0 steps undone", "may have moved its effect")
	w.write("b", "agent's")
	w.run("undo", "--yes")
	equal(t, w.read("a")+w.read("b"), "")
}

func TestAnEditMadeWhileACallWaitedIsNotItsEffect(t *testing.T) {
	w := newWorld(t)
	c := w.guard(w.stateful("--saga")...)
	id := c.begin("put", `{"key":"a","say":{"jsonrpc":"2.0","id":"q","method":"elicitation/create","params":{}},"then":"go","fail":true}`)
	c.receive("elicitation/create")
	w.write("state", "a person's")
	w.write("go", "")
	contains(t, c.await(id).text(), "put: conflict")
	equal(t, w.read("state"), "a person's")
}

func TestACallThatMayStillLandIsNotUndone(t *testing.T) {
	w := newWorld(t)
	c := w.guard(w.stateful("")...)
	id := c.begin("put", `{"key":"a","until":"go","restore":"late"}`)
	eventually(t, "the write to arrive", func() bool { return strings.HasSuffix(w.ran(), "put:a") })
	c.cancel(id)
	eventually(t, "an unknown step", func() bool { return w.statuses() == "unknown" })
	contains(t, w.exits(1, "undo", "--yes"), "may still do it")
	w.write("go", "")
	eventually(t, "the late answer to count", func() bool { return w.statuses() == "done" })
	w.run("undo", "--yes")
	equal(t, w.read("state"), "before")
}

func TestUndoDoesNotReachAnotherDatabase(t *testing.T) {
	w := newWorld(t)
	plain := w.env
	with := func(variables ...string) { w.env = slices.Concat(plain, variables) }
	with("DB=postgres://me:first@db/one", "SECURITY_TOKEN=abcdef")
	c := w.guard(w.probe("--mode log")...)
	c.put("a")
	c.close()
	for _, other := range []string{"UNSET=", "DB=postgres://me:first@db/two"} {
		with(other)
		contains(t, w.exits(1, "undo", "--yes"), "set DB as the guard had it")
	}
	equal(t, w.ran(), "put:a")
	with("DB=postgres://me:rotated@db/one")
	w.run("undo", "--yes")
}

func TestARollbackCoversOnlyWhatWasShown(t *testing.T) {
	w := newWorld(t)
	c := w.guard(w.probe("--mode log --saga --on-failure ask --hold 0")...)
	c.put("a")
	c.call("put", failing)
	c.put("b")
	w.run("approve", w.heldID(), "--yes")
	again := w.held(1)[0]
	equal(t, again.Get("arguments.undo").Raw, `["put","put"]`)
	contains(t, w.ran(), "!unput")
	w.run("approve", again.Get("id").Str, "--yes")
	eventually(t, "the rollback", func() bool { return strings.HasSuffix(w.ran(), "unput:b unput:a") })
}

func TestACommitHoldsAgainstAWriteInFlight(t *testing.T) {
	w := newWorld(t)
	c := w.guard(w.probe("--mode log --saga")...)
	c.put("a")
	id := c.begin("put", `{"key":"x","until":"go","fail":true}`)
	eventually(t, "the write to arrive", func() bool { return strings.HasSuffix(w.ran(), "put:x") })
	w.run("saga", "commit", w.list("saga", "list")[0].Get("id").Str)
	w.write("go", "")
	contains(t, c.await(id).text(), "nothing was rolled back")
	equal(t, w.ran(), "put:a put:x")
}
