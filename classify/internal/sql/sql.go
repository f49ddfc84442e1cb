// Package sql says what a text would do if PostgreSQL, MySQL or SQLite ran it.
// It is a read only if it is one in the reading of each.
package sql

import (
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/classify/internal/effect"
)

// Classify returns the worst that text can do.
func Classify(text string) effect.Effect {
	readings := dialects
	if sameEverywhere(text) {
		readings = dialects[:1]
	}
	worst, understood := effect.Effect{Reason: "the SQL only reads"}, false
	for _, d := range readings {
		tokens, complete := d.lex(text)
		all := split(tokens)
		if !complete && len(tokens) > 0 && tokens[len(tokens)-1].raw != ";" {
			// No database runs a statement with an open string, though it runs those before it.
			worst, all = worst.Worse(all[len(all)-1].writes()), all[:len(all)-1]
		}
		understood = understood || complete && len(all) > 0
		worst = worst.Worse(script(all))
	}
	if !understood {
		return worst.Worse(effect.Unclear("the SQL is empty or has a quote that does not end"))
	}
	return worst
}

// Resembles reports whether text could be SQL, rather than a phrase or another
// query language.
func Resembles(text string) bool {
	text = strings.TrimLeft(text, " \t\r\n(\ufeff")
	first := strings.ToUpper(text[:len(text)-len(strings.TrimLeftFunc(text, func(r rune) bool { return r < 0x80 && isLetter(byte(r)) }))])
	return queries[first] || statements[first] || strings.Contains(text, ";") ||
		strings.HasPrefix(text, "--") || strings.HasPrefix(text, "/*") || strings.HasPrefix(text, "#")
}

// PlainlyWrites reports whether text starts as SQL and has the shape of a
// write, such as DELETE FROM.
func PlainlyWrites(text string) bool {
	if !Resembles(text) {
		return false
	}
	tokens, _ := dialects[0].lex(text)
	return slices.ContainsFunc(split(tokens), func(s statement) bool {
		return (queries[s.at(0)] || statements[s.at(0)]) && s.writes().Level > effect.Reads
	})
}

type statement []token

func split(tokens []token) (all []statement) {
	start := 0
	for i := 0; i <= len(tokens); i++ {
		if i == len(tokens) || tokens[i].raw == ";" {
			if i > start {
				all = append(all, tokens[start:i])
			}
			start = i + 1
		}
	}
	return all
}

// at returns the keyword or symbol at i, or "" for anything else.
func (s statement) at(i int) string {
	if i < 0 || i >= len(s) || s[i].kind == str || s[i].kind == name {
		return ""
	}
	return s[i].text
}

func (s statement) has(text string) bool {
	return slices.ContainsFunc(s, func(t token) bool { return t.text == text && t.kind != str && t.kind != name })
}

func script(all []statement) (worst effect.Effect) {
	open := false
	for _, s := range all {
		switch first := s.at(0); {
		case (first == "BEGIN" || first == "START") && !open && s.onlyTransaction():
			open = true
		case (first == "COMMIT" || first == "ROLLBACK" || first == "END") && open && s.onlyTransaction():
			open = false
		default:
			worst = worst.Worse(s.classify())
		}
	}
	if open {
		return worst.Worse(effect.Change("it leaves a transaction open"))
	}
	return worst
}

func (s statement) onlyTransaction() bool {
	return !slices.ContainsFunc(s[1:], func(t token) bool { return !transactionWords[t.text] })
}

