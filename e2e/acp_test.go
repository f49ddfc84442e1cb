package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/testenv"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// A bridge is `chronoguard acp` with the test at both of its ends.
type bridge struct {
	*world
	editor   *client
	listener *net.TCPListener
	agent    net.Conn
	heard    *bufio.Reader
	// opened is the request for the session, as the agent got it.
	opened gjson.Result
	// tools counts those that the agent has run.
	tools int
}

// bridge opens a session. After the list of its servers, further members of that request may follow.
func (w *world) bridge(flags, servers string) *bridge {
	b := &bridge{world: w.agent("").world, listener: must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))}
	w.Cleanup(func() { check(b.listener.Close()) })
	b.editor = b.attach(b.command(append([]string{"acp"}, before(flags, filepath.Join(binDir, "puppet"), b.listener.Addr().String())...)...))
	id := b.editor.request("initialize", `{"protocolVersion":2}`)
	b.greet()
	b.editor.await(id)
	id = b.editor.request("session/new", `{"cwd":`+rawjson.Quote(b.dir)+`,"mcpServers":`+servers+`}`)
	b.opened = b.answer("session/new", `{"sessionId":"s"}`)
	b.editor.await(id)
	return b
}

// greet takes the connection of an agent that has just been started.
func (b *bridge) greet() {
	check(b.listener.SetDeadline(time.Now().Add(testenv.Patience)))
	b.agent = must(b.listener.Accept())
	b.heard = bufio.NewReader(b.agent)
	asked := b.answer("initialize", `{"protocolVersion":1,"agentInfo":{"name":"puppet"},"agentCapabilities":{"loadSession":true}}`)
	equal(b, asked.Get("params.protocolVersion").Int(), 1)
}

func (b *bridge) says(line string) { must(io.WriteString(b.agent, line+"\n")) }

func (b *bridge) hears() gjson.Result {
	check(b.agent.SetReadDeadline(time.Now().Add(testenv.Patience)))
	return gjson.Parse(must(b.heard.ReadString('\n')))
}

func (b *bridge) expects(method string) gjson.Result {
	b.Helper()
	request := b.hears()
	equal(b, request.Get("method").Str, method)
	return request
}

func answerTo(request gjson.Result, result string) string {
	return `{"jsonrpc":"2.0","id":` + request.Get("id").Raw + `,"result":` + result + `}`
}

func (b *bridge) answer(method, result string) gjson.Result {
	b.Helper()
	request := b.expects(method)
	b.says(answerTo(request, result))
	return request
}

