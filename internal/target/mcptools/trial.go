package mcptools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/mcp/upstream"
	"github.com/chronoguard/chronoguard/internal/sys/background"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/text/redact"
	"github.com/chronoguard/chronoguard/saga"
)

const retryPause = 250 * time.Millisecond

// A Trial runs one example of a profile against a server: it reads, calls, undoes, compares and redoes.
// It really writes, and journals nothing.
type Trial struct {
	caller
	// Trace has each call with its answer, and each value that the recipe worked out.
	Trace []string
}

// NewTrial returns a trial on a server whose data may be changed.
func NewTrial(server *upstream.Server) *Trial {
	return &Trial{caller: caller{server: server, beforeInverse: func(compensate.Call) error { return nil }}}
}

// Run returns why the example's call was not undone exactly, or nil.
func (t *Trial) Run(ctx context.Context, profile *compensate.Profile, example compensate.Example) error {
	catalog, err := t.server.Tools(ctx)
	if err != nil {
		return err
	}
	for _, call := range example.Setup {
		if _, err := t.write(ctx, "setup", call); err != nil {
			return err
		}
	}
	before, err := t.readAll(ctx, example.Compare)
	if err != nil {
		return err
	}
	plan := compensate.Prepare(ctx, profile.Recipes(example.Call.Tool), example.Call, ident.New(), t)
	plan.Rehearse(ctx, catalog.Definition)
	t.note("state before", string(plan.Before()))
	if plan.Reversibility() != compensate.Compensable {
		return whyNoUndo(ctx, plan)
	}
	if err := t.makeCall(ctx, plan, example.Call); err != nil {
		return err
	}
	between, err := t.readAll(ctx, example.Compare)
	if err != nil {
		return err
	}

	if err := t.undo(ctx, "the undo", plan); err != nil {
		return err
	}
	after, err := t.readAll(ctx, example.Compare)
	switch {
	case err != nil:
		return err
	case after != before:
		t.noteDifference(before, after)
		return errors.New("after the undo, a read under compare does not answer as it did before the call")
	case example.Compare != nil && between == before:
		return errors.New("the reads under compare answered the same after the call, so they prove nothing")
	case !plan.ReadsState() && example.Compare == nil:
		return errors.New("nothing shows that the undo worked; give the recipe a state, or the example a compare")
	}
	return t.redoAndUndoAgain(ctx, plan)
}

func whyNoUndo(ctx context.Context, plan *compensate.Plan) error {
	// expect cannot be judged before the call, and a plan whose preparation failed has no state for it.
	if !plan.ReadsState() {
		if fault := plan.Fault(ctx); fault != nil {
			return fmt.Errorf("the call would have no undo, because of a fault in %w", withHint(fault))
		}
	}
	return fmt.Errorf("the call would have no undo: %s", cmp.Or(strings.Join(plan.Gaps(), "; "), "no recipe with an undo is for it"))
}

// withHint explains the one error of CEL that says nothing to a newcomer.
func withHint(fault error) error {
	if strings.Contains(fault.Error(), "no such overload") {
		return fmt.Errorf("%w; a value has the wrong type there, and string(x) makes a text of a number", fault)
	}
	return fault
}

func (t *Trial) undo(ctx context.Context, role string, plan *compensate.Plan) error {
	step := saga.Undo(ctx, saga.Step{Status: saga.Done, Plan: plan}, t, t, saga.Options{})
	if step.Status != saga.Compensated {
		return fmt.Errorf("%s ended as %s: %s", role, step.Status, step.Detail)
	}
	return nil
}

// redoAndUndoAgain tries the way back of a plan that has been undone, if its recipe has one. Only that runs restore.
func (t *Trial) redoAndUndoAgain(ctx context.Context, plan *compensate.Plan) error {
	if !plan.ReadsState() {
		return nil
	}
	before, after := plan.Before(), plan.After()
	if _, err := plan.Route(ctx, before, after); errors.Is(err, compensate.ErrNoRoute) {
		t.note("redo", "the recipe has no way to; restore would give it one")
		return nil
	}
	t.note("redo", "to "+string(after))
	if err := t.undo(ctx, "the redo", plan.Between(ctx, after, before, "")); err != nil {
		return err
	}
	t.note("undo again", "to "+string(before))
	return t.undo(ctx, "the undo of the redo", plan.Between(ctx, before, after, ident.New()))
}

