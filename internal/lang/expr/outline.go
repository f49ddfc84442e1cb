package expr

import (
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
)

// An Outline is what can be told of an expression without running it.
type Outline struct {
	// Keys are those of the map that the expression gives, if KeysKnown is set.
	Keys      []string
	KeysKnown bool

	variables []string
	selected  [][2]string // each variable.field
	tested    [][2]string // each has(variable.field)
}

// Mentions reports whether the expression uses a variable.
func (o *Outline) Mentions(variable string) bool { return slices.Contains(o.variables, variable) }

// Fields returns the fields of a variable that the expression selects without testing for them.
func (o *Outline) Fields(variable string) []string {
	var fields []string
	for _, selection := range o.selected {
		if selection[0] == variable && !slices.Contains(o.tested, selection) {
			fields = append(fields, selection[1])
		}
	}
	return fields
}

func outlineOf(root ast.Expr) *Outline {
	o := &Outline{}
	o.Keys, o.KeysKnown = literalKeys(root)
	ast.PreOrderVisit(root, ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() == ast.IdentKind {
			o.variables = append(o.variables, e.AsIdent())
		}
		if e.Kind() != ast.SelectKind || e.AsSelect().Operand().Kind() != ast.IdentKind {
			return
		}
		selection := [2]string{e.AsSelect().Operand().AsIdent(), e.AsSelect().FieldName()}
		if e.AsSelect().IsTestOnly() {
			o.tested = append(o.tested, selection)
		} else {
			o.selected = append(o.selected, selection)
		}
	}))
	return o
}

func literalKeys(e ast.Expr) (keys []string, known bool) {
	if e.Kind() != ast.MapKind {
		return nil, false
	}
	for _, entry := range e.AsMap().Entries() {
		key, isText := entry.AsMapEntry().Key().AsLiteral().(types.String)
		if !isText {
			return nil, false
		}
		keys = append(keys, string(key))
	}
	return keys, true
}
