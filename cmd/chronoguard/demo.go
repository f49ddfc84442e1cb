package main

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chronoguard/chronoguard/examples/server-demo/shop"
	"github.com/chronoguard/chronoguard/internal/approval/terminal"
	"github.com/chronoguard/chronoguard/internal/demo"
	"github.com/chronoguard/chronoguard/internal/install/doctor"
	"github.com/chronoguard/chronoguard/internal/web"
)

func demoServerCommand() *cobra.Command {
	return &cobra.Command{Use: "demo-server [FILE]", Short: "Run the demo's MCP server, with its records in FILE", Hidden: true,
		Args: cobra.MaximumNArgs(1), Annotations: alone,
		RunE: func(cmd *cobra.Command, args []string) error {
			file := strings.Join(args, "")
			if filepath.Ext(file) == ".db" {
				return shop.ServeSQL(cmd.Context(), file)
			}
			return shop.Serve(cmd.Context(), file)
		}}
}

func demoCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "demo", Short: "See a deleted folder, a migration, a wiped table and a failed order undone, in a scratch folder",
		Args: cobra.NoArgs, Annotations: alone, PreRun: interruptible}
	yes := cmd.Flags().BoolP("yes", "y", false, "approve each call without asking, as happens without a terminal")
	inBrowser := cmd.Flags().Bool("web", false, "play the story without asking, then serve the page on it")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		d, err := demo.New(cmd.Context())
		if err != nil {
			return err
		}
		d.Asks = terminal.Interactive() && !*yes && !*inBrowser
		err = d.Tell()
		if err == nil && *inBrowser {
			err = serveDemoPage(cmd.Context(), d)
		}
		return errors.Join(err, d.Close())
	}
	return cmd
}

func serveDemoPage(ctx context.Context, d *demo.Demo) error {
	listener, err := web.Listen("")
	if err != nil {
		return err
	}
	if err := d.LeaveCallWaiting(); err != nil {
		return err
	}
	return siteOf(d.Home, new(serverOptions), demoChecks{d}).Serve(ctx, listener, announcePage)
}

// demoChecks look at the demo's scratch folders, and take nothing from the person's own config.
type demoChecks struct{ demo *demo.Demo }

func (c demoChecks) Findings(ctx context.Context, _ string) ([]doctor.Finding, error) {
	return slices.Collect(doctor.Doctor{Home: c.demo.Home}.Findings(ctx)), nil
}

func (demoChecks) Guarding(context.Context, string) (web.Guarding, error) {
	return web.Guarding{IsGuarded: true, Sentence: "This is the demo, in a scratch folder that goes when you end it"}, nil
}
