package folder

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/target/folder/gitstate"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
)

// This file decides what an undo does with the refs and indexes that a step changed, and does it.

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func values(m map[string]string) []string { return slices.Collect(maps.Values(m)) }

func (p *plan) repository(gitFolder string) gitstate.Repository {
	return gitstate.Repository{Dir: p.abs(gitFolder)}
}

// refsOf is the resource that stands for the refs and the index in a git folder.
func (p *plan) refsOf(gitFolder string) string { return p.resource(gitFolder + "/refs") }

// gitState returns the refs and the index in a git folder, as the undos before this one leave them.
func (d *decision) gitState(gitFolder string, withIndex bool) (gitstate.State, error) {
	state, err := d.repository(gitFolder).Now(d.ctx, withIndex)
	if err != nil {
		return nil, err
	}
	for name, value := range d.assumedRefs(gitFolder) {
		state[name] = value
	}
	return state, nil
}

// isBroughtBack reports whether a git folder is not there yet, and an undo before this one of the same preview makes it.
func (d *decision) isBroughtBack(gitFolder string) bool {
	head, _ := d.look(gitFolder + "/HEAD")
	return head.Kind == snapshot.File && d.isAssumed(gitFolder+"/HEAD")
}

func (d *decision) decideGit() {
	groups := byRepository(d.record.Git)
	for _, common := range sortedKeys(groups) {
		actions, fits := d.decideRepository(common, groups[common])
		if fits {
			d.git = append(d.git, actions...)
			continue
		}
		for _, c := range groups[common] {
			d.remains[d.refsOf(c.Dir)] = true
			d.dropOperation(c.Dir)
		}
	}
}

// decideRepository works out what to move back. If a branch or HEAD has moved on, the rest would not fit it, and fits is false.
func (d *decision) decideRepository(common string, changes gitstate.Changes) (actions gitstate.Changes, fits bool) {
	states, err := d.statesFor(changes)
	if err != nil {
		d.leaveGit(common, "the git repository", "could not be read: "+err.Error())
		return nil, false
	}
	fits = !slices.ContainsFunc(sortedKeys(states), d.hasLeftOperation)
	hasLeftFiles := len(d.left) > 0 || hasLosses(d.record)
	for _, c := range changes {
		now := states[c.Dir][c.Name]
		why := d.objectionToGit(c, now == c.After)
		if why == "" && c.IsIdleBranch && !d.Force && d.willBeCheckedOut(common, c.Name, changes) {
			why = "has been checked out since"
		}
		switch {
		case now == c.Before:
		case c.IsStash() && c.Before == "" && hasLeftFiles && !d.Force:
			d.leaveGit(c.Dir, c.Subject(), "may have the only copy of what was not put back")
		case why == "":
			d.overwrites = d.overwrites || now != c.After
			actions = append(actions, gitstate.Change{Dir: c.Dir, Name: c.Name, Before: now, After: c.Before, Place: c.Place})
		default:
			d.leaveGit(c.Dir, c.Subject(), why)
			fits = fits && (c.IsIndex() || why == mayBeYours)
		}
	}
	actions = slices.DeleteFunc(slices.Clone(actions), func(c gitstate.Change) bool {
		other := states[c.Dir].InTheWayOf(c, actions)
		if other != "" {
			d.leaveGit(c.Dir, c.Subject(), "cannot be made while "+gitstate.Change{Name: other}.Subject()+" is there")
		}
		return other != ""
	})
	if lacking := d.lacking(common, actions); len(lacking) > 0 {
		d.leaveGit(common, lacking[0].Subject(), "needs objects that git no longer has")
		return nil, false
	}
	return actions, fits
}

// statesFor returns the present state of each git folder that has some of the changes.
func (d *decision) statesFor(changes gitstate.Changes) (map[string]gitstate.State, error) {
	states, needsIndex := map[string]gitstate.State{}, map[string]bool{}
	for _, c := range changes {
		needsIndex[c.Dir] = needsIndex[c.Dir] || c.IsIndex()
	}
	for folder, withIndex := range needsIndex {
		state, err := d.gitState(folder, withIndex)
		if d.isBroughtBack(folder) {
			d.isUnchecked = true
			state, err = gitstate.State{}, nil
			for _, c := range changes {
				state[c.Name] = c.After
			}
		}
		if err != nil {
			return nil, err
		}
		states[folder] = state
	}
	return states, nil
}

func (d *decision) leaveGit(gitFolder, subject, why string) {
	d.left[why] = append(d.left[why], subject)
	d.remains[d.refsOf(gitFolder)] = true
	if why == mayBeYours {
		d.doubted[d.refsOf(gitFolder)] = true
	}
}