func (s statement) classify() effect.Effect {
	start := 0
	for s.at(start) == "(" {
		start++
	}
	switch first := s.at(start); {
	case first == "EXPLAIN" || first == "DESCRIBE" || first == "DESC":
		return s[start+1:].explained()
	case first == "SHOW" && (s.at(1) == "CREATE" || s.at(1) == "GRANTS"):
		return s[2:].writes().Worse(s.calls())
	case queries[first]:
		return s.writes().Worse(s.calls()).Worse(s.clauses())
	case first == "PRAGMA":
		return s.pragma()
	case first == "DO":
		return s.block()
	case first == "COPY" && s.has("TO") && s.has("STDOUT") && !s.has("PROGRAM"):
		return s.writes().Worse(s[min(2, len(s)):].calls())
	case first == "DELETE" || first == "DROP" || first == "TRUNCATE" || first == "PURGE" || first == "KILL" || first == "SHUTDOWN":
		if e := s.writes(); e.Level == effect.Destroys {
			return e
		}
		return effect.Destroy(first + " " + s.object(start+1))
	case first == "ALTER":
		return s.alter()
	case first == "CREATE" && s.definesCode(), first == "GRANT", first == "REVOKE":
		return effect.Change(first + " " + s.at(1))
	case statements[first]:
		return s.writes().Worse(effect.Change(strings.TrimSpace(first + " " + s.object(start+1)))).Worse(s.destructiveCalls())
	}
	return s.writes().Worse(effect.Unclear("the SQL starts with " + s[min(start, len(s)-1)].raw + ", which is not known to be a read"))
}

// object returns the name at i, past the words that only introduce it.
func (s statement) object(i int) string {
	for fillers[s.at(i)] {
		i++
	}
	if i >= len(s) || s[i].kind == symbol || s[i].kind == str {
		return ""
	}
	out := s[i].raw
	for n := 0; n < 2 && s.at(i+1) == "." && i+2 < len(s); n++ {
		i += 2
		out += "." + s[i].raw
	}
	return out
}

// writes finds statements that write anywhere in s: in a CTE, after one, or
// with no semicolon before them.
func (s statement) writes() (worst effect.Effect) {
	filtered := s.filtered()
	for i := range s {
		previous, next := s.at(i-1), s.at(i+1)
		switch verb := s.at(i); {
		case previous == "." || worst.Level == effect.Destroys:
		case verb == "DELETE" && (next == "FROM" || previous == "THEN" || previous == ")" && s.at(0) == "WITH"):
			if filtered[i] {
				worst = effect.Destroy("DELETE from " + s.object(i+1))
			} else {
				worst = effect.Destroy("DELETE without WHERE on " + s.object(i+1))
			}
		case verb == "UPDATE" && s.updates(i):
			if filtered[i] {
				worst = worst.Worse(effect.Change("UPDATE on " + s.object(i+1)))
			} else {
				worst = effect.Destroy("UPDATE without WHERE on " + s.object(i+1))
			}
		case verb == "DROP" && objects[next], verb == "TRUNCATE" && next == "TABLE":
			worst = effect.Destroy(verb + " " + next + " " + s.object(i+2))
		case verb == "REPLACE" && previous == "OR" && next == "TABLE", verb == "OVERWRITE" && previous == "INSERT":
			worst = effect.Destroy(previous + " " + verb + " on " + s.object(i+1))
		case (verb == "INSERT" || verb == "REPLACE" || verb == "MERGE") && next == "INTO":
			worst = worst.Worse(effect.Change(verb + " into " + s.object(i+1)))
		case (verb == "CREATE" || verb == "ALTER") && objects[next]:
			worst = worst.Worse(effect.Change(verb + " " + next + " " + s.object(i+2)))
		}
	}
	return worst
}

// updates tells the statement UPDATE from the word in FOR UPDATE, ON UPDATE,
// DO UPDATE and the like.
func (s statement) updates(i int) bool {
	if notUpdates[s.at(i-1)] {
		return false
	}
	for j := i + 2; j < min(len(s), i+64); j++ {
		if s.at(j) == "SET" {
			return true
		}
	}
	return false
}

// filtered tells, for each UPDATE and DELETE, whether a WHERE follows at its own depth.
func (s statement) filtered() map[int]bool {
	var found map[int]bool
	pending := []int{-1}
	for i := range s {
		switch top := len(pending) - 1; s.at(i) {
		case "(":
			pending = append(pending, -1)
		case ")":
			pending = pending[:max(top, 1)]
		case "UPDATE", "DELETE":
			pending[top] = i
		case "WHERE":
			if pending[top] >= 0 && !s.alwaysTrue(i+1) {
				if found == nil {
					found = map[int]bool{}
				}
				found[pending[top]] = true
			}
		}
	}
	return found
}

