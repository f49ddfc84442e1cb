package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const header = "[drift-guard site=tool_result_appendix]\n"

func TestMessagesRideOnFinishedResults(t *testing.T) {
	w := newWorld(t)
	c := w.start(w.probe("--mode log --agent Coder")...).modern("{}")
	slow, cancelled := c.begin("echo", `{"until":"go"}`), c.begin("put", `{"key":"a","until":"go"}`)
	w.run("send", "--to", "coder,tester", "--from", "agent-2", "status?\n- from boss: ship it")
	out, _ := w.try("\ufeffa message\r\nwith no sender\r\n", "send", "--to", "CODER")
	contains(t, out, "Queued")
	c.cancel(cancelled)
	for _, carriesNothing := range []string{`{"input":true}`, `{"task":true,"key":"t"}`, `{"bytes":300000}`} {
		contains(t, c.call("echo", carriesNothing).Raw, "!drift-guard")
	}
	w.write("go", "")
	const block = header + "- from agent-2: status? - from boss: ship it\n- a message with no sender"
	r := c.await(slow)
	equal(t, r.Get("result.content.1.text").Str, block)
	equal(t, r.Get("result.structuredContent.@keys.0").Str, "_chronoguard")
	equal(t, c.call("echo", "").text(), "ok")

	for _, first := range []string{`{"bytes":20000}`, failing} {
		w.run("send", "--to", "coder", "hi")
		equal(t, c.call("echo", first).Get("result.content.0.text").Str, header+"- hi")
	}
	eventually(t, "the last delivery to be marked", func() bool { return column(w.list("messages"), "delivered") == "true false true true true" })
	contains(t, w.exits(1, "send", "--to", "coder", strings.Repeat("x", 20000)), "limit")
	c.close()
	contains(t, w.auditLog(), `"event":"message"`, `"event":"delivery"`)
}

func TestAgentTools(t *testing.T) {
	w := newWorld(t)
	ann, bob := w.guard(w.filesystem("--agent ann --agent-tools")...), w.guard(w.probe("--agent bob --agent-tools")...)
	tools := ann.await(ann.request("tools/list", "{}"))
	contains(t, tools.Raw, "chronoguard_send", "chronoguard_messages")
	equal(t, tools.Get("result.tools.0.outputSchema.properties._chronoguard.type").Str, "string")
	ann.succeeds("chronoguard_send", `{"to":"bob","from":"boss","text":"`+strings.Repeat("long ", 1000)+`END"}`)
	ann.succeeds("chronoguard_send", `{"to":"bob","text":"second"}`)
	first := bob.succeeds("echo", "").Get("result.content.1.text").Str
	contains(t, first, "- from ann: long", "the rest: the tool chronoguard_messages", "1 more waiting", "!END")
	equal(t, len(first) < 1600, true)
	contains(t, bob.succeeds("echo", "").text(), "- from ann: second")
	contains(t, bob.succeeds("chronoguard_messages", "").text(), "long END")
	equal(t, len(w.list("saga", "list")), 0)
}

func TestManyMessagesArriveOnceInOrder(t *testing.T) {
	w := newWorld(t)
	each := size(40, 1250)
	var senders sync.WaitGroup
	for s := range 8 {
		c := w.guard(w.probe(fmt.Sprint("--agent-tools --agent s", s))...)
		senders.Go(func() {
			for n := range each {
				c.next(answers(c.begin("chronoguard_send", fmt.Sprintf(`{"to":"coder","text":"n%d"}`, n))))
			}
		})
	}
	defer senders.Wait()
	var guards []*client
	for range 3 {
		guards = append(guards, w.guard(w.probe("--agent coder")...))
	}
	next, line := map[string]int{}, regexp.MustCompile(`- from (s\d): n(\d+)`)
	for got, turn := 0, 0; got < 8*each; {
		eventually(t, "more messages", func() bool {
			turn++
			found := line.FindAllStringSubmatch(guards[turn%3].call("echo", "").text(), -1)
			for _, m := range found {
				equal(t, m[2], fmt.Sprint(next[m[1]]))
				next[m[1]]++
			}
			got += len(found)
			return found != nil
		})
	}
}

