package store

import (
	"context"
	"time"

	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// An Undo is one run of an undo or a rollback, which a redo can take back.
type Undo struct {
	ID   int64
	Made time.Time
	// Steps are the ids of those that it set out to undo, in the order of their effects.
	Steps  []int64
	Merged bool
}

const undoKey = "undos"

// AddUndo records that an undo begins on a machine.
func (s *Store) AddUndo(ctx context.Context, machine string, u Undo) error {
	_, err := s.change(ctx, on(undoKey), "", `INSERT INTO undos (machine, made, steps, merged) VALUES ($1, $2, $3, $4)`,
		machine, now(), rawjson.Encode(u.Steps), u.Merged)
	return err
}

// LastUndo returns a machine's newest undo that is not closed and is older than the one with the given id.
func (s *Store) LastUndo(ctx context.Context, machine string, olderThan int64) (u Undo, err error) {
	var steps string
	err = s.direct(ctx).row(`SELECT seq, made, steps, merged FROM undos WHERE machine = $1 AND seq < $2 AND NOT closed
		ORDER BY seq DESC LIMIT 1`, machine, olderThan)(&u.ID, instant{&u.Made}, &steps, &u.Merged)
	if err != nil {
		return u, err
	}
	return u, rawjson.Decode(steps, &u.Steps)
}

// CloseUndo notes that nothing of an undo is left to redo.
func (s *Store) CloseUndo(ctx context.Context, id int64) error {
	_, err := s.change(ctx, on(undoKey), "", `UPDATE undos SET closed = TRUE WHERE seq = $1`, id)
	return err
}

// RedoOf returns the step by which one has been made again, or 0. A redo that was killed may not have got that far.
func (s *Store) RedoOf(ctx context.Context, step int64) (redo int64, err error) {
	err = s.direct(ctx).row(`SELECT coalesce(max(seq), 0) FROM steps WHERE redoes > 0 AND redoes = $1 AND status NOT IN ('failed', 'unknown')`, step)(&redo)
	return redo, err
}

// HasKilledRedo reports whether a redo of a step has begun and was not heard of again.
func (s *Store) HasKilledRedo(ctx context.Context, step int64) (has bool, err error) {
	err = s.direct(ctx).row(`SELECT EXISTS (SELECT 1 FROM steps WHERE redoes > 0 AND redoes = $1 AND status = 'unknown')`, step)(&has)
	return has, err
}