func (d *decision) objectionToGit(c gitstate.Change, isAsLeft bool) string {
	isPicked := d.picked.Holds(d.refsOf(c.Dir)) || d.picked.Holds(d.resource(".git"))
	// Format 1 did not mark single changes.
	isDoubtful := c.IsDoubtful || d.record.IsLate && d.record.Released.IsZero() && !d.names("git")
	switch {
	case d.Force:
		return ""
	case isDoubtful && !isPicked:
		return mayBeYours
	case !isAsLeft:
		return changedSince
	case d.Unattended:
		return mayBeAPersons
	}
	return ""
}

// willBeCheckedOut reports whether a work tree will be on a branch once the step's changes are taken back, although it was not before the step.
func (d *decision) willBeCheckedOut(common, branch string, changes gitstate.Changes) bool {
	for _, folder := range append(d.children(common+"/worktrees"), common) {
		movesHead := slices.ContainsFunc(changes, func(c gitstate.Change) bool { return c.Dir == folder && c.Name == gitstate.Head })
		if state, _ := d.willBe(folder + "/HEAD"); state.Kind != snapshot.File || movesHead || d.isMadeAgain(folder) {
			continue
		}
		if _, isRead := d.heads[folder]; !isRead {
			head, _ := d.repository(folder).ReadHead(d.ctx) // then it is on no branch
			d.heads[folder] = cmp.Or(d.assumedRefs(folder)[gitstate.Head], head)
		}
		if gitstate.BranchOf(d.heads[folder]) == branch {
			return true
		}
	}
	return false
}

// isMadeAgain reports whether this undo puts back a folder that has gone.
func (d *decision) isMadeAgain(folder string) bool {
	return d.wanted[folder].Kind == snapshot.Folder && d.now[folder].Kind == snapshot.Absent
}

// lacking returns the actions whose objects are neither in the repository nor kept with a record.
func (d *decision) lacking(common string, actions gitstate.Changes) gitstate.Changes {
	if d.packFor(common) != nil || d.isUnchecked || d.isAssumed(common+"/objects") {
		return nil
	}
	lacking, _ := d.repository(common).Lacking(d.ctx, actions) // git checks again as it moves each ref
	return lacking
}

func (d *decision) packFor(common string) *snapshot.Entry {
	for _, pack := range d.record.Packs {
		if pack.Path == common && d.access.Has(pack.Before) {
			return &pack.Before
		}
	}
	return nil
}

func isOperationFile(gitFolder, at string) bool {
	return at != gitFolder && snapshot.Within(at, gitFolder) && gitstate.RoleOf(pathFrom(gitFolder, at)) == gitstate.Operation
}

// hasLeftOperation reports whether a merge or the like has gone on since the step, so that its files stay as they are.
func (d *decision) hasLeftOperation(gitFolder string) bool {
	return slices.ContainsFunc(d.left[changedSince], func(at string) bool { return isOperationFile(gitFolder, at) })
}

// dropOperation leaves the files of a merge or the like as they are, since the refs that go with them stay.
func (d *decision) dropOperation(gitFolder string) {
	d.takeBack(func(action snapshot.Change) bool { return isOperationFile(gitFolder, action.Path) })
}

// applyGit makes the decision's changes to refs and indexes, and returns what went wrong.
func (d *decision) applyGit(ctx context.Context) (faults []string) {
	groups := byRepository(d.git)
	for _, common := range sortedKeys(groups) {
		byFolder := map[string]gitstate.Changes{}
		for _, c := range groups[common] {
			byFolder[c.Dir] = append(byFolder[c.Dir], c)
		}
		err := d.unpack(ctx, common)
		for _, folder := range sortedKeys(byFolder) {
			if err == nil {
				err = d.repository(folder).Apply(ctx, byFolder[folder])
			}
		}
		if err != nil {
			faults = append(faults, fmt.Sprintf("the git repository %s was NOT put back: %v", strings.TrimSuffix(common, "/.git"), err))
		}
	}
	return faults
}

func (d *decision) unpack(ctx context.Context, common string) error {
	pack := d.packFor(common)
	if pack == nil {
		return nil
	}
	reader, writer := io.Pipe()
	defer func() { _ = reader.Close() }() // which ends the copying, if git has not read it all
	go func() { writer.CloseWithError(d.access.Copy(writer, *pack)) }()
	return d.repository(common).Unpack(ctx, reader)
}

// forgetCachedSizes makes git read the restored files again. If git has written one with other line ends, it would go by that size, and call the file modified.
func (d *decision) forgetCachedSizes(ctx context.Context) {
	gitFolder := files.GitDirOf(d.Root)
	if gitFolder == "" || !d.names("git") {
		return
	}
	var resized []string
	for _, action := range d.actions {
		if action.After.Kind == snapshot.File && action.After.Size != action.Before.Size {
			resized = append(resized, action.Path)
		}
	}
	_ = gitstate.Repository{Dir: gitFolder}.ForgetSizes(ctx, resized) // the state is right all the same
}
