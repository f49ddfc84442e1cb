package folder

import (
	"context"
	"crypto/sha1" //nolint:gosec // git names objects so
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/folder/gitstate"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
)

// Two snapshots show what changed, and not who changed it. This file sets apart the changes
// that may well be a person's: those that came about during a long call which does not explain them,
// and those to a file that someone else is working on.

const (
	// namedWithin is how long after its start a command that never reported its end is taken to have written a file that it names.
	namedWithin = time.Minute
	// Nothing waits for the word of an agent's tool, so it may come after the tool's first write. File times are coarse too.
	earlyWrites = time.Second
	lateWrites  = 100 * time.Millisecond
)

// A spell is a time during which the step was at work, with what it says of that work.
type spell struct {
	explainer
	// began and ended are zero if the spell takes in all of the step.
	began, ended time.Time
	isBrief      bool
	// seesAll is set if only the step's own changes are looked at.
	seesAll bool
}

func (s spell) includes(moment time.Time, early, late time.Duration) bool {
	return s.ended.IsZero() || moment.After(s.began.Add(-early)) && moment.Before(s.ended.Add(late))
}

// ownsAll reports whether whatever changes during the spell is taken for the step's.
func (s spell) ownsAll() bool { return s.seesAll || s.isBrief && !s.IsComplete }

// spellsOf returns when a step that has just ended was at work.
func (p *plan) spellsOf(ctx context.Context, record snapshot.Record, result target.Result) []spell {
	whole := spell{explainer: newExplainer(record.Account), isBrief: record.IsBrief}
	if record.IsLate && (!record.IsWatched || record.Hidden != "") {
		whole.began, whole.ended = record.Began, record.Began.Add(namedWithin)
	}
	spells := []spell{whole}
	for _, work := range result.Work {
		said := &plan{Storage: p.Storage, stored: stored{Root: p.Root}}
		newCoverage(ctx, said, work.Dir).examine(Intent{Command: work.Command, Paths: work.Paths}, classify.Mutating)
		// A command is read here after it has run, when its paths may lead elsewhere than they did.
		said.account.IsComplete = work.Command == "" && work.Paths != nil
		spells = append(spells, spell{explainer: newExplainer(said.account), began: work.Began, ended: work.Ended, isBrief: work.Ended.Sub(work.Began) <= target.BriefCall})
	}
	return spells
}

// doubtUnexplained marks the changes that may be a person's. To put back what has gone destroys nothing, so that is never in doubt.
func (f *finding) doubtUnexplained() {
	hasOwnContent := map[string]bool{}
	ownFiles := f.ownFiles()
	for i, c := range slices.Backward(f.Changes) {
		isNewFolder := c.Before.Kind == snapshot.Absent && c.After.Kind == snapshot.Folder
		switch {
		case c.Trust != snapshot.Observed:
		case c.After.Kind != snapshot.Absent && !ownFiles[identityOf(c.After)] && !f.isOwn(c) && (!isNewFolder || !hasOwnContent[c.Path]):
			f.Changes[i].Trust = snapshot.Doubtful
		default:
			hasOwnContent[path.Dir(c.Path)] = true
		}
	}
}

// ownFiles returns the files that are the step's under any name: those that it has moved, or has written to through a hard link.
func (f *finding) ownFiles() map[fileIdentity]bool {
	files := map[fileIdentity]bool{}
	for _, c := range f.Changes {
		switch {
		case c.After.HasOtherNames() && f.isOwn(c):
			files[identityOf(c.After)] = true
		case c.After.Kind == snapshot.Absent && c.Before.Stamp.Inode != 0 && f.spells[0].names(c.Path):
			files[identityOf(c.Before)] = true
		}
	}
	return files
}

func (f *finding) isOwn(c snapshot.Change) bool {
	isAnothersPlace := f.isInOtherWorkTree(c.Path)
	return slices.ContainsFunc(f.spells, func(s spell) bool {
		if !s.ended.IsZero() && !s.includes(f.timeOf(c), earlyWrites, lateWrites) {
			return false
		}
		mayBeAnothers := isAnothersPlace || s.ownsAll() && !s.seesAll && f.isBusy(c, s)
		return s.ownsAll() && !mayBeAnothers || s.explains(c) || f.isGitsWork(s.explainer, c)
	})
}

