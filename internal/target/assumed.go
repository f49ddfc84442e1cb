package target

import "github.com/chronoguard/chronoguard/compensate"

// Assumed is the state that other undos of the same preview will have left, by the names of resources.
type Assumed map[string]Assumption

// An Assumption is the state of one resource. The zero value says only that it will have changed somehow.
type Assumption struct {
	// Text is the content of a file as a JSON string, or null if there will be no file.
	// Every kind of target understands it, so a preview can follow a file from one to another.
	Text compensate.State `json:"text,omitempty"`
	// Exact means something only to the kind of target that gave it.
	Exact string `json:"exact,omitempty"`
}

// About returns the assumptions that concern some resources.
func (a Assumed) About(names []string) Assumed {
	set, concerning := NewNameSet(names), Assumed{}
	for name, assumption := range a {
		if set.Overlaps(name) {
			concerning[name] = assumption
		}
	}
	return concerning
}

// NotCheckedYet is the Detail of a forecast whose state cannot be known before other undos have run.
const NotCheckedYet = "it is checked when its turn comes"
