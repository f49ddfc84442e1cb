package hook

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/undo"
	"github.com/chronoguard/chronoguard/saga"
)

// This file puts an undo into a few lines for the chat.

// chatLines is about how many lines a preview or a report may take.
const chatLines = 30

func previewText(selection undo.Selection, forecasts []undo.Forecast) string {
	heading := "chronoguard would undo " + plain.Count(len(forecasts), "step") + ", last first:"
	if turn := selection.Saga; turn != nil && turn.Title != "" {
		heading = fmt.Sprintf("chronoguard would undo the turn “%s” of %s:", plain.Line(turn.Title), turn.Started.Format("Jan 2 15:04"))
	}
	lines := []string{heading}
	limits := approval.Limits{Value: 120, DiffLines: max(chatLines/max(len(forecasts), 1)-1, 1)}
	hidden := 0
	for _, f := range forecasts {
		// What would not come back is always shown.
		if f.Succeeds && (f.Diff == "" && len(forecasts) > 5 || len(lines) > chatLines) {
			hidden++
			continue
		}
		lines = append(lines, fmt.Sprintf("#%d %s %s", f.Step.ID, plain.Line(plain.Clip(f.Step.Tool, 40)), plain.Clip(journal.TouchedInBrief(f.Step), 100)))
		if !f.Succeeds || f.Diff == "" || strings.Contains(f.Remark, "NOT") {
			lines = append(lines, "   "+plain.Line(plain.Clip(f.Remark, 400)))
		}
		for _, line := range approval.DiffLines(f.Diff, limits) {
			lines = append(lines, "   "+line.Text)
		}
	}
	if hidden > 0 {
		lines = append(lines, "and "+plain.Count(hidden, "more step")+"; `chronoguard undo --dry-run` shows all")
	}
	return strings.Join(lines, "\n")
}

func reportText(report saga.Report) string {
	lines := []string{"chronoguard: " + undo.Tally(report) + "."}
	for _, step := range report {
		if step.Left() || len(report) <= chatLines && step.Status == saga.Compensated {
			lines = append(lines, fmt.Sprintf("#%d %s", step.ID, undo.Line(step)))
		}
	}
	if slices.ContainsFunc(report, func(step saga.Step) bool { return step.Progress.InPart || !step.Left() }) {
		lines = append(lines, "The model is told with your next prompt. `chronoguard redo` in a terminal takes this back.")
	}
	return strings.Join(lines, "\n")
}
