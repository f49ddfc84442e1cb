package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/web"
)

func (a *app) webCommand() *cobra.Command {
	var address string
	var server serverOptions
	var choice projectChoice
	cmd := &cobra.Command{
		Use:   "web",
		Short: "Serve a local page with the inbox, the timeline and undo",
		Long: `Serve a local page with the inbox, the timeline and undo.

The first line of output is the address to open. It holds a key that is new at
each start, and whoever has it can approve and undo as you.`,
		Args:   cobra.NoArgs,
		PreRun: interruptible,
		RunE: a.withHome(func(cmd *cobra.Command, h *home.Home, _ []string) error {
			listener, err := web.Listen(strings.TrimSpace(address))
			if errors.Is(err, web.ErrNotLoopback) {
				return usagef("--listen: %w", err)
			} else if err != nil {
				return fmt.Errorf("%w; choose another address with --listen", err)
			}
			site := siteOf(h, &server, checksOf(h, cmd.Flags()))
			if !choice.all {
				here, err := os.Getwd()
				if err != nil {
					return err
				}
				site.Folder = files.Real(here)
			}
			return site.Serve(cmd.Context(), listener, announcePage)
		}),
	}
	cmd.Flags().StringVar(&address, "listen", "", "the loopback `ADDR` to serve on (default "+web.DefaultAddress+", or a free port if that is taken)")
	choice.flags(cmd.Flags())
	server.connectionFlags(cmd.Flags())
	return cmd
}

func siteOf(h *home.Home, server *serverOptions, checks web.Checks) *web.Site {
	return &web.Site{Home: h, Targets: func() *target.Pool { return server.targets(h) }, Storage: folderStorageOf(h), Checks: checks}
}

func announcePage(address string) {
	fmt.Println(address)
	slog.Info("open that address in a browser on this machine; Ctrl-C ends the page")
}
