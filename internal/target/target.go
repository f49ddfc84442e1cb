// Package target is the boundary between chronoguard's core and the kinds of
// state that it can put back. The pipeline and undo know a kind of state only
// through the interfaces here. Each kind has a package of its own below this one.
//
// A write goes through a [Plan] in this order:
//
//	Target.Plan    before anyone is asked, and with no lasting effect
//	Plan.Show      for the card
//	Plan.Capture   once the write is let through, just before it is made
//	Plan.Check     after it has been made
//	Plan.Forecast  for the preview of an undo, which may be days later and in another process
//	Plan.Restore   to undo it
//	Plan.Reverse   to redo it, which is to restore the reversed plan
//
// Package targettest has the suite that every target has to pass.
//
// The journal keeps the plan between those, by Encode and Load. One call may
// have a plan on each of several targets. Each is a step, and they are undone together.
package target

import (
	"context"
	"errors"
	"time"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/sys/watch"
	"github.com/chronoguard/chronoguard/saga"
)

// A Kind names an implementation of [Target]. It is stored with each step.
type Kind string

// A Call is a write that is about to be made.
type Call struct {
	ID        string // unique to this call on this target, and safe in a file name
	Tool      string
	Arguments string // a JSON object
	Class     classify.Class
	// IsProduction is set if the call is flagged so, and IsApproved once people have approved it.
	IsProduction, IsApproved bool
	// ApprovedAmount is the [View.Amount] that those people were shown.
	ApprovedAmount int64
	// EndsElsewhere is set if Check will be called on a loaded plan, as a rule in another process.
	// A target that cannot encode all that it needs until then has to leave the call alone.
	EndsElsewhere bool
}

// A Target is one server, folder or database. It is safe for concurrent use.
type Target interface {
	Loader
	Kind() Kind
	// Address returns what an [Opener] of this kind needs to find the same state
	// again, on the same machine. It holds no secret.
	Address() (string, error)
	// Plan works out how a call could be undone. It returns nil if the call is
	// none of this target's business. It does not fail: whatever stands in the
	// way of an undo shows in the plan's facts.
	Plan(ctx context.Context, call Call) Plan
}

// A Loader reads the plans that the journal has kept.
type Loader interface {
	// Load returns the plan that Encode gave this text. It does not reach the state.
	Load(stored string) (Plan, error)
}

// A Plan is how to undo one write. One goroutine uses it at a time.
type Plan interface {
	// Facts is quick, and does not reach the state. Capture and Check may change the facts.
	Facts() Facts
	// Show describes the write for a person. It does not reach the state.
	Show(ctx context.Context, side Side) View
	// Capture completes the before-image. Check is always called after it: on this plan,
	// or on what Load makes of it if the call [Call.EndsElsewhere].
	Capture(ctx context.Context)
	// Check looks at what the write has done.
	Check(ctx context.Context, result Result) Effect
	// Forecast reads the state and says what Restore would do. It changes nothing.
	// A plan whose facts do not have FollowsPreview gets only the assumptions that concern it.
	Forecast(ctx context.Context, undo Undo, assumed Assumed) (Forecast, error)
	// Restore undoes the write, and returns its step as it then stands. It returns
	// an error only if it could not begin, and has then changed nothing.
	// It calls [Undo.Announce] before its first change, and [Undo.Conclude] at its end.
	Restore(ctx context.Context, undo Undo) (saga.Step, error)
	// Reverse returns the plan of the change that Restore made, given the progress
	// that it saved. If id is not "", the plan is for a new step of that id. An error
	// says why the undo cannot be taken back; [ErrNoChange] is one.
	Reverse(ctx context.Context, progress saga.Progress, id string) (Plan, error)
	// Encode returns the plan as JSON with a version. It may hold exact values.
	Encode() string
}

// A Refresher is a [Plan] whose write may begin long after Capture, at a moment that nothing announces.
// That is so while a client shows its own dialog.
type Refresher interface {
	// Refresh looks at the state again. Check starts from the last look before [Result.Began].
	Refresh(ctx context.Context) error
}

// A LateCapturer is a [Plan] whose Capture may leave work until a watcher sees that the write is about to need it.
type LateCapturer interface {
	// CaptureLate does that work on a loaded plan, unless it has been done. An error says why the state has no before-image.
	CaptureLate(ctx context.Context) error
}

// A TextEdit is a [Plan] that may have the text of one file, for `diff` and `restore`.
type TextEdit interface {
	// EditedText returns the file's absolute path, or "". Each state is a JSON string, or null for no file.
	EditedText() (path string, before, after compensate.State)
}

// Facts are what rules and the journal need to know of a plan.
type Facts struct {
	Reversibility compensate.Reversibility
	// InPart is set if Restore can put back some of a write that is not compensable.
	InPart bool
	// Verified is set if an undo is checked against the state.
	Verified bool
	// Foreseen is set if the plan can tell the write's own change from any other.
	Foreseen bool
	// FollowsPreview is set if Forecast takes every assumption of a preview, and gives all that it leaves.
	FollowsPreview bool
	// NeedsPerson says why --mode auto has to hold the write although it can be undone, or is "".
	NeedsPerson string
	// Serial is set if no other write to the target may run between Plan and Check.
	Serial bool
	// Remote is set if the write can go on after the process that sent it has ended.
	Remote bool
	// IsTentative is set if the plan only watches in case the call reaches its target. Its step is removed again if the effect is harmless.
	IsTentative bool
	// InBackground is set if the write goes on after its tool has answered.
	InBackground bool
	Touches      Resources
	// Project is that of the step, if it is not the one in which the agent began.
	Project string
	// Writes are the files that the call may change, as far as it says. They are nil if the target has not read it for that.
	Writes []string
	// Gaps are what an undo would not restore, or why there can be none.
	Gaps []string
	// Warnings are for the person who approves.
	Warnings []string
	// Scopes are labels for rules, such as "payments".
	Scopes []string
}

