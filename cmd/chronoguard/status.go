package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/approval/terminal"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/policy"
	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// statusTurns is how many turns fit the screen.
const statusTurns = 5

func (a *app) statusCommand() *cobra.Command {
	var choice projectChoice
	var output paging
	var asLine bool
	cmd := &cobra.Command{Use: "status", Short: "Show how far this project is guarded, what waits, and the last turns", Args: cobra.NoArgs}
	choice.flags(cmd.Flags())
	cmd.Flags().BoolVar(&asLine, "line", false, "print one short line, for a client's status line or a prompt")
	output.flags(cmd.Flags())
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.withHome(func(cmd *cobra.Command, h *home.Home, _ []string) error {
		ctx := cmd.Context()
		view, err := choice.view(ctx, h)
		if err != nil {
			return err
		}
		work, err := readWork(ctx, h, view)
		if err != nil {
			return err
		}
		if asLine {
			fmt.Println(work.line())
			return nil
		}
		status := projectStatus{Project: project.Here(), workStatus: work}
		if err := a.readGuarding(ctx, h, view, &status); err != nil {
			return err
		}
		if *asJSON {
			printJSON(status)
			return nil
		}
		return output.show(ctx, func(context.Context) error {
			status.print()
			return nil
		})
	})
	return cmd
}

func (s projectStatus) print() {
	var lines []approval.Line
	add := func(label string, section ...approval.Line) {
		if len(section) > 0 {
			section[0].Label = label
		}
		lines = append(lines, section...)
	}
	add("Project", approval.Line{Text: plain.Line(project.Title(s.Project))})
	add("Guarded", s.clientLines()...)
	add("Databases", s.databaseLines()...)
	add("Rules", s.ruleLines()...)
	add("Waiting", s.waitingLines()...)
	add("Turns", s.turnLines()...)
	add("Disk", approval.Line{Text: fmt.Sprintf("%s in %s, for all projects; `chronoguard prune` drops what is old",
		humanize.IBytes(uint64(s.DiskBytes)), plain.Line(project.Abbreviated(s.StateFolder)))})
	fmt.Println(terminal.Render(lines, terminal.Width()))
}

func (s projectStatus) clientLines() (lines []approval.Line) {
	add := func(tone approval.Tone, format string, args ...any) {
		lines = append(lines, approval.Line{Text: plain.Line(fmt.Sprintf(format, args...)), Tone: tone})
	}
	for _, c := range s.Clients {
		switch {
		case c.Fault != "":
			add(approval.Danger, "%s: %s", c.Name, c.Fault)
		case c.IsWatched:
			add(approval.Good, "%s: its shell and editor, in the mode %s; its commands are watched", c.Name, c.Mode)
		case c.NotWatched != "":
			add(approval.Good, "%s: its shell and editor, in the mode %s", c.Name, c.Mode)
			add(approval.Quiet, "%s: its commands are not watched: %s", c.Name, c.NotWatched)
		case c.Mode != "":
			add(approval.Good, "%s: its shell and editor, in the mode %s", c.Name, c.Mode)
		case c.canHaveHook:
			add(approval.Danger, "%s: NOT its shell and editor; run `chronoguard install %[1]s --hooks`", c.Name)
		}
		if c.GuardedServers != nil {
			add(approval.Good, "%s: the servers %s", c.Name, strings.Join(c.GuardedServers, ", "))
		}
		if c.UnguardedServers != nil {
			add(approval.Danger, "%s: NOT the servers %s; `chronoguard doctor` says why", c.Name, strings.Join(c.UnguardedServers, ", "))
		}
	}
	switch {
	case lines == nil:
		add(approval.Danger, "NOT by any client's config; run `chronoguard install`")
	case s.isAllWatched():
		add(approval.Quiet, "What a command does to files and git can be undone, anywhere on this machine.")
	case s.Project == project.None:
		add(approval.Danger, "A home or root folder is never snapshot, so start agents in a project's own folder.")
	case s.IsGuarded:
		add(approval.Quiet, "Files and git can be undone here. What an unwatched script does to files beyond the project cannot.")
	}
	return lines
}

