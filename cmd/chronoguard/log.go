package main

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/approval/terminal"
	"github.com/chronoguard/chronoguard/internal/config"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/undo"
)

type logOptions struct {
	stepFilter
	limit      int
	all, patch bool
	asJSON     *bool
}

func (a *app) logCommand() *cobra.Command {
	var o logOptions
	cmd := &cobra.Command{
		Use:     "log",
		Short:   "List the writes of all agents and servers, newest first",
		Example: "  chronoguard log --since 1h\n  chronoguard log --path src --patch",
		Args:    cobra.NoArgs,
		RunE:    a.withHome(o.run),
	}
	o.flags(cmd.Flags())
	cmd.Flags().VarP((*config.Count)(&o.limit), "limit", "n", "list only the newest N (default one screen on a terminal, or else all)")
	cmd.Flags().BoolVar(&o.all, "all", false, "list every step, also on a terminal")
	cmd.Flags().BoolVarP(&o.patch, "patch", "p", false, "show each step's diff")
	o.asJSON = jsonFlag(cmd)
	return cmd
}

func (o *logOptions) run(cmd *cobra.Command, h *home.Home, _ []string) error {
	ctx, log := cmd.Context(), journal.New(h)
	if err := log.Recover(ctx); err != nil {
		return err
	}
	targets := new(serverOptions).targets(h)
	defer targets.Close()
	limit, listed := o.maxSteps(), 0
	lastCall := ""
	for step, err := range log.Timeline(ctx, o.filter()) {
		if err != nil {
			return err
		}
		if listed == limit {
			o.sayThereIsMore()
			return nil
		}
		listed++
		if *o.asJSON {
			printJSON(rowOf(step))
			continue
		}
		if step.Call == lastCall {
			fmt.Println(sameCallLine(step, terminal.Width()))
		} else {
			fmt.Println(logLine(step, terminal.Width()))
		}
		lastCall = step.Call
		if o.patch {
			printDiff(undo.Describe(ctx, h.Store, targets, step).Diff, approval.Brief)
		}
	}
	switch {
	case listed > 0 || *o.asJSON:
	case o.isSet():
		fmt.Println("No step matches.")
	default:
		fmt.Println("No write has been made through a guard yet.")
	}
	return nil
}

func (o *logOptions) maxSteps() int {
	const promptLines = 3
	switch {
	case o.limit > 0:
		return o.limit
	case o.all || *o.asJSON || terminal.Height() == 0:
		return math.MaxInt
	}
	return max(terminal.Height()-promptLines, 10)
}

func (o *logOptions) sayThereIsMore() {
	if o.limit == 0 {
		fmt.Println(terminal.Paint(approval.Quiet, "There are older steps; --all lists them."))
	}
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
	stateWidth, nameWidth := 16, 14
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
	line := fmt.Sprintf("%5s  %s  %s  %s", idOf(step.ID), terminal.Paint(approval.Quiet, "   same call"), terminal.Paint(tone, state), plain.Line(journal.ResourcesOf(step)))
	return terminal.Fit(line, width)
}
