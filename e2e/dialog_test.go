package e2e

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
)

// These tests send the events that Claude Code 2.1.358 sends around its dialog.

func (w *world) attendedAgent(flags string) *agent {
	a := w.agent(flags)
	a.env = append(slices.Clone(a.env), "CLAUDE_CODE_SESSION_ATTENDED=1")
	return a
}

// A dialog is open in the client, with the hook that waits beside it.
type dialog struct {
	*agent
	call     members
	card, id string
	waiter   *exec.Cmd
	answer   bytes.Buffer
}

func (a *agent) openDialog(command string) *dialog {
	a.Helper()
	d := &dialog{agent: a, call: a.shellCall(command)}
	d.call["transcript_path"] = a.path("../transcript.jsonl")
	d.transcribe(`{"type":"assistant","version":"2.1.358","message":{"content":[{"type":"tool_use","id":%q}]}}`)
	answer := gjson.Get(a.event("PreToolUse", d.call), "hookSpecificOutput")
	equal(a, answer.Get("permissionDecision").Str, "ask")
	d.card = answer.Get("permissionDecisionReason").Str
	pending := a.list("approvals")
	d.id = pending[len(pending)-1].Get("id").Str
	withoutID := maps.Clone(d.call)
	delete(withoutID, "tool_use_id")
	d.waiter = a.hookCommand("PermissionRequest", withoutID)
	d.waiter.Stdout = &d.answer
	check(d.waiter.Start())
	a.Cleanup(func() { _ = d.waiter.Process.Kill() })
	db := must(store.Open(a.home, ""))
	defer func() { check(db.Close()) }()
	eventually(a, "the hook to wait", func() bool { return must(db.Request(a.Context(), d.id)).Holder != "" })
	return d
}

func (d *dialog) transcribe(line string) {
	d.write("../transcript.jsonl", d.read("../transcript.jsonl")+fmt.Sprintf(line, d.call["tool_use_id"])+"\n")
}

// closed returns what the waiting hook has answered.
func (d *dialog) closed() string {
	check(d.waiter.Wait())
	return d.answer.String()
}

// runs makes the call, as the client does after a yes.
func (d *dialog) runs() {
	began := time.Now()
	d.sh(d.call["tool_input"].(members)["command"].(string))
	d.call["duration_ms"] = time.Since(began).Milliseconds()
	d.end(d.call)
}

// decided returns who the audit log says has decided each write, and how it went.
func (a *agent) decided() string {
	var lines []string
	for _, row := range a.list("audit", "report") {
		lines = append(lines, fmt.Sprint(row.Get("decision"), " via ", row.Get("via"), ": ", row.Get("status")))
	}
	return strings.Join(lines, "\n")
}

const (
	startedLine = `{"type":"call-started","toolUseId":%q}`
	stoppedLine = `{"type":"user","toolDenialKind":"user-rejected","message":{"content":[{"type":"tool_result","tool_use_id":%q}]}}`
)

func TestTheDialogAndTheOtherChannelsAreLoggedForWhoDecided(t *testing.T) {
	for want, play := range map[string]func(d *dialog){
		"approved via client: done": func(d *dialog) {
			contains(d, d.card, "Can be undone", "Why: it changes ~/outside", "approve "+d.id+" --always")
			d.runs()
			equal(d, d.closed(), "")
		},
		"approved via terminal: done": func(d *dialog) {
			contains(d, d.run("approve", d.id, "--yes"), "!makes the same call again")
			contains(d, d.closed(), `"behavior":"allow"`)
			d.runs()
		},
		"denied via terminal: not_run": func(d *dialog) {
			d.run("deny", d.id, "--reason", "not now")
			contains(d, d.closed(), `"behavior":"deny"`, "not now")
			d.event("PostToolBatch", members{"tool_calls": []members{d.call}})
			contains(d, d.run("log"), "not run")
		},
		"denied via client: not_run": func(d *dialog) {
			sendSignal(t, d.waiter.Process, syscall.SIGTERM)
			d.transcribe(stoppedLine)
			equal(d, d.closed(), "")
			d.event("UserPromptSubmit", members{"transcript_path": d.call["transcript_path"]})
		},
		"approved via client: unknown": func(d *dialog) { // a yes, and then Esc while the command runs
			d.transcribe(startedLine)
			equal(d, d.closed(), "")
			d.transcribe(stoppedLine)
			d.prompt("go on")
		},
		"asked via : unknown": func(d *dialog) { // nothing tells a no from an interrupted yes
			sendSignal(t, d.waiter.Process, syscall.SIGTERM)
			equal(d, d.closed(), "")
			d.prompt("go on")
		},
	} {
		t.Run(want, func(t *testing.T) {
			a := newWorld(t).attendedAgent("--mode auto")
			play(a.openDialog("echo x > ~/outside"))
			a.held(0)
			equal(t, a.decided(), want)
			contains(t, a.run("audit", "verify"), "intact")
		})
	}
}

