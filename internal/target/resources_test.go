package target

import "testing"

func TestANameSetAgreesWithWithin(t *testing.T) {
	names := []string{"/", "/a", "/a/b", "/a/bc", "/a/b/c", "/ab", "table", "table/1"}
	for _, member := range names {
		set := NewNameSet([]string{member})
		for _, name := range names {
			if got, want := set.Holds(name), Within(name, member); got != want {
				t.Errorf("{%s}.Holds(%s) = %v", member, name, got)
			}
			if got, want := set.Overlaps(name), Within(name, member) || Within(member, name); got != want {
				t.Errorf("{%s}.Overlaps(%s) = %v", member, name, got)
			}
		}
	}
}
