package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/approval/terminal"
	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/logging"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
	"github.com/chronoguard/chronoguard/internal/undo"
	"github.com/chronoguard/chronoguard/saga"
)

// reviewOptions are the flags that undo and redo share.
type reviewOptions struct {
	saga.Options
	server      serverOptions
	yes, dryRun bool
	asJSON      *bool
}

func (o *reviewOptions) flags(cmd *cobra.Command) {
	o.decisionFlags(cmd)
	o.server.connectionFlags(cmd.Flags())
}

// decisionFlags are those for a command that reaches no server.
func (o *reviewOptions) decisionFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "only show what would happen")
	cmd.Flags().BoolVar(&o.Merge, "merge", false, "where a text has changed elsewhere since, keep that change")
	cmd.Flags().BoolVar(&o.Force, "force", false, "overwrite changes made since, and repeat an inverse that may have run")
	o.asJSON = jsonFlag(cmd)
}

// confirm returns nil if the person agrees. done is "undone" or "redone".
func (o *reviewOptions) confirm(ctx context.Context, question, done string) error {
	if o.yes {
		return nil
	}
	if !terminal.Interactive() {
		return usagef("nothing was %s, for there is no terminal to ask at; add --yes", done)
	}
	yes, err := terminal.Confirm(ctx, question)
	if err == nil && !yes {
		fmt.Printf("Nothing was %s.\n", done)
		return exitStatus(1)
	}
	return err
}

// show prints what would become of each step.
func (o *reviewOptions) show(forecasts []undo.Forecast, notes []string) {
	limits := approval.Brief
	if o.Force { // each line that is overwritten has to be seen
		limits.DiffLines = 0
	}
	for _, f := range forecasts {
		if !*o.asJSON {
			printStep(idOf(f.Step.ID), f.Step, f.Remark, f.Diff, limits)
			continue
		}
		row := rowOf(f.Step)
		row.Would, row.Detail, row.DependsOn = f.Would, f.Remark, f.DependsOn
		row.MayBeYours = f.Doubted
		printJSON(row)
	}
	if *o.asJSON {
		return
	}
	fmt.Println()
	for _, note := range notes {
		fmt.Println(plain.Line(note))
	}
}

type undoOptions struct {
	reviewOptions
	chooser
	include []string
}

func (a *app) undoCommand() *cobra.Command {
	var o undoOptions
	cmd := &cobra.Command{
		Use:   "undo [STEP|TURN]",
		Short: "Take back the last turn in this project, or the steps that you choose",
		Long: `Take back the last turn in this project, the turn with this id, or the steps
that you choose. For an MCP server, a turn is one run of writes.

It first shows what would change. Choosing steps implies --merge. A guard that
is still running does the work; otherwise its server is started again. The exit
status is 1 if anything is left. "chronoguard redo" takes an undo back.`,
		Example: `  chronoguard undo                 the last turn
  chronoguard undo 14              one step from "chronoguard log"
  chronoguard undo --pick          choose from a list
  chronoguard undo --path src --since 20m --dry-run`,
		Args:   cobra.MaximumNArgs(1),
		PreRun: interruptible,
		RunE:   a.withHome(o.run),
	}
	cmd.Flags().SortFlags = false
	o.chooser.flags(cmd.Flags())
	includeFlag(cmd.Flags(), &o.include)
	o.reviewOptions.flags(cmd)
	return cmd
}

func (o *undoOptions) run(cmd *cobra.Command, h *home.Home, args []string) error {
	ctx := cmd.Context()
	if !o.dryRun {
		snapshot.Of(h).ReleaseReserve()
	}
	selection, err := o.choose(ctx, h, cmd.Flags(), typedID(args))
	if err != nil {
		return err
	}
	if selection.Saga == nil && !cmd.Flags().Changed("merge") {
		o.Merge = true
	}
	if o.Picked, err = pickedPaths(o.include); err != nil {
		return err
	}
	view, err := o.view(ctx, h)
	if err != nil {
		return err
	}
	targets := o.server.targets(h)
	defer targets.Close()
	var somethingIsLeft error
	for {
		err := o.review(ctx, h, targets, selection)
		if errors.Is(err, errSomethingIsLeft) {
			somethingIsLeft = exitStatus(1)
		} else if err != nil || o.dryRun {
			return err
		}
		earlier, err := o.offerEarlier(ctx, h, selection, view)
		if earlier == "" {
			return cmp.Or(err, somethingIsLeft)
		}
		if selection, err = undo.SelectSaga(ctx, h, earlier, 0, view); err != nil {
			return err
		}
	}
}

// errSomethingIsLeft ends an undo whose report has named what is left.
var errSomethingIsLeft = errors.New("something is left")

