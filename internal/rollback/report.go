package rollback

import (
	"fmt"
	"strings"

	"github.com/chronoguard/chronoguard/internal/plain"
	"github.com/chronoguard/chronoguard/internal/redact"
	"github.com/chronoguard/chronoguard/saga"
)

// Line returns a step's line of a report, safe to print.
func Line(step saga.Step) string {
	step.Tool, step.Detail = plain.Clip(step.Tool, 80), plain.Clip(redact.Text(step.Detail), 300)
	return plain.Line(step.String())
}

// Summary says in one sentence how a rollback went.
func Summary(id string, report saga.Report) string {
	undone := 0
	for _, step := range report {
		if step.Status == saga.Compensated {
			undone++
		}
	}
	if left := report.Left(); left > 0 {
		return fmt.Sprintf("Saga %s was rolled back in part: %s undone, %d NOT undone.", id, plain.Count(undone, "step"), left)
	}
	return fmt.Sprintf("Saga %s was rolled back: %s undone.", id, plain.Count(undone, "step"))
}

// Describe returns the summary and the steps in about limit bytes. If they do
// not all fit, those that were not undone are the ones shown.
func Describe(id string, report saga.Report, limit int) string {
	lines, shown := make([]string, len(report)), 0
	for _, left := range []bool{true, false} {
		for i, step := range report {
			if step.Left() == left && limit > 0 {
				lines[i], shown = "\n"+Line(step), shown+1
				limit -= len(lines[i])
			}
		}
	}
	text := Summary(id, report) + strings.Join(lines, "")
	if shown < len(report) {
		text += fmt.Sprintf("\n… and %d more: chronoguard saga show %s", len(report)-shown, id)
	}
	return text
}
