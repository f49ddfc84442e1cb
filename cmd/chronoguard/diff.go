package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/approval/terminal"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/target/folder"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/text/redact"
	"github.com/chronoguard/chronoguard/internal/undo"
	"github.com/chronoguard/chronoguard/internal/undo/paths"
	"github.com/chronoguard/chronoguard/saga"
)

type diffOptions struct {
	periodChoice
	paging
	asJSON *bool
}

func (a *app) diffCommand() *cobra.Command {
	var o diffOptions
	cmd := &cobra.Command{
		Use:   "diff [PATH…]",
		Short: "Show what agents have changed in the last turn, as one patch",
		Long: `Show what agents have changed in the last turn, as one patch.

With paths, it is the last turn that has changed one of them. Steps that are
undone do not count. Secrets are masked. What is no file, such as a branch or
the rows of a table, is shown in lines that start with #.`,
		Example: "  chronoguard diff\n  chronoguard diff src --since today\n  chronoguard diff --step 14",
		RunE:    a.withHome(o.run),
	}
	o.periodChoice.flags(cmd.Flags(), "all steps from this time on: 10m, today or 2026-12-25", "only the step with this `ID` from \"chronoguard log\"")
	o.paging.flags(cmd.Flags())
	o.asJSON = jsonFlag(cmd)
	return cmd
}

func (o *diffOptions) run(cmd *cobra.Command, h *home.Home, args []string) error {
	ctx := cmd.Context()
	period, named, err := o.period(ctx, h, args)
	if err != nil {
		return err
	}
	defer period.Targets.Close()
	steps, err := o.choose(ctx, period, named)
	if err != nil {
		return err
	}
	writes, others, err := period.WithFiles(ctx, steps)
	if err != nil {
		return err
	}
	here, err := os.Getwd()
	if err != nil {
		return err
	}
	net, err := folderStorageOf(h).NetDiff(ctx, writes, period.Paths, folder.RootOf(here))
	if err != nil {
		return err
	}
	if *o.asJSON {
		for _, file := range net.Files {
			printJSON(file)
		}
		return nil
	}
	if len(net.Files)+len(net.Git)+len(others) == 0 {
		slog.Info(o.nothingLeft(steps))
		return nil
	}
	return o.show(ctx, func(ctx context.Context) error {
		printNetDiff(net)
		for _, step := range others {
			printAsRemarks(step, undo.Describe(ctx, h.Store, period.Targets, step))
		}
		return nil
	})
}

func (o *diffOptions) choose(ctx context.Context, period paths.Period, named store.Step) ([]store.Step, error) {
	switch {
	case named.ID != 0:
		steps, err := period.Home.Store.StepsOfCall(ctx, named.ID)
		for i := range steps { // a step that is named is shown whole, even if it is undone
			steps[i].Status = saga.Done
		}
		return steps, err
	case !o.since.IsZero():
		return period.Since(ctx, o.since.Time, 0)
	}
	return period.LastTurn(ctx)
}

func printNetDiff(net folder.NetDiff) {
	for _, line := range net.Git {
		printRemark(redact.Text(line))
	}
	for _, file := range net.Files {
		if file.Note != "" {
			printRemark(filepath.Base(file.Path) + ": " + file.Note)
		}
		for _, line := range approval.PatchLines(file.Patch) {
			fmt.Println(terminal.Paint(line.Tone, line.Text))
		}
	}
}

// printAsRemarks shows a step whose change is no patch, so that `git apply` passes over it.
func printAsRemarks(step store.Step, d undo.Description) {
	printRemark(fmt.Sprintf("step %d, %s on %s: %s", step.ID, step.Tool, step.Server, journal.TouchedInBrief(step)))
	for _, line := range approval.DiffLines(cmp.Or(d.Diff, d.Fault), approval.Limits{}) {
		fmt.Println(terminal.Paint(line.Tone, "#   "+line.Text))
	}
}

func printRemark(text string) { fmt.Println(terminal.Paint(approval.Quiet, "# "+plain.Line(text))) }

func (o *diffOptions) nothingLeft(steps []store.Step) string {
	if o.since.IsZero() && slices.ContainsFunc(steps, store.Step.IsRestore) {
		return "what the last turn changed there has been restored; --since shows earlier turns too"
	}
	return "no change of an agent is left there"
}