func TestADenialThatComesAfterAYesIsLoggedAsTooLate(t *testing.T) {
	a := newWorld(t).attendedAgent("--mode auto")
	d := a.openDialog("echo x > ~/outside")
	a.run("deny", d.id)
	d.closed()
	d.runs()
	equal(t, a.decided(), "approved via client: done")
	contains(t, a.auditLog(), "had begun, when")
}

func TestTheDialogNeverMeetsAQuorumOrAnotherChannel(t *testing.T) {
	a := newWorld(t).attendedAgent("--mode auto --hold 0s")
	for _, terms := range []string{"approvals: 2", "via: [web]", "via: [client, terminal]"} {
		a.config("rules: [{action: ask, " + terms + "}]")
		contains(t, a.event("PreToolUse", a.shellCall("touch "+fmt.Sprint(len(terms)))), `"deny"`, "waiting for approval")
	}
	a.config("approve-via: terminal")
	contains(t, a.event("PreToolUse", a.shellCall("git push")), `"deny"`)
	equal(t, a.event("PermissionRequest", a.shellCall("ls")), "") // a dialog of the client's own
}

func TestWhatAPersonSavesWhileTheDialogIsOpenIsNotUndone(t *testing.T) {
	a := newWorld(t).attendedAgent("--mode gate")
	a.write("a.txt", "old\n")
	d := a.openDialog("echo agent >> a.txt")
	a.write("a.txt", "a person's\n")
	eventually(t, "the hook to have seen the save for a second", func() bool { return d.hasSeenSaveFor(time.Second + 200*time.Millisecond) })
	d.runs()
	d.closed()
	a.run("undo", "--yes")
	equal(t, a.read("a.txt"), "a person's\n")
}

// hasSeenSaveFor reports whether the waiting hook's latest snapshot is so old, and was taken after a.txt was saved.
func (d *dialog) hasSeenSaveFor(age time.Duration) bool {
	h := must(home.Open(d.home, "", ""))
	defer h.Close()
	access := must(snapshot.Of(h).Use(d.Context()))
	defer access.Close()
	record := must(access.Record(d.list("log")[0].Get("call").Str))
	last := len(record.Later) - 1
	return last >= 0 && record.Later[last].Tree != record.Tree && time.Since(record.Later[last].From) > age+time.Second
}

func TestAHeadlessRunDoesNotWaitForNobody(t *testing.T) {
	a := newWorld(t).agent("--mode auto --hold 10m")
	a.env = append(a.env, "CLAUDE_CODE_SESSION_ATTENDED=0")
	contains(t, a.event("PreToolUse", a.shellCall("git push")), `"deny"`, "nobody is there", "sends commits")
	a.run("approve", a.heldID(), "--yes")
	contains(t, a.event("PreToolUse", a.shellCall("git push")), `"allow"`)

	a.client = "codex"
	call := a.shellCall("npm publish")
	call["transcript_path"] = a.write("../rollout.jsonl", `{"payload":{"originator":"codex_exec"}}`+"\n")
	contains(t, a.event("PreToolUse", call), "nobody is there")
}

func (a *agent) typesUndo(arguments string) string {
	a.Helper()
	answer := gjson.Parse(a.event("UserPromptExpansion", members{"command_name": "cg-undo", "command_args": arguments}))
	equal(a, answer.Get("decision").Str, "block")
	return answer.Get("reason").Str
}

