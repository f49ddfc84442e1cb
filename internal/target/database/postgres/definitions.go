package postgres

import (
	"cmp"
	"context"
	_ "embed" // for the queries
	"maps"
	"slices"

	"github.com/chronoguard/chronoguard/internal/target/database"
)

// This file reads the definitions of the relations that DDL works on.

var (
	//go:embed objects.sql
	objectQuery string
	//go:embed facts.sql
	factQuery string
	//go:embed uncarried.sql
	uncarriedQuery string
)

// The phases of objects.sql that the code has to know.
const (
	// rowsPhase is when the rows are loaded: after the tables, and before their constraints and triggers.
	rowsPhase = 4
	// unknownPhase has the dependants that cannot be made again.
	unknownPhase = 99
)

// about runs one of the queries above. It has no search path then, so that every name has its schema.
func about[T any](ctx context.Context, s *session, query string, relations []string) ([]T, error) {
	if relations == nil {
		return nil, nil
	}
	if err := s.run(ctx, `SET LOCAL search_path = ''`); err != nil {
		return nil, err
	}
	found, err := structs[T](ctx, s, query, relations)
	return found, cmp.Or(err, s.run(ctx, `SET LOCAL search_path TO DEFAULT`))
}

// listObjects returns the definitions of some relations and of all that depends on them.
func listObjects(ctx context.Context, s *session, relations []string) ([]database.Object, error) {
	return about[database.Object](ctx, s, objectQuery, relations)
}

// A remark says something of a named object.
type remark struct{ Name, Text string }

func listFacts(ctx context.Context, s *session, relations []string) (map[string]string, error) {
	list, err := about[remark](ctx, s, factQuery, relations)
	facts := map[string]string{}
	for _, fact := range list {
		facts[fact.Name] = fact.Text
	}
	return facts, err
}

// firstDifference names an object whose facts differ, or returns "".
func firstDifference(a, b map[string]string) string {
	for _, name := range slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Keys(a)), slices.Collect(maps.Keys(b))))) {
		if a[name] != b[name] {
			return name
		}
	}
	return ""
}

// changedDefinitions returns an image that has all but the rows.
func (w *watch) changedDefinitions(ctx context.Context) (image database.Image, err error) {
	image.Relations, image.Before, image.FactsBefore = w.relations, w.objects, w.facts
	if image.After, err = listObjects(ctx, w.monitor, w.relations); err != nil {
		return image, err
	}
	if image.FactsAfter, err = listFacts(ctx, w.monitor, w.relations); err != nil {
		return image, err
	}
	for _, table := range w.widened {
		added, err := addedColumns(ctx, w.monitor, table)
		if err != nil {
			return image, err
		}
		image.Added = append(image.Added, added...)
	}
	return image, nil
}

// The statements give the column its value by a default, and then its own default.
const addedQuery = `
SELECT quote_ident(attname) AS name,
	format('%I %s', attname, format_type(atttypid, atttypmod)) || CASE WHEN attcollation <> typcollation THEN ' COLLATE ' || attcollation::regcollation ELSE '' END
		|| CASE WHEN attnotnull THEN ' NOT NULL' ELSE '' END,
	coalesce('SET DEFAULT ' || pg_get_expr(adbin, adrelid), 'DROP DEFAULT')
FROM pg_attribute JOIN pg_type t ON t.oid = atttypid LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
WHERE attrelid = to_regclass($1) AND attnum > $2 AND NOT attisdropped ORDER BY attnum`

func addedColumns(ctx context.Context, s *session, table relation) (added []database.Column, err error) {
	type newColumn struct{ Name, Definition, Default string }
	columns, err := structs[newColumn](ctx, s, addedQuery, table.Name, table.LastColumn)
	if err != nil {
		return nil, err
	}
	for _, c := range columns {
		// A row that has been written since is a newer version, so the first one has the value that the call gave to all.
		literal, err := value[string](ctx, s, "SELECT quote_nullable((SELECT "+c.Name+"::text FROM "+table.Name+" LIMIT 1))")
		if err != nil {
			return nil, err
		}
		alter := "ALTER TABLE " + table.Name
		add := alter + " ADD " + c.Definition + " DEFAULT " + literal + "; " + alter + " ALTER " + c.Name + " " + c.Default
		added = append(added, database.Column{Table: table.Name, Name: c.Name, Value: literal, Add: add})
	}
	return added, nil
}
