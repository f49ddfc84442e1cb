package undo

import (
	"context"
	"fmt"
	"slices"

	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/saga"
)

// The state alone cannot show whose work it is. A file that is gone may have
// been moved by a later step, and one that is as a step left it may have been
// written anew by another. This file asks the journal.

// hiding returns a step of others that may have moved step's effect out of
// sight, so that a state which looks as it did before proves nothing.
func hiding(step store.Step, others []store.Step) string {
	for _, other := range others {
		if isLater(other, step) && mayShareData(step, other) {
			return "a later step, " + describe(other, step) + ", is not undone and may have moved its effect"
		}
	}
	return ""
}

// overwriting returns a step of others whose work the present state is, or may
// be, even if that state is just as step left it. foreseen says whether step's
// own change can be told from that of a step which ran at the same time.
func overwriting(step store.Step, others []store.Step, foreseen bool) string {
	for _, other := range others {
		concurrent := !step.Ended.IsZero() && other.Started.Before(step.Ended)
		switch {
		case concurrent && !foreseen && mayShareData(step, other):
			return "another step, " + describe(other, step) + ", ran at the same time, and nothing tells their changes apart"
		case !surelyShareData(step, other) || !isLater(other, step):
		case concurrent:
			return "another step, " + describe(other, step) + ", wrote to the same data at the same time"
		default:
			return "a later step, " + describe(other, step) + ", wrote to the same data and is not undone"
		}
	}
	return ""
}

// isLater reports whether other may have had its effect after step.
func isLater(other, step store.Step) bool {
	if other.Status == saga.Running {
		return true
	}
	if other.Ended.IsZero() || step.Ended.IsZero() {
		return other.ID > step.ID
	}
	return other.ID > step.ID || other.Ended.After(step.Ended)
}

func surelyShareData(step, other store.Step) bool {
	return step.Resources.Known && other.Resources.Known && mayShareData(step, other)
}

func mayShareData(step, other store.Step) bool {
	// Another variable or folder gives a server another key, but need not give it other data.
	sameServer := step.ServerKey == other.ServerKey || step.Server == other.Server
	if !step.Resources.Known || !other.Resources.Known {
		return sameServer
	}
	theirs := target.NewNameSet(other.Resources.Names)
	return slices.ContainsFunc(step.Resources.Names, func(ours string) bool {
		// The name of a file means the same on every server of a machine.
		sameMeaning := sameServer || plain.IsPath(ours)
		return sameMeaning && theirs.Overlaps(ours)
	})
}

func describe(other, step store.Step) string {
	text := fmt.Sprintf("#%d %s", other.ID, other.Tool)
	if other.Subject != "" {
		text += " " + plain.Clip(other.Subject, 50)
	}
	if other.Saga != step.Saga {
		text += fmt.Sprintf(" in the turn %s", other.Saga)
	}
	return text
}

// buildsOn reports whether step began with the state that other left, although other had not ended yet.
func buildsOn(ctx context.Context, db *store.Store, on target.Loader, step store.Step, plan target.Plan, other store.Step) bool {
	if other.ID > step.ID || other.Target != step.Target || !mayShareData(step, other) {
		return false
	}
	earlier, err := loadPlan(ctx, db, on, other.ID)
	if err != nil {
		return false
	}
	left := earlier.Show(ctx, target.Foreseen).To
	return left != "" && left == plan.Show(ctx, target.Foreseen).From
}
