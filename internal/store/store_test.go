package store_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/testenv"
	"github.com/chronoguard/chronoguard/saga"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

// An opener gives another process's view of one store.
type opener func() *store.Store

// together runs do in eight such processes at once, and counts those for which it holds.
func (open opener) together(do func(db *store.Store, n int) bool) int {
	var all sync.WaitGroup
	var count atomic.Int32
	for n := range 8 {
		all.Go(func() {
			db := open()
			if do(db, n) {
				count.Add(1)
			}
			check(db.Close())
		})
	}
	all.Wait()
	return int(count.Load())
}

func TestContract(t *testing.T) {
	for name, url := range map[string]func(*testing.T) string{
		"SQLite":     func(*testing.T) string { return "" },
		"PostgreSQL": func(t *testing.T) string { return testenv.StartPostgres(t).URL },
	} {
		t.Run(name, func(t *testing.T) {
			dir, url := t.TempDir(), url(t)
			open := opener(func() *store.Store { return must(store.Open(dir, url)) })
			equal(t, open.together(func(db *store.Store, _ int) bool { return db.Ping(t.Context()) == nil }), 8) // they migrate at once
			for _, part := range []func(*testing.T, opener, *store.Store){leases, requests, sagas, plans, messages} {
				db := open()
				part(t, open, db)
				check(db.Close())
			}
		})
	}
}

func leases(t *testing.T, open opener, db *store.Store) {
	ctx, other := t.Context(), open()
	lease := must(other.Hold(ctx, "leader"))
	equal(t, must(db.Hold(ctx, "leader")), nil)
	equal(t, must(other.Hold(ctx, "leader")), nil)
	check(other.Join(ctx, "group", "leader"))
	equal(t, must(db.Attended(ctx, "group")), true)
	lease.Release()
	testenv.Eventually(t, "the lease to end", func() bool { return !must(db.Attended(ctx, "group")) })
	must(db.Await(ctx, "leader", time.Millisecond)).Release()
	check(other.Close())
}

func requests(t *testing.T, open opener, db *store.Store) {
	ctx := t.Context()
	want := store.Request{Digest: "d", Needed: 2, Via: []store.Channel{store.Slack}, Expires: time.Now().Add(time.Hour), Card: "{}"}
	equal(t, open.together(func(db *store.Store, _ int) bool {
		return must(db.OpenRequest(ctx, want)).IsNew
	}), 1)
	id := must(db.PendingRequests(ctx))[0].ID
	changed := db.Watch(ctx, store.Requests.Of(id))
	equal(t, must(db.TakeDecision(ctx, id)), false)
	vote := func(person func(int) string) int {
		return open.together(func(db *store.Store, n int) bool {
			_, err := db.Vote(ctx, id, store.Vote{Person: person(n), Via: store.Slack, Approve: true})
			return err == nil
		})
	}
	equal(t, vote(func(int) string { return "same" }), 1)
	equal(t, vote(func(n int) string { return fmt.Sprint(n) }), 1)
	<-changed
	equal(t, open.together(func(db *store.Store, _ int) bool { return must(db.TakeDecision(ctx, id)) }), 1)
	equal(t, must(db.CloseRequest(ctx, id, store.Withdrawn, "")), false)

	first := must(db.OpenRequest(ctx, want))
	want.Image = "another state"
	equal(t, must(db.OpenRequest(ctx, want)).Replaced.ID, first.ID)
	equal(t, must(db.Request(ctx, first.ID)).State, store.Withdrawn)
}

