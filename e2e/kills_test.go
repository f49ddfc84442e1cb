package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/testenv"
)

// approveAll plays a person who approves each request as it comes, but for
// those with "forbidden" in them. It goes to the store, since a process for each would be slow.
func approveAll(t *testing.T, dir, url string) *store.Store {
	db := must(store.Open(dir, url))
	ctx, stop := context.WithCancel(context.Background())
	var person sync.WaitGroup
	person.Go(func() {
		for changed := db.Watch(ctx, store.Requests); ctx.Err() == nil; {
			pending, _ := db.PendingRequests(ctx) // the database may be down
			for _, r := range pending {
				_, _ = db.Vote(ctx, r.ID, store.Vote{Person: "person", Via: store.Terminal, Approve: !strings.Contains(r.Card, "forbidden")})
			}
			select {
			case <-changed:
			case <-time.After(100 * time.Millisecond):
			}
		}
	})
	t.Cleanup(func() { stop(); person.Wait(); check(db.Close()) })
	return db
}

// checkRecords holds that nothing reached the server twice, or without its
// step, its audit record and an approval of its own. It returns how many writes did.
func (w *world) checkRecords(db *store.Store, journalled map[string]bool) (writes int) {
	calls, decided, inverses := map[string]string{}, map[string]string{}, map[string]bool{}
	for _, record := range rows(w.auditLog()) {
		switch data := record.Get("data"); record.Get("event").Str {
		case "call":
			calls[data.Get("call").Str] = data.Get("arguments.key").Str
		case "inverse":
			inverses[data.Get("arguments.key").Str] = true
		case "decision":
			if data.Get("decision").Str == "approved" {
				decided[calls[data.Get("call").Str]] = data.Get("request").Str
			}
		}
	}
	seen := map[string]bool{}
	for call := range strings.FieldsSeq(w.ran()) {
		tool, key, _ := strings.Cut(call, ":")
		if seen[call] || tool == "unput" && !inverses[key] {
			w.Fatalf("%s ran twice, or has no audit record", call)
		}
		if seen[call] = true; tool != "put" {
			continue
		}
		writes++
		r, err := db.Request(w.Context(), decided[key])
		if err != nil || !r.Taken || !r.Votes[0].Approve || !strings.Contains(r.Card, `"`+key+`"`) || !journalled[key] {
			w.Fatalf("%s ran without its own approval or step: %+v, %v", call, r, err)
		}
	}
	contains(w, w.run("audit", "verify"), "intact")
	return writes
}

func journalledKeys(db *store.Store) map[string]bool {
	keys := map[string]bool{}
	for _, s := range must(db.RecentSagas(context.Background(), 1<<30)) {
		for _, step := range must(db.Steps(context.Background(), s.ID)) {
			keys[rows(step.Arguments)[0].Get("key").Str] = true
		}
	}
	return keys
}

func TestKillsAtRandomMoments(t *testing.T) {
	w := newWorld(t)
	w.run("approvals")
	db := approveAll(t, w.home, "")
	// The first round is not killed. It finds how long one takes here, so that the kills land inside.
	var round time.Duration
	for seed := range uint64(size(30, 1001)) {
		c := w.guard(w.probe("--saga")...)
		start := time.Now()
		if seed > 0 {
			time.AfterFunc(time.Duration(rand.New(rand.NewPCG(seed, 0)).Int64N(int64(round))), func() { _ = c.cmd.Process.Kill() })
		}
		for n := range 4 {
			c.next(answers(c.begin("put", fmt.Sprintf(`{"key":"slow-%d-%d","sleep":3,"fail":%v}`, seed, n, n == 3))))
		}
		if seed == 0 {
			round = time.Since(start)
		}
		c.kill()
		if seed%3 == 0 { // or it is left to the next guard
			out, status := w.try("", "undo", "--yes", "--json")
			steps := column(rows(out), "status")
			left := strings.Contains(steps, "unknown") || strings.Contains(steps, "compensation_failed")
			if strings.Contains(steps, "done") || strings.Contains(steps, "running") || left != (status == 1) {
				t.Fatalf("seed %d: undo neither finished nor reported (status %d):\n%s", seed, status, out)
			}
		}
	}
	writes := w.checkRecords(db, journalledKeys(db))
	t.Logf("%d writes and %d inverses reached the server", writes, strings.Count(w.ran(), "unput"))
}

func TestTeamOnOnePostgresAcrossARestart(t *testing.T) {
	first := newWorld(t)
	pg := testenv.StartPostgres(t)
	db := approveAll(t, first.dir, pg.URL)
	machines, each := size(6, 50), size(15, 100)
	var team sync.WaitGroup
	var done atomic.Int64
	var worlds []*world
	var guards []*client
	for range machines {
		w := anotherWorld(t)
		w.env = append(w.env, "CHRONOGUARD_STORE="+pg.URL)
		worlds, guards = append(worlds, w), append(guards, w.start(w.probe("")...))
	}
	for m, c := range guards {
		c.hello("2025-11-25", "{}")
		team.Go(func() {
			c.next(answers(c.begin("put", `{"key":"forbidden"}`)))
			for n := range each {
				// An agent tries again when it is told that a call was not run.
				for strings.Contains(c.next(answers(c.begin("put", fmt.Sprintf(`{"key":"k-%d-%d"}`, m, n)))).text(), "was not run") && t.Context().Err() == nil {
					time.Sleep(50 * time.Millisecond)
				}
				done.Add(1)
			}
		})
	}
	for third := int64(machines * each / 3); done.Load() < third; {
		was := done.Load()
		eventually(t, "progress", func() bool { return done.Load() > was })
	}
	pg.Stop()
	guards[0].succeeds("echo", "")
	contains(t, guards[0].call("put", `{"key":"forbidden"}`).text(), "was not run", "cannot record", "!hunter2")
	pg.Start()
	team.Wait()
	journalled := journalledKeys(db)
	for m, w := range worlds {
		guards[m].close()
		equal(t, w.checkRecords(db, journalled), each)
	}

	// An inverse runs where its step ran, and another machine starts nothing for it.
	worlds[0].run("send", "--to", "coder", "across machines")
	c := worlds[1].guard(worlds[1].probe("--mode log --agent coder")...)
	contains(t, c.succeeds("put", `{"key":"last"}`).text(), "across machines")
	c.close()
	id := worlds[0].list("saga", "list")[0].Get("id").Str
	contains(t, worlds[0].exits(1, "undo", id, "--yes"), "another machine")
	contains(t, worlds[1].run("undo", id, "--yes"), ": undone")
}

func TestARollbackThatLosesTheDatabaseIsFinishedLater(t *testing.T) {
	w := newWorld(t)
	pg := testenv.StartPostgres(t)
	w.env = append(w.env, "CHRONOGUARD_STORE="+pg.URL)
	c := w.guard(w.probe("--mode log --saga")...)
	c.succeeds("put", `{"key":"first"}`)
	c.succeeds("put", `{"key":"stuck"}`)
	id := c.begin("put", failing)
	eventually(t, "the rollback to begin", func() bool { return strings.Contains(w.ran(), "unput:stuck") })
	pg.Stop()
	contains(t, c.await(id).text(), "it broke", "NOT undone")
	c.close()
	pg.Start()
	contains(t, w.exits(1, "undo", "--yes"), "may already have run")
	equal(t, strings.Count(w.ran(), "unput:first"), 1)
	equal(t, strings.Count(w.ran(), "unput:stuck"), 1)
}