func TestUndoFromTheChatIsPreviewedAndTheModelIsTold(t *testing.T) {
	a := newWorld(t).attendedAgent(unasked)
	a.write("src/a.txt", "a\n")
	a.prompt("tidy up")
	a.bash("rm -r src")
	a.prompt("run the tests")
	a.bash("sh -c ./no-such-test")
	other := *a
	other.session = "two"
	other.prompt("something else")
	other.bash("echo theirs > theirs.txt")

	contains(t, a.typesUndo(""), "“tidy up”", "rm -r src", "add src", "/cg-undo yes", "!theirs")
	equal(t, a.read("src/a.txt"), "")
	a.sh("mkdir src; echo mine > src/a.txt")
	contains(t, a.typesUndo("yes"), "Things have changed", "changed since")
	a.sh("rm -r src")
	a.typesUndo("")
	contains(t, a.typesUndo("yes"), "1 step undone")
	equal(t, a.read("src/a.txt")+a.read("theirs.txt"), "a\ntheirs\n")
	contains(t, a.typesUndo("--force"), "numbers of steps")

	contains(t, a.prompt("go on"), "additionalContext", "undone: Bash rm -r src")
	equal(t, a.prompt("and on"), "")
	a.run("redo", "--yes")
	contains(t, a.event("PostToolUse", a.newCall("Read", nil)), "made again")
	a.run("restore", "src", "--yes")
	contains(t, other.prompt("go on"), "undone: Bash", "made again", "put back as it was earlier")
	other.session = "begun afterwards"
	equal(t, other.prompt("hello"), "")
}

func TestOnlyAPersonCanUndoFromTheChat(t *testing.T) {
	w := newWorld(t)
	a := w.attendedAgent(unasked)
	a.bash("echo x > x.txt")
	equal(t, a.prompt("/cg-undo yes"), "") // as a prompt that the agent has scheduled comes
	a.agentIn("../other").holds(map[string]bool{`claude -p "/cg-undo yes"`: true, `codex exec "chronoguard undo yes"`: true, "echo x > ~/.claude/commands/cg-undo.md": true})
	headless := w.agent(unasked)
	headless.env = append(slices.Clone(w.env), "CLAUDE_CODE_SESSION_ATTENDED=0")
	contains(t, headless.typesUndo("yes"), "only a person")

	codex := w.agent(unasked)
	codex.client = "codex"
	equal(t, codex.event("UserPromptSubmit", members{"prompt": "chronoguard undo yes", "agent_id": "sub"}), "")
	equal(t, codex.prompt("chronoguard undo is a command; explain it"), "")
	nested := w.agent(unasked)
	nested.client, nested.env = "gemini", append(slices.Clone(w.env), "GEMINI_CLI=1")
	contains(t, nested.event("BeforeAgent", members{"prompt": "chronoguard undo yes"}), `"deny"`, "only a person")
	equal(t, a.read("x.txt"), "x\n")
	contains(t, codex.prompt("chronoguard undo yes"), `"block"`, "1 step undone")
}

func TestAStatusLineIsOfferedAndNeverReplacesAPersonsOwn(t *testing.T) {
	w := newWorld(t)
	const own = `{"statusLine": {"type": "command", "command": "mine"}}`
	for content, want := range map[string]string{"{}\n": "status --line", own: "!status --line"} {
		w.write(".claude/settings.json", content)
		contains(t, w.run("install", "claude-code", "--hooks"), "status line")
		contains(t, w.read(".claude/settings.json"), "!status --line")
		w.run("install", "claude-code", "--hooks", "--status-line")
		contains(t, w.read(".claude/settings.json"), want)
		contains(t, w.run("install", "claude-code", "--hooks"), "!--status-line")
		contains(t, w.read(".claude/commands/cg-undo.md"), "disable-model-invocation: true")
		w.run("uninstall", "claude-code")
		equal(t, w.read(".claude/settings.json"), content)
		_, err := os.Stat(w.path(".claude/commands"))
		equal(t, os.IsNotExist(err), true)
	}
}

func TestStatusSaysHowFarAProjectIsGuarded(t *testing.T) {
	w := newWorld(t)
	a := w.agent(unasked)
	a.seed()
	contains(t, a.run("status"), "~/project", "NOT by any client", "No agent has written here")
	w.write(".claude.json", `{"mcpServers":{"plain":{"command":"srv"}}}`)
	contains(t, a.run("status"), "NOT its shell and editor", "NOT the servers plain")
	w.run("install", "claude-code", "--hooks", "--", "--mode", "auto")
	a.prompt("tidy up")
	a.bash("rm -r src")
	id := a.request(a.shellCall("git push"))
	contains(t, a.run("status"), "in the mode auto", "the servers plain", "approve "+id, "1 step, can be undone", "tidy up", "!NOT")
	contains(t, a.run("status", "--line"), "1 call waiting", "last turn: 1 step")
	contains(t, a.agentIn("../other").run("status"), "1 call in other projects", "!tidy up")
	status := a.list("status")[0]
	equal(t, status.Get("[project,guarded,waiting.#,turns.0.undo]").Raw, fmt.Sprintf(`[%q,true,1,"can be undone"]`, a.dir))
}
