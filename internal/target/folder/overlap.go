package folder

import (
	"path/filepath"
	"slices"
	"time"

	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/folder/gitstate"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
)

// Calls overlap, and so do their folders. The snapshots around one call then hold the changes
// of another. This file gives each such change to the step with the better claim, whichever ends first.

// A claim is how good a reason a step has to take a change for its own.
type claim int

const (
	ruledOut   claim = iota // it says all that it changes, and this is not among that
	possible                // the change came about while it ran
	likely                  // and it ran only briefly
	homeGround              // it works in a folder within the other step's, and the change is there
	named                   // it names the path
	askedFor                // the change is just what it asked for
)

// A rival is another step, or an undo, that ran beside this one.
type rival struct {
	snapshot.Record
	explainer explainer
	// byPath has the place of each of its changes, by the absolute path.
	byPath     map[string]int
	isNarrowed bool
}

func newRival(record snapshot.Record) *rival {
	r := &rival{Record: record, explainer: newExplainer(record.Account), byPath: map[string]int{}}
	for i, c := range record.Changes {
		r.byPath[snapshot.Abs(record.Root, c.Path)] = i
	}
	return r
}

// claimOf returns a step's claim to a change, which has its path as that step names it. otherRoot is the folder of its rival.
func claimOf(step snapshot.Record, e explainer, c snapshot.Change, otherRoot string) claim {
	isInner := step.Root != otherRoot && target.Within(filepath.ToSlash(step.Root), filepath.ToSlash(otherRoot))
	switch {
	case c.Trust == snapshot.Explained:
		return askedFor
	case e.explains(c) || namedFor(step.Named, c.Path) != nil:
		return named
	case e.IsComplete || step.Named != nil:
		return ruledOut
	case isInner && !snapshot.IsOutside(c.Path):
		return homeGround
	case step.IsBrief:
		return likely
	}
	return possible
}

// shareWithOthers settles, with the steps that ran beside this one, whose each change is.
func (f *finding) shareWithOthers() error {
	others, err := f.access.Beside(f.Record)
	if err != nil {
		return err
	}
	if !f.seesAll() && slices.ContainsFunc(others, f.ranBeside) {
		f.Notes = append(f.Notes, "it ran beside another command, and either step may hold changes of the other")
	}
	for _, other := range others {
		r := newRival(other)
		if other.Ended.IsZero() {
			f.shareWithRunning(r)
			continue
		}
		f.shareChanges(r)
		f.shareGitChanges(r)
		if r.isNarrowed {
			f.narrowed = append(f.narrowed, r.Record)
		}
	}
	return nil
}

func isNoChange(c snapshot.Change) bool { return c.Before.Equal(c.After) && !c.IsRelinked() }

func (f *finding) shareChanges(r *rival) {
	for i := range f.Changes {
		at, isShared := r.byPath[f.rules.Abs(f.Changes[i].Path)]
		if !isShared || r.Changes[at].After.Equal(f.Changes[i].Before) && r.Began.Before(f.Began) {
			continue
		}
		ours, theirs := &f.Changes[i], &r.Changes[at]
		ourClaim, theirClaim := claimOf(f.Record, f.spells[0].explainer, *ours, r.Root), claimOf(r.Record, r.explainer, *theirs, f.Root)
		isSame := ours.Before.Equal(theirs.Before) && ours.After.Equal(theirs.After)
		switch {
		case f.IsLate && !f.seesAll() || ourClaim < theirClaim || ourClaim == theirClaim && !isSame:
			*ours = withoutPartOf(*ours, *theirs, r.Began.Before(f.Began))
			if f.traced != nil {
				f.traced.reclaim(ours)
			}
		case ourClaim > theirClaim && r.Began.Before(f.Began):
			theirs.After, r.isNarrowed = ours.Before, true
		case ourClaim > theirClaim:
			theirs.After, r.isNarrowed = theirs.Before, true
		case ourClaim < named && r.Session != f.Session && ours.After.Kind != snapshot.Absent:
			// Either agent may have made it. Within one conversation, the undo of either step may take it back.
			ours.Trust, theirs.Trust, r.isNarrowed = snapshot.Doubtful, snapshot.Doubtful, true
		}
	}
	f.Changes, r.Changes = slices.DeleteFunc(f.Changes, isNoChange), slices.DeleteFunc(r.Changes, isNoChange)
}

