package undo

import (
	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/saga"
)

// StatusLabel says whether a step can be undone, or its status where that says more.
func StatusLabel(step store.Step) (string, approval.Tone) {
	switch {
	case step.Status == saga.Running || step.Status == saga.Unknown || step.Status == saga.Conflict:
		return string(step.Status), approval.Danger
	case step.Status == saga.CompensationFailed:
		return "its undo failed", approval.Danger
	case step.Status == saga.Failed && !step.Left():
		return "failed", approval.Quiet
	case step.Status == saga.Failed:
		return "failed; " + journal.Undoability(step), approval.Danger
	case !step.Left():
		return journal.Undoability(step), approval.Quiet
	case journal.CanBeUndone(step) && step.Status != saga.PartlyUndone:
		return journal.Undoability(step), approval.Good
	}
	return journal.Undoability(step), approval.Danger
}
