package hook

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// A Client is a program that runs hooks.
type Client struct {
	Name string
	// Limit is how long it waits for a hook by default. After that, some run the tool.
	Limit time.Duration
	form  form
	// takesAllow is set if an answer can spare the person its own prompt.
	takesAllow bool
}

// A form is how a client wants to be answered.
type form int

const (
	claudeForm form = iota
	geminiForm
	cursorForm
	hermesForm
)

var clients = []Client{
	{Name: "claude-code", Limit: 10 * time.Minute, takesAllow: true},
	{Name: "codex", Limit: 10 * time.Minute},
	{Name: "gemini", Limit: time.Minute, form: geminiForm},
	{Name: "opencode", Limit: 10 * time.Minute}, // our plugin reads Claude's form
	{Name: "hermes", Limit: time.Minute, form: hermesForm},
	{Name: "cursor", Limit: 30 * time.Second, form: cursorForm},
	{Name: "vscode", Limit: 30 * time.Second},
}

// Names lists the clients.
func Names() (names []string) {
	for _, c := range clients {
		names = append(names, c.Name)
	}
	return names
}

// Find returns the client of this name.
func Find(name string) (Client, error) {
	name = strings.ToLower(name)
	if name == "claude" {
		name = "claude-code"
	}
	if i := slices.Index(Names(), name); i >= 0 {
		return clients[i], nil
	}
	return Client{}, fmt.Errorf("%q is not one of %s", name, strings.Join(Names(), ", "))
}

// Sender returns the client that has sent an event. Cursor and VS Code also run the hooks in Claude Code's settings.
func (c Client) Sender(e Event) Client {
	if sender, err := Find(e.sender); err == nil {
		return sender
	}
	return c
}

// answer has the members of all forms.
type answer struct {
	Specific     *specific `json:"hookSpecificOutput,omitempty"`
	Decision     string    `json:"decision,omitempty"`
	Reason       string    `json:"reason,omitempty"`
	Context      string    `json:"context,omitempty"`
	Permission   string    `json:"permission,omitempty"`
	AgentMessage string    `json:"agent_message,omitempty"`
	Additional   string    `json:"additional_context,omitempty"`
}

type specific struct {
	Event    string `json:"hookEventName"`
	Decision string `json:"permissionDecision,omitempty"`
	Reason   string `json:"permissionDecisionReason,omitempty"`
	Context  string `json:"additionalContext,omitempty"`
}

func (a answer) send(w io.Writer) error {
	_, err := fmt.Fprintln(w, rawjson.Encode(a))
	return err
}

// Deny keeps a tool from running, and tells the model why.
func (c Client) Deny(w io.Writer, e Event, reason string) error {
	return map[form]answer{
		claudeForm: {Specific: &specific{Event: e.Name, Decision: "deny", Reason: reason}},
		geminiForm: {Decision: "deny", Reason: reason},
		cursorForm: {Permission: "deny", AgentMessage: reason},
		hermesForm: {Decision: "block", Reason: reason},
	}[c.form].send(w)
}

// approve is for a call that a person has approved. Any other is left to the client's own rules.
func (c Client) approve(w io.Writer, e Event) error {
	if !c.takesAllow {
		return nil
	}
	return answer{Specific: &specific{Event: e.Name, Decision: "allow", Reason: "approved through chronoguard"}}.send(w)
}

// reachesModel reports whether text in the answer to an event is shown to the model.
func (c Client) reachesModel(e Event) bool {
	switch {
	case c.form == hermesForm:
		return e.Kind == TurnStart
	case e.Kind != After:
		return false
	}
	return c.Name == "claude-code" || !e.isToolError
}

func (c Client) tell(w io.Writer, e Event, text string) error {
	switch c.form {
	case cursorForm:
		return answer{Additional: text}.send(w)
	case hermesForm:
		return answer{Context: text}.send(w)
	default:
		return answer{Specific: &specific{Event: e.Name, Context: text}}.send(w)
	}
}
