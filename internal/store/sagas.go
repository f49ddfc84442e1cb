package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// A SagaState is where a saga stands.
type SagaState string

// The states of a saga.
const (
	SagaOpen    SagaState = "open"
	Committed   SagaState = "committed"
	RollingBack SagaState = "rolling_back"
	RolledBack  SagaState = "rolled_back"
	Incomplete  SagaState = "incomplete" // rolled back, with steps left
)

// A Saga is a run of writes that are undone together.
type Saga struct {
	ID       string
	Title    string // what it is about, such as the start of a prompt, or ""
	Scope    string
	Owner    string // the lease of the guard whose exit commits it, or ""
	State    SagaState
	Started  time.Time
	IdleAt   time.Time
	UndoneAt time.Time
	Paused   bool    // its scope takes no writes until a person resumes it
	Chosen   []int64 // the steps that its last rollback was for, or nil for all
}

// A Scope is a line of sagas, of which at most one is open.
type Scope struct {
	Name  string
	Owner string
	Idle  time.Duration
	Title string // of the next saga that begins in it
}

// A Barred error says why a scope takes no write.
type Barred string

func (e Barred) Error() string { return string(e) }

const (
	sagaColumns = `SELECT id, scope, owner, state, started, idle_at, undone_at, paused, chosen, title FROM sagas `
	// The idle time does not run out under a call.
	commitIdle = `UPDATE sagas SET state = 'committed' WHERE id = $1 AND state = 'open' AND idle_at <= $2
		AND NOT EXISTS (SELECT 1 FROM steps WHERE saga = $1 AND status = 'running')`
)

// allSagas keeps out every write, as pruning has to. A write locks only a part of it: that of its scope.
var allSagas = on("sagas")

func sagasOf(scope string) lock { return lock{whole: allSagas.whole, part: scope} }

// changeSaga is change under the lock of a saga's scope. The saga's id is the statement's $1.
func (s *Store) changeSaga(ctx context.Context, topic Topic, query, id string, args ...any) (bool, error) {
	found, err := s.Saga(context.WithoutCancel(ctx), id)
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return s.change(ctx, sagasOf(found.Scope), topic, query, append([]any{id}, args...)...)
}

func readSaga(row scan) (s Saga, err error) {
	var chosen string
	err = row(&s.ID, &s.Scope, &s.Owner, &s.State, instant{&s.Started}, instant{&s.IdleAt}, instant{&s.UndoneAt}, &s.Paused, &chosen, &s.Title)
	if err == nil && chosen != "" {
		err = rawjson.Decode(chosen, &s.Chosen)
	}
	return s, err
}

// Saga returns the saga with this id.
func (s *Store) Saga(ctx context.Context, id string) (Saga, error) {
	return first(list(s.direct(ctx), readSaga, sagaColumns+`WHERE id = $1`, id))
}

// RecentSagas returns at most limit sagas, newest first.
func (s *Store) RecentSagas(ctx context.Context, limit int) ([]Saga, error) {
	return list(s.direct(ctx), readSaga, sagaColumns+`ORDER BY seq DESC LIMIT $1`, limit)
}

// LastSaga returns the newest saga of a scope.
func (s *Store) LastSaga(ctx context.Context, scope string) (Saga, error) {
	return s.direct(ctx).lastSaga(scope)
}

func (q session) lastSaga(scope string) (Saga, error) {
	return first(list(q, readSaga, sagaColumns+`WHERE scope = $1 ORDER BY seq DESC LIMIT 1`, scope))
}

// CommandToFinish returns the command that finishes the saga's rollback, and takes no step that was to stay.
func (s Saga) CommandToFinish() string {
	if len(s.Chosen) == 0 {
		return "chronoguard undo " + s.ID
	}
	return "chronoguard undo --step " + strings.Trim(rawjson.Encode(s.Chosen), "[]")
}

// Bars returns a Barred error if a write that an agent made at the given time
// must not follow this saga.
func (s Saga) Bars(made time.Time) error {
	switch {
	case s.Paused:
		return Barred(fmt.Sprintf("saga %s was rolled back, and writes are paused until a person runs: chronoguard saga resume %[1]s", s.ID))
	case s.State == RollingBack:
		return Barred(fmt.Sprintf("saga %s is being rolled back, so what this call builds on may be gone. Check the state, then decide again. "+
			"If the rollback was cut short, a person finishes it with: %s", s.ID, s.CommandToFinish()))
	case s.UndoneAt.After(made):
		return Barred(fmt.Sprintf("saga %s was rolled back while this call waited, so what it builds on may be gone. Check the state, then decide again", s.ID))
	}
	return nil
}

