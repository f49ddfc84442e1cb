package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

func (a *app) grantsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "grants", Short: "List or revoke what is allowed for a while, or always", Args: cobra.NoArgs,
		Example: "  chronoguard grants\n  chronoguard grants revoke k3x7qbm2ad"}
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.withHome(func(cmd *cobra.Command, h *home.Home, _ []string) error {
		grants, err := h.Store.Grants(cmd.Context())
		if len(grants) == 0 && err == nil && !*asJSON {
			fmt.Println("No grant is in force.")
		}
		for _, g := range grants {
			if *asJSON {
				printJSON(g)
			} else {
				printGrant(g)
			}
		}
		return err
	})
	cmd.AddCommand(&cobra.Command{Use: "revoke ID", Short: "End a grant now", Args: cobra.ExactArgs(1),
		RunE: a.withHome(func(cmd *cobra.Command, h *home.Home, args []string) error {
			id, err := h.Store.FullID(cmd.Context(), store.GrantTable, typedID(args))
			if err == nil {
				err = approval.Revoke(cmd.Context(), h, id)
			}
			if err == nil {
				fmt.Println("Revoked. Its calls are held again.")
			}
			return err
		})})
	return cmd
}

func printGrant(g store.Grant) {
	fmt.Printf("%s  %s, by %s\n", g.ID, approval.Terms(g), plain.Line(g.Person))
}

// A granting is [approval.Grant] or [approval.AllowAlways].
type granting func(context.Context, *home.Home, store.Request, store.Channel) (store.Grant, error)

func grantFrom(ctx context.Context, h *home.Home, id string, give granting) error {
	r, err := findRequest(ctx, h, id)
	if err != nil {
		return err
	}
	g, err := give(ctx, h, r, store.Terminal)
	if err == nil {
		printGrant(g)
	}
	return err
}
