package dbimage

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/database"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
	"github.com/chronoguard/chronoguard/saga"
)

// An attempt is one try at an undo, or its preview. Both come to their words in the same way.
type attempt struct {
	*plan
	decider
	undo target.Undo
	step saga.Step
	now  state
	decision
	// hasBegun is set once the journal knows that the database may change.
	hasBegun bool
}

// laterRowsDidNotFit, as the Stage of a step's progress, lets a forced undo drop them.
const laterRowsDidNotFit = 1

// prepare reads the database, and decides. A step whose end was not seen ends here.
func (p *plan) prepare(ctx context.Context, content *Content, undo target.Undo) (a *attempt, err error) {
	a = &attempt{plan: new(*p), undo: undo, step: undo.Step}
	a.content = content
	a.dropsLaterRows = undo.Force && undo.Step.Progress.Stage == laterRowsDidNotFit
	if a.now, err = p.database.refresh(ctx, content); err != nil {
		return a, err
	}
	if a.earlier, err = a.earlierTry(); err != nil {
		return a, err
	}
	switch {
	case p.After == "" && a.earlier != nil:
		a.made = a.earlier.reversed()
	case p.After == "":
		a.Doubt = cmp.Or(p.Doubt, "nothing said when the call ended")
		a.made, err = a.close(content, a.now.Image)
	default:
		a.made, err = p.change(content)
	}
	if err != nil || a.NoUndo != "" {
		return a, err
	}
	if undo.FollowsKilledRedo {
		a.earlier = new(a.made.reversed())
	}
	a.decision, err = a.decide(a.now.Image)
	return a, err
}

func (a *attempt) earlierTry() (*change, error) {
	from, to, isBegun := strings.Cut(a.step.Progress.State, " ")
	if !isBegun {
		return nil, nil
	}
	earlier, err := (&plan{stored: stored{Before: ID(from), After: ID(to)}}).change(a.content)
	return &earlier, err
}

// obstacle returns why the decision is not carried out, or nil.
func (a *attempt) obstacle() error {
	switch {
	case !a.acts() || a.undo.Force:
		return nil
	case a.conflicts != nil:
		return database.Conflict(strings.Join(a.conflicts[:min(3, len(a.conflicts))], "; "))
	case a.Doubt != "" && a.earlier == nil:
		return database.Conflict(a.doubtInWords())
	case a.isRebuild() && a.now.Obstacle != "":
		return errors.New(a.title() + " would have to be rebuilt, and " + a.now.Obstacle)
	case a.isRebuild() && a.now.Flaw != "" && a.made.keepsDefinitions():
		return errors.New(a.title() + " would have to be rebuilt, and " + a.now.Flaw)
	case a.isRebuild() && a.database.Engine.Address() == a.Address:
		return a.unmakeable()
	}
	return nil
}

func (a *attempt) unmakeable() error {
	wanted, wantedErr := a.content.Definitions(a.to)
	present, presentErr := a.content.Definitions(a.from)
	for _, d := range Lacking(wanted, present) {
		if slices.Contains(a.to.Unmakeable, d.Title()) {
			return errors.New("this login may not make " + d.Title() + " again; give one that may with --database URL")
		}
	}
	return cmp.Or(wantedErr, presentErr)
}

