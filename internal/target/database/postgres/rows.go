package postgres

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/target/database"
)

// This file puts rows back into tables that keep their shape.

// typed is the SQL for the rows of a temporary table as records of the real one, in the column "typed".
func (t *restoredTable) typed(from string) string {
	return fmt.Sprintf("(SELECT stored, stored::%s AS typed FROM %s OFFSET 0)", t.Name, from)
}

// found names the temporary table that has, for each new row, its place and the old row with the same key, if there is one.
func (t *restoredTable) found() string { return t.new + "_found" }

func (t *restoredTable) sameKey(a, b string) string {
	var conditions []string
	for _, name := range t.Key {
		conditions = append(conditions, a+"."+name+" = "+b+"."+name)
	}
	return strings.Join(conditions, " AND ")
}

// pair finds the new rows in the table, by their whole text. Of equal rows in a table without a key, any will do.
func (r *restoration) pair(t *restoredTable) error {
	if t.IsWhole && t.Old.Count > 0 && t.New.Count > 0 {
		if err := r.run(`CREATE TEMP TABLE %[1]s_only ON COMMIT DROP AS TABLE %[1]s EXCEPT ALL TABLE %[2]s;
			CREATE TEMP TABLE %[2]s_only ON COMMIT DROP AS TABLE %[2]s EXCEPT ALL TABLE %[1]s`, t.old, t.new); err != nil {
			return err
		}
		t.old, t.new = t.old+"_only", t.new+"_only"
	}
	query := fmt.Sprintf(`SELECT now.place, now.stored, NULL::text AS former
		FROM (SELECT t.ctid AS place, row(t.*)::text AS stored, row_number() OVER (PARTITION BY row(t.*)::text) AS copy
			FROM ONLY %[1]s t WHERE row(t.*)::text IN (TABLE %[2]s)) now
		JOIN (SELECT stored, count(*) FROM %[2]s GROUP BY 1) wanted ON wanted.stored = now.stored AND now.copy <= wanted.count`, t.Name, t.new)
	if len(t.Key) > 0 && !t.EveryRowHasKey {
		// A row that has its key is still updated in place, for deleting it would take along the rows that refer to it.
		query = fmt.Sprintf(`SELECT n.place, n.stored, o.stored AS former FROM (SELECT *, stored::%s AS typed FROM (%s) found OFFSET 0) n LEFT JOIN %s o ON %s`,
			t.Name, query, t.typed(t.old), t.sameKey("(o.typed)", "(n.typed)"))
	}
	if t.EveryRowHasKey {
		query = fmt.Sprintf(`SELECT t.ctid AS place, n.stored, o.stored AS former FROM %s n JOIN ONLY %s t ON %s AND row(t.*)::text = n.stored LEFT JOIN %s o ON %s`,
			t.typed(t.new), t.Name, t.sameKey("t", "(n.typed)"), t.typed(t.old), t.sameKey("(o.typed)", "(n.typed)"))
	}
	if t.New.Count == 0 {
		query = "SELECT NULL::tid AS place, NULL::text AS stored, NULL::text AS former WHERE false"
	}
	return r.run("CREATE TEMP TABLE %s ON COMMIT DROP AS %s; ANALYZE %[1]s", t.found(), query)
}

func fieldsOf(record string, columns []string) string {
	return "(" + record + ")." + strings.Join(columns, ", ("+record+").")
}

func (t *restoredTable) insert(condition string) string {
	return fmt.Sprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM %s o WHERE %s",
		t.Name, strings.Join(t.Inserted, ", "), fieldsOf("o.typed", t.Inserted), t.typed(t.old), condition)
}

// statements returns a DELETE, an UPDATE and an INSERT. The first two take a row only if it is still the version that was found.
func (t *restoredTable) statements() [3]string {
	stays := "f.former IS NOT NULL"
	update := "SELECT FROM " + t.found() + " WHERE false"
	switch {
	case t.isRefilled:
		stays = "f.former IS NOT DISTINCT FROM f.stored"
	case len(t.Updated) > 0:
		update = fmt.Sprintf(`UPDATE ONLY %[1]s t SET (%[2]s) = ROW(%[3]s)
			FROM (SELECT * FROM (SELECT place, former, former::%[1]s AS typed FROM %[4]s WHERE former <> stored OFFSET 0) f %[5]s OFFSET 0) f
			WHERE t.ctid = f.place RETURNING 1`, t.Name, strings.Join(t.Updated, ", "), fieldsOf("f.typed", t.Updated), t.found(), t.order)
	}
	return [3]string{
		fmt.Sprintf("DELETE FROM ONLY %s t USING %s f WHERE t.ctid = f.place AND NOT (%s) RETURNING 1", t.Name, t.found(), stays),
		update,
		t.insert("NOT EXISTS (SELECT FROM "+t.found()+" f WHERE f.former = o.stored AND "+stays+")") + " RETURNING 1",
	}
}

