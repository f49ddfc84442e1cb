package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/chronoguard/chronoguard/internal/target/database/dbimage"
)

// This file gathers what a rebuild needs besides pg_dump's definitions, and says what stands in its way.
// A dump counts on a new database. These statements give the same result whatever is there already.

// The kinds of those definitions.
const (
	databaseKind       = "database"
	databaseSettings   = "settings of the database"
	databaseGrants     = "grants on the database"
	schemaKind         = "schema"
	schemaGrants       = "grants on the schema"
	extensionKind      = "extension"
	materializedKind   = "materialized view"
	maxLargeObjects    = 16 << 20
	largeObjectsTooBig = "its large objects take more than 16 MiB, or have another owner or grants"
)

// grantsOn is the SQL for the statements that give an access list. object is the SQL for the words that name its thing.
func grantsOn(object, list string) string {
	return `coalesce((SELECT string_agg(format('GRANT %s ON %s TO %s%s;', privilege_type, ` + object + `, ` + granteeName + `,
		CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END), E'\n' ORDER BY place)
		FROM aclexplode(` + list + `) WITH ORDINALITY a(grantor, grantee, privilege_type, is_grantable, place)), '')`
}

const granteeName = `CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END`

// surroundingsQuery reads pg_database as JSON, since its columns differ between versions.
var surroundingsQuery = `
WITH d AS (SELECT *, to_jsonb(pg_database) AS j, quote_ident(datname) AS quoted FROM pg_database WHERE datname = current_database()),
schemas AS (SELECT n.*, quote_ident(nspname) AS quoted FROM pg_namespace n WHERE ` + ownSchema + ` AND NOT ` + isOfExtension("'pg_namespace'::regclass", "n.oid") + `)
SELECT * FROM (
SELECT '` + databaseKind + `', quoted, format('CREATE DATABASE %s OWNER %s TEMPLATE template0 ENCODING %L LC_COLLATE %L LC_CTYPE %L',
		quoted, datdba::regrole, pg_encoding_to_char(encoding), datcollate, datctype) ||
	CASE j->>'datlocprovider' WHEN 'i' THEN format(' LOCALE_PROVIDER icu ICU_LOCALE %L', coalesce(j->>'datlocale', j->>'daticulocale'))
		WHEN 'b' THEN format(' LOCALE_PROVIDER builtin BUILTIN_LOCALE %L', j->>'datlocale') WHEN 'c' THEN ' LOCALE_PROVIDER libc' ELSE '' END ||
	coalesce(' ICU_RULES ' || quote_literal(j->>'daticurules'), ''), ` + fmt.Sprint(ofDatabase) + `, '' FROM d
UNION ALL SELECT '` + databaseSettings + `', quoted, format(E'ALTER DATABASE %1$s CONNECTION LIMIT %2$s;\nCOMMENT ON DATABASE %1$s IS %3$L;\nALTER DATABASE %1$s RESET ALL;',
		quoted, datconnlimit, shobj_description(oid, 'pg_database')) ||
	coalesce((SELECT string_agg(format(E'\nALTER %sDATABASE %s SET %I TO %s;', CASE WHEN setrole <> 0 THEN 'ROLE ' || setrole::regrole || ' IN ' END, quoted, name,
			CASE WHEN name ~ '^(search_path|temp_tablespaces|.*_preload_libraries)$' AND chosen NOT IN ('', '""') THEN chosen
				WHEN name = 'search_path' THEN '''''' ELSE quote_literal(chosen) END), '' ORDER BY setrole::regrole::text, place)
		FROM pg_db_role_setting, unnest(setconfig) WITH ORDINALITY s(setting, place), split_part(setting, '=', 1) name, substr(setting, length(name) + 2) chosen
		WHERE setdatabase = d.oid), ''), ` + fmt.Sprint(ofSettings) + `, '' FROM d
UNION ALL SELECT '` + databaseGrants + `', quoted, ` + grantsOn("'DATABASE ' || quoted", "coalesce(datacl, acldefault('d', datdba))") + `, ` + fmt.Sprint(ofSettings) + `, '' FROM d
UNION ALL SELECT '` + schemaKind + `', quoted, format(E'CREATE SCHEMA IF NOT EXISTS %1$s;\nALTER SCHEMA %1$s OWNER TO %2$s;\nCOMMENT ON SCHEMA %1$s IS %3$L;',
	quoted, nspowner::regrole, obj_description(oid, 'pg_namespace')), ` + fmt.Sprint(ofSchema) + `, '' FROM schemas
UNION ALL SELECT '` + schemaGrants + `', quoted, ` + grantsOn("'SCHEMA ' || quoted", "coalesce(nspacl, acldefault('n', nspowner))") + `, ` + fmt.Sprint(ofSchema) + `, '' FROM schemas
) found (kind, name, statements, stage, none) ORDER BY stage, name, kind DESC`

