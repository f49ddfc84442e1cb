package dbimage

import (
	"cmp"
	"maps"
	"slices"

	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// This file works out what an undo changes, given the step's change and the database as it is now.

// A decision is the change that takes a step back and keeps the work that has been done since.
type decision struct {
	// change has parts if only some rows are changed, and whole images if the database is rebuilt.
	change
	// conflicts name the later work that would be lost.
	conflicts []string
	// hasLaterRows is set if a rebuild keeps rows that have been written since the step.
	hasLaterRows bool
	// onlyMovesCounters is set if that is all that the step did, and they have to go back.
	onlyMovesCounters bool
}

func (d decision) isRebuild() bool { return !d.to.IsPart }

func (d decision) acts() bool { return d.isRebuild() || len(d.to.Tables) > 0 || d.onlyMovesCounters }

// A decider has what goes into a decision.
type decider struct {
	content *Content
	// made is the step's change.
	made change
	// earlier is the change of an undo that was cut short, or nil.
	earlier *change
	// dropsLaterRows makes a rebuild go back to the step's image as a whole.
	dropsLaterRows bool
}

// nothingToDo is the decision for a step whose change is gone.
var nothingToDo = decision{change: change{Image{IsPart: true}, Image{IsPart: true}}}

func (d decider) decide(now Image) (decision, error) {
	if d.earlier != nil && !d.earlier.to.IsPart {
		if resumed, fits, err := d.resume(now); fits || err != nil {
			return resumed, err
		}
	}
	if d.made.keepsDefinitions() {
		return d.decideRows(now)
	}
	return d.decideRebuild(now)
}

// maxRowByRow is the number of rows from which a rebuild is quicker.
const maxRowByRow = 500_000

func (d decider) decideRows(now Image) (decision, error) {
	made, err := d.made.narrowed(d.content)
	if err != nil {
		return decision{}, err
	}
	result := nothingToDo
	result.from.Counters = now.Counters
	result.to.Counters = countersAfterUndo(made, now)
	result.onlyMovesCounters = len(made.from.Tables) == 0 && len(result.movedCounters()) > 0
	mustReload := false
	for _, went := range made.from.Tables {
		table := now.Table(went.Name)
		if !table.hasShapeOf(went) {
			return decision{}, unforcible("the table " + went.Name + " has been changed or dropped since")
		}
		out, in, conflict, err := d.rowsToReplace(table, went, made.to.Table(went.Name))
		if err != nil {
			return decision{}, err
		}
		result.note(conflict)
		if out.Tally() != in.Tally() {
			result.from.Tables = append(result.from.Tables, out)
			result.to.Tables = append(result.to.Tables, in)
			mustReload = mustReload || table.IsReloaded || out.Tally().Rows+in.Tally().Rows > maxRowByRow && now.whyNoExactRebuild() == ""
		}
	}
	if mustReload {
		result.hasLaterRows = true
		result.change, err = d.widened(result.change, now)
	}
	return result, err
}

func (d *decision) note(conflict string) {
	if conflict != "" {
		d.conflicts = append(d.conflicts, conflict)
	}
}

// rowsToReplace returns the rows that have to leave a table and those that have to enter it, given those that went and came in the step.
func (d decider) rowsToReplace(now, went, came Table) (out, in Table, conflict string, err error) {
	out, in = now.with(came.Chunks), now.with(went.Chunks)
	switch tally := now.Tally(); {
	case tally == came.Whole:
	case tally == went.Whole || d.earlier != nil && d.earlier.to.Table(now.Name).exists() && tally == d.earlier.to.Table(now.Name).Whole:
		out, in = now.with(nil), now.with(nil)
	case now.Key != nil:
		out, err = d.content.withKeysOf(now, slices.Concat(went.Chunks, came.Chunks))
		if out.Tally() != came.Tally() && out.Tally() != went.Tally() {
			conflict = "rows of " + now.Name + " that it changed have been changed again since"
		}
	default:
		out, conflict, err = d.stillThere(now, came)
	}
	out.Whole = now.Tally()
	in.Whole = out.Whole.minus(out.Tally()).plus(in.Tally())
	return out, in, conflict, err
}

// stillThere returns those of the rows that came which a table without a key still has.
func (d decider) stillThere(now, came Table) (there Table, conflict string, err error) {
	gone, _, err := d.content.difference(came, now)
	if err != nil {
		return there, "", err
	}
	switch {
	case len(gone.Chunks) > 0:
		conflict = plain.Count(gone.Tally().Rows, "row") + " of " + now.Name + " that it wrote have been changed since"
	case d.earlier != nil && now.Tally() != d.earlier.from.Table(now.Name).Whole:
		conflict = now.Name + " has no key, so nothing shows whether an earlier try has put its rows back"
	}
	there, _, err = d.content.difference(came, gone)
	return now.with(there.Chunks), conflict, err
}

// widened returns a change of parts as one of whole images.
func (d decider) widened(parts change, now Image) (change, error) {
	whole := change{now, now}
	whole.to.Counters = parts.to.Counters
	for _, out := range parts.from.Tables {
		table, err := d.replaced(now.Table(out.Name), out, parts.to.Table(out.Name))
		if err != nil {
			return whole, err
		}
		whole.to = whole.to.With(table)
	}
	return whole, nil
}

func (d decider) replaced(table, out, in Table) (Table, error) {
	rest, _, err := d.content.difference(table, out)
	return table.with(slices.Concat(rest.Chunks, in.Chunks)), err
}

func (d decider) decideRebuild(now Image) (decision, error) {
	before, after := d.made.from, d.made.to
	if isBack, err := d.hasReached(now, d.made.reversed()); isBack || err != nil {
		return nothingToDo, err
	}
	result := decision{change: change{now, before}}
	result.to.Counters = countersAfterUndo(d.made, now)
	differing, err := d.differingDefinition(now, after)
	if err != nil {
		return result, err
	}
	if differing != "" {
		result.note(differing + " has been made, changed or dropped since")
	}
	for _, name := range (change{after, now}).movedCounters() {
		if _, wasThere := before.Counters[name]; !wasThere && now.Counters[name].Column == "" && !now.Table(name).exists() {
			result.note("the sequence " + name + ", which it made or renamed, has been used since")
		}
	}
	for _, name := range (change{after, now}).changedTables() {
		old, left, table := before.Table(name), after.Table(name), now.Table(name)
		if !old.hasShapeOf(left) || !old.hasShapeOf(table) || d.dropsLaterRows {
			result.note("rows of " + name + " have been written since")
			continue
		}
		merged, conflict, err := d.merged(table, change{before, after})
		if err != nil {
			return result, err
		}
		result.note(conflict)
		result.hasLaterRows = true
		result.to = result.to.With(old.with(merged.Chunks))
	}
	return result, nil
}

// merged returns a table without the step's change to its rows.
func (d decider) merged(now Table, made change) (table Table, conflict string, err error) {
	if made.from.Table(now.Name).Equal(made.to.Table(now.Name)) {
		return now, "", nil
	}
	went, came, err := d.content.difference(made.from.Table(now.Name), made.to.Table(now.Name))
	if err != nil {
		return now, "", err
	}
	out, in, conflict, err := d.rowsToReplace(now, went, came)
	if err != nil {
		return now, "", err
	}
	table, err = d.replaced(now, out, in)
	return table, conflict, err
}

// differingDefinition returns the title of one that two images do not share, or "".
func (d decider) differingDefinition(a, b Image) (string, error) {
	ofA, errA := d.content.Definitions(a)
	ofB, errB := d.content.Definitions(b)
	if differing := slices.Concat(Lacking(ofA, ofB), Lacking(ofB, ofA)); len(differing) > 0 {
		return differing[0].Title(), cmp.Or(errA, errB)
	}
	return "", cmp.Or(errA, errB)
}

// hasReached reports whether all that a change of whole images concerns is as that leaves it.
func (d decider) hasReached(now Image, c change) (bool, error) {
	differing, err := d.firstDifference(now, c)
	return differing == "", err
}

func (d decider) firstDifference(now Image, c change) (string, error) {
	if differing, err := d.differingDefinition(now, c.to); differing != "" || err != nil {
		return differing, err
	}
	for _, table := range c.to.Tables {
		if !now.Table(table.Name).hasShapeOf(table) {
			return "the table " + table.Name, nil
		}
	}
	for _, name := range c.changedTables() {
		if !now.Table(name).Equal(c.to.Table(name)) {
			return "the table " + name, nil
		}
	}
	return "", nil
}

// resume goes on with a rebuild that was cut short. It reports false if the database has anything that the rebuild does not explain.
func (d decider) resume(now Image) (resumed decision, fits bool, err error) {
	from, to := d.earlier.from, d.earlier.to
	if isDone, err := d.hasReached(now, *d.earlier); isDone || err != nil {
		return nothingToDo, true, err
	}
	present, errNow := d.content.Definitions(now)
	old, errOld := d.content.Definitions(from)
	wanted, errWanted := d.content.Definitions(to)
	if err := cmp.Or(errNow, errOld, errWanted); err != nil {
		return decision{}, false, err
	}
	ofNeitherImage := Lacking(present, slices.Concat(old, wanted))
	if !from.IsMissing && ofNeitherImage != nil {
		return decision{}, false, nil
	}
	resumed = decision{change: change{now, to}}
	resumed.to.Counters = furthest(to.Counters, now.Counters, from.Counters)
	for _, table := range now.Tables {
		wasToStay := from.Table(table.Name).Equal(to.Table(table.Name)) && table.hasShapeOf(to.Table(table.Name))
		switch {
		case len(table.Chunks) == 0, table.Equal(from.Table(table.Name)), table.Equal(to.Table(table.Name)):
		case wasToStay && !slices.ContainsFunc(Lacking(old, wanted), func(d Definition) bool { return d.Table == table.Name }):
			resumed.to = resumed.to.With(table)
		default:
			return decision{}, false, nil
		}
	}
	return resumed, true, nil
}

// countersAfterUndo sets back those that nobody has used since the step. No other loses ground, so no number is handed out twice.
func countersAfterUndo(made change, now Image) map[string]Counter {
	return furthest(made.from.Counters, now.Counters, made.to.Counters)
}

// furthest returns the wanted counters. One that has moved on from where it was left stays where it is, if that is ahead.
func furthest(wanted, now, left map[string]Counter) map[string]Counter {
	counters := maps.Clone(wanted)
	for name, counter := range wanted {
		presentName := nameAmong(now, name, counter)
		if present, isThere := now[presentName]; isThere && present != left[presentName] && present.IsAheadOf(counter) {
			counter.Value, counter.IsUsed = present.Value, present.IsUsed
			counters[name] = counter
		}
	}
	return counters
}

// nameAmong returns the name that a counter has among others, where it may have been renamed.
func nameAmong(others map[string]Counter, name string, counter Counter) string {
	if _, isThere := others[name]; isThere || counter.Column == "" {
		return name
	}
	for otherName, other := range others {
		if other.Column == counter.Column {
			return otherName
		}
	}
	return name
}

// unforcible is a conflict that --force does not override.
type unforcible string

func (u unforcible) Error() string { return string(u) }
