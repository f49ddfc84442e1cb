package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/chronoguard/chronoguard/internal/target/database"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// A restoration is one transaction that takes an image's change back.
type restoration struct {
	ctx     context.Context
	session *session
	image   database.Image
	rows    database.Rows
	// tables are those of the image, in its order.
	tables []*restoredTable
}

// A restoredTable has its stored rows in two temporary tables, each with the one column "stored".
type restoredTable struct {
	database.Table
	shape
	old, new   string
	isReplaced bool
	// order is that in which its rows are changed back, or "".
	order string
	// isRefilled is set if they are deleted and inserted again instead.
	isRefilled bool
}

// Restore is for [database.Engine]. It waits for a lock only briefly, since others queue behind it, and then starts again.
func (e *Engine) Restore(ctx context.Context, image database.Image, rows database.Rows, how database.Restore) error {
	s, err := e.pool.begin(ctx, writing)
	if err != nil {
		return err
	}
	defer e.pool.release(s)
	if how.Earlier != "" {
		status, err := value[string](ctx, s, `SELECT coalesce(txid_status($1::text::bigint), 'committed')`, how.Earlier)
		switch {
		case err != nil || status == "committed":
			return err
		case status != "aborted":
			return errors.New("an earlier try is still running in the database")
		}
	}
	defer e.pool.cancelDeadlocks(ctx, s.pid)()
	for began := time.Now(); ; {
		err := (&restoration{ctx: ctx, session: s, image: image, rows: rows}).restore(how)
		if failureWith(err, lockNotAvailable, deadlockDetected, queryCanceled) == nil || ctx.Err() != nil {
			return explain(err)
		}
		if time.Since(began) > 2*lockTimeout {
			return errors.New("another session keeps its tables locked; undo again later")
		}
		if err := s.restart(ctx, writing); err != nil {
			return err
		}
		time.Sleep(maxWait / 4)
	}
}

func (r *restoration) restore(how database.Restore) error {
	if err := r.run("SET LOCAL work_mem = '64MB'"); err != nil {
		return err
	}
	if err := r.check(how.IsTrial); err != nil {
		return err
	}
	if how.IsTrial {
		return r.tryRows()
	}
	if err := r.change(); err != nil {
		return err
	}
	facts, err := listFacts(r.ctx, r.session, r.image.Relations)
	if err != nil {
		return err
	}
	token, err := value[string](r.ctx, r.session, `SELECT txid_current()::text`)
	if err != nil {
		return err
	}
	if err := how.Begin(token); err != nil {
		return err
	}
	if err := r.session.run(context.WithoutCancel(r.ctx), "COMMIT"); err != nil {
		return err
	}
	if name := firstDifference(facts, r.image.FactsBefore); name != "" && r.hasFacts() {
		return database.Difference(name + " is NOT quite as it was")
	}
	return nil
}

// hasFacts is false for a step that was stored without them.
func (r *restoration) hasFacts() bool { return len(r.image.FactsBefore)+len(r.image.FactsAfter) > 0 }

// explain takes a broken constraint for what it is: data has come since that the old rows do not fit with.
func explain(err error) error {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok && strings.HasPrefix(failure.Code, "23") {
		return database.Conflict("the old rows no longer fit in (" + failure.Message + ")")
	}
	return err
}

func (r *restoration) run(format string, args ...any) error {
	return r.session.run(r.ctx, fmt.Sprintf(format, args...))
}

func (r *restoration) number(format string, args ...any) (n int64, err error) {
	err = r.session.conn.QueryRow(r.ctx, fmt.Sprintf(format, args...)).Scan(&n)
	return n, err
}

// check loads the stored rows, and returns a conflict unless all is as the step left it.
func (r *restoration) check(isTrial bool) error {
	for i, t := range r.image.Tables {
		table := &restoredTable{Table: t, old: fmt.Sprint("pg_temp.old", i), new: fmt.Sprint("pg_temp.new", i), isReplaced: r.image.IsReplaced(t)}
		r.tables = append(r.tables, table)
		if err := r.checkTable(table, isTrial); err != nil {
			return err
		}
	}
	if !r.image.ChangesDefinitions() {
		return nil
	}
	return r.checkDefinitions(isTrial)
}

func (r *restoration) checkTable(t *restoredTable, isTrial bool) (err error) {
	if t.shape, err = shapeOf(r.ctx, r.session, t.Name); err != nil {
		return err
	}
	if t.Columns != t.New.Columns {
		return database.Conflict("the table " + t.Name + " has been changed, made or dropped since")
	}
	if t.isReplaced && t.New.Columns != "" && !isTrial {
		err = r.run("LOCK TABLE %s", t.Name)
	}
	if err := cmp.Or(err, r.load(t.old, t.Old), r.load(t.new, t.New)); err != nil || t.New.Columns == "" {
		return err
	}
	var differing int64
	if t.isReplaced {
		differing, err = r.number(`WITH now AS (SELECT row(t.*)::text FROM ONLY %s t)
			SELECT count(*) FROM ((TABLE now EXCEPT ALL TABLE %[2]s) UNION ALL (TABLE %[2]s EXCEPT ALL TABLE now)) differing`, t.Name, t.new)
	} else if err = r.pair(t); err == nil {
		differing, err = r.number(`SELECT (SELECT count(*) FROM %s) - count(*) FROM %s`, t.new, t.found())
	}
	if err == nil && differing != 0 {
		return database.Conflict(fmt.Sprintf("%s of %s have changed since", plain.Count(differing, "row"), t.Name))
	}
	return err
}

func (r *restoration) load(into string, side database.Side) error {
	if err := r.run("CREATE TEMP TABLE %s (stored text) ON COMMIT DROP", into); err != nil || side.Count == 0 {
		return err
	}
	err := r.rows.Read(side.Part, func(stored io.Reader) error {
		tag, err := r.session.conn.PgConn().CopyFrom(r.ctx, stored, "COPY "+into+" FROM STDIN")
		if err == nil && tag.RowsAffected() != side.Count {
			return errors.New("its stored rows are incomplete")
		}
		return err
	})
	return cmp.Or(err, r.run("ANALYZE %s", into))
}

// tryRows puts rows back without a commit, since only the server knows whether they pass every constraint.
// A change of definitions or of very many rows is not tried, because it would hold the application up.
func (r *restoration) tryRows() error {
	const maxTried = 10_000
	isLarge := func(t database.Table) bool { return t.Old.Count+t.New.Count > maxTried }
	if r.image.ChangesDefinitions() || slices.ContainsFunc(r.image.Tables, isLarge) {
		return nil
	}
	return r.changeRows()
}

func (r *restoration) change() error {
	change := r.changeRows
	if r.image.ChangesDefinitions() {
		change = r.changeDefinitions
	}
	if err := change(); err != nil {
		return err
	}
	for _, o := range r.image.Before {
		if err := r.session.run(r.ctx, o.Resume); err != nil {
			return err
		}
	}
	return nil
}
