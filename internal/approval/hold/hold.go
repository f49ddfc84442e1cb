// Package hold holds a guard's calls until people have decided on them.
//
// A held call is a request in the store. The channels that live in other
// processes find it there. Those that belong to the guard itself, which are the
// client's form and the guard's own terminal, are started from here.
package hold

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/background"
	"github.com/chronoguard/chronoguard/internal/sys/logging"
	"github.com/chronoguard/chronoguard/internal/text/redact"
)

// OnNobody is what happens to a call when no channel has anyone to ask.
type OnNobody string

// The values of --on-no-tty.
const (
	// Auto is Wait, unless the client is known to run with nobody at it. Then the agent is told at once, and the request stays open.
	Auto  OnNobody = "auto"
	Wait  OnNobody = "wait"
	Deny  OnNobody = "deny"
	Allow OnNobody = "allow"
)

// Settings say how a guard asks.
type Settings struct {
	Via []store.Channel
	// Hold is how long a call waits, and Timeout how long its request stays open.
	Hold, Timeout time.Duration
	OnNobody      OnNobody
	// IsHeadless, if set, reports whether the client is known to run with nobody at it.
	IsHeadless func() bool
	// Notify is set if the desktop is told of a call that waits unseen.
	Notify bool
	// OnHold, if set, is called whenever a call is held, to start the channels that need a process.
	OnHold func()
	// Prompt shows a request on the guard's own terminal until it is decided or
	// ctx ends. It is nil if there is no terminal.
	Prompt func(ctx context.Context, request string)
}

// waits reports whether a call is left for a person even if nobody is there now.
func (o OnNobody) waits() bool { return o == Auto || o == Wait }

// A Question is a call, or a rollback, that needs approval.
type Question struct {
	Call string // its id in the audit log
	// Digest is equal for identical calls, and Image for identical cards of one call.
	Digest, Image string
	Card          approval.Card

	Needed int             // how many distinct people have to approve
	Via    []store.Channel // the channels that its rule accepts, or nil for any
	// Strict keeps --on-no-tty allow from answering for a person.
	Strict bool
	// IsAskedElsewhere is set if the agent's client shows a prompt of its own, so that someone is there to ask.
	IsAskedElsewhere bool

	// Scope and Made say which saga a write would join, and when the agent made it.
	Scope   string
	Made    time.Time
	IsWrite bool

	Client Client // nil if the agent's client has no part in asking
}

// A Client is what the agent's own client can do about a held call.
type Client interface {
	// ShowForm shows the request until ctx ends or a person answers. It returns
	// false as soon as it knows that nobody will.
	ShowForm(ctx context.Context, r store.Request) (attended bool)
	// ReturnForm is for a client that gets its form as the answer to the call, and
	// then makes the call again. An error ends the hold and leaves the request
	// open. ctx ends when the request has been closed or used.
	ReturnForm(ctx context.Context, r store.Request) error
	// Progress tells the client that the call is still held.
	Progress(r store.Request)
}

// An Answer says who decided a question. After a refusal it has what is known of that.
type Answer struct {
	Request, Grant string
	By, Via        string
	// Approved is set if people approved this very call.
	Approved bool
	// Asked is when they were first shown it.
	Asked time.Time
	// Card is what they were shown.
	Card approval.Card
}

// A Holder is safe for concurrent use.
type Holder struct {
	Settings
	home         *home.Home
	presence     *store.Presence
	work         *background.Group
	disconnected <-chan struct{}
	followed     followedRequests
}

// New returns the holder of one guard. Once disconnected is closed, held calls are withdrawn.
func New(settings Settings, h *home.Home, presence *store.Presence, work *background.Group,
	disconnected <-chan struct{}) *Holder {
	return &Holder{
		Settings: settings, home: h, presence: presence, work: work,
		disconnected: disconnected,
		followed:     followedRequests{byID: map[string]*followed{}},
	}
}

