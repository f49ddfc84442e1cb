package folder

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/gitstate"
	"github.com/chronoguard/chronoguard/internal/snapshot"
)

// This file decides what an undo does with the refs and indexes that a step changed, and does it.

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func values(m map[string]string) []string { return slices.Collect(maps.Values(m)) }

func (p *plan) repository(gitFolder string) gitstate.Repository {
	return gitstate.Repository{Dir: filepath.Join(p.Root, gitFolder)}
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
