package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// acceptChronoMCPCommands makes the command lines of ChronoMCP work, or fail with the name of what we have instead.
func (a *app) acceptChronoMCPCommands(root *cobra.Command) {
	verify := a.verifyCommand()
	verify.Hidden = true
	root.AddCommand(verify)

	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		unknown, ok := errors.AsType[*pflag.NotExistError](err)
		if !ok || cmd.Name() != "guard" || !strings.Contains(unknown.GetSpecifiedName(), "remote") {
			return err
		}
		return fmt.Errorf("%w\nthere is no control plane: for a team's approvals use --store and Slack, "+
			"and for their deadline --approval-timeout. A remote MCP server is --http URL", err)
	})
}
