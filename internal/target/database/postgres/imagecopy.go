package postgres

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/chronoguard/chronoguard/internal/sys/loopback"
	"github.com/chronoguard/chronoguard/internal/target/database/dbimage"
)

// This file takes an image. imageranges.go finds the rows that have to be copied for it.

// ownSchema is the SQL for whether a row n of pg_namespace is not the system's.
const ownSchema = `n.nspname <> 'information_schema' AND n.nspname !~ '^pg_'`

func isOfExtension(catalog, oid string) string {
	return `EXISTS (SELECT FROM pg_depend e WHERE e.classid = ` + catalog + ` AND e.objid = ` + oid + ` AND e.deptype = 'e')`
}

var ownRelations = `pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE ` + ownSchema + ` AND NOT ` + isOfExtension("'pg_class'::regclass", "c.oid")

// An imagedTable is a table as the catalog has it.
type imagedTable struct {
	Name string
	// Layout changes with anything that makes the same row version read otherwise.
	Layout string
	// IsRewritten is set if it has been given a new file since the snapshot, and HasRangeScans if the server can read just some pages.
	IsRewritten, HasRangeScans bool
	Pages, Size                int64
	Columns                    []string
	Types                      []string
	IsGenerated                []bool
	Key                        []int
	IsReloaded                 bool
	Obstacle                   string
}

var imagedTablesQuery = `
WITH types AS (SELECT concat(pg_postmaster_start_time(), (SELECT count(*) || ' ' || sum(xmin::text::bigint) FROM pg_enum),
	(SELECT count(*) || ' ' || sum(a.xmin::text::bigint) FROM pg_attribute a JOIN pg_class c ON c.oid = attrelid WHERE relkind = 'c')) AS version)
SELECT format('%I.%I', n.nspname, c.relname),
	concat((TABLE types), ' ', c.oid, ' ', c.relfilenode, ' ', (SELECT sum(xmin::text::bigint) FROM pg_attribute WHERE attrelid = c.oid)),
	c.relfilenode IS DISTINCT FROM pg_relation_filenode(c.oid), current_setting('server_version_num')::int >= 140000,
	coalesce(pg_relation_size(c.oid) / current_setting('block_size')::int, 0), coalesce(pg_table_size(c.oid), 0),
	ARRAY(SELECT quote_ident(attname) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum),
	ARRAY(SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum),
	ARRAY(SELECT attgenerated <> '' FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum),
	ARRAY(SELECT (SELECT count(*) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND attnum < number AND NOT attisdropped)
		FROM pg_constraint, unnest(conkey) number WHERE conrelid = c.oid AND contype = 'p'),
	c.relhasrules OR NOT current_setting('track_counts')::bool OR NOT has_database_privilege(current_database(), 'TEMP')
		OR EXISTS (SELECT FROM pg_constraint JOIN pg_attribute ON atttypid = contypid WHERE NOT convalidated AND attrelid = c.oid)
		OR EXISTS (SELECT FROM pg_publication) AND (c.relreplident = 'n' OR c.relreplident = 'd' AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)),
	CASE WHEN NOT (has_table_privilege(c.oid, 'INSERT') AND has_table_privilege(c.oid, 'UPDATE') AND has_table_privilege(c.oid, 'DELETE'))
			THEN 'cannot be written by this role'
		WHEN row_security_active(c.oid) THEN 'has row-level security, which would hide its rows from this role'
		WHEN NOT pg_has_role(c.relowner, 'USAGE') AND EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal)
			THEN 'has triggers, which only its owner can switch off'
		ELSE '' END
FROM ` + ownRelations + ` AND c.relkind = 'r'`

// catalogs are those that hold definitions.
const catalogs = `pg_am pg_amop pg_amproc pg_attrdef pg_attribute pg_cast pg_class pg_collation pg_constraint pg_conversion pg_default_acl pg_description
	pg_enum pg_event_trigger pg_extension pg_foreign_data_wrapper pg_foreign_server pg_foreign_table pg_index pg_inherits pg_language pg_largeobject_metadata
	pg_namespace pg_opclass pg_operator pg_opfamily pg_partitioned_table pg_policy pg_proc pg_publication pg_publication_rel pg_rewrite pg_seclabel pg_sequence
	pg_statistic_ext pg_transform pg_trigger pg_ts_config pg_ts_config_map pg_ts_dict pg_type pg_depend pg_db_role_setting pg_shdescription`

// catalogQuery gives a text that changes with each of them.
func catalogQuery() string {
	parts := []string{
		`(SELECT string_agg(oid || rolname, ' ' ORDER BY oid) FROM pg_roles)`, `pg_postmaster_start_time()`,
		`(SELECT oid || ' ' || xmin::text FROM pg_database WHERE datname = current_database())`,
		`(SELECT string_agg(md5(lo_get(oid, 0, ` + strconv.Itoa(maxLargeObjects) + `)), '' ORDER BY oid) FROM pg_largeobject_metadata WHERE pg_has_role(lomowner, 'USAGE'))`,
	}
	for catalog := range strings.FieldsSeq(catalogs) {
		parts = append(parts, "(SELECT count(*) || ' ' || sum(xmin::text::bigint) FROM "+catalog+")")
	}
	return "SELECT md5(concat_ws(',', " + strings.Join(parts, ", ") + "))"
}

// hostedQuery looks for the roles that cloud providers make.
const hostedQuery = `SELECT EXISTS (SELECT FROM pg_roles WHERE rolname IN ('rds_superuser', 'cloudsqlsuperuser', 'azure_pg_admin', 'neon_superuser'))`

// imageSettings have names written in full, and rows read in the order of their places.
const imageSettings = `SET LOCAL search_path = ''; SET LOCAL synchronize_seqscans = off; SET LOCAL max_parallel_workers_per_gather = 0`

