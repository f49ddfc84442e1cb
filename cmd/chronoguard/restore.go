package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/approval/terminal"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/undo/paths"
	"github.com/chronoguard/chronoguard/saga"
)

type restoreOptions struct {
	reviewOptions
	periodChoice
	include []string
}

func (a *app) restoreCommand() *cobra.Command {
	var o restoreOptions
	cmd := &cobra.Command{
		Use:   "restore PATH…",
		Short: "Put some files back, and leave the rest of the agent's work",
		Long: `Put files or folders back as they were before an agent last changed them, or
before a time or a step. The rest of those steps stays.

It first shows what would change, and leaves alone what you have changed
yourself. "chronoguard undo" takes a restore back.`,
		Example: "  chronoguard restore src/app.py\n  chronoguard restore src --since today --dry-run",
		PreRun:  interruptible,
		RunE:    a.withHome(o.run),
	}
	cmd.Flags().SortFlags = false
	o.periodChoice.flags(cmd.Flags(), "as they were at this time: 10m, today or 2026-12-25", "as they were before the step with this `ID` from \"chronoguard log\"")
	includeFlag(cmd.Flags(), &o.include)
	o.decisionFlags(cmd)
	return cmd
}

func (o *restoreOptions) run(cmd *cobra.Command, h *home.Home, args []string) error {
	ctx := cmd.Context()
	if len(args) == 0 {
		return usagef("name the files or folders to put back; `chronoguard diff` shows what has changed")
	}
	period, named, err := o.period(ctx, h, args)
	if err != nil {
		return err
	}
	defer period.Targets.Close()
	if o.Picked, err = pickedPaths(o.include); err != nil {
		return err
	}
	if !o.dryRun {
		snapshot.Of(h).ReleaseReserve()
	}
	restore := &paths.Restore{Period: period, Storage: folderStorageOf(h), Options: o.Options, Moment: o.since.Time, FirstStep: named.ID}
	if err := restore.Plan(ctx); err != nil {
		return err
	}
	if restore.LeavesEarlier != 0 && !*o.asJSON {
		fmt.Printf("This goes back by one change. To go back before the whole turn, add --step %d.\n", restore.LeavesEarlier)
	}
	if acts, err := o.preview(ctx, restore); !acts || o.dryRun {
		return err
	}
	if err := o.confirm(ctx, "Restore this?", "restored"); err != nil {
		return err
	}
	results, err := restore.Run(ctx, approval.LocalPerson())
	return cmp.Or(err, o.report(results))
}

// preview shows what the restore would do, and reports whether that is anything. If not, it has ended the command.
func (o *restoreOptions) preview(ctx context.Context, restore *paths.Restore) (acts bool, err error) {
	forecasts, err := restore.Preview(ctx)
	if err != nil {
		return false, err
	}
	acts = slices.ContainsFunc(forecasts, func(f paths.Restored) bool { return f.Diff != "" })
	if !acts && !o.dryRun {
		return false, o.report(forecasts)
	}
	for _, f := range forecasts {
		if !*o.asJSON {
			printDiff(f.Diff, approval.Limits{})
			terminal.Say(plain.Line(f.Detail))
		} else if o.dryRun {
			printJSON(restoredRow{Project: f.Root, Would: f.Status, Detail: f.Detail})
		}
	}
	return acts, nil
}

type restoredRow struct {
	ID      int64       `json:"id,omitzero"` // of the new step
	Project string      `json:"project"`
	Status  saga.Status `json:"status,omitempty"`
	Would   saga.Status `json:"would,omitempty"` // in a dry run
	Detail  string      `json:"detail,omitempty"`
}

func (o *restoreOptions) report(results []paths.Restored) (somethingIsLeft error) {
	for _, r := range results {
		if r.Status != saga.Compensated {
			somethingIsLeft = exitStatus(1)
		}
		if *o.asJSON {
			printJSON(restoredRow{ID: r.NewStep, Project: r.Root, Status: r.Status, Detail: r.Detail})
			continue
		}
		fmt.Println(r.Line())
		if r.NewStep != 0 {
			fmt.Printf("To take that back: chronoguard undo %d\n", r.NewStep)
		}
	}
	return somethingIsLeft
}
