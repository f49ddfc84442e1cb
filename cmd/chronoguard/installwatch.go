package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/approval/terminal"
	"github.com/chronoguard/chronoguard/internal/front/standin"
	"github.com/chronoguard/chronoguard/internal/install"
	"github.com/chronoguard/chronoguard/internal/sys/logging"
	"github.com/chronoguard/chronoguard/internal/sys/watch"
)

// This file is the part of install that has a client's shell watched.

// checkWatch comes before anything is changed for --watch.
func (in *installer) checkWatch(ctx context.Context) error {
	if err := tryWatcher(ctx); err != nil {
		return fmt.Errorf("nothing was changed, for the watcher does not work here: %w. Leave --watch out", err)
	}
	return nil
}

// chooseWatch recommends the watcher where it works.
func (in *installer) chooseWatch(ctx context.Context, found []install.Client) (err error) {
	if in.watch || !in.hooks || runtime.GOOS != "linux" || !slices.ContainsFunc(found, func(c install.Client) bool { return c.WatchFile() != "" }) {
		return nil
	}
	if err := tryWatcher(ctx); err != nil {
		terminal.Say("Commands cannot be watched here, so only what they do to the project can be undone: " + err.Error() + ".")
		return nil
	}
	if tool := toolThatNeedsRights(); tool != "" {
		terminal.Say("Commands are not watched, since a script could then not start your " + tool + ", which is a snap. --watch sets that up all the same.")
		return nil
	}
	terminal.Say("A watcher sees what a command really writes, anywhere on this machine, and keeps a copy first. Fewer commands then ask. " +
		"A script cannot use sudo under it.")
	in.watch, err = in.agrees(ctx, "Watch the clients' shells?")
	return err
}

// toolThatNeedsRights returns one that scripts often start, and that would fail under the watcher, or "".
func toolThatNeedsRights() string {
	for tool := range strings.FieldsSeq("go node npm python3 ruby cargo rustup java gradle dotnet flutter cmake docker kubectl helm terraform gh aws gcloud") {
		if path, err := exec.LookPath(tool); err == nil && watch.GainsRights(path) {
			return tool
		}
	}
	return ""
}

// withWatch adds the stand-in to a change of the client's file for it, or takes it out for uninstall.
func (in *installer) withWatch(client install.Client, change install.Change) (install.Change, error) {
	if in.wrapping == nil {
		return client.AddWatch(change, "")
	}
	return client.AddWatch(change, standin.ScriptsIn(in.dir).For(client.Watch.WayIn))
}

// planWatch adds the stand-in to the guide's changes. A client that cannot have it goes without.
func (in *installer) planWatch(client install.Client, changes []install.Change) []install.Change {
	if !in.watch || client.WatchFile() == "" {
		return changes
	}
	change, err := install.Unchanged(client.WatchFile())
	at := slices.IndexFunc(changes, func(c install.Change) bool { return c.Path == client.WatchFile() })
	if at >= 0 {
		change = changes[at]
	}
	if err == nil {
		change, err = in.withWatch(client, change)
	}
	switch {
	case err != nil:
		slog.Warn(fmt.Sprintf("the shell of %s stays unwatched: %s: %v", client.Name, change.Path, err), logging.Once)
	case at >= 0:
		changes[at] = change
	case !change.IsEmpty():
		changes = append(changes, change)
	}
	return changes
}

// writeScripts comes before any client is told of them.
func (in *installer) writeScripts() error {
	if !in.watch || in.dryRun {
		return nil
	}
	return standin.ScriptsIn(in.dir).Write(in.wrapping.Binary)
}

// changeHook changes one client's hook, and its stand-in if that is to come or go.
func (in *installer) changeHook(client install.Client, planner install.Planner, hookFile string) error {
	changesWatch := client.WatchFile() != "" && (in.watch || in.wrapping == nil)
	sharesFile := client.Watch.Place == client.Hooks.Place
	change, err := install.Unchanged(hookFile)
	// The stand-in goes before the hook and comes after it, since the hook's file comes and goes with the hook.
	if err == nil && changesWatch && sharesFile && in.wrapping == nil {
		change, err = in.withWatch(client, change)
	}
	if err == nil {
		change, err = planner.AddHook(change)
	}
	if err == nil && changesWatch && sharesFile && in.wrapping != nil {
		change, err = in.withWatch(client, change)
	}
	if err != nil || !change.IsEmpty() || in.wrapping != nil {
		if err := in.showAndApply(change, err); err != nil {
			return err
		}
	}
	if !changesWatch || sharesFile {
		return nil
	}
	if change, err = install.Unchanged(client.WatchFile()); err == nil {
		change, err = in.withWatch(client, change)
	}
	if err != nil || !change.IsEmpty() {
		return in.showAndApply(change, err)
	}
	return nil
}

// tryWatcher starts it from this binary, since a dry run makes no copy for the clients.
func tryWatcher(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	return standin.Try(ctx, self)
}
