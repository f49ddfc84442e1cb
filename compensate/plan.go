package compensate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"cel.dev/cel-go/common/types"
	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/lang/expr"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// maxState is the largest state, as JSON, that a plan keeps. It has to be
// written back, and servers on the TypeScript SDK drop lines over 10 MiB.
const maxState = 4 << 20

// A State is what a recipe reads of the world, as JSON. Equal states are equal
// strings. The empty State means that it is not known.
type State string

// A Plan is how to undo one call. The zero value has unknown reversibility.
type Plan struct {
	d planData
	// expected holds the State that the recipe foresees, once that has been worked out.
	expected atomic.Value
	// before is the before-image as a value, if this process has read it from the server.
	before expr.Value
	// fault is set if an expression has left the call without an undo.
	fault keyError
}

type planData struct {
	Version       int             `json:"version"`
	Recipe        spec            `json:"recipe"`
	Call          Call            `json:"call"`
	Op            string          `json:"op,omitempty"`
	Reversibility Reversibility   `json:"reversibility"`
	Gaps          []string        `json:"gaps,omitempty"`
	Losses        []string        `json:"losses,omitempty"`
	My            json.RawMessage `json:"my,omitempty"`
	Before        State           `json:"before,omitempty"`
	After         State           `json:"after,omitempty"`
	Result        *Result         `json:"result,omitempty"`
	LongResult    bool            `json:"longResult,omitempty"` // the call succeeded, with a result too long to keep
	Interrupted   bool            `json:"interrupted,omitempty"`
	Touches       []string        `json:"touches,omitempty"`
	Span          *span           `json:"span,omitempty"`
}

// planVersion is that of the plans that are written. Version 1 is the same without span.
const planVersion = 2

// Prepare plans the undo of a call that is about to be made, with the first of
// recipes that applies, and reads the before-image. op names the call: unique,
// and safe in a file name. Prepare never fails: what stands in the way of an
// undo shows in the plan's reversibility and gaps.
func Prepare(ctx context.Context, recipes []*Recipe, call Call, op string, reader Reader) *Plan {
	p := &Plan{d: planData{Version: planVersion, Call: call, Op: op, Reversibility: Unknown}}
	for _, recipe := range recipes {
		applies, err := holds(ctx, recipe.spec.When, p.vars(ctx, nil))
		if err == nil && !applies {
			continue
		}
		p.d.Recipe = recipe.spec
		if err != nil {
			p.giveUp(keyError{"when", err})
		} else if err := p.prepare(ctx, reader); err != nil {
			p.giveUp(err)
		}
		break
	}
	return p
}

// giveUp leaves the call without an undo.
func (p *Plan) giveUp(why error) {
	p.d.Reversibility, p.d.Before, p.before = Unknown, "", nil
	p.d.Gaps = []string{"no undo could be prepared: " + why.Error()}
	errors.As(why, &p.fault)
}

func (p *Plan) prepare(ctx context.Context, reader Reader) error {
	s, vars := p.d.Recipe, p.vars(ctx, reader)
	my := expr.Vars{}
	for _, let := range s.Let {
		value, err := eval(ctx, let.Value, vars)
		if err != nil {
			return keyError{"let " + let.Name, err}
		}
		my[let.Name] = value
		vars["my"] = expr.Object(my)
	}
	if len(my) > 0 {
		text, err := bounded(vars["my"])
		if err != nil {
			return err
		}
		p.d.My = json.RawMessage(text)
	}
	if s.State != "" {
		if err := p.readBefore(ctx, vars); err != nil {
			return keyError{"state", err}
		}
		vars["before"] = p.before
	}
	if err := p.noteTouches(ctx, vars); err != nil {
		return keyError{"touches", err}
	}
	p.d.Reversibility = Compensable
	if s.Irreversible {
		p.d.Reversibility = Irreversible
	}
	for _, g := range s.Gaps {
		switch applies, err := holds(ctx, g.When, vars); {
		case err != nil:
			return keyError{"gaps", err}
		case applies && g.Fatal:
			p.d.Reversibility, p.d.Gaps = Irreversible, []string{g.Say}
			return nil
		case applies:
			p.d.Gaps = append(p.d.Gaps, g.Say)
			if g.Partial {
				p.d.Losses = append(p.d.Losses, g.Say)
			}
		}
	}
	return p.checkInputPaths()
}

