package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chronoguard/chronoguard/internal/approval/hold"
	"github.com/chronoguard/chronoguard/internal/approval/slack"
	"github.com/chronoguard/chronoguard/internal/auditlog/checkpoints"
	"github.com/chronoguard/chronoguard/internal/config"
	"github.com/chronoguard/chronoguard/internal/front/mcp"
	"github.com/chronoguard/chronoguard/internal/front/mcp/listen"
	"github.com/chronoguard/chronoguard/internal/mailbox"
	"github.com/chronoguard/chronoguard/internal/mailbox/coral"
	"github.com/chronoguard/chronoguard/internal/mcp/pin"
	"github.com/chronoguard/chronoguard/internal/pipeline"
	"github.com/chronoguard/chronoguard/internal/policy"
	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/files"
)

type guardOptions struct {
	asking                  hold.Settings
	sagas                   pipeline.SagaSettings
	label, name, env, agent string
	agentTools              bool
	server                  serverOptions
	listen                  listen.Options
	mode                    policy.Mode
	via, allowed            config.List
	pin, coral, tokenFile   string
	folder                  string
}

// policyFlags are those that decide whether a call is held.
func (o *guardOptions) policyFlags(flags *pflag.FlagSet) {
	s := settings{flags}
	s.add("mode", config.OneOf(&o.mode, policy.Gate, policy.Block, policy.Log, policy.Auto),
		"gate holds every write; block denies destructive calls; log passes all; auto holds what cannot be undone")
	s.text("env", &o.env, "the environment's `NAME`; production is flagged on every card")
}

func (o *guardOptions) flags(flags *pflag.FlagSet) {
	s := settings{flags}
	o.policyFlags(flags)
	s.text("name", &o.name, "the `NAME` of the server's entry in the client's config, for cards and the log")
	s.text("label", &o.label, "a `NAME` that replaces the server's own, in output and in rules")
	o.server.trustFlags(flags)
	s.add("folder", &config.Path{Into: &o.folder}, "undo writes from snapshots of the folder `DIR`")
	s.add("pin", &config.Path{Into: &o.pin}, "hold any tool that is not as `FILE` pins it")

	s.add("hold", config.NewDuration(&o.asking.Hold, 50*time.Second), "how long a call waits for a decision before the agent is told to retry")
	s.add("approval-timeout", config.NewDuration(&o.asking.Timeout, 15*time.Minute), "how long a request stays open")
	s.add("approve-via", &o.via, "of terminal, web, slack, client and tty (default all but tty that are available)")
	s.add("on-no-tty", config.OneOf(&o.asking.OnNobody, hold.Auto, hold.Wait, hold.Deny, hold.Allow),
		"when no channel has anyone to ask; auto waits unless the client is known to be headless")
	o.asking.Notify = true
	s.add("notify", (*config.Bool)(&o.asking.Notify), "show a desktop notification when a call waits and no inbox is open")

	s.add("saga", (*config.Bool)(&o.sagas.Automatic), "roll back when a write fails")
	s.add("saga-idle", config.NewDuration(&o.sagas.Idle, 5*time.Minute), "commit a saga after this long without a call")
	s.text("saga-group", &o.sagas.Group, "share one saga with the guards of this `NAME` that have the same parent process")
	s.add("on-failure", config.OneOf(&o.sagas.OnFailure, pipeline.RollBackOnFailure, pipeline.AskOnFailure, pipeline.KeepOnFailure),
		"with --saga, when a write fails")
	s.add("after-rollback", config.OneOf(&o.sagas.AfterRollback, pipeline.ContinueAfterRollback, pipeline.PauseAfterRollback),
		"pause refuses writes until 'chronoguard saga resume'")
	s.add("on-interrupt", config.OneOf(&o.sagas.OnInterrupt, pipeline.KeepOnInterrupt, pipeline.RollBackOnInterrupt),
		"on SIGINT or SIGTERM, which clients also send after a good run")

	s.text("agent", &o.agent, "deliver the messages for the agent of this `NAME` on its tool results")
	s.add("agent-tools", (*config.Bool)(&o.agentTools), "give the agent chronoguard_send and chronoguard_messages")
	s.text("coral", &o.coral, "put the agent's mentions at this Coral `URL` in its mailbox")

	o.server.flags(flags)
	s.text("listen", &o.listen.Address, "serve Streamable HTTP at /mcp on `ADDR`, in place of stdio")
	s.text("listen-token", &o.listen.Token, "the bearer `TOKEN` that clients must send; better set as CHRONOGUARD_LISTEN_TOKEN")
	s.add("listen-token-file", &config.Path{Into: &o.tokenFile}, "a file that holds that token")
	s.add("listen-allow", &o.allowed, "host names and origins to accept besides loopback")
	s.add("max-sessions", config.NewCount(&o.listen.MaxSessions, 128), "with --listen, how many sessions may be open")
	s.add("session-idle", config.NewDuration(&o.listen.SessionIdle, 30*time.Minute), "with --listen, end a session after this long without a request")
}

