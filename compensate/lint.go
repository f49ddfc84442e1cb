package compensate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/lang/expr"
)

// Lint returns the faults of a recipe of the named tool that would make an undo
// fail. definition returns a tool of the same server, or nil.
func (r *Recipe) Lint(tool string, definition func(name string) []byte) (faults []string) {
	for _, undo := range slices.Concat(r.spec.Undo, r.spec.Restore) {
		faults = append(faults, undo.lintCall(definition(undo.Call))...)
		for _, name := range slices.Sorted(maps.Keys(undo.Paths)) {
			if fault := lintPath(undo.Paths[name], definition(tool)); fault != "" {
				faults = append(faults, fault)
			}
		}
		for _, name := range undo.argumentsUsed() {
			if !takes(definition(tool), name) {
				faults = append(faults, fmt.Sprintf("its inverse %s uses the argument %q, which %s does not have", undo.Call, name, tool))
			}
		}
	}
	return faults
}

// Rehearse works out the inverses before the call is made, as far as they do not
// depend on its result, and sends nothing. If one could not be worked out, or
// does not fit the schema of its tool, the plan's reversibility becomes unknown
// and its gaps say why. definition returns a tool of the same server, or nil.
func (p *Plan) Rehearse(ctx context.Context, definition func(name string) []byte) {
	if p.d.Reversibility != Compensable {
		return
	}
	for _, undo := range p.d.Recipe.Undo {
		if err := p.rehearse(ctx, undo, definition(undo.Call)); err != nil {
			p.giveUp(err)
			return
		}
	}
}

func (p *Plan) rehearse(ctx context.Context, undo inverse, definition []byte) error {
	if faults := undo.lintCall(definition); faults != nil {
		return errors.New(faults[0])
	}
	if undo.Args == "" || undo.mentions("result") {
		return nil
	}
	vars := p.vars(ctx, nil)
	vars["after"] = expr.Null
	if undo.mentions("after") {
		expected := p.Expected(ctx)
		if expected == "" {
			return nil
		}
		vars["after"] = expr.LazyJSON(string(expected))
	}
	calls, err := p.stage(ctx, undo, vars)
	if err != nil {
		return fmt.Errorf("its inverse %s cannot be worked out: %w", undo.Call, err)
	}
	if _, known := undo.argumentNames(); known {
		return nil
	}
	for _, call := range calls {
		names := slices.Sorted(maps.Keys(gjson.ParseBytes(call.Arguments).Map()))
		if faults := lintArguments(undo.Call, names, definition); faults != nil {
			return errors.New(faults[0])
		}
	}
	return nil
}

// lintCall compares an inverse with the definition of the tool that it calls.
func (u inverse) lintCall(definition []byte) []string {
	if definition == nil {
		return []string{fmt.Sprintf("its inverse %s is not a tool of this server", u.Call)}
	}
	names, known := u.argumentNames()
	if !known {
		return nil
	}
	return lintArguments(u.Call, names, definition)
}

func lintArguments(tool string, names []string, definition []byte) (faults []string) {
	for _, name := range names {
		if !takes(definition, name) {
			faults = append(faults, fmt.Sprintf("its inverse %s is given %q, which that tool's schema does not have", tool, name))
		}
	}
	for _, required := range gjson.GetBytes(definition, "inputSchema.required").Array() {
		if !slices.Contains(names, required.Str) {
			faults = append(faults, fmt.Sprintf("its inverse %s requires %q, which is not mapped", tool, required.Str))
		}
	}
	return faults
}

// takes reports whether a tool may have an argument of this name. A schema that
// lists no properties, or provides for further ones, rules nothing out.
func takes(definition []byte, name string) bool {
	schema := gjson.GetBytes(definition, "inputSchema")
	listed := schema.Get("properties").Map()
	if _, found := listed[name]; found || len(listed) == 0 {
		return true
	}
	if further := schema.Get("additionalProperties"); further.Exists() && further.Type != gjson.False {
		return true
	}
	return slices.ContainsFunc([]string{"patternProperties", "allOf", "anyOf", "oneOf", "$ref"}, func(keyword string) bool {
		return schema.Get(keyword).Exists()
	})
}

// argumentNames returns the names of the inverse's arguments, unless they are computed.
func (u inverse) argumentNames() (names []string, known bool) {
	if u.Args == "" {
		return slices.Sorted(maps.Keys(u.Paths)), true
	}
	program, err := env.Compile(u.Args)
	if err != nil {
		return nil, false
	}
	return program.Outline().Keys, program.Outline().KeysKnown
}

// argumentsUsed returns the arguments of the call that the inverse counts on.
// An inverse that looks at the tool's name may use other arguments for each tool.
func (u inverse) argumentsUsed() (names []string) {
	if u.mentions("tool") {
		return nil
	}
	for _, outline := range u.outlines() {
		names = append(names, outline.Fields("args")...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (u inverse) mentions(variable string) bool {
	return slices.ContainsFunc(u.outlines(), func(o *expr.Outline) bool { return o.Mentions(variable) })
}

func (u inverse) outlines() (outlines []*expr.Outline) {
	for _, source := range []string{u.When, u.Each, u.Args} {
		if source == "" {
			continue
		}
		if program, err := env.Compile(source); err == nil { // evaluating it reports the error
			outlines = append(outlines, program.Outline())
		}
	}
	return outlines
}
