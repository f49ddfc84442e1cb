// Package pipeline is the way of a call, whichever protocol it came by and
// whatever kinds of state it changes. A front does this for each call:
//
//	ticket := p.Arrive(call)                 // in the order in which calls come
//	running, err := p.Begin(ctx, ticket)     // classify, policy, approval, capture, journal
//	…make the call, unless err says why not…
//	report := p.Finish(running, outcome)     // journal, and roll back if it failed
//	…give the agent its answer, with the report and p.Notices…
//
// Each stage of a call's life is a type, and only these methods lead from one to another:
//
//	Arrive                → *Ticket
//	*Ticket   Begin       → Running, or ended by a refusal
//	          Drop        → ended, since the call needs no step
//	Running   Finish      → ended
//	          FinishLate  → ended, though nothing has said how the call went
//	          Sent, Detach, GiveUp → Running, while other writes may pass
//	          Pause       → Paused
//	          AwaitBesideDialog → Running, if its client asks by itself; see dialog.go
//	          FinishRefused     → ended, since the person there has said no
//	Paused    Continues   → taken over by the next round's ticket
//	          Abandon     → ended, with an unknown outcome
//	          Resume      → Running, in any process that knows the step's id
//
// A call that the agent makes itself, and only wants permission for, goes through Ask alone.
//
// Read begin.go and finish.go first. A read that passes takes the same way,
// and neither waits nor touches the disk on it.
//
// The package knows no wire format. It reaches state only through
// [target.Target], and people only through a [hold.Holder].
package pipeline

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/internal/approval/hold"
	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/policy"
	"github.com/chronoguard/chronoguard/internal/policy/guardfiles"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/background"
	"github.com/chronoguard/chronoguard/internal/target"
)

// A Config is what the pipelines of one process share.
type Config struct {
	Home   *home.Home
	Policy policy.Policy
	Asking hold.Settings
	Sagas  SagaSettings
	// Kinds opens the targets of other guards' steps.
	Kinds target.Kinds

	Env, Agent string
	// Untrusted lets a server's claims only raise a class.
	Untrusted bool
	// GuardFiles are held for a person whenever a call writes to them.
	GuardFiles guardfiles.Set

	// Observe, if set, is told of each call that has ended.
	Observe func(class classify.Class, outcome string, took time.Duration)
	// OnHeavyCall, if set, is told of each call that takes memory for a moment: one with
	// a before-image, long arguments or a long answer.
	OnHeavyCall func()
}

// A Source is where a pipeline's calls go: a server, or a client's own tools.
type Source struct {
	// Name returns its name for people. A server may give one only after it has started.
	Name func() string
	// OwnName returns the name that a server gives itself. It is nil for any other source.
	OwnName func() string
	// Key is equal for two starts of the same server on the same data.
	Key string
	// Project is where its client or its guard works, or [project.None].
	Project string
	// TeamMemo is [policy.TeamFile.Memo], for a source that is brief.
	TeamMemo string
	Tools    Tools
	// Targets are all asked to plan the undo of a write, and each that does gets a step.
	// If none does, the first of Fallbacks that does gets one. Some target has to take every call.
	Targets, Fallbacks []target.Target
	Callers            Callers
	// IsBrief is set if the process lasts for one event. It then watches nothing, and looks for messages only when asked.
	IsBrief bool
	// ReadAgain says how the agent can get the whole of a message that was cut.
	ReadAgain string
}

func (s Source) ownName() string {
	if s.OwnName == nil {
		return ""
	}
	return s.OwnName()
}

// Callers says whose calls a pipeline gets.
type Callers int

// The kinds of callers.
const (
	// SoleClient is the one client of this process. An approval outlasts its restart.
	SoleClient Callers = iota
	// OneOfMany is a client beside others, none of which may use its approvals.
	OneOfMany
	// Anonymous calls come from many clients, so they share no saga and no notices.
	Anonymous
)

// setup is what the parts of one pipeline share. It does not change after New.
type setup struct {
	Config
	source   Source
	work     *background.Group
	journal  *journal.Journal
	presence *store.Presence
	// disconnected is closed when the client has gone.
	disconnected chan struct{}
}

// A Pipeline takes the calls of one session. It is safe for concurrent use.
type Pipeline struct {
	*setup
	// Notices has what waits for the agent's next result.
	Notices *Notices

	holder    *hold.Holder
	writes    *writeQueue
	sagas     *sagaScopes
	rollbacks *rollbacks

	calls          atomic.Int64
	disconnectOnce sync.Once
}

// New returns a pipeline whose background work belongs to work. To end it, call
// Disconnect, cancel work and wait for it, and then call Close.
func New(config Config, source Source, work *background.Group) *Pipeline {
	config.Policy.Team = policy.TeamFileOf(source.Project, config.Home.Dir, store.ChannelNames)
	if config.Policy.Team != nil {
		config.Policy.Team.Memo = source.TeamMemo
	}
	s := &setup{
		Config: config, source: source, work: work, journal: journal.New(config.Home),
		presence: config.Home.Store.NewPresence(), disconnected: make(chan struct{}),
	}
	p := &Pipeline{setup: s, writes: &writeQueue{}, Notices: newNotices(s)}
	p.holder = hold.New(config.Asking, config.Home, s.presence, work, s.disconnected)
	p.sagas = newSagaScopes(s, p.holder.HasOpenRequest)
	p.rollbacks = &rollbacks{setup: s, holder: p.holder, writes: p.writes, notices: p.Notices}
	return p
}

// Recover joins the saga group, and finishes the rollbacks that a guard of the
// same source died in the middle of. Call it once, when the source is ready for calls.
func (p *Pipeline) Recover() {
	p.sagas.joinGroup()
	p.rollbacks.finishInterrupted()
}

// Disconnect withdraws the held calls, and lets the others go on. Call it when the client has gone.
func (p *Pipeline) Disconnect() { p.disconnectOnce.Do(func() { close(p.disconnected) }) }

// Interrupt rolls the open sagas back if the settings say so. Call it on SIGINT or SIGTERM.
func (p *Pipeline) Interrupt() {
	if p.Sagas.OnInterrupt == RollBackOnInterrupt {
		p.rollbacks.rollBackAll(p.sagas.open(p.work.Context()))
	}
}

// EndSaga commits the open saga of a scope that a front has chosen, if there is one.
func (p *Pipeline) EndSaga(ctx context.Context, scope, why string) error {
	last, err := p.Home.Store.LastSaga(ctx, scope)
	if errors.Is(err, store.ErrNotFound) || err == nil && last.State != store.SagaOpen {
		return nil
	}
	if err == nil {
		_, err = p.journal.Commit(ctx, last.ID, auditlog.Entry{Server: p.source.Name(), Reason: why})
	}
	return err
}

// Close commits the sagas that nobody else can add to, and gives up the lease.
// A process that is killed first loses nothing: whoever next looks at its sagas commits them.
func (p *Pipeline) Close() {
	p.sagas.leave()
	p.presence.End()
}
