package paths

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/folder"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
	"github.com/chronoguard/chronoguard/internal/text/redact"
	"github.com/chronoguard/chronoguard/internal/undo"
	"github.com/chronoguard/chronoguard/saga"
)

const (
	restoreServer = store.RestoreKey
	restoreTool   = "restore"
)

// A Restore puts paths back as they were before some steps, and leaves the rest of those steps alone.
// What it changes is journalled as a new step, so it can be undone.
type Restore struct {
	Period
	Storage *folder.Storage
	Options saga.Options
	// Moment or FirstStep say how far back it goes. Without either, each path goes back before its last change.
	Moment    time.Time
	FirstStep int64

	// LeavesEarlier is 0 unless Plan goes back by one change of a turn that has made several. It is then the first of those.
	LeavesEarlier int64

	call  string
	plans []folder.PutBack
}

// Plan works the restore out. It returns an error if a path has no change to go back before.
func (r *Restore) Plan(ctx context.Context) (err error) {
	var all []folder.Chosen
	for _, path := range r.Paths {
		chosen, err := r.choose(ctx, path)
		if err != nil {
			return err
		}
		all = append(all, chosen)
	}
	r.call = "restore-" + ident.New()
	r.plans, err = r.Storage.PlanPutBack(ctx, all, r.Options, r.call)
	if err == nil && r.plans == nil {
		return errors.New("no step has a copy of that; `chronoguard log PATH` lists the steps on a path")
	}
	return err
}

func (r *Restore) choose(ctx context.Context, path string) (folder.Chosen, error) {
	period := r.Period
	period.Paths = []string{path}
	last, err := period.Last(ctx)
	if errors.Is(err, store.ErrNotFound) {
		return folder.Chosen{}, fmt.Errorf("no agent has changed %s, or that is undone; `chronoguard log PATH` lists the steps on a path", shown(path))
	}
	if err != nil {
		return folder.Chosen{}, err
	}
	if r.FirstStep != 0 || !r.Moment.IsZero() {
		return period.chosenSince(ctx, r.Moment, r.FirstStep, last)
	}
	// A change that has been restored already is passed over, so that each restore goes one further back.
	for {
		chosen, err := period.chosenSince(ctx, time.Time{}, last.ID, last)
		if err != nil {
			return chosen, err
		}
		net, err := r.Storage.NetDiff(ctx, chosen.Writes, period.Paths, path)
		if err != nil || net.Files != nil || !period.isRestoredSince(ctx, last) {
			r.noteEarlier(ctx, period, last)
			return chosen, err
		}
		if last, err = period.lastBefore(ctx, last.ID); errors.Is(err, store.ErrNotFound) {
			return chosen, nil
		} else if err != nil {
			return chosen, err
		}
	}
}

func (r *Restore) noteEarlier(ctx context.Context, period Period, last store.Step) {
	ofTurn, _ := period.Turn(ctx, last.Saga) // it is only for a hint
	if len(ofTurn) > 0 && ofTurn[0].ID < last.ID && (r.LeavesEarlier == 0 || ofTurn[0].ID < r.LeavesEarlier) {
		r.LeavesEarlier = ofTurn[0].ID
	}
}

func shown(path string) string { return project.Abbreviated(filepath.FromSlash(path)) }

// chosenSince takes a period of one path, whose newest step is last.
func (p Period) chosenSince(ctx context.Context, moment time.Time, first int64, last store.Step) (folder.Chosen, error) {
	steps, err := p.Since(ctx, moment, first)
	if err != nil {
		return folder.Chosen{}, err
	}
	path := p.Paths[0]
	writes, others, err := p.WithFiles(ctx, steps)
	switch {
	case err != nil:
	case steps == nil:
		err = fmt.Errorf("no agent has changed %s since then; its last change is #%d", shown(path), last.ID)
	case others != nil:
		err = fmt.Errorf("#%d (%s) has changed %s, and has no copy of it to restore from; try `chronoguard undo %[1]d`", others[0].ID, others[0].Tool, shown(path))
	}
	return folder.Chosen{Path: path, Writes: writes}, err
}

