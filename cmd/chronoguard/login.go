package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/mcp/oauth"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

func (a *app) loginCommand() *cobra.Command {
	options := oauth.Options{Client: oauth.Client{Secret: os.Getenv("CHRONOGUARD_CLIENT_SECRET")}}
	var forget bool
	cmd := &cobra.Command{
		Use:     "login URL",
		Short:   "Log in to a remote server with OAuth",
		Example: "  chronoguard login https://mcp.example.com/mcp",
		Args:    cobra.ExactArgs(1),
		RunE: a.withHome(func(cmd *cobra.Command, h *home.Home, args []string) error {
			if !isWebAddress(args[0]) {
				return usagef("give the URL that the guard gets as --http")
			}
			login := oauth.For(h.Logins(), args[0])
			if forget {
				return login.Forget()
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), 10*time.Minute)
			defer cancel()
			err := login.Run(ctx, options, func(address string) {
				fmt.Printf("Open this address in a browser on this machine:\n\n  %s\n\n", plain.Line(address))
			})
			if err == nil {
				fmt.Println("Logged in. Guards with this --http URL use the token, and refresh it.")
			}
			return err
		}),
	}
	cmd.Flags().StringVar(&options.Client.ID, "client-id", "",
		"the `ID` of a client that you registered, or the address of its metadata document; a secret is read from CHRONOGUARD_CLIENT_SECRET")
	cmd.Flags().IntVar(&options.Client.Port, "port", 0, "the port `N` of that client's redirect address, http://127.0.0.1:N/callback")
	cmd.Flags().StringSliceVar(&options.Scopes, "scope", nil, "further `SCOPES` to ask for, separated by commas")
	cmd.Flags().StringVar(&options.Issuer, "issuer", "", "trust an authorization server that calls itself `URL` although its address is another")
	cmd.Flags().BoolVar(&forget, "forget", false, "remove the stored token")
	return cmd
}
