package compensate

import (
	"slices"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/chronoguard/chronoguard/internal/config/yamlfile"
	"github.com/chronoguard/chronoguard/internal/lang/expr"
)

// This file has the functions of recipes that take documents apart and put them together.

func toJSON(args ...ref.Val) ref.Val {
	text, err := expr.ToJSON(args[0])
	if err != nil {
		return types.WrapErr(err)
	}
	return types.String(text)
}

func fromYAML(text string) ref.Val {
	documents, err := yamlfile.Documents(text)
	if err != nil {
		return types.NewErr("the text is not YAML that JSON can hold: %v", err)
	}
	return expr.FromJSON(string(documents))
}

// merged returns the members of two maps. Where both have a key, the second's value stands in the first's place.
func merged(args ...ref.Val) ref.Val {
	var members expr.Members
	for _, arg := range args {
		m, isMap := arg.(traits.Mapper)
		if !isMap {
			return types.NewErr("merged takes two maps, not a %s", arg.Type().TypeName())
		}
		for _, key := range expr.Keys(m) {
			members.Set(key, m.Get(key))
		}
	}
	return members.Map()
}

// omit takes a value and a list of paths, each a key or a list of keys.
func omit(args ...ref.Val) ref.Val {
	var paths [][]ref.Val
	for _, path := range expr.Items(args[1]) {
		paths = append(paths, expr.Items(path))
	}
	return omitPaths(args[0], paths)
}

// omitPaths also drops a map on one of the paths that is left empty, since servers do not tell that from none.
func omitPaths(v ref.Val, paths [][]ref.Val) ref.Val {
	m, isMap := v.(traits.Mapper)
	if !isMap || len(paths) == 0 {
		return v
	}
	var kept expr.Members
	for _, key := range expr.Keys(m) {
		var rests [][]ref.Val
		for _, path := range paths {
			if len(path) > 0 && path[0].Equal(key) == types.True {
				rests = append(rests, path[1:])
			}
		}
		value := omitPaths(m.Get(key), rests)
		named := slices.ContainsFunc(rests, func(rest []ref.Val) bool { return len(rest) == 0 })
		emptied := len(rests) > 0 && isEmptyMap(value)
		if !named && !emptied {
			kept.Set(key, value)
		}
	}
	return kept.Map()
}

func isEmptyMap(v ref.Val) bool {
	m, isMap := v.(traits.Mapper)
	return isMap && m.Size() == types.IntZero
}

// mergePatch returns the JSON merge patch (RFC 7386) that turns one value into another.
func mergePatch(from, to ref.Val) ref.Val {
	source, sourceIsMap := from.(traits.Mapper)
	goal, goalIsMap := to.(traits.Mapper)
	if !sourceIsMap || !goalIsMap {
		return to
	}
	var patch expr.Members
	for _, key := range expr.Keys(source) {
		if _, stays := goal.Find(key); !stays {
			patch.Set(key, expr.Null)
		}
	}
	for _, key := range expr.Keys(goal) {
		old, had := source.Find(key)
		switch wanted := goal.Get(key); {
		case !had:
			patch.Set(key, wanted)
		case types.Equal(old, wanted) != types.True:
			patch.Set(key, mergePatch(old, wanted))
		}
	}
	return patch.Map()
}
