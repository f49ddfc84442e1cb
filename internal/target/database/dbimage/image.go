package dbimage

import (
	"cmp"
	"slices"
	"strings"
)

// An Image is a database at one moment, or some of its rows. It is stored as JSON.
type Image struct {
	Version   int  `json:"version"`
	IsMissing bool `json:"missing,omitzero"`
	// IsPart is set if it has only the rows that a change took away or brought.
	IsPart bool `json:"part,omitzero"`
	// Catalog is the engine's sign of the definitions. It may change although they do not.
	Catalog string `json:"catalog,omitempty"`
	// Definitions names a list of [Definition]. It is "" if they could not be read.
	Definitions ID                 `json:"definitions,omitempty"`
	Tables      []Table            `json:"tables,omitempty"`
	Counters    map[string]Counter `json:"counters,omitempty"`
	// Obstacle says why the database cannot be rebuilt, or is "".
	Obstacle string `json:"obstacle,omitempty"`
	// Flaw says what a rebuild to this image would get wrong, or is "". It is no obstacle to one that leads away from it.
	Flaw string `json:"flaw,omitempty"`
	// HasFilledViews is set if a materialized view has been filled. Its rows are not in the image.
	HasFilledViews bool `json:"filledViews,omitzero"`
	// Unmakeable has the titles of the definitions that this login could not make again if they went.
	Unmakeable []string `json:"unmakeable,omitempty"`
}

// A Definition is one thing in a schema, such as a table or an index.
type Definition struct {
	// Kind and Name are for people, and tell it from the others.
	Kind string `json:"kind"`
	Name string `json:"name"`
	SQL  string `json:"sql"`
	// Stage says to its engine when to make it, and Table which table it goes with.
	Stage int    `json:"stage,omitzero"`
	Table string `json:"table,omitempty"`
}

// Title names it, as in "the index users_email".
func (d Definition) Title() string { return "the " + d.Kind + " " + d.Name }

// gist is equal for a definition and the one that is made from its text. A database may then group its conditions in another way.
func (d Definition) gist() string {
	return d.Title() + "\n" + strings.NewReplacer("(", "", ")", "").Replace(d.SQL)
}

// Lacking returns the definitions of some that others do not have.
func Lacking(some, others []Definition) (lacking []Definition) {
	has := map[string]bool{}
	for _, d := range others {
		has[d.gist()] = true
	}
	for _, d := range some {
		if !has[d.gist()] {
			lacking = append(lacking, d)
		}
	}
	return lacking
}

// A Table has its rows as lines, in the form that lines.go describes.
type Table struct {
	// Name is quoted for SQL, as are those of the columns.
	Name    string   `json:"name"`
	Columns []Column `json:"columns"`
	// Key has the places of the columns of its primary key, if it has one.
	Key    []int   `json:"key,omitempty"`
	Chunks []Chunk `json:"chunks,omitempty"`
	// Whole is, in a part, the tally that all of the table's rows had.
	Whole Tally `json:"whole,omitzero"`
	// IsReloaded is set if its rows cannot be changed one by one without side effects.
	IsReloaded bool `json:"reloaded,omitzero"`
	// Obstacle says why this login cannot put its rows back, or is "".
	Obstacle string `json:"obstacle,omitempty"`
}

// A Column is one of a table's.
type Column struct {
	Name        string `json:"name"`
	Type        string `json:"type"`
	IsGenerated bool   `json:"generated,omitzero"`
}

// A Chunk is a few megabytes of rows at most, or a single larger one.
type Chunk struct {
	ID    ID `json:"id"`
	Tally `json:",inline"`
	// Sign lets its engine tell that these rows have stayed, without reading them.
	Sign string `json:"sign,omitempty"`
}

// A Tally is equal for the same rows in any order.
type Tally struct {
	Rows int64 `json:"rows"`
	// Sum adds up the hashes of their lines.
	Sum uint64 `json:"sum,string"`
}

func (t Tally) plus(other Tally) Tally  { return Tally{t.Rows + other.Rows, t.Sum + other.Sum} }
func (t Tally) minus(other Tally) Tally { return Tally{t.Rows - other.Rows, t.Sum - other.Sum} }

// Tally returns that of all its chunks.
func (t Table) Tally() (all Tally) {
	for _, chunk := range t.Chunks {
		all = all.plus(chunk.Tally)
	}
	return all
}

// Signed returns its chunks by their signs.
func (t Table) Signed() map[string][]Chunk {
	bySign := map[string][]Chunk{}
	for _, chunk := range t.Chunks {
		bySign[chunk.Sign] = append(bySign[chunk.Sign], chunk)
	}
	return bySign
}

func (t Table) exists() bool { return t.Name != "" }

func (t Table) hasShapeOf(other Table) bool {
	return t.Name == other.Name && slices.Equal(t.Columns, other.Columns)
}

// Equal reports whether two tables have the same columns and rows.
func (t Table) Equal(other Table) bool { return t.hasShapeOf(other) && t.Tally() == other.Tally() }

func (t Table) with(chunks []Chunk) Table {
	t.Chunks = chunks
	return t
}

// Table returns the table of this name, or the zero value.
func (i Image) Table(name string) Table {
	at, isThere := slices.BinarySearchFunc(i.Tables, name, func(t Table, name string) int { return cmp.Compare(t.Name, name) })
	if !isThere {
		return Table{}
	}
	return i.Tables[at]
}

// With returns the image with one table added or replaced.
func (i Image) With(t Table) Image {
	i.Tables = append(slices.DeleteFunc(slices.Clone(i.Tables), func(old Table) bool { return old.Name == t.Name }), t)
	i.Sort()
	return i
}

// WithDefinitionsOnly returns an image that has just the definitions, and what follows from them.
func (i Image) WithDefinitionsOnly() Image {
	return Image{Definitions: i.Definitions, Obstacle: i.Obstacle, Flaw: i.Flaw, Unmakeable: i.Unmakeable, HasFilledViews: i.HasFilledViews}
}

// whyNoExactRebuild says why the database could not be rebuilt just as the image has it, or returns "".
func (i Image) whyNoExactRebuild() string { return cmp.Or(i.Obstacle, i.Flaw) }

// outline returns what an image says of obstacles, without its rows.
func (i Image) outline() Image {
	outline := i.WithDefinitionsOnly()
	outline.IsMissing = i.IsMissing
	if at := slices.IndexFunc(i.Tables, func(t Table) bool { return t.Obstacle != "" }); at >= 0 {
		outline.Tables = []Table{i.Tables[at].with(nil)}
	}
	return outline
}

// Sort puts the tables in the order that an image has to have.
func (i Image) Sort() {
	slices.SortFunc(i.Tables, func(a, b Table) int { return cmp.Compare(a.Name, b.Name) })
}

// tableNames returns the names in any of some images, in order.
func tableNames(images ...Image) (names []string) {
	for _, image := range images {
		for _, t := range image.Tables {
			names = append(names, t.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// A Counter is the position of a sequence, or of a table's AUTO_INCREMENT.
type Counter struct {
	Value int64 `json:"value,string"`
	// IsUsed is set if Value has been handed out already.
	IsUsed   bool `json:"used,omitzero"`
	Descends bool `json:"descends,omitzero"`
	// Column is the one that it belongs to, or "". That stays the same if the counter is renamed.
	Column string `json:"column,omitempty"`
}

// IsAheadOf reports whether the counter has handed out more than another.
func (c Counter) IsAheadOf(other Counter) bool {
	if c.Value == other.Value {
		return c.IsUsed && !other.IsUsed
	}
	return c.Value > other.Value != c.Descends
}
