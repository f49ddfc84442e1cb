package pipeline

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/sys/logging"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// SagaSettings say when a saga ends, and when it is rolled back unasked.
type SagaSettings struct {
	// Automatic is --saga: a write that fails sets off a rollback.
	Automatic bool
	// Idle is how long after its last call a saga is committed.
	Idle time.Duration
	// Group names the guards of one parent process that share their sagas, or is "".
	Group         string
	OnFailure     OnFailure
	OnInterrupt   OnInterrupt
	AfterRollback AfterRollback
}

// OnFailure is what happens to a saga when one of its writes fails.
type OnFailure string

// The values of --on-failure.
const (
	RollBackOnFailure OnFailure = "rollback"
	AskOnFailure      OnFailure = "ask"
	KeepOnFailure     OnFailure = "keep"
)

// OnInterrupt is what happens to the open sagas on SIGINT or SIGTERM.
type OnInterrupt string

// The values of --on-interrupt.
const (
	KeepOnInterrupt     OnInterrupt = "keep"
	RollBackOnInterrupt OnInterrupt = "rollback"
)

// AfterRollback is what happens to the writes that follow a rollback.
type AfterRollback string

// The values of --after-rollback.
const (
	ContinueAfterRollback AfterRollback = "continue"
	PauseAfterRollback    AfterRollback = "pause"
)

// A scope is the line of sagas that a call belongs to.
type scope struct {
	store.Scope
	// isGroup is set if other guards may start its next saga while this one only reads.
	isGroup bool
}

// parentProcess is read at the start, because an orphan gets another.
var parentProcess = os.Getppid()

// A sagaScopes gives each call its scope, and commits sagas when their time has come.
type sagaScopes struct {
	*setup
	*idleTimers
}

func newSagaScopes(s *setup, hasOpenRequest func(scope string) bool) *sagaScopes {
	keepOpen := func(scope string, until time.Time) (store.Saga, error) {
		return s.journal.KeepOpen(s.work.Context(), scope, until, s.source.Name())
	}
	return &sagaScopes{s, newIdleTimers(s.work.Context(), keepOpen, hasOpenRequest)}
}

func (k *sagaScopes) scopeOf(t *Ticket) scope {
	lease := k.presence.Name()
	switch {
	case t.Scope.Name != "":
		return scope{Scope: t.Scope}
	case t.Saga != "":
		name := "named " + plain.Head(t.Saga, 100) + " " + ident.Digest(t.Saga)[:8]
		return scope{Scope: store.Scope{Name: name, Idle: k.Sagas.Idle}}
	case k.source.Callers == Anonymous:
		return scope{Scope: store.Scope{Name: "call " + t.id, Owner: lease}}
	case k.isInGroup():
		return k.groupScope()
	}
	return scope{Scope: store.Scope{Name: "guard " + lease, Owner: lease, Idle: k.Sagas.Idle}}
}

func (k *sagaScopes) isInGroup() bool { return k.Sagas.Group != "" && k.source.Callers == SoleClient }

func (k *sagaScopes) groupScope() scope {
	name := fmt.Sprintf("group %s %s %d", k.Sagas.Group, k.Home.Machine(), parentProcess)
	return scope{Scope: store.Scope{Name: name, Idle: k.Sagas.Idle}, isGroup: true}
}

// joinGroup lets the other guards of a group know that this one may still write.
func (k *sagaScopes) joinGroup() {
	if !k.isInGroup() {
		return
	}
	ctx := k.work.Context()
	if lease, err := k.presence.Take(ctx); err == nil {
		logging.WarnIf(k.Home.Store.Join(ctx, k.groupScope().Name, lease), "the guard could not join its saga group")
		k.keepTime(k.groupScope())
	}
}

// open returns the open sagas that this session has taken part in.
func (k *sagaScopes) open(ctx context.Context) (open []store.Saga) {
	for _, name := range k.timedScopes() {
		if last, err := k.Home.Store.LastSaga(ctx, name); err == nil && last.State == store.SagaOpen {
			open = append(open, last)
		}
	}
	return open
}

// leave commits the sagas that nobody else can add to.
func (k *sagaScopes) leave() {
	ctx := context.Background()
	if k.source.IsBrief { // its sagas outlast it
		return
	}
	wasLastOfGroup := k.isInGroup() && k.leaveGroup(ctx)
	for _, open := range k.open(ctx) {
		if open.Owner == k.presence.Name() || wasLastOfGroup && open.Scope == k.groupScope().Name {
			_, err := k.journal.Commit(ctx, open.ID, auditlog.Entry{Server: k.source.Name(), Reason: "the guard ended"})
			logging.WarnIf(err, "a saga could not be committed")
		}
	}
}

// leaveGroup reports whether the group is now empty.
func (k *sagaScopes) leaveGroup(ctx context.Context) bool {
	group := k.groupScope().Name
	if k.Home.Store.Leave(ctx, group, k.presence.Name()) != nil {
		return false
	}
	attended, err := k.Home.Store.Attended(ctx, group)
	return err == nil && !attended
}
