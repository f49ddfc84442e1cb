package e2e

import (
	"strings"
	"testing"

	"github.com/chronoguard/chronoguard/internal/testenv"
)

func (w *world) useStore(url string) { w.env = append(w.env, "CHRONOGUARD_STORE="+url) }

func TestAGuardRecoversFromACutThatTheDatabaseHasNotNoticed(t *testing.T) {
	w := newWorld(t)
	pg := testenv.StartPostgres(t)
	link := testenv.StartLink(t, pg.URL)
	w.useStore(pg.URL)
	c := w.guard(w.probe("--store " + link.URL)...)
	approvedPut := func(key string) {
		t.Helper()
		id := c.begin("put", `{"key":"`+key+`"}`)
		w.run("approve", w.heldID(), "--yes")
		equal(t, c.await(id).text(), "ok")
	}
	approvedPut("before")
	dialled := link.Dialled()
	link.CutOurSide()
	eventually(t, "the guard to connect again", func() bool { return link.Dialled() > dialled })
	eventually(t, "the guard to end the backend that it left behind", func() bool { return link.EndedByServer() > 0 })
	link.TellServer()
	approvedPut("after")
	equal(t, w.ran(), "put:before put:after")
}

func TestTheStoreWorksBehindPgBouncer(t *testing.T) {
	w := newWorld(t)
	w.useStore(testenv.StartPgBouncer(t, testenv.StartPostgres(t).URL, testenv.SessionPool))
	c := w.guard(w.probe("--saga --agent coder")...)
	id := c.begin("put", `{"key":"a"}`)
	w.run("send", "--to", "coder", "hello")
	w.run("approve", w.heldID(), "--yes")
	results := c.await(id).text()
	eventually(t, "the message", func() bool {
		results += c.call("echo", "").text()
		return strings.Contains(results, "hello")
	})
	contains(t, w.run("undo", "--yes"), ": undone")
	equal(t, strings.ReplaceAll(w.ran(), " echo", ""), "put:a unput:a")
}

func TestReadsDoNotWaitForAHungStore(t *testing.T) {
	const reads = 40
	w := newWorld(t)
	pg := testenv.StartPostgres(t)
	link := testenv.StartLink(t, pg.URL)
	w.useStore(pg.URL)
	w.run("send", "--to", "coder", "hello")
	link.Hang()
	c := w.guard(w.probe("--mode log --agent coder --store " + link.URL)...)
	for range reads {
		equal(t, c.call("echo", "").text(), "ok")
	}
	// A read that waited for the store would have made a connection of its own.
	if link.Dialled() >= reads/2 {
		t.Fatalf("%d reads made %d connections", reads, link.Dialled())
	}
	link.Resume()
	eventually(t, "the message", func() bool { return strings.Contains(c.call("echo", "").text(), "hello") })
	equal(t, c.call("echo", "").text(), "ok")
}