// Open makes a request of a question, or finds the one that an identical call has left.
func (d *Holder) Open(ctx context.Context, q Question) (*Held, error) {
	holder, err := d.presence.Take(d.work.Context())
	if err != nil {
		return nil, err
	}
	want := store.Request{
		Digest: q.Digest, Image: q.Image, Holder: holder, Needed: max(q.Needed, 1), Via: d.channels(q),
		Expires: time.Now().Add(d.Timeout), Card: q.Card.Encode(),
	}
	opening, err := approval.Open(ctx, d.home, want, q.Call)
	if err != nil {
		return nil, err
	}
	if d.OnHold != nil {
		d.OnHold()
	}
	if opening.IsNew {
		slog.Info(fmt.Sprintf("%s (%s) waits for approval as request %s: %s%s",
			q.Card.Title(), q.Card.Class, opening.ID, approval.HowToDecide(opening.Request), whyHeld(q.Card)))
	}
	return &Held{holder: d, question: q, Request: opening.Request}, nil
}

// channels returns those that count for a question.
func (d *Holder) channels(q Question) []store.Channel {
	if q.Via == nil {
		return d.Via
	}
	lacking := func(channel store.Channel) bool { return !slices.Contains(d.Via, channel) }
	if shared := slices.DeleteFunc(slices.Clone(q.Via), lacking); len(shared) > 0 {
		return shared
	}
	slog.Warn(fmt.Sprintf("the rule %q takes decisions only through %s, which this guard does not have", q.Card.Rule, store.JoinChannels(q.Via)), logging.Once)
	return q.Via
}

// ByAllowance is the Via of an answer that a person has given for good.
const ByAllowance = "allowance"

// Granted reports whether a grant lets a call through. digest is that of its Question.
func (d *Holder) Granted(ctx context.Context, serverKey, tool, digest string) (Answer, bool) {
	grant, err := d.home.Store.GrantFor(ctx, serverKey, tool)
	if err != nil {
		return Answer{}, false
	}
	// A decision on this very call comes first, or it would be left for another.
	r, err := d.home.Store.LiveRequest(ctx, digest)
	switch {
	case errors.Is(err, store.ErrNotFound):
	case err != nil || r.State != store.Pending:
		return Answer{}, false
	case r.Holder == "":
		if withdrawn, _ := approval.Withdraw(ctx, d.home, r, "a grant let the call through"); !withdrawn {
			return Answer{}, false
		}
	}
	if grant.Kind != "" {
		return Answer{Grant: grant.ID, By: grant.Person, Via: ByAllowance}, true
	}
	return Answer{Grant: grant.ID, By: grant.Person, Via: "grant"}, true
}

// ReportOutcome tells those who approved a call how it went.
func (d *Holder) ReportOutcome(answer Answer, outcome string) {
	if answer.Approved {
		logging.WarnIf(d.home.Store.SetOutcome(d.work.Context(), answer.Request, redact.Text(outcome)), "a call's outcome could not be added to its request")
	}
}

// HasOpenRequest reports whether a call of a scope waits for approval, or for its retry.
func (d *Holder) HasOpenRequest(scope string) bool {
	return slices.ContainsFunc(d.followed.all(), func(f *followed) bool { return f.question.Scope == scope })
}

// WithdrawBarred withdraws the requests of writes that were held when their saga
// was rolled back. Those that were only queued are barred by the journal.
func (d *Holder) WithdrawBarred() {
	ctx := d.work.Context()
	for _, f := range d.followed.all() {
		if !f.question.IsWrite {
			continue
		}
		last, err := d.home.Store.LastSaga(ctx, f.question.Scope)
		if err != nil {
			continue
		}
		if why := last.Bars(f.question.Made); why != nil {
			_, _ = approval.Withdraw(ctx, d.home, f.request, why.Error()) // the journal bars it in any case
		}
	}
}