const largeObjectsQuery = `SELECT 'large object', oid::text, format(E'SELECT pg_catalog.lo_from_bytea(%1$s, %2$L);\nALTER LARGE OBJECT %1$s OWNER TO %3$s;\nCOMMENT ON LARGE OBJECT %1$s IS %4$L;',
	oid, lo_get(oid), lomowner::regrole, obj_description(oid, 'pg_largeobject')), $1::int, '' FROM pg_largeobject_metadata ORDER BY oid`

// filteredViewQuery finds a materialized view whose refresh a policy would filter. What a policy lets through may
// depend on the session, so a rebuild could not fill the view as it was. A view on the way may read with its own
// owner's rights, and a function may read any table.
const filteredViewQuery = `WITH RECURSIVE reached (catalog, object, reader) AS (
		SELECT 'pg_class'::regclass::oid, oid, relowner FROM pg_class WHERE relkind = 'm' AND relispopulated
		UNION SELECT d.refclassid, d.refobjid, unnest(ARRAY[reader, v.relowner]) FROM reached
			JOIN pg_class v ON catalog = 'pg_class'::regclass AND v.oid = object
			JOIN pg_rewrite w ON w.ev_class = v.oid AND w.ev_type = '1'
			JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = w.oid)
	SELECT FROM reached JOIN pg_roles r ON r.oid = reader AND NOT r.rolsuper AND NOT r.rolbypassrls
		JOIN pg_class t ON catalog = 'pg_proc'::regclass OR catalog = 'pg_class'::regclass AND t.oid = object
	WHERE t.relrowsecurity AND (t.relforcerowsecurity OR NOT pg_has_role(r.oid, t.relowner, 'USAGE'))`

// obstacleQuery takes the owners of the definitions. A rebuild holds some locks for each relation that it drops, and for each that it makes.
var obstacleQuery = `SELECT CASE
	WHEN NOT has_database_privilege(current_database(), 'CREATE') THEN 'this role may not make schemas in it'
	WHEN EXISTS (SELECT FROM pg_roles WHERE rolname = ANY($1) AND NOT pg_has_role(oid, 'USAGE'))
		THEN 'some of it belongs to ' || (SELECT min(rolname::text) FROM pg_roles WHERE rolname = ANY($1) AND NOT pg_has_role(oid, 'USAGE')) || ', and not to this role'
	WHEN EXISTS (SELECT FROM pg_extension WHERE extname IN ('timescaledb', 'citus')) THEN 'an extension manages its tables'
	WHEN EXISTS (SELECT FROM pg_subscription_rel) THEN 'it subscribes to another database'
	WHEN EXISTS (SELECT FROM pg_largeobject_metadata WHERE lomacl IS NOT NULL OR NOT pg_has_role(lomowner, 'USAGE')) THEN '` + largeObjectsTooBig + `'
	WHEN (SELECT sum(length(lo_get(oid, 0, $2 + 1))) FROM pg_largeobject_metadata) > $2 THEN '` + largeObjectsTooBig + `'
	WHEN 4 * (SELECT count(*) FROM pg_class WHERE oid >= 16384) > current_setting('max_locks_per_transaction')::int * current_setting('max_connections')::int
		THEN 'it has more tables than one transaction can lock; raise max_locks_per_transaction to ' ||
			8 * (SELECT count(*) FROM pg_class WHERE oid >= 16384) / current_setting('max_connections')::int
	ELSE '' END`

