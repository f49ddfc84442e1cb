package undo

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/text/redact"
	"github.com/chronoguard/chronoguard/saga"
)

// Line returns a step's line of a report, safe to print.
func Line(step saga.Step) string {
	mark, _, _ := strings.Cut(step.String(), " ")
	outcome, detail := StatusInWords(step.Status), plain.Clip(redact.Text(step.Detail), DetailBytes)
	switch {
	case step.HadNothingToRestore():
		outcome = detail
	case detail != "":
		outcome += " (" + detail + ")"
	}
	return plain.Line(mark + " " + plain.Clip(step.Tool, 80) + ": " + outcome)
}

// DetailBytes leaves room to name what an undo has left.
const DetailBytes = 1000

// counts are the steps of a report by how their undo went.
type counts struct{ undone, nothingToRestore, partly, notUndone int }

func count(report saga.Report) (c counts) {
	for _, step := range report {
		switch {
		case step.HadNothingToRestore():
			c.nothingToRestore++
		case step.Status == saga.Compensated:
			c.undone++
		case step.Status == saga.PartlyUndone:
			c.partly++
		case step.Left():
			c.notUndone++
		}
	}
	return c
}

// Tally counts the steps that are undone and those that are not.
func Tally(report saga.Report) string {
	c := count(report)
	text := plain.Count(c.undone, "step") + " undone"
	if c.nothingToRestore > 0 {
		text += fmt.Sprintf(", %d had nothing to restore", c.nothingToRestore)
	}
	if c.partly > 0 {
		text += fmt.Sprintf(", %d PARTLY undone", c.partly)
	}
	if c.notUndone > 0 {
		text += fmt.Sprintf(", %d NOT undone", c.notUndone)
	}
	return text
}

// Summary says in one sentence where a rollback has left its saga.
func Summary(id string, report saga.Report) string {
	how := "was rolled back"
	switch left := report.Left(); {
	case left > 0 && count(report).undone == 0 && !slices.ContainsFunc(report, func(step saga.Step) bool { return step.Progress.InPart }):
		how = "was not rolled back"
	case left > 0:
		how += " in part"
	case len(report) > 0 && report[len(report)-1].Number > 1:
		how += fmt.Sprint(" to step ", report[len(report)-1].Number-1)
	}
	return fmt.Sprintf("Saga %s %s: %s.", id, how, Tally(report))
}

// Lines returns the steps, each after a line feed, in about limit bytes. If they
// do not all fit, those that were not undone are the ones shown.
func Lines(id string, report saga.Report, limit int) string {
	lines, shown, calls := make([]string, len(report)), 0, map[string]int{}
	for _, step := range report {
		calls[step.Tool]++
	}
	for _, left := range []bool{true, false} {
		for i, step := range report {
			if step.Left() == left && limit > 0 {
				lines[i], shown = "\n"+Line(step), shown+1
				if calls[step.Tool] > 1 && step.Subject != "" {
					lines[i] += " for " + plain.Line(plain.Clip(step.Subject, 100))
				}
				limit -= len(lines[i])
			}
		}
	}
	text := strings.Join(lines, "")
	if shown < len(report) {
		text += fmt.Sprintf("\n… and %d more: chronoguard saga show %s", len(report)-shown, id)
	}
	return text
}

// Line returns a redone step's line of a report, safe to print.
func (r Redone) Line() string {
	text := "✗ " + plain.Clip(r.Step.Tool, 80) + ": NOT redone"
	switch r.Status {
	case saga.Done:
		text = "✓ " + plain.Clip(r.Step.Tool, 80) + ": redone"
	case saga.PartlyUndone:
		text = "◐ " + plain.Clip(r.Step.Tool, 80) + ": PARTLY redone"
	}
	if r.NewStep != 0 {
		text += fmt.Sprintf(" as #%d", r.NewStep)
	}
	if r.Detail != "" {
		text += " (" + plain.Clip(r.Detail, DetailBytes) + ")"
	}
	return plain.Line(text)
}

// RedoTally counts the steps that are redone and those that are not.
func RedoTally(results []Redone) string {
	redone := 0
	for _, r := range results {
		if r.Status == saga.Done {
			redone++
		}
	}
	text := plain.Count(redone, "step") + " redone"
	if redone < len(results) {
		text += fmt.Sprintf(", %d NOT redone", len(results)-redone)
	}
	return text
}
