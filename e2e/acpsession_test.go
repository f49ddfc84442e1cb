package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// edits tells of a tool that writes a file, and writes it.
func (b *bridge) edits(path, content string) {
	b.tools++
	id := fmt.Sprint(b.tools)
	b.tells(`{"sessionUpdate":"tool_call","toolCallId":"` + id + `","kind":"edit","locations":[{"path":` + rawjson.Quote(path) + `}]}`)
	b.editor.receive("session/update")
	check(os.WriteFile(path, []byte(content), 0o644))
	b.tells(`{"sessionUpdate":"tool_call_update","toolCallId":"` + id + `","status":"completed"}`)
	b.editor.receive("session/update")
}

func TestATurnCoversEachOfASessionsFolders(t *testing.T) {
	w := newWorld(t)
	library := filepath.Dir(w.write("library/a", "old\n"))
	w.write("library/b", "old\n")
	b := w.bridge("--mode auto", `[],"additionalDirectories":[`+rawjson.Quote(library)+`,`+rawjson.Quote(w.path("project/src"))+`]`)
	b.write("src/c", "old\n")
	b.turn("edit both", func() {
		b.edits(w.path("library/a"), "new\n")
		b.edits(b.path("src/c"), "new\n")
		b.asks(1, "fs/write_text_file", `"path":`+rawjson.Quote(w.path("library/b"))+`,"content":"new\n"`)
		write := b.editor.receive("fs/write_text_file")
		w.write("library/b", "new\n")
		b.editor.send(answerTo(write.Result, "{}"))
		b.hears()
	})
	b.run("undo", "--yes")
	equal(t, w.read("library/a")+w.read("library/b")+b.read("src/c"), "old\nold\nold\n")
}

func TestATurnThatEditedOutsideItsFoldersIsNotCalledUndone(t *testing.T) {
	w := newWorld(t)
	outside := w.write("other/a", "old\n")
	b := w.bridge("", "[]")
	b.turn("edit", func() {
		b.edits(b.path("inside"), "new\n")
		b.edits(outside, "new\n")
	})
	contains(t, b.exits(1, "undo", "--yes"), "partly undone", "other/a")
	equal(t, b.read("inside"), "")

	hooked := w.agent("--mode log")
	b.turn("edit under a hook", func() {
		call := hooked.begin(hooked.newCall("Write", members{"file_path": outside, "content": "newer\n"}))
		b.edits(outside, "newer\n")
		hooked.end(call)
	})
	contains(t, b.run("undo", "--yes"), "!partly")
	equal(t, w.read("other/a"), "new\n")
}

func TestALoginGetsTheTerminalAndGivesItsStatus(t *testing.T) {
	s, cmd := newWorld(t).onScreen("acp", "--", "sh", "-c", `test -t 0 && echo "Code for $0:" && read code && exit $code`, "--login")
	s.shows("Code for --login:")
	must(s.keys.WriteString("7\n"))
	_ = cmd.Wait() // the status says it
	equal(t, cmd.ProcessState.ExitCode(), 7)
}

func TestARequestOfACancelledTurnIsAnsweredAsCancelled(t *testing.T) {
	w := newWorld(t)
	w.config("rules:\n  - name: all\n    action: ask\n    via: [terminal]\n")
	b := w.bridge("", "[]")
	b.turn("push", func() {
		b.asks(1, "session/request_permission", permissionFor("git push"))
		b.held(1)
		b.editor.send(`{"jsonrpc":"2.0","method":"session/cancel","params":{"sessionId":"s"}}`)
		b.expects("session/cancel")
		equal(t, b.hears().Get("result.outcome").Raw, `{"outcome":"cancelled"}`)
		b.asks(2, "session/request_permission", permissionFor("git push --tags"))
		equal(t, b.hears().Get("result.outcome").Raw, `{"outcome":"cancelled"}`)
		b.held(0)
	})
}

func TestALogoutAndAClosedSessionAreForgotten(t *testing.T) {
	b := newWorld(t).bridge("", "[]")
	for _, method := range []string{"authenticate", "logout", "session/close"} {
		id := b.editor.request(method, `{"sessionId":"s"}`)
		b.answer(method, "{}")
		b.editor.await(id)
	}
	contains(t, b.editor.await(b.prompt("more")).text(), "was not opened")

	id := b.editor.request("session/list", "{}")
	b.expects("session/list")
	check(b.agent.Close())
	b.editor.await(id)
	b.editor.request("session/list", "{}")
	b.greet()
	b.expects("session/list")
}
