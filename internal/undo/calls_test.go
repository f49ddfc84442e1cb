package undo_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/auditlog/report"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/pipeline"
	"github.com/chronoguard/chronoguard/internal/pipeline/pipelinetest"
	"github.com/chronoguard/chronoguard/internal/policy"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/undo"
	"github.com/chronoguard/chronoguard/saga"
)

// twoTargets is a world in which the key "both" lies in both tables.
type twoTargets struct {
	*pipelinetest.World
	targets *target.Pool
}

func withTwoTargets(t *testing.T, test func(twoTargets)) {
	synctest.Test(t, func(t *testing.T) {
		w := pipelinetest.NewWorld(t)
		test(twoTargets{w, target.NewPool(w.Config.Kinds)})
	})
}

func (w twoTargets) makeCall(g *pipelinetest.Guard, running pipeline.Running) {
	w.Table.Set("both", "new")
	w.Other.Set("both", "new")
	g.Finish(running, pipelinetest.Ended(saga.Done))
}

func (w twoTargets) values() string { return w.Table.Get("both") + "/" + w.Other.Get("both") }

// undo makes an undo, which has to end as its preview has said, and returns the statuses.
func (w twoTargets) undo(selection undo.Selection, options saga.Options) string {
	w.Helper()
	var foreseen, statuses []string
	for _, f := range (undo.Previewer{Home: w.Home, Targets: w.targets, Options: options}).Undo(w.Context(), selection) {
		foreseen = append(foreseen, string(f.Would))
	}
	report, err := undo.Leader{Home: w.Home, Targets: w.targets, Options: options}.Run(w.Context(), auditlog.Entry{}, selection.Rollbacks(false)...)
	w.Check(err)
	for _, step := range report {
		statuses = append(statuses, string(step.Status))
	}
	w.Equal(strings.Join(statuses, " "), strings.Join(foreseen, " "))
	return strings.Join(statuses, " ")
}

func (w twoTargets) step(id int64) undo.Selection {
	selection, err := undo.SelectSteps(w.Context(), w.Home, []int64{id})
	w.Check(err)
	return selection
}

func (w twoTargets) redo() string {
	last, err := undo.LastUndo(w.Context(), w.Home, journal.View{})
	w.Check(err)
	results, err := undo.Redoer{Home: w.Home, Targets: w.targets}.Run(w.Context(), last)
	w.Check(err)
	return undo.RedoTally(results)
}

func TestACallOnTwoTargetsIsApprovedUndoneAndRedoneAsOne(t *testing.T) {
	withTwoTargets(t, func(w twoTargets) {
		w.Config.Policy.Mode = policy.Gate
		g := w.Guard()
		go func() { w.makeCall(g, g.Start(pipelinetest.Set("both", "new"))) }()
		synctest.Wait()
		pending, err := w.Home.Store.PendingRequests(w.Context())
		w.Check(err)
		w.Equal(fmt.Sprint(len(pending), approval.CardOf(pending[0]).Touches), "1 [both otherboth]")
		_, err = approval.Decide(w.Context(), w.Home, pending[0].ID, store.Vote{Person: "tester", Via: store.Terminal, Approve: true})
		w.Check(err)
		synctest.Wait()
		w.Equal(w.State(), "open: done done")
		made, err := report.Make(w.Context(), w.Home, report.Filter{})
		w.Check(err)
		for _, row := range made.Rows {
			w.Equal(row.By+" "+string(row.Arguments), `tester {"key":"both","value":"new"}`)
		}
		w.Equal(fmt.Sprint(len(made.Rows)), "1") // one write, whatever it touches

		w.Equal(w.undo(w.step(1), saga.Options{}), "compensated compensated")
		w.Equal(w.values(), "/")
		w.Equal(w.redo(), "2 steps redone")
		w.Equal(w.values(), "new/new")
		w.Equal(w.undo(w.step(4), saga.Options{}), "compensated compensated") // the redo is one call too
	})
}

func TestAConflictOnOneTargetLeavesTheWholeCallAlone(t *testing.T) {
	for _, changed := range []string{"theirs/new", "new/theirs"} {
		withTwoTargets(t, func(w twoTargets) {
			g := w.Guard()
			w.makeCall(g, g.Start(pipelinetest.Set("both", "new")))
			first, second, _ := strings.Cut(changed, "/")
			w.Table.Set("both", first)
			w.Other.Set("both", second)
			w.Equal(w.undo(w.step(1), saga.Options{}), "conflict conflict")
			w.Equal(w.values(), changed)

			w.Equal(w.undo(w.step(1), saga.Options{Force: true}), "compensated compensated")
			w.Other.Set("both", "later")
			w.Equal(w.redo(), "0 steps redone, 2 NOT redone")
			w.Equal(w.values(), "/later")
		})
	}
}

func TestAnotherProcessFinishesAllStepsOfACall(t *testing.T) {
	withTwoTargets(t, func(w twoTargets) {
		call := pipelinetest.Set("both", "new")
		call.Saga = "turn"
		call.Deadline = time.Now().Add(time.Minute)
		first := w.Guard()
		running := first.Start(call)
		first.Pause(running)
		later := pipelinetest.Set("a", "new")
		later.Saga = "turn"
		first.Finish(first.Start(later), pipelinetest.Ended(saga.Done))
		first.End()

		second := w.Guard()
		resumed, err := second.Resume(w.Context(), running.Step())
		w.Check(err)
		w.makeCall(second, resumed)
		w.Equal(w.State(), "open: done done done")

		// The call has ended last, and --to counts it once.
		selection, err := undo.SelectSaga(w.Context(), w.Home, "", 1, journal.View{})
		w.Check(err)
		w.Equal(fmt.Sprint(undo.IDs(selection.Steps)), "[1 2]")
		w.Equal(w.undo(selection, saga.Options{}), "compensated compensated")
		w.Equal(w.values(), "/")
	})
}

func TestACallThatAnotherWasInTheWayOfIsTriedAgainAsOne(t *testing.T) {
	withTwoTargets(t, func(w twoTargets) {
		g := w.Guard()
		long := pipelinetest.Set("both", "new")
		long.Saga = "turn"
		long.Deadline = time.Now().Add(time.Minute)
		running := g.Start(long)
		g.Pause(running)
		w.Table.Set("both", "new")
		w.Other.Set("both", "new")

		// Meanwhile a call changes the key in the first table only.
		time.Sleep(time.Second)
		w.Other.Ignores = true
		short := pipelinetest.Set("both", "later")
		short.Saga = "turn"
		between := g.Start(short)
		w.Table.Set("both", "later")
		g.Finish(between, pipelinetest.Ended(saga.Done))
		time.Sleep(time.Second)
		resumed, err := g.Resume(w.Context(), running.Step())
		w.Check(err)
		g.Finish(resumed, pipelinetest.Ended(saga.Done))

		_, err = w.Undo(saga.Options{})
		w.Check(err)
		w.Equal(w.State()+" "+w.values(), "rolled_back: compensated compensated compensated /")
	})
}