func (p *Plan) readBefore(ctx context.Context, vars expr.Vars) error {
	value, err := eval(ctx, p.d.Recipe.State, vars)
	if err != nil {
		return err
	}
	text, err := bounded(value)
	if err != nil {
		return err
	}
	p.d.Before, p.before = State(text), value
	// A stored plan has to see the same value, and only a text comes back from JSON just as it was.
	if value.Type() != types.StringType {
		p.before = expr.LazyJSON(text)
	}
	return nil
}

func (p *Plan) noteTouches(ctx context.Context, vars expr.Vars) error {
	if p.d.Recipe.Touches == "" {
		return nil
	}
	names, err := eval(ctx, p.d.Recipe.Touches, vars)
	if err != nil {
		return err
	}
	for _, name := range expr.Items(names) {
		p.d.Touches = append(p.d.Touches, fmt.Sprint(name.Value()))
	}
	return nil
}

// checkInputPaths finds out before approval that an inverse would lack an argument.
func (p *Plan) checkInputPaths() error {
	for _, undo := range p.d.Recipe.Undo {
		for _, path := range undo.Paths {
			if _, err := resolve(path, p.d.Call.Arguments, nil); err != nil && strings.HasPrefix(path, "$.input") {
				return err
			}
		}
	}
	return nil
}

// Finish notes the call's result, which is nil if there was none, and reads the
// after-image. If that read fails, After stays unknown.
func (p *Plan) Finish(ctx context.Context, result *Result, reader Reader) error {
	if p.d.Reversibility != Compensable {
		return nil
	}
	switch {
	case result == nil:
	case len(result.Raw) > maxState:
		p.d.LongResult = !result.Failed
	default:
		p.d.Result = result
	}
	if !p.ReadsState() {
		return nil
	}
	if strings.Contains(p.d.Recipe.Expect, "result") { // what is foreseen may depend on it
		p.expected = atomic.Value{}
	}
	var err error
	p.d.After, err = p.Read(ctx, reader)
	return err
}

// Read returns the state that the call touches, as it is now.
func (p *Plan) Read(ctx context.Context, reader Reader) (State, error) {
	return state(ctx, p.d.Recipe.State, p.vars(ctx, reader))
}

// Inverses returns the calls that take the state from after back to Before, in
// stages: one for each entry of the recipe that applies. If one argument cannot
// be worked out, it returns no call at all.
func (p *Plan) Inverses(ctx context.Context, after State) (stages [][]Call, err error) {
	return p.Route(ctx, after, p.Before())
}

func (p *Plan) stage(ctx context.Context, undo inverse, vars expr.Vars) (calls []Call, err error) {
	items := []expr.Value{expr.Null}
	if undo.Each != "" {
		each, err := eval(ctx, undo.Each, vars)
		if err != nil {
			return nil, err
		}
		if items = expr.Items(each); len(items) > maxCalls {
			return nil, fmt.Errorf("it would take more than %d calls", maxCalls)
		}
	}
	for _, item := range items {
		vars["item"] = item
		if applies, err := holds(ctx, undo.When, vars); err != nil {
			return nil, err
		} else if !applies {
			continue
		}
		arguments, err := p.arguments(ctx, undo, vars)
		if err != nil {
			return nil, err
		}
		calls = append(calls, Call{undo.Call, json.RawMessage(arguments)})
	}
	return calls, nil
}

func (p *Plan) arguments(ctx context.Context, undo inverse, vars expr.Vars) (string, error) {
	if undo.Args == "" {
		return mapArguments(undo.Paths, p.d.Call.Arguments, cmp.Or(p.d.Result, &Result{}).Raw)
	}
	value, err := eval(ctx, undo.Args, vars)
	if err != nil {
		return "", err
	}
	text, err := expr.ToJSON(value)
	if err == nil && text[0] != '{' {
		return "", errors.New("its arguments are not a map")
	}
	// A null that the state vouches for is data. Any other may be an id that is missing.
	if p.ReadsState() {
		return text, err
	}
	for name, argument := range gjson.Parse(text).Map() {
		if argument.Type == gjson.Null {
			return "", fmt.Errorf("its argument %q has no value", name)
		}
	}
	return text, err
}

