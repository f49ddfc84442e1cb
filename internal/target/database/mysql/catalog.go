package mysql

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/chronoguard/chronoguard/internal/target/database/dbimage"
)

// This file reads a database's definitions, as the server's own SHOW CREATE gives them.

// The kinds of definitions, in the order in which they are made.
const (
	databaseKind  = "database"
	sequenceKind  = "sequence"
	tableKind     = "table"
	functionKind  = "function"
	procedureKind = "procedure"
	viewKind      = "view"
	triggerKind   = "trigger"
	eventKind     = "event"
)

// A catalog is a database without its rows.
type catalog struct {
	session
	rights      rights
	image       dbimage.Image
	definitions []dbimage.Definition
	// sizes and updates have what the server says of each table, which is a hint and no more.
	sizes   map[string]int64
	updates map[string]string
}

func readCatalog(s session) (c *catalog, err error) {
	c = &catalog{session: s, image: dbimage.Image{Counters: map[string]dbimage.Counter{}}, sizes: map[string]int64{}, updates: map[string]string{}}
	if c.rights, err = readRights(s); err != nil {
		return nil, err
	}
	if c.rights.lacking("SELECT") != "" {
		return nil, errors.New("this account may not read all of it")
	}
	if lacking := c.rights.lacking(toRebuild...); lacking != "" {
		c.image.Obstacle = "this account lacks the privilege " + lacking
	}
	for _, read := range []func() error{c.readDatabase, c.readTables, c.readColumns, c.readPrograms} {
		if err := read(); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *catalog) readDatabase() error {
	row, err := c.row(`SELECT SCHEMA_NAME, DEFAULT_CHARACTER_SET_NAME, DEFAULT_COLLATION_NAME FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = DATABASE()`)
	if err != nil {
		return err
	}
	statement := fmt.Sprintf("CREATE DATABASE %s CHARACTER SET %s COLLATE %s", quoted(row[0]), row[1], row[2])
	c.definitions = append(c.definitions, dbimage.Definition{Kind: databaseKind, Name: quoted(row[0]), SQL: statement})
	return nil
}

var (
	nextNumber = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^(\) ENGINE=\w+) AUTO_INCREMENT=(\d+)`) })
	// ownEngines keep their rows themselves.
	ownEngines = []string{"InnoDB", "MyISAM", "Aria", "MEMORY", "ARCHIVE", "CSV"}
)

func (c *catalog) readTables() error {
	// MySQL would otherwise answer from a cache that may be a day old.
	if err := c.run(`SET /*!80003 information_schema_stats_expiry = 0, */ sql_notes = 1`); err != nil {
		return err
	}
	rows, err := c.texts(`SELECT TABLE_NAME, TABLE_TYPE, ENGINE, DATA_LENGTH, concat_ws(' ', CREATE_TIME, UPDATE_TIME) FROM information_schema.TABLES
		WHERE TABLE_SCHEMA = DATABASE() AND TABLE_TYPE NOT IN ('VIEW', 'TEMPORARY') ORDER BY TABLE_TYPE <> 'SEQUENCE', BINARY TABLE_NAME`)
	if err != nil {
		return err
	}
	for _, row := range rows {
		name, kind, engine := quoted(row[0]), row[1], row[2]
		if kind == "SEQUENCE" {
			err = errors.Join(err, c.readSequence(name))
			continue
		}
		definition, counter, fault := c.tableDefinition(name)
		if fault != nil {
			return fault
		}
		c.definitions = append(c.definitions, definition)
		c.image.Counters[name] = counter
		table := dbimage.Table{Name: name, IsReloaded: engine != "InnoDB"}
		switch lacking := c.rights.lacking("INSERT", "DELETE", "TRIGGER"); {
		case lacking != "":
			table.Obstacle = "needs the privilege " + lacking + " for that, which this account lacks"
		case kind != "BASE TABLE":
			table.Obstacle = "keeps a history of its rows"
		case !slices.Contains(ownEngines, engine):
			table.Obstacle = "has the engine " + engine
		}
		c.image.Tables = append(c.image.Tables, table)
		c.sizes[name], _ = strconv.ParseInt(row[3], 10, 64) // it may be NULL
		c.updates[name] = row[4]
	}
	c.image.Sort()
	return err
}

// tableDefinition takes the next number of AUTO_INCREMENT out of it, since that moves with the rows.
func (s session) tableDefinition(name string) (dbimage.Definition, dbimage.Counter, error) {
	shown, err := s.row("SHOW CREATE TABLE " + name)
	if err != nil {
		return dbimage.Definition{}, dbimage.Counter{}, err
	}
	counter := dbimage.Counter{Value: 1}
	if found := nextNumber().FindStringSubmatch(shown[1]); found != nil {
		counter.Value, _ = strconv.ParseInt(found[2], 10, 64) // a larger one counts as the largest
	}
	return dbimage.Definition{Kind: tableKind, Name: name, Table: name, SQL: nextNumber().ReplaceAllString(shown[1], "$1")}, counter, nil
}

func (c *catalog) readSequence(name string) error {
	shown, err := c.row("SHOW CREATE SEQUENCE " + name)
	if err != nil {
		return err
	}
	position, err := c.row("SELECT next_not_cached_value, increment < 0 FROM " + name)
	if err != nil {
		return err
	}
	c.definitions = append(c.definitions, dbimage.Definition{Kind: sequenceKind, Name: name, SQL: shown[1]})
	value, err := strconv.ParseInt(position[0], 10, 64)
	c.image.Counters[sequenceKind+" "+name] = dbimage.Counter{Value: value, Descends: position[1] == "1"}
	return err
}

// edit changes the table of this name, if there is one.
func (c *catalog) edit(name string, change func(*dbimage.Table)) {
	if at, isThere := slices.BinarySearchFunc(c.image.Tables, name, func(t dbimage.Table, name string) int { return cmp.Compare(t.Name, name) }); isThere {
		change(&c.image.Tables[at])
	}
}

func (c *catalog) readColumns() error {
	columns, err := c.texts(`SELECT TABLE_NAME, COLUMN_NAME, COLUMN_TYPE, CHARACTER_SET_NAME, EXTRA FROM information_schema.COLUMNS
		WHERE TABLE_SCHEMA = DATABASE() ORDER BY ORDINAL_POSITION`)
	if err != nil {
		return err
	}
	for _, row := range columns {
		column := dbimage.Column{Name: quoted(row[1]), Type: row[2], IsGenerated: strings.Contains(row[4], " GENERATED") && !strings.Contains(row[4], "DEFAULT_GENERATED")}
		if row[3] != "" {
			column.Type += inCharacterSet + row[3]
		}
		c.edit(quoted(row[0]), func(t *dbimage.Table) { t.Columns = append(t.Columns, column) })
	}
	keys, err := c.texts(`SELECT TABLE_NAME, COLUMN_NAME FROM information_schema.STATISTICS WHERE TABLE_SCHEMA = DATABASE() AND INDEX_NAME = 'PRIMARY' ORDER BY SEQ_IN_INDEX`)
	for _, row := range keys {
		c.edit(quoted(row[0]), func(t *dbimage.Table) {
			if place := slices.IndexFunc(t.Columns, func(column dbimage.Column) bool { return column.Name == quoted(row[1]) }); place >= 0 {
				t.Key = append(t.Key, place)
			}
		})
	}
	for i, t := range c.image.Tables {
		c.image.Tables[i].IsReloaded = t.IsReloaded || t.Key == nil
	}
	return err
}

// programsQuery lists the definitions that have a definer, in the order in which they are made.
const programsQuery = `
SELECT lower(ROUTINE_TYPE), CAST(ROUTINE_NAME AS BINARY), CAST(DEFINER AS BINARY), CAST('' AS BINARY), 0 AS stage, 0 AS place
	FROM information_schema.ROUTINES WHERE ROUTINE_SCHEMA = DATABASE()
UNION ALL SELECT 'view', TABLE_NAME, DEFINER, '', 1, 0 FROM information_schema.VIEWS WHERE TABLE_SCHEMA = DATABASE()
UNION ALL SELECT 'trigger', TRIGGER_NAME, DEFINER, EVENT_OBJECT_TABLE, 2, ACTION_ORDER FROM information_schema.TRIGGERS WHERE TRIGGER_SCHEMA = DATABASE()
UNION ALL SELECT 'event', EVENT_NAME, DEFINER, '', 3, 0 FROM information_schema.EVENTS WHERE EVENT_SCHEMA = DATABASE()
ORDER BY stage, place, 2, 1`

func (c *catalog) readPrograms() error {
	rows, err := c.texts(programsQuery)
	for _, row := range rows {
		d := dbimage.Definition{Kind: row[0], Name: quoted(row[1])}
		if d.SQL, err = c.programText(d); err != nil {
			return err
		}
		isMakeable := c.rights.mayDefine(d.Kind, row[2]) && d.SQL != ""
		if !isMakeable {
			c.image.Unmakeable = append(c.image.Unmakeable, d.Title())
		}
		if d.Kind == triggerKind { // which no session can switch off
			d.Table = quoted(row[3])
			c.edit(d.Table, func(t *dbimage.Table) {
				t.IsReloaded = true
				if !isMakeable {
					t.Obstacle = "has a trigger that this account may not make again"
				}
			})
		}
		c.definitions = append(c.definitions, d)
	}
	return err
}

// programText returns a line with the settings under which a program was made, and then its statement. It returns "" if that is hidden.
func (c *catalog) programText(d dbimage.Definition) (string, error) {
	shown, err := c.row("SHOW CREATE " + strings.ToUpper(d.Kind) + " " + d.Name)
	if err != nil {
		return "", err
	}
	mode, zone, rest := shown[1], "+00:00", shown[2:]
	switch d.Kind {
	case viewKind:
		mode, rest = "", shown[1:]
	case eventKind:
		zone, rest = shown[2], shown[3:]
	}
	if rest[0] == "" {
		return "", nil
	}
	statement := strings.TrimSuffix(rest[0], ";") // MySQL keeps the separator of one that came in a batch
	if d.Kind == viewKind && c.run("SELECT 1 FROM "+d.Name+" LIMIT 0") != nil {
		statement = withoutDatabase(statement, c.definitions[0].Name)
	}
	return fmt.Sprintf("SET sql_mode = '%s', time_zone = '%s', character_set_client = %s, collation_connection = %s\n%s", mode, zone, rest[1], rest[2], statement), nil
}

// withoutDatabase returns a broken view as it was shown while it worked. The server then puts the database's name before each table's.
func withoutDatabase(statement, database string) string {
	name, own := "`(?:[^`]|``)+`", regexp.QuoteMeta(database)+`\.`
	statement = regexp.MustCompile(own+"("+name+`\.`+name+")").ReplaceAllString(statement, "$1")
	return regexp.MustCompile(`((?:from|join|VIEW) \(*)`+own).ReplaceAllString(statement, "$1")
}