// verdict returns the status and the words that a fault leads to. done says what has been put back.
func (a *attempt) verdict(fault error, done string) (saga.Status, string) {
	switch {
	case errors.As(fault, new(unforcible)):
		return saga.Conflict, fault.Error() + ", so it was left alone"
	case errors.As(fault, new(Irreplaceable)):
		return saga.Conflict, fault.Error() + ", so " + a.title() + " was left alone; --force fills the view anew, so first copy the rows if you need them"
	case errors.As(fault, new(database.Conflict)) && a.step.Progress.Stage == laterRowsDidNotFit && !a.dropsLaterRows:
		return saga.Conflict, fault.Error() + ", so it was left alone; from now on --force drops ALL rows that have been written since, and `redo` brings them back"
	case errors.As(fault, new(database.Conflict)) && !a.undo.Force && (a.conflicts != nil || a.Doubt != ""):
		return saga.Conflict, fault.Error() + ", so it was left alone; --force overwrites that, and `redo` brings it back"
	case errors.As(fault, new(database.Conflict)):
		return saga.Conflict, fault.Error() + ", so it was left alone"
	case errors.As(fault, new(database.Difference)):
		return saga.PartlyUndone, done + "; " + fault.Error()
	case fault != nil && a.After == "":
		return saga.NoCompensation, "what it did to " + a.title() + " is not known: " + fault.Error()
	case fault != nil && a.hasBegun:
		return saga.CompensationFailed, fault.Error() + "; the next undo goes on from there"
	case fault != nil:
		return saga.CompensationFailed, "nothing was changed: " + fault.Error()
	case a.NoUndo != "":
		return saga.NoCompensation, a.NoUndo
	}
	remarks := []string{done}
	if a.acts() && (a.conflicts != nil || a.Doubt != "") {
		remarks = append(remarks, "it overwrites what others may have written, which `redo` brings back")
	}
	if a.Loss != "" {
		return saga.PartlyUndone, joined(append(remarks, a.Loss))
	}
	return saga.Compensated, joined(remarks)
}

func joined(remarks []string) string {
	return strings.Join(slices.DeleteFunc(remarks, func(remark string) bool { return remark == "" }), "; ")
}

// settled returns the status of a step for which there is nothing to restore.
func (p *plan) settled() (status saga.Status, detail string, isSettled bool) {
	switch {
	case p.Before == "" && !p.Writes:
		return saga.Compensated, "there was no image of " + p.title(), true
	case p.NoUndo != "":
		return saga.NoCompensation, p.NoUndo, true
	case p.Before == p.After:
		return saga.Compensated, p.title() + " had nothing to restore", true
	}
	return "", "", false
}

// isAsFarAsItGoes reports whether an undo has put back all that it can, and has left something.
func isAsFarAsItGoes(step saga.Step) bool {
	return step.Status == saga.PartlyUndone && step.Progress.InPart
}

const alreadyBack = " is already as it was before"

func (p *plan) Forecast(ctx context.Context, undo target.Undo, assumed target.Assumed) (f target.Forecast, err error) {
	var isSettled bool
	if f.Status, f.Detail, isSettled = p.settled(); isSettled {
		return f, nil
	}
	if isAsFarAsItGoes(undo.Step) {
		return target.Forecast{Status: undo.Step.Status, Detail: undo.Step.Detail}, nil
	}
	leaves := target.Assumed{"image of " + p.database.Identity: {}}
	if _, followsOthers := assumed["image of "+p.database.Identity]; followsOthers && p.After != "" {
		f = p.forecastUnseen(ctx, undo)
	} else {
		err = p.database.with(ctx, func(content *Content) error {
			f = p.forecast(ctx, content, undo)
			return nil
		})
	}
	if f.Status == saga.Compensated || f.Status == saga.PartlyUndone {
		f.Leaves = leaves
	}
	return f, err
}

// forecastUnseen is for a step that other undos of the same database come before.
func (p *plan) forecastUnseen(ctx context.Context, undo target.Undo) (f target.Forecast) {
	var fault error
	if p.Doubt != "" && !undo.Force {
		fault = database.Conflict(p.doubtInWords())
	}
	f.Status, f.Detail = (&attempt{plan: p, undo: undo, decision: nothingToDo}).verdict(fault, target.NotCheckedYet)
	f.Diff = p.Show(ctx, target.Reversed).Diff
	return f
}

func (p *plan) forecast(ctx context.Context, content *Content, undo target.Undo) (f target.Forecast) {
	a, fault := p.prepare(ctx, content, undo)
	remark := ""
	if fault == nil && a.NoUndo == "" {
		f.Diff, fault = p.describe(content, a.decision.change)
		f.Replaces = ident.Digest(f.Diff)
		fault = cmp.Or(fault, a.obstacle())
		switch {
		case !a.acts():
			remark = p.title() + alreadyBack
		case a.isRebuild():
			remark = joined([]string{"others wait while " + p.title() + " is rebuilt", a.provisos(), a.sideEffects()})
		case fault == nil:
			remark = a.sideEffects()
			fault = p.database.Engine.ChangeRows(ctx, Job{From: a.from, To: a.to, Content: content, IsTrial: true, IsForced: undo.Force})
		}
	}
	f.Status, f.Detail = a.verdict(fault, remark)
	return f
}

