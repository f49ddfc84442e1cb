package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
)

const failing = `{"key":"x","fail":true}`

func (c *client) put(keys ...string) {
	c.Helper()
	for _, key := range keys {
		c.succeeds("put", `{"key":"`+key+`"}`)
	}
}

func TestRollbackIsLastFirstAndHonest(t *testing.T) {
	w := newWorld(t)
	c := w.guard(w.probe("--mode log --saga")...)
	c.put("a", "broken", "stuck")
	c.succeeds("put_again", `{"key":"stuck"}`)
	c.succeeds("put", `{"key":null}`)
	c.succeeds("wipe", "")
	c.succeeds("garbled", "")
	c.succeeds("put", `{"key":9007199254740993}`)
	r := c.call("put", failing)
	_, undone, _ := strings.Cut(w.ran(), "put:x ")
	equal(t, undone, "unput:9007199254740993 unput_again:stuck unput_again:stuck unput:stuck unput:broken unput:broken unput:broken unput:a")
	contains(t, r.Get("result.content.0.text").Str, "2 steps undone, 6 NOT undone", "✓ put: undone (via unput)", "✗ wipe: cannot be undone", "has no value")
	equal(t, r.Get("result.content.1.text").Str, "it broke")
	equal(t, w.statuses(), "compensated compensation_failed compensation_failed compensation_failed compensation_failed irreversible no_compensation compensated failed")
	c.close()
	contains(t, c.stderr.String(), "✓ put: undone (via unput)", "garbled is malformed")
	contains(t, w.run("audit", "show", "--saga", w.list("saga", "list")[0].Get("id").Str), "inverse", `call      put`)
}

func TestOnlyAFailedWriteRollsBack(t *testing.T) {
	w := newWorld(t)
	c := w.guard(w.probe("--mode block --saga")...)
	c.put("a")
	for _, call := range [][2]string{{"echo", failing}, {"wipe", ""}, {"put", `{"fail":true}`}, {"putt", failing}} {
		equal(t, c.call(call[0], call[1]).failed(), true)
	}
	id := c.begin("put", `{"key":"b","until":"go"}`)
	eventually(t, "the write to arrive", func() bool { return strings.HasSuffix(w.ran(), "put:b") })
	c.cancel(id)
	eventually(t, "an unknown step", func() bool { return w.statuses() == "done failed failed unknown" })
	w.write("go", "")
	eventually(t, "the late answer to count", func() bool { return w.statuses() == "done failed failed done" })
	contains(t, w.ran(), "!unput")
}

func TestASagaHasAnEnd(t *testing.T) {
	w := newWorld(t)
	c := w.guard(w.probe("--mode log --saga")...)
	c.put("a")
	w.run("saga", "commit", w.list("saga", "list")[0].Get("id").Str)
	c.put("b")
	c.call("put", failing)
	equal(t, w.ran(), "put:a put:b put:x unput:b")

	c = w.guard(w.probe("--mode log --saga --saga-idle 200ms")...)
	slow := c.begin("echo", `{"until":"go"}`)
	c.put("c")
	c.succeeds("echo", `{"sleep":600}`)
	equal(t, column(w.list("saga", "list"), "state"), "open rolled_back committed")
	w.write("go", "")
	c.await(slow)
	eventually(t, "the idle commit", func() bool { return w.list("saga", "list")[0].Get("state").Str == "committed" })
	equal(t, c.call("put", failing).text(), "it broke")
}

func TestWritesThatWaitedAreRefusedAfterARollback(t *testing.T) {
	w := newWorld(t)
	w.config(`rules: [{when: 'tool != "wipe"', action: allow}]`)
	c := w.guard(w.probe("--saga")...)
	c.put("a")
	held := c.begin("wipe", "")
	w.held(1)
	fails, queued := c.begin("put", `{"key":"x","fail":true,"until":"go"}`), c.begin("put", `{"key":"q"}`)
	c.succeeds("echo", "")
	w.write("go", "")
	contains(t, c.await(fails).text(), "1 step undone")
	contains(t, c.await(held).text()+"|"+c.await(queued).text(), "wipe was not run", "put was not run", "rolled back")
	w.held(0)
	c.put("b")
	contains(t, w.ran(), "!put:q", "!wipe")
}

func TestServerDeath(t *testing.T) {
	w := newWorld(t)
	c := w.guard(w.probe("--mode log --saga")...)
	c.put("a")
	read := c.begin("echo", `{"until":"never"}`)
	eventually(t, "the read to arrive", func() bool { return strings.HasSuffix(w.ran(), "echo") })
	contains(t, c.call("put", `{"key":"b","die":true}`).text(), "? put: unknown", "✓ put: undone", "status 3")
	equal(t, c.await(read).failed(), true)
	equal(t, w.ran(), "put:a echo put:b unput:a")
	equal(t, strings.Count(w.read("probe.log"), `"clientInfo":{"name":"test"`), 2)
	for range 5 {
		c.call("echo", `{"die":true}`)
	}
	equal(t, c.wait(), 3)
}

func TestAServerThatDiesAsItRestartsIsStartedAgain(t *testing.T) {
	w := newWorld(t)
	c := w.start(w.probe("--mode log")...).hello("2025-11-25", `{"roots":{}}`) // a restart then waits to be asked for them
	w.write("die-soon", "")
	c.call("echo", `{"die":true}`)
	eventually(t, "a server that works", func() bool { return !c.call("echo", "").failed() })
	contains(t, c.stderr.String(), "status 4")
}

