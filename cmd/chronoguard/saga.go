package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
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
	Project string          `json:"project"`
	Servers []string        `json:"servers"`
	Title   string          `json:"title,omitempty"`
}

func sagaRowOf(t journal.Turn) sagaRow {
	return sagaRow{
		ID: t.ID, State: t.State, Paused: t.Paused, Started: t.Started.UTC(), Steps: len(t.Steps),
		Project: t.Steps[0].Project, Servers: t.Servers(), Title: t.Title,
	}
}

func (a *app) sagaListCommand() *cobra.Command {
	var limit int
	var choice projectChoice
	cmd := &cobra.Command{Use: "list", Short: "List this project's sagas, newest first", Args: cobra.NoArgs}
	cmd.Flags().Var(config.NewCount(&limit, 100), "limit", "how many to list")
	choice.flags(cmd.Flags())
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.withHome(func(cmd *cobra.Command, h *home.Home, _ []string) error {
		ctx, log := cmd.Context(), journal.New(h)
		view, err := choice.view(ctx, h)
		if err := cmp.Or(err, log.Recover(ctx)); err != nil {
			return err
		}
		turns, err := log.RecentTurns(ctx, view, limit+1)
		if err != nil {
			return err
		}
		if len(turns) == 0 && !*asJSON {
			fmt.Println(sentence(log.NothingWritten(ctx, view)))
		}
		table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		for _, t := range turns[:min(limit, len(turns))] {
			if *asJSON {
				printJSON(sagaRowOf(t))
			} else {
				_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", t.ID, stamp(t.Started), stateOf(t.Saga), plain.Count(len(t.Steps), "step"), subjectOf(t))
			}
		}
		if err = table.Flush(); len(turns) > limit {
			slog.Info("there are older ones; raise --limit to see them")
		}
		return err
	})
	return cmd
}

// subjectOf says who made a turn, where, and what it was about.
func subjectOf(t journal.Turn) string {
	return plain.Line(strings.TrimSuffix(strings.Join(t.Servers(), ", ")+otherProject(t.Steps[0])+": "+t.Title, ": "))
}

func stateOf(s store.Saga) string {
	if s.Paused {
		return undo.StateInWords(s.State) + ", paused"
	}
	return undo.StateInWords(s.State)
}

func (a *app) sagaShowCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show [ID]", Short: "Show a saga's steps and what they changed; by default the newest", Args: cobra.MaximumNArgs(1)}
	full := cmd.Flags().Bool("full", false, "do not shorten diffs")
	var choice projectChoice
	choice.flags(cmd.Flags())
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.withHome(func(cmd *cobra.Command, h *home.Home, args []string) error {
		view, err := choice.view(cmd.Context(), h)
		if err != nil {
			return err
		}
		s, steps, err := journal.New(h).Find(cmd.Context(), typedID(args), view)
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
	remark := undo.StatusInWords(step.Status)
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
	s, _, err := journal.New(h).Find(cmd.Context(), typedID(args), journal.View{})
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
