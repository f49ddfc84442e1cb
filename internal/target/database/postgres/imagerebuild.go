package postgres

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/chronoguard/chronoguard/internal/target/database/dbimage"
)

// This file rebuilds a database in place, in one transaction. So a kill or a fault leaves it as
// it was, nobody's connection is ended, and the role needs no right to make databases.

// A rebuilding is that transaction.
type rebuilding struct {
	ctx     context.Context
	session *session
	dbimage.Job
	// present and wanted are the definitions of From and To.
	present, wanted []dbimage.Definition
	// outdatedViews has a digest of the rows of each materialized view that a refresh would change.
	outdatedViews map[string]string
	// difference is the first thing that is known not to come back, or nil.
	difference error
}

// Rebuild is for [dbimage.Engine].
func (e *Engine) Rebuild(ctx context.Context, job dbimage.Job) error {
	return e.alone(ctx, writing, func(s *session) error {
		r := &rebuilding{ctx: ctx, session: s, Job: job}
		for _, stage := range []func() error{r.lock, r.revise, r.findOutdatedViews, r.clear, r.build, r.countRows, r.checkOutdatedViews, r.Begin} {
			if err := stage(); err != nil {
				return explain(err)
			}
		}
		if err := s.run(context.WithoutCancel(ctx), "COMMIT"); err != nil {
			return err
		}
		return r.difference
	})
}

// lock gives way after a moment, since others queue behind it, and then tries again.
func (r *rebuilding) lock() error {
	for began := time.Now(); ; {
		switch err := r.tryToLock(); {
		case err == nil:
			return r.run("SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = '5s'; SET LOCAL check_function_bodies = off; SET LOCAL xmloption = content")
		case failureWith(err, lockNotAvailable, deadlockDetected, queryCanceled) == nil || r.ctx.Err() != nil:
			return explainCopy(err)
		case time.Since(began) > 2*lockTimeout:
			return errors.New("another session keeps its tables locked; undo again later")
		}
		if err := r.session.restart(r.ctx, writing); err != nil {
			return err
		}
		time.Sleep(maxWait / 4)
	}
}

// tryToLock first takes a lock that holds up no reader or writer. It can wait long enough for that to make autovacuum give way.
func (r *rebuilding) tryToLock() error {
	if err := r.run(imageSettings + "; SET LOCAL lock_timeout = '5s'"); err != nil {
		return err
	}
	if err := lockAll(r.ctx, r.session, "SHARE UPDATE EXCLUSIVE"); err != nil {
		return err
	}
	if err := r.run(fmt.Sprint("SET LOCAL statement_timeout = ", 2*maxWait.Milliseconds())); err != nil {
		return err
	}
	return lockAll(r.ctx, r.session, "ACCESS EXCLUSIVE")
}

func (r *rebuilding) run(statements string) error { return r.session.run(r.ctx, statements) }

// tryToRun leaves the transaction as it was if the statements fail.
func (r *rebuilding) tryToRun(statements string) error {
	return r.session.attempt(r.ctx, func() error { return r.run(statements) })
}

// revise takes in what has been written since the image From.
func (r *rebuilding) revise() error {
	now, err := copyRows(r.ctx, scanner{session: r.session}, r.From, r.Content)
	if err != nil {
		return explainCopy(err)
	}
	if now.Catalog != r.From.Catalog {
		return dbimage.ErrMoved
	}
	if r.To, err = r.Revise(now); err != nil {
		return err
	}
	if r.present, err = r.Content.Definitions(now); err != nil {
		return err
	}
	r.wanted, err = r.Content.Definitions(r.To)
	return err
}