// Copy is for [dbimage.Engine].
func (e *Engine) Copy(ctx context.Context, last dbimage.Image, content *dbimage.Content) (image dbimage.Image, err error) {
	err = e.alone(ctx, frozen, func(s *session) error {
		if err := s.run(ctx, imageSettings); err != nil {
			return err
		}
		if isHosted, err := value[bool](ctx, s, hostedQuery); err != nil {
			return err
		} else if isHosted && loopback.Is(e.pool.config.Host) {
			return dbimage.ErrHosted
		}
		if err := lockAll(ctx, s, "ACCESS SHARE"); err != nil {
			return err
		}
		if image, err = copyRows(ctx, scanner{s, e.pool}, last, content); err != nil {
			return err
		}
		if image.Catalog == last.Catalog && last.Definitions != "" {
			return nil
		}
		return e.copyDefinitions(ctx, s, &image, content)
	})
	return image, explainCopy(err)
}

func explainCopy(err error) error {
	switch {
	case failureWith(err, undefinedTable, undefinedColumn, undefinedSchema) != nil:
		return dbimage.ErrMoved
	case failureWith(err, lockNotAvailable, deadlockDetected) != nil:
		return errors.New("another session keeps one of its tables locked")
	case failureWith(err, insufficientPrivilege) != nil:
		return errors.New("this role cannot read all of it (" + failureWith(err, insufficientPrivilege).Message + ")")
	}
	return err
}

func lockAll(ctx context.Context, s *session, mode string) error {
	names, err := column[string](ctx, s, `SELECT format('ONLY %I.%I', n.nspname, c.relname) FROM `+ownRelations+` AND c.relkind IN ('r', 'p') ORDER BY c.oid`)
	if err != nil || len(names) == 0 {
		return err
	}
	return s.run(ctx, "LOCK "+strings.Join(names, ", ")+" IN "+mode+" MODE")
}

// copyRows returns an image that has last's definitions. The session has to have locked the tables.
func copyRows(ctx context.Context, s scanner, last dbimage.Image, content *dbimage.Content) (image dbimage.Image, err error) {
	image = last.WithDefinitionsOnly()
	tables, err := structs[imagedTable](ctx, s.session, imagedTablesQuery)
	if err != nil {
		return image, err
	}
	if err := s.run(ctx, withoutWholeScans); err != nil {
		return image, err
	}
	var size int64
	for _, t := range tables {
		if size += t.Size; size > dbimage.MaxSize {
			return image, dbimage.ErrTooLarge
		}
		if t.IsRewritten { // between our snapshot and our lock, so that it would seem empty
			return image, dbimage.ErrMoved
		}
	}
	for _, t := range tables {
		table := t.withoutRows()
		if table.Chunks, err = t.copyRanges(ctx, s, last.Table(t.Name).Signed(), content); err != nil {
			return image, err
		}
		image.Tables = append(image.Tables, table)
	}
	image.Sort()
	if err := s.run(ctx, "SET LOCAL enable_seqscan = on"); err != nil {
		return image, err
	}
	if image, err = withFailingChecks(ctx, s.session, image); err != nil {
		return image, err
	}
	if image.Counters, err = allCounters(ctx, s.session); err != nil {
		return image, err
	}
	image.Catalog, err = value[string](ctx, s.session, catalogQuery())
	return image, err
}

// withFailingChecks marks the tables that would not take their own rows back, as one may not under CHECK (ends > now()).
func withFailingChecks(ctx context.Context, s *session, image dbimage.Image) (dbimage.Image, error) {
	checks, err := structs[struct{ Table, Name, Query string }](ctx, s, `SELECT format('%I.%I', c.nspname, c.relname), found.*
		FROM (SELECT c.oid, c.relname, n.nspname FROM `+ownRelations+` AND c.relkind = 'r' AND c.relchecks > 0) AS c,
		LATERAL (`+strings.Replace(passingChecksQuery, "ANY($1)", "c.oid", 1)+`) found`)
	for _, check := range checks {
		var fails bool
		if err := s.attempt(ctx, func() (err error) {
			fails, err = value[bool](ctx, s, "SELECT EXISTS ("+check.Query+")")
			return err
		}); fails || err != nil {
			table := image.Table(check.Table)
			table.Obstacle = "has rows that may no longer pass the check " + check.Name
			image = image.With(table)
		}
	}
	return image, err
}

func (t imagedTable) withoutRows() dbimage.Table {
	table := dbimage.Table{Name: t.Name, IsReloaded: t.IsReloaded, Obstacle: t.Obstacle}
	table.Key = append(table.Key, t.Key...)
	for i, name := range t.Columns {
		table.Columns = append(table.Columns, dbimage.Column{Name: name, Type: t.Types[i], IsGenerated: t.IsGenerated[i]})
	}
	return table
}

func allCounters(ctx context.Context, s *session) (map[string]dbimage.Counter, error) {
	sequences, err := structs[struct {
		Name     string
		Descends bool
		Column   string
	}](ctx, s, `SELECT format('%I.%I', n.nspname, c.relname), (SELECT seqincrement < 0 FROM pg_sequence WHERE seqrelid = c.oid),
		coalesce((SELECT min(pg_describe_object(refclassid, refobjid, refobjsubid)) FROM pg_depend
			WHERE classid = 'pg_class'::regclass AND objid = c.oid AND refobjsubid > 0), '') FROM `+ownRelations+` AND c.relkind = 'S'`)
	if err != nil {
		return nil, err
	}
	known := map[string]dbimage.Counter{}
	for _, sequence := range sequences {
		known[sequence.Name] = dbimage.Counter{Descends: sequence.Descends, Column: sequence.Column}
	}
	return readCounters(ctx, s, known)
}
