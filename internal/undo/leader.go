// Package undo takes steps back, for guards and commands alike. A [Selection]
// names the steps, a [Previewer] says what would become of them, a [Leader] runs
// the undo, and a [Redoer] takes that back.
//
// The steps may belong to several guards: one process leads, in global
// reverse order, and each step is undone where it ran.
package undo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/logging"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/saga"
)

// How long a guard has to take up an undo, and then to finish it.
const (
	ClaimTimeout  = 10 * time.Second
	finishTimeout = 2 * time.Minute
)

// announcementBytes is how much of a report is posted to Slack.
const announcementBytes = 2500

// A Guard is the guard that leads a rollback.
type Guard interface {
	// Lease returns the name of its lease.
	Lease() string
	// Undo undoes one of its own steps, or one whose guard has gone. An error
	// says why it cannot be done from there.
	Undo(ctx context.Context, step store.Step) (saga.Step, error)
}

// A Leader rolls sagas back.
type Leader struct {
	Home    *home.Home
	Targets *target.Pool
	Options saga.Options
	// Guard is nil for a command, which opens the targets again itself.
	Guard Guard
	// Done, if set, is told of each step as it has been dealt with.
	Done func(saga.Step)
	// Begun is set if the caller has already journalled the start of the rollback.
	Begun bool
}

func leaseName(id string) string { return "rollback " + id }

// Underway reports whether a process is rolling the saga back now.
func Underway(ctx context.Context, s *store.Store, id string) bool {
	return s.Alive(ctx, leaseName(id))
}

// Run makes the rollbacks as one undo, last step first. cause names who or what
// asked for it. If ctx ends first, the sagas are left for another process to finish.
func (l Leader) Run(ctx context.Context, cause auditlog.Entry, rollbacks ...store.Rollback) (saga.Report, error) {
	for _, rollback := range rollbacks { // every leader has them in the order of their ids, so none waits for another in a circle
		lease, err := l.awaitLease(ctx, rollback.Saga)
		if err != nil {
			return nil, err
		}
		defer lease.Release()
		var stop context.CancelFunc
		ctx, stop = lease.Term(ctx)
		defer stop()
	}
	chosen, err := l.begin(ctx, cause, rollbacks)
	if err != nil {
		return nil, err
	}
	report := l.undoAll(ctx, chosen)
	if l.Guard == nil { // a guard gives its agent the report itself
		Publish(l.Home, itemsOf(chosen, report))
	}
	if ctx.Err() != nil {
		return report, fmt.Errorf("it was interrupted; %s finishes it", commandFor(rollbacks))
	}
	for _, rollback := range rollbacks {
		if err := l.end(ctx, rollback.Saga, report); err != nil {
			return report, fmt.Errorf("%w; %s finishes it once the store is back", err, commandFor(rollbacks))
		}
	}
	return report, nil
}

func commandFor(rollbacks []store.Rollback) string {
	if len(rollbacks) > 1 || rollbacks[0].Chosen != nil {
		return "the same command"
	}
	return "`chronoguard undo " + rollbacks[0].Saga + "`"
}

func (l Leader) awaitLease(ctx context.Context, id string) (*store.Lease, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, finishTimeout, errors.New("another process is still rolling it back"))
	defer cancel()
	return l.Home.Store.Await(ctx, leaseName(id), 25*time.Millisecond)
}

// begin journals the start of the undo, and returns its steps in the order of their effects.
func (l Leader) begin(ctx context.Context, cause auditlog.Entry, rollbacks []store.Rollback) ([]store.Step, error) {
	var bySaga [][]store.Step
	for _, rollback := range rollbacks {
		if !l.Begun {
			if err := journal.New(l.Home).BeginRollback(ctx, rollback, cause); err != nil {
				return nil, err
			}
		}
		all, err := l.Home.Store.Steps(ctx, rollback.Saga)
		if err != nil {
			return nil, err
		}
		bySaga = append(bySaga, chosenSteps(all, rollback))
	}
	chosen := Interleave(bySaga)
	left := Selection{Steps: chosen}.Left()
	if len(left) == 0 {
		return chosen, nil
	}
	return chosen, l.Home.Store.AddUndo(ctx, l.Home.Machine(), store.Undo{Steps: IDs(left), Merged: l.Options.Merge})
}

