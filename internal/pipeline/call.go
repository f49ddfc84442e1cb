package pipeline

import (
	"context"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/approval/hold"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// A Call is what an agent asks for.
type Call struct {
	Tool      string
	Arguments string // a JSON object
	// Saga is the name that the agent gave its saga, or "".
	Saga string
	// Scope, if it has a name, is the line of sagas that the front has chosen for the call.
	Scope store.Scope
	// Key starts the call's id, so that its front can find its step again. It has to be safe in a file name.
	Key string
	// Peer tells apart anonymous callers, as far as they can be.
	Peer string
	// Dir is where a command starts, if the front knows that.
	Dir string
	// Client is the agent's client, if it can show a form or progress.
	Client hold.Client
	// HasDialog is set if the client can be told to ask its person, and then makes the call or does not. It needs a Deadline.
	HasDialog bool
	// Deadline is set if this process will not stay with the call. Another may
	// then finish its ticket until that time, after which its outcome is unknown.
	Deadline time.Time
	// Permission, if people have given it for this very write, stands in for the mode's question, but not for a rule's.
	Permission Permission
}

// Tools is what a front knows of the tools that its calls name.
type Tools interface {
	// Known answers at once. sure is false if the tool may have changed unannounced.
	Known(name string) (tool Tool, sure bool)
	// Fetch may wait for the server. If it learns nothing, it returns an unlisted tool.
	Fetch(ctx context.Context, name string) Tool
}

// FixedTools are [Tools] that never change, so that nothing has to be fetched.
type FixedTools func(name string) Tool

// Known is always sure.
func (toolNamed FixedTools) Known(name string) (Tool, bool) { return toolNamed(name), true }

// Fetch does not wait.
func (toolNamed FixedTools) Fetch(_ context.Context, name string) Tool { return toolNamed(name) }

// A Tool is what a call is judged by.
type Tool struct {
	Classifier
	// Listed is false for a tool that its server has not told of.
	Listed bool
	// Own is set if the guard answers the call itself. It is then no step, and only a rule holds it.
	Own bool
	// IsSpan is set if it stands for a stretch of time, such as an agent's turn, and not for one call.
	// It is journalled so that what changes meanwhile can be undone, and nothing holds or denies it.
	IsSpan bool
	// Definition is equal for equal tools. An approval holds for one definition.
	Definition string
	// Pinned is the definition that was pinned, if Definition differs from that.
	Pinned     string
	Parameters []string
	Scopes     []string
}

// A Classifier gives the class of a tool's calls. A [*classify.Tool] is one.
type Classifier interface {
	Classify(arguments []byte) classify.Verdict
	ClassifyUntrusted(arguments []byte) classify.Verdict
	RunsText(arguments []byte) bool
}

// Fixed is the Classifier of a tool whose calls all have one class.
type Fixed classify.Verdict

// Classify returns the verdict.
func (f Fixed) Classify([]byte) classify.Verdict { return classify.Verdict(f) }

// ClassifyUntrusted returns the verdict, which no server has had a say in.
func (f Fixed) ClassifyUntrusted([]byte) classify.Verdict { return classify.Verdict(f) }

// RunsText returns false.
func (Fixed) RunsText([]byte) bool { return false }

func (tool Tool) hasChanged() bool { return tool.Pinned != "" }

// verdictOn classes a call of the tool. untrusted lets the server's claims only raise the class.
func (tool Tool) verdictOn(arguments string, untrusted bool) classify.Verdict {
	if !untrusted && tool.Listed && !tool.hasChanged() {
		return tool.Classify([]byte(arguments))
	}
	verdict := tool.ClassifyUntrusted([]byte(arguments))
	switch {
	case verdict.Class == classify.Destructive || untrusted:
	case !tool.Listed:
		verdict.Reason = "the server does not list this tool, and unknown tools count as writes"
	default:
		verdict.Reason = "the tool is not as it was pinned, so nothing counts as a read"
	}
	return verdict
}

// checkSpelling refuses an argument that a rule and the server could take for different ones.
func (tool Tool) checkSpelling(arguments string) error {
	fault := ""
	gjson.Parse(arguments).ForEach(func(key, _ gjson.Result) bool {
		fault = rawjson.CaseVariant(key.Str, tool.Parameters)
		return fault == ""
	})
	if fault != "" {
		return approval.Refusal{Decision: approval.Refused, Reason: fault}
	}
	return nil
}