// withoutPartOf returns what is left of a change once another step's change to the same path is taken out.
func withoutPartOf(c, theirs snapshot.Change, theyBeganFirst bool) snapshot.Change {
	switch {
	case theyBeganFirst || theirs.Before.Equal(c.Before):
		c.Before = theirs.After
	case theirs.After.Equal(c.After):
		c.After = theirs.Before
	}
	return c
}

func (f *finding) shareGitChanges(r *rival) {
	type identity struct{ dir, name, before, after string }
	places := map[identity]int{}
	for i, c := range r.Git {
		places[identity{snapshot.Abs(r.Root, c.Dir), c.Name, c.Before, c.After}] = i
	}
	taken := map[gitstate.Change]bool{}
	f.Git = slices.DeleteFunc(f.Git, func(ours gitstate.Change) bool {
		at, isShared := places[identity{f.rules.Abs(ours.Dir), ours.Name, ours.Before, ours.After}]
		if !isShared {
			return false
		}
		theirs := r.Git[at]
		weExplain := !ours.IsDoubtful && (f.seesAll() || f.spells[0].explainsRef(ours, true))
		theyExplain := !theirs.IsDoubtful && (r.IsWatched || r.explainer.explainsRef(theirs, true))
		taken[theirs] = weExplain && !theyExplain || theirs.IsDoubtful && !ours.IsDoubtful
		r.isNarrowed = r.isNarrowed || taken[theirs]
		return !taken[theirs] && !weExplain && !theirs.IsDoubtful
	})
	r.Git = slices.DeleteFunc(r.Git, func(c gitstate.Change) bool { return taken[c] })
}

// shareWithRunning leaves an edit that has not ended what it asks for. What a command that has not ended
// has the better claim to is only marked, since that command may never have been run.
func (f *finding) shareWithRunning(r *rival) {
	for i, c := range f.Changes {
		c.Path = pathFrom(r.Root, f.rules.Abs(c.Path))
		if snapshot.IsOutside(c.Path) || f.Named != nil || c.Trust == snapshot.Explained {
			continue
		}
		asked := namedFor(r.Named, c.Path)
		theirClaim := claimOf(r.Record, r.explainer, c, f.Root)
		switch {
		case asked != nil && asked.After.Kind == snapshot.File && asked.After.Digest == c.After.Digest:
			f.Changes[i].After = asked.Before
		case r.Named == nil && theirClaim >= homeGround && theirClaim > claimOf(f.Record, f.spells[0].explainer, f.Changes[i], r.Root):
			f.Changes[i].Trust = snapshot.Disputed
		}
	}
	f.Changes = slices.DeleteFunc(f.Changes, isNoChange)
	if theirGitFolder := pathFrom(f.Root, files.GitDirOf(r.Root)); r.Root != f.Root && r.Named == nil {
		theirBranch := f.branchesIn(f.after, f.GitFolder)[theirGitFolder]
		f.Git = slices.DeleteFunc(f.Git, func(c gitstate.Change) bool {
			return c.IsDoubtful && (c.Dir == theirGitFolder || theirBranch != "" && c.Branch() == theirBranch)
		})
	}
}

// ranBeside reports whether the other record is that of a command which cannot be told from this step's.
func (f *finding) ranBeside(other snapshot.Record) bool {
	if other.Root != f.Root || f.Named != nil || f.IsLate || f.Account.IsComplete || other.Account.IsComplete {
		return false
	}
	if other.Ended.IsZero() {
		return other.Named == nil && len(f.Changes) > 0 && other.Began.After(f.Began.Add(-time.Second)) // an older one may never have run
	}
	return slices.ContainsFunc(other.Changes, func(c snapshot.Change) bool { return c.Trust == snapshot.Observed })
}