func TestInputRequiredAndTasksAreNotCompletion(t *testing.T) {
	w := newWorld(t)
	c := w.start(w.probe("--saga --hold 0")...).modern("{}")
	approved := func(arguments string) reply {
		c.call("put", arguments)
		w.run("approve", w.heldID(), "--yes")
		return c.call("put", arguments)
	}
	const asks, answer = `{"key":"a","input":true}`, `,"inputResponses":{},"requestState":"server-state"`
	equal(t, approved(asks).Get("result.resultType").Str, "input_required")
	equal(t, approved(`{"key":"b","task":true}`).Get("result.taskId").Str, "b")
	eventually(t, "the task to end", func() bool { return w.statuses() == "running done" })
	equal(t, c.call("put", asks, answer).text(), "ok")
	contains(t, c.call("put", asks, answer).text(), "waiting for approval") // a round is good once
	w.run("deny", w.heldID())
	approved(`{"key":"c","task":true,"fail":true}`)
	c.await(c.request("tasks/get", `{"taskId":"c"}`))
	equal(t, w.ran(), "put:a put:b put:a put:c unput:a unput:b")
}

func TestOnFailureAndAfterRollback(t *testing.T) {
	w := newWorld(t)
	c := w.guard(w.probe("--mode log --saga --on-failure keep")...)
	c.put("kept")
	equal(t, c.call("put", failing).text(), "it broke")

	c = w.guard(w.probe("--mode log --saga --on-failure ask --after-rollback pause")...)
	c.put("a")
	for _, answer := range [][]string{{"deny"}, {"approve", "--yes"}} {
		id := c.begin("put", failing)
		w.run(append(answer, w.heldID())...)
		contains(t, c.await(id).text(), map[string]string{"deny": "were kept", "approve": ": undone"}[answer[0]])
	}
	contains(t, c.call("put", `{"key":"b"}`).text(), "saga resume")
	contains(t, w.exits(1, "doctor"), "saga resume")
	w.run("saga", "resume")
	c.put("b")

	c = w.guard(w.probe("--mode log --on-interrupt rollback")...)
	c.put("c")
	sendSignal(t, c.cmd.Process, syscall.SIGTERM)
	c.wait()
	equal(t, w.ran(), "put:kept put:x put:a put:x put:x unput:a put:b put:c unput:c")
}

func TestUndo(t *testing.T) {
	w := newWorld(t)
	contains(t, w.exits(1, "undo"), "no write")
	c := w.guard(w.probe("--mode log")...)
	c.put("a", "b", "c")
	contains(t, w.run("undo", "--dry-run"), "undo via unput")
	contains(t, w.exits(2, "undo"), "--yes")
	equal(t, column(w.list("undo", "--yes", "--to", "2"), "status"), "compensated")
	contains(t, c.succeeds("echo", "").Raw, "were undone", `"_chronoguard"`)
	equal(t, c.succeeds("echo", "").text(), "ok")
	equal(t, strings.Count(w.read("probe.log"), `"initialize"`), 1) // the guard did the work

	c.close()
	contains(t, w.run("undo", "--yes"), "starts the server again", "3 steps undone")
	contains(t, w.run("undo", "--yes"), "nothing left")
	equal(t, w.ran(), "put:a put:b put:c unput:c echo echo unput:b unput:a")
}

func TestOneSagaAcrossServers(t *testing.T) {
	for _, how := range []struct{ flags, meta string }{{"--saga-group g", ""}, {"", `,"_meta":{"dev.chronoguard/saga":"order-7"}`}} {
		t.Run(how.flags, func(t *testing.T) {
			w := newWorld(t)
			var guards []*client
			for i := range 3 {
				guards = append(guards, w.guard(w.probe("--mode log --saga "+how.flags, fmt.Sprint(i))...))
				guards[i].meta = how.meta
			}
			one, two, gone := guards[0], guards[1], guards[2]
			one.put("a")
			two.put("b")
			gone.put("c")
			one.put("d")
			gone.kill()
			contains(t, two.call("put", failing).text(), "3 steps undone, 1 NOT undone", "its guard has gone")
			contains(t, one.succeeds("echo", "").text(), "were undone")
			w.run("undo", "--yes")
			equal(t, w.ran(), "put:a put:b put:c put:d put:x unput:d unput:b unput:a echo unput:c")
		})
	}
}

func TestAStuckGuardDoesNotHoldUpARollback(t *testing.T) {
	w := newWorld(t)
	stuck, other := w.guard(w.probe("--mode log --saga --saga-group g", "1")...), w.guard(w.probe("--mode log --saga --saga-group g")...)
	other.put("a")
	stuck.put("b", "c")
	stuck.succeeds("echo", `{"sleep":1500}`) // until it has signed its log, and holds no lock
	sendSignal(t, stuck.cmd.Process, pauseSignal)
	contains(t, other.call("put", failing).text(), "1 step undone, 2 NOT undone", "does not respond")
}

func TestTheNextGuardFinishesARollback(t *testing.T) {
	w := newWorld(t)
	c := w.guard(w.probe("--mode log --saga")...)
	c.put("a", "stuck", "c")
	c.begin("put", failing)
	eventually(t, "the second inverse", func() bool { return strings.HasSuffix(w.ran(), "unput:stuck") })
	c.kill()
	contains(t, w.exits(1, "doctor"), "cut short")
	w.guard(w.probe("--mode log --saga")...)
	eventually(t, "the rest", func() bool { return w.statuses() == "compensated compensation_failed compensated failed" })
	contains(t, w.exits(1, "undo", "--yes"), "may already have run")
	equal(t, w.ran(), "put:a put:stuck put:c put:x unput:c unput:stuck unput:a")
}
