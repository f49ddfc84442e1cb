package e2e

import (
	"os"
	"strings"
	"testing"
)

func TestALocalServersWriteOverAnyFileIsUndone(t *testing.T) {
	w := newWorld(t)
	contents := map[string]string{
		"work/photo.bin": "\xff\xfe\x00", "work/latin1.txt": "caf\xe9\n",
		"work/large.txt": strings.Repeat("a long line\n", 500_000), "work/text.txt": "\ufefftext\r\n",
	}
	c := w.guard(w.filesystem("--mode auto --on-no-tty deny")...)
	for name, content := range contents {
		w.write(name, content)
		c.succeeds("write_file", writeCall(name, "the agent's"))
	}
	c.succeeds("edit_file", `{"path":"work/photo.bin","edits":[{"oldText":"agent","newText":"other"}]}`)
	contents["work/other.bin"] = "\xff"
	w.write("work/other.bin", "\xff")
	c.succeeds("write_file", `{"path":"work/other.bin","content":"x","dryRun":true,"mode":"append"}`) // the server knows neither
	c.close()
	w.run("undo", "--yes")
	for name, content := range contents {
		equal(t, w.read(name) == content, true)
	}
}

func TestAHardLinkThatAServerBreaksIsNotCalledUndone(t *testing.T) {
	w := newWorld(t)
	check(os.Link(w.write("one", "old"), w.path("two")))
	w.guard(w.filesystem("--mode log")...).succeeds("write_file", writeCall(w.path("one"), "new"))
	_, status := w.try("", "undo", "--yes")
	equal(t, w.read("one")+w.read("two"), "oldold")
	isLinked := os.SameFile(must(os.Stat(w.path("one"))), must(os.Stat(w.path("two"))))
	equal(t, status == 0, isLinked)
}

func TestAFileThatTheServerMayNotReadIsNotReadFromTheDisk(t *testing.T) {
	w, other := newWorld(t), anotherWorld(t)
	c := w.guard(w.filesystem("--mode log")...)
	for _, content := range []string{"private words", "private words\xff"} {
		equal(t, c.call("write_file", writeCall(other.write("private", content), "x")).failed(), true)
	}
	c.close()
	equal(t, column(w.list("log"), "reversibility"), "unknown unknown")
}

func TestAServerBehindAnotherProgramIsAskedForItsFiles(t *testing.T) {
	w := newWorld(t)
	w.write("work/photo.bin", "\xff")
	server := append([]string{"env"}, append(npm(t, "mcp-server-filesystem"), w.dir)...)
	c := w.guard(before("--mode auto --on-no-tty deny", server...)...)
	contains(t, c.call("write_file", writeCall("work/photo.bin", "x")).text(), "denied")
	c.succeeds("write_file", writeCall(w.write("text", "old"), "new"))
	w.run("undo", "--yes")
	equal(t, w.read("text"), "old")
}