// flawQuery says what a rebuild to the present definitions would get wrong.
const flawQuery = `SELECT CASE
	WHEN EXISTS (SELECT FROM pg_class c JOIN pg_attribute own ON own.attrelid = c.oid JOIN pg_attribute inherited ON inherited.attrelid = c.oid
			WHERE c.oid IN (SELECT inhrelid FROM pg_inherits) AND c.relkind = 'r' AND own.attnum > 0 AND NOT own.attisdropped
			AND own.attinhcount = 0 AND inherited.attinhcount > 0 AND inherited.attnum > own.attnum)
		THEN 'a table has inherited a column after its own, and would get them in another order'
	WHEN EXISTS (` + filteredViewQuery + `) THEN 'a materialized view may read a table whose policies hide rows from it'
	ELSE '' END`

const unmakeableQuery = `
SELECT 'the ` + databaseKind + ` ' || quote_ident(current_database()) FROM pg_roles
	WHERE rolname = current_user AND NOT rolsuper AND NOT rolcreatedb AND pg_has_role((SELECT datdba FROM pg_database WHERE datname = current_database()), 'USAGE')
UNION ALL SELECT 'the ` + extensionKind + ` ' || extname FROM pg_extension JOIN pg_available_extension_versions ON name = extname AND version = extversion
	WHERE superuser AND NOT trusted AND NOT (SELECT rolsuper FROM pg_roles WHERE rolname = current_user)`

// copyDefinitions fills in an image's definitions, and what stands in the way of a rebuild.
func (e *Engine) copyDefinitions(ctx context.Context, s *session, image *dbimage.Image, content *dbimage.Content) error {
	major, err := majorVersion(ctx, s)
	if err != nil {
		return err
	}
	program := findDumper(ctx, major)
	if program == "" {
		image.Definitions = ""
		image.Obstacle = fmt.Sprintf("there is no pg_dump of version %d or newer; install PostgreSQL's client programs", major)
		return nil
	}
	dump, err := e.dump(ctx, s, program)
	if err != nil {
		return err
	}
	dumped, owners := definitionsIn(dump)
	if image.Obstacle, err = value[string](ctx, s, obstacleQuery, owners, maxLargeObjects); err != nil {
		return err
	}
	if image.Flaw, err = value[string](ctx, s, flawQuery); err != nil {
		return err
	}
	unmakeable, err := column[string](ctx, s, unmakeableQuery)
	if err != nil {
		return err
	}
	image.Unmakeable = append([]string(nil), unmakeable...)
	all, err := withSurroundings(ctx, s, dumped, image.Obstacle == "")
	if err != nil {
		return err
	}
	image.HasFilledViews = slices.ContainsFunc(all, func(d dbimage.Definition) bool { return d.Kind == viewContentKind })
	image.Definitions, err = content.PutDefinitions(all)
	return err
}

func withSurroundings(ctx context.Context, s *session, dumped []dbimage.Definition, hasLargeObjects bool) ([]dbimage.Definition, error) {
	all, err := structs[dbimage.Definition](ctx, s, surroundingsQuery)
	if err != nil {
		return nil, err
	}
	all = append(all, dumped...)
	if hasLargeObjects {
		objects, err := structs[dbimage.Definition](ctx, s, largeObjectsQuery, afterRows)
		if err != nil {
			return nil, err
		}
		all = append(all, objects...)
	}
	views, err := filledViews(ctx, s, dumped)
	for _, view := range views {
		all = append(all, dbimage.Definition{Kind: viewContentKind, Name: view.Name, SQL: view.refresh(), Stage: afterRows})
	}
	return all, err
}
