package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/approval/terminal"
	"github.com/chronoguard/chronoguard/internal/install"
	"github.com/chronoguard/chronoguard/internal/target/database/engines"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// guide is install without a client. It asks about each thing that it would do.
func (in *installer) guide(cmd *cobra.Command) error {
	ctx := cmd.Context()
	found := slices.DeleteFunc(install.All(), func(c install.Client) bool { return !c.IsPresent() })
	if len(found) == 0 {
		return errors.New("no client was found; it knows " + strings.Join(install.Names(), ", ") +
			". Name one with its --file, or put `chronoguard guard --` before a server's command yourself")
	}
	guards := in.showFound(found)
	if !in.yes && !in.dryRun && !terminal.Interactive() {
		return usagef("nothing was changed, for there is no terminal to ask at; add --yes, or --dry-run to see the diff")
	}
	if err := in.chooseMode(ctx, guards); err != nil {
		return err
	}

	if err := in.chooseHooks(ctx, found); err != nil {
		return err
	}
	if err := in.chooseWatch(ctx, found); err != nil {
		return err
	}
	if err := in.chooseStatusLine(ctx, found); err != nil {
		return err
	}
	if err := in.chooseImages(ctx); err != nil {
		return err
	}
	if err := in.chooseDatabases(ctx, found); err != nil {
		return err
	}

	changes, faults := in.planAll(found)
	for _, c := range changes {
		fmt.Println()
		printChange(c)
	}
	fmt.Println()
	if in.dryRun {
		fmt.Println("This was a dry run; nothing was written.")
		return faults
	}
	if err := in.applyAll(ctx, changes); err != nil {
		return err
	}
	for _, client := range found {
		if in.hooks {
			in.sayHowToTrust(client)
		}
	}
	fmt.Println()
	err := in.runDoctor(cmd, false)
	if errors.Is(err, exitStatus(1)) { // what is left to do has been said, and is no failure of this command
		err = nil
	}
	fmt.Println()
	terminal.Say("Claude Code asks in its own dialog. With another client, a held call waits for you in `chronoguard approve`. " +
		"In a project, `chronoguard status` shows what agents have done, and `chronoguard undo`, or /cg-undo in the chat, takes it back.")
	return cmp.Or(faults, err)
}

// showFound lists each client's servers, and returns how many of them have a guard already.
func (in *installer) showFound(found []install.Client) (guards int) {
	for _, client := range found {
		fmt.Println(client.Name)
		planner := in.planner(client, in.wrapping)
		for _, path := range client.Files() {
			change, _ := planner.Plan(path) // planAll reports a fault
			guarded, _, _ := planner.Survey(path)
			guards += len(guarded)
			fmt.Println(" ", terminal.Paint(approval.Quiet, plain.Line(path)))
			for _, entry := range guarded {
				change.Servers = slices.DeleteFunc(change.Servers, func(name string) bool { return name == entry.Name })
				printFound(approval.Good, entry.Name, "has a guard")
			}
			for _, name := range change.Servers {
				printFound(approval.Good, name, "would get a guard")
			}
			for _, f := range change.Unguarded {
				printFound(approval.Danger, f.Server, "stays unguarded: "+f.Why)
			}
		}
	}
	fmt.Println()
	return guards
}

func printFound(tone approval.Tone, server, remark string) {
	fmt.Printf("    %-20s %s\n", plain.Line(server), terminal.Paint(tone, plain.Line(remark)))
}

// agrees asks a question whose recommended answer is yes.
func (in *installer) agrees(ctx context.Context, question string) (bool, error) {
	if in.yes || in.dryRun {
		return true, nil
	}
	return terminal.Recommend(ctx, question)
}

func (in *installer) chooseMode(ctx context.Context, existingGuards int) error {
	if _, given := install.FlagValue(in.wrapping.Flags, "--mode"); given || in.config.Has("mode") {
		return nil
	}
	terminal.Say("The mode auto is recommended. A write that can be undone then runs unasked; destructive SQL and the rest wait for you. " +
		"In the mode gate, every write waits.")
	if len(in.wrapping.Flags) == 0 && existingGuards > 0 {
		terminal.Say("A server that has a guard already keeps its mode. To change those too, run `chronoguard install -- --mode auto`.")
	}
	auto, err := in.agrees(ctx, "Use the mode auto?")
	switch {
	case !auto:
	case len(in.wrapping.Flags) > 0:
		in.wrapping.Flags = append([]string{"--mode", "auto"}, in.wrapping.Flags...)
	default:
		in.wrapping.Defaults = []string{"--mode", "auto"}
	}
	return err
}

