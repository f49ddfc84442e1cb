package postgres

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// Rows that a table once had can still be refused on their way back. PostgreSQL checks a unique index after
// each row, so the order matters. And it checks a NOT VALID constraint on every row that it is given.

// writePastConstraints tries again in another way for as long as there is one. Then it returns the first refusal.
func (r *restoration) writePastConstraints(tables []*restoredTable) error {
	var first error
	putBack, tries := "", map[string]int{}
	for {
		err := r.session.attempt(r.ctx, func() error { return r.writeRows(tables) })
		if err == nil {
			return r.session.run(r.ctx, putBack)
		}
		failure := failureWith(err, uniqueViolation, exclusionViolation, checkViolation, foreignKeyViolation)
		if failure == nil {
			return err
		}
		first = cmp.Or(first, err)
		table := pgx.Identifier{failure.SchemaName, failure.TableName}.Sanitize()
		hasAnotherWay := false
		if failure.Code == uniqueViolation || failure.Code == exclusionViolation {
			hasAnotherWay, err = r.reorder(tables, table, failure, tries[table])
			tries[table]++
		} else {
			var again string
			again, err = r.lift(table, failure.ConstraintName)
			putBack, hasAnotherWay = putBack+again, again != ""
		}
		if err != nil || !hasAnotherWay {
			return cmp.Or(err, first)
		}
	}
}

const indexColumnsQuery = `SELECT '(f.typed).' || quote_ident(attname) FROM pg_index JOIN pg_class i ON i.oid = indexrelid, unnest(indkey) WITH ORDINALITY k(number, place), pg_attribute
	WHERE indrelid = to_regclass($1) AND i.relname = $2 AND attrelid = indrelid AND attnum = number ORDER BY place`

// unorderedPlans switches the plans by which an UPDATE would not take its rows in the order that it is given.
const unorderedPlans = "SET LOCAL enable_hashjoin = %s; SET LOCAL enable_mergejoin = %[1]s; SET LOCAL enable_seqscan = %[1]s"

// reorder gives a table its next way to write its rows, and reports whether there was one.
func (r *restoration) reorder(tables []*restoredTable, name string, failure *pgconn.PgError, try int) (bool, error) {
	spelled, err := value[string](r.ctx, r.session, "SELECT "+qualified("to_regclass($1)"), name)
	at := slices.IndexFunc(tables, func(t *restoredTable) bool { return t.Name == spelled })
	if err != nil || at < 0 || tables[at].New.Count == 0 || tables[at].Old.Count == 0 {
		return false, err
	}
	columns, err := column[string](r.ctx, r.session, indexColumnsQuery, name, failure.ConstraintName)
	if err != nil {
		return false, err
	}
	// The call itself found an order, and the reverse of that works. Mostly it went by the rows' places, or by an index.
	t := tables[at]
	orders := []string{"(SELECT min(o.ctid) FROM " + t.old + " o WHERE o.stored = f.former) DESC"}
	if t.Old.Count > batchSize/4 { // that order is found row by row
		orders = []string{"f.place DESC"}
	}
	if columns != nil && failure.Code == uniqueViolation {
		orders = append([]string{strings.Join(columns, " DESC, ") + " DESC", strings.Join(columns, ", ")}, orders...)
	}
	switch {
	case try < len(orders):
		t.order = "ORDER BY " + orders[try]
		return true, r.run(unorderedPlans, "off")
	case t.isRefilled:
		return false, nil
	}
	// Two rows that have swapped their values have no such order.
	t.isRefilled = true
	return true, r.run(unorderedPlans, "on")
}

// liftQuery finds a NOT VALID constraint of a table, at the ancestor that has handed it down. Its descendants lose
// their copies with it. Each copy has a comment of its own, and is valid if its table was made or checked later.
var liftQuery = `WITH RECURSIVE line AS (SELECT to_regclass($1)::oid AS oid UNION SELECT inhparent FROM pg_inherits JOIN line ON inhrelid = line.oid),
lifted AS (SELECT * FROM pg_constraint WHERE conrelid IN (TABLE line) AND conname = $2 AND NOT convalidated AND conislocal AND coninhcount = 0),
family AS (SELECT conrelid AS oid FROM lifted UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid),
copies AS (SELECT oid, convalidated, ` + qualified("conrelid") + ` AS owner FROM pg_constraint
	WHERE conrelid IN (TABLE family) AND conname = $2 AND (coninhcount > 0 OR oid IN (SELECT oid FROM lifted)))
SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', ` + qualified("conrelid") + `, conname),
	format('ALTER TABLE %s ADD CONSTRAINT %I %s;', ` + qualified("conrelid") + `, conname, pg_get_constraintdef(oid))
	|| (SELECT string_agg(format('COMMENT ON CONSTRAINT %I ON %s IS %L;', lifted.conname, owner, obj_description(copies.oid, 'pg_constraint'))
		|| CASE WHEN copies.convalidated THEN format('ALTER TABLE %s VALIDATE CONSTRAINT %I;', owner, lifted.conname) ELSE '' END, '') FROM copies)
FROM lifted`

// lift drops a constraint that old rows need not pass, and returns the statements that make it again. For any other, it returns "".
func (r *restoration) lift(table, constraint string) (putBack string, err error) {
	found, err := structs[switches](r.ctx, r.session, liftQuery, table, constraint)
	if err != nil || len(found) == 0 {
		return "", err
	}
	return found[0].On, r.session.run(r.ctx, found[0].Off)
}
