package e2e

import (
	"slices"
	"strings"
	"testing"
)

var (
	everywhere = []string{
		"DELETE FROM users", "DELETE FROM users WHERE id = 3", "UPDATE users SET email = upper(email)", "UPDATE users SET id = 9 WHERE id = 3",
		"INSERT INTO users (email) VALUES ('d@example.com')", "INSERT INTO notes SELECT * FROM notes", "DELETE FROM notes WHERE t = 'same'",
		"INSERT INTO users (email, password) VALUES ('a@example.com', 'new'), ('e@example.com', 'x') ON CONFLICT (email) DO UPDATE SET password = excluded.password",
		`DELETE FROM "Odd Types"`, `UPDATE "Odd Types" SET f = 1.0`, "UPDATE events SET day = 12 WHERE id = 1", "UPDATE orders SET total = abs(random()) + 1",
		"BEGIN; DELETE FROM notes; UPDATE orders SET total = 1; DELETE FROM orders WHERE id = 2; COMMIT", "DROP TABLE notes", `DROP TABLE "Odd Types"`,
		"DROP TABLE events", "DROP VIEW buyers", "DROP INDEX by_total", "CREATE INDEX by_t ON notes (t)", "CREATE TABLE copy AS SELECT * FROM notes",
		"CREATE TABLE fresh (id int PRIMARY KEY); INSERT INTO fresh VALUES (1)", "ALTER TABLE users ADD COLUMN age int DEFAULT 7",
		"ALTER TABLE users DROP COLUMN password", "ALTER TABLE notes RENAME COLUMN t TO u", "DELETE FROM history; DROP TABLE notes",
	}
	onlyOnPostgres = []string{
		"TRUNCATE users RESTART IDENTITY CASCADE", "TRUNCATE events; INSERT INTO events VALUES (1, 1), (5, 5)", "DROP TABLE users CASCADE", "DROP TABLE orders, history CASCADE",
		"DROP TABLE late", "DELETE FROM early", "WITH gone AS (DELETE FROM orders WHERE id = 1 RETURNING *) INSERT INTO history SELECT total FROM gone",
		"MERGE INTO users u USING (VALUES (3), (8)) v(id) ON u.id = v.id WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT (email) VALUES ('m')",
		"DELETE FROM orders o USING users u WHERE o.buyer = u.id AND u.id = 1", "ALTER TABLE orders ALTER total TYPE int",
	}
)

func TestSQLComesBack(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *shop) {
		c := s.fill().server("--mode log")
		statements := append(slices.Clone(everywhere), "DROP TABLE orders")
		if s.isPostgres() {
			statements = append(slices.Clone(everywhere), onlyOnPostgres...)
		}
		want := s.dump()
		for _, statement := range statements {
			c.succeeds("execute_sql", sqlCall(statement))
			done := s.dump()
			if done == want {
				t.Fatalf("%s changed nothing", statement)
			}
			for _, command := range []string{"undo", "redo", "undo"} {
				out, status := s.try("", command, "--yes")
				if status != 0 {
					t.Fatalf("%s of %s:\n%s", command, statement, out)
				}
				contains(t, out, map[string]string{"undo": "put back, verified", "redo": "changed again, verified"}[command])
				s.hasDump(map[string]string{"undo": want, "redo": done}[command], command+" of "+statement)
			}
		}
		c.succeeds("execute_sql", sqlCall("INSERT INTO users (email) VALUES ('the sequence goes on')"))
	})
}

func TestTheCardSaysWhatIsAtStake(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *shop) {
		c := s.fill().server("--mode auto")
		want := s.dump()
		c.succeeds("execute_sql", sqlCall("UPDATE users SET password = 'x' WHERE id = 2"))
		s.run("undo", "--yes")

		call := c.begin("execute_sql", sqlCall("DELETE FROM users"))
		request := s.heldID()
		card := s.run("approvals")
		contains(t, card, "users: 3 rows would be deleted", "a@example.com", "!hunter2secret", "can be undone via", "destructive SQL")
		if s.isPostgres() {
			contains(t, card, "orders: 3 rows would be deleted by a cascade", "notes: 3 rows would be changed")
		}
		s.hasDump(want, "before approval")
		s.do("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100) INSERT INTO users (email) SELECT 'u' || i FROM n")
		want = s.dump()
		s.run("approve", request, "--yes")
		request = s.heldID()
		contains(t, s.run("approvals"), "103 rows would be deleted", "asked again")
		s.run("approve", request, "--yes")
		c.await(call)
		c.close()

		contains(t, s.run("log", "--patch"), "delete 103 rows", "!hunter2secret")
		contains(t, s.auditLog(), `users":{"before":103,"after":0}`)
		contains(t, s.run("undo", "--dry-run"), "insert 103 rows")
		s.run("undo", "--yes")
		s.hasDump(want, "after the guard has gone")
		contains(t, s.sh("grep -rl shop:hunter2secret "+s.home), "!"+s.home)
	})
}

