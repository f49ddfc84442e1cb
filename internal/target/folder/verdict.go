package folder

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/saga"
)

// This file puts a decision into words. The preview and the result both come from here.

func (d *decision) acts() bool { return len(d.actions)+len(d.moves)+len(d.git) > 0 }

// hasNoChanges reports whether a step was seen to change nothing that an undo could put back.
func hasNoChanges(record snapshot.Record) bool {
	isMoved := func(c snapshot.Change) bool { return c.Twin != "" }
	return len(record.Changes)+len(record.Git) == 0 && !slices.ContainsFunc(record.LeftOut, isMoved)
}

func (d *decision) status() saga.Status {
	hasConflict := len(d.left) > 1 || len(d.left) == 1 && d.left[mayBeYours] == nil
	switch {
	case hasConflict && !d.acts() && !d.Step.Progress.InPart:
		return saga.Conflict
	case len(d.left) > 0 || hasLosses(d.record):
		return saga.PartlyUndone
	case d.Outside != "" && hasNoChanges(d.record):
		return saga.NoCompensation
	case d.Outside != "":
		return saga.PartlyUndone
	}
	return saga.Compensated
}

// remaining returns the resources on which the step still has an effect after the decision's actions.
func (d *decision) remaining() saga.Names {
	names := sortedKeys(d.remains)
	for _, c := range d.record.LeftOut {
		if isLoss(c) {
			names = append(names, d.resource(c.Path))
		}
	}
	return saga.NamesOf(names)
}

func (d *decision) tally() string {
	paths, hasGit := len(d.moves), len(d.git) > 0
	for _, action := range d.actions {
		if d.isInGit(action.Path) {
			hasGit = true
		} else {
			paths++
		}
	}
	var parts []string
	if paths > 0 {
		parts = append(parts, plain.Count(paths, "path"))
	}
	if hasGit {
		parts = append(parts, "the git repository")
	}
	source := "the snapshot"
	if d.record.IsWatched {
		source = "copies"
	}
	return strings.Join(parts, " and ") + " " + d.Verb() + " from " + source
}

// detail returns all that a person should know of the decision. done says what has been put back, or is "".
func (d *decision) detail(done string) string {
	switch {
	case hasNoChanges(d.record) && !hasLosses(d.record) && howFarWatched(d.record) == "":
		done = "it left nothing else to restore"
		if d.record.LeftOut == nil {
			done = "it left nothing to restore"
		}
	case hasNoChanges(d.record) && !hasLosses(d.record):
		done = "the project had nothing to restore"
	case !d.acts() && d.status() == saga.Compensated:
		done = "the folder is already as it was before"
	}
	remarks := append([]string{done}, d.remarksOnLeft()...)
	if d.merges {
		remarks = append(remarks, "merged with the changes made since")
	}
	if d.overwrites {
		remarks = append(remarks, "it overwrites later changes, which `redo` brings back")
	}
	remarks = append(remarks, gapsOf(d.record)...)
	for _, gap := range d.Gaps {
		isNamed := func(c snapshot.Change) bool { return strings.HasPrefix(gap, c.Path+" is ") }
		if !slices.ContainsFunc(d.record.LeftOut, isNamed) {
			remarks = append(remarks, "NOT put back: "+gap)
		}
	}
	if d.Stays != nil {
		remarks = append(remarks, "not taken back: "+some(d.Stays, ", "))
	}
	if d.Temporary != nil && d.IsWhole {
		remarks = append(remarks, "the agent's temporary files stay as they are")
	}
	if d.record.Caches != nil {
		remarks = append(remarks, "caches are not put back: "+some(abbreviated(d.record.Caches), ", "))
	}
	if d.Outside != "" {
		remarks = append(remarks, "NOT undone: "+d.Outside)
	} else if d.RunsProgram {
		remarks = append(remarks, howFarWatched(d.record))
	}
	return strings.Join(slices.DeleteFunc(remarks, func(remark string) bool { return remark == "" }), "; ")
}

func abbreviated(paths []string) (short []string) {
	for _, name := range paths {
		short = append(short, project.Abbreviated(name))
	}
	return short
}

func (d *decision) remarksOnLeft() (remarks []string) {
	for _, why := range sortedKeys(d.left) {
		if why != mayBeYours {
			remarks = append(remarks, some(abbreviated(d.left[why]), ", ")+" "+why)
		}
	}
	switch {
	case remarks == nil || d.Force:
	case d.Unattended:
		remarks = append(remarks, "`chronoguard undo` shows what it would put back")
	default:
		remarks = append(remarks, "that is left alone, and --force overwrites it")
	}
	if doubted := d.left[mayBeYours]; doubted != nil {
		because := "the command does not explain it"
		if d.record.IsWatched && d.record.Hidden == "" {
			because = "another program may have written to it too"
		} else if d.record.IsLate {
			because = "the call never reported its end"
		}
		remarks = append(remarks, fmt.Sprintf("%s %s, since %s; that stays, and --include PATH takes it back too", some(abbreviated(doubted), ", "), mayBeYours, because))
	}
	return remarks
}

// some joins the first few of a list, and counts the rest.
func some(list []string, separator string) string {
	if len(list) <= maxNamed {
		return strings.Join(list, separator)
	}
	return fmt.Sprintf("%s and %d more", strings.Join(list[:maxNamed], separator), len(list)-maxNamed)
}
