package acp

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/jsonrpc"
	"github.com/chronoguard/chronoguard/internal/pipeline"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/folder"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
	"github.com/chronoguard/chronoguard/saga"
)

// A turn is the agent's work on one prompt. It is a saga, and its first step has
// whatever changes in the folder meanwhile that no other step accounts for.
type turn struct {
	scope store.Scope
	// calls are the tool calls that the agent has told of, by their ids.
	calls map[string]*toolCall
	// terminals has the steps of the commands that the editor runs for the agent, by the terminals' ids.
	terminals map[string]int64
	// permissions are for the files' contents that people have approved and that are not written yet, by their digests.
	permissions map[string]pipeline.Permission
	// prompts counts those that are open. Some agents take another in the middle of a turn.
	prompts int
	step    int64
	// isCancelled is set once the editor has asked the agent to stop.
	isCancelled bool
	// stopWatching ends the looks at the project's databases, which show what is written while no command runs.
	stopWatching context.CancelFunc
}

// A toolCall is what the agent has said of one call so far.
type toolCall struct {
	// told is a JSON object.
	told         string
	began, ended time.Time
	// said keeps the command or the files of a call that has ended, since told then loses its large parts.
	said target.Work
	// isBarred is set while it waits for permission, and if that has been refused.
	isBarred bool
}

// longestTurn is how long a turn may run before it counts as unknown. Word of its end is still taken after that.
const longestTurn = 6 * time.Hour

func newTurn(title string) *turn {
	return &turn{
		scope: store.Scope{Name: "prompt " + ident.New(), Idle: longestTurn, Title: title}, prompts: 1,
		calls: map[string]*toolCall{}, terminals: map[string]int64{}, permissions: map[string]pipeline.Permission{},
	}
}

// beginPrompt starts a turn, unless one is running.
func (s *session) beginPrompt(ctx context.Context, prompt jsonrpc.Message) error {
	s.mu.Lock()
	current := s.turn
	if current != nil {
		current.prompts++
		current.isCancelled = false
	}
	s.mu.Unlock()
	if current != nil {
		return nil
	}

	t := newTurn(journal.Title(prompt.Param(`prompt.#(type=="text").text`).Str))
	running, err := s.pipeline.Begin(ctx, s.pipeline.Arrive(s.newCall(t, turnTool, `{"prompt":`+rawjson.Quote(t.scope.Title)+`}`)))
	if err != nil {
		return err
	}
	s.turns.Add(1)
	t.step = running.Step()
	s.pipeline.Pause(running)
	var watching context.Context
	watching, t.stopWatching = context.WithCancel(s.work.Context())
	s.work.Go(func() { running.WatchTentative(watching) })
	s.mu.Lock()
	defer s.mu.Unlock()
	s.turn = t
	return nil
}

// newCall returns a call in a turn, which may be nil.
func (s *session) newCall(t *turn, tool, arguments string) pipeline.Call {
	call := pipeline.Call{Tool: tool, Arguments: arguments, Peer: s.id, Deadline: time.Now().Add(longestTurn)}
	if t != nil {
		call.Scope = t.scope
	}
	return call
}

// endPrompt returns the turn if this was its last open prompt, and otherwise nil. The turn is then the caller's alone.
func (s *session) endPrompt() *turn {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.turn
	t.prompts--
	if t.prompts > 0 {
		return nil
	}
	s.turn = nil
	return t
}

// cancelTurn marks the turn that is running, if there is one.
func (s *session) cancelTurn() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.turn != nil {
		s.turn.isCancelled = true
	}
}

// finishTurn journals what a turn has changed. Even one that failed or was cut short has made its changes.
func (s *session) finishTurn(t *turn) {
	defer s.turns.Done()
	t.stopWatching()
	result := target.Result{Status: saga.Done, Work: t.work(s.dir)}
	for _, step := range append(slices.Sorted(maps.Values(t.terminals)), t.step) {
		s.finish(step, result)
	}
	if err := s.pipeline.EndSaga(context.Background(), t.scope.Name, "the turn ended"); err != nil {
		slog.Warn("the end of a turn could not be journalled", "error", err)
	}
}

