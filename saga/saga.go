// Package saga rolls the steps of a saga back, last first.
//
// [Rollback] decides the order and writes the report. [Undo] takes back one
// step: it reads the state, sends the inverses that the step's plan gives, and
// reads the state again. [Foresee] says what it would do. They work over small interfaces, so the journal and the
// way to the server are the caller's.
//
// A step is reported as compensated only if its inverses succeeded and, where
// its plan reads state, that state is what it was before. The exported API and
// the names of the statuses are stable.
package saga

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/compensate"
)

// A Status is where a step stands.
type Status string

// The statuses. The first four tell how the call went, the rest how its undo went.
const (
	Running            Status = "running"
	Done               Status = "done"
	Failed             Status = "failed"
	Unknown            Status = "unknown" // sent and never answered
	Compensated        Status = "compensated"
	PartlyUndone       Status = "partial" // all that could be put back is back, and Detail names the rest
	CompensationFailed Status = "compensation_failed"
	Conflict           Status = "conflict" // the state has changed since, so it was left alone
	Irreversible       Status = "irreversible"
	NoCompensation     Status = "no_compensation"
)

// A Step is one write.
type Step struct {
	ID     int64 // given by the journal
	Number int   // its place in the saga, from 1
	Server string
	Tool   string
	// Subject tells it from other steps of the same tool, such as by its path.
	Subject string
	Status  Status
	Detail  string // what a person should know about the status
	// Partial is set for a failed call that may have changed the state all the same.
	Partial  bool
	Progress Progress
	// Plan may be nil in a list of steps, since before-images can be large.
	Plan *compensate.Plan
}

// Progress is how far an undo has come, so that another process can carry on.
type Progress struct {
	Stage   int              `json:"stage,omitempty"`   // stages of inverses that are done
	Call    int              `json:"call,omitempty"`    // calls of the next stage that are done
	InDoubt bool             `json:"inDoubt,omitempty"` // the next call may have been sent
	State   string           `json:"state,omitempty"`   // a digest of the state after Stage, or the target's own mark of how far it came
	From    compensate.State `json:"from,omitempty"`    // the state that a forced or merging undo replaced
	To      compensate.State `json:"to,omitempty"`      // the state that a merging undo wrote
	// Needless is set if the step's change was gone already, so that the undo sent nothing.
	Needless bool `json:"needless,omitzero"`
	// InPart is set if the undo has changed something that a redo can take back, whatever its status.
	InPart bool `json:"inPart,omitzero"`
	// Remains are the resources that a step which is partly undone still has an effect on.
	Remains Names `json:"remains,omitempty"`
	// Unwatched is set if the step ran a program which may have had effects that nothing looked for.
	Unwatched bool `json:"unwatched,omitzero"`
}

func (p Progress) started() bool { return p.InDoubt || p.Stage > 0 }

// Left reports whether the step's effect is, or may be, still there.
func (s Step) Left() bool { return s.Status != Compensated && (s.Status != Failed || s.Partial) }

// HadNothingToRestore reports whether the undo of a step changed nothing, and cannot say that the step is without effect.
func (s Step) HadNothingToRestore() bool {
	return s.Status == Compensated && s.Progress.Needless && s.Progress.Unwatched
}

// String returns the step's line in a report:
//
//	✓ create_record: compensated (via delete_record)
func (s Step) String() string {
	mark := "✗"
	switch {
	case s.HadNothingToRestore():
		return fmt.Sprintf("· %s: %s", s.Tool, s.Detail)
	case s.Status == Compensated:
		mark = "✓"
	case s.Status == PartlyUndone:
		mark = "◐"
	case !s.Left():
		mark = "·"
	case s.Status == Unknown || s.Status == Running:
		mark = "?"
	}
	if s.Detail == "" {
		return fmt.Sprintf("%s %s: %s", mark, s.Tool, s.Status)
	}
	return fmt.Sprintf("%s %s: %s (%s)", mark, s.Tool, s.Status, s.Detail)
}

// A Report is the steps that a rollback went through, last first.
type Report []Step

// Left returns how many steps still have, or may have, an effect.
func (r Report) Left() (n int) {
	for _, step := range r {
		if step.Left() {
			n++
		}
	}
	return n
}

// String returns a line for each step.
func (r Report) String() string {
	lines := make([]string, len(r))
	for i, step := range r {
		lines[i] = step.String()
	}
	return strings.Join(lines, "\n")
}

// Rollback hands each step that is left to undo, last first, and goes on when
// one cannot be undone. steps are in the order in which they ran. undo returns
// the step as it then stands; it calls [Undo], or has the step's owner do so.
func Rollback(ctx context.Context, steps []Step, undo func(context.Context, Step) Step) Report {
	report := make(Report, 0, len(steps))
	for _, step := range slices.Backward(steps) {
		if step.Left() && ctx.Err() == nil {
			step = undo(ctx, step)
		}
		report = append(report, step)
	}
	return report
}
