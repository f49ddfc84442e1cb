package postgres

import "context"

// A relation is a table, a view or an index, as the catalog has it. Its names are quoted, with their schemas.
type relation struct {
	Name, Root string
	Kind       string
	// Leaves are the tables that hold its rows: itself, its partitions and its heirs.
	Leaves []string
	// Members are the ids of all those, and of any partitioned table among them.
	Members []uint32
	// Size includes the values that are stored out of line.
	Size       int64
	LastColumn int16
	// Obstacle is why its rows cannot be watched and put back, or "".
	Obstacle string
	IsOwned  bool
	// Bases are what a view reads from, or an index is on.
	Bases []string
	// Triggers are the functions that its triggers call.
	Triggers []string
}

func (r relation) isIndex() bool { return r.Kind == "i" || r.Kind == "I" }

// qualified is the SQL for the quoted name of the relation with an oid.
func qualified(oid string) string {
	return `(pg_identify_object('pg_class'::regclass, ` + oid + `, 0)).identity`
}

var relationQuery = `
WITH RECURSIVE family AS (SELECT to_regclass($1)::oid AS oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid),
members AS (SELECT c.*, pg_has_role(c.relowner, 'USAGE') AS owned FROM pg_class c JOIN family USING (oid)),
triggers AS (SELECT * FROM pg_trigger WHERE tgrelid IN (SELECT oid FROM family) AND NOT tgisinternal AND tgenabled <> 'D')
SELECT ` + qualified("c.oid") + `, ` + qualified("coalesce(pg_partition_root(c.oid), c.oid)") + `, c.relkind::text,
	ARRAY(SELECT ` + qualified("m.oid") + ` FROM members m WHERE m.relkind = 'r' ORDER BY m.oid),
	ARRAY(SELECT oid FROM members), (SELECT coalesce(sum(pg_table_size(oid)), 0) FROM members)::bigint, c.relnatts,
	CASE WHEN EXISTS (SELECT FROM members WHERE relkind = 'f') THEN 'is a foreign table'
		WHEN c.relkind IN ('v', 'm', 'i', 'I') AND NOT EXISTS (SELECT FROM pg_rewrite WHERE ev_class = c.oid AND rulename <> '_RETURN') THEN ''
		WHEN EXISTS (SELECT FROM pg_rewrite WHERE ev_class = c.oid) THEN 'has rules'
		WHEN EXISTS (SELECT FROM members WHERE row_security_active(oid)) THEN 'hides rows from this role'
		WHEN EXISTS (SELECT FROM members m, unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) p WHERE NOT has_table_privilege(m.oid, p))
			THEN 'cannot be both read and written by this role'
		WHEN NOT has_schema_privilege(c.relnamespace, 'USAGE') THEN 'is in a schema that this role may not use'
		WHEN EXISTS (SELECT FROM triggers JOIN members m ON m.oid = tgrelid WHERE NOT owned) THEN 'has triggers, which only its owner can switch off for an undo'
		WHEN EXISTS (SELECT FROM pg_constraint JOIN members m ON m.oid = conrelid WHERE NOT convalidated AND NOT owned)
			THEN 'has a constraint that old rows need not pass, and which only its owner can lift for an undo'
		WHEN EXISTS (SELECT FROM pg_constraint JOIN pg_attribute ON atttypid = contypid WHERE NOT convalidated AND attrelid = c.oid)
			THEN 'has a column whose domain old rows need not fit'
		WHEN EXISTS (SELECT FROM pg_publication p WHERE (pubdelete OR pubupdate) AND EXISTS (SELECT FROM members m WHERE m.relkind = 'r'
			AND (m.relreplident = 'n' OR m.relreplident = 'd' AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = m.oid AND indisprimary))
			AND m.oid IN (SELECT relid FROM pg_get_publication_tables(p.pubname))))
			THEN 'is published without a replica identity, so no row of it can be deleted or changed'
		ELSE '' END,
	c.owned,
	ARRAY(SELECT DISTINCT ` + qualified("d.refobjid") + ` FROM pg_rewrite r JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid
		WHERE r.ev_class = c.oid AND d.refclassid = 'pg_class'::regclass AND d.refobjid <> c.oid
		UNION SELECT ` + qualified("indrelid") + ` FROM pg_index WHERE indexrelid = c.oid),
	ARRAY(SELECT proname::text FROM triggers JOIN pg_proc p ON p.oid = tgfoid UNION ` + usedBy("SELECT 'pg_trigger'::regclass::oid, oid FROM triggers") + `)
FROM members c WHERE c.oid = to_regclass($1)`

// A reference is a foreign key to a table.
type reference struct {
	Child string
	// OnDelete and OnUpdate are c for cascade, n for set null, d for set default, and a or r for neither.
	OnDelete, OnUpdate          string
	ChildColumns, ParentColumns string
}

func columnList(table, numbers string) string {
	return `(SELECT string_agg(quote_ident(attname), ', ' ORDER BY place) FROM unnest(` + numbers + `) WITH ORDINALITY k(number, place)
		JOIN pg_attribute ON attrelid = ` + table + ` AND attnum = number)`
}

var referenceQuery = `SELECT ` + qualified("conrelid") + `, confdeltype::text, confupdtype::text, ` + columnList("conrelid", "conkey") + `, ` +
	columnList("confrelid", "confkey") + ` FROM pg_constraint WHERE contype = 'f' AND confrelid = ANY($1) AND conparentid = 0 ORDER BY oid`

// A shape is what is needed to write a table's rows back.
type shape struct {
	// Columns identifies them all, with their types.
	Columns string
	// Inserted are all but the generated ones, Updated those that can be set, and Key those that name a row, if there are such.
	Inserted, Updated, Key []string
	// EveryRowHasKey is false if there is no key, or if that may be NULL.
	EveryRowHasKey bool
}

const shapeQuery = `
WITH columns AS (SELECT *, quote_ident(attname) AS quoted FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped),
key AS (SELECT (indkey::int2[])[0:indnkeyatts - 1] AS numbers, EXISTS (SELECT FROM columns WHERE attnum = ANY(indkey) AND NOT attnotnull) AS nullable
	FROM pg_index WHERE indrelid = to_regclass($1) AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
	ORDER BY nullable, indisprimary DESC, EXISTS (SELECT FROM pg_constraint WHERE contype = 'f' AND conindid = indexrelid) DESC, indexrelid LIMIT 1)
SELECT CASE WHEN to_regclass($1) IS NULL THEN '' ELSE md5(coalesce((SELECT string_agg(quoted || ' ' || atttypid || ' ' || atttypmod, ',' ORDER BY attnum) FROM columns), '')) END,
	ARRAY(SELECT quoted FROM columns WHERE attgenerated = '' ORDER BY attnum),
	ARRAY(SELECT quoted FROM columns WHERE attgenerated = '' AND attidentity <> 'a' ORDER BY attnum),
	ARRAY(SELECT quoted FROM columns, key WHERE attnum = ANY(numbers) OR attidentity = 'a' ORDER BY attnum),
	EXISTS (SELECT FROM key WHERE NOT nullable)`

func shapeOf(ctx context.Context, in *session, table string) (s shape, err error) {
	err = in.conn.QueryRow(ctx, shapeQuery, table).Scan(&s.Columns, &s.Inserted, &s.Updated, &s.Key, &s.EveryRowHasKey)
	return s, err
}
