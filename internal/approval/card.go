// Package approval is what a person sees of a held call, and what they can do
// about it. The subfolder hold holds calls for a guard, and each other subfolder
// is a channel that shows their requests.
package approval

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
	"github.com/chronoguard/chronoguard/internal/text/redact"
)

// A Card shows the impact of a call. It is stored with its request, and holds no secret.
type Card struct {
	Server        string                   `json:"server"`
	Tool          string                   `json:"tool"`
	Class         classify.Class           `json:"class"`
	Reason        string                   `json:"reason"`
	Arguments     jsontext.Value           `json:"arguments"`
	Agent         string                   `json:"agent,omitempty"`
	Env           string                   `json:"env,omitempty"`
	Production    string                   `json:"production,omitempty"` // what says that it is
	Rule          string                   `json:"rule,omitempty"`
	Held          string                   `json:"held,omitempty"` // why --mode auto holds it
	Reversibility compensate.Reversibility `json:"reversibility,omitempty"`
	Inverses      []string                 `json:"inverses,omitempty"`
	Verified      bool                     `json:"verified"` // an undo will be checked against the state
	Gaps          []string                 `json:"gaps,omitempty"`
	Warnings      []string                 `json:"warnings,omitempty"`
	Diff          string                   `json:"diff,omitempty"`
	Touches       []string                 `json:"touches,omitempty"` // the resources that it changes, if they are known
	Rows          int64                    `json:"rows,omitzero"`     // of a database, at stake
	// RunsText is set if the tool runs whatever SQL, command or code it is given.
	RunsText bool `json:"runsText,omitzero"`
	// GrantKey is the server's key, if a grant may cover calls like this one.
	GrantKey string `json:"grantKey,omitempty"`
	// Project is where the agent works, or "".
	Project string `json:"project,omitempty"`
	// IsInDialog is set if the client's own dialog can let the call run, even after its request has closed.
	IsInDialog bool `json:"inDialog,omitzero"`
	// Always is what a person can allow for good from this card. It is the zero value if nothing.
	Always Allowance `json:"always,omitzero"`
}

// Encode returns the card as it is stored, with its secrets taken out.
func (c Card) Encode() string {
	c.Arguments, c.Reason = redact.Arguments(string(c.Arguments), c.Diff), redact.Text(c.Reason)
	c.Held = redact.Text(c.Held)
	c.Always.Kind = redact.Excerpt(c.Always.Kind, 200)
	for _, texts := range []*[]string{&c.Gaps, &c.Warnings, &c.Touches} {
		*texts = slices.Clone(*texts)
		for i, text := range *texts {
			(*texts)[i] = redact.Text(text)
		}
	}
	return rawjson.Encode(c)
}

// CardOf returns the card of a request.
func CardOf(r store.Request) (c Card) {
	if err := rawjson.Decode(r.Card, &c); err != nil {
		return Card{Warnings: []string{"this version of chronoguard cannot read the card: " + err.Error()}, Arguments: jsontext.Value("{}")}
	}
	return c
}

// Title names the call in a few words that are safe to print.
func (c Card) Title() string { return short(c.Tool, 80) + " on " + short(c.Server, 60) }

func short(text string, n int) string { return plain.Line(plain.Clip(text, n)) }

// A Tone is how a line should stand out.
type Tone int

// The tones.
const (
	Plain Tone = iota
	Danger
	Good
	Quiet
	Heading // it says what the lines of a diff below it are about
)

// A Line is one line of a card. Its text is safe to print.
type Line struct {
	Label string
	Text  string
	Tone  Tone
}

// Limits say how much of a card to show. The zero value shows all.
type Limits struct {
	Value     int // bytes of one value
	Arguments int
	DiffLines int
}

// Brief is how much of a card fits a screen.
var Brief = Limits{Value: 200, Arguments: 12, DiffLines: 24}

func (l Limits) clip(text string) string {
	if l.Value > 0 {
		text = plain.Clip(text, l.Value)
	}
	return plain.Line(text)
}

// Facts returns the lines that say what the call is and whether it can be undone.
func (c Card) Facts() (lines []Line) {
	add := func(label, text string, tone Tone) {
		if text != "" {
			lines = append(lines, Line{label, short(text, 400), tone})
		}
	}
	if c.Production != "" {
		add("PRODUCTION", c.Production, Danger)
	} else {
		add("Env", c.Env, Plain)
	}
	add("Server", c.Server, Plain)
	add("Tool", c.Tool, Plain)
	add("Class", fmt.Sprintf("%s: %s", c.Class, c.Reason), map[classify.Class]Tone{classify.Destructive: Danger}[c.Class])
	add("Agent", c.Agent, Plain)
	add("Project", project.Abbreviated(c.Project), Plain)
	add("Rule", c.Rule, Plain)
	add("Held", c.Held, Plain)
	switch via := "can be undone via " + strings.Join(c.Inverses, ", "); {
	case c.Reversibility == compensate.Compensable && c.Verified:
		add("Undo", via+", checked against the state", Good)
	case c.Reversibility == compensate.Compensable:
		add("Undo", via+" (unverified)", Good)
	case c.Reversibility == compensate.Partial:
		add("Undo", "only in part, via "+strings.Join(c.Inverses, ", "), Danger)
	case c.Reversibility == compensate.Irreversible:
		add("Undo", "CANNOT be undone", Danger)
	case c.Reversibility == compensate.Unknown:
		add("Undo", "unknown: do not count on one", Danger)
	}
	for _, gap := range c.Gaps {
		add("Note", gap, Plain)
	}
	for _, warning := range c.Warnings {
		add("Warning", warning, Danger)
	}
	return lines
}

// ArgumentLines returns a line for each argument, as JSON.
func (c Card) ArgumentLines(limits Limits) (lines []Line) {
	hidden := 0
	gjson.ParseBytes(c.Arguments).ForEach(func(key, value gjson.Result) bool {
		if limits.Arguments > 0 && len(lines) >= limits.Arguments {
			hidden++
			return true
		}
		room := limits
		if c.Diff != "" && strings.Contains(value.Raw, `\n`) { // the diff shows such text better, and needs the lines
			room.Value = min(room.Value, 36)
		}
		lines = append(lines, Line{Text: limits.clip(key.Str) + ": " + room.clip(value.Raw)})
		return true
	})
	if hidden > 0 {
		lines = append(lines, Line{Text: "… [+" + plain.Count(hidden, "argument") + "]", Tone: Danger})
	}
	return lines
}

// Lines returns the whole card.
func (c Card) Lines(limits Limits) []Line {
	label := func(name string, lines []Line) []Line {
		if len(lines) > 0 {
			lines[0].Label = name
		}
		return lines
	}
	return slices.Concat(c.Facts(), label("Arguments", c.ArgumentLines(limits)), label("Change", DiffLines(c.Diff, limits)))
}

// Shortened reports whether the limits leave part of the card out.
func (c Card) Shortened(limits Limits) bool { return !slices.Equal(c.Lines(limits), c.Lines(Limits{})) }

// Text lays lines out without colour.
func Text(lines []Line) string {
	var b strings.Builder
	for _, line := range lines {
		fmt.Fprintf(&b, "%-11s%s\n", line.Label, line.Text)
	}
	return strings.TrimSuffix(b.String(), "\n")
}
