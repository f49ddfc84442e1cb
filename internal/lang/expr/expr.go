// Package expr runs the CEL expressions of rules and recipes, within a bounded
// cost, over values that come from JSON.
package expr

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
)

// maxCost is about a second of work. It is enough to search a graph of 100,000 entities.
const maxCost = 10_000_000

// A Value is a CEL value.
type Value = ref.Val

// Vars are the values of an expression's variables.
type Vars map[string]Value

// An Env is a set of variables and functions. Building one takes milliseconds,
// so it happens at first use.
type Env struct {
	env      func() (*cel.Env, error)
	programs sync.Map // source → *Program
}

// NewEnv returns an Env with CEL's standard extensions and the given options.
func NewEnv(options func() []cel.EnvOption) *Env {
	return &Env{env: sync.OnceValues(func() (*cel.Env, error) {
		return cel.NewEnv(append([]cel.EnvOption{
			cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true),
			ext.Strings(), ext.Lists(), ext.Bindings(), ext.TwoVarComprehensions(), ext.Regex(),
		}, options()...)...)
	})}
}

// A Program is a compiled expression.
type Program struct {
	program cel.Program
	result  *cel.Type
	// variables are those that it names.
	variables []string
	// Outline returns what can be told of the expression without running it.
	Outline func() *Outline
}

// Compile checks source once, however often it is asked for.
func (e *Env) Compile(source string) (*Program, error) {
	if p, ok := e.programs.Load(source); ok {
		return p.(*Program), nil
	}
	env, err := e.env()
	if err != nil {
		return nil, err
	}
	ast, issues := env.Compile(source)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		message, _, _ := strings.Cut(first.Message, " (in container")
		return nil, fmt.Errorf("%s, at column %d of the expression", message, first.Location.Column()+1)
	}
	program, err := env.Program(ast, cel.CostTracking(textCosts{}), cel.CostLimit(maxCost), cel.InterruptCheckFrequency(100))
	if err != nil {
		return nil, err
	}
	p := &Program{program: program, result: ast.OutputType()}
	for _, reference := range ast.NativeRep().ReferenceMap() {
		p.variables = append(p.variables, reference.Name)
	}
	p.Outline = sync.OnceValue(func() *Outline { return outlineOf(ast.NativeRep().Expr()) })
	e.programs.Store(source, p)
	return p, nil
}

// Condition is Compile for an expression that has to be true or false.
func (e *Env) Condition(source string) (*Program, error) {
	p, err := e.Compile(source)
	if err == nil && !p.result.IsAssignableType(cel.BoolType) {
		return nil, fmt.Errorf("the expression gives a %s, not true or false", p.result)
	}
	return p, err
}

// Uses reports whether the program names a variable.
func (p *Program) Uses(variable string) bool { return slices.Contains(p.variables, variable) }

// Eval runs the program.
func (p *Program) Eval(ctx context.Context, vars Vars) (Value, error) {
	value, _, err := p.program.ContextEval(ctx, activation(vars))
	return value, err
}

// Holds runs a condition.
func (p *Program) Holds(ctx context.Context, vars Vars) (bool, error) {
	value, err := p.Eval(ctx, vars)
	if _, ok := value.(types.Bool); err == nil && !ok {
		err = errors.New("the expression gives neither true nor false")
	}
	return value == types.True, err
}

type activation Vars

func (a activation) Parent() cel.Activation { return nil }

func (a activation) ResolveName(name string) (any, bool) {
	value, ok := a[name]
	return resolve(value), ok
}
