package e2e

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"
	"time"
)

// These tests place an application's transaction at one exact spot in PostgreSQL's queue for a lock.

// transaction begins one of the application's, with some statements.
func (s *shop) transaction(statements string) *sql.Tx {
	tx := must(s.Begin())
	s.Cleanup(func() { _ = tx.Rollback() }) // as a rule it has ended
	must(tx.Exec(statements))
	return tx
}

// untilWaiting returns once a session whose query starts with some text waits for one that is not the guard's.
func (s *shop) untilWaiting(start string) {
	eventually(s, "a session to wait", func() bool {
		return s.ask(`SELECT EXISTS (SELECT FROM pg_stat_activity waiter, pg_stat_activity holder WHERE strpos(waiter.query, '`+start+`') > 0
			AND holder.pid = ANY (pg_blocking_pids(waiter.pid)) AND holder.application_name <> 'chronoguard')::text`) == "true"
	})
}

// untilGuardHasLooked returns once the guard has read the locks from beginning to end, and has acted on them.
func (s *shop) untilGuardHasLooked() {
	for range 3 {
		now := s.ask("SELECT clock_timestamp()::text")
		eventually(s, "the guard to look", func() bool {
			return s.ask(`SELECT EXISTS (SELECT FROM pg_stat_activity WHERE application_name = 'chronoguard'
				AND strpos(query, 'pg_locks') > 0 AND query_start > '`+now+`')::text`) == "true"
		})
	}
}

const allOfT = "SELECT string_agg(id || v, ' ' ORDER BY id) FROM t"

func TestAReaderThatGoesOnToWriteLosesNothingToDDL(t *testing.T) {
	s := newWorld(t).postgresShop()
	c := s.server("--mode log")
	for _, statement := range []string{"TRUNCATE t", "DROP TABLE t", "ALTER TABLE t DROP COLUMN v", "ALTER TABLE t ALTER id TYPE bigint"} {
		s.reset(someRows)
		reader := s.transaction("SELECT id FROM t")
		call := c.begin("execute_sql", sqlCall(statement))
		s.untilWaiting(statement)
		time.Sleep(500 * time.Millisecond) // which is longer than the guard waits for any lock of its own
		must(reader.Exec("UPDATE t SET v = 'app' WHERE id = 2; INSERT INTO t VALUES (3, 'app')"))
		check(reader.Commit())
		c.await(call)
		out, _ := s.undoNewest()
		contains(t, out, "verified")
		equal(t, s.ask(allOfT), "1a 2app 3app")
	}
}

func TestNoReaderGetsInBetweenAWriteAndTheDDLThatFollowsIt(t *testing.T) {
	s := quietWorld(t).postgresShop()
	s.do(someRows + "CREATE TABLE brake ()")
	c := s.server("--mode log")
	brake := s.transaction("LOCK TABLE brake")
	call := c.begin("execute_sql", sqlCall("UPDATE t SET v = 'x' WHERE id = 1; SELECT FROM brake; TRUNCATE t"))
	s.untilWaiting("FROM brake")
	_, err := s.Exec("BEGIN; LOCK TABLE t IN ACCESS SHARE MODE NOWAIT; COMMIT")
	contains(t, fmt.Sprint(err), "could not obtain lock")
	check(brake.Commit())
	c.await(call)
	contains(t, s.run("undo", "--yes"), "verified")
	equal(t, s.ask(allOfT), "1a 2b")
}

func TestAWriterThatLeavesBeforeTheCallEndsIsNoObstacle(t *testing.T) {
	s := newWorld(t).postgresShop()
	s.do(`CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY HASH (id); CREATE TABLE part PARTITION OF t FOR VALUES WITH (MODULUS 1, REMAINDER 0);
		INSERT INTO t VALUES (1, 'a'), (2, 'b')`)
	c := s.server("--mode log")
	brake := s.transaction("SELECT pg_advisory_xact_lock(1)")
	call := c.begin("execute_sql", sqlCall("DELETE FROM t WHERE id = 1 AND (SELECT true FROM pg_advisory_xact_lock(1))"))
	s.untilWaiting("DELETE FROM t")
	intruder := s.transaction("UPDATE part SET v = 'app' WHERE id = 2") // the guard stands in the parent's queue only
	s.untilGuardHasLooked()
	check(intruder.Commit())
	s.untilGuardHasLooked()
	check(brake.Commit())
	c.await(call)
	contains(t, s.run("undo", "--yes"), "1 row put back, verified")
	equal(t, s.ask(allOfT), "1a 2app")
}

