package gitstate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
)

const stashRef = "refs/stash"

type stashEntry struct{ object, message string }

// stash returns the entries, oldest first.
func (r Repository) stash(ctx context.Context) (entries []stashEntry, err error) {
	out, err := r.git(ctx, "", "log", "--walk-reflogs", "--ignore-missing", "--format=%H %gs", stashRef, "--")
	for line := range strings.Lines(out) {
		object, message, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		entries = append(entries, stashEntry{object, cmp.Or(message, "stash")})
	}
	slices.Reverse(entries)
	return entries, err
}

// addStash replaces the ref of the stash by its entries, which are that ref's log.
func (r Repository) addStash(ctx context.Context, state State) error {
	newest := state[stashRef]
	if newest == "" {
		return nil
	}
	delete(state, stashRef)
	state[stashPrefix+newest] = "stash" // the log skips an entry whose commit has gone
	entries, err := r.stash(ctx)
	for _, entry := range entries {
		state[stashPrefix+entry.object] = entry.message
		state[stashOrder] += entry.object + " "
	}
	return err
}

func (r Repository) applyToStash(ctx context.Context, changes Changes) error {
	changes = slices.DeleteFunc(slices.Clone(changes), func(c Change) bool { return !c.IsStash() })
	if len(changes) == 0 {
		return nil
	}
	present, err := r.stash(ctx)
	if err != nil {
		return err
	}
	wanted := withChanges(present, changes)

	// git can only push an entry on top. So all above the first difference are pushed
	// anew, before their old copies go, and no kill can lose one.
	kept := 0
	var dropped []int
	for at, entry := range present {
		if kept < len(wanted) && entry == wanted[kept] {
			kept++
		} else {
			dropped = append(dropped, at)
		}
	}
	count := len(present)
	for i, entry := range wanted[kept:] {
		if i == 0 && count > 0 && present[count-1].object == entry.object { // git would take the push for no change
			dropped = slices.DeleteFunc(dropped, func(at int) bool { return at == count-1 })
			continue
		}
		if _, err := r.git(ctx, "", "stash", "store", "-q", "-m", entry.message, entry.object); err != nil {
			return err
		}
		count++
	}
	for _, at := range slices.Backward(dropped) {
		count--
		if _, err := r.git(ctx, "", "stash", "drop", "-q", fmt.Sprintf("stash@{%d}", count-at)); err != nil {
			return err
		}
	}
	return nil
}

// withChanges returns the entries as the changes leave them.
func withChanges(entries []stashEntry, changes Changes) []stashEntry {
	entries = slices.DeleteFunc(slices.Clone(entries), func(entry stashEntry) bool {
		return slices.ContainsFunc(changes, func(c Change) bool { return c.Name == stashPrefix+entry.object })
	})
	slices.SortStableFunc(changes, func(a, b Change) int { return cmp.Compare(a.Place, b.Place) })
	for _, c := range changes {
		if c.After != "" {
			entries = slices.Insert(entries, min(c.Place, len(entries)), stashEntry{strings.TrimPrefix(c.Name, stashPrefix), c.After})
		}
	}
	return entries
}
