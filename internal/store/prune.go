package store

import (
	"context"
	"time"
)

// Pruned counts what Prune dropped.
type Pruned struct {
	Images   int `json:"beforeImages"`
	Messages int `json:"messages"`
	Requests int `json:"requests"`
}

// Prune drops the plans of finished sagas, delivered messages and closed
// requests from before cutoff. The steps stay, as history.
func (s *Store) Prune(ctx context.Context, cutoff time.Time) (p Pruned, err error) {
	members, err := list(s.direct(ctx), text, `SELECT DISTINCT member FROM members`)
	for _, member := range members {
		if err == nil && !s.Alive(ctx, member) {
			_, err = s.change(ctx, on(member), "", `DELETE FROM members WHERE member = $1`, member)
		}
	}
	if err == nil {
		err = s.pruneJobs(ctx)
	}
	if err != nil {
		return p, err
	}
	err = s.transact(ctx, allSagas, func(q session) error {
		for _, drop := range []struct {
			count *int
			query string
		}{
			{&p.Images, `DELETE FROM plans WHERE step IN (SELECT seq FROM steps WHERE saga IN (
				SELECT id FROM sagas WHERE state IN ('committed', 'rolled_back') AND NOT paused
				AND NOT EXISTS (SELECT 1 FROM steps WHERE saga = sagas.id AND (started > $1 OR status = 'running'))))`},
			// A forced undo keeps there the state that it overwrote.
			{new(int), `UPDATE steps SET progress = '{}' WHERE progress <> '{}' AND started <= $1 AND seq NOT IN (SELECT step FROM plans)`},
			{&p.Messages, `DELETE FROM messages WHERE delivered > 0 AND delivered <= $1`},
			{&p.Requests, `DELETE FROM requests WHERE created <= $1 AND NOT (` + requestIsOpen + `)`},
			{new(int), `DELETE FROM undos WHERE made <= $1`},
			{new(int), `DELETE FROM grants WHERE expires <= $1`},
		} {
			if *drop.count, err = q.count(drop.query, cutoff.UnixMicro()); err != nil {
				return err
			}
		}
		return q.dropUnusedPieces()
	})
	if err == nil && !s.shared { // or the data would stay in the file's free pages
		_, err = s.db.ExecContext(ctx, `VACUUM; PRAGMA wal_checkpoint(TRUNCATE)`)
	}
	return p, err
}

// pruneJobs drops those that were left when a command was killed. They can hold the text of a file.
func (s *Store) pruneJobs(ctx context.Context) error {
	guards, err := list(s.direct(ctx), text, `SELECT DISTINCT guard FROM jobs`)
	for _, guard := range guards {
		if err == nil && !s.Alive(ctx, guard) {
			_, err = s.change(ctx, allJobs, "", `DELETE FROM jobs WHERE guard = $1`, guard)
		}
	}
	return err
}

// DropPlans marks the calls of some parts as pruned, for those before-images have gone from their machine.
func (s *Store) DropPlans(ctx context.Context, machine string, parts []string) error {
	return s.transact(ctx, allSagas, func(q session) error {
		for _, part := range parts {
			if err := q.exec(`DELETE FROM plans WHERE step IN (SELECT seq FROM steps WHERE call_id = $1 AND machine = $2)`, callOfPart(part), machine); err != nil {
				return err
			}
		}
		return nil
	})
}

// HasPlan reports whether the call of a part can still be undone. In doubt it says yes.
func (s *Store) HasPlan(ctx context.Context, part string) (has bool) {
	err := s.direct(ctx).row(`SELECT EXISTS (SELECT 1 FROM steps JOIN plans ON step = seq WHERE call_id = $1)`, callOfPart(part))(&has)
	return has || err != nil
}
