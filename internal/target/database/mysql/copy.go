package mysql

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/target/database"
	"github.com/chronoguard/chronoguard/internal/target/database/dbimage"
)

// A table of up to this size is read whenever anything has been written. A larger one is read only if its checksum or its time has changed.
const alwaysRead = 16 << 20

const serverQuery = `SELECT @@max_allowed_packet, @@basedir LIKE '/rdsdbbin/%' OR @@version LIKE '%-google%' OR @@version LIKE '%-azure%'`

// Copy is for [dbimage.Engine].
func (e *Engine) Copy(ctx context.Context, last dbimage.Image, content *dbimage.Content) (image dbimage.Image, err error) {
	err = e.with(ctx, func(s session) error {
		server, err := s.row(serverQuery)
		if err != nil {
			return err
		}
		if server[1] == "1" && database.IsLocal(e.address) {
			return dbimage.ErrHosted
		}
		if err := s.run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ", "START TRANSACTION READ ONLY, WITH CONSISTENT SNAPSHOT"); err != nil {
			return err
		}
		c, err := readCatalog(s)
		if err != nil {
			return err
		}
		maxStatement, _ := strconv.Atoi(server[0]) // the server has written it
		image, err = c.withRows(last, content, maxStatement)
		return err
	})
	if hasCode(err, unknownTable, unknownColumn, definitionChanged) {
		return image, dbimage.ErrMoved
	}
	return image, explain(err)
}

func (c *catalog) withRows(last dbimage.Image, content *dbimage.Content, maxStatement int) (image dbimage.Image, err error) {
	var total int64
	for _, size := range c.sizes {
		if total += size; total > dbimage.MaxSize {
			return image, dbimage.ErrTooLarge
		}
	}
	image = c.image
	for i, table := range image.Tables {
		sign, err := c.signOf(table)
		if err != nil {
			return image, err
		}
		if known := last.Table(table.Name); sign != "" && known.Signed()[sign] != nil && known.Obstacle == "" {
			image.Tables[i].Chunks = known.Chunks
			continue
		}
		var longest int
		if image.Tables[i].Chunks, longest, err = c.copyRows(table, sign, content); err != nil {
			return image, err
		}
		if 2*longest+maxBatch > maxStatement { // a value is sent in hexadecimal
			image.Tables[i].Obstacle = "has a row that is too large for the server's max_allowed_packet"
		}
	}
	image.Definitions, err = content.PutDefinitions(c.definitions)
	return image, err
}

// signOf returns "" for a table that is read in any case.
func (c *catalog) signOf(table dbimage.Table) (string, error) {
	if c.sizes[table.Name] <= alwaysRead {
		return "", nil
	}
	checksum, err := c.row("CHECKSUM TABLE " + table.Name)
	if err != nil || checksum[1] == "" {
		return "", err
	}
	return ident.Digest(fmt.Sprint(table.Columns), checksum[1], c.updates[table.Name])[:20], nil
}

// copyRows also returns the length of the longest row.
func (s session) copyRows(table dbimage.Table, sign string, content *dbimage.Content) (chunks []dbimage.Chunk, longest int, err error) {
	query := selectFrom(table)
	if table.Key != nil { // so that the chunks of rows that have stayed are the same
		query += " ORDER BY " + keyOf(table)
	}
	rows := content.NewWriter()
	var line []byte
	err = s.each(query, func(values [][]byte) error {
		line = dbimage.AppendRow(line[:0], values)
		longest = max(longest, len(line))
		return rows.Add(line, sign)
	})
	if err != nil {
		return nil, 0, err
	}
	chunks, err = rows.Chunks()
	return chunks, longest, err
}

// selectFrom reads a FLOAT as a DOUBLE, since the server would show only six of its digits.
func selectFrom(table dbimage.Table) string {
	var values []string
	for _, column := range table.Columns {
		if baseType(column) == "float" {
			values = append(values, column.Name+" + 0e0")
		} else {
			values = append(values, column.Name)
		}
	}
	return "SELECT " + strings.Join(values, ", ") + " FROM " + table.Name
}

func keyOf(table dbimage.Table) string {
	var names []string
	for _, place := range table.Key {
		names = append(names, table.Columns[place].Name)
	}
	return strings.Join(names, ", ")
}
