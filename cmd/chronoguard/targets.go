package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/sys/logging"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/database"
	"github.com/chronoguard/chronoguard/internal/target/database/dbimage"
	"github.com/chronoguard/chronoguard/internal/target/folder"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
	"github.com/chronoguard/chronoguard/internal/target/mcptools"
	"github.com/chronoguard/chronoguard/internal/target/remote"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// kinds lists every kind of target, with the way to find one again for an undo.
func (o *serverOptions) kinds(h *home.Home) target.Kinds {
	restarter := mcptools.Restarter{Launches: mcptools.LaunchesIn(h.Dir), Options: o.upstream(h), Headers: o.headers}
	return target.Kinds{
		mcptools.Kind: restarter.Open, folder.Kind: folderStorageOf(h).Open, remote.Kind: (&remote.Target{Store: snapshot.Of(h)}).Open,
		database.Kind: o.statementFinder(h).Open, dbimage.Kind: setupOf(h, o.databases).Finder().Open,
	}
}

// markDropped returns what a store calls when it has dropped before-images for want of room.
func markDropped(h *home.Home) func(calls []string) {
	return func(calls []string) {
		h.Audit.Record(auditlog.Prune, auditlog.Entry{Reason: "the before-images of " + plain.Count(len(calls), "step") + ", to keep within --snapshot-size"})
		logging.WarnIf(h.Store.DropPlans(context.Background(), h.Machine(), calls), "steps whose before-images were dropped could not be marked as pruned")
	}
}

func folderStorageOf(h *home.Home) *folder.Storage {
	return &folder.Storage{Store: snapshot.Of(h), StateFolder: h.Dir, Dropped: markDropped(h)}
}

// realFolder checks the value of --folder, and returns it without symbolic links.
func realFolder(typed string) (string, error) {
	if typed == "" {
		return "", nil
	}
	absolute, err := filepath.Abs(typed)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(absolute); err != nil || !info.IsDir() {
		return "", fmt.Errorf("--folder: %s is not a folder", absolute)
	}
	root := files.Real(absolute)
	return root, snapshot.Rules{Root: root}.Check()
}

// ownTargets returns those that come before a server's own tools.
func (o *guardOptions) ownTargets(h *home.Home) (targets []target.Target) {
	if o.folder != "" {
		read := func(call target.Call) (folder.Intent, bool) { return folder.ServerIntent(call), true }
		targets = append(targets, &folder.Target{Storage: folderStorageOf(h), Root: o.folder, Dir: o.folder, Read: read})
	}
	return targets
}

// targets returns a pool of all kinds, which the caller has to close.
func (o *serverOptions) targets(h *home.Home) *target.Pool { return target.NewPool(o.kinds(h)) }
