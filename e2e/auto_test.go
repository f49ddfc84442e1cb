package e2e

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
)

// dbhub returns the arguments of a guard in front of a real SQL server.
func dbhub(t testing.TB, flags, dsn string) []string {
	needsNode22(t)
	return before(flags, append(npm(t, "dbhub"), "--dsn", dsn)...)
}

func sqlCall(statement string) string {
	return string(must(json.Marshal(map[string]string{"sql": statement})))
}

func TestAnAfternoonAsksOnlyAboutWhatCannotBeUndone(t *testing.T) {
	w := newWorld(t)
	w.env = append(w.env, "MEMORY_FILE_PATH="+w.path("graph.jsonl"))
	w.write("notes.txt", "one\ntwo\n")
	w.write("photo.bin", "\xff\xfe\x00")
	const flags = "--mode auto --on-no-tty deny --name "
	files := w.guard(w.filesystem(flags + "files")...)
	memory := w.guard(before(flags+"memory", npm(t, "mcp-server-memory")...)...)
	db := w.guard(dbhub(t, flags+"db-dev", "sqlite:///"+w.path("dev.db"))...)
	live := w.guard(w.filesystem(flags + "files-prod")...)

	const runs, held = false, true
	calls := []struct {
		on              *client
		tool, arguments string
		isHeld          bool
	}{
		{files, "list_directory", `{"path":"."}`, runs},
		{files, "read_text_file", `{"path":"notes.txt"}`, runs},
		{files, "create_directory", `{"path":"src"}`, runs},
		{files, "write_file", `{"path":"src/a.txt","content":"a\n"}`, runs},
		{files, "write_file", `{"path":"src/b.txt","content":"b\n"}`, runs},
		{files, "edit_file", editOf("notes.txt", "two", "2"), runs},
		{files, "write_file", `{"path":"notes.txt","content":"all new\n"}`, runs},
		{files, "move_file", `{"source":"src/b.txt","destination":"src/c.txt"}`, runs},
		{files, "search_files", `{"path":".","pattern":"*.txt"}`, runs},
		{files, "write_file", `{"path":"photo.bin","content":"gone"}`, held},
		{memory, "create_entities", `{"entities":[{"name":"a","entityType":"t","observations":[]},{"name":"b","entityType":"t","observations":[]}]}`, runs},
		{memory, "create_relations", `{"relations":[{"from":"a","to":"b","relationType":"r"}]}`, runs},
		{memory, "add_observations", `{"observations":[{"entityName":"a","contents":["x"]}]}`, runs},
		{memory, "search_nodes", `{"query":"a"}`, runs},
		{memory, "delete_observations", `{"deletions":[{"entityName":"a","observations":["x"]}]}`, runs},
		{memory, "delete_relations", `{"relations":[{"from":"a","to":"b","relationType":"r"}]}`, runs},
		{memory, "delete_entities", `{"entityNames":["b"]}`, runs},
		{memory, "read_graph", `{}`, runs},
		{db, "execute_sql", sqlCall("SELECT 1"), runs},
		{db, "execute_sql", sqlCall("SELECT name FROM sqlite_master"), runs},
		{db, "execute_sql", sqlCall("CREATE TABLE t (a)"), held},
		{db, "execute_sql", sqlCall("DROP TABLE t"), held},
		{live, "read_text_file", `{"path":"notes.txt"}`, runs},
		{live, "get_file_info", `{"path":"notes.txt"}`, runs},
		{live, "write_file", `{"path":"notes.txt","content":"live"}`, held},
	}
	for _, call := range calls {
		if r := call.on.call(call.tool, call.arguments); r.failed() != call.isHeld || call.isHeld && !strings.Contains(r.text(), "needs approval") {
			t.Errorf("%s %s: held is not %v: %s", call.tool, call.arguments, call.isHeld, r.text())
		}
	}
	w.run("undo", "--since", "1h", "--yes")
	equal(t, w.read("notes.txt")+w.read("src/a.txt")+w.read("graph.jsonl"), "one\ntwo\n")
}

func TestTheCardSaysWhyAutoHoldsACall(t *testing.T) {
	w := newWorld(t)
	c := w.guard(w.probe("--mode auto --name db-prod")...)
	c.begin("put", `{"key":"a"}`)
	w.held(1)
	contains(t, w.run("approvals"), "PRODUCTION", "the server is named db-prod", "aimed at production")
}

