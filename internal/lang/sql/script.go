package sql

import (
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/lang/words"
)

// This file says which tables a text writes to, for those who watch them. It is
// no parser: it finds the names after the words that introduce a table.

// An Action is what a statement does to a table. Several can be joined with |.
type Action int

// The actions.
const (
	Inserts Action = 1 << iota
	Updates
	Deletes
	Truncates
	// Reshapes creates, alters or drops a table, and Defines does so with an index or a view.
	Reshapes
	Defines
)

// A Write is what is done to one table, which is named as the text spells it.
type Write struct {
	Table  string
	Action Action
}

// A Statement is one of a script.
type Statement struct {
	Text   string
	Verb   string
	Writes []Write
	// Selection is "FROM … WHERE …" for the rows of a plain UPDATE or DELETE, and Alias the name that their table has in it.
	Selection, Alias string
	// OnlyAddsColumns is set for an ALTER TABLE that adds columns which the database need not fill row by row, unless a function says so.
	OnlyAddsColumns bool
}

// A Script is the statements of one call.
type Script struct {
	Statements []Statement
	// Calls are the functions that it calls, and Names all that may name a table or a view in it.
	Calls, Names []string
	// Strings and Numbers are its literals.
	Strings, Numbers []string
	// HasSubtransactions is set if it may write under more than one transaction id.
	HasSubtransactions bool
	// ChangesNames is set if a name may stand for another table in its session afterwards.
	ChangesNames bool
	// Unsupported says why the script's effect cannot be watched, or is "".
	Unsupported string
}

// Writes returns those of all its statements.
func (s Script) Writes() (all []Write) {
	for _, one := range s.Statements {
		all = append(all, one.Writes...)
	}
	return all
}

// TextIn returns the SQL among a call's arguments, or "".
func TextIn(arguments string) string {
	for _, key := range []string{"sql", "query", "statement"} {
		if text := gjson.Get(arguments, key).Str; text != "" && (key == "sql" || Resembles(text)) {
			return text
		}
	}
	return ""
}

// ForPostgres reads a script as PostgreSQL does.
func ForPostgres(text string) Script {
	return readScript(text, dialect{postgres: true, nested: true, ansiQuotes: true})
}

// ForSQLite reads a script as SQLite does.
func ForSQLite(text string) Script {
	return readScript(text, dialect{brackets: true, ansiQuotes: true})
}

func readScript(text string, d dialect) (script Script) {
	tokens, complete := d.lex(text)
	if !complete {
		script.Unsupported = "the SQL has a quote that does not end"
	}
	script.noteWords(tokens)
	isOpen := false
	for _, s := range split(tokens) {
		one := Statement{Text: s.source(text, 0, len(s)), Verb: s.at(0)}
		switch one.Verb {
		case "BEGIN", "START":
			isOpen = true
		case "COMMIT", "END", "ROLLBACK":
			if !isOpen {
				script.Unsupported = "it ends a transaction that an earlier call began"
			}
			isOpen = isOpen && s.has("TO")
		case "SAVEPOINT", "RELEASE":
			script.HasSubtransactions = true
		case "INSERT", "UPDATE", "DELETE", "MERGE", "REPLACE", "WITH", "SELECT", "VALUES", "CALL":
			one.Writes = s.rowWrites()
			one.Selection, one.Alias = s.selection(text)
			if one.Writes == nil && s.has("INTO") {
				script.Unsupported = "SELECT INTO cannot be undone; use CREATE TABLE AS"
			}
		default:
			if one.Writes = s.definitions(); one.Writes == nil {
				script.Unsupported = strings.TrimSpace(one.Verb+" "+s.at(1)) + " of this form cannot be undone"
			}
			one.OnlyAddsColumns = one.Verb == "ALTER" && s.onlyAddsColumns()
			script.ChangesNames = script.ChangesNames || s.changesNames()
		}
		script.Statements = append(script.Statements, one)
	}
	if isOpen {
		script.Unsupported = "it leaves a transaction open"
	}
	return script
}

// ForFunction reads the body of a PostgreSQL function as one statement.
func ForFunction(body string) (script Script) {
	tokens, _ := dialect{postgres: true, nested: true, ansiQuotes: true}.lex(body)
	s := statement(tokens)
	script.noteWords(s)
	script.HasSubtransactions = strings.Contains(s.keywords(), "EXCEPTION WHEN") || s.has("COMMIT")
	script.Statements = []Statement{{Writes: s.rowWrites()}}
	for _, word := range []string{"EXECUTE", "CREATE", "ALTER", "DROP", "TRUNCATE", "COPY", "GRANT", "REVOKE", "REFRESH", "SEARCH_PATH"} {
		if s.has(word) {
			script.Unsupported = "has " + word
		}
	}
	return script
}

