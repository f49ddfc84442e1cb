package database

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
	"github.com/chronoguard/chronoguard/saga"
)

// stored is what the journal keeps of a plan.
type stored struct {
	Version int `json:"version"`
	// Rows names the step's folder in the store.
	Rows string `json:"rows"`
	// NoUndo says why there is none. Otherwise Image is set once the call has been seen to end.
	NoUndo string `json:"noUndo,omitempty"`
	Image  *Image `json:"image,omitzero"`
}

type plan struct {
	*Target
	stored

	// The rest is known only until the call has been made.
	call    target.Call
	subject Subject
	impact  *Impact
	watch   Watch
	rows    Rows
	// changesNames is set if the call may give the server another search path.
	changesNames bool
}

func (p *plan) Encode() string { return rawjson.Encode(p.stored) }

func (p *plan) Facts() target.Facts {
	facts := target.Facts{Reversibility: compensate.Compensable, Verified: true, Foreseen: true, Serial: true, Remote: true}
	switch {
	case p.NoUndo != "":
		return target.Facts{Reversibility: compensate.Unknown, Serial: true, Gaps: []string{p.NoUndo}}
	case p.Image != nil:
		facts.Touches = p.touches()
		if p.Image.Loss != "" {
			facts.Reversibility, facts.InPart, facts.Gaps = compensate.Partial, true, []string{p.Image.Loss}
		}
		return facts
	case p.subject == nil:
		return target.Facts{Reversibility: compensate.Unknown, Gaps: []string{"its guard ended before it had stored the rows"}}
	case p.hasMissed.Load():
		facts.NeedsPerson = "the last write did not reach the database of --database"
		facts.Warnings = []string{facts.NeedsPerson + ", so this one may have no undo either"}
	case p.call.Class == classify.Destructive:
		facts.NeedsPerson = "it is destructive SQL, and others would miss the data until it is undone"
	}
	facts.Gaps = []string{p.subject.Limits()}
	return facts
}

func (p *plan) touches() target.Resources {
	touched := target.Resources{Known: true}
	for _, t := range p.Image.Tables {
		touched.Names = append(touched.Names, t.Name)
	}
	for _, o := range Differing(p.Image.Before, p.Image.After) {
		touched.Names = append(touched.Names, o.Relation)
	}
	slices.Sort(touched.Names)
	touched.Names = slices.Compact(touched.Names)
	return touched
}

func (p *plan) Show(ctx context.Context, side target.Side) target.View {
	view := target.View{Via: []string{"a copy of the rows"}}
	switch {
	case side == target.Foreseen && p.subject != nil:
		if p.impact == nil {
			p.impact = new(p.subject.Impact(ctx))
		}
		view.Diff = p.impact.String()
		view.Amount = p.impact.Rows()
		view.Outgrown = p.describeGrowth(view.Amount)
	case p.Image == nil || side == target.Foreseen:
	case side == target.Made:
		view.Diff = p.Image.String()
	default:
		view.Diff = p.Image.Reversed().String()
	}
	return view
}

// describeGrowth says so if far more rows are at stake than people have approved, and returns "" otherwise.
func (p *plan) describeGrowth(rows int64) string {
	const factor, slack = 2, 10
	if !p.call.IsApproved || rows <= factor*p.call.ApprovedAmount+slack {
		return ""
	}
	return fmt.Sprintf("it was approved for %s, and %d are at stake now, so it is asked again", plain.Count(p.call.ApprovedAmount, "row"), rows)
}

func (p *plan) Capture(ctx context.Context) {
	if p.NoUndo != "" {
		return
	}
	var err error
	p.rows = p.Store.rows(p.Rows)
	if p.watch, err = p.subject.Watch(ctx, p.rows); err != nil {
		p.NoUndo = "its tables could not be watched: " + err.Error()
	}
}

func (p *plan) Check(ctx context.Context, result target.Result) target.Effect {
	if p.changesNames && !result.NotSent {
		p.hasOwnPath.Store(true)
	}
	if p.watch == nil {
		return target.Effect{}
	}
	defer p.watch.End()
	if result.NotSent {
		return target.Effect{}
	}
	if result.MayStillRun || result.Status == saga.Unknown {
		p.NoUndo = "the server never answered, so what the call changed is not known"
		return target.Effect{}
	}
	image, err := p.watch.Finish(ctx, result.Status == saga.Done)
	p.hasMissed.Store(errors.Is(err, ErrElsewhere))
	if err != nil {
		p.NoUndo = err.Error()
		return target.Effect{Change: compensate.Unexplained}
	}
	p.Image = &image
	p.Store.keepWithinLimit(p.rows.written.Load())
	if image.IsEmpty() {
		return target.Effect{Change: compensate.Unchanged}
	}
	effect := target.Effect{Change: compensate.Explained, Counts: map[string]target.Counts{}}
	for _, t := range image.Tables {
		effect.Counts[t.Name] = target.Counts{Before: t.Old.Count, After: t.New.Count}
	}
	return effect
}