// clearQuery gives the statements that remove all but schemas and extensions. Those of a schema are what DROP SCHEMA would take along.
var clearQuery = `
WITH objects AS (
	SELECT 1 AS place, tableoid AS classid, oid AS objid FROM pg_event_trigger
	UNION SELECT 2, tableoid, oid FROM pg_publication
	UNION SELECT 3, classid, objid FROM pg_depend JOIN pg_namespace n ON n.oid = refobjid
		WHERE refclassid = 'pg_namespace'::regclass AND deptype = 'n' AND classid <> 'pg_extension'::regclass AND ` + ownSchema + `
	UNION SELECT 4, tableoid, oid FROM pg_cast WHERE oid >= 16384
	UNION SELECT 5, tableoid, oid FROM pg_foreign_server
	UNION SELECT 6, tableoid, oid FROM pg_foreign_data_wrapper)
SELECT statement FROM (
	SELECT place, format('DROP %s IF EXISTS %s CASCADE', replace(type, 'statistics object', 'statistics'), identity) AS statement
	FROM objects o, LATERAL (SELECT replace(type, 'foreign-data', 'foreign data') AS type, identity FROM pg_identify_object(classid, objid, 0)) named
	WHERE NOT EXISTS (SELECT FROM pg_depend d WHERE d.classid = o.classid AND d.objid = o.objid AND objsubid = 0 AND deptype IN ('e', 'i'))
	UNION ALL SELECT 7, 'SELECT pg_catalog.lo_unlink(' || oid || ')' FROM pg_largeobject_metadata
	UNION ALL SELECT 8, format('ALTER DEFAULT PRIVILEGES FOR ROLE %s %s REVOKE ALL ON %s FROM %s', defaclrole::regrole,
		'IN SCHEMA ' || nullif(defaclnamespace, 0)::regnamespace, ` + defaultKind + `, ` + granteeName + `) FROM pg_default_acl, aclexplode(defaclacl)
	UNION ALL SELECT 9, format('ALTER DEFAULT PRIVILEGES FOR ROLE %s GRANT %s ON %s TO %s', defaclrole::regrole, privilege_type, ` + defaultKind + `, ` + granteeName + `)
		FROM pg_default_acl, aclexplode(acldefault(translate(defaclobjtype::text, 'S', 's')::"char", defaclrole)) WHERE defaclnamespace = 0
) statements ORDER BY place`

const defaultKind = `CASE defaclobjtype WHEN 'r' THEN 'TABLES' WHEN 'S' THEN 'SEQUENCES' WHEN 'f' THEN 'FUNCTIONS' WHEN 'T' THEN 'TYPES' WHEN 'n' THEN 'SCHEMAS' ELSE 'LARGE OBJECTS' END`

// clear leaves the schemas and extensions that are wanted, since the role may not be able to make them.
func (r *rebuilding) clear() error {
	statements, err := column[string](r.ctx, r.session, clearQuery)
	if err != nil {
		return err
	}
	unwanted := dbimage.Lacking(r.present, r.wanted)
	for _, d := range unwanted {
		if d.Kind == extensionKind {
			statements = append(statements, `DROP EXTENSION IF EXISTS "`+strings.ReplaceAll(d.Name, `"`, `""`)+`" CASCADE`)
		}
	}
	for _, d := range unwanted {
		isRemade := slices.ContainsFunc(r.wanted, func(other dbimage.Definition) bool { return other.Title() == d.Title() })
		if d.Kind == schemaKind && !isRemade {
			statements = append(statements, "DROP SCHEMA IF EXISTS "+d.Name+" CASCADE")
		}
	}
	return r.run(strings.Join(statements, ";\n"))
}

// withUsualPath is needed since a function in a constraint, an index or a view may count on that.
const withUsualPath = "SET LOCAL search_path TO DEFAULT"

func (r *rebuilding) build() error {
	if err := r.define(ofSchema); err != nil {
		return err
	}
	if err := r.define(beforeRows); err != nil {
		return err
	}
	if err := r.run(withUsualPath); err != nil {
		return err
	}
	for _, table := range r.To.Tables {
		if err := r.load(table); err != nil {
			return err
		}
	}
	var counters strings.Builder
	for name, counter := range r.To.Counters {
		counters.WriteString(setCounter(name, counter))
	}
	if err := r.run(counters.String()); err != nil {
		return err
	}
	if err := r.define(afterRows); err != nil {
		return err
	}
	return r.define(ofSettings)
}

// countRows notices if a function in a constraint or an index has written while the tables were filled.
func (r *rebuilding) countRows() error {
	for _, table := range r.To.Tables {
		rows, err := r.rowsIn(table.Name)
		if err != nil {
			return err
		}
		if rows != table.Tally().Rows {
			return fmt.Errorf("a function has written to %s during the rebuild", table.Name)
		}
	}
	return nil
}

// rowsIn does not read a table that has no pages, since row-level security may forbid that.
func (r *rebuilding) rowsIn(table string) (int64, error) {
	hasPages, err := value[bool](r.ctx, r.session, "SELECT pg_relation_size($1::regclass) > 0", table)
	if err != nil || !hasPages {
		return 0, err
	}
	return value[int64](r.ctx, r.session, "SELECT count(*) FROM ONLY "+table)
}

// define makes the definitions of one stage.
func (r *rebuilding) define(stage int) error {
	lacking := dbimage.Lacking(r.wanted, r.present)
	for _, d := range r.wanted {
		if d.Stage != stage || r.hasStayed(d, lacking) {
			continue
		}
		if err := r.defineOne(d); err != nil {
			return fmt.Errorf("%s could not be made: %w", d.Title(), err)
		}
	}
	return nil
}

func (r *rebuilding) defineOne(d dbimage.Definition) error {
	switch d.Kind {
	case viewContentKind:
		return r.fillView(d)
	case schemaGrants, databaseGrants:
		if err := r.revokeAll(d); err != nil {
			return err
		}
	}
	return r.run(toRun(d))
}

