package postgres

import (
	"regexp"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/lang/sql"
)

// This file tells the server's transaction from the application's, which may run much the same statement.

// server is what has been seen of the server's session.
type server struct {
	pid         uint32
	application string
	// transactions are virtual ids, and ids those that it has written under.
	transactions []string
	ids          map[uint32]bool
	// hasTwin is set if another session has run the same statement, and either may be the server.
	hasTwin bool
}

// isServer recognises the server's transaction by the text that it runs, or by its name where this role may not see that.
func (w *watch) isServer(p peer) bool {
	switch {
	case slices.Contains(w.server.transactions, p.Transaction):
		return true
	case !w.isSent || w.earlier[p.Transaction]:
		return false
	case strings.HasPrefix(p.Query, "<insufficient"):
		return p.Application == ServerName
	case w.serverHasOurName.Load() && p.Application != ServerName || !w.isTheCall(p.Query):
		return false
	case w.server.pid != 0 && p.Application != w.server.application:
		w.server.hasTwin = true
		return false
	}
	return true
}

// afterStatement is what may follow a statement in the text that a server sends: its end, or a clause that the server adds.
var afterStatement = regexp.MustCompile(`(?i)^ ?(?:$|;|--|/\*|\)|RETURNING |LIMIT )`)

// isTheCall reports whether a session's query has one of the call's statements, whole or as far as PostgreSQL shows it.
func (s *subject) isTheCall(query string) bool {
	// pg_stat_activity cuts a query off, as a rule after 1,024 bytes.
	const enough = 200
	squeezed := squeeze(query)
	if len(query) > enough && strings.HasPrefix(s.call.Text, query) {
		return true
	}
	return slices.ContainsFunc(s.script.Statements, func(statement sql.Statement) bool {
		if statement.Writes == nil && statement.Verb != "SELECT" && statement.Verb != "CALL" {
			return false
		}
		text := squeeze(statement.Text)
		if _, rest, isWhole := strings.Cut(squeezed, text); isWhole {
			return afterStatement.MatchString(rest)
		}
		start := strings.Index(squeezed, text[:min(len(text), enough)])
		return start >= 0 && strings.HasPrefix(text, squeezed[start:])
	})
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), " ") }

func (w *watch) noteServer(p peer) {
	w.server.pid = p.PID
	w.server.application = p.Application
	if p.Application == ServerName {
		w.serverHasOurName.Store(true)
	}
	if !slices.Contains(w.server.transactions, p.Transaction) {
		w.server.transactions = append(w.server.transactions, p.Transaction)
	}
	for _, id := range p.IDs {
		w.server.ids[id] = true
	}
}

// writesOnce reports whether all that the call writes has one transaction id.
func (w *watch) writesOnce() bool {
	hasSubtransactions := func(g *gate) bool { return g.hasSubtransactions }
	return len(w.script.Statements) == 1 && w.script.Statements[0].Verb != "CALL" && !slices.ContainsFunc(w.gates, hasSubtransactions)
}
