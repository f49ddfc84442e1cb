package folder

import (
	"cmp"
	"slices"

	"github.com/chronoguard/chronoguard/internal/clients"
	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
)

// This file is for an agent that has been given several folders to work in, and that tells of its edits only as it makes them.

// WithRoots returns a target for this folder and one for each of the others. A call gets a step on those that it may write to.
func (t *Target) WithRoots(others []string) (targets []target.Target) {
	roots := outermost(append([]string{t.Root}, others...))
	if len(roots) == 1 && roots[0] == t.Root {
		return []target.Target{t}
	}
	for _, root := range roots {
		one := new(*t)
		one.Root = root
		one.others = roots
		one.Read = func(call target.Call) (Intent, bool) {
			intent, isOurs := t.Read(call)
			return intent, isOurs && one.isConcerned(intent)
		}
		targets = append(targets, one)
	}
	return targets
}

// outermost leaves out each folder that the snapshots of another hold.
func outermost(roots []string) (kept []string) {
	for _, root := range roots {
		holdsIt := func(other string) bool {
			return other != root && project.Contains(other, root) && (snapshot.Rules{Root: other}).Check() == nil
		}
		if !slices.Contains(kept, root) && !slices.ContainsFunc(roots, holdsIt) {
			kept = append(kept, root)
		}
	}
	return kept
}

// isConcerned reports whether a call may write to this one of the folders. The first also answers for all that lies in none.
func (t *Target) isConcerned(intent Intent) bool {
	if intent.Command == "" && intent.Edits == nil {
		return true
	}
	paths, _ := t.placesOf(intent)
	if intent.Command != "" {
		paths = append(paths, files.Real(cmp.Or(intent.Dir, t.Dir)))
	}
	return slices.ContainsFunc(paths, func(real string) bool {
		return project.Contains(t.Root, real) || t.Root == t.others[0] && !isInAny(t.others, real)
	})
}

func isInAny(roots []string, real string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return project.Contains(root, real) })
}

// uncoveredEdit returns a file outside all folders that the agent has told of editing, and that no other step holds. It returns "" if there is none.
func (p *plan) uncoveredEdit(a *snapshot.Access, record snapshot.Record, works []target.Work) (string, error) {
	if works == nil || p.Others != nil && p.Others[0] != p.Root {
		return "", nil
	}
	beside, err := a.Beside(record)
	if err != nil {
		return "", err
	}
	held := map[string]bool{}
	for _, other := range beside {
		for _, c := range slices.Concat(other.Changes, other.Named) {
			held[snapshot.Abs(other.Root, c.Path)] = true
		}
	}
	for _, work := range works {
		c := coverage{resolver: resolver{}, dir: work.Dir}
		for _, name := range work.Paths {
			real := c.resolve(c.absolute(name), true)
			now := snapshot.Stat(real)
			isUntouched := now.Kind != snapshot.Absent && now.Stamp.Changed < work.Began.Add(-earlyWrites).UnixNano()
			isCovered := held[real] || project.Contains(p.Root, real) || isInAny(p.Others, real)
			if !isUntouched && !isCovered && clients.OwnFolderOf(real) == "" {
				return real, nil
			}
		}
	}
	return "", nil
}
