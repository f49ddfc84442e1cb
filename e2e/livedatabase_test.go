package e2e

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chronoguard/chronoguard/internal/testenv"
)

// These tests have an application at work on the database.

const changedSettings = `SELECT coalesce(string_agg(name || '=' || setting, ' '), '') FROM pg_settings WHERE source = 'session' AND name <> 'application_name' AND setting IS DISTINCT FROM reset_val`

// ways are those by which a server may reach its database.
var ways = map[string]testenv.Pool{"directly": {}, "session pool": testenv.SessionPool, "transaction pool": testenv.TransactionPool}

func (s *shop) byWayOf(pool testenv.Pool) *shop {
	if pool.Mode == "" {
		return s
	}
	return s.behind(pool)
}

// keepRunning repeats some work until stop is called, which fails the test if the work has.
func (s *shop) keepRunning(work func() error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	var fault error
	running.Go(func() {
		for ctx.Err() == nil && fault == nil {
			fault = work()
		}
	})
	stop = sync.OnceFunc(func() {
		cancel()
		running.Wait()
		if fault != nil {
			s.Errorf("the application has seen an error: %v", fault)
		}
	})
	s.Cleanup(stop)
	return stop
}

func (s *shop) tool(name string, args ...string) (string, error) {
	out, err := exec.Command(filepath.Join(s.cluster.Bin, name), append(args, s.address)...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, out)
	}
	return string(out), err
}

// shortSessions runs one statement after another, each in a session of its own, which must have no setting of ours.
func (s *shop) shortSessions(statement string) (stop func()) {
	return s.keepRunning(func() error {
		out, err := s.tool("psql", "-XqAt", "-v", "ON_ERROR_STOP=1", "-c", statement, "-c", changedSettings)
		if err == nil && strings.TrimSpace(out) != "" {
			err = fmt.Errorf("its session has %s", out)
		}
		return err
	})
}

// pgbench runs its usual transactions from four clients. stop returns the time that the slowest took.
func (s *shop) pgbench() (stop func() time.Duration) {
	logs := s.TempDir()
	end := s.keepRunning(func() error {
		_, err := s.tool("pgbench", "-n", "-c", "4", "-T", "2", "--log", "--log-prefix", filepath.Join(logs, "log"))
		return err
	})
	return func() (longest time.Duration) {
		end()
		for _, log := range must(filepath.Glob(filepath.Join(logs, "*"))) {
			for line := range strings.Lines(string(must(os.ReadFile(log)))) {
				longest = max(longest, time.Duration(must(strconv.Atoi(strings.Fields(line)[2])))*time.Microsecond)
			}
		}
		return longest
	}
}

// ownRows lie in pgbench's tables, where it never looks.
const ownRows = `SELECT row(a.*)::text FROM pgbench_accounts a WHERE aid > 100000 UNION ALL SELECT row(t.*)::text FROM pgbench_tellers t WHERE tid < 0
	UNION ALL SELECT row(h.*)::text FROM pgbench_history h WHERE tid < 0 ORDER BY 1`

var stepsOnOwnRows = []string{
	"DELETE FROM pgbench_accounts WHERE aid = 100001", "UPDATE pgbench_accounts SET abalance = abalance + 5 WHERE aid > 100001",
	"INSERT INTO pgbench_accounts VALUES (100009, 1, 0, 'by the agent')", "INSERT INTO pgbench_history (tid, filler) VALUES (-2, 'by the agent')",
	"DELETE FROM pgbench_history WHERE tid = -1", "UPDATE pgbench_tellers SET filler = 'changed' WHERE tid = -1",
	"INSERT INTO pgbench_accounts VALUES (100002, 1, 7, 'merged') ON CONFLICT (aid) DO UPDATE SET filler = excluded.filler",
}

func (s *shop) fillForPgbench() {
	must(s.tool("pgbench", "-iq"))
	s.do(`INSERT INTO pgbench_accounts SELECT n, 1, 0, 'own' FROM generate_series(100001, 100005) n; INSERT INTO pgbench_history (tid) VALUES (-1), (-1)`)
	s.do(`INSERT INTO pgbench_tellers (tid) VALUES (-1)`)
}

// undoSteps makes and undoes some steps on rows of their own, and returns how many came back.
func (s *shop) undoSteps(c *client, steps int) (undone int) {
	for i := range steps {
		want, statement := s.ask(ownRows), stepsOnOwnRows[i%len(stepsOnOwnRows)]
		c.succeeds("execute_sql", sqlCall(statement))
		out, status := s.undoNewest()
		switch got := s.ask(ownRows); {
		case status != 0:
			s.Logf("%s\n%s", statement, out[max(0, len(out)-300):])
			s.do("DELETE FROM pgbench_accounts WHERE aid = 100009")
		case got != want:
			s.Fatalf("%s is called undone, and has left\n%s\nin place of\n%s", statement, got, want)
		default:
			undone++
		}
	}
	return undone
}

func TestStepsOnOtherRowsAreUndoneBesideAnApplication(t *testing.T) {
	for way, pool := range ways {
		for _, application := range []string{"pgbench", "short sessions"} {
			t.Run(application+", "+way, func(t *testing.T) {
				s := quietWorld(t).postgresShop().byWayOf(pool)
				s.fillForPgbench()
				c, steps := s.server("--mode log"), size(len(stepsOnOwnRows), 300)
				var undone int
				if application == "pgbench" {
					stop := s.pgbench()
					undone = s.undoSteps(c, steps)
					t.Log("the slowest transaction took", stop())
				} else {
					stop := s.shortSessions(`UPDATE pgbench_accounts SET abalance = abalance + 1 WHERE aid = 1; INSERT INTO pgbench_history (delta) VALUES (1)`)
					undone = s.undoSteps(c, steps)
					stop()
				}
				// Nothing of the application's is lost or doubled if its books balance.
				equal(t, s.ask("SELECT sum(abalance) FROM pgbench_accounts WHERE aid <= 100000"), s.ask("SELECT sum(delta) FROM pgbench_history"))
				if t.Log(undone, "of", steps, "steps were undone"); undone < steps*99/100 {
					t.Fatal("that is too few")
				}
			})
		}
	}
}

