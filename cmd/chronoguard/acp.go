package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chronoguard/chronoguard/internal/approval/slack"
	"github.com/chronoguard/chronoguard/internal/approval/terminal"
	"github.com/chronoguard/chronoguard/internal/config"
	"github.com/chronoguard/chronoguard/internal/front/acp"
	"github.com/chronoguard/chronoguard/internal/sys/proctree"
)

func (a *app) acpCommand() *cobra.Command {
	var o guardOptions
	var silence time.Duration
	cmd := &cobra.Command{
		Use:   "acp [flags] -- AGENT…",
		Short: "Stand between an editor and an agent that speak ACP",
		Long: `Stand between an editor and an agent that speak the Agent Client Protocol.

Each turn can be undone, the session's MCP servers get guards, and an agent that
dies is started again. Most agents write without asking; only hooks can hold that.`,
		Example: "  chronoguard acp --mode auto -- gemini --acp",
		PreRun:  interruptible,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return usagef("give the agent's command after --")
			}
			if terminal.Interactive() {
				return runInTerminal(args)
			}
			g, chat, err := a.buildForOwnTools(&o)
			if err != nil {
				return err
			}
			g.Policy.Rules = a.watchRules(g.Home, g.Policy.Current())
			relay := &acp.Relay{Config: g, Command: args, Label: o.label, Storage: folderStorageOf(g.Home), Folder: o.folder}
			relay.Databases = o.ownDatabases(cmd, g.Home)
			relay.Silence, relay.MaxLine = silence, o.server.maxLine
			if relay.Guard, err = a.guardOfServers(cmd.Flags()); err != nil {
				return err
			}

			// An editor that has closed our output must not end us before we have ended the agent.
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
			ctx, stop := context.WithCancel(cmd.Context())
			defer stop()
			if chat != nil {
				go slack.Run(ctx, chat, g.Home)
			}
			return relay.Serve(ctx, os.Stdin, os.Stdout)
		},
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().SetInterspersed(false)
	cmd.Flags().Var(config.NewDuration(&silence, 30*time.Minute), "silence", "end an agent that owes an answer and sends nothing for this long; 0 never does")
	o.someFlags(cmd.Flags(), slices.Concat(ownToolFlags, passedOnFlags, []string{"max-line-bytes"}))
	return cmd
}

// runInTerminal gives the agent the terminal, and ends as it does. An editor starts the same command there for a login.
// See https://agentclientprotocol.com/protocol/authentication#terminal-authentication
func runInTerminal(command []string) error {
	terminal.Say("No editor is at the other end, so the agent runs without a guard, as it does for a login.")
	agent := exec.Command(command[0], command[1:]...)
	agent.Stdin, agent.Stdout, agent.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := agent.Run(); agent.ProcessState == nil {
		return fmt.Errorf("cannot start the agent %q: %w; check the command after --, or give its full path", command[0], err)
	}
	return exitStatus(proctree.ExitStatus(agent.ProcessState))
}

// passedOnFlags go to the guards of a session's servers too. --agent does not, since messages wait for the next prompt.
var passedOnFlags = strings.Fields(`mode env hold approval-timeout approve-via on-no-tty notify untrusted-server
	saga saga-idle saga-group on-failure after-rollback database`)

func (a *app) guardOfServers(flags *pflag.FlagSet) (guard acp.Guard, err error) {
	guard.Env = []acp.Variable{{Name: "CHRONOGUARD_HOME", Value: a.dir}}
	if a.storeURL != "" {
		guard.Env = append(guard.Env, acp.Variable{Name: "CHRONOGUARD_STORE", Value: a.storeURL})
	}
	if a.configPath != "" {
		guard.Env = append(guard.Env, acp.Variable{Name: "CHRONOGUARD_CONFIG", Value: a.config.Path})
	}
	for _, name := range passedOnFlags {
		// A value may hold a password, so none enters a command line.
		if flag := flags.Lookup(name); flag.Value.String() != flag.DefValue || flag.Changed {
			variable := "CHRONOGUARD_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
			guard.Env = append(guard.Env, acp.Variable{Name: variable, Value: asVariable(flag.Value)})
		}
	}
	guard.Program, err = os.Executable()
	return guard, err
}

// asVariable returns a flag's value as the environment has it, where each of several stands on a line.
func asVariable(value pflag.Value) string {
	if list, isList := value.(*config.List); isList {
		return strings.Join(*list, "\n")
	}
	return value.String()
}
