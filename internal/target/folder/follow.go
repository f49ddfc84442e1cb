package folder

import (
	"cmp"
	"slices"

	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
)

// An agent also works in other work trees of its repository. A call has a target, and so a step,
// for each of those that it writes to. elsewhere.go covers any other path outside the folder.

// WithOthers returns the targets of a call. It leaves this one out if the call writes only to others.
func (t *Target) WithOthers(call target.Call) (targets []target.Target) {
	intent, _ := t.Read(call)
	paths, newWorkTrees := t.placesOf(intent)
	var found []*Target
	isAlsoHere := false
	for _, real := range paths {
		other := t.otherFor(real, newWorkTrees)
		if other == nil {
			isAlsoHere = isAlsoHere || project.Contains(t.Root, real) || intent.OnlyEdits
		} else if !slices.ContainsFunc(found, func(known *Target) bool { return known.Root == other.Root }) {
			found = append(found, other)
		}
	}
	if found == nil {
		return []target.Target{t}
	}
	if isAlsoHere {
		found = append([]*Target{new(*t)}, found...)
	}
	var roots []string
	for _, one := range found {
		roots = append(roots, one.Root)
	}
	for i, one := range found {
		if i > 0 { // the trace goes to one step
			one.Watching = nil
		}
		one.others = roots
		targets = append(targets, one)
	}
	return targets
}

// placesOf returns the real paths that a call is known to write to, and the work trees that it adds.
func (t *Target) placesOf(intent Intent) (paths, newWorkTrees []string) {
	c := coverage{resolver: resolver{}, dir: t.Dir}
	for _, edit := range intent.Edits {
		paths = append(paths, c.resolve(c.absolute(edit.Path), true))
	}
	if intent.Command == "" {
		return paths, nil
	}
	reach := intent.reachFrom(c.absolute(cmp.Or(intent.Dir, ".")))
	for _, command := range reach.Git {
		paths = append(paths, c.resolve(command.Dir, true))
	}
	for _, named := range slices.Concat(reach.Writes, reach.Destroys) {
		paths = append(paths, c.resolve(named.Name, named.Follows))
	}
	for _, name := range reach.NewWorkTrees {
		real := c.resolve(name, true)
		if !isPattern(name) && snapshot.Stat(real).Kind == snapshot.Absent {
			newWorkTrees = append(newWorkTrees, real)
		}
	}
	return paths, newWorkTrees
}

// otherFor returns the target of a real path that lies in another work tree, or nil.
func (t *Target) otherFor(real string, newWorkTrees []string) *Target {
	if project.Contains(t.Root, real) && (snapshot.Rules{Root: t.Root}).Check() == nil {
		return nil
	}
	other := new(*t)
	at := slices.IndexFunc(newWorkTrees, func(root string) bool { return project.Contains(root, real) })
	switch workTree := files.RepositoryOf(real); {
	case at >= 0:
		other.Root = newWorkTrees[at]
		other.isNew = true
	case workTree != "" && workTree != t.Root && project.RepositoryOf(workTree) == project.RepositoryOf(t.Root):
		other.Root = workTree
		other.project = workTree
	default:
		return nil
	}
	return other
}
