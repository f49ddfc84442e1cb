package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/config"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/undo"
	"github.com/chronoguard/chronoguard/saga"
)

type redoOptions struct {
	reviewOptions
	projectChoice
	steps config.List
}

func (a *app) redoCommand() *cobra.Command {
	var o redoOptions
	cmd := &cobra.Command{
		Use:   "redo",
		Short: "Take back the last undo, or the undo of the steps that you choose",
		Long: `Take back the last undo or rollback in this project.

What it changes becomes new steps, which can be undone in turn. Run it again to
take back the undo before that. The exit status is 1 if anything is not redone.`,
		Args:   cobra.NoArgs,
		PreRun: interruptible,
		RunE:   a.withHome(o.run),
	}
	cmd.Flags().Var(&o.steps, "step", "the undone steps with these `IDS` from \"chronoguard log\", separated by commas")
	o.projectChoice.flags(cmd.Flags())
	o.reviewOptions.flags(cmd)
	return cmd
}

func (o *redoOptions) run(cmd *cobra.Command, h *home.Home, _ []string) error {
	ctx := cmd.Context()
	redo, err := o.choose(ctx, h)
	if err != nil {
		return err
	}
	targets := o.server.targets(h)
	defer targets.Close()
	switch {
	case *o.asJSON:
	case o.steps != nil:
		fmt.Printf("Redo %s, first first:\n", plain.Count(len(redo.Steps), "step"))
	default:
		fmt.Printf("Redo what was undone at %s, first step first:\n", stamp(redo.Undo.Made))
	}
	if o.dryRun || !o.yes && !*o.asJSON {
		previewer := undo.Previewer{Home: h, Targets: targets, Options: o.Options}
		o.show(previewer.Redo(ctx, redo), previewer.Notes(ctx, redo.Steps))
	}
	if o.dryRun {
		return nil
	}
	if err := o.confirm(ctx, "Redo "+plain.Count(len(redo.Steps), "step")+"?", "redone"); err != nil {
		return err
	}

	redoer := undo.Redoer{Home: h, Targets: targets, Options: o.Options, Person: approval.LocalPerson(), Done: o.print}
	results, err := redoer.Run(ctx, redo)
	if !*o.asJSON {
		fmt.Println(undo.RedoTally(results) + ".")
	}
	if err == nil && slices.ContainsFunc(results, func(r undo.Redone) bool { return r.Status != saga.Done }) {
		if !*o.asJSON && o.steps == nil {
			fmt.Println("To redo other steps first: chronoguard redo --step IDS")
		}
		return exitStatus(1)
	}
	return err
}

func (o *redoOptions) choose(ctx context.Context, h *home.Home) (undo.Redo, error) {
	if o.steps == nil {
		view, err := o.view(ctx, h)
		if err != nil {
			return undo.Redo{}, err
		}
		return undo.LastUndo(ctx, h, view)
	}
	ids, err := stepIDs(o.steps)
	if err != nil {
		return undo.Redo{}, err
	}
	return undo.ChosenRedo(ctx, h, ids)
}

func (o *redoOptions) print(r undo.Redone) {
	if !*o.asJSON {
		fmt.Printf("%4s %s\n", idOf(r.Step.ID), r.Line())
		return
	}
	row := rowOf(r.Step)
	row.ID, row.Redoes, row.Status, row.Detail = r.NewStep, r.Step.ID, r.Status, r.Detail
	printJSON(row)
}
