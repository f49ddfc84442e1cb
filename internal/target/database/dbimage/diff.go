package dbimage

import (
	"hash/maphash"
	"maps"
	"slices"
)

// This file compares the rows of two images, within a fixed amount of memory.

// A change leads from one image to another.
type change struct{ from, to Image }

func (c change) reversed() change { return change{c.to, c.from} }

// keepsDefinitions reports whether only rows differ, as far as can be known.
func (c change) keepsDefinitions() bool {
	return c.from.IsMissing == c.to.IsMissing && c.from.Definitions == c.to.Definitions &&
		slices.EqualFunc(c.from.Tables, c.to.Tables, Table.hasShapeOf)
}

// changedTables returns the names of those whose rows or columns differ.
func (c change) changedTables() []string {
	return slices.DeleteFunc(tableNames(c.from, c.to), func(name string) bool { return c.from.Table(name).Equal(c.to.Table(name)) })
}

// movedCounters returns the names of those that both images have, in different positions.
func (c change) movedCounters() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.to.Counters)), func(name string) bool {
		from, isThere := c.from.Counters[name]
		return !isThere || from == c.to.Counters[name]
	})
}

// narrowed returns a change of rows as two parts: the rows that went, and those that came.
func (c change) narrowed(content *Content) (parts change, err error) {
	if c.from.IsPart {
		return c, nil
	}
	parts = change{Image{IsPart: true, Counters: c.from.Counters}, Image{IsPart: true, Counters: c.to.Counters}}
	for _, name := range c.changedTables() {
		went, came, err := content.difference(c.from.Table(name), c.to.Table(name))
		if err != nil {
			return parts, err
		}
		parts.from.Tables = append(parts.from.Tables, went)
		parts.to.Tables = append(parts.to.Tables, came)
	}
	return parts, nil
}

// rowsPerPass is how many hashes are held at a time. More rows are compared in several passes.
const rowsPerPass = 5 << 20

// A pass takes the rows whose hashes leave one remainder.
type pass struct {
	seed          maphash.Seed
	number, count uint64
}

func passesFor(rows int64) (all []pass) {
	count, seed := uint64(rows/rowsPerPass+1), maphash.MakeSeed()
	for number := range count {
		all = append(all, pass{seed, number, count})
	}
	return all
}

// each hands use the pass's rows among some chunks. keyOf says which part of a row is hashed.
func (p pass) each(content *Content, chunks []Chunk, keyOf func([]byte) []byte, use func(line []byte, hash uint64) error) error {
	return content.EachRow(chunks, func(line []byte) error {
		if hash := maphash.Bytes(p.seed, keyOf(line)); hash%p.count == p.number {
			return use(line, hash)
		}
		return nil
	})
}

// A bag has hashes, each as often as it was put in. It takes a third of the room of a map.
type bag struct {
	sorted []uint64
	// taken counts, at the first place of each hash, how many of those have been taken out.
	taken []uint32
}

// bagOf returns the hashes of the pass's rows among some chunks.
func (p pass) bagOf(content *Content, chunks []Chunk, keyOf func([]byte) []byte) (bag, error) {
	rows := Table{Chunks: chunks}.Tally().Rows / int64(p.count)
	hashes := make([]uint64, 0, rows+rows/100)
	err := p.each(content, chunks, keyOf, func(_ []byte, hash uint64) error {
		hashes = append(hashes, hash)
		return nil
	})
	slices.Sort(hashes)
	return bag{hashes, make([]uint32, len(hashes))}, err
}

func (b bag) has(hash uint64) bool {
	_, isThere := slices.BinarySearch(b.sorted, hash)
	return isThere
}

// take reports false if none of a hash is left.
func (b bag) take(hash uint64) bool {
	first, isThere := slices.BinarySearch(b.sorted, hash)
	if !isThere {
		return false
	}
	next := first + int(b.taken[first])
	if next == len(b.sorted) || b.sorted[next] != hash {
		return false
	}
	b.taken[first]++
	return true
}

func wholeRow(line []byte) []byte { return line }

// difference returns the rows that only one of two versions of a table has. Equal rows count as often as they are there.
func (c *Content) difference(a, b Table) (onlyA, onlyB Table, err error) {
	onlyA, onlyB = withoutSharedChunks(a, b), withoutSharedChunks(b, a)
	onlyA.Whole = a.Tally()
	onlyB.Whole = b.Tally()
	if onlyA.Whole == onlyB.Whole {
		return onlyA.with(nil), onlyB.with(nil), nil
	}
	if len(onlyA.Chunks) == 0 || len(onlyB.Chunks) == 0 {
		return onlyA, onlyB, nil
	}
	restOfA, restOfB := c.NewWriter(), c.NewWriter()
	for _, p := range passesFor(onlyA.Tally().Rows) {
		unmatched, err := p.bagOf(c, onlyA.Chunks, wholeRow)
		if err != nil {
			return a, b, err
		}
		match := func(line []byte, hash uint64) error {
			if unmatched.take(hash) {
				return nil
			}
			return restOfB.Add(line, "")
		}
		collect := func(line []byte, hash uint64) error {
			if !unmatched.take(hash) {
				return nil
			}
			return restOfA.Add(line, "")
		}
		if err := p.each(c, onlyB.Chunks, wholeRow, match); err != nil {
			return a, b, err
		}
		if err := p.each(c, onlyA.Chunks, wholeRow, collect); err != nil {
			return a, b, err
		}
	}
	if onlyA.Chunks, err = restOfA.Chunks(); err != nil {
		return a, b, err
	}
	onlyB.Chunks, err = restOfB.Chunks()
	return onlyA, onlyB, err
}

func withoutSharedChunks(t, other Table) Table {
	shared := map[ID]int{}
	for _, chunk := range other.Chunks {
		shared[chunk.ID]++
	}
	return t.with(slices.DeleteFunc(slices.Clone(t.Chunks), func(chunk Chunk) bool {
		shared[chunk.ID]--
		return shared[chunk.ID] >= 0
	}))
}

// withKeysOf returns the rows of a table that have the key of a row in any of some chunks.
func (c *Content) withKeysOf(t Table, keys []Chunk) (Table, error) {
	found := c.NewWriter()
	for _, p := range passesFor(t.with(keys).Tally().Rows) {
		wanted, err := p.bagOf(c, keys, t.keyOf)
		if err != nil {
			return t, err
		}
		collect := func(line []byte, hash uint64) error {
			if !wanted.has(hash) {
				return nil
			}
			return found.Add(line, "")
		}
		if err := p.each(c, t.Chunks, t.keyOf, collect); err != nil {
			return t, err
		}
	}
	chunks, err := found.Chunks()
	return t.with(chunks), err
}