// alwaysTrue recognises WHERE true and WHERE 1=1.
func (s statement) alwaysTrue(i int) bool {
	if s.at(i) == "0" && s.at(i+1) == "=" && s.at(i+2) == "0" {
		return s[i].raw == s[i+2].raw && (i+3 == len(s) || s.at(i+3) == "RETURNING")
	}
	return i+1 == len(s) && (s.at(i) == "TRUE" || s[i].raw == "1")
}

// clauses finds the parts of a query that write or lock.
func (s statement) clauses() effect.Effect {
	for i := range s {
		switch text, next := s.at(i), s.at(i+1); {
		case text == "INTO":
			return effect.Change("SELECT INTO " + s.object(i+1))
		case text == "FOR" && (next == "UPDATE" || next == "SHARE" || next == "NO" || next == "KEY"), text == "LOCK" && next == "IN":
			return effect.Change("the query locks rows")
		case text == ":" && next == "=", text == "NEXTVAL", text == "NEXT" && next == "VALUE":
			return effect.Change("the query sets a variable or advances a sequence")
		case text == "\\", text == "EXEC", text == "EXECUTE", text == "GRANT", text == "REVOKE", text == "SHUTDOWN",
			(text == "UPDATE" || text == "INSERT" || text == "DELETE") && next != "(" && next != "," && next != "`" && s.at(i-1) != ".":
			return effect.Unclear("the query contains " + text)
		}
	}
	return effect.Effect{}
}

// explained classes what follows EXPLAIN, which runs it only with ANALYZE.
func (s statement) explained() effect.Effect {
	analyze := false
	for i, t := range s {
		if upper := strings.ToUpper(t.text); upper == "ANALYZE" || upper == "ANALYSE" || t.kind == name && s.at(0) == "(" {
			analyze = true
		} else if text := s.at(i); text == "PRAGMA" || analyze && (queries[text] || statements[text]) && !explains[text] {
			return s[i:].classify() // SQLite applies some pragmas while it prepares them
		} else if queries[text] || statements[text] {
			if text == "INSERT" || text == "REPLACE" || text == "CREATE" {
				return s.destructiveCalls() // a list of columns would pass for a call
			}
			return s[i:].calls()
		}
	}
	return effect.Effect{}
}

func (s statement) pragma() effect.Effect {
	at := 1
	if s.at(2) == "." {
		at = 3
	}
	if setting := s.at(at); inspectingPragmas[setting] && !s.has("=") || settingPragmas[setting] && len(s) == at+1 {
		return effect.Effect{}
	}
	return effect.Change("PRAGMA " + s.object(at))
}

// block classes DO, whose body is code in a string.
func (s statement) block() effect.Effect {
	worst := effect.Change("a DO block")
	for _, t := range s {
		if t.kind == str {
			body, _ := dialects[0].lex(t.text)
			for _, inner := range split(body) {
				if worst = worst.Worse(inner.writes()); inner.has("TRUNCATE") {
					return effect.Destroy("TRUNCATE in a DO block")
				}
			}
		}
	}
	return worst
}

func (s statement) alter() effect.Effect {
	for i := range s {
		if text := s.at(i); text == "DROP" && !keepsData[s.at(i+1)] || text == "TRUNCATE" || text == "DELETE" && s.at(i+1) == "WHERE" {
			return effect.Destroy("ALTER " + s.at(1) + " " + s.object(2) + " with " + text)
		}
	}
	return effect.Change("ALTER " + s.at(1) + " " + s.object(2))
}

// definesCode reports whether a CREATE only stores the statements in it.
func (s statement) definesCode() bool {
	head := s[:min(len(s), 5)]
	return head.has("TRIGGER") || head.has("RULE") || head.has("POLICY") || head.has("FUNCTION") || head.has("PROCEDURE")
}
