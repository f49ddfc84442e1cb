package folder

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/gitstate"
	"github.com/chronoguard/chronoguard/internal/ident"
	"github.com/chronoguard/chronoguard/internal/plain"
	"github.com/chronoguard/chronoguard/internal/rawjson"
	"github.com/chronoguard/chronoguard/internal/snapshot"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/saga"
)

// closedRecord returns the plan's record with its changes. If the call never reported its end, they are looked for now.
func (p *plan) closedRecord(ctx context.Context, a *snapshot.Access) (record snapshot.Record, isNew bool, err error) {
	record, err = a.Record(p.Record)
	if err != nil || !record.Ended.IsZero() {
		return record, false, err
	}
	found, err := p.findChanges(ctx, a, record, target.Result{Status: saga.Unknown, IsLate: true})
	return found.Record, true, err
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
		f.Status, f.Detail = d.verdict("")
		f.Diff, f.Leaves = describe(a, d.actions, d.git), d.leaves()
		f.Replaces = ident.Digest(fmt.Sprint(d.actions, d.git))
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
		return step, undo.Journal.Save(ctx, step)
	}
	defer p.keepWithinLimit()
	err := p.with(ctx, p.Root, func(a *snapshot.Access) error {
		record, isNew, err := p.closedRecord(ctx, a)
		if err == nil && isNew {
			err = a.Save(record, nil)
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
	if err := undo.Journal.Save(context.WithoutCancel(ctx), step); err != nil {
		step.Detail += "; the journal could not record this: " + err.Error()
	}
	return step, nil
}

// carryOut returns an error only if it has changed nothing.
func (d *decision) carryOut(ctx context.Context) (saga.Step, error) {
	step := d.Step
	if len(d.actions)+len(d.git) == 0 {
		step.Progress.Needless, step.Progress.InDoubt = step.Progress.State == "", false
		step.Status, step.Detail = d.verdict("")
		return step, nil
	}
	if err := d.keepWhatIsReplaced(&step.Progress); err != nil {
		return step, err
	}
	if err := d.Journal.Save(ctx, step); err != nil {
		return step, err
	}
	summary := fmt.Sprintf(`{"folder":%s,"paths":%d,"git":%s}`, rawjson.Quote(d.Root), len(d.actions), rawjson.Encode(d.git.Lines()))
	if err := d.Journal.LogInverse(compensate.Call{Tool: "restore", Arguments: []byte(summary)}); err != nil {
		return step, err
	}

	faults := restore(d.access, d.Root, d.actions)
	if err := d.repository().Apply(context.WithoutCancel(ctx), d.git); err != nil {
		faults = append(faults, "the git repository was NOT put back: "+err.Error())
	}
	step.Progress.InDoubt = false
	if len(faults) > 0 {
		step.Status, step.Detail = saga.CompensationFailed, some(faults, "; ")
		return step, nil
	}
	step.Status, step.Detail = d.verdict(d.tally())
	return step, nil
}

// keepWhatIsReplaced records the actions before they are made, so that a redo can
// take them back. Those of an earlier try at the same undo stay in the record.
func (d *decision) keepWhatIsReplaced(progress *saga.Progress) error {
	record := snapshot.Record{Name: "undo-" + ident.New(), Call: d.Call, Root: d.Root, Began: time.Now()}
	if earlier, err := d.access.Record(progress.State); err == nil {
		record = earlier
	}
	replaced := map[string]int{}
	for i, c := range record.Changes {
		replaced[c.Path] = i
	}
	for _, action := range d.actions {
		at, isKnown := replaced[action.Path]
		switch {
		case !isKnown:
			record.Changes = append(record.Changes, action)
		case action.Before.HasContent(): // it may be newer than what the earlier try found
			record.Changes[at] = action
		}
	}
	snapshot.SortChanges(record.Changes)
	for _, c := range d.git {
		record.Git = append(slices.DeleteFunc(record.Git, func(earlier gitstate.Change) bool { return earlier.Name == c.Name }), c)
	}
	record.Ended = time.Now()

	progress.State, progress.InDoubt, progress.Needless, progress.InPart = record.Name, true, false, true
	if d.overwrites || d.merges {
		progress.From = compensate.State(rawjson.Quote(record.Name))
	}
	return d.access.Save(record, nil)
}

func (d *decision) tally() string {
	var parts []string
	if len(d.actions) > 0 {
		parts = append(parts, plain.Count(len(d.actions), "path"))
	}
	if len(d.git) > 0 {
		parts = append(parts, "the git repository")
	}
	return strings.Join(parts, " and ") + " " + d.Verb() + " from the snapshot"
}

// verdict returns the status that the decision leads to, and all that a person should know of it.
func (d *decision) verdict(done string) (saga.Status, string) {
	status := saga.Compensated
	var remarks []string
	for _, why := range slices.Sorted(maps.Keys(d.left)) {
		status, remarks = saga.Conflict, append(remarks, some(d.left[why], ", ")+" "+why)
	}
	switch {
	case status == saga.Conflict && d.Unattended:
		remarks = append(remarks, "`chronoguard undo` shows what it would put back")
	case status == saga.Conflict && !d.Force:
		remarks = append(remarks, "that is left alone, and --force overwrites it")
	case len(d.record.Changes)+len(d.record.Git) == 0:
		done = "it changed nothing that snapshots hold"
	case len(d.actions)+len(d.git) == 0 && status == saga.Compensated:
		done = "the folder is already as it was before"
	}
	if d.merges {
		remarks = append(remarks, "merged with the changes made since")
	}
	if d.overwrites {
		remarks = append(remarks, "it overwrites later changes, which `redo` brings back")
	}
	gaps, isLoss := gapsOf(d.record)
	for _, gap := range d.Gaps {
		gaps = append(gaps, "NOT put back: "+gap)
	}
	if d.Beyond != "" {
		gaps = append(gaps, "NOT undone: "+d.Beyond)
	}
	if status == saga.Compensated && (isLoss || d.Beyond != "") {
		status = saga.PartlyUndone
	}
	all := slices.Concat([]string{done}, remarks, gaps)
	return status, strings.Join(slices.DeleteFunc(all, func(remark string) bool { return remark == "" }), "; ")
}

// gapsOf names what a step changed that no snapshot holds. isLoss is set if a tool cannot simply make it again.
func gapsOf(record snapshot.Record) (gaps []string, isLoss bool) {
	var names []string
	for _, c := range record.LeftOut {
		kind := max(c.Before.Kind, c.After.Kind)
		names = append(names, fmt.Sprintf("%s (%s)", c.Path, kind))
		isLoss = isLoss || c.Before.Kind != snapshot.Absent && kind != snapshot.Dependencies && kind != snapshot.Special
	}
	if names != nil {
		gaps = []string{"NOT put back, since snapshots leave it out: " + some(names, ", ")}
	}
	return slices.Concat(gaps, record.Losses, record.Notes), isLoss || len(record.Losses) > 0
}

// some joins the first few of a list, and counts the rest.
func some(list []string, separator string) string {
	if len(list) <= mostNamed {
		return strings.Join(list, separator)
	}
	return fmt.Sprintf("%s and %d more", strings.Join(list[:mostNamed], separator), len(list)-mostNamed)
}