func chosenSteps(all []store.Step, rollback store.Rollback) (chosen []store.Step) {
	for _, step := range all {
		if rollback.Chosen != nil && !slices.Contains(rollback.Chosen, step.ID) {
			continue
		}
		// A step that ends late moves to the end of its saga. The report keeps the numbers that the person saw.
		if at := slices.IndexFunc(rollback.Shown, func(shown store.Step) bool { return shown.ID == step.ID }); at >= 0 {
			step.Number = rollback.Shown[at].Number
		}
		chosen = append(chosen, step)
	}
	return chosen
}

func (l Leader) undoAll(ctx context.Context, chosen []store.Step) saga.Report {
	steps := make([]saga.Step, len(chosen))
	byID := map[int64]store.Step{}
	for i, step := range chosen {
		steps[i], byID[step.ID] = step.Step, step
	}
	jobs := newDispatcher(l.Home, l.Targets, "")
	heldBack := l.heldBackAmong(chosen)
	failures := callFailures{}
	undo := func(ctx context.Context, step saga.Step) saga.Step {
		var after saga.Step
		err := cmp.Or(heldBack(ctx, byID[step.ID]), failures.of(byID[step.ID]))
		if err == nil {
			after, err = l.undoOne(ctx, byID[step.ID], jobs)
		}
		if err != nil {
			after = l.markNotUndone(ctx, byID[step.ID], err)
		}
		if !errors.As(err, &heldBackError{}) {
			failures.note(byID[step.ID], after)
		}
		after.Number = step.Number
		if l.Done != nil {
			l.Done(after)
		}
		return after
	}
	report := saga.Rollback(ctx, steps, undo)
	var stillLeft []store.Step
	for _, step := range slices.Backward(report) {
		if step.Left() {
			stillLeft = append(stillLeft, byID[step.ID])
		}
	}
	heldBack = l.heldBackAmong(stillLeft)
	clear(failures)
	// Of steps that ran at the same time, the one that ended last need not have written last.
	for i, step := range report {
		wasInItsWay := func(other saga.Step) bool {
			isOfSameCall := byID[step.ID].Call == byID[other.ID].Call
			return other.Status == saga.Compensated && !isOfSameCall && ranTogether(byID[step.ID], byID[other.ID])
		}
		isHindered := step.Status == saga.Conflict || step.Status == saga.PartlyUndone
		if isHindered && ctx.Err() == nil && slices.ContainsFunc(report[i+1:], wasInItsWay) {
			report[i] = undo(ctx, step)
		}
	}
	return report
}

// A heldBackError says which other step of its call keeps a step from being undone.
type heldBackError struct{ error }

// heldBackAmong returns a function that gives a step's heldBackError, or nil. It looks at a call when it is first asked about one of its steps.
func (l Leader) heldBackAmong(chosen []store.Step) func(context.Context, store.Step) error {
	unchecked := map[string][]store.Step{}
	for _, step := range slices.Backward(Selection{Steps: chosen}.Left()) {
		unchecked[step.Call] = append(unchecked[step.Call], step)
	}
	reasons := map[int64]string{}
	previewer := Previewer{Home: l.Home, Targets: l.Targets, Options: l.Options}
	return func(ctx context.Context, step store.Step) error {
		maps.Copy(reasons, previewer.whyHeldBack(ctx, unchecked[step.Call], newJob(ForecastUndo, l.Options)))
		delete(unchecked, step.Call)
		if why := reasons[step.ID]; why != "" {
			return heldBackError{errors.New(why)}
		}
		return nil
	}
}

