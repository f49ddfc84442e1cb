package e2e

import (
	"cmp"
	"database/sql"
	"fmt"
	"iter"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// timeOf says how long something takes here, so that kills can be made to land inside it.
func timeOf(do func()) time.Duration {
	began := time.Now()
	do()
	return time.Since(began)
}

// seedsUntilReached yields so many seeds, and then more until the test has counted each of the wanted
// outcomes. Where a kill lands is a matter of timing, and a test that misses an outcome has not tried it.
func seedsUntilReached(t *testing.T, seeds int, outcomes map[string]int, wanted ...string) iter.Seq[uint64] {
	const maxMore = 150
	return func(yield func(uint64) bool) {
		isMissing := func(outcome string) bool { return outcomes[outcome] == 0 }
		for seed := 0; seed < seeds || slices.ContainsFunc(wanted, isMissing); seed++ {
			if seed == seeds+maxMore {
				t.Fatalf("the kills have reached %v, and not each of %q", outcomes, wanted)
			}
			if !yield(uint64(seed)) {
				return
			}
		}
		t.Log(outcomes)
	}
}

func TestKillsDuringSQLCapturesAndUndos(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *shop) {
		const fill = "DELETE FROM items; INSERT INTO items VALUES (1, 'a'), (2, 'b'), (3, 'c')"
		const before, after = "1a 2b 3c", "1x 2x"
		s.do("CREATE TABLE items (id int PRIMARY KEY, name text)")
		state := func() string {
			return strings.Join(strings.Fields(s.ask("SELECT id || name FROM items ORDER BY id")), " ")
		}
		statement := sqlCall("DELETE FROM items WHERE id = 3; UPDATE items SET name = 'x'")
		var callTakes, undoTakes time.Duration
		outcomes := map[string]int{}
		for seed := range seedsUntilReached(t, size(5, 100), outcomes, "not begun", "cut off in the call", "compensated") {
			r := rand.New(rand.NewPCG(seed, 3))
			s.do(fill) // this would wait for a lock that a killed guard had left
			earlier := len(s.list("log", "--limit", "1000"))
			c := s.server("--mode log")
			if seed == 0 {
				callTakes = timeOf(func() { c.succeeds("execute_sql", statement) })
				undoTakes = timeOf(func() { s.run("undo", "--yes") })
				c.close()
				continue
			}
			c.begin("execute_sql", statement)
			time.Sleep(time.Duration(r.Int64N(int64(2 * callTakes))))
			c.kill()
			s.waitForOthersToLeave()
			if len(s.list("log", "--limit", "1000")) == earlier {
				equal(t, state(), before) // no write is made without its step
				outcomes["not begun"]++
				continue
			}

			step, left := fmt.Sprint(s.newestStep()), state()
			killSoon(r, s.command("undo", "--step", step, "--yes"), undoTakes)
			s.waitForOthersToLeave()
			if now := state(); now != before && now != left {
				t.Fatalf("seed %d: a killed undo has left %q", seed, now)
			}
			out, _ := s.try("", "undo", "--step", step, "--yes")
			status := s.statuses()
			if status == "compensated" {
				outcomes[status]++
			} else {
				outcomes["cut off in the call"]++
			}
			if status == "compensated" && state() != before || status == "done" {
				t.Fatalf("seed %d: the step is %s with the rows %q\n%s", seed, status, state(), out)
			}
			if status != "compensated" || left != after {
				continue
			}
			killSoon(r, s.command("redo", "--yes"), undoTakes)
			s.waitForOthersToLeave()
			if now := state(); now != before && now != after {
				t.Fatalf("seed %d: a killed redo has left %q", seed, now)
			}
		}
		contains(t, s.run("audit", "verify"), "intact")
	})
}

// waitForOthersToLeave waits until what a killed process had sent to PostgreSQL has run or been dropped.
func (s *shop) waitForOthersToLeave() {
	if s.isPostgres() {
		eventually(s, "the killed sessions to end", func() bool {
			return s.ask(`SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid() AND state <> 'idle'`) == "0"
		})
	}
}

func TestAnUndoOfSomeStepsThatWasKilledAtItsEndIsFinishedAlone(t *testing.T) {
	a := newWorld(t).quick().agent(unasked)
	a.bash("echo 1 > kept")
	a.bash("echo 2 > unwanted")
	a.run("undo", "2", "--yes")
	// This is how a kill leaves the store between the last step's record and the turn's.
	db := must(sql.Open("sqlite", filepath.Join(a.home, "chronoguard.db")))
	must(db.Exec(`UPDATE sagas SET state = 'rolling_back'`))
	check(db.Close())

	contains(t, a.event("PreToolUse", a.shellCall("touch next")), "deny", "chronoguard undo --step 2")
	contains(t, a.exits(1, "doctor"), "cut short", "chronoguard undo --step 2")
	contains(t, a.run("undo", "--step", "2", "--yes"), "cut short after its last step", "1 step undone")
	equal(t, a.event("PreToolUse", a.shellCall("touch next")), "")
	equal(t, a.sh("ls"), "kept\n")
}

func TestKillsDuringRedo(t *testing.T) {
	t.Parallel()
	var takes time.Duration
	outcomes := map[string]int{}
	for seed := range seedsUntilReached(t, size(8, 300), outcomes, "not begun", "half done", "ended") {
		r := rand.New(rand.NewPCG(seed, 4))
		a := anotherWorld(t).agent("--mode log") // a new one, so that a second redo finds no earlier undo
		a.sh("mkdir dir; for n in 1 2 3 4 5 6; do echo $n > dir/$n; done; echo a > a")
		original := a.tree()
		for _, command := range []string{"echo more >> a", "cp -r dir copy", "rm -r dir"} {
			a.bash(command)
		}
		done := a.tree()
		a.run("undo", "--yes")
		if seed == 0 {
			takes = timeOf(func() { a.run("redo", "--yes") })
			continue
		}
		killSoon(r, a.command("redo", "--yes"), takes)
		left := fmt.Sprint(a.tree())
		outcomes[cmp.Or(map[string]string{fmt.Sprint(original): "not begun", fmt.Sprint(done): "ended"}[left], "half done")]++
		out, status := a.try("", "redo", "--yes")
		if left != fmt.Sprint(done) && status != 0 {
			t.Fatalf("seed %d: the second redo did not finish the first:\n%s", seed, out)
		}
		if now := fmt.Sprint(a.tree()); now != fmt.Sprint(done) {
			t.Fatalf("seed %d: after a second redo the folder has %s\n%s", seed, now, out)
		}
		out, _ = a.try("", "undo", "--since", "1h", "--yes") // each of the two redos has a saga of its own
		if now := fmt.Sprint(a.tree()); now != fmt.Sprint(original) {
			t.Fatalf("seed %d: the redo cannot be undone, and leaves %s\n%s", seed, now, out)
		}
		contains(t, a.run("audit", "verify"), "intact")
	}
}
