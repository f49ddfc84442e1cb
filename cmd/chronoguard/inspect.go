package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/mcp/upstream"
	"github.com/chronoguard/chronoguard/internal/target/mcptools"
	"github.com/chronoguard/chronoguard/internal/target/mcptools/profiles"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

type toolRow struct {
	Name          string         `json:"name"`
	Class         classify.Class `json:"class"`
	Reason        string         `json:"reason"`
	Reversibility string         `json:"reversibility"`
	Inverses      []string       `json:"inverses,omitempty"`
	Verified      bool           `json:"verified"`
	Faults        []string       `json:"faults,omitempty"`
	Warning       string         `json:"warning,omitempty"`
}

func (a *app) inspectCommand() *cobra.Command {
	var o serverOptions
	cmd := &cobra.Command{
		Use:     "inspect [flags] -- SERVER…",
		Short:   "Show each tool's class and undo, and lint a server's declarations",
		Example: "  chronoguard inspect -- npx -y @modelcontextprotocol/server-memory",
	}
	cmd.Flags().SetInterspersed(false)
	o.flags(cmd.Flags())
	o.trustFlags(cmd.Flags())
	schemaOf := cmd.Flags().String("schema", "", "print the whole definition of the `TOOL`, with its schemas")
	wantsDraft := cmd.Flags().Bool("draft", false, "print an undo profile to start from")
	cmd.MarkFlagsMutuallyExclusive("schema", "draft")
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.withHome(func(cmd *cobra.Command, h *home.Home, args []string) error {
		choose, err := o.chooseProfile()
		if err != nil {
			return usage(err)
		}
		name, catalog, err := o.listTools(cmd.Context(), h, cmd.Flags(), args)
		switch {
		case err != nil:
			return err
		case *schemaOf != "":
			return printDefinition(catalog, *schemaOf)
		case *wantsDraft:
			fmt.Print(profiles.Draft(name, catalog))
			return nil
		}
		profile, rows := choose(name, catalog.Has), make([]toolRow, len(catalog.Tools))
		for i, tool := range catalog.Tools {
			if rows[i] = o.describe(tool, catalog, profile); *asJSON {
				printJSON(rows[i])
			}
		}
		if !*asJSON {
			err = printTools(name, profile, rows)
		}
		if err == nil && slices.ContainsFunc(rows, func(row toolRow) bool { return row.Faults != nil }) {
			return exitStatus(1)
		}
		return err
	})
	return cmd
}

func printDefinition(catalog *upstream.Catalog, tool string) error {
	if !catalog.Has(tool) {
		return usagef("the server has no tool %q; leave --schema out to list its tools", tool)
	}
	definition := jsontext.Value(slices.Clone(catalog.Definition(tool)))
	if err := definition.Indent(jsontext.WithIndent("  ")); err != nil {
		return err
	}
	for line := range strings.SplitSeq(string(definition), "\n") {
		fmt.Println(plain.Line(line))
	}
	return nil
}

func (o *serverOptions) describe(tool *upstream.Tool, catalog *upstream.Catalog, profile *compensate.Profile) toolRow {
	verdict := tool.Classify(nil)
	if o.untrusted {
		verdict = tool.ClassifyUntrusted(nil)
	}
	row := toolRow{Name: tool.Name, Class: verdict.Class, Reason: verdict.Reason, Reversibility: string(compensate.Unknown)}
	recipes, err := mcptools.Recipes(profile, tool)
	if err != nil {
		row.Faults = []string{err.Error()}
	}
	for _, recipe := range recipes {
		row.Faults = append(row.Faults, recipe.Lint(tool.Name, catalog.Definition)...)
		if row.Inverses == nil {
			row.Reversibility, row.Inverses, row.Verified = string(compensate.Irreversible), recipe.Inverses(), recipe.ReadsState()
		}
	}
	switch {
	case verdict.Class == classify.Read:
		row.Reversibility = "readonly"
		if bare, _ := upstream.NewTool(`{"name":` + rawjson.Quote(tool.Name) + `}`); bare.Classify(nil).Class == classify.Destructive {
			row.Warning = "it is said to be a read, but " + bare.Classify(nil).Reason
		}
	case row.Faults != nil:
		row.Reversibility, row.Inverses = string(compensate.Unknown), nil
	case row.Inverses != nil:
		row.Reversibility = string(compensate.Compensable)
	}
	return row
}

func printTools(server string, profile *compensate.Profile, rows []toolRow) error {
	heading := cmp.Or(server, "The server") + " has " + plain.Count(len(rows), "tool")
	if profile != nil {
		heading += ", and the profile " + profile.Name
	}
	fmt.Printf("%s. A call's arguments can change its class and its undo.\n\n", plain.Line(heading))
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	lines, remarks := []string{"TOOL\tCLASS\tWHY\tUNDO"}, ""
	for _, row := range rows {
		undo := row.Reversibility
		switch {
		case row.Class == classify.Read:
			undo = "-"
		case row.Inverses != nil && row.Verified:
			undo = "from its before-image"
		case row.Inverses != nil:
			undo = "via " + strings.Join(row.Inverses, ", ") + " (unverified)"
		}
		lines = append(lines, plain.Line(row.Name)+"\t"+string(row.Class)+"\t"+plain.Line(row.Reason)+"\t"+plain.Line(undo))
		for _, fault := range row.Faults {
			remarks += "\n✗ " + plain.Line(row.Name+": "+fault)
		}
		if row.Warning != "" {
			remarks += "\n! " + plain.Line(row.Name+": "+row.Warning)
		}
	}
	if _, err := fmt.Fprintln(table, strings.TrimSuffix(strings.Join(lines, "\n")+"\n"+remarks, "\n")); err != nil {
		return err
	}
	return table.Flush()
}
