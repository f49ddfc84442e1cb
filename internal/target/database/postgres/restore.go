package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/chronoguard/chronoguard/internal/plain"
	"github.com/chronoguard/chronoguard/internal/target/database"
)

// A restoration is one transaction that takes an image's change back.
type restoration struct {
	ctx   context.Context
	conn  *pgx.Conn
	image database.Image
	rows  database.Rows
	// tables are those of the image, in its order.
	tables []*restoredTable
}

// A restoredTable has its stored rows in two temporary tables, each with the one column "stored".
type restoredTable struct {
	database.Table
	shape
	old, new   string
	isReplaced bool
}

// Restore is for [database.Engine].
func (e *Engine) Restore(ctx context.Context, image database.Image, rows database.Rows, how database.Restore) error {
	conn, err := e.connect(ctx)
	if err != nil {
		return err
	}
	defer e.release(conn)
	if how.Earlier != "" {
		status, err := column[string](ctx, conn, `SELECT coalesce(txid_status($1::text::bigint), 'committed')`, how.Earlier)
		switch {
		case err != nil || status[0] == "committed":
			return err
		case status[0] != "aborted":
			return errors.New("an earlier try is still running in the database")
		}
	}
	r := &restoration{ctx: ctx, conn: conn, image: image, rows: rows}
	if err := r.run("BEGIN; SET LOCAL lock_timeout = %d; SET LOCAL work_mem = '64MB'", maxHold.Milliseconds()); err != nil {
		return err
	}
	if err := r.check(how.IsTrial); err != nil {
		return explain(err)
	}
	if how.IsTrial {
		return explain(r.tryRows())
	}
	token, err := column[string](ctx, conn, `SELECT txid_current()::text`)
	if err == nil {
		err = how.Begin(token[0])
	}
	if err == nil {
		err = r.change()
	}
	if err == nil {
		err = run(context.WithoutCancel(ctx), conn, "COMMIT")
	}
	return explain(err)
}

// explain takes a broken constraint for what it is: data has come since that the old rows do not fit with.
func explain(err error) error {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok && strings.HasPrefix(failure.Code, "23") {
		return database.Conflict("the old rows no longer fit in (" + failure.Message + ")")
	}
	return err
}

func (r *restoration) run(format string, args ...any) error {
	return run(r.ctx, r.conn, fmt.Sprintf(format, args...))
}

func (r *restoration) number(format string, args ...any) (n int64, err error) {
	err = r.conn.QueryRow(r.ctx, fmt.Sprintf(format, args...)).Scan(&n)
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
	if len(database.Differing(r.image.Before, r.image.After)) == 0 {
		return nil
	}
	now, err := listObjects(r.ctx, r.conn, r.image.Relations)
	if changed := database.Differing(now, r.image.After); err == nil && len(changed) > 0 {
		return database.Conflict(fmt.Sprintf("the %s %s has changed since", changed[0].Kind, changed[0].Name))
	}
	return err
}

func (r *restoration) checkTable(t *restoredTable, isTrial bool) (err error) {
	if t.shape, err = shapeOf(r.ctx, r.conn, t.Name); err != nil {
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
		tag, err := r.conn.PgConn().CopyFrom(r.ctx, stored, "COPY "+into+" FROM STDIN")
		if err == nil && tag.RowsAffected() != side.Count {
			return errors.New("its stored rows are incomplete")
		}
		return err
	})
	return cmp.Or(err, r.run("ANALYZE %s", into))
}

// tryRows puts rows back without a commit, since only the server knows whether they pass every constraint.
// A change of definitions is not tried, because it would lock the application out.
func (r *restoration) tryRows() error {
	if len(database.Differing(r.image.Before, r.image.After)) > 0 {
		return nil
	}
	return r.changeRows()
}

func (r *restoration) change() error {
	if len(database.Differing(r.image.Before, r.image.After)) > 0 {
		if err := r.changeDefinitions(); err != nil {
			return err
		}
	} else if err := r.changeRows(); err != nil {
		return err
	}
	for _, o := range r.image.Before {
		if err := run(r.ctx, r.conn, o.Resume); err != nil {
			return err
		}
	}
	return nil
}

// changeDefinitions drops what the call made, and makes what it dropped. A table that it reshaped is made anew, so that its columns keep their order.
func (r *restoration) changeDefinitions() error {
	want := r.image.Before
	now, err := r.dropUnwanted(func(o database.Object) bool { return o.Kind == "table" })
	if err != nil {
		return err
	}
	for _, gone := range database.Missing(r.image.After, now) {
		wasChecked := func(t *restoredTable) bool { return t.isReplaced && t.Name == gone.Name }
		if gone.Kind == "table" && !strings.Contains(gone.Create, " PARTITION BY ") && !slices.ContainsFunc(r.tables, wasChecked) {
			return errors.New("the rows of " + gone.Name + " were not stored")
		}
	}
	if now, err = r.dropUnwanted(nil); err != nil {
		return err
	}
	missing := database.Missing(want, now)
	beforeRows := slices.IndexFunc(append(missing, database.Object{Phase: unknownPhase}), func(o database.Object) bool { return o.Phase > rowsPhase })
	if err := cmp.Or(r.create(missing[:beforeRows]), r.fillReplaced(), r.changeRows(), r.create(missing[beforeRows:])); err != nil {
		return err
	}
	if now, err = r.dropUnwanted(nil); err != nil { // a new table gets the default grants
		return err
	}
	if differing := database.Differing(now, want); len(differing) > 0 {
		return fmt.Errorf("the %s %s could not be made as it was", differing[0].Kind, differing[0].Name)
	}
	return nil
}

// dropUnwanted drops the objects that were not there before the call, or only some of them. It returns what is there then.
func (r *restoration) dropUnwanted(only func(database.Object) bool) ([]database.Object, error) {
	now, err := listObjects(r.ctx, r.conn, r.image.Relations)
	if err != nil {
		return nil, err
	}
	for _, o := range slices.Backward(database.Missing(now, r.image.Before)) {
		if only == nil || only(o) {
			if err := run(r.ctx, r.conn, o.Drop); err != nil {
				return nil, err
			}
		}
	}
	return listObjects(r.ctx, r.conn, r.image.Relations)
}

func (r *restoration) create(objects []database.Object) error {
	for _, o := range objects {
		if err := run(r.ctx, r.conn, o.Create); err != nil {
			return err
		}
	}
	return nil
}

func (r *restoration) fillReplaced() (err error) {
	for _, t := range r.tables {
		if !t.isReplaced || t.Old.Count == 0 {
			continue
		}
		if t.shape, err = shapeOf(r.ctx, r.conn, t.Name); err != nil {
			return err
		}
		if err := run(r.ctx, r.conn, t.insert("true")); err != nil {
			return err
		}
	}
	return nil
}
