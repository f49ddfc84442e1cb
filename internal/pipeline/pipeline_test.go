package pipeline_test

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/pipeline"
	"github.com/chronoguard/chronoguard/internal/pipeline/pipelinetest"
	"github.com/chronoguard/chronoguard/internal/policy"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/saga"
)

var (
	set    = pipelinetest.Set
	done   = pipelinetest.Ended(saga.Done)
	failed = pipelinetest.Ended(saga.Failed)
)

func inBubble(t *testing.T, test func(w *pipelinetest.World)) {
	synctest.Test(t, func(t *testing.T) { test(pipelinetest.NewWorld(t)) })
}

// begin calls Begin in a goroutine, and returns once that has ended or waits.
func begin(w *pipelinetest.World, g *pipelinetest.Guard, ticket *pipeline.Ticket) <-chan error {
	result := make(chan error, 1)
	go func() { result <- refusalOf(g.Begin(w.Context(), ticket)) }()
	synctest.Wait()
	return result
}

func refusalOf(_ pipeline.Running, err error) error { return err }

func decisionOf(err error) string {
	refusal, _ := errors.AsType[approval.Refusal](err)
	return string(refusal.Decision)
}

func approveAll(w *pipelinetest.World) {
	pending, err := w.Home.Store.PendingRequests(w.Context())
	w.Check(err)
	w.Equal(fmt.Sprint(len(pending)), "1")
	_, err = approval.Decide(w.Context(), w.Home, pending[0].ID, store.Vote{Person: "tester", Via: store.Terminal, Approve: true})
	w.Check(err)
	synctest.Wait()
}

func TestWritesGetTheirTurnsInTheOrderOfArrival(t *testing.T) {
	inBubble(t, func(w *pipelinetest.World) {
		g := w.Guard()
		first, second := g.Arrive(set("a", "1")), g.Arrive(set("a", "2"))
		secondBegun := begin(w, g, second)
		running := g.MustBegin(first)
		g.Sent(running)
		synctest.Wait()
		w.Equal(w.State(), "open: running")

		read := g.Arrive(pipeline.Call{Tool: "get", Arguments: "{}"})
		w.Equal(fmt.Sprint(read.MayWait()), "false")
		g.Finish(g.MustBegin(read), done)

		g.Finish(running, done)
		w.Check(<-secondBegun)
		w.Equal(w.State(), "open: done running")
	})
}

func TestAWriteThatWasQueuedAtARollbackIsRefused(t *testing.T) {
	inBubble(t, func(w *pipelinetest.World) {
		w.Config.Sagas.Automatic = true
		g := w.Guard()
		g.Write("a")
		failing := g.Start(set("b", "new"))
		queued := begin(w, g, g.Arrive(set("c", "new")))
		time.Sleep(time.Millisecond)
		report := g.Finish(failing, failed)
		w.Equal(fmt.Sprint(strings.Contains(report, "1 step undone")), "true")
		w.Equal(decisionOf(<-queued), "refused")
		w.Equal(w.State()+w.Table.Get("a"), "rolled_back: compensated failed")
	})
}

func TestALateAnswerAfterAnUndo(t *testing.T) {
	for name, c := range map[string]struct {
		landsBeforeUndo bool
		want            string
	}{
		"the undo took its effect back": {true, "rolled_back: compensated, a="},
		"its effect came afterwards":    {false, "incomplete: done, a=new"},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(w *pipelinetest.World) {
				g := w.Guard()
				ticket := g.Start(set("a", "new"))
				g.GiveUp(ticket, "cancelled")
				if c.landsBeforeUndo {
					w.Table.Set("a", "new")
				}
				_, err := w.Undo(saga.Options{Force: true})
				w.Check(err)
				w.Equal(w.State(), "rolled_back: compensated")
				if !c.landsBeforeUndo {
					w.Table.Set("a", "new")
				}
				g.Finish(ticket, done)
				w.Equal(w.State()+", a="+w.Table.Get("a"), c.want)
			})
		})
	}
}

func TestAnotherProcessFinishesATicket(t *testing.T) {
	inBubble(t, func(w *pipelinetest.World) {
		call := set("a", "new")
		call.Saga, call.Deadline = "turn 1", time.Now().Add(time.Minute)
		first := w.Guard()
		step := first.Start(call).Step()
		first.End()
		w.Equal(w.State(), "open: running")

		w.Table.Set("a", "new")
		second := w.Guard()
		ticket, err := second.Resume(w.Context(), step)
		w.Check(err)
		second.Finish(ticket, done)
		w.Equal(w.State(), "open: done")
		_, err = second.Resume(w.Context(), step)
		w.Equal(fmt.Sprint(err), pipeline.ErrEnded.Error())

		_, err = w.Undo(saga.Options{})
		w.Check(err)
		w.Equal(w.State()+w.Table.Get("a"), "rolled_back: compensated")
	})
}

func TestATicketThatNobodyFinishesIsUnknownAtItsDeadline(t *testing.T) {
	inBubble(t, func(w *pipelinetest.World) {
		call := set("a", "new")
		call.Saga, call.Deadline = "turn 1", time.Now().Add(time.Minute)
		g := w.Guard()
		g.Start(call)
		g.End()
		time.Sleep(59 * time.Second)
		w.Equal(w.State(), "open: running")
		time.Sleep(2 * time.Second)
		w.Equal(w.State(), "open: unknown")
	})
}

func TestASagaIsCommittedWhenItHasBeenIdle(t *testing.T) {
	inBubble(t, func(w *pipelinetest.World) {
		g := w.Guard()
		g.Write("a")
		read := g.Start(pipeline.Call{Tool: "get", Arguments: "{}"})
		time.Sleep(time.Hour)
		g.Finish(read, done)
		time.Sleep(4 * time.Minute)
		w.Equal(w.State(), "open: done")
		time.Sleep(61 * time.Second)
		w.Equal(w.State(), "committed: done")
	})
}

func TestAnApprovalAfterTheHoldLetsTheCallThroughOnce(t *testing.T) {
	inBubble(t, func(w *pipelinetest.World) {
		w.Config.Policy.Mode = policy.Gate
		g := w.Guard()
		w.Equal(decisionOf(refusalOf(g.Begin(w.Context(), g.Arrive(set("a", "new"))))), "pending")
		approveAll(w)
		g.Finish(g.Start(set("a", "new")), done)
		w.Equal(decisionOf(refusalOf(g.Begin(w.Context(), g.Arrive(set("a", "new"))))), "pending")
	})
}

func TestAPersonIsAskedAgainIfTheStateChanges(t *testing.T) {
	inBubble(t, func(w *pipelinetest.World) {
		w.Config.Policy.Mode = policy.Gate
		g := w.Guard()
		begun := begin(w, g, g.Arrive(set("a", "new")))
		w.Table.Set("a", "a person's")
		approveAll(w)
		w.Equal(fmt.Sprint(len(begun)), "0")
		approveAll(w)
		w.Check(<-begun)
	})
}

func TestThePipelineKnowsNoWireFormat(t *testing.T) {
	dependencies, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, forbidden := range []string{"internal/jsonrpc", "internal/mcp/upstream", "internal/front/", "internal/target/", "modelcontextprotocol"} {
		if strings.Contains(string(dependencies), forbidden) {
			t.Errorf("the pipeline depends on %s", forbidden)
		}
	}
}
