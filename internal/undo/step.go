package undo

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/saga"
)

// Step undoes one step on a target that this process can reach, and returns it as it then stands.
func Step(ctx context.Context, h *home.Home, on target.Loader, id int64, options saga.Options) (saga.Step, error) {
	step, err := h.Store.Step(ctx, id)
	if err != nil || !step.Left() {
		return step.Step, err
	}
	if step.Status == saga.Running && step.Guard != "" { // without a guard, word of its end may never come
		step.Detail = "not undone: it has not ended"
		return step.Step, nil
	}
	a, err := prepare(ctx, h.Store, on, step, options, company{})
	if err != nil {
		return step.Step, err
	}
	undoing := journal.New(h).Undoing(step)
	after, err := a.plan.Restore(ctx, target.Undo{Step: step.Step, Options: a.options, Contested: a.contested, Journal: undoing})
	if err != nil {
		return step.Step, err
	}
	undoing.LogEnd(after)
	return after, nil
}

// An attempt is a step's plan, with what the journal knows to stand in its way.
type attempt struct {
	plan    target.Plan
	options saga.Options
	// later has the ids of the later steps that wrote to the same data.
	later     []int64
	contested []string
}

// prepare loads a step's plan, and asks the journal about other steps.
func prepare(ctx context.Context, db *store.Store, on target.Loader, step store.Step, options saga.Options, known company) (attempt, error) {
	plan, err := loadPlan(ctx, db, on, step.ID)
	if err != nil {
		return attempt{}, err
	}
	a := attempt{plan: plan, options: options}
	facts := plan.Facts()
	if !facts.Verified {
		return a, nil
	}
	others, err := known.of(ctx, db, step)
	if err != nil {
		return attempt{}, err
	}
	others = slices.DeleteFunc(others, func(other store.Step) bool {
		return buildsOn(ctx, db, on, step, plan, other)
	})
	a.options.Doubt = cmp.Or(mayStillLand(ctx, db, step, facts), hiding(step, others))
	a.options.Obstacle = overwriting(step, others, facts.Foreseen)
	for _, other := range slices.Backward(others) {
		if isLater(other, step) && surelyShareData(step, other) {
			a.later = append(a.later, other.ID)
			if other.Started.After(step.Time()) && !other.IsRestore() { // a restore builds on nothing
				a.contested = append(a.contested, other.Resources.Names...)
			}
		}
	}
	return a, nil
}

func loadPlan(ctx context.Context, db *store.Store, on target.Loader, step int64) (target.Plan, error) {
	stored, err := db.Plan(ctx, step)
	if err != nil {
		return nil, err
	}
	return on.Load(stored)
}

// PlanOf returns a step's plan, for showing it.
func PlanOf(ctx context.Context, db *store.Store, targets *target.Pool, step store.Step) (target.Plan, error) {
	reopened, err := targets.Open(step.Target, step.Address)
	if err != nil {
		return nil, err
	}
	return loadPlan(ctx, db, reopened, step.ID)
}

// mayLandWithin is how long a call that was never answered is taken to be under way.
const mayLandWithin = time.Hour

// mayStillLand says so if the server may still be at work on a step that it never answered.
func mayStillLand(ctx context.Context, db *store.Store, step store.Step, facts target.Facts) string {
	if step.Status != saga.Unknown || time.Since(step.Started) > mayLandWithin {
		return ""
	}
	// A local server ends with its guard.
	if facts.Remote || db.Alive(ctx, step.Guard) {
		return "the server never answered, and may still do it"
	}
	return ""
}
