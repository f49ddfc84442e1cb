package saga

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/text/redact"
)

// A Journal keeps steps.
type Journal interface {
	// Save returns once the step's status, detail and progress would survive a
	// crash. If it fails, no further inverse is sent.
	Save(ctx context.Context, step Step) error
}

// ErrNotSent is what a [Caller] wraps when it knows that the server never got a call.
var ErrNotSent = errors.New("not sent")

// A Caller reaches the server on which a step ran.
type Caller interface {
	compensate.Reader
	// Call sends an inverse. Any error but [ErrNotSent] means that it may have run.
	Call(ctx context.Context, call compensate.Call) (compensate.Result, error)
	// Idempotent reports whether a second identical call to the tool is harmless.
	Idempotent(tool string) bool
}

// Options change what Undo will risk and believe.
type Options struct {
	// Force undoes a step over changes made since, and repeats an inverse that
	// may already have run.
	Force bool
	// Doubt, if not empty, is why a state that looks as it did before the step
	// does not prove it undone. Such a step is then left for a later try.
	Doubt string
	// Obstacle, if not empty, is why the present state may be someone else's work
	// even if it is just as the step left it. Only Force then undoes the step.
	Obstacle string
	// Merge takes the step's change out of a text that has changed elsewhere
	// since. Where the changes overlap or touch, the step is a conflict still.
	Merge bool
	// Unattended says that no person has seen what the undo will change. [Undo]
	// needs no such person, but other means of undoing a step may.
	Unattended bool
	// Picked are the resources whose changes may be someone else's, and that a person
	// has chosen to take back all the same. [Undo] sets no such change apart.
	Picked Names
}

// Undo takes back one step, which must have its plan, and returns it as it then
// stands. It is safe to repeat, also after a crash in the middle.
func Undo(ctx context.Context, step Step, journal Journal, caller Caller, options Options) Step {
	if !step.Left() {
		return step
	}
	u := &undo{Step: step, journal: journal, caller: caller, Options: options}
	u.Status, u.Detail = u.run(ctx)
	return Conclude(ctx, journal, u.Step)
}

type undo struct {
	Step
	journal Journal
	caller  Caller
	Options
	// seen is the digest of the state as it was last read, or "" if an inverse has run since.
	seen string
}

func (u *undo) run(ctx context.Context) (Status, string) {
	if status, detail, settled := u.withoutInverse(); settled {
		return status, detail
	}
	undo := u.unchecked
	if u.Plan.ReadsState() {
		undo = u.checked
	}
	status, detail := undo(ctx)
	if gaps := u.Plan.Gaps(); status == Compensated && len(gaps) > 0 && !u.Progress.Needless {
		detail += "; " + strings.Join(gaps, "; ")
	}
	return status, detail
}

// unchecked undoes a step whose plan cannot read state. Only the journal can
// tell whether an inverse has run.
func (u *undo) unchecked(ctx context.Context) (Status, string) {
	stages, err := u.Plan.Inverses(ctx, "")
	if err != nil {
		return CompensationFailed, err.Error()
	}
	if p := u.Progress; p.InDoubt && p.Stage < len(stages) && p.Call < len(stages[p.Stage]) {
		if tool := stages[p.Stage][p.Call].Tool; !u.Force && !u.caller.Idempotent(tool) {
			return CompensationFailed, tool + " may already have run and is not idempotent; check, then use --force to send it again"
		}
	}
	if err := u.send(ctx, stages); err != nil {
		return CompensationFailed, err.Error()
	}
	return Compensated, via(stages)
}

// checked undoes a step between two looks at the state.
func (u *undo) checked(ctx context.Context) (Status, string) {
	f := u.look(ctx, u.caller, "")
	u.seen = ident.Digest(string(f.From))
	switch {
	case f.Status != Compensated || f.From == "":
		return f.Status, f.Detail
	case f.From == f.To && u.Progress.started():
		return Compensated, f.Detail
	case f.From == f.To:
		u.Progress.Needless = true
		return Compensated, f.Detail + ", so nothing was sent"
	case u.stoppedAt(ctx, f.From):
		u.Progress.Call = 0
		return u.restore(ctx)
	}
	u.Progress = Progress{}
	if f.From != u.Plan.Own(ctx) {
		u.Progress.From = f.From
	}
	if f.To != u.Plan.Before() {
		u.Progress.To = f.To
	}
	return u.restore(ctx)
}

