package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/config"
	"github.com/chronoguard/chronoguard/internal/front/hook"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

func (a *app) pruneCommand() *cobra.Command {
	var age time.Duration
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Drop old before-images, delivered messages and closed requests",
		Long: `Drop old before-images, delivered messages and closed requests.

A saga whose before-images are gone can no longer be undone. One that is open,
paused or not wholly rolled back is not touched until "saga commit" or
"saga resume" closes it. The audit log is never touched.`,
		Example: "  chronoguard prune --older-than 7d",
		Args:    cobra.NoArgs,
	}
	cmd.Flags().Var(config.NewDuration(&age, 30*24*time.Hour), "older-than", "keep what is newer than this")
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.withHome(func(cmd *cobra.Command, h *home.Home, _ []string) error {
		if err := journal.New(h).Recover(cmd.Context()); err != nil {
			return err
		}
		cutoff := time.Now().Add(-age)
		p, err := h.Store.Prune(cmd.Context(), cutoff)
		if err != nil {
			return err
		}
		isNeeded := func(call string) bool { return h.Store.HasPlan(cmd.Context(), call) }
		if err := errors.Join(
			snapshot.Of(h).Prune(cmd.Context(), cutoff, isNeeded), rowStoreOf(h).Prune(cutoff, isNeeded), imageStoreOf(h).Prune(cutoff, isNeeded),
		); err != nil {
			return err
		}
		folderStorageOf(h).DropOldTraces(cmd.Context(), cutoff)
		hook.PruneSessions(h.Dir, cutoff)
		dropped := fmt.Sprintf("%s, %s and %s older than %s", plain.Count(p.Images, "before-image"),
			plain.Count(p.Messages, "delivered message"), plain.Count(p.Requests, "closed request"), (*config.Duration)(&age))
		h.Audit.Record(auditlog.Prune, auditlog.Entry{By: approval.LocalPerson(), Reason: dropped})
		if *asJSON {
			printJSON(p)
		} else {
			fmt.Printf("Dropped %s.\n", dropped)
		}
		return nil
	})
	return cmd
}
