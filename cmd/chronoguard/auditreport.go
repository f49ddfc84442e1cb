package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/chronoguard/chronoguard/internal/auditlog/report"
	"github.com/chronoguard/chronoguard/internal/config"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

func (a *app) reportCommand() *cobra.Command {
	var filter report.Filter
	var since, until config.Moment
	cmd := &cobra.Command{
		Use:     "report",
		Short:   "List each write, with who allowed it and how it ended",
		Example: "  chronoguard audit report --env production --since 7d\n  chronoguard audit report --csv > writes.csv",
		Args:    cobra.NoArgs,
	}
	flags := cmd.Flags()
	flags.Var(&since, "since", "only writes from this time on: 2h, 2026-12-25 or 2026-12-25T14:00:00Z")
	flags.Var(&until, "until", "only writes before this time; today and yesterday count to their end")
	flags.StringVar(&filter.Env, "env", "", "only writes in the environment of this `NAME`; production takes all that are flagged so")
	folder := flags.String("project", "", "only writes in the project of this `FOLDER`, and those that have no project")
	flags.StringVar(&filter.By, "by", "", "only writes that this `PERSON` decided")
	flags.StringVar(&filter.Agent, "agent", "", "only writes of the agent of this `NAME`")
	flags.StringVar(&filter.Server, "server", "", "only writes on the server of this `NAME`")
	asCSV := flags.Bool("csv", false, "print CSV, in which every cell stays text in a spreadsheet")
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.withHome(func(cmd *cobra.Command, h *home.Home, _ []string) (err error) {
		if *asCSV && *asJSON {
			return usagef("give either --csv or --json")
		}
		filter.Since, filter.Until = since.Time, until.End
		if *folder != "" {
			if filter.View, err = viewFromTyped(cmd.Context(), h, *folder); err != nil {
				return err
			}
		}
		r, err := report.Make(cmd.Context(), h, filter)
		switch {
		case err != nil:
			return err
		case *asCSV:
			err = r.WriteCSV(os.Stdout)
		case *asJSON:
			for _, row := range r.Rows {
				printJSON(row)
			}
		default:
			err = printReport(r)
		}
		if (*asCSV || *asJSON) && (r.Chain != nil || h.Store.Shared()) {
			slog.Info(r.Coverage())
		}
		if err == nil && r.Chain != nil {
			return exitStatus(1)
		}
		return err
	})
	return cmd
}

func viewFromTyped(ctx context.Context, h *home.Home, typed string) (journal.View, error) {
	folder, err := filepath.Abs(files.ExpandHome(typed))
	if err != nil {
		return journal.View{}, err
	}
	return journal.New(h).ViewFrom(ctx, folder)
}

func printReport(r report.Report) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	lines := []string{"TIME\tSERVER\tTOOL\tENV\tAGENT\tDECISION\tBY\tVIA\tSTATUS\tCHAIN\tPROJECT\tWHAT"}
	for _, row := range r.Rows {
		inChain := "no"
		if row.Vouched {
			inChain = "yes"
		}
		env := row.Env
		if row.Production != "" {
			env = "PRODUCTION"
		}
		cells := []string{
			stamp(row.Time), row.Server, row.Tool, env, row.Agent, row.Decision, row.By, row.Via, row.Status, inChain,
			project.Abbreviated(row.Project), row.Subject,
		}
		for i, cell := range cells {
			cells[i] = plain.Line(plain.Clip(cmp.Or(cell, "-"), 60))
		}
		line := strings.Join(cells, "\t")
		if row.Reason != "" {
			line += " (" + plain.Line(plain.Clip(row.Reason, 120)) + ")"
		}
		lines = append(lines, line)
	}
	if len(r.Rows) == 0 && r.Chain == nil {
		fmt.Println("No write matches.")
		return nil
	}
	if _, err := fmt.Fprintf(table, "%s\n\n%s\n", strings.Join(lines, "\n"), plain.Line(r.Coverage())); err != nil {
		return err
	}
	return table.Flush()
}