// source returns the text of the tokens from one up to another.
func (s statement) source(text string, from, to int) string {
	if from >= to {
		return ""
	}
	return text[len(text)-s[from].left : len(text)-s[to-1].left+len(s[to-1].raw)]
}

func (script *Script) noteWords(s statement) {
	for i, t := range s {
		spelled := t.text
		if t.kind == word {
			spelled = strings.ToLower(t.raw)
		}
		switch {
		case t.kind == symbol:
		case t.kind == str:
			script.Strings = append(script.Strings, t.text)
		case t.kind == word && unicode.IsDigit(rune(t.raw[0])):
			script.Numbers = append(script.Numbers, t.raw)
		case s.at(i+1) == "(":
			script.Calls, script.Names = append(script.Calls, spelled), append(script.Names, spelled)
		default:
			script.Names = append(script.Names, spelled)
		}
	}
	script.Calls = slices.Compact(slices.Sorted(slices.Values(script.Calls)))
	script.Names = slices.Compact(slices.Sorted(slices.Values(script.Names)))
	script.ChangesNames = slices.Contains(script.Calls, "set_config")
}

// keywords returns the statement without its strings and quoted names.
func (s statement) keywords() string {
	var all []string
	for i := range s {
		all = append(all, s.at(i))
	}
	return strings.Join(all, " ")
}

// changesNames recognises a new search path, a new role, whose own schema is on the path, and a temporary table, which comes first.
func (s statement) changesNames() bool {
	switch s.at(0) {
	case "SET":
		return slices.ContainsFunc([]string{"SEARCH_PATH", "SCHEMA", "ROLE", "AUTHORIZATION"}, s.has)
	case "CREATE":
		return s.has("TEMP") || s.has("TEMPORARY")
	}
	return s.at(0) == "DO" || s.has("SEARCH_PATH")
}

var beforeName = words.NewSet("ONLY IF NOT EXISTS CONCURRENTLY OR ABORT FAIL IGNORE REPLACE ROLLBACK INTO TABLE")

// tableAt returns the name at i, past the words that only introduce it, and the place after it.
func (s statement) tableAt(i int) (table string, next int) {
	for beforeName[s.at(i)] {
		i++
	}
	for ; i < len(s) && (s[i].kind == word || s[i].kind == name); i += 2 {
		table += s[i].raw
		if s.at(i+1) != "." {
			return table, i + 1
		}
		table += "."
	}
	return "", i
}

var notBeforeUpdate = words.NewSet("DO FOR ON KEY OR BEFORE AFTER")

func (s statement) rowWrites() (writes []Write) {
	add := func(at int, action Action) {
		if table, _ := s.tableAt(at); table != "" {
			writes = append(writes, Write{table, action})
		}
	}
	for i := range s {
		switch word := s.at(i); {
		case word == "INSERT" && (s.at(i+1) == "INTO" || s.at(i+1) == "OR"), word == "REPLACE" && s.at(i+1) == "INTO" && s.at(i-1) != "OR":
			add(i+1, Inserts)
		case word == "MERGE" && s.at(i+1) == "INTO":
			add(i+1, Inserts|Updates|Deletes)
		case word == "DELETE" && s.at(i+1) == "FROM":
			add(i+2, Deletes)
		case word == "UPDATE" && s.at(i-1) == "DO" && len(writes) > 0:
			writes[len(writes)-1].Action |= Updates
		case word == "UPDATE" && !notBeforeUpdate[s.at(i-1)] && s.at(i+1) != "SET":
			add(i+1, Updates)
		}
	}
	return writes
}

// outermost returns the place of the first of a keyword that is in no brackets, or the statement's length.
func (s statement) outermost(keyword string, from int) int {
	depth := 0
	for i := from; i < len(s); i++ {
		switch text := s.at(i); {
		case text == "(":
			depth++
		case text == ")":
			depth--
		case text == keyword && depth == 0 && s.at(i-1) != "DISTINCT":
			return i
		}
	}
	return len(s)
}

func (s statement) selection(text string) (selection, alias string) {
	start, more := 1, "FROM"
	switch {
	case s.at(0) == "DELETE" && s.at(1) == "FROM":
		start, more = 2, "USING"
	case s.at(0) != "UPDATE" || s.at(1) == "OR":
		return "", ""
	}
	end := s.outermost("RETURNING", start)
	where := min(s.outermost("WHERE", start), end)
	others := min(s.outermost(more, start), where)
	named := min(s.outermost("SET", start), others)
	if named <= start {
		return "", ""
	}
	selection = "FROM " + s.source(text, start, named)
	if others < where {
		selection += ", " + s.source(text, others+1, where)
	}
	return selection + " " + s.source(text, where, end), s[named-1].raw
}