// timeOf returns when a path got its present state.
func (f *finding) timeOf(c snapshot.Change) time.Time {
	changed := snapshot.Stat(f.rules.Abs(c.Path)).Stamp.Changed
	if c.IsDatabase {
		changed = max(changed, snapshot.Stat(f.rules.Abs(c.Path+"-wal")).Stamp.Changed)
	}
	// What has been moved here with its folder keeps its own times.
	for folder := path.Dir(c.Path); changed < f.Began.UnixNano() && !snapshot.IsTop(folder); folder = path.Dir(folder) {
		changed = snapshot.Stat(f.rules.Abs(folder)).Stamp.Changed
	}
	return time.Unix(0, changed)
}

// isGitsWork reports whether a git command of the call accounts for a change to a path.
func (f *finding) isGitsWork(e explainer, c snapshot.Change) bool {
	if len(e.Git) == 0 {
		return false
	}
	if gitFolder := f.gitFolderOf(c.Path); gitFolder != "" {
		isNewRepository := !isGitFolder(f.before, gitFolder)
		part := gitHead
		if gitstate.RoleOf(pathFrom(gitFolder, c.Path)) == gitstate.Setting {
			part = gitSettings
		}
		return e.mayChange(gitFolder, part) || isNewRepository && (e.runsGit("worktree") || e.runsGit("submodule"))
	}
	workTree := files.RepositoryOf(filepath.Dir(f.rules.Abs(c.Path)))
	gitFolder := files.GitDirOf(workTree)
	if workTree == "" || gitFolder == "" || !e.mayChange(pathFrom(f.Root, gitFolder), gitFiles) {
		return false
	}
	if path.Base(c.Path) == ".git" { // the link of a submodule that has just been checked out
		return c.Before.Kind == snapshot.Absent
	}
	// git has written the file if that is just what git has staged, unless git got it from there.
	blob := f.stagedIn(gitFolder).BlobOf(pathFrom(workTree, f.rules.Abs(c.Path)))
	isAsStaged := c.After.HasContent() && blob != "" && blob == f.blobOf(c.After, len(blob))
	return isAsStaged && !wasTakenIn(e, c.After, gitFolder, blob) && !f.movedByOthers[pathFrom(f.Root, gitFolder)]
}

// wasTakenIn reports whether a file is older than git's copy of it, as one is that a person saves before the agent's `git add -A`.
func wasTakenIn(e explainer, file snapshot.Entry, gitFolder, blob string) bool {
	stored := snapshot.Stat(filepath.Join(files.GitCommonDir(gitFolder), "objects", blob[:2], blob[2:])).Stamp.Modified
	// A merge stores its result and writes it out within one tick of the clock.
	merges := slices.ContainsFunc([]string{"merge", "rebase", "pull", "cherry-pick", "revert", "am", "stash"}, e.runsGit)
	return stored > file.Stamp.Modified || stored == file.Stamp.Modified && !merges
}

func (f *finding) stagedIn(gitFolder string) gitstate.State {
	if _, isRead := f.staged[gitFolder]; !isRead {
		repository := gitstate.Repository{Dir: gitFolder}
		f.staged[gitFolder], _ = repository.Staged(f.ctx, repository.IndexPath()) // then it explains nothing
	}
	return f.staged[gitFolder]
}

// blobOf returns the name that git gives some content, in a repository whose names have this many digits.
func (f *finding) blobOf(e snapshot.Entry, digits int) string {
	hash := sha256.New()
	if digits == 2*sha1.Size {
		hash = sha1.New() //nolint:gosec // git names objects so
	}
	_, _ = fmt.Fprintf(hash, "blob %d\x00", e.Size)
	_ = f.access.Copy(hash, e) // without all of it, the name matches nothing
	return hex.EncodeToString(hash.Sum(nil))
}