func (s *shop) sh(command string) string { return (&agent{world: s.world}).sh(command) }

func TestOnProductionTheCardOnlyEstimates(t *testing.T) {
	s := newWorld(t).postgresShop().fill()
	c := s.server("--env production")
	c.begin("execute_sql", sqlCall("INSERT INTO users (email) VALUES ('x'); DROP TABLE users CASCADE"))
	s.held(1)
	contains(t, s.run("approvals"), "an estimate", "view public.buyers", "foreign key orders_buyer_fkey", "!a@example.com")
	equal(t, s.ask("SELECT last_value FROM users_id_seq"), "3")
	equal(t, s.ask("SELECT count(*) FROM pg_locks WHERE relation = 'users'::regclass"), "0")
}

func TestAnSQLUndoLeavesLaterWork(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *shop) {
		c := s.fill().server("--mode log")
		for _, story := range [][2]string{
			{"UPDATE users SET password = 'agent' WHERE id = 2", "UPDATE users SET password = 'person' WHERE id = 2"},
			{"INSERT INTO users (id, email) VALUES (7, 'new')", "INSERT INTO orders (buyer, total) VALUES (7, 1)"},
			{"DELETE FROM events WHERE id = 1", "INSERT INTO events VALUES (1, 1)"},
			{"CREATE TABLE fresh (a int)", "INSERT INTO fresh VALUES (1)"},
			{"ALTER TABLE notes ADD COLUMN more text", "UPDATE notes SET more = 'person'"},
			{"DROP TABLE fresh", "CREATE TABLE fresh (b int)"},
		} {
			c.succeeds("execute_sql", sqlCall(story[0]))
			s.do(story[1])
			want := s.dump()
			contains(t, s.exits(1, "undo", "--yes", "--force"), "conflict")
			s.hasDump(want, story[0])
		}
		c.succeeds("execute_sql", sqlCall("DELETE FROM notes"))
		s.do("INSERT INTO notes (t) VALUES ('person')")
		s.run("undo", "--yes")
		equal(t, s.ask("SELECT count(*) FROM notes"), "4")
	})
}

func TestAnUpdateComesBackUnderAKeyThatMayBeNull(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *shop) {
		s.do(`CREATE TABLE teams (code int UNIQUE, name text); CREATE TABLE players (team int REFERENCES teams (code) ON DELETE CASCADE);
			INSERT INTO teams VALUES (1, 'one'), (NULL, 'none'), (NULL, 'none'); INSERT INTO players VALUES (1)`)
		want := s.dump()
		s.server("--mode log").succeeds("execute_sql", sqlCall("UPDATE teams SET name = 'new'"))
		s.run("undo", "--yes")
		s.hasDump(want, "after the undo")
	})
}

// So many rows are found by a scan, and not by a list of their places.
func TestABulkStatementTakesInNoRowThatItOnlyLocked(t *testing.T) {
	s := newWorld(t).postgresShop()
	s.do("CREATE TABLE many AS SELECT n, 'old' AS word FROM generate_series(1, 50000) n")
	c := s.server("--mode log")
	for _, statement := range []string{
		"DELETE FROM many WHERE n % 2 = 0",
		"UPDATE many SET word = 'new' WHERE n % 2 = 0",
		"WITH locked AS MATERIALIZED (SELECT n FROM many FOR UPDATE) DELETE FROM many WHERE n IN (SELECT n FROM locked WHERE n % 2 = 0)",
	} {
		c.succeeds("execute_sql", sqlCall(statement))
		contains(t, s.run("undo", "--yes"), "25,000 rows put back")
		equal(t, s.ask("SELECT count(*) || ' ' || count(DISTINCT n) || ' ' || min(word) FROM many"), "50000 50000 old")
	}
}

func TestAFailedStatementRollsSQLBack(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *shop) {
		c := s.fill().server("--mode log --saga")
		want := s.dump()
		c.succeeds("execute_sql", sqlCall("DELETE FROM orders"))
		c.succeeds("execute_sql", sqlCall("ALTER TABLE notes DROP COLUMN t"))
		contains(t, c.sql("UPDATE users SET email = NULL").text(), "2 steps undone")
		s.hasDump(want, "after the rollback")
	})
}

