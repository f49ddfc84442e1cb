package gitstate

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Now returns the refs, and the index as well if withIndex is set.
func (r Repository) Now(ctx context.Context, withIndex bool) (State, error) {
	state, err := r.Refs(ctx)
	if err != nil || !withIndex {
		return state, err
	}
	staged, err := r.Staged(ctx, r.IndexPath())
	maps.Copy(state, staged)
	return state, err
}

const reason = "chronoguard undo"

// Apply gives each name its After. A ref moves only if it still has its Before. git has
// no such command for the index and the stash, so the caller has to have just read those.
func (r Repository) Apply(ctx context.Context, changes Changes) error {
	for _, apply := range []func(context.Context, Changes) error{r.applyToRefs, r.applyToSymbolicRefs, r.applyToStash, r.applyToIndex} {
		if err := apply(ctx, changes); err != nil {
			return err
		}
	}
	return nil
}

func (c Change) isRef() bool { return !c.IsIndex() && !c.IsStash() }

// applyToRefs moves the refs together or not at all, where git can.
func (r Repository) applyToRefs(ctx context.Context, changes Changes) error {
	var inTheWay, together, head strings.Builder
	for _, c := range changes {
		if !c.isRef() || BranchOf(c.After) != "" {
			continue
		}
		old := " " + c.Before
		if BranchOf(c.Before) != "" { // git compares only objects
			old = ""
		}
		switch {
		case c.After == "" && isInTheWay(c, changes):
			fmt.Fprintf(&inTheWay, "delete %s%s\n", c.Name, old)
		case c.After == "":
			fmt.Fprintf(&together, "delete %s%s\n", c.Name, old)
		case c.Before == "":
			fmt.Fprintf(&together, "create %s %s\n", c.Name, c.After)
		case c.Name == Head: // git refuses to move it along with the branch that it is on
			fmt.Fprintf(&head, "update %s %s%s\n", c.Name, c.After, old)
		default:
			fmt.Fprintf(&together, "update %s %s%s\n", c.Name, c.After, old)
		}
	}
	for _, transaction := range []string{inTheWay.String(), together.String(), head.String()} {
		if transaction == "" {
			continue
		}
		if _, err := r.git(ctx, transaction, "update-ref", "-m", reason, "--no-deref", "--stdin"); err != nil {
			return err
		}
	}
	return nil
}

// excludeEachOther reports whether git cannot have both of two refs, as it cannot have feat and feat/x.
func excludeEachOther(a, b string) bool {
	return strings.HasPrefix(a, b+"/") || strings.HasPrefix(b, a+"/")
}

// isInTheWay reports whether a ref has to go before another can be made.
func isInTheWay(removal Change, changes Changes) bool {
	return slices.ContainsFunc(changes, func(c Change) bool { return c.Before == "" && excludeEachOther(c.Name, removal.Name) })
}

// InTheWayOf returns a ref that keeps a change from making another, and that none of all the changes removes. Otherwise it returns "".
func (s State) InTheWayOf(c Change, all Changes) string {
	if c.Before != "" || !c.isRef() {
		return ""
	}
	for name, value := range s {
		isRemoval := func(other Change) bool { return other.Name == name && other.After == "" }
		if value != "" && excludeEachOther(name, c.Name) && !slices.ContainsFunc(all, isRemoval) {
			return name
		}
	}
	return ""
}

func (r Repository) applyToSymbolicRefs(ctx context.Context, changes Changes) error {
	for _, c := range changes {
		if leadsTo := BranchOf(c.After); leadsTo != "" && c.isRef() {
			if _, err := r.git(ctx, "", "symbolic-ref", "-m", reason, c.Name, leadsTo); err != nil {
				return err
			}
		}
	}
	return nil
}
