package mysql

import (
	"encoding/hex"
	"math/big"
	"strings"

	"github.com/chronoguard/chronoguard/internal/lang/words"
	"github.com/chronoguard/chronoguard/internal/target/database/dbimage"
)

// This file writes stored values as SQL. All but numbers go in hexadecimal, so no byte of one is ever read as SQL.

// inCharacterSet stands between the type of a column of text and its character set.
const inCharacterSet = " character set "

var (
	numberTypes = words.NewSet("tinyint smallint mediumint int bigint decimal float double year")
	// shownAsText are the types without a character set whose values the server sends as text.
	shownAsText = words.NewSet("json date time datetime timestamp uuid inet4 inet6")
)

func baseType(column dbimage.Column) string {
	name, _, _ := strings.Cut(column.Type, " ")
	name, _, _ = strings.Cut(name, "(")
	return name
}

func literal(column dbimage.Column, value []byte) string {
	base, characterSet := baseType(column), "binary"
	switch at := strings.LastIndex(column.Type, inCharacterSet); {
	case value == nil:
		return "NULL"
	case numberTypes[base] && strings.Trim(string(value), "0123456789+-.eE") == "":
		return string(value)
	case base == "bit":
		return new(big.Int).SetBytes(value).String()
	case at >= 0:
		characterSet = column.Type[at+len(inCharacterSet):]
	case shownAsText[base]:
		characterSet = "utf8mb4"
	}
	return "_" + characterSet + " X'" + hex.EncodeToString(value) + "'"
}

// tuple returns some of a row's values in brackets.
func tuple(table dbimage.Table, line []byte, places []int) string {
	values, literals := dbimage.Values(line), make([]string, len(places))
	for i, place := range places {
		literals[i] = literal(table.Columns[place], values[place])
	}
	return "(" + strings.Join(literals, ", ") + ")"
}

// A batch ends at either limit.
const (
	maxBatch     = 512 << 10
	maxBatchRows = 1000
)

// inBatches hands use a table's rows, some at a time.
func inBatches(content *dbimage.Content, table dbimage.Table, use func(lines [][]byte) error) error {
	var lines [][]byte
	size := 0
	err := content.EachRow(table.Chunks, func(line []byte) error {
		lines = append(lines, line)
		if size += 2*len(line) + 20*len(table.Columns); size < maxBatch && len(lines) < maxBatchRows {
			return nil
		}
		batch := lines
		lines, size = nil, 0
		return use(batch)
	})
	if err != nil || lines == nil {
		return err
	}
	return use(lines)
}

// insert adds a table's rows to the one of its name.
func (s session) insert(content *dbimage.Content, table dbimage.Table) error {
	var names []string
	var places []int
	for place, column := range table.Columns {
		if !column.IsGenerated {
			names, places = append(names, column.Name), append(places, place)
		}
	}
	return inBatches(content, table, func(lines [][]byte) error {
		tuples := make([]string, len(lines))
		for i, line := range lines {
			tuples[i] = tuple(table, line, places)
		}
		return s.run("INSERT INTO " + table.Name + " (" + strings.Join(names, ", ") + ") VALUES " + strings.Join(tuples, ", "))
	})
}