func (in *installer) chooseHooks(ctx context.Context, found []install.Client) (err error) {
	if in.hooks || !slices.ContainsFunc(found, func(c install.Client) bool { return c.HookFile() != "" }) {
		return nil
	}
	terminal.Say("Agents make most writes with their own shell and editor. A hook sees those, and can undo what they do to the project.")
	in.hooks, err = in.agrees(ctx, "Install the hooks?")
	return err
}

func (in *installer) chooseStatusLine(ctx context.Context, found []install.Client) (err error) {
	if in.hooks && !in.wrapping.StatusLine && slices.ContainsFunc(found, install.Client.LacksStatusLine) {
		in.wrapping.StatusLine, err = in.agrees(ctx, "Show what waits and what can be undone in Claude Code's status line?")
	}
	return err
}

// chooseDatabases offers --database auto for the servers whose entries name a database.
func (in *installer) chooseDatabases(ctx context.Context, found []install.Client) error {
	var servers []string
	in.wrapping.More = func(entry install.Entry) []string {
		if !in.needsDatabase(entry) {
			return nil
		}
		servers = append(servers, entry.Name)
		return []string{"--database", "auto"}
	}
	_, _ = in.planAll(found) // only to learn which there are
	if servers == nil {
		return nil
	}
	terminal.Say(whyConnect(servers))
	yes, err := in.agrees(ctx, "Let the guards connect?")
	if !yes {
		in.wrapping.More = nil
	}
	return err
}

// needsDatabase reports whether an entry names a database that its guard would not connect to.
func (in *installer) needsDatabase(entry install.Entry) bool {
	_, hasFlag := install.FlagValue(slices.Concat(entry.Flags, in.wrapping.Flags), "--database")
	return !hasFlag && !in.config.Has("database") && len(engines.All.Find(entry.Command, entry.Env, "")) == 1
}

func whyConnect(servers []string) string {
	return "To undo the SQL of " + plain.Line(strings.Join(servers, ", ")) + ", a guard needs a connection of its own to the same database."
}

// planAll goes on past a file that it cannot edit.
func (in *installer) planAll(found []install.Client) (changes []install.Change, faults error) {
	add := func(change install.Change, err error) {
		if err != nil {
			faults = errors.Join(faults, leftAlone(change, err))
		} else if !change.IsEmpty() {
			changes = append(changes, change)
		}
	}
	for _, client := range found {
		planner := in.planner(client, in.wrapping)
		for _, path := range client.Files() {
			add(planner.Plan(path))
		}
		if !in.hooks || client.HookFile() == "" {
			continue
		}
		// Some clients have servers and hooks in one file.
		if at := slices.IndexFunc(changes, func(c install.Change) bool { return c.Path == client.HookFile() }); at >= 0 {
			earlier := changes[at]
			changes = slices.Delete(changes, at, at+1)
			add(planner.AddHook(earlier))
		} else {
			add(planner.PlanHook(client.HookFile()))
		}
		add(planner.PlanCommand(client.HookFile()))
		changes = in.planWatch(client, changes)
	}
	return changes, faults
}

func (in *installer) applyAll(ctx context.Context, changes []install.Change) error {
	if len(changes) == 0 {
		fmt.Println("There is nothing to change.")
		return in.writeScripts() // they may name a program that has moved
	}
	yes, err := in.agrees(ctx, "Change "+plain.Count(len(changes), "file")+"? `chronoguard uninstall CLIENT` takes it back.")
	if !yes {
		fmt.Println("Nothing was changed.")
		return cmp.Or[error](err, exitStatus(1))
	}
	if err := in.writeScripts(); err != nil {
		return err
	}
	for _, c := range changes {
		if err := in.apply(c); err != nil {
			return err
		}
	}
	return nil
}
