package main

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/config"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/mailbox"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

func (a *app) sendCommand() *cobra.Command {
	var to config.List
	var from string
	cmd := &cobra.Command{
		Use:   "send --to AGENT [--from NAME] [TEXT]",
		Short: "Queue a message for an agent's next tool result",
		Example: `  chronoguard send --to coder --from reviewer "the tests pass now"
  git log -1 --format=%s | chronoguard send --to coder,tester`,
		RunE: a.withHome(func(cmd *cobra.Command, h *home.Home, args []string) error {
			var recipients []string
			for typed := range strings.SplitSeq(to.String(), ",") {
				name, err := mailbox.Name(typed)
				if err != nil {
					return usagef("--to: %w", err)
				} else if !slices.Contains(recipients, name) {
					recipients = append(recipients, name)
				}
			}
			text, err := messageText(args)
			if err != nil {
				return err
			}
			for _, name := range recipients {
				if failure := mailbox.Send(cmd.Context(), h, store.Message{From: from, To: name, Text: text}); failure != nil {
					err = errors.Join(err, fmt.Errorf("not sent to %s: %w", name, failure))
				} else {
					fmt.Printf("Queued for %s.\n", name)
					if warning := mailbox.Warning(cmd.Context(), h, name); warning != "" {
						slog.Warn(warning)
					}
				}
			}
			return err
		}),
	}
	cmd.Flags().Var(&to, "to", "the `AGENT`, or several separated by commas")
	cmd.Flags().StringVar(&from, "from", "", "the sender's `NAME`")
	return cmd
}

func messageText(args []string) (string, error) {
	if len(args) > 0 && args[0] != "-" {
		return strings.Join(args, " "), nil
	}
	text, err := io.ReadAll(io.LimitReader(files.DecodeText(os.Stdin), 2*mailbox.MaxText))
	if len(text) == 2*mailbox.MaxText { // over the limit, whatever trimming would leave
		return string(text), err
	}
	return strings.TrimSpace(strings.ReplaceAll(string(text), "\r\n", "\n")), err
}

type messageRow struct {
	From      string    `json:"from"`
	To        string    `json:"to"`
	Text      string    `json:"text"`
	Sent      time.Time `json:"sent"`
	Delivered bool      `json:"delivered"`
	Discarded bool      `json:"discarded,omitzero"`
}

func (a *app) messagesCommand() *cobra.Command {
	var agent string
	var limit int
	var discard bool
	cmd := &cobra.Command{Use: "messages", Short: "Show waiting and delivered messages", Args: cobra.NoArgs,
		Example: "  chronoguard messages --agent coder"}
	cmd.Flags().StringVar(&agent, "agent", "", "only those for the agent of this `NAME`")
	cmd.Flags().Var(config.NewCount(&limit, 100_000), "limit", "show only the last N")
	cmd.Flags().BoolVar(&discard, "discard", false, "with --agent, discard what waits, to empty a mailbox that nobody reads")
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.withHome(func(cmd *cobra.Command, h *home.Home, _ []string) (err error) {
		if agent != "" || discard {
			if agent, err = mailbox.Name(agent); err != nil {
				return usagef("--agent: %w", err)
			}
		}
		messages, err := h.Store.RecentMessages(cmd.Context(), agent, limit)
		if len(messages) == 0 && err == nil && !*asJSON {
			fmt.Println("There are no messages.")
		}
		for _, m := range messages {
			if *asJSON {
				printJSON(messageRow{m.From, m.To, m.Text, m.Sent.UTC(), !m.Delivered.IsZero() && !m.IsDiscarded, m.IsDiscarded})
			} else {
				printMessage(m)
			}
		}
		if discard && err == nil && len(messages) > 0 {
			var n int
			n, err = h.Store.Discard(cmd.Context(), agent, messages[len(messages)-1].Seq)
			h.Audit.Record(auditlog.Discard, auditlog.Entry{To: agent, By: approval.LocalPerson(), Reason: plain.Count(n, "message")})
			slog.Info(fmt.Sprintf("discarded %s", plain.Count(n, "waiting message")))
		}
		return err
	})
	return cmd
}

func printMessage(m store.Message) {
	fmt.Println(plain.Line(fmt.Sprintf("%s  %-9s  %s: %s", stamp(m.Sent), m.State(), strings.TrimSpace(m.From+" → "+m.To), m.Text)))
}
