// Package auditlog is the audit log as chronoguard's own processes write it:
// which events there are, what their records hold, and when those reach the
// disk. The chain itself is the public package audit.
package auditlog

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/chronoguard/chronoguard/internal/text/rawjson"
	"github.com/chronoguard/chronoguard/internal/text/redact"
)

// An Event is what a record tells of. docs/reference/audit.md says when each is written.
type Event string

// The events.
const (
	Start    Event = "start"
	Call     Event = "call"
	Request  Event = "request"
	Vote     Event = "vote"
	Decision Event = "decision"
	Outcome  Event = "outcome"
	Rollback Event = "rollback"
	Inverse  Event = "inverse"
	Undo     Event = "undo"
	Saga     Event = "saga"
	Grant    Event = "grant"
	Revoke   Event = "revoke"
	Message  Event = "message"
	Delivery Event = "delivery"
	Discard  Event = "discard"
	Refused  Event = "refused"
	Prune    Event = "prune"
	Rules    Event = "rules"
	Reported Event = "reported"
)

// An Entry is the data of an audit record.
type Entry struct {
	Server     string `json:"server,omitempty"`
	Tool       string `json:"tool,omitempty"`
	Call       string `json:"call,omitempty"`
	Class      string `json:"class,omitempty"`
	Agent      string `json:"agent,omitempty"`
	Env        string `json:"env,omitempty"`
	Project    string `json:"project,omitempty"`
	Production string `json:"production,omitempty"` // what says that the call is aimed at it
	Mode       string `json:"mode,omitempty"`
	Decision   string `json:"decision,omitempty"`
	Status     string `json:"status,omitempty"`
	// HadNothingToRestore is set if an undo found no change of its step, and so took nothing back.
	HadNothingToRestore bool           `json:"nothingToRestore,omitzero"`
	By                  string         `json:"by,omitempty"`
	Via                 string         `json:"via,omitempty"`
	Rule                string         `json:"rule,omitempty"`
	Would               string         `json:"would,omitempty"` // what the rule would have done, in log mode
	Request             string         `json:"request,omitempty"`
	Needed              int            `json:"needed,omitzero"` // how many people have to approve the request
	Grant               string         `json:"grant,omitempty"`
	Saga                string         `json:"saga,omitempty"`
	Step                int64          `json:"step,omitzero"`
	From                string         `json:"from,omitempty"`
	To                  string         `json:"to,omitempty"`
	Messages            []int64        `json:"messages,omitempty"`
	Bytes               int            `json:"bytes,omitzero"`
	Rows                jsontext.Value `json:"rows,omitzero"`
	Command             string         `json:"command,omitempty"`
	Reason              string         `json:"reason,omitempty"`
	Text                string         `json:"text,omitempty"`
	Arguments           jsontext.Value `json:"arguments,omitzero"` // exact; they are redacted when written
}

// MaxText is the size in bytes of the longest text that a record has whole.
const MaxText = 512

// Summary returns arguments as the audit log has them.
func Summary(arguments string) jsontext.Value { return redact.Summary(arguments, MaxText, 4096) }

func (e Entry) encode() []byte {
	for _, text := range []*string{&e.Server, &e.Tool, &e.Reason, &e.Text} {
		*text = redact.Excerpt(*text, MaxText)
	}
	if e.Arguments != nil {
		e.Arguments = Summary(string(e.Arguments))
	}
	return []byte(rawjson.Encode(e))
}
