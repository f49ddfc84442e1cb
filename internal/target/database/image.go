package database

import (
	"maps"
	"slices"
)

// An Image is what one call changed. The rows themselves are in its [Rows].
type Image struct {
	Tables []Table `json:"tables,omitempty"`
	// Relations are the names whose definitions were watched. Before and After are
	// those definitions, and are left out if they are the same.
	Relations []string `json:"relations,omitempty"`
	Before    []Object `json:"before,omitempty"`
	After     []Object `json:"after,omitempty"`
	// FactsBefore and FactsAfter have a digest of all that the catalog says of each of those objects. They owe nothing
	// to the definitions, and so can show that one which has been made again is not as it was.
	FactsBefore map[string]string `json:"factsBefore,omitempty"`
	FactsAfter  map[string]string `json:"factsAfter,omitempty"`
	// Added are the columns that the call added, if it changed no table in another way. They are dropped in place.
	Added []Column `json:"added,omitempty"`
	// IsOfUndo is set if it is the image of an undo, so that to take it back is to do the call again.
	IsOfUndo bool `json:"ofUndo,omitzero"`
	// Loss says what the image may lack, or is "".
	Loss string `json:"loss,omitempty"`
}

// A Column is one that a call added, with one value in all rows.
type Column struct {
	// Table and Name are quoted.
	Table string `json:"table"`
	Name  string `json:"name"`
	// Value is a literal. Add is the statements that add the column with that value.
	Value string `json:"value"`
	Add   string `json:"add"`
}

// A Table is the change to one table's rows.
type Table struct {
	Name string `json:"name"`
	// Root is the partitioned table that it is a part of, or its own name.
	Root string `json:"root"`
	// IsWhole is set if both sides have all of the table's rows, and not only those that differ.
	IsWhole bool `json:"whole,omitzero"`
	Old     Side `json:"old"`
	New     Side `json:"new"`
}

// A Side is some rows of a table, as they were before or after the call.
type Side struct {
	// Part names them among the step's [Rows].
	Part  string `json:"part,omitempty"`
	Count int64  `json:"count"`
	// Columns identifies the table's columns then. It is "" if the table was not there.
	Columns string `json:"columns,omitempty"`
	// Samples are the first few, as JSON objects.
	Samples []string `json:"samples,omitempty"`
}

// MostSamples is how many rows of a table are shown.
const MostSamples = 5

// An Object is one definition, such as a table, an index or a grant.
type Object struct {
	// Phase orders the making of objects. Kind and Name are for people.
	Phase    int    `json:"phase"`
	Kind     string `json:"kind"`
	Name     string `json:"name"`
	Relation string `json:"relation"`
	// Create is its whole definition, by which it is compared. Drop may be "" if it goes with its relation.
	Create string `json:"create"`
	Drop   string `json:"drop,omitempty"`
	// Resume gives a sequence its position back. It is no part of the definition.
	Resume string `json:"resume,omitempty"`
}

// Missing returns the objects of some that others lacks.
func Missing(some, others []Object) (missing []Object) {
	has := map[string]bool{}
	for _, o := range others {
		has[o.Create] = true
	}
	for _, o := range some {
		if !has[o.Create] {
			missing = append(missing, o)
		}
	}
	return missing
}

// Differing returns the objects that only one of two lists has.
func Differing(a, b []Object) []Object { return append(Missing(a, b), Missing(b, a)...) }

// IsReplaced reports whether the call made, dropped or reshaped a table, so that an undo has to make it anew.
func (i Image) IsReplaced(t Table) bool {
	return slices.ContainsFunc(Differing(i.Before, i.After), func(o Object) bool { return o.Kind == "table" && (o.Name == t.Name || o.Name == t.Root) })
}

// ChangesDefinitions reports whether the call changed more than rows.
func (i Image) ChangesDefinitions() bool {
	return len(Differing(i.Before, i.After)) > 0 || !maps.Equal(i.FactsBefore, i.FactsAfter)
}

// IsEmpty reports whether the call changed nothing.
func (i Image) IsEmpty() bool {
	return len(i.Tables) == 0 && !i.ChangesDefinitions() && i.Loss == ""
}

// Reversed returns the image of the change that an undo makes.
func (i Image) Reversed() Image {
	reversed := Image{
		Relations: i.Relations, Before: i.After, After: i.Before, FactsBefore: i.FactsAfter, FactsAfter: i.FactsBefore,
		Added: i.Added, IsOfUndo: !i.IsOfUndo,
	}
	for _, t := range i.Tables {
		t.Old, t.New = t.New, t.Old
		reversed.Tables = append(reversed.Tables, t)
	}
	return reversed
}

// Impact is what a call is about to change.
type Impact struct {
	Tables []Stake
	// Objects names what a DROP takes along.
	Objects []string
}

// A Stake is the rows of one table that a call is about to change.
type Stake struct {
	Table string
	// Verb is what happens to them, such as "deleted".
	Verb       string
	Rows       int64
	IsEstimate bool
	Samples    []string
}

// Rows counts those of all tables.
func (s Impact) Rows() (rows int64) {
	for _, stake := range s.Tables {
		rows += stake.Rows
	}
	return rows
}

// Impact returns what an image's call changed, for an engine that rehearses.
func (i Image) Impact() (impact Impact) {
	for _, t := range i.Tables {
		stake := Stake{Table: t.Name, Verb: "changed", Rows: max(t.Old.Count, t.New.Count), Samples: t.Old.Samples}
		switch {
		case t.New.Count == 0:
			stake.Verb = "deleted"
		case t.Old.Count == 0:
			stake.Verb, stake.Samples = "inserted", t.New.Samples
		}
		impact.Tables = append(impact.Tables, stake)
	}
	for _, o := range Missing(i.Before, i.After) {
		if !slices.ContainsFunc(i.After, func(other Object) bool { return other.Name == o.Name }) {
			impact.Objects = append(impact.Objects, o.Kind+" "+o.Name)
		}
	}
	return impact
}
