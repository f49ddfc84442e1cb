package hook

import (
	"fmt"
	"io"
	"strings"

	"github.com/chronoguard/chronoguard/internal/clients"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// A Client is a program that runs hooks.
type Client struct {
	Name string
	clients.Hooks
	Watch clients.Watch
	tools clients.Tools
}

// Names lists the clients that have hooks.
func Names() (names []string) {
	for _, c := range clients.All {
		if c.Hooks.Place != "" {
			names = append(names, c.Name)
		}
	}
	return names
}

// Find returns the client of this name.
func Find(name string) (Client, error) {
	if c, isKnown := clients.Find(name); isKnown && c.Hooks.Place != "" {
		return Client{c.Name, c.Hooks, c.Watch, c.Tools}, nil
	}
	return Client{}, fmt.Errorf("%q is not one of %s", name, strings.Join(Names(), ", "))
}

// Sender returns the client that has sent an event. Some also run the hooks in another's settings.
func (c Client) Sender(e Event) Client {
	if sender, err := Find(e.sender); err == nil && sender.AlsoRuns == c.Name {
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
	UserMessage  string    `json:"user_message,omitempty"`
	Continue     bool      `json:"continue,omitzero"`
	// Copilot CLI reads these three at the top.
	TopDecision string `json:"permissionDecision,omitempty"`
	TopReason   string `json:"permissionDecisionReason,omitempty"`
	TopContext  string `json:"additionalContext,omitempty"`
	ForPerson   string `json:"systemMessage,omitempty"`
	Additional  string `json:"additional_context,omitempty"`
}

type specific struct {
	Event    string `json:"hookEventName"`
	Decision string `json:"permissionDecision,omitempty"`
	Reason   string `json:"permissionDecisionReason,omitempty"`
	Context  string `json:"additionalContext,omitempty"`
	// Verdict closes a dialog.
	Verdict *verdict `json:"decision,omitempty"`
}

type verdict struct {
	Behavior string `json:"behavior"`
	Message  string `json:"message,omitempty"`
}

func (a answer) send(w io.Writer) error {
	_, err := fmt.Fprintln(w, rawjson.Encode(a))
	return err
}

// Deny keeps a tool from running, and tells the model why.
// An answer does that through any shell, whereas PowerShell turns exit status 2 into 1: https://github.com/PowerShell/PowerShell/issues/13501
func (c Client) Deny(w io.Writer, e Event, reason string) error {
	denial := &specific{Event: e.Name, Decision: "deny", Reason: reason}
	return map[clients.Form]answer{
		clients.ClaudeForm:  {Specific: denial},
		clients.CopilotForm: {Specific: denial, TopDecision: "deny", TopReason: reason},
		clients.GeminiForm:  {Decision: "deny", Reason: reason},
		clients.CursorForm:  {Permission: "deny", AgentMessage: reason, UserMessage: reason},
		clients.HermesForm:  {Decision: "block", Reason: reason},
	}[c.Form].send(w)
}

// Pass answers an event about which there is nothing to say. Cursor takes silence for a failure, and then blocks the tool.
// Its own prompt still follows an allow. See https://github.com/awslabs/aidlc-workflows/issues/743
func (c Client) Pass(w io.Writer, e Event) error {
	switch {
	case c.Form != clients.CursorForm:
		return nil
	case e.Kind == Before:
		return answer{Permission: "allow"}.send(w)
	}
	return answer{Continue: e.Kind == TurnStart}.send(w)
}

// approve is for a call that a person has approved. Any other is left to the client's own rules.
func (c Client) approve(w io.Writer, e Event) error {
	if !c.TakesAllow {
		return nil
	}
	return answer{Specific: &specific{Event: e.Name, Decision: "allow", Reason: "approved through chronoguard"}}.send(w)
}

// ask has the client show its own dialog, with a card.
func ask(w io.Writer, e Event, card string) error {
	return answer{Specific: &specific{Event: e.Name, Decision: "ask", Reason: card}}.send(w)
}

// closeDialog answers the client's dialog in its person's place.
func closeDialog(w io.Writer, e Event, v verdict) error {
	return answer{Specific: &specific{Event: e.Name, Verdict: &v}}.send(w)
}

// reply shows a person some text in place of an answer of the model, which never sees their prompt.
func (c Client) reply(w io.Writer, text string) error {
	if c.Form == clients.GeminiForm {
		return answer{Decision: "deny", Reason: text}.send(w)
	}
	return answer{Decision: "block", Reason: text}.send(w)
}

// takesNews reports whether the answer to an event can tell the model of an undo.
func (c Client) takesNews(e Event) bool {
	return c.reachesModel(e) || e.Kind == TurnStart && c.Form != clients.CursorForm
}

// reachesModel reports whether text in the answer to an event is shown to the model.
func (c Client) reachesModel(e Event) bool {
	switch {
	case c.Form == clients.HermesForm:
		return e.Kind == TurnStart
	case e.Kind != After:
		return false
	}
	return c.ReadsAfterError || !e.isToolError
}

// tell gives the model a text. A client that can also shows its person the warning, unless that is "".
func (c Client) tell(w io.Writer, e Event, text, warning string) error {
	switch c.Form {
	case clients.CursorForm:
		return answer{Additional: text}.send(w)
	case clients.HermesForm:
		return answer{Context: text}.send(w)
	case clients.CopilotForm:
		return answer{Specific: &specific{Event: e.Name, Context: text}, TopContext: text, ForPerson: warning}.send(w)
	default:
		return answer{Specific: &specific{Event: e.Name, Context: text}, ForPerson: warning}.send(w)
	}
}
