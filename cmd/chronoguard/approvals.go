package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/approval/terminal"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

type requestRow struct {
	ID            string             `json:"id"`
	State         store.RequestState `json:"state"`
	Expires       time.Time          `json:"expires"`
	Needed        int                `json:"needed"`
	Votes         []store.Vote       `json:"votes"`
	Via           []store.Channel    `json:"via"`
	approval.Card `json:",inline"`
}

func (a *app) approvalsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "approvals [ID]",
		Short:   "List the calls that wait for approval, or show one in full",
		Example: "  chronoguard approvals\n  chronoguard approvals --json | jq -r .id",
		Args:    cobra.MaximumNArgs(1),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.withHome(func(cmd *cobra.Command, h *home.Home, args []string) error {
		requests, err := approval.Sweep(cmd.Context(), h)
		limits := approval.Brief
		if len(args) > 0 && err == nil {
			requests, limits = make([]store.Request, 1), approval.Limits{}
			requests[0], err = findRequest(cmd.Context(), h, typedID(args))
		}
		if err != nil {
			return err
		}
		if len(requests) == 0 && !*asJSON {
			fmt.Println("Nothing is waiting for approval.")
		}
		for _, r := range requests {
			if *asJSON {
				printJSON(requestRow{r.ID, r.State, r.Expires.UTC(), r.Needed, r.Votes, r.Via, approval.CardOf(r)})
			} else {
				printCard(r, limits)
			}
		}
		return nil
	})
	return cmd
}

func printCard(r store.Request, limits approval.Limits) {
	card, state := approval.CardOf(r), string(r.State)
	if r.State == store.Pending {
		state = "expires in " + time.Until(r.Expires).Round(time.Second).String()
	}
	if quorum := approval.Quorum(r); quorum != "" {
		state += " · " + quorum
	}
	if !slices.Contains(r.Via, store.Terminal) {
		state += " · only through " + store.JoinChannels(r.Via)
	}
	lines := append([]approval.Line{{Label: "Request", Text: r.ID + " · " + state}}, card.Lines(limits)...)
	if card.Always.Key != "" && r.State == store.Pending {
		lines = append(lines, approval.Line{Label: "Always", Text: "--always would allow: " + plain.Line(card.Always.Kind), Tone: approval.Quiet})
	}
	if card.Shortened(limits) {
		lines = append(lines, approval.Line{Label: "In full", Text: "chronoguard approvals " + r.ID})
	}
	fmt.Printf("%s\n\n", terminal.Render(lines, terminal.Width()))
}
