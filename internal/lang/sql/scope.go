package sql

import (
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/lang/words"
)

// This file says whether a text stays within databases, for those who keep an image of one.

// A Scope is where a text can write.
type Scope struct {
	// IsKnown is false if it may change more than databases: a role, a file or the server.
	IsKnown bool
	// UsesOwn is set if it may write to the database of its connection. Databases are those that it names.
	UsesOwn   bool
	Databases []string
	// ChangesSession is set if it leaves its connection with another database, a setting, a lock or an open transaction.
	ChangesSession bool
	// Drops is set if it removes a database, a schema or an extension.
	Drops bool
}

var (
	staysInDatabase = words.NewSet(`SELECT INSERT UPDATE DELETE MERGE REPLACE WITH VALUES TRUNCATE CALL DO COPY COMMENT ANALYZE VACUUM REINDEX REFRESH CLUSTER
		RENAME EXPLAIN SHOW DESCRIBE SAVEPOINT RELEASE OPTIMIZE CREATE ALTER DROP`)
	ofServer      = words.NewSet("ROLE USER GROUP SYSTEM TABLESPACE SUBSCRIPTION SERVER OWNED INSTANCE")
	reachesOut    = words.NewSet("PROGRAM OUTFILE DUMPFILE DBLINK DBLINK_EXEC LO_EXPORT PG_TERMINATE_BACKEND PERSIST PERSIST_ONLY GLOBAL PASSWORD")
	precedesTable = words.NewSet("FROM INTO UPDATE TABLE JOIN TRUNCATE EXISTS VIEW ON TO USING TRIGGER FUNCTION PROCEDURE EVENT CALL")
)

// ScopeOf reads a text as PostgreSQL does, or else as MySQL does.
func ScopeOf(text string, isMySQL bool) Scope {
	d := dialect{postgres: true, nested: true, ansiQuotes: true}
	if isMySQL {
		d = dialect{mysql: true, hash: true, backslash: true}
	}
	tokens, complete := d.lex(text)
	scope, isOpen := Scope{IsKnown: complete}, false
	for _, s := range split(tokens) {
		switch verb := s.at(0); verb {
		case "BEGIN", "START":
			isOpen = true
		case "COMMIT", "END", "ROLLBACK":
			scope.ChangesSession = scope.ChangesSession || !isOpen
			isOpen = isOpen && s.has("TO")
		case "SET", "LOCK", "UNLOCK", "USE":
			scope.ChangesSession = true
			scope.IsKnown = scope.IsKnown && !slices.ContainsFunc(s, func(t token) bool { return t.kind == word && reachesOut[t.text] })
			if verb == "USE" {
				scope.Databases = append(scope.Databases, s.plainName(1, isMySQL))
			}
		default:
			scope.add(s, isMySQL)
		}
	}
	scope.ChangesSession = scope.ChangesSession || isOpen
	return scope
}

func (scope *Scope) add(s statement, isMySQL bool) {
	verb, object := s.at(0), s.at(1)
	defines := verb == "CREATE" || verb == "ALTER" || verb == "DROP" || verb == "RENAME"
	isOnTable := !isMySQL && (verb == "GRANT" || verb == "REVOKE") && s.has("ON") && !s.has("DATABASE")
	scope.Drops = scope.Drops || verb == "DROP" && (object == "DATABASE" || object == "SCHEMA" || object == "EXTENSION")
	switch {
	case !staysInDatabase[verb] && !isOnTable, defines && ofServer[object], s.reachesOut():
		scope.IsKnown = false
	case defines && (object == "DATABASE" || isMySQL && object == "SCHEMA"):
		at := 2
		for s.at(at) == "IF" || s.at(at) == "NOT" || s.at(at) == "EXISTS" {
			at++
		}
		scope.Databases = append(scope.Databases, s.plainName(at, isMySQL))
		scope.IsKnown = scope.IsKnown && !s.has("RENAME")
	default:
		scope.UsesOwn = true
		for i := range s {
			if isMySQL && s.at(i+2) == "." && s.namesTableAfter(i) {
				scope.Databases = append(scope.Databases, s.plainName(i+1, isMySQL))
			}
		}
	}
}

func (s statement) reachesOut() bool {
	if s.has(`\`) { // a command of the client's own
		return true
	}
	isToFile := s.at(0) == "COPY" && s.has("TO") && !s.has("STDOUT")
	return isToFile || slices.ContainsFunc(s, func(t token) bool {
		return t.kind == word && reachesOut[t.text] && t.text != "PASSWORD" && t.text != "GLOBAL"
	})
}

// namesTableAfter reports whether a table's name may follow the token at i.
func (s statement) namesTableAfter(i int) bool {
	isCondition := s.at(i) == "ON" && s.has("JOIN")
	isInList := s.at(i) == "," && (s.at(0) == "DROP" || s.at(0) == "RENAME")
	return precedesTable[s.at(i)] && !isCondition || isInList
}

// plainName returns the name at i as the server has it.
func (s statement) plainName(i int, isMySQL bool) string {
	switch {
	case i >= len(s):
		return ""
	case s[i].kind == word && !isMySQL:
		return strings.ToLower(s[i].raw)
	}
	return strings.Trim(s[i].raw, "\"`")
}
