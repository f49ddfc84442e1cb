package store

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/chronoguard/chronoguard/internal/sys/background"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
)

// A Lease is a name that one holder has at a time. It ends with its process,
// however that ends, so it tells who is alive without process ids or heartbeats.
type Lease struct {
	// Lost is closed if another took the lease while the database was out of reach.
	Lost    <-chan struct{}
	Release func()
}

// Term returns a context that ends when the lease is lost.
func (l *Lease) Term(ctx context.Context) (context.Context, context.CancelFunc) {
	term, cancel := context.WithCancel(ctx)
	go func() {
		select {
		case <-l.Lost:
			cancel()
		case <-term.Done():
		}
	}()
	return term, cancel
}

// Hold takes a lease, or returns nil if another has it.
func (s *Store) Hold(ctx context.Context, name string) (*Lease, error) {
	return s.coordinator.Hold(ctx, name)
}

// Await takes a lease, trying again at intervals until ctx ends.
func (s *Store) Await(ctx context.Context, name string, interval time.Duration) (*Lease, error) {
	for {
		if lease, _ := s.Hold(ctx, name); lease != nil { // an error is as good a reason to try again
			return lease, nil
		}
		if !background.Sleep(ctx, interval) {
			return nil, context.Cause(ctx)
		}
	}
}

// Lead runs work whenever this process has the lease, until ctx ends or work
// returns by itself. Of all who call it with one name, one works at a time.
func (s *Store) Lead(ctx context.Context, name string, work func(context.Context)) {
	for {
		lease, err := s.Await(ctx, name, time.Second)
		if err != nil {
			return
		}
		term, cancel := lease.Term(ctx)
		work(term)
		finished := term.Err() == nil
		cancel()
		if lease.Release(); finished || ctx.Err() != nil {
			return
		}
	}
}

// Alive reports whether somebody has the lease. In doubt it says yes, since
// what is taken for dead gets cleared away.
func (s *Store) Alive(ctx context.Context, name string) bool {
	if name == "" { // that of a step which no process stays with
		return false
	}
	held, err := s.coordinator.IsHeld(ctx, name)
	return held || err != nil
}

// Join lists the holder of a lease as a member of a group.
func (s *Store) Join(ctx context.Context, group, member string) error {
	_, err := s.change(ctx, on(group), "", `INSERT INTO members VALUES ($1, $2) ON CONFLICT DO NOTHING`, group, member)
	return err
}

// Leave takes a member off a group's list.
func (s *Store) Leave(ctx context.Context, group, member string) error {
	_, err := s.change(ctx, on(group), "", `DELETE FROM members WHERE saga_group = $1 AND member = $2`, group, member)
	return err
}

// Attended reports whether a member of the group is alive.
func (s *Store) Attended(ctx context.Context, group string) (bool, error) {
	members, err := list(s.direct(ctx), text, `SELECT member FROM members WHERE saga_group = $1`, group)
	for _, member := range members {
		if s.Alive(ctx, member) {
			return true, nil
		}
	}
	return false, err
}

// A Presence is the lease by which other processes know that a guard lives. It
// is taken when it is first needed, so a guard that only reads never has one.
type Presence struct {
	store *Store
	name  string

	mu    sync.Mutex // guards lease and ended
	lease *Lease
	ended bool
}

// NewPresence returns a presence under a new name.
func (s *Store) NewPresence() *Presence { return &Presence{store: s, name: ident.New()} }

// Name returns the name of the lease, whether or not it has been taken.
func (p *Presence) Name() string { return p.name }

// Take takes the lease unless that has been done, and returns its name.
func (p *Presence) Take(ctx context.Context) (string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lease != nil || p.ended {
		return p.name, nil
	}
	var err error
	p.lease, err = p.store.Hold(ctx, p.name)
	if err == nil && p.lease == nil {
		err = errors.New("its lease is taken")
	}
	return p.name, err
}

// End gives the lease up for good.
func (p *Presence) End() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ended = true
	if p.lease != nil {
		p.lease.Release()
	}
}