// currentSaga returns the open saga of a scope, and starts one if need be. It
// also returns the id of an idle saga that it had to commit first.
func (q session) currentSaga(scope Scope, made time.Time) (current, committed string, err error) {
	last, err := q.lastSaga(scope.Name)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return "", "", err
	}
	if err := last.Bars(made); err != nil {
		return "", "", err
	}
	// A guard keeps the time of a saga of its own; a shared one may have outlived all its guards.
	if last.State == SagaOpen && last.Owner == "" && last.IdleAt.Before(made) {
		n, err := q.count(commitIdle, last.ID, now())
		if err != nil {
			return "", "", err
		}
		if n > 0 {
			last.State, committed = Committed, last.ID
		}
	}
	idleAt := time.Now().Add(scope.Idle).UnixMicro()
	if last.State == SagaOpen {
		return last.ID, "", q.exec(extendSaga, last.ID, idleAt)
	}
	// The time of the last rollback is handed on, so that calls made before it stay barred.
	current = ident.New()
	err = q.exec(`INSERT INTO sagas (id, scope, owner, state, started, idle_at, undone_at, title) VALUES ($1, $2, $3, 'open', $4, $5, $6, $7)`,
		current, scope.Name, scope.Owner, now(), idleAt, micros(last.UndoneAt), scope.Title)
	return current, committed, err
}

const extendSaga = `UPDATE sagas SET idle_at = $2 WHERE id = $1 AND idle_at < $2`

// KeepOpen puts off the commit of a scope's open saga until the given time. If
// that has passed for every guard that takes part, it commits the saga. It
// returns the scope's last saga, and whether this call committed it.
func (s *Store) KeepOpen(ctx context.Context, scope string, until time.Time) (last Saga, committed bool, err error) {
	err = s.transact(ctx, sagasOf(scope), func(q session) error {
		if last, err = q.lastSaga(scope); err != nil || last.State != SagaOpen {
			return err
		}
		if err := q.exec(extendSaga, last.ID, until.UnixMicro()); err != nil {
			return err
		}
		n, err := q.count(commitIdle, last.ID, now())
		if committed = n > 0; committed {
			last.State = Committed
		}
		return err
	})
	return last, committed, err
}

// CommitIfIdle commits an open saga whose idle time has run out, and reports whether it did.
func (s *Store) CommitIfIdle(ctx context.Context, id string) (bool, error) {
	return s.changeSaga(ctx, "", commitIdle, id, now())
}

// MoveSaga changes a saga's state from one to another, and reports whether it was in the first.
func (s *Store) MoveSaga(ctx context.Context, id string, from, to SagaState) (bool, error) {
	return s.changeSaga(ctx, "", `UPDATE sagas SET state = $3 WHERE id = $1 AND state = $2`, id, from, to)
}

// A Rollback says what to undo.
type Rollback struct {
	Saga   string
	Chosen []int64 // the ids of the steps to undo, or nil for all
	Pause  bool
	// Shown is the saga's steps as a person saw them before agreeing, or nil if nobody was asked.
	Shown []Step
}

// ErrGrown means that a saga has a step that the person who was asked has not seen.
var ErrGrown = errors.New("the saga has taken another write since its steps were shown")

// BeginRollback bars writes to the saga and records that it is to be undone, so
// that another process can finish the work after a crash.
func (s *Store) BeginRollback(ctx context.Context, r Rollback) error {
	newest := int64(math.MaxInt64)
	if len(r.Shown) > 0 {
		newest = slices.MaxFunc(r.Shown, func(a, b Step) int { return cmp.Compare(a.ID, b.ID) }).ID
	}
	chosen := ""
	if r.Chosen != nil {
		chosen = rawjson.Encode(r.Chosen)
	}
	begun, err := s.changeSaga(ctx, Sagas, `UPDATE sagas SET state = 'rolling_back', chosen = $2, paused = paused OR $3 WHERE id = $1
		AND NOT EXISTS (SELECT 1 FROM steps WHERE saga = $1 AND seq > $4 AND (status <> 'failed' OR partial))`, r.Saga, chosen, r.Pause, newest)
	if err == nil && !begun {
		return ErrGrown
	}
	return err
}

// EndRollback records the state that a rollback left the saga in, and reports
// whether the saga was still being rolled back.
func (s *Store) EndRollback(ctx context.Context, id string, state SagaState) (bool, error) {
	return s.changeSaga(ctx, Sagas, `UPDATE sagas SET state = $2, undone_at = $3 WHERE id = $1 AND state = 'rolling_back'`, id, state, now())
}

// Resume lets writes follow a paused saga, or every paused saga if id is "". It returns their ids.
func (s *Store) Resume(ctx context.Context, id string) (resumed []string, err error) {
	err = s.transact(ctx, allSagas, func(q session) error {
		resumed, err = list(q, text, `UPDATE sagas SET paused = FALSE WHERE paused AND $1 IN (id, '') RETURNING id`, id)
		return err
	})
	if err != nil {
		return nil, err
	}
	s.signal(ctx, Sagas)
	return resumed, nil
}

// UnfinishedSagas returns the sagas that are open or rolling back.
func (s *Store) UnfinishedSagas(ctx context.Context) ([]Saga, error) {
	return list(s.direct(ctx), readSaga, sagaColumns+`WHERE state IN ('open', 'rolling_back') ORDER BY seq`)
}
