package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chronoguard/chronoguard/internal/clients"
)

// This file keeps an agent from running the commands that only a person may run.
// It stops accidents and helpful scripts. A program that means to can unset a variable.

// personsCommands decide a request or loosen a guard, and personsFlags make an undo take what may be a person's work.
var (
	personsCommands = []string{"approve", "deny", "web", "install", "uninstall", "pin", "prune", "trust", "saga resume"}
	personsFlags    = []string{"force", "include"}
)

// refuseUnderAgent returns an error if a command is for a person, and runs in an agent's session.
func refuseUnderAgent(cmd *cobra.Command) error {
	typed := whatNeedsAPerson(cmd)
	if typed == "" {
		return nil
	}
	for _, client := range clients.All {
		if client.Mark != "" && os.Getenv(client.Mark) != "" {
			return fmt.Errorf("`chronoguard %s` is for a person, and this runs under %s (%s is set). Run it in a terminal of your own, outside the agent's session",
				typed, client.Title, client.Mark)
		}
	}
	return nil
}

// whatNeedsAPerson returns the command, with any flag that makes it a person's, or "".
func whatNeedsAPerson(cmd *cobra.Command) string {
	name := strings.TrimPrefix(cmd.CommandPath(), cmd.Root().Name()+" ")
	isOn := func(name string) bool {
		flag := cmd.Flags().Lookup(name)
		return flag != nil && flag.Changed && flag.Value.String() != "false"
	}
	if isOn("dry-run") {
		return ""
	}
	if slices.Contains(personsCommands, name) {
		return name
	}
	if at := slices.IndexFunc(personsFlags, isOn); at >= 0 && slices.Contains([]string{"undo", "redo", "restore"}, name) {
		return name + " --" + personsFlags[at]
	}
	return ""
}

// isForAgents reports whether a command line is one that an agent may run.
func isForAgents(words []string) bool {
	cmd, rest, err := new(app).root().Find(words)
	return err == nil && cmd.ParseFlags(rest) == nil && whatNeedsAPerson(cmd) == ""
}

// withoutAgentMarks returns the environment for a command that talks to a person on the guard's behalf.
func withoutAgentMarks() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return name != "" && slices.ContainsFunc(clients.All, func(client clients.Client) bool { return client.Mark == name })
	})
}