// A Side says which change of a write to show.
type Side int

// The sides.
const (
	Foreseen Side = iota // what the write is about to do
	Made                 // what it did
	Reversed             // what an undo would do
)

// A View is a change as a person sees it.
type View struct {
	// Diff is a unified diff without secrets, or "" if the change is not known.
	Diff string
	// Via names the means of an undo, such as the tools that it would call.
	Via []string
	// From and To are digests of the states on both sides, or "" where one is not known.
	From, To string
	// Amount is how many things are at stake, such as rows, if the target counts them.
	Amount int64
	// Outgrown says so if that is far more than people have approved, and is "" otherwise.
	Outgrown string
}

// A Result is how the tool answered a write.
type Result struct {
	Status saga.Status // done, failed or unknown
	// Text is what the tool said in words, or why there was no answer.
	Text string
	// Raw is the tool's whole result as JSON, if it gave one.
	Raw string
	// NotSent is set if the write never reached the tool.
	NotSent bool
	// MayStillRun is set if the tool may still be at work, so that the state proves nothing yet.
	MayStillRun bool
	// IsLate is set if nothing said when the write ended, which may be long ago.
	IsLate bool
	// Began is when the write began, if that was long after Capture and the tool has said so.
	Began time.Time
	// Work is not nil for a write that lasted long and was at work only at times, as an agent is during its turn.
	Work []Work
	// Interrupted is set if others had occasion to change the state while the write waited.
	Interrupted bool
	// Connections counts by address those that the write has opened. It is nil unless a watcher has seen them all.
	Connections map[watch.Address]int64
}

// BriefCall is the longest call during which a person is taken not to have written anything, where no watcher can tell.
const BriefCall = 2 * time.Second

// Work is one use of a tool during a longer write.
type Work struct {
	Began, Ended time.Time
	// Command is the line that it ran in Dir, and Paths are the files that it edited. Both are empty if it has not said.
	Command, Dir string
	Paths        []string
}

// An Effect is what Check has found.
type Effect struct {
	// Change says whose work it is, if the state is no longer what it was before.
	Change compensate.Change
	// AsForeseen is set if the state is just what the write was foreseen to leave.
	AsForeseen bool
	// Harmless is set if the write changed nothing, and was not meant to.
	Harmless bool
	// Counts has, by resource, how many things the write replaced and left there, if the target counts them.
	Counts map[string]Counts
}

// Counts have a thing that was removed as one before, a new one as one after, and a changed one as both.
type Counts struct {
	Before int64 `json:"before"`
	After  int64 `json:"after"`
}

// An Undo asks a plan to take its write back.
type Undo struct {
	Step saga.Step
	saga.Options
	// Contested are the resources of the steps that began after this one had ended, and are not undone.
	Contested []string
	// NeedsText, for a forecast, are the resources for which it has to give [Assumption.Text].
	NeedsText []string
	Journal   Journal
	// IsRedo is set if the plan is a reversed one, so that restoring it makes the write's change again.
	IsRedo bool
	// FollowsKilledRedo is set if an earlier try at this redo may have left its work half done.
	FollowsKilledRedo bool
}

// Announce returns nil once a step's progress and the audit record of its restore are on the disk.
// The state may be changed only then. summary is a JSON object that says what is restored, never the values.
func (u Undo) Announce(ctx context.Context, step *saga.Step, summary string) error {
	if err := saga.Announce(ctx, u.Journal, step); err != nil {
		return err
	}
	return u.Journal.LogInverse(compensate.Call{Tool: "restore", Arguments: []byte(summary)})
}

// Conclude saves a step that is no longer in doubt, and returns it for Restore to return.
func (u Undo) Conclude(ctx context.Context, step saga.Step) saga.Step {
	step.Progress.InDoubt = false
	return saga.Conclude(ctx, u.Journal, step)
}

// Verb says, for a report, what has been done to the things that were restored.
func (u Undo) Verb() string {
	if u.IsRedo {
		return "changed again"
	}
	return "put back"
}

// ErrNoChange means that an undo changed nothing, so that there is nothing to redo.
var ErrNoChange = errors.New("its undo changed nothing")

// A Forecast is what an undo would do, if nothing changes meanwhile.
type Forecast struct {
	// Status is what the step would then have, and Detail what there is to say about that.
	Status saga.Status
	Detail string
	// Diff is the change that the undo would make.
	Diff string
	// Replaces is a digest of the exact state that the undo would replace, which Diff may mask or shorten.
	Replaces string
	// NoRedo says why the undo could not be taken back, or is "".
	NoRedo string
	// Leaves has the state of all that the undo would change. It is nil if the target cannot say.
	Leaves Assumed
	// Remains is what the step's progress would have under that name.
	Remains saga.Names
	// Doubted are the resources that would be left because their changes may be someone else's.
	Doubted []string
}

// A Journal keeps the progress of one undo.
type Journal interface {
	saga.Journal
	// LogInverse returns once the record of a change is on the disk. The change may be made only then.
	LogInverse(call compensate.Call) error
}
