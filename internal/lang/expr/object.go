package expr

import (
	"cmp"
	"slices"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// An object is a map that remembers the order of its keys. To most servers that
// means nothing, but a MongoDB document with its fields reordered is another document.
type object struct {
	traits.Mapper
	keys           []Value
	writtenInOrder bool
}

// Iterator goes through the keys in their order, so that a recipe's loops do not depend on chance.
func (o *object) Iterator() traits.Iterator {
	return types.NewRefValList(types.DefaultTypeAdapter, o.keys).Iterator()
}

// IsZeroValue serves CEL's optionals.
func (o *object) IsZeroValue() bool { return len(o.keys) == 0 }

// Members collects the members of a map in order. The zero value is empty.
type Members struct {
	keys    []Value
	entries map[ref.Val]ref.Val
}

// Set adds a member, or gives a new value to one that keeps its place.
func (m *Members) Set(key, value Value) {
	if m.entries == nil {
		m.entries = map[ref.Val]ref.Val{}
	}
	if _, known := m.entries[key]; !known {
		m.keys = append(m.keys, key)
	}
	m.entries[key] = value
}

// Map returns the members as a Value.
func (m *Members) Map() Value { return m.object() }

func (m *Members) object() *object {
	return &object{Mapper: types.NewRefValMap(types.DefaultTypeAdapter, m.entries), keys: m.keys}
}

// Keys returns the keys of a map in the order in which they were read. Those of a map that an expression made are sorted.
func Keys(m traits.Mapper) []Value {
	keys := Items(m)
	if _, isObject := m.(*object); !isObject {
		sortKeys(keys)
	}
	return keys
}

func sortKeys(keys []Value) {
	slices.SortFunc(keys, func(a, b Value) int {
		first, _ := a.(types.String)
		second, _ := b.(types.String)
		return cmp.Compare(first, second)
	})
}

// InOrder returns a value that [ToJSON] writes with the keys of every map as [Keys] gives them.
func InOrder(v Value) Value {
	switch v := v.(type) {
	case traits.Mapper:
		var members Members
		for _, key := range Keys(v) {
			members.Set(key, InOrder(v.Get(key)))
		}
		ordered := members.object()
		ordered.writtenInOrder = true
		return ordered
	case traits.Lister:
		items := Items(v)
		for i, item := range items {
			items[i] = InOrder(item)
		}
		return List(items)
	}
	return v
}