func ranTogether(a, b store.Step) bool {
	return a.Started.Before(b.Time()) && b.Started.Before(a.Time())
}

// end records where the undo has left one of its sagas.
func (l Leader) end(ctx context.Context, id string, whole saga.Report) error {
	steps, err := l.Home.Store.Steps(ctx, id)
	if err != nil {
		return err
	}
	ids := IDs(steps)
	report := slices.DeleteFunc(slices.Clone(whole), func(step saga.Step) bool { return !slices.Contains(ids, step.ID) })
	state := store.RolledBack
	if report.Left() > 0 {
		state = store.Incomplete
	} else if len(report) < len(steps) && slices.ContainsFunc(steps, store.Step.Left) {
		state = store.Committed
	}
	if err := journal.New(l.Home).EndRollback(ctx, id, state); err != nil {
		return err
	}
	summary := Summary(id, report)
	if len(report) < len(steps) {
		summary = "In saga " + id + ": " + Tally(report) + "."
	}
	return l.Home.Store.AnnounceRollback(ctx, id, summary+Lines(id, report, announcementBytes))
}

// undoOne has a step undone by whichever process can reach its target.
func (l Leader) undoOne(ctx context.Context, step store.Step, jobs *dispatcher) (saga.Step, error) {
	if step.Reversibility != compensate.Compensable && step.Status != saga.Running {
		return l.undoHere(ctx, step) // there is nothing to send, only a status to give
	}
	if isOurs := l.Guard != nil && step.Guard == l.Guard.Lease(); !isOurs {
		after, err := l.undoInItsGuard(ctx, step, jobs)
		if !errors.Is(err, errGone) {
			return after, err
		}
	}
	switch {
	case step.Machine != l.Home.Machine():
		return step.Step, errors.New("its guard has gone, and it ran on another machine; run `chronoguard undo " + step.Saga + "` there")
	case l.Guard != nil:
		return l.Guard.Undo(ctx, step)
	}
	return l.undoHere(ctx, step)
}

func (l Leader) undoInItsGuard(ctx context.Context, step store.Step, jobs *dispatcher) (saga.Step, error) {
	answer, err := jobs.askGuard(ctx, step, newJob(MakeUndo, l.Options))
	if err != nil {
		return step.Step, err
	}
	if answer.Error != "" {
		return step.Step, errors.New(answer.Error)
	}
	current, err := l.Home.Store.Step(context.WithoutCancel(ctx), step.ID)
	current.Detail = answer.Forecast.Detail // that of a step which has not ended is not stored
	return current.Step, err
}

func (l Leader) undoHere(ctx context.Context, step store.Step) (saga.Step, error) {
	reopened, err := l.Targets.Open(step.Target, step.Address)
	if err != nil {
		return step.Step, err
	}
	return Step(ctx, l.Home, reopened, step.ID, l.Options)
}

// markNotUndone records why nothing could be done about a step, and returns it as it then stands.
func (l Leader) markNotUndone(ctx context.Context, step store.Step, why error) saga.Step {
	if current, err := l.Home.Store.Step(ctx, step.ID); err == nil {
		step = current
	}
	if !step.Left() {
		return step.Step
	}
	step.Detail = "not undone: " + why.Error()
	switch {
	case step.Status == saga.Unknown || step.Status == saga.Running:
	case errors.As(why, &heldBackError{}):
		step.Status = saga.Conflict
	default:
		step.Status = saga.CompensationFailed
	}
	undoing := journal.New(l.Home).Undoing(step)
	if !errors.Is(why, errUnfinished) && step.Status != saga.Running { // or its guard may yet have the last word
		logging.WarnIf(undoing.Save(ctx, step.Step), "why a step was not undone could not be journalled")
	}
	undoing.LogEnd(step.Step)
	return step.Step
}