// provisos says what only a rebuild itself can show, or returns "".
func (a *attempt) provisos() string {
	var provisos []string
	if a.hasLaterRows {
		provisos = append(provisos, "if later rows turn out not to fit, it stays as it is")
	}
	switch {
	case !a.from.HasFilledViews || !a.to.HasFilledViews:
	case a.undo.Force:
		provisos = append(provisos, "a materialized view that is out of date loses its rows for good")
	default:
		provisos = append(provisos, "if a materialized view turns out to be out of date, the database stays as it is")
	}
	return joined(provisos)
}

func (p *plan) Restore(ctx context.Context, undo target.Undo) (step saga.Step, err error) {
	step = undo.Step
	if status, detail, isSettled := p.settled(); isSettled {
		step.Status, step.Detail = status, detail
		step.Progress.Needless = true
		step.Progress.Unwatched = true
		return undo.Conclude(ctx, step), nil
	}
	if isAsFarAsItGoes(step) {
		return undo.Conclude(ctx, step), nil
	}
	err = p.database.with(ctx, func(content *Content) error {
		step = p.restore(ctx, content, undo)
		return nil
	})
	return step, err
}

func (p *plan) restore(ctx context.Context, content *Content, undo target.Undo) saga.Step {
	var a *attempt
	var done string
	fault := ErrMoved
	for try := 0; try < maxTries && errors.Is(fault, ErrMoved); try++ {
		if a != nil {
			undo.Step = a.step
		}
		if a, fault = p.prepare(ctx, content, undo); fault == nil && a.NoUndo == "" {
			done, fault = a.carryOut(ctx)
		}
	}
	step := a.step
	step.Status, step.Detail = a.verdict(fault, done)
	if step.Status == saga.Conflict && a.earlier == nil { // an engine that meets one leaves the data as it was
		step.Progress.State = ""
	}
	isMade := step.Status == saga.Compensated || step.Status == saga.PartlyUndone
	step.Progress.Needless = isMade && step.Progress.State == ""
	step.Progress.InPart = isMade && step.Progress.State != ""
	return undo.Conclude(ctx, step)
}

// carryOut returns what it has put back.
func (a *attempt) carryOut(ctx context.Context) (done string, err error) {
	if err := a.obstacle(); err != nil {
		return "", err
	}
	switch {
	case !a.acts() && a.earlier == nil:
		return a.title() + alreadyBack, nil
	case !a.acts():
		err = a.moveCounters(ctx)
		a.decision.change = *a.earlier
	case a.isRebuild():
		err = a.rebuild(ctx)
	default:
		if err = a.database.Engine.ChangeRows(ctx, a.job(ctx)); err == nil {
			err = a.moveCounters(ctx)
		}
	}
	if err != nil && !errors.As(err, new(database.Difference)) {
		return "", err
	}
	done = a.tally()
	if err := cmp.Or(err, a.verify(context.WithoutCancel(ctx))); err != nil {
		return done, err
	}
	return joined([]string{done + ", verified", a.sideEffects()}), nil
}

// sideEffects says what else a person should know of the decision, or returns "".
func (a *attempt) sideEffects() string {
	var effects []string
	if !a.isRebuild() && a.now.HasFilledViews {
		effects = append(effects, "materialized views are not refreshed")
	}
	if a.isRebuild() && a.to.HasFilledViews {
		effects = append(effects, "materialized views are filled anew")
	}
	if a.isRebuild() && len(a.now.signs.Sessions) > 0 {
		effects = append(effects, "a program that is connected may have to be restarted")
	}
	return joined(effects)
}

func (a *attempt) job(ctx context.Context) Job {
	return Job{From: a.from, To: a.to, Content: a.content, HasLaterRows: a.hasLaterRows, IsForced: a.undo.Force, Begin: func() error { return a.begin(ctx) }}
}

