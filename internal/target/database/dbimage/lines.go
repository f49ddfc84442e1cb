package dbimage

import (
	"bytes"
	"encoding/hex"
	"strings"
	"unicode/utf8"

	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// A row is one line in the text format of PostgreSQL's COPY, whichever engine has written it:
// tabs part the fields, \N is NULL, and a backslash escapes itself and control characters.
// https://www.postgresql.org/docs/current/sql-copy.html#SQL-COPY-FILE-FORMATS

const (
	null = `\N`
	// Each of the controls is written as a backslash and the letter in the same place.
	controls = "\\\t\n\r\b\f\v"
	letters  = `\tnrbfv`
)

// AppendRow adds the line of some values, without a line feed. A nil value is NULL.
func AppendRow(line []byte, values [][]byte) []byte {
	for i, value := range values {
		if i > 0 {
			line = append(line, '\t')
		}
		if value == nil {
			line = append(line, null...)
		}
		for at := bytes.IndexAny(value, controls); at >= 0; at = bytes.IndexAny(value, controls) {
			line = append(line, value[:at]...)
			line = append(line, '\\', letters[strings.IndexByte(controls, value[at])])
			value = value[at+1:]
		}
		line = append(line, value...)
	}
	return line
}

// Fields returns those of a line, as they are written.
func Fields(line []byte) [][]byte { return bytes.Split(line, []byte{'\t'}) }

// Values is the reverse of AppendRow.
func Values(line []byte) [][]byte {
	values := Fields(line)
	for i, field := range values {
		values[i] = unescaped(field)
	}
	return values
}

func unescaped(field []byte) []byte {
	if string(field) == null {
		return nil
	}
	value := make([]byte, 0, len(field))
	for at := 0; at < len(field); at++ {
		if field[at] == '\\' && at+1 < len(field) && strings.IndexByte(letters, field[at+1]) >= 0 {
			at++
			value = append(value, controls[strings.IndexByte(letters, field[at])])
		} else {
			value = append(value, field[at])
		}
	}
	return value
}

// keyOf returns what tells a row from the others of its table. Without a key, that is all of it.
func (t Table) keyOf(line []byte) []byte {
	if t.Key == nil {
		return line
	}
	var key []byte
	fields := Fields(line)
	for _, place := range t.Key {
		key = append(append(key, fields[place]...), '\t')
	}
	return key
}

// sample returns a row as a JSON object, for people.
func (t Table) sample(line []byte) string {
	const maxShown = 2000
	values := Values(line)
	var members []string
	for i, column := range t.Columns {
		text := "null"
		switch value := values[i]; {
		case value == nil:
		case utf8.Valid(value):
			text = rawjson.Quote(strings.ToValidUTF8(string(value[:min(len(value), maxShown)]), ""))
		default:
			text = `"0x` + hex.EncodeToString(value[:min(len(value), maxShown)]) + `"`
		}
		members = append(members, rawjson.Quote(strings.Trim(column.Name, "\"`"))+":"+text)
	}
	return "{" + strings.Join(members, ",") + "}"
}
