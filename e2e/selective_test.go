package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

// tenEdits changes every third line of a file, one step each, and returns the text at the start and at the end.
func (w *world) tenEdits(c *client) (first, last string) {
	for line := range 30 {
		first += fmt.Sprintf("line %02d\n", line)
	}
	w.write("a.txt", first)
	for step := range 10 {
		c.succeeds("edit_file", editOf("a.txt", fmt.Sprintf("line %02d", 3*step), fmt.Sprint("step ", step+1)))
	}
	return first, w.read("a.txt")
}

func TestOneBadStepOfTenGoesAndComesBack(t *testing.T) {
	for name, guardStays := range map[string]bool{"in its guard": true, "after its guard": false} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			c := w.guard(w.filesystem("--mode auto")...)
			first, last := w.tenEdits(c)
			if !guardStays {
				c.close()
			}
			equal(t, column(w.list("log", "--path", "a.txt"), "id"), "10 9 8 7 6 5 4 3 2 1")
			contains(t, w.run("undo", "--step", "#4", "--dry-run"), "-step 4", "+line 09", "merged", "!-step 5", "!running on stdio")
			contains(t, w.exits(1, "undo", "--step", "4", "--merge=false", "--yes"), "conflict", "--merge")
			w.run("undo", "--step", "4", "--yes")
			equal(t, w.read("a.txt"), strings.Replace(last, "step 4", "line 09", 1))
			contains(t, w.run("redo", "--dry-run"), "+step 4")
			equal(t, column(w.list("redo", "--yes"), "status"), "done")
			equal(t, w.read("a.txt"), last)
			contains(t, w.exits(1, "redo", "--yes"), "no undo")
			contains(t, w.run("undo", "4", "--yes"), "nothing left", "#4 was redone as #11", "chronoguard undo 11")

			w.run("undo", "--path", w.dir, "--yes")
			equal(t, w.read("a.txt"), first)
			contains(t, w.run("audit", "verify"), "intact")
		})
	}
}

func TestThePreviewNamesTheStepsThatAChoiceDependsOn(t *testing.T) {
	w := newWorld(t)
	w.write("a.txt", "one\n")
	c := w.guard(w.filesystem("--mode auto")...)
	c.succeeds("edit_file", editOf("a.txt", "one", "two"))
	c.succeeds("edit_file", editOf("a.txt", "two", "three"))
	c.succeeds("move_file", `{"source":"a.txt","destination":"b.txt"}`)
	contains(t, w.run("undo", "--step", "1", "--dry-run"), "CONFLICT", "--step 1,2,3")
	contains(t, w.run("undo", "--step", "3", "--dry-run"), "→", "!{")
	w.exits(1, "undo", "--step", "1", "--yes")
	equal(t, w.read("b.txt"), "three\n")
	w.run("undo", "--step", "1,2,3", "--yes")
	equal(t, w.read("a.txt"), "one\n")
}

func TestRedoTakesBackAForcedUndo(t *testing.T) {
	w := newWorld(t)
	w.write("a.txt", "one\n")
	w.guard(w.filesystem("--mode auto")...).succeeds("edit_file", editOf("a.txt", "one", "two"))
	w.write("a.txt", "by a person\n")
	w.run("undo", "--force", "--yes")
	w.write("a.txt", "again by a person\n")
	contains(t, w.exits(1, "redo", "--yes"), "NOT redone")
	w.write("a.txt", "one\n")
	w.run("redo", "--yes")
	equal(t, w.read("a.txt"), "by a person\n")
}

func TestThePreviewSaysWhenThereCanBeNoRedo(t *testing.T) {
	w := newWorld(t)
	w.guard(w.probe("--mode log")...).put("a")
	contains(t, w.run("undo", "--dry-run"), "cannot be redone")
	w.run("undo", "--yes")
	contains(t, w.exits(1, "redo", "--yes"), "cannot be redone")
}

func TestUndoByAgentCrossesServers(t *testing.T) {
	w := newWorld(t)
	w.guard(w.filesystem("--mode log --agent one")...).succeeds("write_file", `{"path":"a.txt","content":"a"}`)
	w.guard(w.filesystem("--mode log --agent two")...).succeeds("write_file", `{"path":"b.txt","content":"b"}`)
	w.guard(w.probe("--mode log --agent one")...).put("k")
	w.exits(2, "undo", "--agent", "", "--yes")
	equal(t, column(w.list("undo", "--agent", "One", "--yes"), "tool"), "put write_file")
	equal(t, w.read("a.txt")+w.read("b.txt"), "b")
}

func TestPickingStepsOnATerminal(t *testing.T) {
	w := newWorld(t)
	w.guard(w.probe("--mode log")...).put("a", "b")
	screen, cmd := w.onScreen("undo", "--pick", "--yes")
	screen.shows("Which steps")
	must(screen.keys.WriteString("\x1b[B"))
	screen.shows("#1")
	for _, key := range []string{" ", "\r"} {
		time.Sleep(200 * time.Millisecond) // keys that come together are read as pasted text
		must(screen.keys.WriteString(key))
	}
	check(cmd.Wait())
	equal(t, w.statuses(), "compensated done")
}

// checkRedo holds that undo and then redo is the identity, for any choice of steps.
func checkRedo(t *testing.T, w *world, c *client, m model) {
	redone := 0
	for seed := range uint64(size(15, 1000)) {
		r := rand.New(rand.NewPCG(seed, 1))
		m.reset(r)
		newest := w.newestStep()
		for range 2 + r.IntN(6) {
			tool, arguments := m.write(r)
			c.call(tool, string(must(json.Marshal(arguments))))
		}
		last := w.newestStep()
		chosen := []string{fmt.Sprint(last)}
		for id := newest + 1; id < last; id++ {
			if r.IntN(4) > 0 {
				chosen = append(chosen, fmt.Sprint(id))
			}
		}
		want := m.snapshot()
		undone, _ := w.try("", "undo", "--yes", "--step", strings.Join(chosen, ","))
		if maps.Equal(m.snapshot(), want) && !strings.Contains(undone, "verified") {
			continue
		}
		out, status := w.try("", "redo", "--yes")
		if got := m.snapshot(); status != 0 || !maps.Equal(got, want) {
			t.Fatalf("seed %d:\n%s\n%s\ngot  %q\nwant %q", seed, undone, out, got, want)
		}
		redone++
	}
	if t.Log(redone, "sequences were undone and redone"); redone < size(15, 1000)/3 {
		t.Fatal("that is too few")
	}
}

func (w *world) newestStep() int64 {
	for _, step := range w.list("log", "-n", "1") {
		return step.Get("id").Int()
	}
	return 0
}

func TestRedoPropertyOnTheFilesystemServer(t *testing.T) {
	w := newWorld(t)
	checkRedo(t, w, w.guard(w.filesystem("--mode log")...), files{w})
}

func TestRedoPropertyOnTheMemoryServer(t *testing.T) {
	w := newWorld(t)
	w.env = append(w.env, "MEMORY_FILE_PATH="+w.path("graph.jsonl"))
	checkRedo(t, w, w.guard(before("--mode log", npm(t, "mcp-server-memory")...)...), graph{w})
}