func (p Period) isRestoredSince(ctx context.Context, step store.Step) bool {
	steps, _ := p.Since(ctx, time.Time{}, step.ID) // they have just been read
	return slices.ContainsFunc(steps, store.Step.IsRestore)
}

// A Restored is what a restore does, or would do, in one folder.
type Restored struct {
	Root string
	// Status is compensated if all of its paths are back.
	Status       saga.Status
	Detail, Diff string
	// Replaces and Doubted are those of a preview's [target.Forecast].
	Replaces string
	Doubted  []string
	// NewStep is the id of the step that has put them back, or 0.
	NewStep int64
}

func (r *Restore) request() target.Undo {
	return target.Undo{Step: saga.Step{Server: restoreServer, Tool: restoreTool, Status: saga.Done}, Options: r.Options}
}

// Preview reads the present state, and changes nothing.
func (r *Restore) Preview(ctx context.Context) (all []Restored, err error) {
	for _, putBack := range r.plans {
		f, err := putBack.Plan.Forecast(ctx, r.request(), nil)
		if err != nil {
			return nil, err
		}
		all = append(all, Restored{Root: putBack.Root, Status: f.Status, Detail: redact.Text(f.Detail), Diff: f.Diff, Replaces: f.Replaces, Doubted: f.Doubted})
	}
	return all, nil
}

// Run makes the restore. After an error it returns what it has done so far.
func (r *Restore) Run(ctx context.Context, person string) (all []Restored, err error) {
	presence := r.Home.Store.NewPresence()
	defer presence.End()
	lease, err := presence.Take(ctx)
	if err != nil {
		return nil, err
	}
	scope := store.Scope{Name: r.call, Owner: lease, Title: restoreTool}
	log := journal.New(r.Home)
	defer undo.CommitOwn(ctx, r.Home, scope, person)
	for i, putBack := range r.plans {
		step := r.newStep(putBack, fmt.Sprint(r.call, "-", i), lease)
		restoring := log.Restoring(step, putBack.Plan, scope, person)
		request := r.request()
		request.Journal = restoring
		after, err := putBack.Plan.Restore(ctx, request)
		if err != nil {
			return all, err
		}
		newStep, err := restoring.End(context.WithoutCancel(ctx), after)
		all = append(all, Restored{Root: putBack.Root, Status: after.Status, Detail: redact.Text(after.Detail), NewStep: newStep})
		if newStep != 0 {
			undo.Publish(r.Home, []undo.Item{{Call: step.Call, Project: step.Project, Text: plain.Line("put back as it was earlier: " + journal.ResourcesOf(step))}})
		}
		if err != nil {
			return all, err
		}
	}
	return all, nil
}

func (r *Restore) newStep(putBack folder.PutBack, call, lease string) store.Step {
	return store.Step{
		Step: saga.Step{Server: restoreServer, Tool: restoreTool}, Call: call, Guard: lease,
		Target: folder.Kind, Address: putBack.Root, ServerKey: restoreServer, Project: project.Of(putBack.Root),
		Class: classify.Mutating, Arguments: string(auditlog.Summary(`{"paths":` + rawjson.Encode(r.Paths) + `}`)),
		Reversibility: compensate.Compensable, Resources: putBack.Plan.Facts().Touches, Started: time.Now(),
	}
}

// Line returns a restore's line of a report, safe to print.
func (r Restored) Line() string {
	outcome := "✗ NOT restored"
	switch r.Status {
	case saga.Compensated:
		outcome = "✓ Restored"
	case saga.PartlyUndone:
		outcome = "◐ PARTLY restored"
	}
	return plain.Line(outcome + ": " + plain.Clip(r.Detail, undo.DetailBytes))
}
