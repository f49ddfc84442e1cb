package expr

import (
	"reflect"
	"sync"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// Lazy returns a value that is made only if an expression uses it. It can stand
// in [Vars], for a variable or for a member of a [Record], and nowhere else.
func Lazy(build func() Value) Value { return &lazy{get: sync.OnceValue(build)} }

// LazyJSON is [FromJSON] as a [Lazy] value.
func LazyJSON(raw string) Value { return Lazy(func() Value { return FromJSON(raw) }) }

type lazy struct {
	ref.Val // never set; resolve takes a lazy out before CEL sees it
	get     func() Value
}

func resolve(v Value) Value {
	if later, isLazy := v.(*lazy); isLazy {
		return later.get()
	}
	return v
}

// Record is [Object] for members of which some are [Lazy].
func Record(members Vars) Value {
	return &record{members: members, whole: sync.OnceValue(func() traits.Mapper {
		all := Vars{}
		for name, value := range members {
			all[name] = resolve(value)
		}
		return Object(all).(traits.Mapper)
	})}
}

// A record answers for one member by itself, and makes all of them only when it is used whole.
type record struct {
	members Vars
	whole   func() traits.Mapper
}

func (r *record) Find(key ref.Val) (ref.Val, bool) {
	name, _ := key.(types.String)
	member, found := r.members[string(name)]
	return resolve(member), found
}

func (r *record) Get(key ref.Val) ref.Val {
	if member, found := r.Find(key); found {
		return member
	}
	return r.whole().Get(key)
}

func (r *record) Equal(other ref.Val) ref.Val {
	if other == Null {
		return types.False
	}
	return r.whole().Equal(other)
}

func (r *record) Type() ref.Type                               { return types.MapType }
func (r *record) Size() ref.Val                                { return types.Int(len(r.members)) }
func (r *record) IsZeroValue() bool                            { return len(r.members) == 0 }
func (r *record) Value() any                                   { return r.whole().Value() }
func (r *record) Contains(key ref.Val) ref.Val                 { return r.whole().Contains(key) }
func (r *record) Iterator() traits.Iterator                    { return r.whole().Iterator() }
func (r *record) ConvertToType(to ref.Type) ref.Val            { return r.whole().ConvertToType(to) }
func (r *record) ConvertToNative(to reflect.Type) (any, error) { return r.whole().ConvertToNative(to) }
