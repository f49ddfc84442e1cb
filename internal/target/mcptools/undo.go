package mcptools

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/saga"
)

// reach returns the way to the plan's server, and adds any doubt about that to the undo.
func (p *plan) reach(undo *target.Undo) (caller, error) {
	undo.Step.Plan = p.recipe
	if p.recipe.Reversibility() != compensate.Compensable { // there is nothing to send, only a status to give
		return caller{}, nil
	}
	if doubt := p.link.doubt(); doubt != "" && !undo.Force {
		if !p.recipe.ReadsState() { // nothing would show a wrong database
			return caller{}, errors.New(doubt)
		}
		undo.Doubt = doubt
	}
	return p.link.connect()
}

func (p *plan) Restore(ctx context.Context, undo target.Undo) (saga.Step, error) {
	server, err := p.reach(&undo)
	if err != nil {
		return undo.Step, err
	}
	server.beforeInverse = undo.Journal.LogInverse
	after := saga.Undo(ctx, undo.Step, candidJournal{undo.Journal, p}, server, undo.Options)
	after.Status, after.Detail = p.withLosses(after.Status, after.Detail)
	after.Plan = nil
	return after, nil
}

// losses says what of the call's effect stays after its inverses, or returns "".
func (p *plan) losses() string {
	if p.recipe.ReadsState() && p.recipe.After() == p.recipe.Before() { // it has had none
		return ""
	}
	return strings.Join(p.recipe.Losses(), "; ")
}

func (p *plan) withLosses(status saga.Status, detail string) (saga.Status, string) {
	if status != saga.Compensated || p.losses() == "" {
		return status, detail
	}
	remarks := strings.Split(strings.Replace(detail, ", verified", "", 1), "; ")
	remarks = slices.DeleteFunc(remarks, func(remark string) bool { return remark == "" || strings.Contains(p.losses(), remark) })
	return saga.PartlyUndone, strings.Join(append(remarks, "NOT undone: "+p.losses()), "; ")
}

// A candidJournal never stores a step with losses as undone, not even for a moment.
type candidJournal struct {
	target.Journal
	plan *plan
}

func (j candidJournal) Save(ctx context.Context, step saga.Step) error {
	step.Status, step.Detail = j.plan.withLosses(step.Status, step.Detail)
	return j.Journal.Save(ctx, step)
}

func (p *plan) Forecast(ctx context.Context, undo target.Undo, assumed target.Assumed) (target.Forecast, error) {
	if !p.recipe.ReadsState() { // so there is no need to start the server
		undo.Step.Plan = p.recipe
		return p.forecastOf(ctx, saga.Foresee(ctx, undo.Step, nil, "", undo.Options)), nil
	}
	state := assumed[p.textName()].Text
	if len(assumed) > 0 && state == "" {
		f := target.Forecast{Diff: p.Show(ctx, target.Reversed).Diff}
		f.Status, f.Detail = p.withLosses(saga.Compensated, target.NotCheckedYet)
		return f, nil
	}
	server, err := p.reach(&undo)
	if err != nil {
		return target.Forecast{}, err
	}
	return p.forecastOf(ctx, saga.Foresee(ctx, undo.Step, server, state, undo.Options)), nil
}

func (p *plan) forecastOf(ctx context.Context, f saga.Forecast) target.Forecast {
	forecast := target.Forecast{Status: f.Status, Detail: f.Detail, Replaces: ident.Digest(string(f.From))}
	forecast.Status, forecast.Detail = p.withLosses(f.Status, f.Detail)
	if f.Status != saga.Compensated {
		return forecast
	}
	if name := p.textName(); name != "" && f.To != "" {
		forecast.Leaves = target.Assumed{name: {Text: f.To}}
	}
	if f.From == f.To && p.recipe.ReadsState() {
		return forecast
	}
	forecast.Diff = p.describe(ctx, f.From, f.To)
	if _, err := p.Reverse(ctx, saga.Progress{From: f.From, To: f.To}, ""); err != nil {
		forecast.NoRedo = err.Error()
	}
	return forecast
}

// textName returns the name of the one text that the plan's state is, or "" if it is something else.
func (p *plan) textName() string {
	names := p.recipe.Touches()
	before := gjson.Parse(string(p.recipe.Before())).Type
	if len(names) != 1 || before != gjson.String && before != gjson.Null {
		return ""
	}
	return names[0]
}

func (p *plan) Reverse(ctx context.Context, progress saga.Progress, id string) (target.Plan, error) {
	if !p.recipe.ReadsState() {
		return nil, errors.New("its inverse is only declared, and the same call again would not bring the same thing back")
	}
	replaced, left := cmp.Or(progress.From, p.recipe.Own(ctx)), cmp.Or(progress.To, p.recipe.Before())
	if progress.Needless || replaced == left || replaced == "" {
		return nil, target.ErrNoChange
	}
	if _, err := p.recipe.Route(ctx, left, replaced); err != nil {
		return nil, err
	}
	return &plan{recipe: p.recipe.Between(ctx, replaced, left, id), link: p.link}, nil
}
