package postgres

import (
	"cmp"
	"slices"

	"github.com/chronoguard/chronoguard/internal/lang/sql"
)

// This file follows a call into the functions that it runs: its own, and those of triggers, defaults, checks, policies and views.

// A function is one that could write. Even a STABLE one can, by calling another.
// Those that come with PostgreSQL, or with an extension, count only if they are known or declared to.
type function struct {
	ID                   uint32
	Name, Language, Body string
	IsVolatile           bool
	// Path is the search path that it sets for itself, or "".
	Path string
}

const functionQuery = `
SELECT p.oid, proname::text, lanname::text, coalesce(nullif(prosrc, ''), split_part(pg_get_functiondef(p.oid), E'\n LANGUAGE ', 2)), provolatile = 'v',
	coalesce((SELECT substr(setting, length('search_path=') + 1) FROM unnest(proconfig) setting WHERE setting LIKE 'search\_path=%'), '')
FROM pg_proc p JOIN pg_language l ON l.oid = prolang WHERE proname = ANY($1) AND prokind IN ('f', 'p') AND CASE
	WHEN pronamespace = 'pg_catalog'::regnamespace
		THEN provolatile = 'v' AND proname ~ '^(setval|set_config|lo_|lowrite|query_to_xml|pg_(?!sleep|notify|advisory_xact|typeof))'
	WHEN provolatile = 'v' THEN proname !~ '^(uuid_generate_|gen_random_|gen_salt|moddatetime|pgp_)'
	ELSE lanname IN ('sql', 'plpgsql') AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_proc'::regclass AND objid = p.oid AND deptype = 'e') END`

// usedBy is the SQL for the names of the functions that some objects, given by class and id, depend on.
func usedBy(objects string) string {
	return `SELECT DISTINCT proname::text FROM pg_depend JOIN pg_proc p ON refclassid = 'pg_proc'::regclass AND refobjid = p.oid WHERE (classid, objid) IN (` + objects + `)`
}

const columnTypes = `WITH RECURSIVE types AS (SELECT atttypid AS oid FROM pg_attribute WHERE attrelid = ANY($1) AND attnum > 0
	UNION SELECT typbasetype FROM pg_type JOIN types USING (oid)) `

// fillersQuery finds the functions that run when the server writes a row to the relations in $1, and checkersQuery those that run for an undo too.
var (
	fillersQuery = columnTypes + usedBy(`SELECT tableoid, oid FROM pg_attrdef WHERE adrelid = ANY($1)
		UNION ALL SELECT tableoid, oid FROM pg_type WHERE typtype = 'd' AND oid IN (TABLE types)
		UNION ALL SELECT tableoid, oid FROM pg_policy WHERE polrelid = ANY($1)`)
	checkersQuery = columnTypes + usedBy(`SELECT tableoid, oid FROM pg_constraint WHERE conrelid = ANY($1) OR contypid <> 0 AND contypid IN (TABLE types)
		UNION ALL SELECT 'pg_class'::regclass::oid, indexrelid FROM pg_index WHERE indrelid = ANY($1)`)
)

// viewsQuery finds the functions that run when a view with one of the names in $1 is read.
var viewsQuery = `WITH RECURSIVE views AS (SELECT oid FROM pg_class WHERE relkind = 'v' AND relname = ANY($1) AND relnamespace <> 'pg_catalog'::regnamespace
	UNION SELECT refobjid FROM views JOIN pg_rewrite r ON ev_class = views.oid JOIN pg_depend ON classid = r.tableoid AND objid = r.oid AND refclassid = 'pg_class'::regclass) ` +
	usedBy(`SELECT r.tableoid, r.oid FROM pg_rewrite r JOIN pg_class c ON c.oid = ev_class AND relkind = 'v' WHERE ev_class IN (TABLE views)`)

// A run is a function under one setting.
type run struct {
	function uint32
	setting
}

// followCalls follows what a script calls, by itself or through the views that it reads.
func (x *examination) followCalls(script sql.Script) error {
	throughViews, err := column[string](x.ctx, x.session, viewsQuery, script.Names)
	return cmp.Or(err, x.calls(slices.Concat(script.Calls, throughViews)))
}

func (x *examination) followFillers(r relation) error {
	names, err := column[string](x.ctx, x.session, fillersQuery, r.Members)
	return cmp.Or(err, x.calls(names))
}

// checkCheckers objects to a check that writes, since it would write again as the rows go back.
func (x *examination) checkCheckers() error {
	var tables []uint32
	for _, w := range x.tables {
		tables = append(tables, w.Members...)
	}
	names, err := column[string](x.ctx, x.session, checkersQuery, tables)
	if err != nil {
		return err
	}
	checkers := newExamination(x.ctx, &subject{Engine: x.Engine}, x.session)
	err = checkers.calls(names)
	x.object(checkers.obstacle)
	if checkers.tables != nil {
		x.object("a check on its tables writes to " + checkers.tables[0].Name + ", and would do so again in an undo")
	}
	return err
}

func (x *examination) calls(names []string) error {
	if len(names) == 0 {
		return nil
	}
	functions, err := structs[function](x.ctx, x.session, functionQuery, names)
	for _, f := range functions {
		err = cmp.Or(err, x.enter(f))
	}
	return err
}

func (x *examination) enter(f function) error {
	body := sql.ForFunction(f.Body)
	this := run{f.ID, setting{cmp.Or(f.Path, x.path), x.isInSubtransaction || body.HasSubtransactions}}
	if x.runs[this] {
		return nil
	}
	x.runs[this] = true
	x.runsCode = x.runsCode || f.IsVolatile
	x.callsCode = x.callsCode || f.IsVolatile && slices.Contains(x.script.Calls, f.Name)
	switch {
	case f.Language != "plpgsql" && f.Language != "sql":
		x.object("it calls " + f.Name + ", whose effect cannot be seen")
		return nil
	case body.Unsupported != "":
		x.object("it calls " + f.Name + ", which " + body.Unsupported + " in it, so its effect cannot be followed")
		return nil
	}
	callers := x.setting
	if err := x.adopt(this.setting); err != nil {
		return err
	}
	if err := x.follow(body, byCode); err != nil {
		return err
	}
	return x.adopt(callers)
}

func (x *examination) adopt(next setting) error {
	hasSamePath := next.path == x.path
	x.setting = next
	switch {
	case hasSamePath:
		return nil
	case next.path == "":
		return x.session.run(x.ctx, "SET LOCAL search_path TO DEFAULT")
	}
	_, err := value[string](x.ctx, x.session, `SELECT set_config('search_path', $1, true)`, next.path)
	return err
}
