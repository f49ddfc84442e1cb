package e2e

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// These tests hold the journal and the audit log to what really happened.

// events returns the data of the audit records of one kind, a line each.
func (w *world) events(name string) string {
	var lines []string
	for _, record := range rows(w.auditLog()) {
		if record.Get("event").Str == name {
			lines = append(lines, record.Get("data").Raw)
		}
	}
	return strings.Join(lines, "\n")
}

func TestUndoTakesExactlyTheStepsThatItShowed(t *testing.T) {
	w := newWorld(t)
	c := w.guard(w.probe("--mode log --saga")...)
	waiting := c.begin("put", `{"key":"a","say":{"jsonrpc":"2.0","id":"q","method":"elicitation/create","params":{}},"then":"go"}`)
	c.receive("elicitation/create")
	c.put("b", "c")
	screen, undo := w.onScreen("undo", "--to", "2")
	screen.shows("Undo 1 step?")
	contains(t, screen.String(), `"c"`, `!"a"`)
	w.write("go", "")
	c.await(waiting)
	must(screen.keys.WriteString("y"))
	check(undo.Wait())
	equal(t, w.ran(), "put:a put:b put:c unput:c")
}

func TestALateAnswerDoesNotReviveAnUndoneStep(t *testing.T) {
	w := newWorld(t)
	w.write("a", "old")
	c := w.guard(w.pausableFilesystem("--mode log")...)
	id := c.begin("write_file", `{"path":"a","content":"new"}`, `,"_meta":{"pause":"after"}`)
	c.receive("test/paused")
	c.cancel(id)
	eventually(t, "an unknown step", func() bool { return w.statuses() == "unknown" })
	w.run("undo", "--yes")
	c.send(`{"jsonrpc":"2.0","method":"test/resume"}`)
	eventually(t, "the late answer", func() bool { return strings.Contains(w.events("outcome"), `"status":"done"`) })
	c.close()
	equal(t, w.read("a")+" "+w.statuses(), "old compensated")
}

func TestAWriteThatLandsAfterItsUndoCountsAgain(t *testing.T) {
	w := newWorld(t)
	w.write("a", "old")
	c := w.guard(w.pausableFilesystem("--mode log")...)
	id := c.begin("write_file", `{"path":"a","content":"new"}`, `,"_meta":{"pause":"before"}`)
	c.receive("test/paused")
	c.cancel(id)
	eventually(t, "an unknown step", func() bool { return w.statuses() == "unknown" })
	w.write("a", "a person's")
	w.run("undo", "--yes", "--force")
	c.send(`{"jsonrpc":"2.0","method":"test/resume"}`)
	eventually(t, "the saga to be incomplete", func() bool { return column(w.list("saga", "list"), "state") == "incomplete" })
	equal(t, w.statuses(), "done")
	contains(t, w.run("saga", "show"), "+a person's")
	w.run("undo", "--yes")
	equal(t, w.read("a"), "old")
}

func TestAnInverseThatLeftItsPinIsNotSent(t *testing.T) {
	w := newWorld(t)
	w.run(append([]string{"pin", "tools.lock"}, w.probe("")...)...)
	c := w.guard(w.probe("--mode log --saga --pin tools.lock")...)
	c.put("a")
	w.write("redefine-unput", "") // the server does not announce it
	contains(t, c.call("put", failing).text(), "NOT undone", "pinned")
	contains(t, w.exits(1, "undo", "--yes"), "pinned")
	c.close()
	contains(t, w.exits(1, "undo", "--yes", "--force"), "pinned")
	contains(t, w.ran(), "!unput")

	w.run(append([]string{"pin", "tools.lock"}, w.probe("")...)...)
	w.run("undo", "--yes")
}

func TestAnInverseThatDoesNotFitItsToolIsNoPromise(t *testing.T) {
	for fault, args := range map[string]string{
		`"file"`:    "{path: args.path, content: before, file: args.path}",
		`"content"`: "{path: args.path}",
		`"pth"`:     "{path: args.pth, content: before}",
	} {
		t.Run(fault, func(t *testing.T) {
			w := newWorld(t)
			w.write("a", "old")
			w.write("p.yaml", `recipes: [{tools: write_file, state: "server.read('read_text_file', {'path': args.path}).text", undo: [{call: write_file, args: `+args+`}]}]`)
			contains(t, w.exits(1, append([]string{"inspect"}, w.filesystem("--profile p.yaml")...)...), "✗ write_file", fault)
			w.guard(w.filesystem("--hold 0 --profile p.yaml")...).call("write_file", `{"path":"a","content":"new"}`)
			equal(t, w.held(1)[0].Get("reversibility").Str, "unknown")
			contains(t, w.run("approvals"), strings.Trim(fault, `"`), "!can be undone via")
		})
	}
}

