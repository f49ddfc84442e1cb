// Package targettest has the contract that every [target.Target] keeps, as a suite of tests.
//
// Each plan is encoded and loaded again between its stages, as the journal does with it.
package targettest

import (
	"errors"
	"fmt"
	"testing"

	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/saga"
)

// A Fixture is some state, and one write to it.
type Fixture struct {
	// Open returns a new target on the state, as another process would have.
	Open func() target.Target
	// Tool and Arguments are those of the write, and Write makes it.
	Tool, Arguments string
	Write           func()
	// Overwrite is someone else's later change to what the write has changed.
	Overwrite func()
	// Look describes the state. It must share no code with the target.
	Look func() string
}

// Must ends a fixture's test on an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A Suite says what a target can do besides what all must.
type Suite struct {
	// New returns fresh state for each test.
	New func(t *testing.T) Fixture
	// Forces is set if Force undoes a write over a later change. Otherwise that stays a conflict.
	Forces bool
	// EndsElsewhere is set if it takes a call that [target.Call.EndsElsewhere].
	EndsElsewhere bool
}

// Run runs the suite.
func (s Suite) Run(t *testing.T) {
	for name, test := range map[string]func(*trial){
		"an undo restores the state":            s.testUndo,
		"a write that was not sent has no undo": s.testNotSent,
		"a later change is a conflict":          s.testConflict,
		"a redo takes the undo back":            s.testRedo,
		"another process ends the write":        s.testEndsElsewhere,
	} {
		t.Run(name, func(t *testing.T) { test(s.newTrial(t)) })
	}
	t.Run("a kill at each point", s.testKills)
	t.Run("a journal that fails keeps the state", func(t *testing.T) { s.testJournalFails(s.newTrial(t)) })
}

func (Suite) testUndo(x *trial) {
	x.write()
	step := x.undo(done, saga.Options{}, saga.Compensated)
	x.hasState(x.before)
	if !x.journal.hasLogged {
		x.Error("the restore has no audit record")
	}
	if step.Progress.InDoubt {
		x.Error("the step is still in doubt")
	}
}

func (Suite) testNotSent(x *trial) {
	plan := x.capture(x.call())
	effect := plan.Check(x.Context(), target.Result{Status: saga.Failed, NotSent: true})
	if effect.Change == compensate.Explained || effect.Change == compensate.Unexplained {
		x.Errorf("a write that was not made has the change %v", effect.Change)
	}
	x.Write() // which would wait for anything that the capture had kept
	if x.Look() == x.before {
		x.Error("the state cannot be written after the capture was given up")
	}
}

func (s Suite) testConflict(x *trial) {
	x.write()
	x.Overwrite()
	theirs := x.Look()
	step := x.undo(done, saga.Options{}, saga.Conflict)
	x.hasState(theirs)
	if !s.Forces {
		x.undo(step, saga.Options{Force: true}, saga.Conflict)
		x.hasState(theirs)
		return
	}
	step = x.undo(step, saga.Options{Force: true}, saga.Compensated)
	x.hasState(x.before)
	x.redo(step)
	x.hasState(theirs) // so nothing that --force has overwritten is lost
}

func (Suite) testRedo(x *trial) {
	x.write()
	x.redo(x.undo(done, saga.Options{}, saga.Compensated))
	x.hasState(x.after)
	x.undo(done, saga.Options{}, saga.Compensated)
	x.hasState(x.before)
}

func (s Suite) testEndsElsewhere(x *trial) {
	call := x.call()
	call.EndsElsewhere = true
	if !s.EndsElsewhere {
		if x.Open().Plan(x.Context(), call) != nil {
			x.Error("the target takes a call that it cannot finish")
		}
		return
	}
	x.stored = x.capture(call).Encode()
	x.finish(x.load())
	x.undo(done, saga.Options{}, saga.Compensated)
	x.hasState(x.before)
}

// testKills ends an undo at each of its uses of the journal, just before and just after
// that takes effect. A second try has to complete it, and a redo to take it back.
func (s Suite) testKills(t *testing.T) {
	reached := map[string]bool{}
	for point, wasKilled := 1, true; wasKilled; point++ {
		wasKilled = false
		t.Run(fmt.Sprint("point ", point), func(t *testing.T) {
			x := s.newTrial(t)
			x.write()
			x.journal = &journal{saved: done, killAt: point}
			if wasKilled = x.restoreUntilKilled(); !wasKilled {
				return
			}
			step := x.journal.saved
			reached[x.situation(step)] = true
			if step.Left() {
				step = x.undo(step, saga.Options{}, saga.Compensated)
			}
			x.hasState(x.before)
			x.redo(step)
			x.hasState(x.after)
		})
	}
	for _, situation := range []string{"not begun", "announced", "restored but not concluded", "concluded"} {
		if !reached[situation] {
			t.Errorf("no kill has left the undo %s; they reached %v", situation, reached)
		}
	}
}

func (Suite) testJournalFails(x *trial) {
	x.write()
	step, err := x.load().Restore(x.Context(), target.Undo{Step: done, Journal: &journal{fault: errors.New("the disk is full")}})
	if err == nil && step.Status == saga.Compensated {
		x.Error("the step is called compensated")
	}
	x.hasState(x.after)
}