// planned is the SQL for how many rows those statements have to write.
func (t *restoredTable) planned() string {
	changed := "count(*) FILTER (WHERE former IS DISTINCT FROM stored) - count(former)"
	if t.isRefilled {
		changed = "count(*) - 2 * count(*) FILTER (WHERE former = stored)"
	}
	return fmt.Sprintf(`(SELECT %s FROM %s) + (SELECT count(*) FROM %s)`, changed, t.found(), t.old)
}

const writtenQuery = `SELECT coalesce(sum(n_tup_ins + n_tup_upd + n_tup_del), 0)::bigint FROM pg_stat_xact_user_tables WHERE schemaname !~ '^pg_temp'`

func (r *restoration) changeRows() error {
	tables := slices.DeleteFunc(slices.Clone(r.tables), func(t *restoredTable) bool { return t.isReplaced })
	if len(tables) == 0 {
		return nil
	}
	switchOn, err := r.switchOffTriggers(tables)
	if err != nil {
		return err
	}
	if err := r.writePastConstraints(tables); err != nil {
		return err
	}
	return r.session.run(r.ctx, switchOn)
}

// writeRows is one statement, so that foreign keys are checked only at its end, whatever their order or cycles.
func (r *restoration) writeRows(tables []*restoredTable) error {
	var parts, counts, planned []string
	for kind := range 3 { // deletes first, which make room for the rest
		for i, t := range tables {
			name := fmt.Sprintf("part%d_%d", kind, i)
			parts, counts = append(parts, name+" AS ("+t.statements()[kind]+")"), append(counts, "(SELECT count(*) FROM "+name+")")
		}
	}
	for _, t := range tables {
		planned = append(planned, t.planned())
	}
	want, wantErr := r.number("SELECT %s", strings.Join(planned, " + "))
	before, beforeErr := r.number("%s", writtenQuery)
	done, err := r.number("WITH %s SELECT %s", strings.Join(parts, ", "), strings.Join(counts, " + "))
	if err := cmp.Or(wantErr, beforeErr, err, r.run("SET CONSTRAINTS ALL IMMEDIATE")); err != nil {
		return err
	}
	after, err := r.number("%s", writtenQuery)
	switch {
	case err != nil:
		return err
	case done != want:
		return database.Conflict("one of its rows has just been changed")
	case after-before != want:
		return database.Conflict("rows that were written since refer to its rows, and would go with them")
	}
	return nil
}

// triggerQuery finds the triggers that a write to the tables in $1 fires: their own, and those that a cascade fires even if it finds no row.
var triggerQuery = `WITH written AS (SELECT to_regclass(name) AS oid FROM unnest($1::text[]) name)
SELECT format('ALTER TABLE ONLY %s DISABLE TRIGGER %I', ` + qualified("tgrelid") + `, tgname),
	format('ALTER TABLE ONLY %s ENABLE %s TRIGGER %I;', ` + qualified("tgrelid") + `, CASE tgenabled WHEN 'A' THEN 'ALWAYS' END, tgname)
FROM pg_trigger WHERE tgenabled IN ('O', 'A') AND (NOT tgisinternal OR tgconstraint = 0) AND (tgrelid IN (TABLE written)
	OR tgtype & 1 = 0 AND tgrelid IN (SELECT conrelid FROM pg_constraint WHERE confrelid IN (TABLE written) AND confdeltype::text || confupdtype::text ~ '[cnd]'))`

// switches are the statements that take something out of the way, and that put it back.
type switches struct{ Off, On string }

// switchOffTriggers keeps them from doing again what they did for the call. It returns the statements that switch them back on.
func (r *restoration) switchOffTriggers(tables []*restoredTable) (switchOn string, err error) {
	var names []string
	for _, t := range tables {
		names = append(names, t.Name)
	}
	triggers, err := structs[switches](r.ctx, r.session, triggerQuery, names)
	switchOff := ""
	for _, one := range triggers {
		switchOff, switchOn = switchOff+one.Off+";", switchOn+one.On
	}
	if err != nil {
		return "", err
	}
	return switchOn, r.session.run(r.ctx, switchOff)
}