func (s *session) finish(step int64, result target.Result) {
	running, err := s.pipeline.Resume(context.Background(), step)
	if err != nil {
		slog.Warn(fmt.Sprintf("the end of step #%d could not be journalled", step), "error", err)
		return
	}
	s.pipeline.Finish(running, pipeline.Outcome{Result: result, Excused: true})
}

// work returns when the tools that may write were running, and what they said that they did.
// What is written at any other time is likely a person's, who sits in the same editor.
func (t *turn) work(dir string) []target.Work {
	all := []target.Work{}
	for _, call := range t.calls {
		onlyReads := slices.Contains([]string{"read", "search", "think", "fetch"}, gjson.Get(call.told, "kind").Str)
		if onlyReads || call.isBarred {
			continue
		}
		work := target.Work{Began: call.began, Ended: cmp.Or(call.ended, time.Now()), Dir: dir}
		call.describe(&work)
		all = append(all, work)
	}
	return all
}

// describe fills in the command or the files that the agent has named so far.
func (c *toolCall) describe(work *target.Work) {
	switch tool, arguments := c.asCall(); tool {
	case "execute":
		work.Command = cmp.Or(c.said.Command, folder.ShellIntent(arguments).Command)
	case "edit":
		work.Paths = slices.Clone(c.said.Paths)
		for _, path := range slices.Concat(gjson.Get(c.told, "locations.#.path").Array(), gjson.Get(arguments, "changes.#.path").Array()) {
			work.Paths = append(work.Paths, path.Str)
		}
	}
}

// note merges what the agent says of a call with what it has said before.
func (t *turn) note(update gjson.Result) *toolCall {
	id := update.Get("toolCallId").Str
	if t.calls[id] == nil {
		t.calls[id] = &toolCall{told: "{}", began: time.Now()}
	}
	call := t.calls[id]
	for _, name := range []string{"title", "kind", "rawInput", "locations", "content"} {
		if value := update.Get(name); value.Type != gjson.Null {
			call.told = rawjson.Set(call.told, name, value.Raw)
		}
	}
	return call
}

// observe logs the tool calls that the agent tells of.
func (s *session) observe(update gjson.Result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.turn == nil || !strings.HasPrefix(update.Get("sessionUpdate").Str, "tool_call") {
		return
	}
	call, status := s.turn.note(update), update.Get("status").Str
	if call.ended.IsZero() && (status == "completed" || status == "failed") {
		call.ended = time.Now()
		call.describe(&call.said)
		tool, arguments := call.asCall()
		s.pipeline.Home.Audit.Note(auditlog.Reported, auditlog.Entry{
			Server: s.name, Agent: s.pipeline.Agent, Tool: tool, Status: status, Step: s.turn.step,
			Arguments: jsontext.Value(rawjson.Delete(arguments, "changes")),
		})
		call.told = rawjson.Delete(rawjson.Delete(call.told, "content"), "rawInput") // they can be large
	}
}

// asCall returns a call's kind as its tool, and all that is known of what it does as its arguments.
func (c *toolCall) asCall() (tool, arguments string) {
	told := gjson.Parse(c.told)
	tool, arguments = cmp.Or(told.Get("kind").Str, "other"), "{}"
	if input := told.Get("rawInput"); input.IsObject() {
		arguments = input.Raw
	}
	if len(gjson.Parse(arguments).Map()) == 0 { // some agents give no input, and put a command in the title
		titleName := "title"
		if tool == "execute" {
			titleName = "command"
		}
		arguments = rawjson.Set(arguments, titleName, rawjson.Quote(told.Get("title").Str))
	}
	if diffs := told.Get(`content.#(type=="diff")#`); len(diffs.Array()) > 0 {
		arguments = rawjson.Set(arguments, "changes", diffs.Raw)
	}
	return tool, arguments
}
