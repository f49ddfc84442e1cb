package target

import (
	"iter"
	"slices"
	"strings"
)

// Resources names what a write changes. A name with slashes lies within each
// name that it extends, as a file lies within its folder. A name that ends with
// a slash stands for things within it that are too many to list.
type Resources struct {
	// Known is false if the write may change anything on its target.
	Known bool
	Names []string
}

// Within reports whether a resource is another, or lies within it.
func Within(inner, outer string) bool {
	return inner == outer || strings.HasPrefix(inner, strings.TrimSuffix(outer, "/")+"/")
}

// A NameSet answers questions about many resources, in a time that does not grow with their number.
type NameSet struct {
	names map[string]bool
	// outer has every name that one of the names lies within.
	outer map[string]bool
}

// NewNameSet returns the set of some names.
func NewNameSet(names []string) NameSet {
	set := NameSet{names: map[string]bool{}, outer: map[string]bool{}}
	for _, name := range names {
		set.names[strings.TrimSuffix(name, "/")] = true
		for outer := range enclosing(name) {
			set.outer[outer] = true
		}
	}
	return set
}

// enclosing yields a name, and then each that it lies within.
func enclosing(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		name = strings.TrimSuffix(name, "/")
		for end := len(name); end >= 0 && yield(name[:end]); {
			end = strings.LastIndexByte(name[:end], '/')
		}
	}
}

// Holds reports whether a resource is one of the set, or lies within one.
func (s NameSet) Holds(name string) bool {
	for outer := range enclosing(name) {
		if s.names[outer] {
			return true
		}
	}
	return false
}

// Overlaps reports whether the set holds a resource, or has one that lies within it.
func (s NameSet) Overlaps(name string) bool {
	return s.outer[strings.TrimSuffix(name, "/")] || s.Holds(name)
}

// OverlapsAny reports whether the set overlaps one of the resources.
func (s NameSet) OverlapsAny(names []string) bool { return slices.ContainsFunc(names, s.Overlaps) }