func TestWhatTheHolderOfARowLockWritesIsNotTheAgents(t *testing.T) {
	s := newWorld(t).postgresShop()
	c := s.server("--mode log")
	for _, test := range []struct{ agent, application, report, rows string }{
		{"UPDATE t SET v = v || '+' WHERE id = 1", "UPDATE t SET v = 'app' WHERE id = 2", "1 row put back, verified", "1a 2app"},
		{"UPDATE t SET v = v || '+' WHERE id = 1; SELECT 1", "UPDATE t SET v = 'app' WHERE id = 2", "1 row put back, verified", "1a 2app"},
		{"UPDATE t SET v = v || '+'", "UPDATE t SET v = 'app' WHERE id = 1", "changed the same rows", "1app+ 2b+"},
	} {
		s.reset(someRows)
		locker := s.transaction("SELECT FROM t WHERE id = 1 FOR UPDATE")
		call := c.begin("execute_sql", sqlCall(test.agent))
		s.untilWaiting("UPDATE t SET v = v")
		must(locker.Exec(test.application))
		check(locker.Commit())
		c.await(call)
		out, _ := s.undoNewest()
		contains(t, out, test.report)
		equal(t, s.ask(allOfT), test.rows)
	}
}

func TestAnApplicationThatRunsMuchTheSameStatementIsNotTheServer(t *testing.T) {
	s := quietWorld(t).postgresShop()
	s.do("CREATE TABLE counts AS SELECT id, 0 AS n FROM generate_series(1, 200) id; ALTER TABLE counts ADD PRIMARY KEY (id)")
	c := s.server("--mode log")
	confirmed := 0
	stop := s.keepRunning(func() error {
		_, err := s.Exec(fmt.Sprintf("BEGIN; SAVEPOINT one; UPDATE counts SET n = n + 1 WHERE id = %d; SELECT pg_sleep(0.005); COMMIT", 100+confirmed%100))
		confirmed++
		return err
	})
	for range 5 {
		c.succeeds("execute_sql", sqlCall("UPDATE counts SET n = n + 1 WHERE id = 1"))
		out, _ := s.undoNewest()
		contains(t, out, "1 row put back, verified")
	}
	stop()
	equal(t, s.ask("SELECT sum(n) FILTER (WHERE id = 1) || ' ' || sum(n) FROM counts"), fmt.Sprint("0 ", confirmed))
}

func TestTheGuardGivesWayBeforeTheApplicationMeetsADeadlock(t *testing.T) {
	s := quietWorld(t).postgresShop()
	s.do(someRows + `CREATE TABLE child (id int REFERENCES t ON DELETE CASCADE); CREATE TABLE stock AS SELECT 0 AS n`)
	c := s.server("--mode log")
	c.succeeds("execute_sql", sqlCall("INSERT INTO child VALUES (1)"))

	// The first waits for the second, the guard for the first, and the second then asks for a table that the guard has.
	second := s.transaction("UPDATE stock SET n = n + 1")
	first := s.transaction("INSERT INTO child VALUES (2)")
	ended := make(chan error)
	go func() {
		_, err := first.Exec("UPDATE stock SET n = n + 10")
		ended <- err
	}()
	s.untilWaiting("UPDATE stock")
	time.Sleep(650 * time.Millisecond) // PostgreSQL looks for a deadlock once, when the first has waited for a second
	call := c.begin("execute_sql", sqlCall("DELETE FROM t WHERE id = 1"))
	s.untilWaiting("LOCK TABLE")
	must(second.Exec("INSERT INTO t VALUES (3, 'app')"))
	check(second.Commit())
	check(<-ended)
	check(first.Commit())
	c.await(call)
	out, _ := s.undoNewest()
	contains(t, out, "2 rows put back, verified")
}

func TestACascadeIsUndoneBesideAWriterWhoTakesTheChildFirst(t *testing.T) {
	s := quietWorld(t).postgresShop()
	s.do(someRows + `CREATE TABLE child (id int REFERENCES t ON DELETE CASCADE); INSERT INTO child VALUES (1)`)
	c := s.server("--mode log")
	confirmed := 0
	stop := s.keepRunning(func() error {
		_, err := s.Exec("BEGIN; INSERT INTO child VALUES (2); UPDATE t SET v = 'app' WHERE id = 2; COMMIT")
		confirmed++
		return err
	})
	verified := 0
	for range 6 {
		c.succeeds("execute_sql", sqlCall("DELETE FROM t WHERE id = 1"))
		out, _ := s.undoNewest()
		if strings.Contains(out, "2 rows put back, verified") {
			verified++
			equal(t, s.ask("SELECT count(*) FROM child WHERE id = 1"), "1")
		}
		s.do("INSERT INTO t VALUES (1, 'a') ON CONFLICT DO NOTHING; INSERT INTO child SELECT 1 WHERE 1 NOT IN (TABLE child)")
	}
	stop()
	if verified < 3 { // a busy machine can make the guard give up its wait, and the step then says so
		t.Errorf("only %d of 6 steps are verified", verified)
	}
	equal(t, s.ask("SELECT count(*) FILTER (WHERE id = 1) || ' ' || count(*) FILTER (WHERE id = 2) FROM child"), fmt.Sprint("1 ", confirmed))
}
