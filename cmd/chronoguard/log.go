package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/approval/terminal"
	"github.com/chronoguard/chronoguard/internal/config"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/target/folder"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/undo"
)

type logOptions struct {
	stepFilter
	paging
	limit  int
	patch  bool
	asJSON *bool
}

func (a *app) logCommand() *cobra.Command {
	var o logOptions
	cmd := &cobra.Command{
		Use:     "log [PATH]",
		Short:   "List what agents have written in this project, newest first",
		Example: "  chronoguard log --since today\n  chronoguard log src/app.py --patch\n  chronoguard log --all",
		Args:    cobra.MaximumNArgs(1),
		RunE:    a.withHome(o.run),
	}
	o.stepFilter.flags(cmd.Flags())
	cmd.Flags().VarP((*config.Count)(&o.limit), "limit", "n", "list only the newest N")
	cmd.Flags().BoolVarP(&o.patch, "patch", "p", false, "show each step's diff")
	o.paging.flags(cmd.Flags())
	o.asJSON = jsonFlag(cmd)
	return cmd
}

func (o *logOptions) run(cmd *cobra.Command, h *home.Home, args []string) error {
	if len(args) > 0 && o.path != "" {
		return usagef("give one path, either with --path or without")
	}
	if len(args) > 0 {
		o.path = args[0]
	}
	filter, err := o.filter(cmd.Context(), h)
	if err != nil {
		return err
	}
	if err := journal.New(h).Recover(cmd.Context()); err != nil {
		return err
	}
	o.noPager = o.noPager || *o.asJSON
	return o.show(cmd.Context(), func(ctx context.Context) error { return o.list(ctx, h, filter) })
}

func (o *logOptions) list(ctx context.Context, h *home.Home, filter journal.Filter) error {
	targets := new(serverOptions).targets(h)
	defer targets.Close()
	var last store.Step
	listed := 0
	for step, err := range journal.New(h).Timeline(ctx, filter) {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		o.print(step, last, filter.View)
		if o.patch && !*o.asJSON {
			printDiff(undo.Describe(ctx, h.Store, targets, step).Diff, approval.Brief)
		}
		last = step
		if listed++; listed == o.limit {
			break
		}
	}
	switch {
	case listed > 0 || *o.asJSON:
	case o.isSet():
		fmt.Println("No step matches.")
	default:
		fmt.Println(sentence(journal.New(h).NothingWritten(ctx, filter.View)))
	}
	return nil
}

// print names a project wherever the list goes on in another.
func (o *logOptions) print(step, above store.Step, view journal.View) {
	if *o.asJSON {
		printJSON(rowOf(step))
		return
	}
	isFirst := above.ID == 0
	if isFirst && !view.IsOwn(step) || !isFirst && step.Project != above.Project {
		fmt.Println(terminal.Paint(approval.Heading, plain.Line(project.Title(step.Project)+":")))
	}
	if step.Call == above.Call {
		fmt.Println(sameCallLine(step, terminal.Width()))
	} else {
		fmt.Println(logLine(step, terminal.Width()))
	}
}

// sentence gives a message a capital and a full stop, and makes it safe to print.
func sentence(message string) string {
	return plain.Line(strings.ToUpper(message[:1]) + message[1:] + ".")
}

// roomyWidth is that of a terminal which has room to pad the log's columns.
const roomyWidth = 100

// logLine returns a step's line. Unless width is 0, the line is cut to fit it.
func logLine(step store.Step, width int) string {
	when := step.Started.Format("Jan _2 15:04")
	if time.Since(step.Started) > 300*24*time.Hour {
		when = step.Started.Format(time.DateOnly) + "  "
	}
	where := step.Server
	if step.Agent != "" && step.Agent != step.Server {
		where = step.Agent + "@" + where
	}
	state, tone := undo.StatusLabel(step)
	const longestState = journal.NothingToRestore
	stateWidth, nameWidth := len(longestState), 14
	if 0 < width && width < roomyWidth { // what the step touched matters more than straight columns
		stateWidth, nameWidth = 13, 0
	}
	line := strings.Join([]string{
		fmt.Sprintf("%5s", idOf(step.ID)),
		terminal.Paint(approval.Quiet, when),
		terminal.Paint(tone, fmt.Sprintf("%-*s", stateWidth, state)),
		fmt.Sprintf("%-*s", nameWidth, plain.Line(plain.Clip(where, 60))),
		fmt.Sprintf("%-*s", nameWidth, plain.Line(plain.Clip(step.Tool, 60))),
		journal.TouchedInBrief(step),
	}, "  ")
	if step.Redoes != 0 {
		line += " (redo of " + idOf(step.Redoes) + ")"
	}
	return terminal.Fit(line, width)
}

// sameCallLine is for a step that stands below another of its call.
func sameCallLine(step store.Step, width int) string {
	state, tone := undo.StatusLabel(step)
	touched := journal.ResourcesOf(step)
	if state == journal.NothingToRestore && step.Target == folder.Kind { // as when a migration has changed only the database
		state, tone, touched = "changed no file", approval.Quiet, ""
	}
	line := fmt.Sprintf("%5s  %s  %s  %s", idOf(step.ID), terminal.Paint(approval.Quiet, "   same call"), terminal.Paint(tone, state), plain.Line(touched))
	return terminal.Fit(line, width)
}