// restore sends the inverses that lead between the states which the progress names, and checks the result.
func (u *undo) restore(ctx context.Context) (Status, string) {
	from, to := cmp.Or(u.Progress.From, u.Plan.Own(ctx)), cmp.Or(u.Progress.To, u.Plan.Before())
	stages, err := u.Plan.Route(ctx, from, to)
	if err == nil {
		err = u.send(ctx, stages)
	}
	now, readErr := u.Plan.Read(ctx, u.caller)
	restored := readErr == nil && now == to
	switch {
	case restored && u.Progress.To != "":
		return Compensated, via(stages) + ", verified; merged with the changes made since"
	case restored && u.Progress.From != "":
		return Compensated, via(stages) + ", verified; it overwrote a later change, which `saga show` has"
	case restored:
		return Compensated, via(stages) + ", verified"
	case err != nil:
		return CompensationFailed, err.Error()
	case readErr != nil:
		return CompensationFailed, "the inverse ran, but the state could not be read to check it: " + readErr.Error()
	}
	return CompensationFailed, "the inverse ran, but the state is not what it was before"
}

// send carries on from u.Progress, and journals each inverse before it goes.
func (u *undo) send(ctx context.Context, stages [][]compensate.Call) error {
	for p := &u.Progress; p.Stage < len(stages); {
		for ; p.Call < len(stages[p.Stage]); p.Call++ {
			if err := Announce(ctx, u.journal, &u.Step); err != nil {
				return err
			}
			if err := u.attempt(ctx, stages[p.Stage][p.Call]); err != nil {
				return err
			}
			u.seen = ""
		}
		p.Stage, p.Call, p.State = p.Stage+1, 0, ""
		if p.Stage < len(stages) && u.Plan.ReadsState() {
			if now, err := u.Plan.Read(ctx, u.caller); err == nil {
				p.State = ident.Digest(string(now))
				u.seen = p.State
			}
		}
	}
	return nil
}

// attempt sends one inverse until it succeeds, the retries run out, or another
// try could do it twice or overwrite someone's work.
func (u *undo) attempt(ctx context.Context, call compensate.Call) error {
	timeout, retries := u.Plan.Limits()
	for try, doubt := 0, false; ; try++ {
		limited, cancel := context.WithTimeout(ctx, timeout)
		result, err := u.caller.Call(limited, call)
		cancel()
		unanswered := err != nil && !errors.Is(err, ErrNotSent)
		doubt = doubt || unanswered
		switch {
		case err == nil && !result.Failed:
			u.Progress.InDoubt = false
			return nil
		case err == nil:
			err = fmt.Errorf("%s failed: %s", call.Tool, redact.Excerpt(result.Text, 200))
		case errors.Is(err, context.DeadlineExceeded):
			err = fmt.Errorf("%s timed out after %s and may have run", call.Tool, timeout)
		default:
			err = fmt.Errorf("%s: %w", call.Tool, err)
		}
		if try >= retries || unanswered && !u.caller.Idempotent(call.Tool) || ctx.Err() != nil {
			u.Progress.InDoubt = doubt
			return err
		}
		time.Sleep(min(25*time.Millisecond<<try, time.Second))
		if doubt { // a change of the state may then be the inverse's own
			continue
		}
		if obstacle := u.checkUnchanged(ctx); obstacle != nil {
			return fmt.Errorf("%w; it was not tried again, since %w", err, obstacle)
		}
	}
}

// checkUnchanged fails unless the state is still as it was last seen. A server may have refused
// an inverse just because someone else was writing, and another try would overwrite that.
func (u *undo) checkUnchanged(ctx context.Context) error {
	if u.seen == "" {
		return nil
	}
	now, err := u.Plan.Read(ctx, u.caller)
	if err != nil {
		return fmt.Errorf("the state could not be read: %w", err)
	}
	if ident.Digest(string(now)) != u.seen {
		return errors.New("the state has changed meanwhile")
	}
	return nil
}

func via(stages [][]compensate.Call) string {
	var tools []string
	for _, stage := range stages {
		if !slices.Contains(tools, stage[0].Tool) {
			tools = append(tools, stage[0].Tool)
		}
	}
	if tools == nil {
		return "no inverse was needed"
	}
	return "via " + strings.Join(tools, ", ")
}