func TestWhatSQLCannotBeUndoneIsSaidBeforehand(t *testing.T) {
	s := newWorld(t).postgresShop().withoutImage().fill()
	s.do(`CREATE FUNCTION wipe(name text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN EXECUTE 'TRUNCATE ' || name; END $$;
		CREATE FUNCTION of_notes(n notes) RETURNS text LANGUAGE sql AS 'SELECT n.t'`)
	c := s.server("--mode auto --hold 0s")
	for statement, why := range map[string]string{
		"SELECT wipe('notes')": "cannot be followed", "DROP SCHEMA public CASCADE": "cannot be undone", "BEGIN; DELETE FROM notes": "transaction open",
		"DROP TABLE notes CASCADE": "of_notes", "INSERT INTO nowhere VALUES (1)": "no table nowhere", "ALTER TABLE notes RENAME TO other": "cannot be undone",
	} {
		c.sql(statement)
		contains(t, s.run("approvals"), "do not count on one", why)
		s.run("deny", s.heldID())
	}
	c.call("execute_sql", `{"sql":"INSERT INTO notes VALUES (1)","connectionString":"postgres://127.0.0.1/other"}`)
	contains(t, s.run("approvals"), "chooses a database")
	s.run("deny", s.heldID())

	s.guard(dbhub(t, "--hold 0s", s.address)...).sql("DELETE FROM notes")
	contains(t, s.run("approvals"), "--database")
}

func TestACallThatGoesElsewhereClaimsNoUndo(t *testing.T) {
	s := newWorld(t).postgresShop().fill()
	other := anotherWorld(t).postgresShop().fill()
	c := s.guard(dbhub(t, "--mode auto --on-no-tty deny --database "+s.address, other.address)...)
	c.succeeds("execute_sql", sqlCall("INSERT INTO notes VALUES (1)"))
	contains(t, s.exits(1, "undo", "--yes"), "another database")
	contains(t, c.sql("INSERT INTO notes VALUES (1)").text(), "needs approval")
}

func TestAGuardKilledWhileItWatchesLeavesNoLock(t *testing.T) {
	s := newWorld(t).postgresShop().fill()
	c := s.server("--mode log")
	c.begin("execute_sql", sqlCall("DELETE FROM orders WHERE (SELECT true FROM pg_sleep(1))"))
	eventually(t, "the call to run", func() bool { return s.ask("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'") == "1" })
	c.kill()
	eventually(t, "the locks to go", func() bool { return s.ask("SELECT count(*) FROM pg_locks WHERE mode = 'ShareRowExclusiveLock'") == "0" })
	contains(t, s.exits(1, "undo", "--yes"), "unknown", "!: undone")
}

func TestAnotherPostgresServerWithParameters(t *testing.T) {
	s := newWorld(t).postgresShop().fill()
	want := s.dump()
	s.env = append(s.env, "DATABASE_URL="+s.address, "PG_ALLOW_WRITE=true")
	c := s.guard(before("--database auto", npm(t, "mcp-postgres")...)...)
	for _, arguments := range []string{`{"sql":"UPDATE users SET password = $1 WHERE id = $2","params":["x",3]}`, sqlCall("TRUNCATE users CASCADE")} {
		call := c.begin("execute", arguments)
		request := s.heldID()
		contains(t, s.run("approvals"), "would be", "!estimate")
		s.run("approve", request, "--yes")
		equal(t, c.await(call).failed(), false)
	}
	s.run("undo", "--yes")
	s.hasDump(want, "after the undo")
}

func TestTheGuidedInstallOffersADatabase(t *testing.T) {
	w := newWorld(t)
	w.write(".cursor/mcp.json", `{"mcpServers": {"db": {"command": "dbhub", "env": {"DSN": "postgres://me:hunter2secret@127.0.0.1/shop"}}, "other": {"command": "srv"}}}`)
	contains(t, w.run("install", "cursor"), "SQL of db,", "again with --database auto", "!hunter2secret")
	contains(t, w.run("install", "--yes"), "SQL of db,", "keeps its mode", "!hunter2secret")
	equal(t, strings.Count(w.read(".cursor/mcp.json"), `"--database", "auto"`), 1)
	contains(t, w.run("install", "cursor"), "!SQL of")
}
