package folder

import (
	"cmp"
	"path"
	"slices"

	"github.com/chronoguard/chronoguard/internal/target/folder/gitstate"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
)

// This file deals with the repositories that come or go as a whole.

// removalsOfMade returns the changes by which the repositories that the step made are removed, besides those in its record.
// git rewrites a repository's files even when it only reads, so one counts as unchanged if its refs and its index are.
func (d *decision) removalsOfMade() (changes []snapshot.Change, err error) {
	for _, made := range d.record.Made {
		if now, err := d.look(made.GitFolder); err != nil || now.Kind != snapshot.Folder {
			continue
		}
		state, err := d.gitState(made.GitFolder, true)
		isAsLeft := err == nil && len(gitstate.Diff(made.State, state)) == 0
		switch {
		case d.isBroughtBack(made.GitFolder):
			d.isUnchecked = true
		case !isAsLeft && d.Force:
			d.overwrites = true
		case !isAsLeft && !d.followsAKill():
			d.leave(made.GitFolder, changedSince)
			continue
		}
		if changes, err = d.appendStorage(changes, made.GitFolder, made.GitFolder); err != nil {
			return nil, err
		}
	}
	return changes, nil
}

// appendStorage adds, as made by the step, all that git keeps for itself in a folder of a git folder.
func (d *decision) appendStorage(changes []snapshot.Change, gitFolder, folder string) ([]snapshot.Change, error) {
	for _, at := range d.children(folder) {
		name := pathFrom(gitFolder, at)
		if name == "modules" || name == "worktrees" { // the git folders in them are made repositories of their own
			continue
		}
		now, err := d.look(at)
		if err != nil {
			return nil, err
		}
		if !gitstate.RoleOf(name).IsPlain() {
			changes = append(changes, snapshot.Change{Path: at, After: now})
		}
		if now.Kind == snapshot.Folder {
			if changes, err = d.appendStorage(changes, gitFolder, at); err != nil {
				return nil, err
			}
		}
	}
	return changes, nil
}

// keepRepositoriesWhole leaves all of a repository that came or went if any of it is left, since half of one is worse than none.
func (d *decision) keepRepositoriesWhole() {
	for _, parts := range d.wholeRepositories() {
		isPart := func(at string) bool {
			return slices.ContainsFunc(parts, func(part string) bool { return snapshot.Within(at, part) })
		}
		why := ""
		for _, reason := range sortedKeys(d.left) {
			if others := slices.DeleteFunc(slices.Clone(d.left[reason]), isPart); len(others) < len(d.left[reason]) {
				why = cmp.Or(why, reason)
				if d.left[reason] = others; len(others) == 0 {
					delete(d.left, reason)
				}
			}
		}
		if why == "" {
			continue
		}
		d.takeBack(func(action snapshot.Change) bool { return isPart(action.Path) })
		if why != mayBeYours && why != mayBeAPersons {
			why = "is a repository that has changed since"
		}
		d.leave(parts[0], why)
	}
}

// keepNewWorkTreeWhole does the same for a folder that the step made as a whole. Its conflict keeps the call's step on the repository from being undone too.
func (d *decision) keepNewWorkTreeWhole() {
	if !d.IsNewRoot || d.IsRedo || d.Force || d.followsAKill() {
		return
	}
	rules := snapshot.RulesFor(d.Root)
	stays := func(at string) bool {
		_, kind := rules.LeftOut(at)
		state, _ := d.willBe(at) // one that cannot be looked at counts as gone
		return state.Kind != snapshot.Absent && !isRemade(kind)
	}
	if len(d.left) > 0 || slices.ContainsFunc(d.children("."), stays) {
		d.takeBack(func(snapshot.Change) bool { return true })
		clear(d.left)
		d.leave(".", "is a work tree that has changed since")
	}
}

// wholeRepositories returns, for each repository that the step made or removed, its work tree and its git folder.
func (d *decision) wholeRepositories() (repositories [][]string) {
	isListed := map[string]bool{}
	add := func(workTree, gitFolder string) {
		if !isListed[gitFolder] {
			isListed[gitFolder] = true
			repositories = append(repositories, slices.DeleteFunc([]string{workTree, gitFolder}, func(at string) bool { return at == "" || at == "." }))
		}
	}
	for _, made := range d.record.Made {
		if d.cameOrWent(made.WorkTree) {
			add(made.WorkTree, made.GitFolder)
		}
		add("", made.GitFolder)
	}
	for _, c := range d.record.Changes {
		if path.Base(c.Path) == ".git" && c.Before.Kind != c.After.Kind && max(c.Before.Kind, c.After.Kind) == snapshot.Folder {
			if c.Before.Kind == snapshot.Absent && d.cameOrWent(path.Dir(c.Path)) {
				add(path.Dir(c.Path), c.Path)
			}
			add("", c.Path)
		}
	}
	return repositories
}

func (d *decision) cameOrWent(at string) bool {
	return slices.ContainsFunc(d.record.Changes, func(c snapshot.Change) bool { return c.Path == at && c.Before.Kind != c.After.Kind })
}

// noteRepositories lets the record of an undo know the repositories that it removes or brings back.
// So one that a redo has made is later judged by its refs and its index, like one that a step has made.
func (d *decision) noteRepositories(record *snapshot.Record) {
	for _, made := range d.record.Made {
		if state, err := d.gitState(made.GitFolder, true); err == nil {
			made.State = state
			record.Removed = append(record.Removed, made)
		}
	}
	for _, removed := range d.record.Removed {
		if !d.isMadeAgain(removed.GitFolder) {
			continue
		}
		record.Made = append(record.Made, removed)
		record.Changes = slices.DeleteFunc(record.Changes, func(c snapshot.Change) bool {
			return snapshot.Within(c.Path, removed.GitFolder) && !gitstate.RoleOf(pathFrom(removed.GitFolder, c.Path)).IsPlain()
		})
	}
}
