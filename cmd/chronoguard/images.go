package main

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/install"
	"github.com/chronoguard/chronoguard/internal/target/database"
	"github.com/chronoguard/chronoguard/internal/target/database/dbimage"
	"github.com/chronoguard/chronoguard/internal/target/database/discovery"
	"github.com/chronoguard/chronoguard/internal/target/database/imaging"
)

// This file sets up the images of databases.

func imageStoreOf(h *home.Home) dbimage.Store {
	return dbimage.Store{Dir: filepath.Join(h.Dir, "images"), Limit: h.ImageLimit, Dropped: markDropped(h)}
}

// setupOf takes the values of --database.
func setupOf(h *home.Home, values []string) imaging.Setup {
	return imaging.Setup{
		Store: imageStoreOf(h), Rows: rowStoreOf(h), Logins: databasesOfHooks,
		Named: slices.DeleteFunc(slices.Clone(values), isAuto), IsAuto: slices.ContainsFunc(values, isAuto),
	}
}

// databasesOfHooks returns the values of --database in the hooks that are installed.
func databasesOfHooks() (values []string) {
	for _, client := range install.All() {
		if client.HookFile() != "" {
			values = append(values, install.FlagValues(client.InstalledHook(), "--database")...)
		}
	}
	return values
}

// ownDatabases returns those around which an agent's own tools run. An address from the
// environment or the config may be meant for a server's guard, so it counts only if it is local.
func (o *guardOptions) ownDatabases(cmd *cobra.Command, h *home.Home) imaging.Setup {
	if approval.Production(o.env, o.label, "") != "" {
		return setupOf(h, nil)
	}
	setup := setupOf(h, o.server.databases)
	if !cmd.Flags().Changed("database") {
		setup.Named = slices.DeleteFunc(setup.Named, func(address string) bool { return !database.IsLocal(address) })
	}
	for _, address := range setup.Named {
		if discovery.SaysProduction(address) {
			slog.Warn("no image is kept of " + database.NameIn(address) + ", since it may be PRODUCTION")
		}
	}
	return setup
}

// imageCommand takes first images that are too large for a hook to wait for.
func (a *app) imageCommand() *cobra.Command {
	return &cobra.Command{
		Use: "take-images", Short: "Refresh the images of the databases whose addresses are on stdin", Hidden: true, Args: cobra.NoArgs, PreRun: interruptible,
		RunE: a.withHome(func(cmd *cobra.Command, h *home.Home, _ []string) (faults error) {
			addresses, err := io.ReadAll(os.Stdin)
			if err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), 10*time.Minute)
			defer cancel()
			for address := range strings.SplitSeq(string(addresses), "\n") {
				db, err := setupOf(h, nil).Open(address)
				if err == nil {
					_, err = db.Refresh(ctx)
				}
				faults = errors.Join(faults, err)
			}
			return faults
		}),
	}
}

// takeImagesInBackground passes the addresses on a pipe, since they may have passwords.
func takeImagesInBackground(addresses []string) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(program, "take-images")
	input, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	_, err = input.Write([]byte(strings.Join(addresses, "\n")))
	return errors.Join(err, input.Close(), cmd.Process.Release())
}
