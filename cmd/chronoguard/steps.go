package main

import (
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/approval/terminal"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/text/redact"
	"github.com/chronoguard/chronoguard/saga"
)

// This file prints steps, for log, saga show, undo and redo.

type stepRow struct {
	ID            int64                    `json:"id"`
	Saga          string                   `json:"saga"`
	Call          string                   `json:"call"`          // the steps of one call share it
	Step          int                      `json:"step,omitzero"` // its place in the saga
	Project       string                   `json:"project"`       // "" if it has none
	Server        string                   `json:"server"`
	Tool          string                   `json:"tool"`
	Class         classify.Class           `json:"class"`
	Status        saga.Status              `json:"status"`
	Would         saga.Status              `json:"would,omitempty"` // in a dry run
	Detail        string                   `json:"detail,omitempty"`
	DependsOn     []int64                  `json:"dependsOn,omitempty"`
	MayBeYours    []string                 `json:"mayBeYours,omitempty"` // in a dry run
	Reversibility compensate.Reversibility `json:"reversibility"`
	Undoable      bool                     `json:"undoable"`
	Agent         string                   `json:"agent,omitempty"`
	Env           string                   `json:"env,omitempty"`
	Redoes        int64                    `json:"redoes,omitzero"`
	Touches       []string                 `json:"touches,omitempty"`
	Started       time.Time                `json:"started"`
	Arguments     jsontext.Value           `json:"arguments"`
}

func rowOf(s store.Step) stepRow {
	row := stepRow{
		ID: s.ID, Saga: s.Saga, Call: s.Call, Step: s.Number, Project: s.Project, Server: s.Server, Tool: s.Tool, Class: s.Class, Status: s.Status,
		Detail: redact.Text(s.Detail), Reversibility: s.Reversibility, Undoable: journal.CanBeUndone(s),
		Agent: s.Agent, Env: s.Env, Redoes: s.Redoes, Started: s.Started.UTC(), Arguments: jsontext.Value(s.Arguments),
	}
	for _, name := range s.Resources.Names {
		row.Touches = append(row.Touches, redact.Text(name))
	}
	return row
}

// printStep prints a step under a label, with what there is to say about it and a diff.
func printStep(label string, step store.Step, remark, diff string, limits approval.Limits) {
	heading := fmt.Sprintf("%s  %s on %s%s: %s", step.Started.Format(time.TimeOnly), step.Tool, step.Server, otherProject(step), remark)
	fmt.Printf("\n%4s %s\n", label, plain.Line(heading))
	card := approval.Card{Arguments: jsontext.Value(journal.WithSizes(step.Arguments))}
	for _, line := range card.ArgumentLines(approval.Limits{Value: 100, Arguments: limits.Arguments}) {
		fmt.Println("    ", terminal.Paint(approval.Quiet, line.Text))
	}
	printDiff(diff, limits)
}

func printDiff(diff string, limits approval.Limits) {
	for _, line := range approval.DiffLines(diff, limits) {
		fmt.Println("    ", terminal.Paint(line.Tone, line.Text))
	}
}

func idOf(step int64) string { return fmt.Sprint("#", step) }

// otherProject names a step's project, unless the person stands in that or it has none.
func otherProject(step store.Step) string {
	if !project.IsKnown(step.Project) || step.Project == project.Here() {
		return ""
	}
	return " in " + project.Title(step.Project)
}
