package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/approval/terminal"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/store"
)

func (a *app) approveCommand() *cobra.Command {
	var yes, grant, always, asTTY bool
	cmd := &cobra.Command{
		Use:   "approve [ID]",
		Short: "Open the inbox of held calls, or approve one",
		Example: `  chronoguard approve                    a live inbox for all guards
  chronoguard approve k3x7qbm2ad --yes   approve one, without a prompt`,
		Args:   cobra.MaximumNArgs(1),
		PreRun: interruptible,
		RunE: a.withHome(func(cmd *cobra.Command, h *home.Home, args []string) error {
			ctx := cmd.Context()
			id, err := h.Store.FullID(ctx, store.RequestTable, typedID(args))
			if err != nil {
				return err
			}
			inbox := terminal.Inbox{Home: h, Via: store.Terminal, Only: id}
			switch {
			case (yes || grant || always) && inbox.Only == "":
				return usagef("give the ID of one request; `chronoguard approvals` lists them")
			case grant && always:
				return usagef("give --grant or --always, not both")
			case grant:
				return grantFrom(ctx, h, inbox.Only, approval.Grant)
			case always:
				return grantFrom(ctx, h, inbox.Only, approval.AllowAlways)
			case yes:
				return decide(ctx, h, inbox.Only, store.Vote{Approve: true})
			case !terminal.Interactive():
				return usagef("the inbox needs a terminal; in a script, use `chronoguard approvals` and `chronoguard approve ID --yes`")
			case asTTY:
				inbox.Via = store.TTY
			}
			if inbox.Only != "" {
				r, err := findRequest(ctx, h, inbox.Only)
				if err == nil {
					err = r.Accepts(store.Vote{Person: approval.LocalPerson(), Via: inbox.Via, Approve: true})
				}
				if err != nil {
					return err
				}
			}
			last, err := inbox.Run(ctx)
			if last != "" {
				fmt.Println(last)
			}
			return err
		}),
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "approve without a prompt")
	cmd.Flags().BoolVar(&grant, "grant", false, "approve, and allow this tool on this server for 15 minutes")
	cmd.Flags().BoolVar(&always, "always", false, "approve, and allow that kind of call in its project from now on")
	cmd.Flags().BoolVar(&asTTY, "as-tty", false, "")
	cmd.Flags().Lookup("as-tty").Hidden = true
	return cmd
}

func (a *app) denyCommand() *cobra.Command {
	var reason string
	cmd := &cobra.Command{
		Use:     "deny ID",
		Short:   "Deny a held call",
		Example: `  chronoguard deny k3x7qbm2ad --reason "use the staging database"`,
		Args:    oneArg,
		RunE: a.withHome(func(cmd *cobra.Command, h *home.Home, args []string) error {
			r, err := findRequest(cmd.Context(), h, typedID(args))
			if err != nil {
				return err
			}
			return decide(cmd.Context(), h, r.ID, store.Vote{Reason: reason})
		}),
	}
	cmd.Flags().StringVar(&reason, "reason", "", "`TEXT` that the agent is told")
	return cmd
}

func typedID(args []string) string { return strings.ToLower(strings.TrimSpace(strings.Join(args, ""))) }

func findRequest(ctx context.Context, h *home.Home, id string) (store.Request, error) {
	id, err := h.Store.FullID(ctx, store.RequestTable, id)
	if err != nil {
		return store.Request{}, err
	}
	r, err := h.Store.Request(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return r, approval.NoSuchRequest(id)
	}
	return r, err
}

func decide(ctx context.Context, h *home.Home, id string, vote store.Vote) error {
	vote.Person, vote.Via = approval.LocalPerson(), store.Terminal
	r, err := approval.Decide(ctx, h, id, vote)
	if err == nil {
		fmt.Println(approval.Outcome(r))
	}
	return err
}
