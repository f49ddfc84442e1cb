package sqlite

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/target/database"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// objects returns the definitions in one of the attached databases, tables first.
func (s *session) objects(schema string) (objects []database.Object, err error) {
	listed, err := s.texts(`SELECT json_object('phase', instr('tivr', substr(replace(type, 'trigger', 'r'), 1, 1)), 'kind', type, 'name', name, 'relation', tbl_name,
		'create', sql, 'drop', format('DROP %s IF EXISTS main."%w"', type, name)) AS object FROM ` + schema + `.sqlite_schema
		WHERE sql IS NOT NULL AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY object ->> 'phase', rowid`)
	for _, text := range listed {
		var o database.Object
		err = cmp.Or(err, rawjson.Decode(text, &o))
		objects = append(objects, o)
	}
	return objects, err
}

func isVirtual(o database.Object) bool {
	return strings.HasPrefix(strings.ToUpper(o.Create), "CREATE VIRTUAL")
}

// A shape is what is needed to compare and to write a table's rows.
type shape struct {
	// columns are quoted, and leave out the generated ones. Unless the table is WITHOUT ROWID, the last is its rowid.
	columns []string
	// key has the places in columns of those that name a row.
	key []int
	// hasHiddenKey is set if the rowid is no column's value, so that a row may come back under another.
	hasHiddenKey bool
}

func (s *session) shapeOf(schema, table string) (found shape, err error) {
	names, err := s.texts(`SELECT name FROM pragma_table_info(?, ?) ORDER BY cid`, table, schema)
	if err != nil || names == nil {
		return found, err
	}
	for _, name := range names {
		found.columns = append(found.columns, quote(name))
	}
	facts, err := s.texts(`SELECT wr FROM pragma_table_list(?1) WHERE schema = ?2
		UNION ALL SELECT count(*) FROM pragma_index_list(?1, ?2) WHERE origin = 'pk'`, table, schema)
	keys, keysErr := s.texts(`SELECT name FROM pragma_table_info(?, ?) WHERE pk > 0 ORDER BY pk`, table, schema)
	if err := cmp.Or(err, keysErr); err != nil {
		return found, err
	}
	withoutRowID, keyIsRowID := facts[0] == "1", len(keys) == 1 && facts[1] == "0"
	if withoutRowID || keyIsRowID {
		for _, key := range keys {
			found.key = append(found.key, slices.Index(names, key))
		}
		return found, nil
	}
	// A column may take any of the rowid's three names for itself.
	free, err := s.texts(`SELECT value FROM json_each('["_rowid_", "rowid", "oid"]') WHERE value NOT IN (SELECT lower(name) FROM pragma_table_xinfo(?, ?)) ORDER BY key`, table, schema)
	if err != nil || free == nil {
		return found, cmp.Or(err, errRowIDHidden)
	}
	found.key, found.columns, found.hasHiddenKey = []int{len(names)}, append(found.columns, free[0]), true
	return found, nil
}

var errRowIDHidden = errors.New("has columns named rowid, _rowid_ and oid, so its rows cannot be told apart")

// noteCounters gives each table with AUTOINCREMENT the statements that keep its counter from falling when it is made again.
func (s *session) noteCounters(schema string, objects []database.Object) {
	const query = `SELECT format('INSERT INTO main.sqlite_sequence SELECT %Q, 0 WHERE NOT EXISTS (SELECT 1 FROM main.sqlite_sequence WHERE name = %Q);' ||
		'UPDATE main.sqlite_sequence SET seq = max(seq, %d) WHERE name = %Q', name, name, seq, name) FROM `
	for i, o := range objects {
		if o.Kind != "table" {
			continue
		}
		if found, _ := s.texts(query+schema+".sqlite_sequence WHERE name = ?", o.Name); found != nil { // most databases have no such table
			objects[i].Resume = found[0]
		}
	}
}

func (t shape) identity() string {
	if t.columns == nil {
		return ""
	}
	return ident.Digest(t.columns...)
}

// stored is the shape of the table in which rows of t are kept. Its columns have no type, so no value is converted.
func (t shape) stored() shape {
	t.columns = slices.Clone(t.columns)
	for i := range t.columns {
		t.columns[i] = fmt.Sprint("c", i)
	}
	return t
}

func (t shape) list(alias string) string {
	return alias + "." + strings.Join(t.columns, ", "+alias+".")
}

// sameKey and sameRow compare a row of alias a, which has shape t, with one of alias b.
func (t shape) sameKey(a string, other shape, b string) string {
	var conditions []string
	for _, i := range t.key {
		conditions = append(conditions, fmt.Sprintf("%s.%s = %s.%s", a, t.columns[i], b, other.columns[i]))
	}
	return strings.Join(conditions, " AND ")
}

// sameRow tells a from A whatever the collation, and 1 from 1.0.
func (t shape) sameRow(a string, other shape, b string) string {
	var conditions []string
	for i := range t.columns {
		conditions = append(conditions, fmt.Sprintf("+%[1]s.%[2]s IS +%[3]s.%[4]s COLLATE BINARY AND typeof(%[1]s.%[2]s) = typeof(%[3]s.%[4]s)", a, t.columns[i], b, other.columns[i]))
	}
	// A list, since a chain of AND may be only 1,000 long.
	return t.sameKey(a, other, b) + " AND 0 NOT IN (" + strings.Join(conditions, ", ") + ")"
}

// asJSON is the SQL for a stored row as an object, with its first columns.
func (t shape) asJSON() string {
	const maxColumns, longest = 60, 2000
	var members []string
	for i, name := range t.columns[:min(len(t.columns), maxColumns)] {
		if strings.HasPrefix(name, `"`) { // or it is the rowid
			key := "'" + strings.ReplaceAll(strings.ReplaceAll(name[1:len(name)-1], `""`, `"`), "'", "''") + "'"
			members = append(members, fmt.Sprintf("%s, iif(typeof(c%[2]d) = 'blob' OR length(c%[2]d) > %[3]d, length(c%[2]d) || ' bytes', c%[2]d)", key, i, longest))
		}
	}
	return "json_object(" + strings.Join(members, ", ") + ")"
}

// reachable returns the tables that a text can write to: those that it mentions,
// and those that their triggers, views and foreign keys lead to.
func reachable(text string, objects []database.Object) map[string]bool {
	text = strings.ToLower(text)
	mentions := func(where, name string) bool {
		return strings.Contains(where, strings.ToLower(name)) || strings.ContainsAny(name, "\"'`]")
	}
	found := map[string]bool{}
	for grew := true; grew; {
		grew = false
		for _, o := range objects {
			definition := strings.ToLower(o.Create)
			isFound := mentions(text, o.Relation)
			for name := range found {
				isShadow := strings.HasPrefix(o.Name, name+"_")
				isFound = isFound || o.Kind == "table" && (isShadow || strings.Contains(definition, "references") && mentions(definition, name))
			}
			if isFound && !found[o.Name] {
				found[o.Name], grew = true, true
				if o.Kind != "table" {
					text += " " + definition
				}
			}
		}
	}
	return found
}
