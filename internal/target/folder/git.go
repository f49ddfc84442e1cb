package folder

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"

	"github.com/chronoguard/chronoguard/internal/gitstate"
	"github.com/chronoguard/chronoguard/internal/snapshot"
)

// A repositoryState is what a snapshot has of the folder's own repository. It is empty if there is none.
type repositoryState struct {
	state gitstate.State
	index snapshot.Entry
	err   error
}

func (p *plan) repository() gitstate.Repository { return gitstate.Repository{Root: p.Root} }

// readRepository starts to read the repository beside a scan, and returns the function that waits for it.
func (p *plan) readRepository(ctx context.Context, a *snapshot.Access) func() repositoryState {
	var read repositoryState
	var reading sync.WaitGroup
	if p.repository().Exists() {
		reading.Go(func() {
			if read.index, read.err = a.Look(p.repository().IndexPath()); read.err == nil {
				read.state, read.err = p.repository().Read(ctx)
			}
		})
	}
	return func() repositoryState {
		reading.Wait()
		return read
	}
}

func (p *plan) gitChanges(ctx context.Context, a *snapshot.Access, before snapshot.Record, now repositoryState) (gitstate.Changes, error) {
	if before.Repository == nil || now.state == nil { // a repository that came or went is named as left out
		return nil, now.err
	}
	changes := gitstate.Diff(before.Repository, now.state)
	if before.Index.Digest == now.index.Digest {
		return changes, nil
	}
	old, err := p.staged(ctx, a, before.Index)
	if err != nil {
		return changes, err
	}
	staged, err := p.staged(ctx, a, now.index)
	if err != nil {
		return changes, err
	}
	return append(changes, gitstate.Diff(old, staged)...), nil
}

// staged lists a stored copy of the index.
func (p *plan) staged(ctx context.Context, a *snapshot.Access, index snapshot.Entry) (gitstate.State, error) {
	if index.Kind == snapshot.Absent {
		return nil, nil
	}
	copied, err := os.CreateTemp("", "chronoguard-index")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.Remove(copied.Name()) }()
	if err := errors.Join(a.Copy(copied, index), copied.Close()); err != nil {
		return nil, err
	}
	return p.repository().Staged(ctx, copied.Name())
}

// decideGit works out what to move back. If a branch or HEAD has moved on, the rest would not fit it, so nothing is.
func (d *decision) decideGit(ctx context.Context) {
	if len(d.record.Git) == 0 {
		return
	}
	now, err := d.repository().Now(ctx, d.record.Git)
	if err != nil {
		d.leave("the git repository", "could not be read: "+err.Error())
		return
	}
	hasMovedOn, hasLeftFiles := false, len(d.left)+len(d.record.LeftOut) > 0
	for _, c := range d.record.Git {
		value := now[c.Name]
		if assumed, isAssumed := strings.CutPrefix(d.assumed[d.gitName(c)].Exact, assumedValue); isAssumed {
			value = assumed
		}
		why := d.objectionToGit(value == c.After)
		switch {
		case value == c.Before:
		case c.IsNewStash() && hasLeftFiles && !d.Force:
			d.leave(c.Subject(), "may have the only copy of what was not put back")
		case why == "":
			d.git, d.overwrites = append(d.git, gitstate.Change{Name: c.Name, Before: value, After: c.Before}), d.overwrites || value != c.After
		default:
			d.leave(c.Subject(), why)
			hasMovedOn = hasMovedOn || !c.IsIndex()
		}
	}
	if hasMovedOn {
		d.git = nil
	}
}

func (d *decision) objectionToGit(isAsLeft bool) string {
	switch {
	case d.Force:
		return ""
	case !isAsLeft:
		return changedSince
	case d.Unattended:
		return mayBeAPersons
	case d.record.IsLate && !d.names("git"):
		return inDoubt
	}
	return ""
}

// gitName is the name of a ref among the assumptions of a preview.
func (d *decision) gitName(c gitstate.Change) string { return d.resource(".git") + "/" + c.Name }