func (s projectStatus) guardingInBrief() string {
	if !s.IsGuarded {
		return "NOT guarded by any client's config; run `chronoguard install`"
	}
	var guarded, unguarded []string
	for _, c := range s.Clients {
		switch {
		case c.Fault == "" && c.IsWatched:
			guarded = append(guarded, fmt.Sprintf("%s (%s, watched)", c.Name, c.Mode))
		case c.Fault == "" && c.Mode != "":
			guarded = append(guarded, fmt.Sprintf("%s (%s)", c.Name, c.Mode))
		case c.canHaveHook:
			unguarded = append(unguarded, "the shell and editor of "+c.Name)
		}
		if c.GuardedServers != nil {
			guarded = append(guarded, plain.Count(len(c.GuardedServers), "server")+" of "+c.Name)
		}
		if c.UnguardedServers != nil {
			unguarded = append(unguarded, plain.Count(len(c.UnguardedServers), "server")+" of "+c.Name)
		}
	}
	for _, database := range s.Databases {
		if database.IsCovered {
			guarded = append(guarded, "the database "+database.Address)
		} else {
			unguarded = append(unguarded, "the database "+database.Address)
		}
	}
	text := "Guarded: " + strings.Join(guarded, ", ")
	if unguarded != nil {
		text += ". NOT guarded: " + strings.Join(unguarded, ", ")
	}
	return text
}

// isAllWatched reports whether some client has a hook, and the commands of each such one are watched.
func (s projectStatus) isAllWatched() bool {
	hooked := slices.DeleteFunc(slices.Clone(s.Clients), func(c clientStatus) bool { return c.Mode == "" })
	return len(hooked) > 0 && !slices.ContainsFunc(hooked, func(c clientStatus) bool { return !c.IsWatched || c.Fault != "" })
}

func (s projectStatus) ruleLines() (lines []approval.Line) {
	team := s.TeamRules
	switch {
	case team == nil:
	case team.Fault != "":
		lines = append(lines, approval.Line{Text: plain.Line("Every write is held until this is mended: " + team.Fault), Tone: approval.Danger})
	case team.IsTrusted || team.Allowing == 0:
		lines = append(lines, approval.Line{Text: plain.Count(team.Rules, "rule") + " in " + policy.TeamFileName})
	default:
		text := fmt.Sprintf("%s in %s, of which %d would allow calls after `chronoguard trust`", plain.Count(team.Rules, "rule"), policy.TeamFileName, team.Allowing)
		lines = append(lines, approval.Line{Text: text})
	}
	for _, g := range s.Allowances {
		lines = append(lines, approval.Line{Text: plain.Line(fmt.Sprintf("always allowed: %s %s (%s)", g.Tool, g.Kind, g.ID))})
	}
	return lines
}

func (w workStatus) waitingLines() (lines []approval.Line) {
	for _, r := range w.Waiting {
		lines = append(lines, approval.Line{Text: "chronoguard approve " + r.ID + " · " + r.Headline, Tone: approval.Danger})
	}
	if w.WaitingElsewhere > 0 {
		lines = append(lines, approval.Line{Text: plain.Count(w.WaitingElsewhere, "call") + " in other projects; `chronoguard approve` shows all"})
	}
	if lines == nil {
		return []approval.Line{{Text: "nothing"}}
	}
	return lines
}

func (w workStatus) turnLines() (lines []approval.Line) {
	for _, t := range w.Turns {
		text := fmt.Sprintf("%s  %s  %s, %s  %s", t.ID, t.Started.Local().Format("Jan _2 15:04"), plain.Count(t.Steps, "step"), t.Undo, t.subject)
		lines = append(lines, approval.Line{Text: terminal.Fit(text, terminal.Width()-statusMargin)})
	}
	if lines == nil {
		return []approval.Line{{Text: "No agent has written here yet."}}
	}
	return append(lines, approval.Line{Text: "`chronoguard diff` shows the last one, and `chronoguard undo` takes it back.", Tone: approval.Quiet})
}

// statusMargin is the room that a label takes.
const statusMargin = 13

func (w workStatus) line() string {
	parts := []string{"chronoguard"}
	if len(w.Waiting) > 0 {
		parts = append(parts, plain.Count(len(w.Waiting), "call")+" waiting: chronoguard approve")
	}
	if len(w.Turns) > 0 {
		parts = append(parts, fmt.Sprintf("last turn: %s, %s", plain.Count(w.Turns[0].Steps, "step"), w.Turns[0].Undo))
	} else {
		parts = append(parts, "no writes yet")
	}
	return strings.Join(parts, " · ")
}
