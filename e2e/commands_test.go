package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestDemo(t *testing.T) {
	story := newWorld(t).run("demo")
	const whole = "the project has: README.md, src/cart.py, src/checkout.py\n"
	equal(t, strings.Count(story, whole), 2)
	equal(t, strings.Count(story, "customers has: id, email, plan"), 2)
	contains(t, story, "the project has: README.md\n", "first irreversible step", "✓ create_record: undone (via delete_record)",
		"✗ send_email: cannot be undone", "- from agent-2:", "The chain is intact")
}

func TestInspect(t *testing.T) {
	w := newWorld(t)
	tools := rows(w.run("inspect", "--json", "--", demoServer))
	contains(t, column(tools, "[name,class,reversibility]"), `["create_record","mutating","compensable"]`, `["send_email","destructive","irreversible"]`)
	contains(t, w.exits(1, append([]string{"inspect"}, w.probe("")...)...), "✗ garbled", "needs a compensation")
	empty := `while read -r line; do id=${line#*\"id\":}; echo "{\"jsonrpc\":\"2.0\",\"id\":${id%%,*},\"result\":{\"tools\":[]}}"; done`
	contains(t, w.exits(1, "inspect", "--", "sh", "-c", empty), "NO TOOLS")
}

func TestClassifyAnswersEachLine(t *testing.T) {
	out, status := newWorld(t).try("\ufeff"+`{"tool":{"name":"execute_sql"},"arguments":{"sql":"DELETE FROM users"}}`+"\r\n\r\noops\n"+`{"tool":{"name":"get_x"}}`, "classify")
	equal(t, column(rows(out), "class"), "destructive mutating read")
	contains(t, out, "DELETE without WHERE on users", "line 2")
	equal(t, status, 1)
}

func TestCheckpoints(t *testing.T) {
	w := newWorld(t)
	session := func() {
		c := w.guard(w.probe("--mode log")...)
		c.put("a")
		c.close()
	}
	session()
	early, log := w.auditLog(), filepath.Join(w.home, "audit.jsonl")
	session()
	outside := []string{"audit", "verify", "--checkpoint", w.write("kept", w.run("audit", "checkpoint")), "--key", w.write("key", w.run("audit", "key"))}
	w.run("send", "--to", "a", "hi")
	contains(t, w.run(outside...), "does not cover the last 1 record")
	contains(t, w.exits(1, "audit", "verify", w.write("edited", strings.Replace(w.auditLog(), `"done"`, `"fail"`, 1))), "line 4")

	check(os.WriteFile(log, []byte(early), 0o600))
	contains(t, w.exits(1, "audit", "verify"), "truncated")
	check(os.Remove(log + ".checkpoint"))
	session()
	w.run("audit", "verify")
	contains(t, w.exits(1, outside...), "rewritten")
}

func TestFollow(t *testing.T) {
	w := newWorld(t)
	var out buffer
	follow := w.command("audit", "show", "--follow", "--since", "1h")
	follow.Stdout = &out
	check(follow.Start())
	w.run("send", "--to", "coder", "\x1b[2Jhello")
	eventually(t, "the record", func() bool { return strings.Contains(out.String(), `to coder \x1b[2Jhello`) })
	sendSignal(t, follow.Process, os.Interrupt)
	check(follow.Wait())
}

func TestPruneSparesWhatIsUnfinished(t *testing.T) {
	w := newWorld(t)
	old, open := w.guard(w.probe("--mode log")...), w.guard(w.probe("--mode log")...)
	old.put("a")
	old.close()
	open.put("b")
	w.run("send", "--to", "coder", "waiting")
	equal(t, column(w.list("prune"), "beforeImages"), "0")
	equal(t, column(w.list("prune", "--older-than", "0"), "[beforeImages,messages]"), "[1,0]")
	w.run("undo", "--yes")
	contains(t, w.exits(1, "undo", "--yes", w.list("saga", "list")[1].Get("id").Str), "pruned")
}

// Each folder in testdata/formats is a state folder as a released version left it.
func TestEveryStoredFormatStillOpens(t *testing.T) {
	for _, sample := range must(filepath.Glob("testdata/formats/*")) {
		t.Run(filepath.Base(sample), func(t *testing.T) {
			w := newWorld(t)
			check(os.CopyFS(w.home, os.DirFS(sample)))
			w.env = append(w.env, "PATH="+binDir)
			contains(t, w.run("audit", "verify", "--checkpoint", w.home+"/audit.jsonl.checkpoint", "--key", w.home+"/audit.pub"), "intact")
			contains(t, w.run("messages"), "waiting", "a waiting message")
			equal(t, w.statuses(), "done")
			contains(t, w.run("undo", "--yes"), "create_record: undone")
			w.guard("--pin", w.home+"/pins.json", "--", "server-demo").succeeds("list_records", "")
		})
	}
}

func TestChronoMCPsCommandLinesWorkOrNameOurs(t *testing.T) {
	w := newWorld(t)
	w.env = append(w.env, "CHRONOMCP_ENV=prod")
	c := w.guard(w.probe("--mode gate --saga --label old")...)
	c.begin("put", `{"key":"a"}`)
	contains(t, w.run("approvals", w.heldID()), "PRODUCTION")
	c.close()
	contains(t, w.run("verify"), "intact")
	for _, flag := range []string{"--remote", "--remote-key", "--remote-timeout-ms", "--on-remote-timeout"} {
		contains(t, w.exits(2, "guard", flag, "x", "--", "true"), "--store and Slack")
	}
}

func TestTheDebugLogFollowsACallAndHasNoSecret(t *testing.T) {
	w := newWorld(t)
	w.env = append(w.env, "CHRONOGUARD_DEBUG=1")
	c := w.guard(w.probe("--mode log")...)
	c.succeeds("put", `{"key":"a","password":"quincejelly"}`)
	c.close()
	logged := string(must(os.ReadFile(filepath.Join(w.home, "debug.log"))))
	contains(t, logged, "started command=chronoguard guard", "a call has come", "tool=put", "a step has begun", "outcome=done", "!quincejelly")
	contains(t, c.stderr.String(), "!a call has come")
}