func TestTheBuiltInProfilesPassTheLint(t *testing.T) {
	w := newWorld(t)
	w.run(append([]string{"inspect"}, w.filesystem("")...)...)
	w.run(append([]string{"inspect"}, before("", npm(t, "mcp-server-memory")...)...)...)
}

func TestAClientThatStopsReadingDoesNotFailARollback(t *testing.T) {
	w := newWorld(t)
	cmd := w.command(append([]string{"guard"}, w.probe("--mode log --saga")...)...)
	in, out := must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))
	check(cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	send := func(id int, method, params string) {
		must(fmt.Fprintf(in, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", id, method, params))
	}
	send(1, "tools/call", `{"name":"put","arguments":{"key":"a"}}`)
	must(out.ReadString('\n'))
	send(2, "tools/call", `{"name":"echo","arguments":{"bytes":4000000}}`)
	must(out.ReadByte()) // the guard is now stuck in the middle of that answer
	contains(t, w.run("undo", "--yes"), "put: undone")
	equal(t, w.ran(), "put:a echo unput:a")

	contains(t, must(out.ReadString('\n')), `"id":2`)
	send(3, "ping", "{}")
	contains(t, must(out.ReadString('\n')), `"id":3`)
}

func TestNoWriteIsJournalledWhereUndoCannotLook(t *testing.T) {
	for _, pattern := range []string{"chronoguard.db*", "chronoguard.db-wal", "machine", "launches", "."} {
		t.Run(pattern, func(t *testing.T) {
			w := newWorld(t)
			c := w.guard(w.probe("--mode log")...)
			c.put("a")
			for _, path := range must(filepath.Glob(filepath.Join(w.home, pattern))) {
				check(os.RemoveAll(path))
			}
			w.try("", "saga", "show") // a command makes anew what is missing
			if r := c.call("put", `{"key":"b"}`); r.failed() {
				contains(t, r.text(), "was not run", "restart")
				contains(t, w.ran(), "!put:b")
				c.succeeds("echo", "")
				return
			}
			c.close()
			w.try("", "undo", "--yes")
			contains(t, w.ran(), "unput:b")
		})
	}
}

func TestClearingUpAfterAKilledGuardIsLogged(t *testing.T) {
	w := newWorld(t)
	w.config(`rules: [{when: 'tool == "put"', action: allow}]`)
	c := w.guard(w.probe("")...)
	c.begin("wipe", "")
	request := w.heldID()
	c.begin("put", `{"key":"a","until":"never"}`)
	eventually(t, "the write to arrive", func() bool { return w.ran() == "put:a" })
	c.kill()
	for range 2 {
		equal(t, column(w.list("saga", "list"), "state"), "committed")
		w.held(0)
	}
	equal(t, column(rows(w.events("outcome")), "[tool,status,step]"), `["put","unknown",1]`)
	equal(t, column(rows(w.events("saga")), "status"), "committed")
	equal(t, column(rows(w.events("request")), "[request,status]"), fmt.Sprintf(`[%q] [%[1]q,"withdrawn"]`, request))
}

func TestTheIdleEndOfASharedSagaIsLogged(t *testing.T) {
	w := newWorld(t)
	const named = `,"_meta":{"dev.chronoguard/saga":"order-7"}`
	first, second := w.guard(w.probe("--mode log --saga-idle 300ms")...), w.guard(w.probe("--mode log")...)
	first.call("put", `{"key":"a"}`, named)
	first.kill()
	second.succeeds("echo", `{"sleep":500}`)
	second.call("put", `{"key":"b"}`, named)
	equal(t, column(rows(w.events("saga")), "[saga,status]"), fmt.Sprintf(`[%q,"committed"]`, w.sagaIDs()[0]))
}

func TestAPersonCanCloseASagaThatWasRolledBackInPart(t *testing.T) {
	w := newWorld(t)
	c := w.guard(w.probe("--mode log")...)
	c.put("a")
	c.succeeds("wipe", "")
	contains(t, w.exits(1, "undo", "--yes"), "NOT undone")
	equal(t, column(w.list("prune", "--older-than", "0"), "beforeImages"), "0")
	contains(t, w.run("doctor"), "saga commit")
	w.run("saga", "commit", w.sagaIDs()[0])
	equal(t, column(w.list("prune", "--older-than", "0"), "beforeImages"), "2")
	equal(t, column(rows(w.events("saga")), "status"), "incomplete committed")
}