// Via names the tools that an undo would call, as far as that is known yet.
func (p *Plan) Via(ctx context.Context) (tools []string) {
	if p.d.Reversibility != Compensable {
		return nil
	}
	if after := cmp.Or(p.Expected(ctx), p.d.After); after != "" {
		stages, _ := p.Inverses(ctx, after) // those that need the result are named below
		for _, stage := range stages {
			if !slices.Contains(tools, stage[0].Tool) {
				tools = append(tools, stage[0].Tool)
			}
		}
	}
	if tools == nil {
		return (&Recipe{p.d.Recipe}).Inverses()
	}
	return tools
}

// Reversibility says whether this call can be undone.
func (p *Plan) Reversibility() Reversibility { return cmp.Or(p.d.Reversibility, Unknown) }

// Losses returns those of the gaps that keep the call from being undone in full, although its inverses are sent.
func (p *Plan) Losses() []string { return slices.Clone(p.d.Losses) }

// Gaps returns what an undo would not restore, or why there can be none.
func (p *Plan) Gaps() []string {
	if p.d.Span != nil && p.d.Span.From != p.d.Before { // they are said of the way to the before-image
		return nil
	}
	return slices.Clone(p.d.Gaps)
}

// ReadsState reports whether an undo can be checked against the state.
func (p *Plan) ReadsState() bool { return p.d.Before != "" }

// Before returns the state before the call.
func (p *Plan) Before() State {
	if p.d.Span != nil {
		return p.d.Span.From
	}
	return p.d.Before
}

// After returns the state right after the call.
func (p *Plan) After() State {
	if p.d.Span != nil {
		return p.d.Span.To
	}
	return p.d.After
}

// Limits returns how long to wait for each inverse, and how often to try again.
func (p *Plan) Limits() (timeout time.Duration, retries int) {
	return time.Duration(p.d.Recipe.TimeoutMs) * time.Millisecond, p.d.Recipe.MaxRetries
}

// MarshalJSON stores the plan. It holds the call's exact arguments and the data
// that it replaced, so keep it private.
func (p *Plan) MarshalJSON() ([]byte, error) { return []byte(rawjson.Encode(p.d)), nil }

// UnmarshalJSON reads a stored plan.
func (p *Plan) UnmarshalJSON(data []byte) error {
	*p = Plan{}
	if err := rawjson.Decode(string(data), &p.d); err != nil {
		return err
	}
	if p.d.Version > planVersion {
		return fmt.Errorf("the plan has version %d, and this chronoguard reads up to %d; upgrade it", p.d.Version, planVersion)
	}
	return nil
}

func (p *Plan) vars(ctx context.Context, reader Reader) expr.Vars {
	if s := p.d.Recipe; len(s.Undo) == 1 && s.Undo[0].Args == "" {
		return expr.Vars{} // a declaration has no expressions
	}
	before := p.before
	if before == nil {
		before = expr.LazyJSON(string(p.d.Before))
	}
	return expr.Vars{
		"server": newServer(ctx, reader),
		"tool":   expr.String(p.d.Call.Tool),
		"op":     expr.String(p.d.Op),
		"args":   expr.LazyJSON(cmp.Or(string(p.d.Call.Arguments), "{}")),
		"my":     expr.LazyJSON(string(p.d.My)),
		"before": before,
		"result": p.d.Result.value(),
	}
}

func eval(ctx context.Context, source string, vars expr.Vars) (expr.Value, error) {
	program, err := env.Compile(source)
	if err != nil {
		return nil, err
	}
	return program.Eval(ctx, vars)
}

func holds(ctx context.Context, source string, vars expr.Vars) (bool, error) {
	if source == "" {
		return true, nil
	}
	program, err := env.Condition(source)
	if err != nil {
		return false, err
	}
	return program.Holds(ctx, vars)
}

func state(ctx context.Context, source string, vars expr.Vars) (State, error) {
	value, err := eval(ctx, source, vars)
	if err != nil {
		return "", err
	}
	text, err := bounded(value)
	return State(text), err
}

func bounded(value expr.Value) (string, error) {
	text, err := expr.ToJSON(value)
	if len(text) > maxState {
		return "", fmt.Errorf("the state is over the limit of %d MiB", maxState>>20)
	}
	return text, err
}