func TestNothingOfOursStaysInAPool(t *testing.T) {
	s := newWorld(t).postgresShop().fill().behind(testenv.Pool{Mode: "transaction", Size: 6})
	want := s.dump()
	c := s.guard(dbhub(t, "--mode log --database "+s.address+"&pgbouncer=true&connection_limit=1&schema=public", s.address)...)
	c.succeeds("execute_sql", sqlCall("DELETE FROM users"))
	s.run("undo", "--yes")
	s.hasDump(want, "after the undo")
	another := must(sql.Open("pgx", s.address+"&default_query_exec_mode=exec"))
	defer func() { check(another.Close()) }()
	for range 6 { // each open transaction keeps one of the pool's connections
		var left string
		tx := must(another.Begin())
		defer func() { check(tx.Rollback()) }()
		check(tx.QueryRow(changedSettings + " UNION ALL SELECT name FROM pg_prepared_statements ORDER BY 1 DESC").Scan(&left))
		equal(t, left, "")
	}
}

func TestAPoolThatIsTooSmallIsSaidBeforehand(t *testing.T) {
	s := newWorld(t).postgresShop().withoutImage().fill().behind(testenv.Pool{Mode: "transaction", Size: 3})
	contains(t, s.cardOfSQL(s.server("--mode auto --hold 0s"), "UPDATE notes SET t = 'x' WHERE about = 1"), "do not count on one", "the pooler has none free")
}

func TestASlowStatementIsUndoneBesideAWriter(t *testing.T) {
	s := quietWorld(t).postgresShop()
	s.do(someRows)
	c := s.server("--mode log")
	stop := s.shortSessions("UPDATE t SET v = random() WHERE id = 2")
	c.succeeds("execute_sql", sqlCall("DELETE FROM t WHERE id = 1 AND (SELECT true FROM pg_sleep(2))"))
	stop()
	contains(t, s.run("undo", "--yes"), "1 row put back, verified")
	equal(t, s.ask("SELECT v FROM t WHERE id = 1"), "a")
}

func TestWhatIsWrittenWhileATableIsCopiedComesBackWithIt(t *testing.T) {
	s := quietWorld(t).postgresShop()
	s.do("CREATE TABLE big AS SELECT n, 0 AS hits, md5(n::text) AS word FROM generate_series(1, 100000) n; ALTER TABLE big ADD PRIMARY KEY (n)")
	c := s.server("--mode log")
	for _, statement := range []string{"DROP TABLE big", "TRUNCATE big"} {
		s.do("UPDATE big SET hits = 0 WHERE hits > 0")
		var confirmed int64
		stop := s.keepRunning(func() error {
			if result, err := s.Exec("UPDATE big SET hits = hits + 1 WHERE n = 1"); err == nil { // the table goes
				confirmed += must(result.RowsAffected())
			}
			return nil
		})
		c.succeeds("execute_sql", sqlCall(statement))
		stop()
		out, _ := s.undoNewest()
		contains(t, out, "verified")
		equal(t, s.ask("SELECT count(*) || ' ' || sum(hits) FROM big"), fmt.Sprint("100000 ", confirmed))
	}
}

func TestAnAddedColumnCopiesNoRow(t *testing.T) {
	s := newWorld(t).postgresShop()
	s.do(someRows)
	s.server("--mode log").succeeds("execute_sql", sqlCall("ALTER TABLE t ADD n int DEFAULT 1"))
	equal(t, len(must(filepath.Glob(filepath.Join(s.home, "rows", "*")))), 0)
	s.do("INSERT INTO t (id) VALUES (3); UPDATE t SET v = 'later' WHERE id = 1")
	contains(t, s.run("undo", "--yes"), "drop the column n of public.t", "verified")
	equal(t, s.ask("SELECT row(t.*)::text FROM t ORDER BY id"), "(1,later)\n(2,b)\n(3,)")
}

// BenchmarkWaitsOfAnApplication prints how long a read and a write wait at most, while DDL runs on a table of about 190 MB.
//
//	go test ./e2e -run '^$' -bench WaitsOfAnApplication -benchtime 1x
func BenchmarkWaitsOfAnApplication(b *testing.B) {
	s := newWorld(b).postgresShop()
	s.do("CREATE TABLE big AS SELECT n, 0 AS hits, repeat(md5(n::text), 5) AS word FROM generate_series(1, 950000) n; ALTER TABLE big ADD PRIMARY KEY (n)")
	s.do("VACUUM ANALYZE big")
	c := s.server("--mode log")
	for _, step := range [][2]string{{"add-column", "ALTER TABLE big ADD extra int"}, {"drop-column", "ALTER TABLE big DROP word"}} {
		var waits []time.Duration
		stop := s.keepRunning(func() error {
			began := time.Now()
			_, err := s.Exec("SELECT hits FROM big WHERE n = 1; UPDATE big SET hits = hits + 1 WHERE n = 1")
			waits = append(waits, time.Since(began))
			time.Sleep(5 * time.Millisecond)
			return err
		})
		c.succeeds("execute_sql", sqlCall(step[1]))
		stop()
		b.ReportMetric(float64(slices.Max(waits).Milliseconds()), "ms-wait/"+step[0])
	}
}
