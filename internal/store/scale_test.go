package store_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/testenv"
)

func TestAWriteThatIsStuckHoldsUpNoOtherScope(t *testing.T) {
	ctx, url := t.Context(), testenv.StartPostgres(t).URL
	begin := func(scope string) error {
		db := must(store.Open("", url))
		defer func() { check(db.Close()) }()
		_, err := db.BeginSteps(ctx, store.Scope{Name: scope, Idle: time.Hour}, time.Now(), store.Planned{Step: &store.Step{Started: time.Now()}, Plan: "{}"})
		return err
	}
	check(begin("stuck"))
	obstacle := must(must(pgx.Connect(ctx, url)).Begin(ctx))
	must(obstacle.Exec(ctx, `SELECT FROM sagas FOR UPDATE`))
	stuck := make(chan error, 1)
	go func() { stuck <- begin("stuck") }()
	testenv.Eventually(t, "the write to be stuck", func() (isStuck bool) {
		check(obstacle.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted)`).Scan(&isStuck))
		return isStuck
	})
	check(begin("other"))
	check(obstacle.Rollback(ctx))
	check(<-stuck) // it would have timed out if the other had had to wait for it
	check(obstacle.Conn().Close(ctx))
}

func TestADecisionWakesOnlyItsOwnCall(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	guard, person := must(store.Open(dir, "")), must(store.Open(dir, ""))
	defer func() { check(guard.Close()); check(person.Close()) }()
	var ids []string
	for n := range 12 {
		want := store.Request{Digest: fmt.Sprint(n), Needed: 1, Via: []store.Channel{store.Terminal}, Expires: time.Now().Add(time.Hour), Card: "{}"}
		ids = append(ids, must(person.OpenRequest(ctx, want)).ID)
	}
	bystander := guard.Watch(ctx, store.Requests.Of(ids[0]))
	wakes := 0
	for _, id := range ids[1:] {
		changed := guard.Watch(ctx, store.Requests.Of(id))
		must(person.Vote(ctx, id, store.Vote{Person: "p", Via: store.Terminal, Approve: true}))
		<-changed
		select {
		case <-bystander:
			wakes++
		default:
		}
	}
	if wakes > 1 { // the first signal finds every request new
		t.Fatalf("a call was woken by %d decisions on others", wakes)
	}
}
