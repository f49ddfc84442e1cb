package undo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/text/redact"
	"github.com/chronoguard/chronoguard/saga"
)

// A Forecast says what an undo or a redo would do with one step. Its texts have no secrets.
type Forecast struct {
	Step store.Step
	// Succeeds is set if the step would be undone, or redone. Would is the status that it would then have.
	Succeeds bool
	Would    saga.Status
	Remark   string
	Diff     string
	// Replaces differs between two forecasts if the state that would be replaced does.
	Replaces string
	// DependsOn has the ids of the later steps that stand in its way and were not chosen.
	DependsOn []int64
	// Doubted are the resources that would be left because their changes may be someone else's.
	Doubted []string
	// heldBack says why another step of its call keeps it from going through, or is "".
	heldBack string
}

// Acts reports whether all or some of the step would be undone, or redone.
func (f Forecast) Acts() bool { return f.Succeeds || f.Would == saga.PartlyUndone }

// DigestOf stands for all that some forecasts show, so that an undo can be made only if its preview still holds.
func DigestOf(forecasts []Forecast) string {
	var parts []string
	for _, f := range forecasts {
		parts = append(parts, fmt.Sprint(f.Step.ID, f.Succeeds, f.Would), f.Remark, f.Diff, f.Replaces)
	}
	return ident.Digest(parts...)
}

// A Previewer says what would become of steps, and changes nothing.
type Previewer struct {
	Home    *home.Home
	Targets *target.Pool
	Options saga.Options
}

// Undo reads the present state, and returns a forecast for each step that is left, last first.
func (p Previewer) Undo(ctx context.Context, s Selection) []Forecast {
	steps := s.Left()
	slices.Reverse(steps)
	return p.inTurn(ctx, steps, newJob(ForecastUndo, p.Options))
}

const cannotBeUndone = "CANNOT be undone: "

// fromJournal does not look at the present state, so it foresees no conflict.
func (p Previewer) fromJournal(ctx context.Context, step store.Step) Forecast {
	plan, err := PlanOf(ctx, p.Home.Store, p.Targets, step)
	if err != nil {
		return Forecast{Step: step, Would: saga.CompensationFailed, Remark: cannotBeUndone + redact.Text(err.Error())}
	}
	facts := plan.Facts()
	if facts.Reversibility != compensate.Compensable && !facts.InPart {
		f := Forecast{Step: step, Would: saga.NoCompensation}
		if facts.Reversibility == compensate.Irreversible {
			f.Would = saga.Irreversible
		}
		f.Remark = cannotBeUndone + redact.Text(cmp.Or(strings.Join(facts.Gaps, "; "), "its reversibility is "+string(facts.Reversibility)))
		return f
	}
	view := plan.Show(ctx, target.Reversed)
	remarks := append([]string{"undo via " + strings.Join(view.Via, ", ")}, facts.Gaps...)
	if _, err := plan.Reverse(ctx, saga.Progress{}, ""); err != nil && !errors.Is(err, target.ErrNoChange) {
		remarks = append(remarks, noRedo+err.Error())
	}
	return Forecast{Step: step, Succeeds: true, Would: saga.Compensated, Remark: redact.Text(strings.Join(remarks, "; ")), Diff: view.Diff}
}

const noRedo = "it cannot be redone, because "

// inTurn forecasts each step as if those before it in the list had been dealt with.
func (p Previewer) inTurn(ctx context.Context, steps []store.Step, job Job) (forecasts []Forecast) {
	run := preview{Previewer: p, jobs: newDispatcher(p.Home, p.Targets, ""), job: job, follows: map[int64]bool{}, assumed: assumptions{}}
	run.job.DealtWith = map[int64]saga.Names{}
	run.job.sinceFirst = stepsSinceFirst(ctx, p.Home.Store, p.Home.Machine(), steps)
	for _, step := range steps {
		run.follows[step.ID] = p.followsPreview(ctx, step)
		if !run.follows[step.ID] {
			run.job.NeedsText = append(run.job.NeedsText, step.Resources.Names...)
		}
	}
	for _, call := range ByCall(steps) {
		forecasts = append(forecasts, run.call(ctx, call)...)
	}
	return forecasts
}

// A preview is one pass over some steps, with the state that those so far would leave.
type preview struct {
	Previewer
	jobs    *dispatcher
	job     Job
	follows map[int64]bool // by step, [target.Facts.FollowsPreview]
	assumed assumptions
}

func (p *preview) call(ctx context.Context, steps []store.Step) (forecasts []Forecast) {
	if len(steps) == 1 {
		return []Forecast{p.step(ctx, steps[0])}
	}
	assumed, dealtWith := maps.Clone(p.assumed), maps.Clone(p.job.DealtWith)
	for _, step := range steps {
		forecasts = append(forecasts, p.step(ctx, step))
	}
	if asOne(forecasts) {
		p.assumed = assumed
		p.job.DealtWith = dealtWith
	}
	return forecasts
}