func (t *Trial) makeCall(ctx context.Context, plan *compensate.Plan, call compensate.Call) error {
	result, err := t.writeWithRetries(ctx, plan, call)
	if err != nil {
		return err
	}
	if err := plan.Finish(ctx, &result, t); err != nil {
		return fmt.Errorf("the state after the call could not be read: %w", err)
	}
	expected := plan.Expected(ctx)
	t.note("state after", string(plan.After()))
	t.note("expect", string(expected))
	switch fault := plan.Fault(ctx); {
	case fault != nil:
		return fmt.Errorf("there is a fault in %w", withHint(fault))
	case expected != "" && plan.After() != expected:
		return errors.New("the state after the call is not what expect gives")
	case plan.ReadsState() && plan.After() == plan.Before():
		return errors.New("the state is the same after the call; either the call changed nothing, or state does not read what it changed")
	}
	return nil
}

// writeWithRetries gives the example's call as many tries as its inverses get, since the server may refuse both
// for the same passing reason. It stops once a try has changed the state.
func (t *Trial) writeWithRetries(ctx context.Context, plan *compensate.Plan, call compensate.Call) (compensate.Result, error) {
	_, retries := plan.Limits()
	for try := 0; ; try++ {
		result, err := t.write(ctx, "call", call)
		mayRetry := result.Failed && try < retries && plan.ReadsState()
		if !mayRetry || !background.Sleep(ctx, retryPause) {
			return result, err
		}
		if now, readErr := plan.Read(ctx, t); readErr != nil || now != plan.Before() {
			return result, err
		}
	}
}

func (t *Trial) write(ctx context.Context, role string, call compensate.Call) (compensate.Result, error) {
	result, err := t.caller.Call(ctx, call)
	t.noteCall(role, call, result, err)
	if err == nil && result.Failed {
		err = fmt.Errorf("%s failed: %s", call.Tool, result.Text)
	}
	return result, err
}

// readAll returns the answers as one text. A read may fail, as it does for what is not there.
func (t *Trial) readAll(ctx context.Context, reads []compensate.Call) (string, error) {
	var answers []string
	for _, call := range reads {
		result, err := t.caller.Read(ctx, call)
		t.noteCall("compare", call, result, err)
		if err != nil {
			return "", fmt.Errorf("compare: %s: %w", call.Tool, err)
		}
		answers = append(answers, fmt.Sprint(result.Failed), result.Text, gjson.GetBytes(result.Raw, "structuredContent").Raw)
	}
	return strings.Join(answers, "\n"), nil
}

// noteDifference shows where two answers part, which is hard to find by eye in a long line of JSON.
func (t *Trial) noteDifference(was, is string) {
	const margin = 40
	wasRunes, isRunes := []rune(redact.Text(was)), []rune(redact.Text(is))
	same := 0
	for same < min(len(wasRunes), len(isRunes)) && wasRunes[same] == isRunes[same] {
		same++
	}
	around := func(text []rune) string {
		return "…" + string(text[max(0, same-margin):min(len(text), same+margin)]) + "…"
	}
	t.note("it was", around(wasRunes))
	t.note("it is now", around(isRunes))
}

// Read is for [saga.Caller].
func (t *Trial) Read(ctx context.Context, call compensate.Call) (compensate.Result, error) {
	result, err := t.caller.Read(ctx, call)
	t.noteCall("read", call, result, err)
	return result, err
}

// Call is for [saga.Caller].
func (t *Trial) Call(ctx context.Context, call compensate.Call) (compensate.Result, error) {
	result, err := t.caller.Call(ctx, call)
	t.noteCall("inverse", call, result, err)
	return result, err
}

// Save is for [saga.Journal].
func (*Trial) Save(context.Context, saga.Step) error { return nil }

func (t *Trial) noteCall(role string, call compensate.Call, result compensate.Result, err error) {
	t.note(role, call.Tool+" "+string(call.Arguments))
	switch {
	case err != nil:
		t.note("", "→ no answer: "+err.Error())
	case result.Failed:
		t.note("", "→ failed: "+result.Text)
	default:
		t.note("", "→ "+string(result.Raw))
	}
}

func (t *Trial) note(label, text string) {
	if text != "" {
		t.Trace = append(t.Trace, fmt.Sprintf("%-13s%s", label, plain.Line(plain.Clip(redact.Text(text), 600))))
	}
}
