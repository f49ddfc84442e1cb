package hold

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/approval/desktop"
	"github.com/chronoguard/chronoguard/internal/store"
)

// followed is a request that this guard looks after, also between the retries of its call.
type followed struct {
	request  store.Request
	question Question // as it was first asked
	ctx      context.Context
	stop     context.CancelFunc
	// newest is the last call that has waited on the request.
	newest atomic.Pointer[Held]
	// formUnattended is closed once it is clear that nobody is at the client's form.
	formUnattended chan struct{}
}

type followedRequests struct {
	mu   sync.Mutex // guards byID
	byID map[string]*followed
}

// add returns the entry for a held call's request, and whether it is new.
func (all *followedRequests) add(ctx context.Context, h *Held) (f *followed, isNew bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	f, known := all.byID[h.Request.ID]
	if !known {
		f = &followed{request: h.Request, question: h.question, formUnattended: make(chan struct{})}
		f.ctx, f.stop = context.WithCancel(ctx)
		all.byID[h.Request.ID] = f
	}
	f.newest.Store(h)
	return f, !known
}

func (all *followedRequests) remove(id string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if f := all.byID[id]; f != nil {
		f.stop()
		delete(all.byID, id)
	}
}

func (all *followedRequests) all() []*followed {
	all.mu.Lock()
	defer all.mu.Unlock()
	return slices.Collect(maps.Values(all.byID))
}

// follow shows a request on the guard's own channels until it is decided, and records its expiry.
func (d *Holder) follow(h *Held) *followed {
	f, isNew := d.followed.add(d.work.Context(), h)
	if !isNew {
		return f
	}
	showing, hide := context.WithCancel(f.ctx)
	if slices.Contains(f.request.Via, store.TTY) && d.Prompt != nil {
		d.work.Go(func() { d.Prompt(showing, f.request.ID) })
	}
	d.work.Go(func() {
		hasForm := f.question.Client != nil && slices.Contains(f.request.Via, store.Client)
		if !hasForm || !f.question.Client.ShowForm(showing, f.request) {
			close(f.formUnattended)
			d.notify(showing, f)
		}
	})
	d.work.Go(func() {
		defer d.followed.remove(f.request.ID)
		defer hide()
		closed := d.waitUntilClosed(f.ctx, f.request, hide)
		if closed.State == store.Expired {
			_ = approval.Expire(f.ctx, d.home, closed) // it reads as expired either way
		}
	})
	return f
}

// notify tells the desktop of a request that no form or prompt of this guard shows.
func (d *Holder) notify(ctx context.Context, f *followed) {
	r := f.request
	hasPrompt := f.question.IsAskedElsewhere || slices.Contains(r.Via, store.TTY) && d.Prompt != nil
	if d.Notify && d.OnNobody.waits() && !hasPrompt && slices.Contains(r.Via, store.Terminal) {
		desktop.Notify(ctx, d.home, r)
	}
}

// waitUntilClosed blocks until a request is used, denied, withdrawn or expired,
// or until ctx ends. It calls decided as soon as the request is no longer pending.
func (d *Holder) waitUntilClosed(ctx context.Context, r store.Request, decided func()) store.Request {
	changed := d.home.Store.Watch(ctx, store.Requests.Of(r.ID))
	expiry := time.NewTimer(time.Until(r.Expires) + time.Millisecond)
	defer expiry.Stop()
	for {
		if current, err := d.home.Store.Request(ctx, r.ID); err == nil {
			r = current
		}
		if r.State != store.Pending {
			decided()
		}
		isOpen := r.State == store.Pending || r.State == store.Approved && !r.Taken
		if !isOpen {
			return r
		}
		select {
		case <-changed:
		case <-expiry.C:
			expiry.Reset(time.Minute) // in case the store is down just now
		case <-ctx.Done():
			return r
		}
	}
}
