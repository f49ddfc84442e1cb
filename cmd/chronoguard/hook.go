package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/approval/slack"
	"github.com/chronoguard/chronoguard/internal/approval/terminal"
	"github.com/chronoguard/chronoguard/internal/front/hook"
	"github.com/chronoguard/chronoguard/internal/install"
	"github.com/chronoguard/chronoguard/internal/store"
)

// blocks is the exit status by which every client is told not to run a tool, where no answer can say so.
const blocks = exitStatus(2)

func (a *app) hookCommand() *cobra.Command {
	var o guardOptions
	cmd := &cobra.Command{
		Use:   "hook CLIENT [flags]",
		Short: "Guard a client's own shell and editor; the client runs this for each event",
		Long: `Guard a client's own shell and editor. The client runs this before and after each
of its tools, with the event on stdin. "chronoguard install CLIENT --hooks" sets that up.

CLIENT is one of ` + strings.Join(hook.Names(), ", ") + `.`,
		Args:        oneArg,
		ValidArgs:   hook.Names(),
		Annotations: alone, // a broken config has to block a tool, and nothing else
		PreRun:      interruptible,
	}
	cmd.Flags().SortFlags = false
	o.someFlags(cmd.Flags(), ownToolFlags)
	cmd.SetFlagErrorFunc(refuseHookFlag)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, err := hook.Find(args[0])
		if err != nil {
			return usage(err)
		}
		if terminal.Interactive() {
			return usagef("a client runs this with an event on stdin; set it up with `chronoguard install %s --hooks`", client.Name)
		}
		event, err := hook.ReadEvent(os.Stdin)
		if err != nil {
			return usage(err)
		}
		reply := hook.NewReply(os.Stdout, client.Sender(event), event)
		if reply.End(a.runHook(cmd, &o, reply)) != nil {
			return blocks
		}
		return nil
	}
	return cmd
}

// refuseHookFlag says how to mend a hook's command line. It blocks a tool or a prompt, and never the end of a turn.
func refuseHookFlag(_ *cobra.Command, fault error) error {
	slog.Error(fmt.Sprintf("the hook cannot start: %v. Run `chronoguard install CLIENT --hooks` again, which leaves out the flags that only a server's guard takes", fault))
	if terminal.Interactive() {
		return blocks
	}
	if event, err := hook.ReadEvent(os.Stdin); err == nil && event.Kind != hook.Before && event.Kind != hook.TurnStart {
		return exitStatus(1)
	}
	return blocks
}

// answerMargin is how long before the client's own limit a hook gives up, and twice that is left for a snapshot after a hold.
const answerMargin = 3 * time.Second

func (a *app) runHook(cmd *cobra.Command, o *guardOptions, reply *hook.Reply) error {
	client, event := reply.Client, reply.Event
	tooLate := time.AfterFunc(client.Limit-answerMargin/3, func() {
		if reply.End(errors.New("it has not ended in time")) != nil {
			os.Exit(int(blocks))
		}
		os.Exit(0)
	})
	defer tooLate.Stop()
	// The process is short, so it collects garbage only to stay small on a large folder.
	debug.SetGCPercent(2000)
	debug.SetMemoryLimit(140 << 20)
	if err := a.configure(cmd.Flags()); err != nil {
		return err
	}
	o.agent = cmp.Or(o.agent, client.Name)
	g, chat, err := a.buildForOwnTools(o)
	if err != nil {
		return err
	}
	g.Home.Audit.LeaveNotesUnsigned()
	g.Asking.Hold = min(g.Asking.Hold, client.Limit-3*answerMargin)
	g.Asking.IsHeadless = func() bool { return client.IsHeadless(event) }
	if slices.Contains(g.Asking.Via, store.TTY) && event.Kind == hook.Before {
		g.Asking.Prompt = a.ttyPrompt()
	}

	outOfTime := approval.Refusal{Decision: approval.Refused, Reason: "the guard ran out of time, as it may on the first snapshot of a large folder. Try again"}
	ctx, cancel := context.WithTimeoutCause(cmd.Context(), client.Limit-answerMargin, outOfTime)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer cancel()
	if chat != nil {
		g.Asking.OnHold = sync.OnceFunc(func() { helpers.Go(func() { slack.Run(ctx, chat, g.Home) }) })
	}
	h := hook.Hook{Config: g, Client: client, Storage: folderStorageOf(g.Home), Folder: o.folder, Label: o.label, Out: reply}
	h.Databases = o.ownDatabases(cmd, g.Home)
	h.TakeImages = takeImagesInBackground
	h.AsksInDialog = client.HasDialog() && o.takesChannel(store.Client)
	h.IsGuarded = func(e hook.Event) bool { return install.IsGuarded(client.Name, e.Tool, e.ServerCommand) }
	return h.Handle(ctx, event)
}
