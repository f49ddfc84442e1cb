package compensate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/lang/expr"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
)

// A span is a change between two states that the plan's call did not make itself.
type span struct {
	From State `json:"from"`
	To   State `json:"to"`
	// Own is the digest of the state that the call itself left.
	Own string `json:"own"`
}

// Between returns a plan for the same data that stands for another change than
// the call's, such as the one that its undo made. Undoing that plan is a redo.
// op names the change, as for [Prepare]; "" keeps the name.
func (p *Plan) Between(ctx context.Context, from, to State, op string) *Plan {
	other := &Plan{d: p.d}
	other.d.Version = planVersion
	other.d.After = ""
	other.d.Span = &span{From: from, To: to, Own: p.ownDigest(ctx)}
	if op != "" {
		other.d.Op = op
	}
	return other
}

func (p *Plan) ownDigest(ctx context.Context) string {
	if p.d.Span != nil {
		return p.d.Span.Own
	}
	return ident.Digest(string(p.Own(ctx)))
}

// ErrNoRoute means that a recipe has no calls that lead to the state which is wanted.
var ErrNoRoute = errors.New("its recipe has no way to write that state")

// Route returns the calls that lead from one state to another, in stages. The
// recipe's undo leads to the before-image. For any other state, Route takes the
// first of these that serves: the recipe's restore; the call itself, made again;
// and the undo, if that writes the wanted text as it is.
func (p *Plan) Route(ctx context.Context, from, to State) ([][]Call, error) {
	recipe := p.d.Recipe
	switch {
	case p.d.Reversibility != Compensable:
		return nil, errors.New("the call has no inverse")
	case to == p.d.Before:
		return p.stages(ctx, recipe.Undo, from, to)
	case len(recipe.Restore) > 0:
		return p.stages(ctx, recipe.Restore, from, to)
	case from == p.d.Before && ident.Digest(string(to)) == p.ownDigest(ctx) && !recipe.usesResult():
		return [][]Call{{p.d.Call}}, nil
	}
	stages, err := p.stages(ctx, recipe.Undo, from, to)
	if err != nil || !carryText(stages, to) {
		return nil, ErrNoRoute
	}
	return stages, nil
}

// usesResult reports whether a second call could leave its data elsewhere than the first, as under a new id.
func (s spec) usesResult() bool {
	program, err := env.Compile(s.State)
	if err != nil || program.Outline().Mentions("result") {
		return true
	}
	return slices.ContainsFunc(s.Undo, func(undo inverse) bool { return undo.mentions("result") })
}

// carryText reports whether a state is a text that one of the calls has as an argument.
func carryText(stages [][]Call, state State) bool {
	text := gjson.Parse(string(state))
	if text.Type != gjson.String {
		return false
	}
	for _, call := range slices.Concat(stages...) {
		for _, argument := range gjson.ParseBytes(call.Arguments).Map() {
			if argument.Type == gjson.String && argument.Str == text.Str {
				return true
			}
		}
	}
	return false
}

func (p *Plan) stages(ctx context.Context, inverses []inverse, from, to State) (stages [][]Call, err error) {
	vars := p.varsBetween(ctx, to, from)
	for _, undo := range inverses {
		calls, err := p.stage(ctx, undo, vars)
		if err != nil {
			return nil, fmt.Errorf("%s was not sent: %w", undo.Call, err)
		}
		if len(calls) > 0 {
			stages = append(stages, calls)
		}
	}
	return stages, nil
}

func (p *Plan) varsBetween(ctx context.Context, before, after State) expr.Vars {
	vars := p.vars(ctx, nil)
	vars["after"] = expr.LazyJSON(string(after))
	if before != p.d.Before {
		vars["before"] = expr.LazyJSON(string(before))
	}
	return vars
}

// Describe says in words what a change between two states is, such as a move.
// It returns "" if the recipe does not say, and a diff of the states has to serve.
func (p *Plan) Describe(ctx context.Context, from, to State) string {
	if p.d.Recipe.Describe == "" || from == "" || to == "" || from == to {
		return ""
	}
	value, err := eval(ctx, p.d.Recipe.Describe, p.varsBetween(ctx, from, to))
	if err != nil {
		return ""
	}
	return stringOf(value)
}
