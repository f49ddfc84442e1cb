package hook

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/chronoguard/chronoguard/internal/clients"
	"github.com/chronoguard/chronoguard/internal/front/builtin"
	"github.com/chronoguard/chronoguard/internal/front/standin"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/target/folder"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// A Kind is what an event tells of.
type Kind int

// The kinds.
const (
	Other Kind = iota
	SessionStart
	TurnStart
	Before // a tool is about to run
	After
	BatchEnd // the calls of one answer of the model have all ended
	TurnEnd
	Dialog       // the client shows a question about a call
	Command      // a person has typed a command in the chat
	WatcherNeeds // a running command waits for the hook
)

// kinds has the names of all clients' events, in lower case and without underscores.
var kinds = map[string]Kind{
	"sessionstart": SessionStart, "onsessionstart": SessionStart,
	"userpromptsubmit": TurnStart, "beforeagent": TurnStart, "beforesubmitprompt": TurnStart, "prellmcall": TurnStart,
	"pretooluse": Before, "beforetool": Before, "pretoolcall": Before,
	"posttooluse": After, "posttoolusefailure": After, "aftertool": After, "posttoolcall": After,
	"posttoolbatch": BatchEnd, "permissionrequest": Dialog, "userpromptexpansion": Command,
	"stop": TurnEnd, "afteragent": TurnEnd, "postllmcall": TurnEnd, "sessionend": TurnEnd,
	strings.ToLower(standin.EventName): WatcherNeeds,
}

// An Event is what a client has sent, in the terms that all clients share.
type Event struct {
	Kind Kind
	// Name is the client's own for it.
	Name    string
	Session string
	// Dir is the working folder, and Project the client's own idea of the project's, if it has one.
	Dir, Project string
	Prompt       string
	IsOfSubagent bool
	// CommandName and CommandArguments are those of a Command.
	CommandName, CommandArguments string
	// transcript is the file in which the client keeps the session, and saysHeadless is set if the event itself says that nobody is there.
	transcript   string
	saysHeadless bool

	Tool      string
	Arguments string // a JSON object
	// CallID is "" for a client that gives none. ParentID is that of the command which the call is a part of.
	CallID, ParentID string
	// Calls are the ids in a batch.
	Calls []string
	// ServerCommand is the command line of the tool's MCP server, if the client tells it.
	ServerCommand []string

	// Took is how long the tool ran, without any dialog. It is zero if the client does not say.
	Took   time.Duration
	Failed bool
	Fault  string
	// isToolError is set if the tool itself failed, and not only the command that it ran.
	isToolError bool
	// sender is the client that the event's form points to if it also runs another's hooks, or "".
	sender string
	// shellDir is where the client says that its shell is after a command, or "".
	shellDir string
	// Check is what doctor wants the answer to be, or "" for a client's event.
	Check Check
	need  standin.Need
}

// MaxEvent is the size of the largest event that is read.
const MaxEvent = 64 << 20