// hasStayed reports whether clear has left a definition, and it is as it is wanted.
func (r *rebuilding) hasStayed(d dbimage.Definition, lacking []dbimage.Definition) bool {
	lacks := func(kind, name string) bool {
		return slices.ContainsFunc(lacking, func(other dbimage.Definition) bool { return other.Kind == kind && other.Name == name })
	}
	extension, isAboutExtension := strings.CutPrefix(d.Name, "EXTENSION ")
	switch {
	case d.Kind == schemaGrants: // a new owner takes the old one's grants over
		return !lacks(d.Kind, d.Name) && !lacks(schemaKind, d.Name)
	case d.Kind == "comment" && isAboutExtension:
		return !lacks(d.Kind, d.Name) && !lacks(extensionKind, strings.Trim(extension, `"`))
	case d.Stage == ofSchema || d.Stage == ofSettings || d.Kind == extensionKind:
		return !lacks(d.Kind, d.Name)
	}
	return false
}

func (r *rebuilding) revokeAll(grants dbimage.Definition) error {
	object, list := "SCHEMA ", `(SELECT coalesce(nspacl, acldefault('n', nspowner)) FROM pg_namespace WHERE quote_ident(nspname) = $1)`
	if grants.Kind == databaseGrants {
		object, list = "DATABASE ", `(SELECT coalesce(datacl, acldefault('d', datdba)) FROM pg_database WHERE quote_ident(datname) = $1)`
	}
	grantees, err := column[string](r.ctx, r.session, `SELECT DISTINCT `+granteeName+` FROM aclexplode(`+list+`)`, grants.Name)
	if err != nil || len(grantees) == 0 {
		return err
	}
	return r.run("REVOKE ALL ON " + object + grants.Name + " FROM " + strings.Join(grantees, ", ") + " CASCADE")
}

func (r *rebuilding) load(table dbimage.Table) error {
	if len(table.Chunks) == 0 {
		return nil
	}
	var names []string
	for _, c := range table.Columns {
		if !c.IsGenerated {
			names = append(names, c.Name)
		}
	}
	statement := "COPY " + table.Name + " (" + strings.Join(names, ", ") + ") FROM STDIN"
	if names == nil {
		statement = "COPY " + table.Name + " FROM STDIN"
	}
	rows, filler := io.Pipe()
	filled := make(chan struct{})
	go func() {
		defer close(filled)
		_ = filler.CloseWithError(writeLines(filler, r.Content, table, func(line []byte) []byte { return withoutGenerated(table, line, len(names)) }))
	}()
	_, err := r.session.conn.PgConn().CopyFrom(r.ctx, rows, statement)
	_ = rows.Close() // which ends the goroutine, if the server has refused a row
	<-filled
	return err
}

// writeLines writes what convert makes of each row of a table.
func writeLines(to io.Writer, content *dbimage.Content, table dbimage.Table, convert func(line []byte) []byte) error {
	buffered := bufio.NewWriterSize(to, 64<<10)
	err := content.EachRow(table.Chunks, func(line []byte) error {
		_, _ = buffered.Write(convert(line)) // the next write has the same error
		return buffered.WriteByte('\n')
	})
	return errors.Join(err, buffered.Flush())
}

func withoutGenerated(table dbimage.Table, line []byte, stored int) []byte {
	if stored == len(table.Columns) {
		return line
	}
	var kept [][]byte
	for i, field := range dbimage.Fields(line) {
		if !table.Columns[i].IsGenerated {
			kept = append(kept, field)
		}
	}
	return bytes.Join(kept, []byte{'\t'})
}

// Create is for [dbimage.Engine].
func (e *Engine) Create(ctx context.Context, definitions []dbimage.Definition) error {
	at := slices.IndexFunc(definitions, func(d dbimage.Definition) bool { return d.Kind == databaseKind })
	if at < 0 {
		return errors.New("its image has no definitions")
	}
	return e.runBeside(ctx, definitions[at].SQL)
}

// Drop is for [dbimage.Engine]. It fails while anybody is connected.
func (e *Engine) Drop(ctx context.Context) error {
	return e.runBeside(ctx, `DROP DATABASE "`+strings.ReplaceAll(e.pool.config.Database, `"`, `""`)+`"`)
}

// runBeside runs a statement from the database that every server has for that purpose.
func (e *Engine) runBeside(ctx context.Context, statement string) error {
	beside := &Engine{pool: &pool{config: e.pool.config.Copy()}}
	beside.pool.config.Database = "postgres"
	return beside.alone(ctx, writing, func(s *session) error {
		if err := s.run(ctx, "COMMIT"); err != nil { // neither statement can run in a transaction
			return err
		}
		return s.run(ctx, statement)
	})
}
