package undo_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/chronoguard/chronoguard/internal/pipeline/pipelinetest"
	"github.com/chronoguard/chronoguard/internal/undo"
	"github.com/chronoguard/chronoguard/saga"
)

func inBubble(t *testing.T, test func(w *pipelinetest.World)) {
	synctest.Test(t, func(t *testing.T) { test(pipelinetest.NewWorld(t)) })
}

func TestALeaderThatLosesItsLeaseStops(t *testing.T) {
	inBubble(t, func(w *pipelinetest.World) {
		g := w.Guard()
		g.Write("a", "b", "c")
		g.End()
		found, _ := w.Saga()
		w.Table.BeforeRestore = func(key string) {
			if key == "b" {
				w.Leases.Lose("rollback " + found.ID)
				synctest.Wait()
			}
		}
		_, err := w.Undo(saga.Options{})
		w.Equal(fmt.Sprint(err), "it was interrupted; `chronoguard undo "+found.ID+"` finishes it")
		w.Equal(w.State(), "rolling_back: done compensated compensated")

		_, err = w.Undo(saga.Options{})
		w.Check(err)
		w.Equal(w.State(), "rolled_back: compensated compensated compensated")
		w.Equal(fmt.Sprint(w.Table.Restored()), "[c b a]")
	})
}

func TestTwoUndosAtOnceRestoreEachStepOnce(t *testing.T) {
	for _, guardLives := range []bool{true, false} {
		t.Run(fmt.Sprint("guard lives: ", guardLives), func(t *testing.T) {
			inBubble(t, func(w *pipelinetest.World) {
				g := w.Guard()
				g.Write("a", "b")
				if !guardLives {
					g.End()
				}
				w.Table.BeforeRestore = func(string) { time.Sleep(time.Second) }
				var both sync.WaitGroup
				for range 2 {
					both.Go(func() {
						if report, err := w.Undo(saga.Options{}); err != nil || report.Left() > 0 {
							w.Errorf("%v\n%s", err, report)
						}
					})
				}
				both.Wait()
				w.Equal(w.State(), "rolled_back: compensated compensated")
				w.Equal(fmt.Sprint(w.Table.Restored()), "[b a]")
			})
		})
	}
}

func TestAGuardThatIsStuckInAWriteIsReported(t *testing.T) {
	inBubble(t, func(w *pipelinetest.World) {
		g := w.Guard()
		g.Write("a", "b")
		g.Start(pipelinetest.Set("c", "new"))
		start := time.Now()
		report, err := w.Undo(saga.Options{})
		w.Check(err)
		w.Equal(fmt.Sprint(strings.Count(report.String(), "its guard does not respond"), w.Table.Restored()), "3 []")
		w.Equal(fmt.Sprint(time.Since(start) < 2*undo.ClaimTimeout), "true") // it is waited for once, and not for each step
	})
}
