package main

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/chronoguard/chronoguard/internal/auditlog/report"
	"github.com/chronoguard/chronoguard/internal/config"
	"github.com/chronoguard/chronoguard/internal/home"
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
	flags.Var(&until, "until", "only writes before this time")
	flags.StringVar(&filter.Env, "env", "", "only writes in the environment of this `NAME`")
	flags.StringVar(&filter.By, "by", "", "only writes that this `PERSON` decided")
	flags.StringVar(&filter.Agent, "agent", "", "only writes of the agent of this `NAME`")
	flags.StringVar(&filter.Server, "server", "", "only writes on the server of this `NAME`")
	asCSV := flags.Bool("csv", false, "print CSV, in which every cell stays text in a spreadsheet")
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.withHome(func(cmd *cobra.Command, h *home.Home, _ []string) error {
		if *asCSV && *asJSON {
			return usagef("give either --csv or --json")
		}
		filter.Since, filter.Until = since.Time, until.Time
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

func printReport(r report.Report) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	lines := []string{"TIME\tSERVER\tTOOL\tENV\tAGENT\tDECISION\tBY\tVIA\tSTATUS\tCHAIN"}
	for _, row := range r.Rows {
		inChain := "no"
		if row.Vouched {
			inChain = "yes"
		}
		cells := []string{stamp(row.Time), row.Server, row.Tool, row.Env, row.Agent, row.Decision, row.By, row.Via, row.Status, inChain}
		for i, cell := range cells {
			cells[i] = plain.Line(plain.Clip(cmp.Or(cell, "-"), 60))
		}
		lines = append(lines, strings.Join(cells, "\t"))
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