func (a *app) guardCommand() *cobra.Command {
	var o guardOptions
	cmd := &cobra.Command{
		Use:   "guard [flags] -- SERVER…",
		Short: "Stand between an MCP client and a server",
		Long: `Stand between an MCP client and a server.

Each flag can also be set as CHRONOGUARD_<FLAG> in the environment, or under its
name in config.yaml in the state folder ($CHRONOGUARD_HOME, or ~/.chronoguard).`,
		Example: `  chronoguard guard --mode gate --saga -- npx -y @modelcontextprotocol/server-filesystem ~/work
  chronoguard guard --http https://mcp.example.com/mcp --header 'Authorization: Bearer ${API_TOKEN}'
  chronoguard guard --listen 127.0.0.1:8931 -- ./server`,
		PreRun: interruptible,
		RunE: func(cmd *cobra.Command, args []string) error {
			g, chat, err := o.build(a.config)
			if err != nil {
				return usage(err)
			}
			if g.Spec, err = o.server.spec(cmd.Flags(), args); err != nil {
				return err
			}
			if o.folder != "" && g.Spec.URL != "" && cmd.Flags().Changed("folder") {
				return usagef("--folder is for a server on this machine; leave it out with --http")
			}
			if g.Home, err = a.home(); err != nil {
				return err
			}
			g.Project = project.Here()
			if o.folder != "" {
				g.Project = project.Of(o.folder)
			}
			g.GuardFiles = a.guardFiles()
			g.Kinds = o.server.kinds(g.Home)
			g.Fallbacks = o.ownTargets(g.Home)
			g.Storage = folderStorageOf(g.Home)
			closeDatabase, err := o.server.addDatabase(g)
			if err != nil {
				return err
			}
			defer closeDatabase()
			g.Policy.Rules = a.watchRules(g.Home, g.Policy.Current())
			if slices.Contains(g.Asking.Via, store.TTY) {
				g.Asking.Prompt = a.ttyPrompt()
			}
			return o.serve(cmd.Context(), g, chat)
		},
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().SetInterspersed(false) // one client's set-up command drops the --
	o.flags(cmd.Flags())
	return cmd
}

// build checks the settings, and makes of them a guard that lacks only its server and state folder.
func (o *guardOptions) build(file *config.File) (g *mcp.Guard, chat *slack.Config, err error) {
	g = &mcp.Guard{Label: o.label, Name: o.name, AgentTools: o.agentTools, MaxLine: o.server.maxLine, Stderr: os.Stderr}
	g.Config = pipeline.Config{
		Policy: policy.Policy{Mode: o.mode}, Asking: o.asking, Sagas: o.sagas, Env: o.env, Untrusted: o.server.untrusted,
	}
	rules, rulesErr := readRules(file)
	g.Policy.Rules = func() []policy.Rule { return rules }

	// Every setting is checked, so that one start shows all that is wrong.
	var profileErr, channelsErr, pinErr, agentErr, folderErr error
	g.Profile, profileErr = o.server.chooseProfile()
	g.Asking.Via, chat, channelsErr = o.channels(file)
	if o.pin != "" {
		g.Pins, pinErr = pin.Read(o.pin)
	}
	listenErr := o.completeListen()
	g.Agent, agentErr = o.agentName()
	o.folder, folderErr = realFolder(o.folder)
	databaseErr := o.server.checkDatabases()
	return g, chat, errors.Join(rulesErr, profileErr, channelsErr, pinErr, listenErr, agentErr, folderErr, databaseErr)
}

// completeListen fills in the options of --listen that come from other flags.
func (o *guardOptions) completeListen() (err error) {
	if o.tokenFile != "" {
		o.listen.Token, err = files.ReadText(o.tokenFile)
	}
	o.listen.Token = strings.TrimSpace(o.listen.Token)
	o.listen.Allowed = strings.Fields(strings.ReplaceAll(o.allowed.String(), ",", " "))
	return err
}

// agentName returns whose mailbox the guard serves, or "" if it serves none.
func (o *guardOptions) agentName() (string, error) {
	switch {
	case o.coral != "" && !isWebAddress(o.coral):
		return "", errors.New("--coral takes the agent's MCP address, which starts with http:// or https://")
	case o.agent != "":
		return mailbox.Name(o.agent)
	case o.agentTools || o.coral != "":
		return "", errors.New("--agent-tools and --coral need --agent NAME, to know whose mailbox this is")
	}
	return "", nil
}

// buildForOwnTools returns the pipeline's settings for a front that guards an agent's own tools.
// It has no MCP client to show a form, and no server whose word could be doubted.
func (a *app) buildForOwnTools(o *guardOptions) (pipeline.Config, *slack.Config, error) {
	g, chat, err := o.build(a.config)
	if err != nil {
		return pipeline.Config{}, nil, usage(err)
	}
	if g.Home, err = a.home(); err != nil {
		return pipeline.Config{}, nil, err
	}
	g.Kinds = o.server.kinds(g.Home)
	g.GuardFiles = a.guardFiles()
	g.Untrusted = false
	g.Asking.Via = slices.DeleteFunc(g.Asking.Via, func(via store.Channel) bool { return via == store.Client })
	if len(g.Asking.Via) == 0 {
		return pipeline.Config{}, nil, usagef("--approve-via client is not enough here, since not every client or session can ask; name terminal, web, slack or tty too")
	}
	return g.Config, chat, nil
}

// takesChannel reports whether --approve-via leaves in a channel that is on by default.
func (o *guardOptions) takesChannel(channel store.Channel) bool {
	names, _ := policy.ParseChannels(o.via.String(), store.ChannelNames) // build has checked them
	return len(o.via) == 0 || slices.Contains(names, string(channel))
}

func (o *guardOptions) channels(file *config.File) (via []store.Channel, chat *slack.Config, err error) {
	via = []store.Channel{store.Terminal, store.Slack, store.Client, store.Web}
	if len(o.via) > 0 {
		names, err := policy.ParseChannels(o.via.String(), store.ChannelNames)
		if err != nil {
			return nil, nil, errors.New("--approve-via: " + err.Error())
		}
		via = store.ChannelsNamed(names)
	}
	if slices.Contains(via, store.Slack) {
		if chat, err = readSlack(file); err == nil && chat == nil && len(o.via) > 0 {
			err = errors.New("--approve-via names slack, but " + file.Path + " has no slack section")
		}
	}
	if chat == nil {
		via = slices.DeleteFunc(via, func(channel store.Channel) bool { return channel == store.Slack })
	}
	return via, chat, err
}

func (o *guardOptions) serve(interrupt context.Context, g *mcp.Guard, chat *slack.Config) error {
	// A client that has closed our output must not end us before we have ended the server.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	g.OnHeavyCall = tightenHeap().MakeRoom
	ctx, stop := context.WithCancel(context.WithoutCancel(interrupt))
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer stop()
	if chat != nil {
		helpers.Go(func() { slack.Run(ctx, chat, g.Home) })
	}
	if chat != nil || g.Home.Store.Shared() {
		helpers.Go(func() { checkpoints.Publish(ctx, g.Home) })
	}
	if o.coral != "" {
		go coral.Watch(ctx, g.Home, g.Agent, o.coral) // its handshake can take a minute, and it owes nothing at the end
	}
	if o.listen.Address != "" {
		err := listen.Serve(interrupt, g, o.listen)
		if errors.As(err, new(listen.AddressError)) {
			return usage(err)
		}
		return err
	}
	status, err := g.ServeStdio(interrupt, os.Stdin, os.Stdout)
	if err != nil {
		return err
	}
	return exitStatus(status)
}