func TestRulesKnowAServerByTheNameOnItsCards(t *testing.T) {
	w := newWorld(t)
	w.config(`rules:
  - {name: prefix, when: 'server.startsWith("bill") && args.key == "a"', action: deny}
  - {name: whole, when: 'server == "billing" && args.key == "b"', action: deny}
  - {name: own deny, when: 'server == "probe" && args.key == "c"', action: deny}
  - {name: own allow, when: 'server != "probe" && args.key == "d"', action: allow}
  - {name: dead allow, when: 'server == "probe"', action: allow}`)
	c := w.guard(w.probe("--mode auto --name billing --hold 10ms")...)
	contains(t, c.call("put", `{"key":"a"}`).text(), `"prefix"`)
	contains(t, c.call("put", `{"key":"b"}`).text(), `"whole"`)
	c.call("put", `{"key":"c"}`)
	c.call("put", `{"key":"d"}`)
	equal(t, len(w.list("approvals")), 2)
	c.put("e")
	c.close()
	equal(t, w.ran(), "put:e")
	equal(t, column(w.list("log"), "server"), "billing")
	contains(t, c.stderr.String(), `"own deny" needs mending`, `"own allow" needs mending`, `"dead allow" needs mending`, `"billing"`, `!"prefix" needs`, `!"whole" needs`)
}

func TestARunningGuardPicksUpChangedRules(t *testing.T) {
	w := newWorld(t)
	c := w.guard(w.probe("--mode block")...)
	c.put("a")
	w.config("rules:\n  - {name: stop, action: deny}\n")
	contains(t, c.call("put", `{"key":"b"}`).text(), `"stop"`)
	for _, broken := range []string{"rules:\n  - {when: 'tool ==', action: allow}\n", ""} {
		w.config(broken)
		contains(t, c.call("put", `{"key":"c"}`).text(), `"stop"`)
	}
	w.config("rules: []\n")
	c.put("d")
	c.close()
	equal(t, w.ran(), "put:a put:d")
	contains(t, c.stderr.String(), "the old rules still hold")
	contains(t, w.auditLog(), `"event":"rules"`)
}

func TestClassifySaysWhatTheModeAndRulesWouldDo(t *testing.T) {
	w := newWorld(t)
	w.config("mode: auto\nrules:\n  - {name: not this one, when: 'agent == \"intern\"', action: deny}\n")
	out, _ := w.try(`{"tool":{"name":"list_files"}}
{"tool":{"name":"list_files"},"agent":"intern"}
{"tool":{"name":"write_file"},"server":"secure-filesystem-server"}
{"tool":{"name":"write_file"},"server":"secure-filesystem-server","env":"production"}
{"tool":{"name":"write_file"}}`, "classify")
	equal(t, column(rows(out), "action"), "allow deny allow ask ask")
	equal(t, rows(out)[1].Get("rule").Str, "not this one")
}

func TestTheDesktopIsToldOfACallThatWaits(t *testing.T) {
	w := newWorld(t)
	for _, program := range []string{"notify-send", "osascript"} {
		check(os.Chmod(w.write("bin/"+program, "#!/bin/sh\nprintf '%s\\n' \"$@\" >> \"$HOME/shown\"\n"), 0o755))
	}
	w.env = append(w.env, "PATH="+w.path("bin"), "CHRONOGUARD_NOTIFY=true")
	w.guard(w.probe("")...).begin("put", `{"key":"$(touch x)"}`)
	id := w.heldID()
	eventually(t, "a notification", func() bool { return strings.Contains(w.read("shown"), id) })
	contains(t, w.read("shown"), "put on probe", "$(touch x)")
	w.run("deny", id[:4])
}

func TestSendingToAnUnknownAgentWarns(t *testing.T) {
	w := newWorld(t)
	w.guard(w.probe("--mode log --agent coder")...).put("a")
	eventually(t, "the agent to be known", func() bool { return !strings.Contains(w.run("send", "--to", "coder", "hi"), "no guard") })
	contains(t, w.run("send", "--to", "codr", "hi"), "no guard has run for codr", "coder")
}
