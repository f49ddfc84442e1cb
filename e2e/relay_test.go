package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"
)

func TestBytesPassUnchanged(t *testing.T) {
	w := newWorld(t)
	for _, version := range []string{"2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"} {
		c := w.start(w.probe("--mode log", "banner")...)
		if version == "2026-07-28" {
			c.modern("{}")
		} else {
			c.hello(version, "{}")
		}
		const result = `{"structuredContent":{"id":9007199254740993,"x":1.10,"s":"<\u0026>\ud83d"},"content":[]}`
		for _, tool := range []string{"echo", "morph"} {
			line := `{ "id":18446744073709551615,"jsonrpc":"2.0","extra":[ ],"method":"tools/call","params":{"name":"` + tool + `","arguments":{"result":` + result + `}` + c.meta + "}}\r"
			c.send(line)
			equal(t, c.await("18446744073709551615").Raw, `{"result":`+result+`, "jsonrpc":"2.0","id":18446744073709551615}`+"\n")
			contains(t, w.read("probe.log"), line+"\n")
		}
		equal(t, len(c.call("echo", `{"bytes":70000}`).text()), 70000)
		equal(t, c.close(), 0)
		equal(t, len(c.lines), 0)
		contains(t, c.stderr.String(), "ready\n[INFO] x\n")
	}
	contains(t, w.run("audit", "verify"), "intact")
	contains(t, w.auditLog(), "9007199254740993")
}

func TestRequestsGoBothWaysAndOverlap(t *testing.T) {
	w := newWorld(t)
	c := w.guard(w.probe("")...)
	slow := c.begin("echo", `{"until":"go"}`)
	c.begin("echo", `{"say":{"jsonrpc":"2.0","id":2,"method":"roots/list"}}`)
	equal(t, c.receive("roots/list").Get("id").Raw, "2") // the id of a request of the client's too
	c.send(`{"jsonrpc":"2.0","id":2,"result":{"roots":[]}}`)
	var ids []string
	for i := range 200 {
		ids = append(ids, c.begin("echo", fmt.Sprintf(`{"key":%d}`, i)))
	}
	for i, id := range ids {
		equal(t, c.await(id).Get("result.structuredContent.key").Int(), int64(i))
	}
	w.write("go", "")
	equal(t, c.await(slow).failed(), false)
	contains(t, w.read("probe.log"), `{"jsonrpc":"2.0","id":2,"result":{"roots":[]}}`)
}

func TestWhatCannotBeClassifiedIsNotForwarded(t *testing.T) {
	w := newWorld(t)
	c := w.guard(w.probe("--mode log --max-line-bytes 5000")...)
	busy := c.begin("echo", `{"until":"go"}`)
	for _, line := range []string{
		`[{"jsonrpc":"2.0","id":90,"method":"tools/call","params":{"name":"wipe"}}]`,
		`{"jsonrpc":"2.0","id":90,"method":"tools/call","params":{"name":"echo","Name":"wipe"}}`,
		`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"wipe"}}`,
		`{"jsonrpc":"2.0","id":90,"method":"tools/call",`,
		`{"jsonrpc":"2.0","id":` + busy + `,"method":"tools/call","params":{"name":"wipe"}}`,
		`{"method":"tools/call","params":{"name":"wipe","arguments":{"a":"` + strings.Repeat("x", 6000) + `"}},"jsonrpc":"2.0","id":90}`,
	} {
		c.send(line)
		contains(t, c.next(func(gjson.Result) bool { return true }).Raw, "did not forward")
	}
	contains(t, c.call("put", `{"key":1,"KEY":2}`).text(), "letter case")
	contains(t, c.call("echo", `{"bytes":6000}`).text(), "--max-line-bytes")
	c.send(`[{"jsonrpc":"2.0","id":91,"method":"ping"},{"jsonrpc":"2.0","id":92,"method":"ping"}]`)
	equal(t, len(c.next(gjson.Result.IsArray).Array()), 2)
	equal(t, w.ran(), "echo echo")
}

func TestToolListIsFetchedAgainAfterAChange(t *testing.T) {
	w := newWorld(t)
	c := w.guard(w.probe("--hold 0")...)
	contains(t, c.await(c.request("tools/list", "{}")).Raw, `"nextCursor":"3"`, `"readOnlyHint":true`)
	c.succeeds("echo", "")
	c.call("wipe", "")
	equal(t, w.held(1)[0].Get("class").Str, "destructive") // from the second page
	c.call("morph", "")
	w.run("approve", w.held(2)[1].Get("id").Str, "--yes")
	c.succeeds("morph", "")
	contains(t, c.call("echo", "").text(), "waiting for approval")
	contains(t, c.call("get_unlisted", "").text(), "waiting for approval")
	equal(t, w.ran(), "echo morph")
}

