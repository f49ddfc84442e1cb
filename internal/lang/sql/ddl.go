package sql

import (
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/lang/words"
)

// This file reads the statements that change definitions, as far as a watcher has to.

var beforeKind = words.NewSet("UNLOGGED UNIQUE MATERIALIZED OR REPLACE")

// definitions returns what a statement of DDL works on, or nil if it is of a form that is not watched.
func (s statement) definitions() (writes []Write) {
	at := 1
	for beforeKind[s.at(at)] {
		at++
	}
	verb, kind, action := s.at(0), s.at(at), Defines
	switch {
	case verb == "TRUNCATE":
		at, action = 0, Truncates
	case verb == "ALTER" && (kind != "TABLE" || !s.isWatchedAlteration()), verb != "CREATE" && verb != "DROP" && verb != "ALTER":
		return nil
	case kind == "TABLE":
		action = Reshapes
	case kind == "INDEX" && verb == "CREATE":
		at = slices.IndexFunc(s, func(t token) bool { return t.kind == word && t.text == "ON" })
	case kind != "INDEX" && kind != "VIEW":
		return nil
	}
	for {
		table, next := s.tableAt(at + 1)
		if table == "" {
			return nil
		}
		writes, at = append(writes, Write{table, action}), next
		if s.at(at) != "," {
			return writes
		}
	}
}

// alterations returns the parts of an ALTER TABLE that follow the table's name.
func (s statement) alterations() (parts []statement) {
	_, at := s.tableAt(1)
	for at < len(s) {
		end := s.outermost(",", at)
		parts = append(parts, s[at:end])
		at = end + 1
	}
	return parts
}

var (
	watchedAlterations = words.NewSet("ADD DROP RENAME ALTER VALIDATE ENABLE DISABLE")
	// tuningWords follow SET where it changes how a column is stored or planned.
	tuningWords     = words.NewSet("COMPRESSION STORAGE STATISTICS (")
	constraintWords = words.NewSet("CONSTRAINT PRIMARY UNIQUE CHECK FOREIGN EXCLUDE NOT")
	fillingWords    = strings.Fields("SERIAL BIGSERIAL SMALLSERIAL SERIAL2 SERIAL4 SERIAL8 GENERATED")
)

// isWatchedAlteration reports whether an ALTER TABLE changes only columns, constraints and switches, and leaves the table its name and parent.
func (s statement) isWatchedAlteration() bool {
	for _, part := range s.alterations() {
		if !watchedAlterations[part.at(0)] || part.at(0) == "RENAME" && part.at(1) == "TO" || part.has("RESET") {
			return false
		}
		for i := range part {
			if part.at(i) == "SET" && tuningWords[part.at(i+1)] {
				return false
			}
		}
	}
	return true
}

func (s statement) onlyAddsColumns() bool {
	return !slices.ContainsFunc(s.alterations(), func(part statement) bool {
		return part.at(0) != "ADD" || constraintWords[part.at(1)] || slices.ContainsFunc(fillingWords, part.has)
	})
}