// settled returns the status of a step for which there is nothing to restore.
func (p *plan) settled() (status saga.Status, detail string, isSettled bool) {
	switch {
	case p.NoUndo != "" || p.Image == nil:
		return saga.NoCompensation, strings.Join(p.Facts().Gaps, "; "), true
	case p.Image.IsEmpty():
		return saga.Compensated, "it changed nothing", true
	}
	return "", "", false
}

// verdict returns the status that the result of a restore leads to.
func (p *plan) verdict(err error, done string) (saga.Status, string) {
	switch {
	case errors.As(err, new(Conflict)):
		return saga.Conflict, err.Error() + ", so it was left alone"
	case errors.As(err, new(Difference)):
		return saga.PartlyUndone, done + "; " + err.Error()
	case err != nil:
		return saga.CompensationFailed, "nothing was changed: " + err.Error()
	case p.Image.Loss != "":
		return saga.PartlyUndone, strings.TrimPrefix(done+"; ", "; ") + p.Image.Loss
	}
	return saga.Compensated, done
}

func (p *plan) Forecast(ctx context.Context, undo target.Undo, assumed target.Assumed) (f target.Forecast, err error) {
	var isSettled bool
	if f.Status, f.Detail, isSettled = p.settled(); isSettled {
		return f, nil
	}
	f.Diff = p.Image.Reversed().String()
	if len(assumed) > 0 {
		f.Status, f.Detail = p.verdict(nil, target.NotCheckedYet)
		return f, nil
	}
	if p.unreachable != nil {
		return f, p.unreachable
	}
	f.Status, f.Detail = p.verdict(p.Engine.Restore(ctx, *p.Image, p.Store.rows(p.Rows), Restore{IsTrial: true, Earlier: undo.Step.Progress.State}), "")
	return f, nil
}

func (p *plan) Restore(ctx context.Context, undo target.Undo) (saga.Step, error) {
	step := undo.Step
	status, detail, isSettled := p.settled()
	switch {
	case isSettled:
		step.Progress.Needless = true
	case p.unreachable != nil:
		return step, p.unreachable
	case !step.Progress.InPart:
		begin := func(token string) error {
			step.Progress.State = token
			return undo.Announce(ctx, &step, `{"tables":`+rawjson.Encode(p.touches().Names)+`}`)
		}
		err := p.Engine.Restore(ctx, *p.Image, p.Store.rows(p.Rows), Restore{Earlier: step.Progress.State, Begin: begin})
		step.Progress.InPart = err == nil || errors.As(err, new(Difference))
		status, detail = p.verdict(err, p.tally(undo.Verb()))
		if status == saga.Compensated {
			detail += ", verified"
		}
	case step.Status == saga.PartlyUndone: // all that it has was put back before
		status, detail = step.Status, step.Detail
	default:
		status, detail = p.verdict(nil, "")
	}
	if step.Status != saga.Unknown || status != saga.NoCompensation {
		step.Status = status
	}
	step.Detail = detail
	return undo.Conclude(ctx, step), nil
}

func (p *plan) tally(verb string) string {
	var rows int64
	for _, t := range p.Image.Tables {
		rows += max(t.Old.Count, t.New.Count)
	}
	if objects := len(Differing(p.Image.Before, p.Image.After)); objects > 0 {
		return countOf(rows) + " and " + plain.Count(objects, "definition") + " " + verb
	}
	return countOf(rows) + " " + verb
}

func (p *plan) Reverse(_ context.Context, progress saga.Progress, id string) (target.Plan, error) {
	if p.Image == nil || p.Image.IsEmpty() || progress.Needless {
		return nil, target.ErrNoChange
	}
	reversed := &plan{Target: p.Target, stored: stored{Version: 1, Rows: cmp.Or(id, p.Rows), Image: new(p.Image.Reversed())}}
	if id == "" {
		return reversed, nil
	}
	return reversed, p.Store.share(p.Rows, id)
}