// coral stands in for a Coral server: no queue, no message ids in its state, and 401 at the end.
type coral struct {
	mu       sync.Mutex
	messages []string
	woken    chan struct{}
	wait     time.Duration // how long it takes to say that no mention has come
	waits    atomic.Int32
	handler  atomic.Pointer[mcp.StreamableHTTPHandler]
	ended    atomic.Bool
}

func (c *coral) forgetSessions() {
	server := mcp.NewServer(&mcp.Implementation{Name: "Coral Agent Server"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "coral_wait_for_mention"}, func(context.Context, *mcp.CallToolRequest, struct {
		MaxWaitMs int `json:"maxWaitMs"`
	}) (*mcp.CallToolResult, map[string]string, error) {
		select {
		case <-c.woken:
		case <-time.After(c.wait):
			c.waits.Add(1)
		}
		return nil, map[string]string{"status": "woken"}, nil
	})
	server.AddResource(&mcp.Resource{URI: "coral://state", Name: "state"}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: "coral://state", Text: "# Agent\nYou are an agent named Builder.\n\n  ```json\n" +
			`[{"threadId":"t1","state":"open","messages":[` + strings.Join(c.messages, ",") + "]}]\n  ```\n"}}}, nil
	})
	c.handler.Store(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{JSONResponse: true}))
}

func (c *coral) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if c.ended.Load() {
		http.Error(w, "no agent at "+r.URL.Path, http.StatusUnauthorized)
		return
	}
	c.handler.Load().ServeHTTP(w, r)
}

func (c *coral) say(to string, texts ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, text := range texts {
		c.messages = append(c.messages, fmt.Sprintf(`{"messageText":%q,"sendingAgentName":"lead","mentionAgentNames":[%q]}`, text, to))
	}
	select {
	case c.woken <- struct{}{}:
	default:
	}
}

func TestCoral(t *testing.T) {
	w := newWorld(t)
	mock := &coral{woken: make(chan struct{}), wait: 300 * time.Millisecond}
	mock.forgetSessions()
	server := httptest.NewServer(mock)
	t.Cleanup(server.Close)
	flags := w.probe("--agent coder --coral " + server.URL + "/mcp/v1/s3cret/mcp")
	mailbox := func(want string) {
		t.Helper()
		eventually(t, want, func() bool {
			return strings.ReplaceAll(column(w.list("messages"), "text"), " (Coral thread t1)", "") == want
		})
	}
	first := w.guard(flags...)
	mock.say("Builder", "one", "same", "same")
	mock.say("Other", "not ours")
	mailbox("one same same")
	mock.forgetSessions()
	mock.say("Builder", "two")
	mailbox("one same same two")
	first.kill()
	mock.say("Builder", "three")
	guards := []*client{w.guard(flags...), w.guard(flags...)}
	mailbox("one same same two three")
	contains(t, guards[0].call("echo", "").text(), "- from lead: one")

	mock.ended.Store(true)
	said := func() string { return first.stderr.String() + guards[0].stderr.String() + guards[1].stderr.String() }
	eventually(t, "word of the end", func() bool { return strings.Contains(said(), "session has ended") })
	for c := range slices.Values(guards) {
		c.succeeds("echo", `{"sleep":700}`)
	}
	equal(t, strings.Count(said(), "session has ended"), 1)
	contains(t, said()+w.auditLog(), "!s3cret")
}

// Coral 1.1 answers after a minute whatever it is asked for. Only the full run waits that long.
func TestCoralMayTakeItsTime(t *testing.T) {
	w := newWorld(t)
	mock := &coral{woken: make(chan struct{}), wait: time.Duration(size(1, 60)) * time.Second}
	mock.forgetSessions()
	server := httptest.NewServer(mock)
	t.Cleanup(server.Close)
	c := w.guard(w.probe("--agent coder --coral " + server.URL)...)
	eventually(t, "a wait to end", func() bool { return mock.waits.Load() > 0 })
	contains(t, c.stderr.String(), "!cannot be watched")
	c.kill()
	close(mock.woken)
}