func (b *bridge) asks(id int, method, members string) {
	b.says(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":{"sessionId":"s",%s}}`, id, method, members))
}

func (b *bridge) tells(update string) {
	b.says(`{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":` + update + `}}`)
}

func (b *bridge) prompt(text string) string {
	return b.editor.request("session/prompt", `{"sessionId":"s","prompt":[{"type":"text","text":"`+text+`"}]}`)
}

// turn runs work between a prompt and its answer, and returns the prompt as the agent got it.
func (b *bridge) turn(text string, work func()) string {
	id := b.prompt(text)
	request := b.expects("session/prompt")
	work()
	b.says(answerTo(request, `{"stopReason":"end_turn"}`))
	equal(b, b.editor.await(id).Get("result.stopReason").Str, "end_turn")
	return request.Get("params.prompt").Raw
}

func (b *bridge) runsTool(work func()) {
	b.tools++
	id := fmt.Sprint(b.tools)
	b.tells(`{"sessionUpdate":"tool_call","toolCallId":"` + id + `","kind":"execute","title":"./tidy"}`)
	b.editor.receive("session/update")
	work()
	b.tells(`{"sessionUpdate":"tool_call_update","toolCallId":"` + id + `","status":"completed"}`)
	b.editor.receive("session/update")
}

func TestATurnThroughACPCanBeUndone(t *testing.T) {
	b := newWorld(t).bridge("--agent coder", "[]")
	b.write("gone", "precious\n")
	b.write("mine", "old\n")
	b.turn("tidy up", func() {
		b.runsTool(func() {
			check(os.Remove(b.path("gone")))
			b.write("new", "litter\n")
		})
		b.run("send", "--to", "coder", "the tests pass")
		time.Sleep(300 * time.Millisecond) // so that the next write is plainly after the tool's end
		b.asks(1, "session/request_permission", permissionFor("touch a"))
		id := b.heldID()
		b.write("mine", "a person's work\n")
		b.run("deny", id)
		b.hears()
	})
	contains(t, b.run("saga", "list"), "tidy up")
	contains(t, b.auditLog(), `"event":"reported"`, "./tidy")
	b.exits(1, "undo", "--yes")
	equal(t, b.read("gone")+b.read("new")+b.read("mine"), "precious\na person's work\n")

	contains(t, b.turn("go on", func() {}), "go on", "the tests pass")
	equal(t, strings.Contains(b.turn("again", func() {}), "the tests pass"), false)
	equal(t, b.editor.close(), 0)
}

func TestACallThatAHookSeesIsNotTheTurnsToo(t *testing.T) {
	w := newWorld(t)
	b, hooked := w.bridge("", "[]"), w.agent("--mode log")
	b.write("file", "old\n")
	b.turn("edit", func() { b.runsTool(func() { hooked.bash("echo new > file") }) })
	equal(t, strings.Count(b.run("log", "--patch"), "+new"), 1)
	b.run("undo", "--since", "1h", "--yes")
	equal(t, b.read("file"), "old\n")
}

func TestACPHoldsWhatTheEditorIsAskedToDo(t *testing.T) {
	b := newWorld(t).bridge("--hold 5m", "[]")
	path := rawjson.Quote(b.write("file", "old\n"))
	b.turn("write", func() {
		b.asks(1, "terminal/create", `"command":"rm","args":["-r","a b"]`)
		id := b.heldID()
		contains(t, b.run("approvals"), "destructive", "rm -r 'a b'")
		b.run("deny", id, "--reason", "keep it")
		contains(t, b.hears().Get("error.message").Str, "keep it")

		b.asks(2, "fs/write_text_file", `"path":`+path+`,"content":"new\n"`)
		id = b.heldID()
		contains(t, b.run("approvals"), "-old", "+new")
		b.run("approve", id, "--yes")
		request := b.editor.receive("fs/write_text_file")
		b.write("file", "new\n")
		b.editor.send(answerTo(request.Result, "null"))
		equal(t, b.hears().Get("id").Int(), 2)

		b.asks(3, "terminal/create", `"command":"touch made"`)
		b.run("approve", b.heldID(), "--yes")
		request = b.editor.receive("terminal/create")
		equal(t, request.Get("id").Int(), 3)
		b.editor.send(answerTo(request.Result, `{"terminalId":"one"}`))
		b.hears()
		b.write("made", "by the command")
		b.asks(4, "terminal/output", `"terminalId":"one"`)
		b.editor.send(answerTo(b.editor.receive("terminal/output").Result, `{"output":"","exitStatus":{"exitCode":0}}`))
		b.hears()

		b.asks(5, "terminal/create", `"command":"touch never"`)
		b.held(1)
		b.says(`{"jsonrpc":"2.0","method":"$/cancel_request","params":{"requestId":5}}`)
		contains(t, b.hears().Raw, "given it up")

		b.asks(6, "fs/read_text_file", `"path":`+path)
		b.editor.send(answerTo(b.editor.receive("fs/read_text_file").Result, `{"content":"a","content":"b"}`))
		contains(t, b.hears().Raw, `"id":6`, "same key twice")
	})
	b.run("undo", "--yes")
	equal(t, b.read("file")+b.read("made"), "old\n")
}

func permissionFor(command string) string {
	return `"toolCall":{"toolCallId":"` + command + `","kind":"execute","title":"` + command + `"},"options":[{"optionId":"always","kind":"allow_always"},` +
		`{"optionId":"once","kind":"allow_once"},{"optionId":"no","kind":"reject_once"}]`
}

const allowedOnce = `{"outcome":{"outcome":"selected","optionId":"once"}}`

func TestTheFirstAnswerToAPermissionRequestWins(t *testing.T) {
	const method, chosen = "session/request_permission", "result.outcome.optionId"
	w := newWorld(t)
	w.config("rules:\n  - name: pushes\n    when: has(args.command) && args.command.contains('push')\n    action: ask\n    via: [terminal]\n")
	b := w.bridge("--mode block", "[]")
	b.turn("ask", func() {
		b.asks(1, method, permissionFor("touch a"))
		shown := b.editor.receive(method)
		b.run("deny", b.heldID())
		equal(t, b.hears().Get(chosen).Str, "no")
		b.editor.receive("$/cancel_request")
		b.editor.send(answerTo(shown.Result, allowedOnce)) // it comes too late, and the agent must not hear it

		b.asks(2, method, permissionFor("touch b"))
		b.held(1)
		b.editor.send(answerTo(b.editor.receive(method).Result, allowedOnce))
		equal(t, b.hears().Get("id").Int(), 2)
		b.held(0)
		testenv.Eventually(t, "its record", func() bool { return strings.Contains(b.auditLog(), "the editor has answered it: allow_once") })

		b.asks(3, method, permissionFor("rm -rf src"))
		equal(t, b.hears().Get(chosen).Str, "no")

		b.asks(4, method, permissionFor("git push"))
		id := b.heldID()
		b.editor.send(`{"jsonrpc":"2.0","id":4,"result":{"outcome":{"outcome":"selected","optionId":"always"}}}`)
		b.run("approve", id, "--yes")
		equal(t, b.hears().Get(chosen).Str, "once")
	})
}

func TestAnApprovedEditIsAskedAboutAgainOnlyByARule(t *testing.T) {
	w := newWorld(t)
	w.config("rules:\n  - name: no keys\n    when: has(args.path) && args.path.endsWith('key')\n    action: deny\n")
	b := w.bridge("", "[]")
	approveThenWrite := func(id int, name string) {
		path := rawjson.Quote(b.path(name))
		b.asks(id, "session/request_permission", `"toolCall":{"toolCallId":"`+name+`","kind":"edit","rawInput":{"why":"tidy"},`+
			`"content":[{"type":"diff","path":`+path+`,"newText":"fresh"}]},"options":[{"optionId":"once","kind":"allow_once"}]`)
		held := b.heldID()
		contains(t, b.run("approvals", held), "fresh")
		b.run("approve", held, "--yes")
		b.hears()
		b.asks(id+1, "fs/write_text_file", `"path":`+path+`,"content":"fresh"`)
	}
	b.turn("edit", func() {
		approveThenWrite(1, "key")
		contains(t, b.hears().Raw, "no keys")
		approveThenWrite(3, "notes")
		b.editor.send(answerTo(b.editor.receive("fs/write_text_file").Result, "null"))
		equal(t, b.hears().Get("id").Int(), 4)
	})
}

func TestACPGuardsTheServersOfASession(t *testing.T) {
	w := newWorld(t)
	remote, _ := referenceServer(t, "false")
	b := w.bridge("--mode gate --hold 0s", `[{"name":"shop","command":"server-demo","args":[],"env":[]},`+
		`{"type":"http","name":"far","url":"`+remote+`","headers":[{"name":"X-Key","value":"hunter2secret"}]}]`)
	var guards []*client
	for _, entry := range b.opened.Get("params.mcpServers").Array() {
		equal(t, strings.Contains(entry.Get("args").Raw, "hunter2secret"), false)
		cmd := exec.Command(entry.Get("command").Str)
		cmd.Env = []string{"PATH=" + binDir}
		for _, argument := range entry.Get("args").Array() {
			cmd.Args = append(cmd.Args, argument.Str)
		}
		for _, variable := range entry.Get("env").Array() {
			cmd.Env = append(cmd.Env, variable.Get("name").Str+"="+variable.Get("value").Str)
		}
		guards = append(guards, w.attach(cmd).hello("2025-11-25", "{}"))
	}
	contains(t, guards[0].call("create_record", `{"name":"x"}`).text(), w.heldID())
	contains(t, guards[1].await(guards[1].request("tools/list", "{}")).Raw, "test_simple_text")
}

func TestADeadAgentComesBack(t *testing.T) {
	t.Parallel()
	for flags, cause := range map[string]string{"": "heap out of memory", "--silence 5s": "sent nothing for 5s"} {
		b := anotherWorld(t).bridge(flags, "[]")
		id := b.editor.request("session/set_mode", `{"sessionId":"s","modeId":"asking"}`)
		b.answer("session/set_mode", "{}")
		b.editor.await(id)

		id = b.prompt("first")
		b.expects("session/prompt")
		b.runsTool(func() { b.write("half", "done\n") })
		if flags == "" {
			b.asks(0, "session/request_permission", permissionFor("touch a"))
			b.editor.receive("session/request_permission")
			check(b.agent.Close())
		}
		said := b.editor.await(id).Get("error.message").Str
		contains(t, said, cause)
		equal(t, strings.Contains(said, "hunter2secret"), false)
		b.held(0)
		b.run("undo", "--yes")
		equal(t, b.read("half"), "")

		b.prompt("second")
		b.greet()
		load := b.expects("session/load")
		b.tells(`{"sessionUpdate":"agent_message_chunk","history":true}`)
		b.asks(7, "fs/read_text_file", `"path":"/a"`)
		b.editor.send(answerTo(b.editor.receive("fs/read_text_file").Result, `{"content":""}`))
		equal(t, b.hears().Get("id").Int(), 7)
		b.says(answerTo(load, "{}"))
		contains(t, b.answer("session/set_mode", "{}").Raw, "asking")
		contains(t, b.expects("session/prompt").Raw, "second")
		b.tells(`{"sessionUpdate":"agent_message_chunk"}`)
		equal(t, b.editor.receive("session/update").Get("params.update.history").Exists(), false)

		b.asks(0, "session/request_permission", permissionFor("touch b"))
		shown := b.editor.receive("session/request_permission")
		b.editor.send(`{"jsonrpc":"2.0","id":0,"result":` + allowedOnce + `}`) // this was meant for the dead agent
		b.editor.send(answerTo(shown.Result, `{"outcome":{"outcome":"cancelled"}}`))
		contains(t, b.hears().Raw, `"id":0`, "cancelled")
	}
}