func sagas(t *testing.T, open opener, db *store.Store) {
	ctx, scope, made := t.Context(), store.Scope{Name: "shared", Idle: time.Hour}, time.Now()
	begin := func(db *store.Store, made time.Time) error {
		_, err := db.BeginSteps(ctx, scope, made, store.Planned{Step: &store.Step{Call: ident.New(), Step: saga.Step{Tool: "a\x00'); --\xff"}, Started: time.Now()}, Plan: "{}"})
		return err
	}
	equal(t, open.together(func(db *store.Store, _ int) bool { return begin(db, made) == nil }), 8)
	unfinished := must(db.UnfinishedSagas(ctx))
	equal(t, len(unfinished), 1)
	steps := must(db.Steps(ctx, unfinished[0].ID))
	equal(t, len(steps), 8)
	equal(t, len(must(db.StepsSince(ctx, steps[7]))), 7) // they are all still running
	for _, step := range steps {
		step.Status = saga.Done
		equal(t, open.together(func(db *store.Store, _ int) bool { return db.SaveStep(ctx, new(step)) == nil }), 1)
	}
	equal(t, len(must(db.StepsSince(ctx, steps[5]))), 2)
	check(db.MoveLast(ctx, steps[0]))
	equal(t, must(db.Steps(ctx, unfinished[0].ID))[7].ID, steps[0].ID)

	check(db.BeginRollback(ctx, store.Rollback{Saga: unfinished[0].ID}))
	equal(t, errors.As(begin(db, time.Now()), new(store.Barred)), true)
	equal(t, must(db.Prune(ctx, time.Now())).Images, 0)
	equal(t, must(db.EndRollback(ctx, unfinished[0].ID, store.RolledBack)), true)
	check(begin(db, time.Now().Add(time.Millisecond)))
	equal(t, errors.As(begin(db, made), new(store.Barred)), true)
	equal(t, must(db.Prune(ctx, time.Now())).Images, 8)
}

func plans(t *testing.T, open opener, db *store.Store) {
	ctx := t.Context()
	var lines []string
	for n := range 30_000 {
		lines = append(lines, fmt.Sprintf("line %d é\n", n*n))
	}
	version := func(n int) string { return strings.Join(slices.Insert(slices.Clone(lines), n*1000, "edited"), "") }
	steps := make([]store.Step, 8)
	equal(t, open.together(func(db *store.Store, n int) bool {
		steps[n].Started = time.Now()
		must(db.BeginSteps(ctx, store.Scope{Name: fmt.Sprint(n), Idle: time.Hour}, time.Now(), store.Planned{Step: &steps[n], Plan: version(n)}))
		steps[n].Status = saga.Done
		return db.FinishStep(ctx, &steps[n], version(n)+version(n+1)) == nil
	}), 8)
	for _, step := range steps[1:] {
		must(db.MoveSaga(ctx, step.Saga, store.SagaOpen, store.Committed))
	}
	equal(t, must(db.Plan(ctx, steps[7].ID)) == version(7)+version(8), true)
	equal(t, must(db.Prune(ctx, time.Now())).Images, 7)
	equal(t, must(db.Plan(ctx, steps[0].ID)) == version(0)+version(1), true) // it shares pieces with those that have gone
	_, err := db.Plan(ctx, steps[7].ID)
	equal(t, errors.Is(err, store.ErrPruned), true)
}

func messages(t *testing.T, open opener, db *store.Store) {
	ctx, limits := t.Context(), store.MailboxLimits{Backlog: 5, Age: time.Hour}
	equal(t, open.together(func(db *store.Store, _ int) bool {
		return must(db.Send(ctx, store.Message{To: "a", Text: "once", Source: "s"}, limits)).Seq != 0
	}), 1)
	equal(t, open.together(func(db *store.Store, _ int) bool {
		_, err := db.Send(ctx, store.Message{To: "a", Text: "more"}, limits)
		return err == nil
	}), 4)
	_, err := db.Send(ctx, store.Message{To: "a"}, store.MailboxLimits{Backlog: 100})
	equal(t, err != nil, true) // the oldest is too old
	carry := func(carrier string) []store.Message {
		oldest, _, err := db.Carry(ctx, "a", carrier, 2)
		check(err)
		return oldest
	}
	lease := must(db.Hold(ctx, "first"))
	equal(t, carry("first")[0].Text, "once")
	equal(t, len(carry("second")), 0)
	lease.Release() // it died before it delivered
	again := carry("second")
	equal(t, must(db.Delivered(ctx, "a", again[1].Seq)), 2)
	equal(t, again[0].Text+carry("third")[0].Text, "oncemore")
}
