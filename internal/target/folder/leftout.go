package folder

import (
	"fmt"
	"slices"

	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
)

// This file deals with the changes to things whose content no snapshot holds.

// splitOffLeftOut takes those changes out of the ones that can be put back. A thing that was only moved gets a Twin.
func (f *finding) splitOffLeftOut() {
	snapshot.SortChanges(f.Changes)
	movedTo := f.findMoves()
	arrivals := map[string]bool{}
	for _, to := range movedTo {
		arrivals[to] = true
	}
	all := snapshot.WithoutInsides(f.Changes, func(c snapshot.Change) bool { return arrivals[c.Path] })
	f.Changes = nil
	for _, c := range all {
		if arrivals[c.Path] {
			c.After = snapshot.Entry{}
		}
		// A link in the place of a dependency folder, or a new log in that of one which was moved, is the step's own.
		isOutOfTheWay := movedTo[c.Path] != "" || isRemade(c.Before.Kind)
		if movedTo[c.Path] != "" || isOutOfTheWay && c.After.HasContent() {
			f.addLeftOut(snapshot.Change{Path: c.Path, Before: c.Before, Twin: movedTo[c.Path]})
			c.Before = snapshot.Entry{}
		}
		switch {
		case c.Before.Kind == snapshot.Absent && c.After.Kind == snapshot.Absent:
		case c.Before.Kind.IsLeftOut() || c.After.Kind.IsLeftOut():
			f.addLeftOut(c)
		default:
			f.Changes = append(f.Changes, c)
		}
	}
}

func (f *finding) addLeftOut(c snapshot.Change) {
	if isCache := max(c.Before.Kind, c.After.Kind) == snapshot.Cache; !isCache || isLoss(c) {
		f.LeftOut = append(f.LeftOut, c)
	}
}

// findMoves returns, by their old paths, where the things that snapshots leave out have gone.
func (f *finding) findMoves() (movedTo map[string]string) {
	byInode := map[uint64]snapshot.Change{}
	for _, c := range f.Changes {
		if c.Before.Kind.IsLeftOut() && c.Before.Stamp.Modified != 0 && c.Before.Stamp.Inode != 0 {
			byInode[c.Before.Stamp.Inode] = c
		}
	}
	movedTo = map[string]string{}
	for _, c := range f.Changes {
		gone, isKnown := byInode[c.After.Stamp.Inode]
		// A new file may get the number of one that has just been removed, but not its time.
		if isKnown && gone.Path != c.Path && snapshot.Stat(f.rules.Abs(c.Path)).Stamp.Modified == gone.Before.Stamp.Modified {
			movedTo[gone.Path] = c.Path
		}
	}
	return movedTo
}

// isLoss reports whether a change to what snapshots leave out keeps its step from being undone.
func isLoss(c snapshot.Change) bool {
	isHarmless := func(kind snapshot.Kind) bool { return kind == snapshot.Absent || isRemade(kind) }
	return c.Twin == "" && (!isHarmless(c.Before.Kind) || !isHarmless(c.After.Kind))
}

// hasLosses reports whether some of what a step changed cannot be put back, and no tool simply makes it again.
func hasLosses(record snapshot.Record) bool {
	return len(record.Losses) > 0 || slices.ContainsFunc(record.LeftOut, isLoss)
}

// gapsOf names what a step changed that no undo puts back.
func gapsOf(record snapshot.Record) (gaps []string) {
	var lost, remade []string
	for _, c := range record.LeftOut {
		name := fmt.Sprintf("%s (%s)", project.Abbreviated(c.Path), max(c.Before.Kind, c.After.Kind))
		if isLoss(c) {
			lost = append(lost, name)
		} else if c.Twin == "" {
			remade = append(remade, name)
		}
	}
	if names := slices.Concat(lost, remade); len(names) > 0 {
		why := "snapshots leave it out"
		if record.IsWatched {
			why = "no copy of it is kept"
		}
		gaps = []string{"NOT put back, since " + why + ": " + some(names, ", ")}
	}
	if len(record.Losses) > 0 {
		gaps = append(gaps, some(record.Losses, "; "))
	}
	return append(gaps, record.Notes...)
}

// parkingPlace is where a thing waits while an undo clears its way. Unlike a temporary file, it is never thrown away.
func parkingPlace(e snapshot.Entry) string { return fmt.Sprint(".chronoguard-moving-", e.Stamp.Inode) }

// liftMoved finds the things that can be moved back. For the decisions that follow, their present places are empty.
func (d *decision) liftMoved() error {
	for _, c := range d.record.LeftOut {
		if c.Twin == "" {
			continue
		}
		at, now, err := d.findMoved(c)
		switch {
		case err != nil:
			return err
		case at == c.Path, at == "" && isRemade(c.Before.Kind):
		case at == "":
			d.leave(c.Twin, changedSince)
		case d.blocked[c.Path] != "":
			d.leave(c.Twin, "cannot go back to its old place")
		case d.Unattended:
			d.leave(c.Twin, mayBeAPersons)
		default:
			d.moves = append(d.moves, snapshot.Change{Path: at, Before: now, Twin: c.Path})
		}
	}
	for _, move := range d.moves {
		d.now[move.Path], d.wanted[move.Path] = snapshot.Entry{}, snapshot.Entry{}
	}
	return nil
}

// findMoved returns where a thing that the step moved is now, or "".
func (d *decision) findMoved(c snapshot.Change) (at string, now snapshot.Entry, err error) {
	for _, at := range []string{c.Twin, c.Path, parkingPlace(c.Before)} {
		now, err := d.look(at)
		isIt := now.Kind != snapshot.Absent && now.Stamp.Inode == c.Before.Stamp.Inode && c.Before.IsSameFileAt(d.abs(c.Path), d.abs(at))
		// What is in a dependency folder may have changed, and it may even have been made anew.
		standsForIt := isRemade(c.Before.Kind) && at == c.Twin && now.Kind == snapshot.Folder
		if err != nil || isIt || standsForIt {
			return at, now, err
		}
	}
	return "", now, nil
}

// placeMoved checks that the old place of each thing that is moved back will be free.
func (d *decision) placeMoved() error {
	for _, move := range d.moves {
		there, err := d.willBe(move.Twin)
		if err != nil {
			return err
		}
		if there.Kind != snapshot.Absent || d.makeWayFor(move.Twin) != "" || d.isTakenByOtherSpelling(move.Twin) {
			d.blocked[move.Twin] = "is taken"
		}
	}
	return nil
}
