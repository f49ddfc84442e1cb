package undo

import (
	"context"

	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/text/redact"
)

// A Description is what the journal knows of one step's change. Its texts have no secrets.
type Description struct {
	// Diff is the change that the step made.
	Diff string
	// Replaced shows what a forced or merging undo found there, as a change from what it left.
	Replaced string
	// Gaps are what an undo would not restore.
	Gaps []string
	// Fault says why the rest is not known, or is "".
	Fault string
}

// Describe reads a step's plan. It does not reach the state.
func Describe(ctx context.Context, db *store.Store, targets *target.Pool, step store.Step) Description {
	plan, err := PlanOf(ctx, db, targets, step)
	if err != nil {
		return Description{Fault: redact.Text(err.Error())}
	}
	d := Description{Diff: plan.Show(ctx, target.Made).Diff}
	for _, gap := range plan.Facts().Gaps {
		d.Gaps = append(d.Gaps, redact.Text(gap))
	}
	if step.Progress.From == "" {
		return d
	}
	if reversed, err := plan.Reverse(ctx, step.Progress, ""); err == nil {
		d.Replaced = reversed.Show(ctx, target.Reversed).Diff
	}
	return d
}
