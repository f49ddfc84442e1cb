package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/config"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/text/redact"
	"github.com/chronoguard/chronoguard/internal/undo"
)

func (a *app) sagaCommand() *cobra.Command {
	return parent("saga", "List, show, commit or resume runs of writes", a.sagaListCommand(), a.sagaShowCommand(),
		&cobra.Command{Use: "commit ID", Short: "End a saga, or accept what a rollback has left of it", Args: oneArg, RunE: a.withHome(commitSaga)},
		&cobra.Command{Use: "resume [ID]", Short: "Let writes go on after a rollback paused them", Args: cobra.MaximumNArgs(1), RunE: a.withHome(resumeSaga)})
}

type sagaRow struct {
	ID      string          `json:"id"`
	State   store.SagaState `json:"state"`
	Paused  bool            `json:"paused"`
	Started time.Time       `json:"started"`
	Steps   int             `json:"steps"`
	Servers []string        `json:"servers"`
	Title   string          `json:"title,omitempty"`
}

func (a *app) sagaListCommand() *cobra.Command {
	var limit int
	cmd := &cobra.Command{Use: "list", Short: "List sagas, newest first", Args: cobra.NoArgs}
	cmd.Flags().Var(config.NewCount(&limit, 100), "limit", "how many to list")
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.withHome(func(cmd *cobra.Command, h *home.Home, _ []string) error {
		sweepErr := journal.New(h).Recover(cmd.Context())
		sagas, err := h.Store.RecentSagas(cmd.Context(), limit+1)
		if err = errors.Join(sweepErr, err); err != nil {
			return err
		}
		table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		if len(sagas) == 0 && !*asJSON {
			fmt.Println("No write has been made through a guard yet.")
		}
		for _, s := range sagas[:min(limit, len(sagas))] {
			steps, err := h.Store.Steps(cmd.Context(), s.ID)
			if err != nil {
				return err
			}
			row := sagaRow{ID: s.ID, State: s.State, Paused: s.Paused, Started: s.Started.UTC(), Steps: len(steps), Title: s.Title}
			for _, step := range steps {
				if !slices.Contains(row.Servers, step.Server) {
					row.Servers = append(row.Servers, step.Server)
				}
			}
			if *asJSON {
				printJSON(row)
			} else {
				_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", s.ID, stamp(s.Started), stateOf(s), plain.Count(len(steps), "step"),
					plain.Line(strings.TrimSuffix(strings.Join(row.Servers, ", ")+": "+s.Title, ": ")))
			}
		}
		if err = table.Flush(); len(sagas) > limit {
			slog.Info("there are older ones; raise --limit to see them")
		}
		return err
	})
	return cmd
}

func stateOf(s store.Saga) string {
	if s.Paused {
		return string(s.State) + ", paused"
	}
	return string(s.State)
}

func (a *app) sagaShowCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show [ID]", Short: "Show a saga's steps and what they changed; by default the newest", Args: cobra.MaximumNArgs(1)}
	full := cmd.Flags().Bool("full", false, "do not shorten diffs")
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.withHome(func(cmd *cobra.Command, h *home.Home, args []string) error {
		s, steps, err := journal.New(h).Find(cmd.Context(), typedID(args))
		if err != nil {
			return err
		}
		if *asJSON {
			for _, step := range steps {
				printJSON(rowOf(step))
			}
			return nil
		}
		limits := approval.Brief
		if *full {
			limits = approval.Limits{}
		}
		fmt.Printf("Saga %s · %s · %s · began %s\n", titled(s), stateOf(s), plain.Count(len(steps), "step"), stamp(s.Started))
		targets := new(serverOptions).targets(h)
		defer targets.Close()
		for _, step := range steps {
			showStep(step, undo.Describe(cmd.Context(), h.Store, targets, step), limits)
		}
		return nil
	})
	return cmd
}

// titled returns a saga's id, with what it is about if that is known.
func titled(s store.Saga) string {
	if s.Title == "" {
		return s.ID
	}
	return s.ID + " “" + plain.Line(s.Title) + "”"
}

func showStep(step store.Step, d undo.Description, limits approval.Limits) {
	remark := string(step.Status)
	if step.Detail != "" {
		remark += " (" + redact.Text(step.Detail) + ")"
	}
	if d.Fault != "" {
		remark += "; " + d.Fault
	}
	printStep(fmt.Sprintf("%3d  %s", step.Number, idOf(step.ID)), step, remark, d.Diff, limits)
	if d.Replaced != "" {
		fmt.Println("     The undo replaced this, as it stood by then:")
		printDiff(d.Replaced, limits)
	}
}

func commitSaga(cmd *cobra.Command, h *home.Home, args []string) error {
	s, _, err := journal.New(h).Find(cmd.Context(), typedID(args))
	if err != nil {
		return err
	}
	if err := journal.New(h).Close(cmd.Context(), s.ID, approval.LocalPerson()); err != nil {
		return err
	}
	fmt.Printf("Saga %s is committed. `chronoguard undo %[1]s` can still take it back.\n", s.ID)
	return nil
}

func resumeSaga(cmd *cobra.Command, h *home.Home, args []string) error {
	id, err := h.Store.FullID(cmd.Context(), store.SagaTable, typedID(args))
	if err != nil {
		return err
	}
	switch resumed, err := journal.New(h).Resume(cmd.Context(), id, approval.LocalPerson()); {
	case err != nil:
		return err
	case !resumed:
		return errors.New("no such saga is paused; `chronoguard saga list` shows them")
	}
	fmt.Println("Writes can go on.")
	return nil
}
