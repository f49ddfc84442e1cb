package folder

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
	"github.com/chronoguard/chronoguard/saga"
)

// stored is what the journal keeps of a plan. The states themselves stay on this machine, in its record.
type stored struct {
	Version int    `json:"version"`
	Root    string `json:"root"`
	Call    string `json:"call"`
	Record  string `json:"record"`
	// IsWhole is set if the whole folder is watched, and not only the paths of edits.
	IsWhole      bool `json:"whole,omitzero"`
	InBackground bool `json:"goesOn,omitzero"`
	// Command has a digest of each word of the call's command line.
	Command []string `json:"command,omitempty"`
	// Outside says what the call writes to that no snapshot holds, and NoSnapshot why there is none at all.
	Outside    string   `json:"beyond,omitempty"`
	NoSnapshot string   `json:"noSnapshot,omitempty"`
	Gaps       []string `json:"gaps,omitempty"`
	// Stays are the parts of the call that change something besides the folder, where that loses nothing.
	Stays []string `json:"stays,omitempty"`
	// Temporary are the session's own temporary paths that the call names. MakesTemporary is set if it may make others.
	Temporary      []string `json:"temporary,omitempty"`
	MakesTemporary bool     `json:"mktemp,omitzero"`
	// IsNewRoot is set if the call makes the folder itself.
	IsNewRoot bool `json:"newRoot,omitzero"`
	// RunsProgram is set if the call runs something whose writes outside the folder nothing would show.
	RunsProgram bool `json:"runsProgram,omitzero"`
	// IsWatched is set if the command has a ticket for the watcher, and NeedsWatcher if the plan promises what only that can keep.
	IsWatched    bool `json:"watched,omitzero"`
	NeedsWatcher bool `json:"needsWatcher,omitzero"`
	// Others are all the folders that have plans for the call, if it has several.
	Others []string `json:"others,omitempty"`
	// IsPartial is set if the call has changed something in the folder, and an undo would leave some of its effect.
	IsPartial bool `json:"partial,omitzero"`
	// Touches are known once IsChecked is set, and from the start for edits.
	Touches   []string `json:"touches,omitempty"`
	IsChecked bool     `json:"checked,omitzero"`
}

type plan struct {
	*Storage
	stored

	// The rest is known only until the call has been made.
	intent  Intent
	session string
	// These have paths as snapshots name them. saved are those in folders that are left out.
	edits   []Edit
	account snapshot.Account
	saved   []string
	places  []snapshot.Place
	// watching is nil if the command cannot be watched.
	watching *Watching
	// writes are the real paths that the call names, wherever they are.
	writes []string
	// whyOutside says to a person what Outside does, and objection why they are asked for any other reason.
	whyOutside, objection string
	warnings              []string
	project               string
	seen                  func() target.View

	// composed stands in for a stored record, in the plan of a restore. mixed says which of its paths are left alone, and why.
	composed *snapshot.Record
	mixed    map[string]string
}

// maxNamed is how many paths one sentence names.
const maxNamed = 5

func (p *plan) Encode() string { return rawjson.Encode(p.stored) }

// resource returns the name that a path has in the journal.
func (p *plan) resource(at string) string { return filepath.ToSlash(p.abs(at)) }

// abs returns where a path is on the disk.
func (p *plan) abs(at string) string { return snapshot.Abs(p.Root, at) }

// names reports whether the step's command has this word.
func (p *plan) names(word string) bool { return slices.Contains(p.Command, wordDigest(word)) }

// hasSnapshot is false for an edit that lies wholly outside the folder.
func (p *plan) hasSnapshot() bool {
	return p.NoSnapshot == "" && (p.IsWhole || p.Touches != nil || p.IsChecked)
}

func (p *plan) Facts() target.Facts {
	facts := target.Facts{
		Reversibility: compensate.Compensable, Verified: p.hasSnapshot(), Foreseen: true, FollowsPreview: true, Serial: true, NeedsPerson: p.objection,
		Gaps: slices.Clone(p.Gaps), InBackground: p.InBackground, Writes: p.writes, Warnings: p.warnings, Project: p.project,
	}
	if p.IsChecked || p.Touches != nil {
		facts.Touches = target.Resources{Known: true, Names: p.Touches}
	}
	switch {
	case p.NoSnapshot != "":
		facts.Reversibility, facts.Gaps = compensate.Unknown, []string{"there is no snapshot: " + p.NoSnapshot}
		facts.NeedsPerson = facts.Gaps[0]
	case p.Outside != "":
		facts.Reversibility, facts.InPart = compensate.Unknown, p.hasSnapshot()
		facts.NeedsPerson = p.whyOutside
		facts.Gaps = append([]string{p.beyondGap()}, facts.Gaps...)
	case p.IsWhole && len(p.edits) == 0 && !p.IsChecked && !p.intent.HasDatabaseImages && !p.isWatchExpected() && p.places == nil:
		facts.Gaps = append(facts.Gaps, "only what it changes in "+p.Root+" can be put back")
	}
	if p.IsPartial {
		facts.Reversibility, facts.InPart = compensate.Partial, true
	}
	return facts
}

func (p *plan) isWatchExpected() bool { return p.watching != nil && p.watching.IsExpected }

// sharesWatchedCall reports whether other folders have steps of their own for a command whose trace this plan gets.
func (p *plan) sharesWatchedCall() bool { return p.IsWatched && len(p.Others) > 1 }

func (p *plan) beyondGap() string {
	if !p.hasSnapshot() {
		return "no snapshot of " + p.Root + " holds this: " + p.Outside
	}
	if p.isWatchExpected() {
		return "only what it changes in files can be put back, and not this: " + p.Outside
	}
	return "only what it changes in " + p.Root + " can be put back, and not this: " + p.Outside
}

// Reverse returns the plan whose record is what an undo of this one did.
func (p *plan) Reverse(ctx context.Context, progress saga.Progress, id string) (target.Plan, error) {
	if progress.State == "" || progress.Needless {
		return nil, target.ErrNoChange
	}
	reversed := &plan{Storage: p.Storage, stored: stored{Version: 1, Root: p.Root, Call: p.Call, Record: progress.State, Touches: p.Touches, IsChecked: true, IsWhole: p.IsWhole, IsNewRoot: p.IsNewRoot}}
	if id == "" {
		return reversed, nil
	}
	reversed.Call, reversed.Record = id, id
	a, err := p.Store.Use(ctx) // the caller is in the middle of a restore, and has the folder's turn
	if err != nil {
		return nil, err
	}
	defer a.Close()
	record, err := a.Record(progress.State)
	if err != nil {
		return nil, err
	}
	record.Name, record.Call = id, id
	return reversed, a.Save(record, nil)
}
