package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/chronoguard/chronoguard/internal/testenv"
)

const usersAndOrders = `CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT); CREATE TABLE orders (buyer REFERENCES users ON DELETE CASCADE);
	CREATE TABLE visits (n); INSERT INTO users VALUES (1, 'a'), (2, 'b');
	WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 500) INSERT INTO orders SELECT 1 FROM n`

// shellServer starts a guard in front of a server whose execute_sql goes through the sqlite3 program, with these settings.
// That has parts which our own SQLite lacks. A second writer can come between its statements.
func (s *shop) shellServer(flags, settings string) *client {
	testenv.Program(s, "sqlite3")
	return s.guard(before(flags+" --database "+s.address, filepath.Join(binDir, "sqliteshell"), s.path("shop.db"), settings)...)
}

func TestACascadeOnSQLiteComesBackBesideASecondWriter(t *testing.T) {
	for _, foreignKeys := range []string{"ON", "OFF"} {
		for _, statement := range []string{"DELETE FROM users WHERE id = 1", "INSERT OR REPLACE INTO users VALUES (1, 'new')"} {
			t.Run(foreignKeys+" "+statement, func(t *testing.T) {
				s := newWorld(t).sqliteShop("WAL")
				s.do(usersAndOrders)
				c := s.shellServer("--mode gate", "INSERT INTO visits VALUES (1); PRAGMA foreign_keys = "+foreignKeys)
				call := c.begin("execute_sql", sqlCall(statement))
				id := s.heldID()
				contains(t, s.run("approvals"), "orders: 500 rows would be deleted, if the server enforces foreign keys")
				s.run("approve", id, "--yes")
				c.await(call)
				equal(t, s.ask("SELECT count(*) FROM orders"), map[string]string{"ON": "0", "OFF": "500"}[foreignKeys])
				out, status := s.undoNewest()
				equal(t, s.ask("SELECT count(*) FROM orders UNION ALL SELECT name FROM users UNION ALL SELECT count(*) FROM visits"), "500\na\nb\n1")
				// The second writer may have added an order that the cascade took.
				equal(t, out+fmt.Sprint(status == 0), out+fmt.Sprint(foreignKeys == "OFF"))
			})
		}
	}
}

func TestOddSQLiteTablesComeBackExactly(t *testing.T) {
	const counted = "CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT, v); INSERT INTO t VALUES (1, 'a'), (9, 'b'); DELETE FROM t WHERE id = 9"
	for _, one := range []oddCase{
		{"a counter under a new column", counted, "ALTER TABLE t ADD n"},
		{"a counter under a drop", counted, "DROP TABLE t"},
		{"a column named like the rowid", "CREATE TABLE t (_rowid_, v); INSERT INTO t VALUES (1, 'a'), (1, 'b'), (NULL, 'c')", "UPDATE t SET v = 'x' WHERE v = 'a'"},
		{"a search table", "CREATE VIRTUAL TABLE t USING fts5(v); INSERT INTO t VALUES ('a'), ('b')", "DELETE FROM t WHERE v = 'a'"},
	} {
		t.Run(one.name, func(t *testing.T) {
			s := newWorld(t).sqliteShop("DELETE")
			s.do(one.schema)
			dump := func() string { return s.sh("sqlite3 shop.db .dump | sort") }
			want := dump()
			s.shellServer("--mode log", "").succeeds("execute_sql", sqlCall(one.statement))
			s.run("undo", "--yes")
			equal(t, dump(), want)
		})
	}
}

func TestWhatOurSQLiteCannotFollowIsSaidBeforehand(t *testing.T) {
	s := newWorld(t).sqliteShop("DELETE")
	c := s.shellServer("--mode auto --hold 0s", "")
	s.sh(`sqlite3 shop.db 'CREATE VIRTUAL TABLE docs USING fts4(v); CREATE TABLE hidden (rowid, _rowid_, oid)'`)
	contains(t, s.cardOfSQL(c, "INSERT INTO docs VALUES ('a')"), "do not count on one", "no such module: fts4", "!another process")
	contains(t, s.cardOfSQL(c, "INSERT INTO hidden VALUES (1, 1, 1)"), "do not count on one", "cannot be told apart")
}
