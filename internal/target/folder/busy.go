package folder

import (
	"cmp"
	"slices"
	"time"

	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
)

// An editor saves every few seconds while a person types, and a server goes on adding to its log.
// Such a file is likely to be written again during a call, however brief that is.

// busyWithin is how long after someone else's write a file counts as still being worked on.
const busyWithin = 10 * time.Second

// A recentWork is what the steps before one have done, as far as it bears on who has just written a file.
type recentWork struct {
	// firstEnded is when the oldest step that is kept did. What was written before any step was only set up, as for a first trial.
	firstEnded time.Time
	// writes has, by absolute path, what steps and undos have just done to it.
	writes map[string][]recentWrite
}

type recentWrite struct {
	content snapshot.Digest
	// ended is zero while its step runs. That of an undo lies before the write, since an undo is recorded first.
	ended time.Time
}

// isBusy reports whether someone else had written a file just before a spell of the call began.
func (f *finding) isBusy(c snapshot.Change, s spell) bool {
	modified := c.Before.Stamp.Modified
	if c.IsDatabase && f.before != nil {
		modified = max(f.before.At(c.Path).Stamp.Modified, f.before.At(c.Path+"-wal").Stamp.Modified)
	}
	written := time.Unix(0, modified)
	began := cmp.Or(s.began, f.Began)
	if c.Before.Kind != snapshot.File || written.Before(began.Add(-busyWithin)) || written.After(time.Now()) {
		return false
	}
	if f.recent == nil {
		f.recent = f.readRecentWork()
	}
	isAfterSetUp := !f.recent.firstEnded.IsZero() && written.After(f.recent.firstEnded)
	isThatWrite := func(w recentWrite) bool {
		return w.content == c.Before.Digest || w.ended.IsZero() || written.Before(w.ended)
	}
	return isAfterSetUp && !slices.ContainsFunc(f.recent.writes[f.rules.Abs(c.Path)], isThatWrite)
}

func (f *finding) readRecentWork() *recentWork {
	work := &recentWork{writes: map[string][]recentWrite{}}
	// A store that fails here also fails to keep the step, which is reported.
	work.firstEnded, _ = f.access.FirstEnded()
	steps, _ := f.access.Beside(snapshot.Record{Name: f.Name, Began: f.Began.Add(-busyWithin)})
	for _, step := range steps {
		for _, c := range slices.Concat(step.Changes, step.Named) {
			if c.Trust != snapshot.Doubtful {
				at := snapshot.Abs(step.Root, c.Path)
				work.writes[at] = append(work.writes[at], recentWrite{content: c.After.Digest, ended: step.Ended})
			}
		}
	}
	return work
}
