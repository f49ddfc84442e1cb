package folder

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/folder/gitstate"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
	"github.com/chronoguard/chronoguard/saga"
)

// closedRecord returns the plan's record with its changes. If the call never reported
// its end, they are looked for now, and are returned as a finding too.
func (p *plan) closedRecord(ctx context.Context, a *snapshot.Access) (snapshot.Record, *finding, error) {
	if p.composed != nil {
		return *p.composed, nil, nil
	}
	record, err := a.Record(p.Record)
	if err != nil {
		return record, nil, err
	}
	if record.Ended.IsZero() {
		found, err := p.findChanges(ctx, a, record, target.Result{Status: saga.Unknown, IsLate: true}, time.Now())
		if err != nil {
			return record, nil, err
		}
		return found.Record, found, nil
	}
	placeChangesOfFormatOne(&record)
	return record, nil, nil
}

// placeChangesOfFormatOne says which git folder each change to a repository is in. Format 1 knew only the project's own.
func placeChangesOfFormatOne(record *snapshot.Record) {
	if len(record.Git) == 0 || record.Git[0].Dir != "" {
		return
	}
	own := cmp.Or(pathFrom(record.Root, files.GitDirOf(record.Root)), ".git")
	record.GitFolder = commonFolderOf(own)
	for i, c := range record.Git {
		if record.Git[i].Dir = own; c.IsShared() {
			record.Git[i].Dir = record.GitFolder
		}
	}
}

func (p *plan) Forecast(ctx context.Context, undo target.Undo, assumed target.Assumed) (f target.Forecast, err error) {
	if !p.hasSnapshot() {
		return target.Forecast{Status: saga.NoCompensation, Detail: strings.Join(p.Facts().Gaps, "; ")}, nil
	}
	err = p.with(ctx, p.Root, func(a *snapshot.Access) error {
		record, _, err := p.closedRecord(ctx, a)
		if err != nil {
			return err
		}
		d, err := p.decide(ctx, a, record, undo, assumed)
		if err != nil {
			return err
		}
		f.Status, f.Detail = d.status(), d.detail("")
		if d.isUnchecked {
			f.Detail = strings.TrimPrefix(f.Detail+"; some of "+target.NotCheckedYet, "; ")
		}
		f.Diff, f.Leaves = describe(a, d.actions, d.moves, d.git), d.leaves()
		f.Remains, f.Doubted = d.remaining(), sortedKeys(d.doubted)
		f.Replaces = ident.Digest(fmt.Sprint(d.actions, d.moves, d.git))
		if !d.merges {
			return nil
		}
		return a.Flush() // the next forecast may start from a merged text
	})
	return f, err
}

func (p *plan) Restore(ctx context.Context, undo target.Undo) (saga.Step, error) {
	step := undo.Step
	if !p.hasSnapshot() {
		step.Status, step.Detail = saga.NoCompensation, strings.Join(p.Facts().Gaps, "; ")
		return undo.Conclude(ctx, step), nil
	}
	defer p.keepWithinLimit()
	err := p.with(ctx, p.Root, func(a *snapshot.Access) error {
		record, found, err := p.closedRecord(ctx, a)
		if found != nil {
			err = found.save()
		}
		if err != nil {
			return err
		}
		d, err := p.decide(ctx, a, record, undo, nil)
		if err == nil {
			step, err = d.carryOut(ctx)
		}
		return err
	})
	if err != nil {
		return undo.Step, err
	}
	return undo.Conclude(ctx, step), nil
}

// carryOut returns an error only if it has changed nothing.
func (d *decision) carryOut(ctx context.Context) (saga.Step, error) {
	step := d.Step
	step.Progress.Remains = d.remaining()
	step.Progress.Unwatched = (d.RunsProgram && howFarWatched(d.record) != "" || d.Stays != nil || d.Temporary != nil || d.record.LeftOut != nil) && hasNoChanges(d.record)
	if !d.acts() {
		step.Progress.Needless = step.Progress.State == ""
		step.Status, step.Detail = d.status(), d.detail("")
		return step, nil
	}
	if err := d.keepWhatIsReplaced(&step.Progress); err != nil {
		return step, err
	}
	summary := fmt.Sprintf(`{"folder":%s,"paths":%d,"git":%s}`, rawjson.Quote(d.Root), len(d.actions)+len(d.moves), rawjson.Encode(d.git.Lines()))
	if err := d.Announce(ctx, &step, summary); err != nil {
		return step, err
	}

	ctx = context.WithoutCancel(ctx)
	faults := d.restoreFiles(ctx)
	faults = append(faults, d.applyGit(ctx)...)
	d.forgetCachedSizes(ctx)
	if d.IsNewRoot {
		_ = os.Remove(d.Root) // it goes only if it is empty
	}
	if len(faults) > 0 {
		step.Status, step.Detail = saga.CompensationFailed, some(faults, "; ")
		return step, nil
	}
	step.Status, step.Detail = d.status(), d.detail(d.tally())
	return step, nil
}

// keepWhatIsReplaced records the actions before they are made, so that a redo can
// take them back. Those of an earlier try at the same undo stay in the record.
func (d *decision) keepWhatIsReplaced(progress *saga.Progress) error {
	record := snapshot.Record{Name: "undo-" + ident.New(), Call: d.Call, Root: d.Root, GitFolder: d.record.GitFolder, IsWatched: d.record.IsWatched, Began: time.Now()}
	if earlier, err := d.access.Record(progress.State); err == nil {
		record = earlier
		placeChangesOfFormatOne(&record)
	}
	replaced := map[string]int{}
	for i, c := range record.Changes {
		replaced[c.Path] = i
	}
	lastingNameOf := d.lastingNames()
	for _, action := range d.actions {
		if action.Twin != action.Path { // it says where the wanted file is, and a redo wants the one that is replaced
			action.Twin = lastingNameOf(action.Before)
		}
		at, isKnown := replaced[action.Path]
		switch {
		case !isKnown:
			record.Changes = append(record.Changes, action)
		case action.Before.HasContent(): // it may be newer than what the earlier try found
			record.Changes[at] = action
		}
	}
	snapshot.SortChanges(record.Changes)
	record.LeftOut = append(record.LeftOut, d.moves...)
	isMovedAgain := map[[2]string]bool{}
	for _, c := range d.git {
		isMovedAgain[[2]string{c.Dir, c.Name}] = true
	}
	record.Git = slices.DeleteFunc(record.Git, func(c gitstate.Change) bool { return isMovedAgain[[2]string{c.Dir, c.Name}] })
	record.Git = append(record.Git, d.git...)
	d.noteRepositories(&record)
	record.Ended = time.Now()

	progress.State = record.Name
	progress.Needless = false
	progress.InPart = true
	if d.overwrites || d.merges {
		progress.From = compensate.State(rawjson.Quote(record.Name))
	}
	return d.access.Save(record, nil)
}
