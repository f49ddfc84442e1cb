package undo

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/saga"
)

// A call may have changed several targets, as a migration changes files and a database.
// To take back only one of those would leave a state that never was. So if one of its
// steps meets a conflict, the others are left alone too.

// ByCall groups steps by their calls, in the order of each call's first step.
func ByCall(steps []store.Step) (calls [][]store.Step) {
	places := map[string]int{}
	for _, step := range steps {
		place, isKnown := places[step.Call]
		if !isKnown {
			place = len(calls)
			places[step.Call] = place
			calls = append(calls, nil)
		}
		calls[place] = append(calls[place], step)
	}
	return calls
}

// holdsItsCallBack reports whether a step would fail now, though a later try may succeed.
// One that can never be undone does not keep the rest of its call from it.
func (f Forecast) holdsItsCallBack() bool {
	return !f.Acts() && f.Would != saga.Irreversible && f.Would != saga.NoCompensation
}

// asOne turns the forecasts of a call's steps into conflicts if one of them holds the others back. It reports whether it has.
func asOne(call []Forecast) bool {
	at := slices.IndexFunc(call, Forecast.holdsItsCallBack)
	if at < 0 || !slices.ContainsFunc(call, Forecast.Acts) {
		return false
	}
	for i, f := range call {
		if f.Acts() {
			why := goesWith(call[at].Step.ID)
			call[i] = Forecast{Step: f.Step, Would: saga.Conflict, Remark: "CONFLICT: " + why, heldBack: why}
		}
	}
	return true
}

// whyHeldBack has, by their ids, those steps of one call that would go through by themselves and have to be left alone.
func (p Previewer) whyHeldBack(ctx context.Context, call []store.Step, job Job) map[int64]string {
	reasons := map[int64]string{}
	if len(call) < 2 {
		return reasons
	}
	for _, f := range p.inTurn(ctx, call, job) {
		if f.heldBack != "" {
			reasons[f.Step.ID] = f.heldBack
		}
	}
	return reasons
}

func goesWith(id int64) string {
	return fmt.Sprintf("it goes together with #%d of the same call, which stands in the way", id)
}

// callFailures has, by call, a step whose undo has failed although its preview did not foresee that.
type callFailures map[string]int64

func (f callFailures) note(step store.Step, after saga.Step) {
	hasFailed := after.Status == saga.Conflict || after.Status == saga.CompensationFailed
	_, hasEarlierFailure := f[step.Call]
	if hasFailed && !hasEarlierFailure {
		f[step.Call] = step.ID
	}
}

// of returns the error that keeps a step from being undone, or nil.
func (f callFailures) of(step store.Step) error {
	if id, hasFailed := f[step.Call]; hasFailed {
		return heldBackError{errors.New(goesWith(id))}
	}
	return nil
}
