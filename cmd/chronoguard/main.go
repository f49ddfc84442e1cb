// Command chronoguard stands between an MCP client and an MCP server. It holds
// writes for approval, rolls them back and keeps an audit log.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/chronoguard/chronoguard/internal/approval/terminal/quietstart"
	"github.com/chronoguard/chronoguard/internal/front/standin"
	"github.com/chronoguard/chronoguard/internal/sys/logging"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

func main() {
	quietstart.Done()
	slog.SetDefault(logging.New(os.Stderr, nil))
	if standin.IsOneOf(os.Args[1:]) { // a shell's words are not ours to parse
		os.Exit(standin.Main(os.Args[1:], isForAgents))
	}
	os.Exit(run())
}

// interruptible is the PreRun of a command that has something to put in order
// when it is interrupted. A second signal ends the process at once.
func interruptible(cmd *cobra.Command, _ []string) {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	cmd.SetContext(ctx)
}

func run() int {
	a := &app{}
	cmd, err := a.root().ExecuteC()
	a.close()
	if status := exitStatus(0); err == nil || errors.As(err, &status) {
		return int(status)
	}
	for line := range strings.Lines(err.Error()) {
		if line = strings.TrimSpace(line); line != "" {
			slog.Error(line)
		}
	}
	if !a.started {
		slog.Info(fmt.Sprintf("see `%s --help`", cmd.CommandPath()))
	}
	if !a.started || errors.As(err, &usageError{}) {
		return 2
	}
	return 1
}

func (a *app) root() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "chronoguard",
		Short: "The undo button for AI agents",
		Example: `  chronoguard demo                                   the whole story, in a scratch folder
  chronoguard install                                find your clients, and guard them
  chronoguard guard --mode gate --saga -- SERVER     guard one server
  chronoguard approve                                decide held calls
  chronoguard status                                 this project at a glance
  chronoguard undo                                   take back the last turn`,
		Version:           version(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: a.start,
	}
	a.stateFlags(root.PersistentFlags())
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Guard", []*cobra.Command{a.guardCommand(), a.hookCommand(), a.acpCommand(), demoCommand(), demoServerCommand(), a.imageCommand()}},
		{"Approve", []*cobra.Command{a.approveCommand(), a.webCommand(), a.approvalsCommand(), a.denyCommand(), a.grantsCommand(), a.trustCommand()}},
		{"Undo and look back", []*cobra.Command{a.statusCommand(), a.logCommand(), a.diffCommand(), a.undoCommand(), a.restoreCommand(), a.redoCommand(), a.sagaCommand(), a.auditCommand()}},
		{"Messages", []*cobra.Command{a.sendCommand(), a.messagesCommand()}},
		{"Examine a server", []*cobra.Command{a.inspectCommand(), a.profileCommand(), a.classifyCommand(), a.pinCommand()}},
		{"Set up", []*cobra.Command{a.installCommand(), a.uninstallCommand(), a.loginCommand(), a.doctorCommand(), a.pruneCommand(), versionCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title + ":"})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	a.acceptChronoMCPCommands(root)
	return root
}

// parent makes a command that only has subcommands.
func parent(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(commands...)
	return cmd
}

func oneArg(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return errors.New("the form is: " + cmd.UseLine())
	}
	return nil
}

// An exitStatus ends a command that has said all there is to say.
type exitStatus int

func (e exitStatus) Error() string { return fmt.Sprint("exit status ", int(e)) }

// A usageError is a fault in what was typed or configured.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func usage(err error) error {
	if err == nil {
		return nil
	}
	return usageError{err}
}

func printJSON[T any](v T) { fmt.Println(rawjson.Encode(v)) }

func jsonFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("json", false, "print one JSON object a line")
}
