package store

import (
	"context"
	"time"

	"github.com/chronoguard/chronoguard/internal/wait"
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
	return s.engine.hold(ctx, name)
}

// Await takes a lease, trying again at intervals until ctx ends.
func (s *Store) Await(ctx context.Context, name string, interval time.Duration) (*Lease, error) {
	for {
		if lease, _ := s.Hold(ctx, name); lease != nil { // an error is as good a reason to try again
			return lease, nil
		}
		if !wait.For(ctx, interval) {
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
	held, err := s.engine.held(ctx, name)
	return held || err != nil
}

// Join lists the holder of a lease as a member of a club.
func (s *Store) Join(ctx context.Context, club, member string) error {
	_, err := s.change(ctx, club, "", `INSERT INTO members VALUES ($1, $2) ON CONFLICT DO NOTHING`, club, member)
	return err
}

// Leave takes a member off a club's list.
func (s *Store) Leave(ctx context.Context, club, member string) error {
	_, err := s.change(ctx, club, "", `DELETE FROM members WHERE club = $1 AND member = $2`, club, member)
	return err
}

// Attended reports whether a member of the club is alive.
func (s *Store) Attended(ctx context.Context, club string) (bool, error) {
	members, err := list(s.direct(ctx), text, `SELECT member FROM members WHERE club = $1`, club)
	for _, member := range members {
		if s.Alive(ctx, member) {
			return true, nil
		}
	}
	return false, err
}
