package undo

import (
	"cmp"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/saga"
)

var statusWords = map[saga.Status]string{
	saga.Compensated: "undone", saga.PartlyUndone: "partly undone", saga.CompensationFailed: "its undo failed",
	saga.Irreversible: "cannot be undone", saga.NoCompensation: "no undo is known",
}

// StatusInWords returns what people read for a status. JSON and the audit log have the status itself.
func StatusInWords(status saga.Status) string { return cmp.Or(statusWords[status], string(status)) }

var stateWords = map[store.SagaState]string{store.RollingBack: "being undone", store.RolledBack: "undone", store.Incomplete: "partly undone"}

// StateInWords is StatusInWords for the state of a saga.
func StateInWords(state store.SagaState) string { return cmp.Or(stateWords[state], string(state)) }

// StatusLabel says whether a step can be undone, or its status where that says more.
func StatusLabel(step store.Step) (string, approval.Tone) {
	switch {
	case step.Status == saga.Running && step.Consent.Decision == string(approval.Asked):
		return "waits for you", approval.Plain
	case step.Status == saga.Running || step.Status == saga.Unknown || step.Status == saga.Conflict || step.Status == saga.CompensationFailed:
		return StatusInWords(step.Status), approval.Danger
	case step.Status == saga.Failed && strings.HasPrefix(step.Detail, "not run"):
		return "not run", approval.Quiet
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

// CallLabel is StatusLabel for all steps of one call. The one that needs the most attention speaks for them.
func CallLabel(steps []store.Step) (label string, tone approval.Tone) {
	urgency := map[approval.Tone]int{approval.Quiet: 1, approval.Good: 2, approval.Plain: 3, approval.Danger: 4}
	isUndone := func(step store.Step) bool { return step.Status == saga.Compensated && !step.HadNothingToRestore() }
	highest := 0
	for _, step := range steps {
		ownLabel, ownTone := StatusLabel(step)
		if urgency[ownTone] > highest || ownTone == tone && label == journal.NothingToRestore {
			label, tone, highest = ownLabel, ownTone, urgency[ownTone]
		}
	}
	if slices.ContainsFunc(steps, isUndone) && slices.ContainsFunc(steps, store.Step.Left) {
		return StatusInWords(saga.PartlyUndone), approval.Danger
	}
	return label, tone
}
