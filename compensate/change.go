package compensate

import (
	"context"

	"github.com/chronoguard/chronoguard/internal/lang/expr"
)

// A Change says whose work the difference is between the states before and after a call.
type Change int

// The kinds of change.
const (
	// Unread means that the state after the call is not known.
	Unread Change = iota
	// Unchanged means that the state after the call is the state before it.
	Unchanged
	// Explained means that the call accounts for the whole difference.
	Explained
	// Unexplained means that some or all of the difference may be someone else's work.
	Unexplained
	// Foreign means that all of the difference is someone else's work: the call
	// failed, and its recipe says that a failed call changes nothing.
	Foreign
)

// Change returns whose work the after-image is. It is [Unread] until [Plan.Finish] has read one.
func (p *Plan) Change(ctx context.Context) Change {
	failed := p.d.Result != nil && p.d.Result.Failed
	switch {
	case p.d.After == "":
		return Unread
	case p.d.After == p.d.Before:
		return Unchanged
	case failed && p.d.Recipe.Atomic:
		return Foreign
	case p.d.After == p.Own(ctx):
		return Explained
	}
	return Unexplained
}

// Own returns the state that is the before-image with the call's change and
// nothing else, or "" if that cannot be told. It is the only state that an undo
// may replace unasked.
//
// That is the state which the recipe foresees. For a recipe that does not
// foresee it, the after-image has to serve, but only if the call succeeded and
// was not interrupted.
func (p *Plan) Own(ctx context.Context) State {
	if expected := p.Expected(ctx); expected != "" {
		return expected
	}
	succeeded := p.d.LongResult || p.d.Result != nil && !p.d.Result.Failed
	if succeeded && !p.d.Interrupted {
		return p.d.After
	}
	return ""
}

// MarkInterrupted notes that others had occasion to change the state between
// the two images, as when the call waited for a person.
func (p *Plan) MarkInterrupted() { p.d.Interrupted = true }

// Expected returns the state that the recipe foresees after the call, if it does.
func (p *Plan) Expected(ctx context.Context) State {
	if p.d.Span != nil {
		return p.d.Span.To
	}
	if p.d.Recipe.Expect == "" || p.d.Before == "" {
		return ""
	}
	if known := p.expected.Load(); known != nil {
		return known.(State)
	}
	expected, err := state(ctx, p.d.Recipe.Expect, p.vars(ctx, nil))
	if err != nil && ctx.Err() != nil {
		return ""
	}
	// Any other error stands for the empty state, since a recipe need not foresee every call.
	p.expected.Store(expected)
	return expected
}

// Touches returns the names of the resources that the call can change, or nil
// if its recipe does not say. A name with slashes lies within each name that it
// extends, as a file lies within its folder.
func (p *Plan) Touches() []string { return append([]string(nil), p.d.Touches...) }

// A Block is something that stands in the way of an undo, although the state
// itself does not show it. A path may now lead elsewhere, for instance.
type Block struct {
	Reason string
	// Fatal is set if the undo must not be forced either.
	Fatal bool
}

// Blocked returns the first of the recipe's blocks that holds, or the zero Block. now is the present state.
func (p *Plan) Blocked(ctx context.Context, now State, reader Reader) (Block, error) {
	if len(p.d.Recipe.Blocks) == 0 {
		return Block{}, nil
	}
	vars := p.vars(ctx, reader)
	vars["after"] = expr.LazyJSON(string(now))
	for _, block := range p.d.Recipe.Blocks {
		applies, err := holds(ctx, block.When, vars)
		if err != nil {
			return Block{}, err
		}
		if applies {
			return Block{Reason: block.Say, Fatal: block.Fatal}, nil
		}
	}
	return Block{}, nil
}
