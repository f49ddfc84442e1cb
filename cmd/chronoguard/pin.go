package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/mcp/pin"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

func (a *app) pinCommand() *cobra.Command {
	var o serverOptions
	cmd := &cobra.Command{
		Use:     "pin FILE -- SERVER…",
		Short:   "Write a server's tool definitions to a lock file, for guard --pin",
		Example: "  chronoguard pin memory.lock.json -- npx -y @modelcontextprotocol/server-memory",
		RunE: a.withHome(func(cmd *cobra.Command, h *home.Home, args []string) error {
			if len(args) == 0 || cmd.ArgsLenAtDash() == 0 || cmd.ArgsLenAtDash() > 1 {
				return usagef("name one lock file, and then the server: chronoguard pin FILE -- SERVER")
			}
			name, catalog, err := o.listTools(cmd.Context(), h, cmd.Flags(), args[1:])
			if err != nil {
				return err
			}
			earlier, _ := pin.Read(args[0]) // Write does not replace a file that is something else
			if err := pin.Of(name, catalog).Write(args[0]); err != nil {
				return err
			}
			fmt.Printf("Pinned %s in %s. Review it, then guard with --pin %[2]s.\n", plain.Count(len(catalog.Tools), "tool"), args[0])
			var changed []string
			for _, tool := range catalog.Tools {
				if _, _, differs := earlier.Changed(tool); differs {
					changed = append(changed, tool.Name)
				}
			}
			if changed != nil {
				fmt.Println("New or changed since the last pin:", plain.Line(strings.Join(changed, ", ")))
			}
			return nil
		}),
	}
	o.flags(cmd.Flags())
	return cmd
}