// review shows an undo, asks, and makes it.
func (o *undoOptions) review(ctx context.Context, h *home.Home, targets *target.Pool, selection undo.Selection) error {
	if selection.IsEmpty() {
		return o.sayNothingIsLeft(ctx, h, selection)
	}
	var forecasts []undo.Forecast
	if o.dryRun || !*o.asJSON {
		forecasts = o.preview(ctx, undo.Previewer{Home: h, Targets: targets, Options: o.Options}, selection)
	}
	if o.dryRun {
		return nil
	}
	if !o.yes && terminal.Interactive() {
		picked, err := pickDoubted(ctx, forecasts)
		if err != nil {
			return err
		}
		if picked != nil {
			o.Picked = saga.NamesOf(append(o.Picked.List(), picked...))
			o.preview(ctx, undo.Previewer{Home: h, Targets: targets, Options: o.Options}, selection)
		}
	}
	question := "Undo " + plain.Count(len(selection.Left()), "step") + "?"
	if len(selection.Left()) == 0 {
		question = "Record its end?"
	}
	if err := o.confirm(ctx, question, "undone"); err != nil {
		return err
	}
	err := o.undo(ctx, undo.Leader{Home: h, Targets: targets, Options: o.Options}, selection)
	if errors.Is(err, store.ErrGrown) {
		return fmt.Errorf("nothing was undone: %w; run the command again", err)
	}
	return err
}

func (o *undoOptions) sayNothingIsLeft(ctx context.Context, h *home.Home, selection undo.Selection) error {
	switch {
	case *o.asJSON:
		for _, step := range slices.Backward(selection.Steps) {
			printJSON(rowOf(step))
		}
		return nil
	case selection.Saga != nil:
		fmt.Printf("The turn %s has nothing left to undo.\n", selection.Saga.ID)
	default:
		fmt.Println("The chosen steps have nothing left to undo.")
	}
	for _, step := range selection.Steps {
		redo, err := undo.StandingRedo(ctx, h, step.ID)
		if err != nil {
			return err
		}
		if redo != 0 {
			fmt.Printf("%s was redone as %s. To take that back: chronoguard undo %d\n", idOf(step.ID), idOf(redo), redo)
		}
	}
	return nil
}

func (o *undoOptions) preview(ctx context.Context, previewer undo.Previewer, selection undo.Selection) []undo.Forecast {
	switch {
	case *o.asJSON:
	case len(selection.Left()) == 0:
		fmt.Println("This undo was cut short after its last step. Only its end is still to be recorded.")
	case selection.Saga != nil:
		fmt.Printf("Undo the turn %s, begun %s, last step first:\n", titled(*selection.Saga), stamp(selection.Saga.Started))
	default:
		fmt.Printf("Undo %s, last first:\n", plain.Count(len(selection.Left()), "step"))
	}
	forecasts := previewer.Undo(ctx, selection)
	notes := previewer.Notes(ctx, selection.Left())
	if needed := undo.WithDependencies(forecasts); needed != nil {
		notes = append(notes, "Later steps stand in the way. To take them out too: chronoguard undo --step "+joinIDs(needed))
	}
	if others := selection.Elsewhere; others != nil {
		notes = append(notes, fmt.Sprintf("This leaves the turn's %s in %s. To take that too, add --all.", plain.Count(len(others), "step"), project.Title(others[0].Project)))
	}
	o.show(forecasts, notes)
	return forecasts
}

func joinIDs(ids []int64) string { return strings.Trim(rawjson.Encode(ids), "[]") }

func (o *undoOptions) undo(ctx context.Context, leader undo.Leader, selection undo.Selection) error {
	if !*o.asJSON {
		leader.Done = func(step saga.Step) { fmt.Printf("%4s %s\n", idOf(step.ID), undo.Line(step)) }
	}
	cause := auditlog.Entry{By: approval.LocalPerson(), Reason: "chronoguard undo"}
	report, err := leader.Run(ctx, cause, selection.Rollbacks(!o.yes)...)
	switch {
	case *o.asJSON:
		for _, step := range report {
			stored, err := leader.Home.Store.Step(context.WithoutCancel(ctx), step.ID)
			logging.WarnIf(err, "a step could not be read back")
			stored.Step = step
			printJSON(rowOf(stored))
		}
	case report != nil:
		fmt.Println(undo.Tally(report) + ".")
	}
	if err == nil && report.Left() > 0 {
		return errSomethingIsLeft
	}
	return err
}

// offerEarlier returns the id of the saga before the selection, if the person wants to see that next.
func (o *undoOptions) offerEarlier(ctx context.Context, h *home.Home, undone undo.Selection, view journal.View) (string, error) {
	if *o.asJSON || o.keep > 0 {
		return "", nil
	}
	earlier := undone.Before(ctx, h, view)
	if earlier == "" {
		return "", nil
	}
	if o.yes || !terminal.Interactive() {
		fmt.Printf("To go further back: chronoguard undo %s\n", earlier)
		return "", nil
	}
	if yes, err := terminal.Confirm(ctx, "Look at the turn before it, "+earlier+"?"); !yes {
		return "", err
	}
	fmt.Println()
	return earlier, nil
}