func TestServerThatIsMissingOrExits(t *testing.T) {
	w := newWorld(t)
	contains(t, w.exits(1, "guard", "--", "no-such-server", "--token", "hunter2secret"), `"no-such-server"`, "!hunter2")
	contains(t, w.exits(2, "guard"), "no server")
	contains(t, w.exits(2, "guard", "--mode", "gaet", "--", "true"), "gate, block, log")
	c := w.start("--", "sh", "-c", "read line; exit 7")
	contains(t, c.await(c.request("initialize", "{}")).text(), "status 7")
	equal(t, c.wait(), 7)
}

func TestCallsUnderWayAreAnsweredAfterEOF(t *testing.T) {
	w := newWorld(t)
	c := w.guard(w.probe("--mode log --saga")...)
	first, second := c.begin("put", `{"key":"a","sleep":100}`), c.begin("put", `{"key":"b"}`)
	equal(t, c.close(), 0)
	equal(t, c.await(first).text()+c.await(second).text(), "okok")
	equal(t, w.ran(), "put:a put:b")
	equal(t, column(w.list("saga", "list"), "state"), "committed")
}

func TestNoProcessOutlivesTheGuard(t *testing.T) {
	for _, signal := range []os.Signal{nil, os.Interrupt, syscall.SIGTERM, os.Kill} {
		t.Run(fmt.Sprint(signal), func(t *testing.T) {
			w := newWorld(t)
			c := w.guard(w.probe("--mode log --saga", "stubborn")...)
			c.succeeds("put", `{"key":"a"}`)
			if signal == nil {
				c.close()
			} else {
				sendSignal(t, c.cmd.Process, signal)
				c.wait()
			}
			for _, pid := range rows(w.read("probe.log"))[0].Get("pids").Array() {
				eventually(t, "process "+pid.Raw+" to end", func() bool {
					state, err := exec.Command("ps", "-o", "stat=", "-p", pid.Raw).Output()
					return err != nil || strings.HasPrefix(string(state), "Z")
				})
			}
			equal(t, w.ran(), "put:a") // no way of ending is a reason to roll back
			equal(t, column(w.list("saga", "list"), "state"), "committed")
		})
	}
}

func TestUnwritableStateRefusesWritesAndPassesReads(t *testing.T) {
	w := newWorld(t)
	for _, setting := range []string{"CHRONOGUARD_HOME=" + w.write("file", "") + "/state", "CHRONOGUARD_AUDIT=" + w.write("notes", "mine\n")} {
		w.env = anotherWorld(t).env
		w.env = append(w.env, setting)
		c := w.guard(w.probe("--mode log")...)
		c.succeeds("echo", "")
		contains(t, c.call("put", `{"key":"a"}`).text(), "was not run", "chronoguard doctor")
		contains(t, w.exits(1, "doctor"), "✗")
	}
	equal(t, w.ran(), "echo echo")
}

func TestFullDiskRefusesWrites(t *testing.T) {
	w := newWorld(t)
	// A limit on the size of files fails writes as a full disk does.
	cmd := exec.Command("sh", append([]string{"-c", `ulimit -f 600; exec "$0" guard "$@"`, binary}, w.probe("--mode log")...)...)
	cmd.Env = w.env
	c, done := w.attach(cmd).hello("2025-11-25", "{}"), 0
	for r := c.call("put", `{"key":"a"}`); !r.failed(); r = c.call("put", `{"key":"a"}`) {
		done++
	}
	contains(t, c.call("put", `{"key":"a"}`).text(), "was not run", "cannot record")
	c.succeeds("echo", "")
	c.close()
	equal(t, strings.Count(w.ran(), "put"), done)
	w.run("audit", "verify")
}

func TestSecretsStayOut(t *testing.T) {
	w := newWorld(t)
	const secret = "hunter2hunter2hunter2xyz"
	w.env = append(w.env, "SERVICE_TOKEN="+secret)
	c := w.guard(w.probe("", "--api-key", secret)...)
	id := c.begin("put", `{"key":"a","password":"`+secret+`","url":"https://me:`+secret+`@example.com","big":"`+strings.Repeat("x", 5000)+`"}`)
	request := w.heldID()
	shown := w.run("approvals") + w.run("approvals", "--json") + w.run("approve", request, "--yes")
	c.await(id)
	c.close()
	contains(t, shown+c.stderr.String()+w.auditLog()+w.run("saga", "show")+w.run("undo", "--dry-run"), "!"+secret, "[redacted]", `"bytes":5000`)
	contains(t, string(must(os.ReadFile(must(filepath.Glob(w.home + "/launches/*"))[0]))), `"withheld":["SERVICE_TOKEN"]`, "!SERVICE_TOKEN=")
	contains(t, w.read("probe.log"), secret)
	equal(t, must(os.Stat(w.home)).Mode().Perm(), 0o700)
}

func TestABatchIsAnsweredThoughAMemberIsCancelled(t *testing.T) {
	w := newWorld(t)
	c := w.guard(w.probe("")...)
	c.send(`[{"jsonrpc":"2.0","id":91,"method":"ping"},{"jsonrpc":"2.0","id":92,"method":"never"}]`)
	c.cancel("92")
	contains(t, c.next(gjson.Result.IsArray).Raw, `"id":91`, "cancelled")
}