// begin keeps what the undo replaces, and tells the journal. A try that goes on with an earlier one keeps that one's images.
func (a *attempt) begin(ctx context.Context) error {
	if a.hasBegun {
		return nil
	}
	isHalfBuilt := a.step.Progress.State != "" && a.isRebuild() && !a.earlier.to.IsPart && a.conflicts == nil && !a.hasRowsOf(a.earlier.from)
	if !isHalfBuilt {
		from, fromErr := a.content.putImage(a.from)
		to, toErr := a.content.putImage(a.to)
		if err := cmp.Or(fromErr, toErr, a.database.Store.keep(a.Call, from, to)); err != nil {
			return err
		}
		a.step.Progress.State = string(from) + " " + string(to)
	}
	err := a.undo.Announce(ctx, &a.step, `{"tables":`+rawjson.Encode(a.touchesOf(a.decision.change))+`}`)
	a.hasBegun = err == nil
	return err
}

// hasRowsOf reports whether the tables that an earlier rebuild was to change are still as it found them.
func (a *attempt) hasRowsOf(found Image) bool {
	differing, _ := a.firstDifference(a.from, change{a.earlier.to, found}) // both have just been read
	return differing == ""
}

func (a *attempt) rebuild(ctx context.Context) error {
	engine, job := a.database.Engine, a.job(ctx)
	if a.to.IsMissing {
		if err := job.Begin(); err != nil {
			return err
		}
		return engine.Drop(ctx)
	}
	if a.from.IsMissing {
		empty, err := a.create(ctx)
		if err != nil {
			return err
		}
		job.From = empty
		a.earlier = new(a.decision.change)
	}
	job.Revise = func(now Image) (to Image, err error) {
		revised, err := a.decide(now)
		switch {
		case err != nil:
			return to, err
		case revised.conflicts != nil && !a.undo.Force:
			a.conflicts = revised.conflicts
			return to, a.obstacle()
		case !revised.isRebuild() && a.hasBegun:
			return now, nil
		case !revised.isRebuild():
			return to, ErrMoved
		}
		if !a.hasBegun {
			a.decision = revised
		}
		return revised.to, nil
	}
	err := engine.Rebuild(ctx, job)
	if errors.As(err, new(database.Conflict)) && (a.conflicts == nil || a.undo.Force) && !a.made.keepsDefinitions() {
		a.step.Progress.Stage = laterRowsDidNotFit
	}
	return err
}

// create makes a database that has been dropped, and returns its image.
func (a *attempt) create(ctx context.Context) (Image, error) {
	definitions, err := a.content.Definitions(a.to)
	if err != nil {
		return Image{}, err
	}
	if err := a.begin(ctx); err != nil {
		return Image{}, err
	}
	if err := a.database.Engine.Create(ctx, definitions); err != nil {
		return Image{}, err
	}
	empty, err := a.database.refresh(ctx, a.content)
	return empty.Image, err
}

// moveCounters fails only if one could not be moved forward, since it would then hand out numbers that rows have.
func (a *attempt) moveCounters(ctx context.Context) (fault error) {
	for _, name := range a.movedCounters() {
		from, to := a.from.Counters[name], a.to.Counters[name]
		err := a.database.Engine.MoveCounter(ctx, name, from, to)
		if err != nil && (to.IsAheadOf(from) || a.onlyMovesCounters) {
			fault = database.Difference("the counter of " + name + " is NOT put back (" + err.Error() + ")")
		} else if err != nil {
			slog.Warn("the counter of "+name+" stays where it is", "error", err)
		}
	}
	return fault
}

// verify takes a new image, and compares it with what the undo was to leave.
func (a *attempt) verify(ctx context.Context) error {
	after, err := a.database.refresh(ctx, a.content)
	if err != nil {
		return database.Difference("the result could not be read (" + err.Error() + ")")
	}
	var differing string
	if a.isRebuild() {
		differing, err = a.firstDifference(after.Image, a.decision.change)
	} else {
		differing, err = a.firstRowsNotBack(after.Image)
	}
	switch {
	case err != nil:
		return database.Difference("the result could not be read (" + err.Error() + ")")
	case differing != "":
		return database.Difference(differing + " is NOT quite as it was, or has been written to since")
	}
	return nil
}

func (a *attempt) firstRowsNotBack(now Image) (string, error) {
	for _, in := range a.to.Tables {
		table := now.Table(in.Name)
		if table.Tally() == in.Whole {
			continue
		}
		missing, _, err := a.content.difference(in, table)
		if err != nil || len(missing.Chunks) > 0 {
			return "the table " + in.Name, err
		}
	}
	return "", nil
}