func (p *preview) step(ctx context.Context, step store.Step) Forecast {
	f := Forecast{Step: step, Succeeds: true}
	if p.job.Action == ForecastUndo {
		f = p.fromJournal(ctx, step)
	}
	var answer Answer
	if f.Succeeds {
		job := p.job
		job.Assumed = target.Assumed(p.assumed)
		if !p.follows[step.ID] {
			job.Assumed = job.Assumed.About(namesOf(step))
		}
		answer = p.jobs.run(ctx, step, job)
		f = f.with(answer, job.Action == ForecastRedo)
	}
	if f.Acts() {
		p.job.DealtWith[step.ID] = answer.Forecast.Remains
	}
	switch {
	case p.follows[step.ID] || len(answer.Forecast.Leaves) > 0:
		maps.Copy(p.assumed, answer.Forecast.Leaves)
	case f.Acts():
		p.assumed.forget(step)
	}
	return f
}

func (p Previewer) followsPreview(ctx context.Context, step store.Step) bool {
	plan, err := PlanOf(ctx, p.Home.Store, p.Targets, step)
	return err == nil && plan.Facts().FollowsPreview
}

// with corrects a forecast by what the present state shows.
func (f Forecast) with(answer Answer, isRedo bool) Forecast {
	seen := answer.Forecast
	f.Would, f.Diff, f.Replaces = seen.Status, seen.Diff, seen.Replaces
	f.Doubted = seen.Doubted
	f.Succeeds = answer.Error == "" && seen.Status == saga.Compensated
	switch {
	case answer.Error != "":
		f.Would, f.Remark = saga.CompensationFailed, "would FAIL: "+answer.Error
	case seen.Status == saga.Conflict || seen.Status == saga.Unknown:
		f.Remark, f.DependsOn = "CONFLICT: "+strings.Replace(seen.Detail, "it was left alone", "it would be left alone", 1), answer.Later
	case seen.Status == saga.PartlyUndone:
		f.Remark, f.DependsOn = "only IN PART: "+seen.Detail, answer.Later
	case seen.Status == saga.NoCompensation && !isRedo:
		f.Remark = cannotBeUndone + seen.Detail
	case !f.Succeeds:
		f.Remark = "would FAIL: " + seen.Detail
	case isRedo:
		f.Would, f.Remark = saga.Done, joinRemarks("redo", seen.Detail)
	case seen.Diff == "" && seen.NoRedo == "":
		f.Remark = cmp.Or(seen.Detail, f.Remark)
	case seen.NoRedo != "" && !strings.Contains(f.Remark, noRedo):
		f.Remark = joinRemarks(f.Remark, seen.Detail, noRedo+seen.NoRedo)
	default:
		f.Remark = joinRemarks(f.Remark, seen.Detail)
	}
	f.Remark = redact.Text(f.Remark)
	return f
}

func joinRemarks(remarks ...string) string {
	return strings.Join(slices.DeleteFunc(remarks, func(remark string) bool { return remark == "" }), "; ")
}

// Notes returns what a person should know about how the targets of steps are reached.
func (p Previewer) Notes(ctx context.Context, steps []store.Step) (notes []string) {
	for _, step := range steps {
		if step.Reversibility != compensate.Compensable || p.Home.Store.Alive(ctx, step.Guard) {
			continue
		}
		reopened, err := p.Targets.Open(step.Target, step.Address)
		if err == nil && reopened.Note() != "" && !slices.Contains(notes, reopened.Note()) {
			notes = append(notes, reopened.Note())
		}
	}
	return notes
}

// assumptions are the state that the steps of a preview leave, by resource.
type assumptions target.Assumed

// namesOf returns a step's resources. If they are not known, its whole target is one.
func namesOf(step store.Step) []string {
	if step.Resources.Known {
		return step.Resources.Names
	}
	return []string{string(step.Target) + " of " + step.ServerKey}
}

// forget notes that a step's resources will have changed in a way that is not known.
func (a assumptions) forget(step store.Step) {
	for name := range target.Assumed(a).About(namesOf(step)) {
		a[name] = target.Assumption{}
	}
	for _, name := range namesOf(step) {
		a[name] = target.Assumption{}
	}
}

// WithDependencies returns the ids of the forecast steps and of the later ones
// that stand in their way, in order. It returns nil if none stands in the way.
func WithDependencies(forecasts []Forecast) []int64 {
	var ids []int64
	for _, f := range forecasts {
		ids = append(append(ids, f.Step.ID), f.DependsOn...)
	}
	slices.Sort(ids)
	if ids = slices.Compact(ids); len(ids) == len(forecasts) {
		return nil
	}
	return ids
}