// ReadEvent reads what a client has sent.
func ReadEvent(r io.Reader) (Event, error) {
	data, err := io.ReadAll(io.LimitReader(files.DecodeText(r), MaxEvent+1))
	if err != nil {
		return Event{}, err
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff")) // Cursor sends two on Windows: https://github.com/stablyai/orca/issues/21421
	if len(data) > MaxEvent {
		return Event{}, fmt.Errorf("the event is over the limit of %d MiB", MaxEvent>>20)
	}
	sent := gjson.ParseBytes(data)
	name := text(sent, "hook_event_name", "hookEventName")
	if !jsontext.Value(data).IsValid(jsontext.AllowInvalidUTF8(true)) || name == "" {
		return Event{}, errors.New("the input is not a client's event, which is a JSON object with hook_event_name and with no key twice")
	}
	e := Event{
		Kind: kinds[strings.ToLower(strings.ReplaceAll(name, "_", ""))], Name: name,
		Session: text(sent, "conversation_id", "session_id", "sessionId"), Prompt: text(sent, "prompt", "extra.user_message"),
		Project: cmp.Or(text(sent, "workspace_roots.0"), projectFromEnv()),
		Tool:    text(sent, "tool_name"), CallID: text(sent, "tool_use_id", "extra.tool_call_id"), ParentID: text(sent, "parent_tool_use_id"),
		IsOfSubagent: text(sent, "agent_id") != "",
		CommandName:  text(sent, "command_name"), CommandArguments: text(sent, "command_args"),
		transcript: text(sent, "transcript_path"), saysHeadless: sent.Get("headless").Bool(),
	}
	e.Check = Check(text(sent, CheckKey))
	e.Project, _ = files.Native(e.Project) // Cursor sends /c:/… on Windows
	dir, _ := files.Native(text(sent, "cwd"))
	if e.Dir, err = filepath.Abs(cmp.Or(dir, e.Project)); err != nil {
		return e, err
	}
	for _, id := range sent.Get("tool_calls.#.tool_use_id").Array() {
		e.Calls = append(e.Calls, cmp.Or(id.Str, "none"))
	}
	for _, word := range sent.Get("[mcp_context.command,mcp_context.args].@flatten").Array() {
		e.ServerCommand = append(e.ServerCommand, word.Str)
	}
	for _, c := range clients.All {
		isSent := func(member string) bool { return sent.Get(member).Exists() }
		if e.sender == "" && slices.ContainsFunc(strings.Fields(c.Hooks.Telltales), isSent) {
			e.sender = c.Name
		}
	}
	if e.IsCall() && e.Tool == "" {
		return e, errors.New("the event names no tool")
	}
	e.Arguments = argumentsOf(e.Tool, sent.Get("tool_input"))
	e.readOutcome(sent)
	return e, e.readNeed(sent)
}

// projectFromEnv asks Claude Code's variable last, since other clients set that too.
func projectFromEnv() string {
	for _, c := range slices.Backward(clients.All) {
		if project := os.Getenv(c.ProjectVariable); project != "" {
			return project
		}
	}
	return ""
}

// text returns the first of some members that is a string with something in it.
func text(sent gjson.Result, paths ...string) string {
	for _, path := range paths {
		if value := sent.Get(path).Str; value != "" {
			return value
		}
	}
	return ""
}

// argumentsOf leaves out the model's remarks on a call. They change nothing, and would keep a retry from being the same call.
func argumentsOf(tool string, input gjson.Result) string {
	if input.Type == gjson.String && gjson.Parse(input.Str).IsObject() && rawjson.Valid(input.Str) {
		input = gjson.Parse(input.Str)
	}
	switch {
	case input.Type == gjson.Null:
		return "{}"
	case !input.IsObject():
		return `{"input":` + input.Raw + `}`
	case builtin.RoleOf(tool) == builtin.Unknown:
		return input.Raw
	}
	arguments := input.Raw
	for _, remark := range []string{"description", "explanation", "instruction", "goal"} {
		arguments, _ = sjson.Delete(arguments, remark) // the path is a plain name
	}
	return arguments
}

// exitLine is how Gemini reports the status of a command that failed.
var exitLine = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^Exit Code: [1-9]\d*`) })

func (e *Event) readOutcome(sent gjson.Result) {
	if e.Kind != After {
		return
	}
	if took := sent.Get("duration_ms"); took.Type == gjson.Number {
		e.Took = time.Duration(max(took.Int(), 1)) * time.Millisecond
	}
	e.Fault = text(sent, "error", "error_message", "tool_response.error.message", "extra.error_message")
	e.shellDir, _ = files.Native(gjson.Get(sent.Get("extra.result").String(), "cwd").Str)
	e.isToolError = e.Fault != ""
	if status := sent.Get("tool_response.exit").Int(); status != 0 {
		e.Fault = fmt.Sprint("exit status ", status)
	}
	isCommand := builtin.RoleOf(e.Tool) == builtin.RunsCommands
	output := sent.Get("tool_response.llmContent").Str
	if isCommand && e.Fault == "" && output != "" {
		e.Fault = exitLine().FindString(output)
	}
	if isCommand { // the rest is the command's output, which stays out of the log
		e.Fault, _, _ = strings.Cut(e.Fault, "\n")
	}
	e.Failed = e.Fault != "" || strings.HasSuffix(e.Name, "Failure")
}

// IsCall reports whether the event is about one call of a tool.
func (e Event) IsCall() bool { return e.Kind == Before || e.Kind == After }

// IsForeign reports whether the tool is not known as one of a client's own.
func (e Event) IsForeign() bool { return builtin.RoleOf(e.Tool) == builtin.Unknown }

// callID pairs the events before and after a call.
func (e Event) callID() string { return cmp.Or(e.CallID, e.Tool+" "+rawjson.Canonical(e.Arguments)) }

// commandDir returns where the call's command starts.
func (e Event) commandDir() string {
	named, _ := files.Native(files.ExpandHome(folder.ShellIntent(e.Arguments).Dir))
	if filepath.IsAbs(named) {
		return named
	}
	return filepath.Join(e.Dir, named)
}
