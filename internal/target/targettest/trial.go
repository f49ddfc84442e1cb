package targettest

import (
	"context"
	"runtime"
	"testing"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/saga"
)

var done = saga.Step{ID: 1, Status: saga.Done}

// A trial is one test's fixture, with what the journal would keep of its write.
type trial struct {
	*testing.T
	Fixture
	before, after string
	// stored is the plan, as it was last encoded.
	stored  string
	journal *journal
}

func (s Suite) newTrial(t *testing.T) *trial {
	x := &trial{T: t, Fixture: s.New(t)}
	x.before = x.Look()
	return x
}

func (x *trial) check(err error) {
	x.Helper()
	Must(x.T, err)
}

func (x *trial) hasState(want string) {
	x.Helper()
	if got := x.Look(); got != want {
		x.Fatalf("the state is\n%s\nin place of\n%s", got, want)
	}
}

func (x *trial) call() target.Call {
	return target.Call{ID: "call", Tool: x.Tool, Arguments: x.Arguments, Class: classify.Mutating}
}

func (x *trial) capture(call target.Call) target.Plan {
	x.Helper()
	plan := x.Open().Plan(x.Context(), call)
	if plan == nil {
		x.Fatal("the target does not take the call")
	}
	plan.Show(x.Context(), target.Foreseen)
	plan.Capture(x.Context())
	if facts := plan.Facts(); facts.Reversibility != compensate.Compensable || !facts.Verified {
		x.Fatalf("the plan has the facts %+v", facts)
	}
	x.hasState(x.before)
	return plan
}

// write takes the fixture's write through a plan, in one process.
func (x *trial) write() {
	x.Helper()
	x.finish(x.capture(x.call()))
}

func (x *trial) finish(plan target.Plan) {
	x.Helper()
	x.Write()
	plan.Check(x.Context(), target.Result{Status: saga.Done, Raw: "{}"})
	x.stored = plan.Encode()
	x.after = x.Look()
	if x.after == x.before {
		x.Fatal("the fixture's write changes nothing")
	}
}

func (x *trial) load() target.Plan {
	x.Helper()
	plan, err := x.Open().Load(x.stored)
	x.check(err)
	return plan
}

// undo previews an undo and then makes it. Both have to come to one status, and the preview to change nothing.
func (x *trial) undo(step saga.Step, options saga.Options, want saga.Status) saga.Step {
	x.Helper()
	return x.restore(x.load(), target.Undo{Step: step, Options: options}, want)
}

func (x *trial) restore(plan target.Plan, undo target.Undo, want saga.Status) saga.Step {
	x.Helper()
	state := x.Look()
	forecast, err := plan.Forecast(x.Context(), undo, nil)
	x.check(err)
	x.hasState(state)

	x.journal = &journal{saved: undo.Step}
	undo.Journal = x.journal
	step, err := plan.Restore(x.Context(), undo)
	x.check(err)
	if forecast.Status != want || step.Status != want || x.journal.saved.Status != want {
		x.Fatalf("want %s; the preview has %s (%s), the result %s (%s), and the journal %s",
			want, forecast.Status, forecast.Detail, step.Status, step.Detail, x.journal.saved.Status)
	}
	return step
}

// redo takes an undo back. The trial's plan is then that of the redo's own step.
func (x *trial) redo(undone saga.Step) {
	x.Helper()
	reversed, err := x.load().Reverse(x.Context(), undone.Progress, "")
	x.check(err)
	step := x.restore(reversed, target.Undo{Step: done, IsRedo: true}, saga.Compensated)
	again, err := reversed.Reverse(x.Context(), step.Progress, "redo")
	x.check(err)
	x.stored = again.Encode()
}

// restoreUntilKilled reports whether the journal's point was reached.
func (x *trial) restoreUntilKilled() bool {
	plan, wasKilled := x.load(), make(chan bool)
	go func() {
		hasReturned := false
		defer func() { wasKilled <- !hasReturned }()
		_, err := plan.Restore(x.Context(), target.Undo{Step: done, Journal: x.journal})
		hasReturned = true
		if err != nil {
			x.Error(err)
		}
	}()
	return <-wasKilled
}

// situation says how far a killed undo had come, and fails the test if the journal does not fit the state.
func (x *trial) situation(saved saga.Step) string {
	x.Helper()
	switch state := x.Look(); {
	case state == x.after && saved.Left() && !saved.Progress.InDoubt:
		return "not begun"
	case state == x.after && saved.Left():
		return "announced"
	case state == x.before && saved.Left() && saved.Progress.InDoubt && x.journal.hasLogged:
		return "restored but not concluded"
	case state == x.before && !saved.Left():
		return "concluded"
	}
	x.Fatalf("a kill has left the step %+v with the state\n%s", saved, x.Look())
	return ""
}

// A journal keeps one step in memory.
type journal struct {
	saved     saga.Step
	hasLogged bool
	// fault, if set, is the result of every use.
	fault error
	// killAt is the point at which the caller's goroutine ends, or 0. Each use has one before it and one after.
	killAt, points int
}

func (j *journal) use(effect func()) error {
	if j.fault != nil {
		return j.fault
	}
	j.passPoint()
	effect()
	j.passPoint()
	return nil
}

func (j *journal) passPoint() {
	j.points++
	if j.points == j.killAt {
		runtime.Goexit()
	}
}

func (j *journal) Save(_ context.Context, step saga.Step) error {
	return j.use(func() { j.saved = step })
}

func (j *journal) LogInverse(compensate.Call) error {
	return j.use(func() { j.hasLogged = true })
}
