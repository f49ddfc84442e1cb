package remote

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
	"github.com/chronoguard/chronoguard/saga"
)

// A decision is what an undo does with each ref.
type decision struct {
	// actions lead from the present commits to the old ones.
	actions    []move
	conflicts  []string
	overwrites bool
}

func (p *plan) decide(ctx context.Context, undo target.Undo, assumed target.Assumed) (d decision, err error) {
	if p.Moves == nil {
		return d, nil
	}
	commits, err := p.look(ctx)
	if err != nil {
		return d, err
	}
	for _, m := range p.Moves {
		now := commits[m.Ref]
		if assumption, isAssumed := assumed[p.resource(m.Ref)]; isAssumed {
			now = strings.TrimPrefix(assumption.Exact, assumedCommit)
		}
		isAsLeft := p.IsChecked && now == m.After
		switch {
		case now == m.Before:
		case m.Before != "" && !p.has(ctx, m.Before) && !p.hasKept(ctx):
			d.conflicts = append(d.conflicts, p.title(m.Ref)+" needs commits that git no longer has")
		case undo.Unattended:
			d.conflicts = append(d.conflicts, p.title(m.Ref)+" is shared with others, so no automatic rollback touches it")
		case isAsLeft || undo.Force:
			d.overwrites = d.overwrites || !isAsLeft
			d.actions = append(d.actions, move{m.Ref, now, m.Before})
		default:
			d.conflicts = append(d.conflicts, p.title(m.Ref)+" may have someone else's push since; that is left alone, and --force overwrites it")
		}
	}
	if d.conflicts != nil {
		d.actions = nil
	}
	return d, nil
}

// assumedCommit starts what a forecast leaves for the next of the same preview.
const assumedCommit = "commit "

func (d decision) verdict() (saga.Status, string) {
	switch {
	case d.conflicts != nil:
		return saga.Conflict, strings.Join(d.conflicts, "; ")
	case d.actions == nil:
		return saga.Compensated, "the remote is as it was before"
	case d.overwrites:
		return saga.Compensated, "it overwrites later pushes, which `redo` brings back; " + stays
	}
	return saga.Compensated, stays
}

func (p *plan) Forecast(ctx context.Context, undo target.Undo, assumed target.Assumed) (f target.Forecast, err error) {
	if p.NoUndo != "" {
		return target.Forecast{Status: saga.NoCompensation, Detail: p.NoUndo}, nil
	}
	d, err := p.decide(ctx, undo, assumed)
	f.Status, f.Detail = d.verdict()
	f.Diff, f.Replaces, f.Leaves = p.describe(d.actions), ident.Digest(fmt.Sprint(d.actions)), target.Assumed{}
	for _, action := range d.actions {
		f.Leaves[p.resource(action.Ref)] = target.Assumption{Exact: assumedCommit + action.After}
	}
	return f, err
}

// undone is what the progress of a step keeps of its undo.
type undone struct {
	Moves []move `json:"moves"`
	Kept  string `json:"kept"`
}

func (p *plan) Restore(ctx context.Context, undo target.Undo) (saga.Step, error) {
	step := undo.Step
	if p.NoUndo != "" {
		step.Status, step.Detail = saga.NoCompensation, p.NoUndo
		return undo.Conclude(ctx, step), nil
	}
	d, err := p.decide(ctx, undo, nil)
	if err != nil {
		return step, err
	}
	step.Progress.Needless = d.actions == nil && step.Progress.State == ""
	if d.actions != nil {
		if err := p.prepare(ctx, d.actions, &step.Progress); err != nil {
			return undo.Step, err
		}
		if err := undo.Announce(ctx, &step, rawjson.Encode(map[string][]move{p.Remote: d.actions})); err != nil {
			return undo.Step, err
		}
		err = p.push(context.WithoutCancel(ctx), d.actions)
	}
	step.Status, step.Detail = d.verdict()
	for _, action := range slices.Backward(d.actions) {
		step.Detail = p.title(action.Ref) + " " + undo.Verb() + "; " + step.Detail
	}
	if err != nil {
		step.Status, step.Detail = saga.CompensationFailed, "the remote was NOT put back: "+err.Error()
	}
	return undo.Conclude(ctx, step), nil
}

// prepare sees to it that the old commits are here, and that those which the undo drops are kept.
func (p *plan) prepare(ctx context.Context, actions []move, progress *saga.Progress) error {
	record := undone{Moves: actions, Kept: "undo-" + ident.New()}
	if slices.ContainsFunc(actions, func(m move) bool { return m.After != "" && !p.has(ctx, m.After) }) {
		if err := p.unpack(ctx); err != nil {
			return err
		}
	}
	for _, action := range actions {
		if err := p.fetch(ctx, action.Ref, action.Before); err != nil {
			return err
		}
	}
	progress.State = rawjson.Encode(record)
	return p.keep(ctx, record.Kept, actions)
}

func (p *plan) Reverse(ctx context.Context, progress saga.Progress, id string) (target.Plan, error) {
	var record undone
	if progress.State == "" || progress.Needless {
		return nil, target.ErrNoChange
	}
	if err := rawjson.Decode(progress.State, &record); err != nil {
		return nil, err
	}
	back := &plan{store: p.store, stored: p.stored}
	back.Moves, back.Kept, back.IsChecked = record.Moves, record.Kept, true
	if id == "" {
		return back, nil
	}
	err := back.withKept(ctx, func(a *snapshot.Access, kept snapshot.Record) error {
		kept.Name, kept.Call = id, id
		return a.Save(kept, nil)
	})
	back.Call, back.Kept = id, id
	return back, err
}
