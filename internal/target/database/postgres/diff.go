package postgres

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"slices"
	"sync"

	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/target/database"
)

// Rows are stored as COPY writes the text of whole records, which keeps every type exactly.

// A difference is the versions of one table's rows that only one of the two snapshots sees.
type difference struct {
	table       string
	ended, made []version
}

func (w *watch) storeRows(ctx context.Context, image *database.Image, succeeded bool) (err error) {
	differences := map[*gate][]difference{}
	for _, g := range w.gates {
		if g.isEntered && !g.isWhole() {
			if differences[g], err = w.differencesAt(ctx, g); err != nil {
				return err
			}
		}
	}
	if image.Loss, err = w.sortOut(ctx, differences, succeeded); err != nil {
		return err
	}
	for _, g := range w.gates {
		for _, d := range differences[g] {
			if err := w.storeDifference(ctx, image, g, d); err != nil {
				return err
			}
		}
		if g.isEntered && g.isWhole() {
			if err := w.storeWhole(ctx, image, g); err != nil {
				return err
			}
		}
	}
	return w.storeCreated(ctx, image)
}

func (w *watch) differencesAt(ctx context.Context, g *gate) (all []difference, err error) {
	// A trigger could do anything to a table that the catalog says is only added to, or only deleted from.
	wantsBoth := w.runsCode || g.isShared
	for _, leaf := range g.Leaves {
		d := difference{table: leaf}
		if d.ended, d.made, err = w.changedVersions(ctx, leaf, wantsBoth || g.ends(), wantsBoth || g.makes()); err != nil {
			return nil, err
		}
		all = append(all, d)
	}
	return all, nil
}

// changedVersions scans a table in both snapshots at once. It returns the versions that have ended, and those that are new.
func (w *watch) changedVersions(ctx context.Context, table string, wantsEnded, wantsMade bool) (ended, made []version, err error) {
	oldest, err := value[string](ctx, w.before, `SELECT (txid_snapshot_xmin(txid_current_snapshot()) % 4294967296)::text`)
	if err != nil {
		return nil, nil, err
	}
	var scans sync.WaitGroup
	var endedErr, madeErr error
	if wantsEnded {
		scans.Go(func() {
			ended, endedErr = versions(ctx, w.before, "SELECT ctid, xmax FROM ONLY "+table+" WHERE NOT xmax = '0'::xid")
		})
	}
	if wantsMade {
		made, madeErr = versions(ctx, w.monitor, fmt.Sprintf("SELECT ctid, xmin FROM ONLY %s WHERE age(xmin) <= (SELECT age('%s'::xid))", table, oldest))
	}
	scans.Wait()
	if err := cmp.Or(endedErr, madeErr); err != nil {
		return nil, nil, err
	}
	if ended, err = versionsOnlyIn(ctx, table, ended, w.monitor); err != nil {
		return nil, nil, err
	}
	made, err = versionsOnlyIn(ctx, table, made, w.before)
	return ended, made, err
}

func (w *watch) storeDifference(ctx context.Context, image *database.Image, g *gate, d difference) (err error) {
	if len(d.ended)+len(d.made) == 0 {
		return nil
	}
	t := database.Table{Name: d.table, Root: g.Name}
	if t.Old, err = w.copyVersions(ctx, w.before, d.table, "old", "xmax", d.ended); err != nil {
		return err
	}
	if t.New, err = w.copyVersions(ctx, w.monitor, d.table, "new", "xmin", d.made); err != nil {
		return err
	}
	image.Tables = append(image.Tables, t)
	return nil
}

func partOf(table, side string) string { return ident.Digest(table)[:12] + "-" + side }

// copyRows stores the rows of a table that meet a condition.
func (w *watch) copyRows(ctx context.Context, from *session, table, side, condition string) (database.Side, error) {
	return w.copyAll(ctx, from, table, side, slices.Values([]string{condition}))
}

func (w *watch) copyAll(ctx context.Context, from *session, table, side string, conditions iter.Seq[string]) (s database.Side, err error) {
	found, err := shapeOf(ctx, from, table)
	if err != nil || found.Columns == "" {
		return s, err
	}
	s = database.Side{Part: partOf(table, side), Columns: found.Columns}
	err = w.rows.Write(s.Part, func(out io.Writer) error {
		for condition := range conditions {
			count, err := copyTo(ctx, from, out, table, condition)
			s.Count += count
			if err == nil && s.Samples == nil && count > 0 {
				s.Samples, err = samplesOf(ctx, from, table, condition)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	return s, err
}

func copyTo(ctx context.Context, from *session, out io.Writer, table, condition string) (int64, error) {
	tag, err := from.conn.PgConn().CopyTo(ctx, out, fmt.Sprintf("COPY (SELECT row(t.*) FROM ONLY %s t WHERE %s) TO STDOUT", table, condition))
	return tag.RowsAffected(), err
}

func samplesOf(ctx context.Context, from *session, table, condition string) ([]string, error) {
	const longest = 20_000
	return column[string](ctx, from, fmt.Sprintf(`SELECT CASE WHEN length(j) > %d THEN to_json(length(j) || ' characters')::text ELSE j END
		FROM (SELECT row_to_json(t.*)::text AS j FROM ONLY %s t WHERE %s LIMIT %d) sampled`, longest, table, condition, database.MostSamples))
}

// copyVersions stores the given versions. They are known by their place and by stamp, which is xmin or xmax.
func (w *watch) copyVersions(ctx context.Context, from *session, table, side, stamp string, versions []version) (database.Side, error) {
	if len(versions) == 0 {
		found, err := shapeOf(ctx, from, table)
		return database.Side{Columns: found.Columns}, err
	}
	conditions, err := conditionsFor(ctx, from, table, stamp, versions)
	if err != nil {
		return database.Side{}, err
	}
	s, err := w.copyAll(ctx, from, table, side, conditions)
	if err == nil && s.Count != int64(len(versions)) {
		err = fmt.Errorf("%d rows of %s changed, but %d could be copied", len(versions), table, s.Count)
	}
	return s, err
}
