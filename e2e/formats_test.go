package e2e

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/chronoguard/chronoguard/internal/testenv"
)

// fromSample gives a world a sample's state folder, and its team store if asked. It returns that world's database.
func (w *world) fromSample(sample string, team bool) *sql.DB {
	check(os.CopyFS(w.home, os.DirFS(sample)))
	w.env = append(w.env, "PATH="+binDir)
	driver, address := "sqlite", filepath.Join(w.home, "chronoguard.db")
	if team {
		check(os.Remove(address))
		driver, address = "pgx", testenv.StartPostgres(w).URL
		w.env = append(w.env, "CHRONOGUARD_STORE="+address)
	}
	db := must(sql.Open(driver, address))
	w.Cleanup(func() { check(db.Close()) })
	if team {
		must(db.Exec(string(must(os.ReadFile(filepath.Join(sample, "postgres.sql"))))))
	}
	return db
}

func TestEveryFormatOfTheTeamStoreStillOpens(t *testing.T) {
	for _, sample := range must(filepath.Glob("testdata/formats/*")) {
		t.Run(filepath.Base(sample), func(t *testing.T) {
			w := newWorld(t)
			w.fromSample(sample, true)
			contains(t, w.run("messages"), "waiting", "a waiting message")
			equal(t, w.statuses(), "done")
			contains(t, w.run("undo", "--yes"), "create_record: undone")
			w.guard("--mode", "log", "--", "server-demo").succeeds("create_record", `{"name":"next"}`)
			equal(t, w.statuses(), "done")
		})
	}
}

// onBothStores runs a test on a sample's own store, and on a team's.
func onBothStores(t *testing.T, sample string, test func(*world, *sql.DB)) {
	for name, team := range map[string]bool{"SQLite": false, "PostgreSQL": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			test(w, w.fromSample(sample, team))
		})
	}
}

func TestAGuardThatIsOlderThanItsStoreIsToldSo(t *testing.T) {
	onBothStores(t, "testdata/formats/2", func(w *world, db *sql.DB) {
		w.run("saga", "list")
		// These are the statements by which a guard of format 2, still running, begins a write.
		must(db.Exec(`SELECT id, scope, owner, state, started, idle_at, undone_at, keep, paused, chosen, title FROM sagas`))
		_, err := db.Exec(`INSERT INTO steps (saga, place, call_id, guard, deadline, machine, target, launch, server_key,
				server, tool, class, arguments, reversibility, request, started, resources, agent, env, consent, redoes, status)
			VALUES ('s', 1, 'c', 'g', 0, 'm', 'mcp', 'l', 'k', 's', 't', 'mutating', '{}', 'unknown', '', 1, '', '', '', '{}', 0, 'running')`)
		contains(w, fmt.Sprint(err), "this guard is older than its store", "upgrade chronoguard and restart the guard")
	})
}

func TestAStoreOfFormatOneKeepsItsApproversAndItsChoiceOfSteps(t *testing.T) {
	onBothStores(t, "testdata/formats/1", func(w *world, db *sql.DB) {
		// A second step, approved by two people, and a rollback that was to keep the first and was cut short.
		must(db.Exec(`INSERT INTO requests (id, digest, image, holder, needed, via, created, expires, state, taken, votes, slack, card)
			VALUES ('approved22', 'd', '', '', 2, '', 1, 2, 'approved', TRUE,
				'[{"by":"first","via":"terminal","approve":true},{"by":"second","via":"slack","approve":true}]', FALSE, '{"agent":"planner","env":"staging"}')`))
		must(db.Exec(`INSERT INTO steps (saga, place, guard, machine, launch, server_key, server, tool, class, arguments, reversibility, request, started, status)
			SELECT saga, 2, guard, machine, launch, server_key, server, tool, class, arguments, reversibility, 'approved22', started, status FROM steps`))
		must(db.Exec(`UPDATE sagas SET state = 'rolling_back', keep = 1`))

		w.run("saga", "list")
		var chosen, consents, owner string
		check(db.QueryRow(`SELECT chosen, (SELECT string_agg(consent, ' ' ORDER BY seq) FROM steps),
			(SELECT agent || ' ' || env FROM steps WHERE place = 2) FROM sagas`).Scan(&chosen, &consents, &owner))
		equal(w, chosen, "[2]")
		contains(w, consents, `{"decision":"approved","by":"first, second","via":"terminal`, "slack", "!{}")
		equal(w, owner, "planner staging")
	})
}

func TestStoredSnapshotsAndRowsStillOpen(t *testing.T) {
	w := newWorld(t)
	db := w.fromSample("testdata/formats/2", false)
	contains(t, w.run("log", "--all", "--patch"), "-kept in a snapshot", "kept as a row")
	contains(t, w.run("saga", "list", "--all"), "a sample prompt")

	// The sample's database has moved along with it.
	shop := filepath.Join(w.home, "shop.db")
	must(db.Exec(`UPDATE steps SET launch = ? WHERE target = 'database'`, "sqlite://"+shop))
	contains(t, w.run("undo", "--step", "2", "--yes"), "1 row put back")
	equal(t, w.openShop("sqlite", shop).ask("SELECT name FROM customers"), "kept as a row")

	contains(t, w.run("undo", "--step", "3", "--yes"), "create_record: undone") // its plan is stored in pieces
}

func TestEveryFormatOfTheSnapshotStoreIsUndoneExactly(t *testing.T) {
	for _, sample := range must(filepath.Glob("testdata/snapshots/[0-9]*")) {
		t.Run(filepath.Base(sample), func(t *testing.T) {
			a := newWorld(t).agent("")
			look, script := a.oracle(), ". "+must(filepath.Abs("testdata/snapshots/project.sh"))
			a.sh(script + "; start")
			before := look()
			a.sh(script + "; first; second")

			// The sample's project has moved along with it.
			check(os.CopyFS(a.home, os.DirFS(sample)))
			db := must(sql.Open("sqlite", filepath.Join(a.home, "chronoguard.db")))
			must(db.Exec(`UPDATE plans SET plan = replace(plan, '/tmp/chronoguard-sample/project', ?1); UPDATE steps SET launch = ?1`, a.dir))
			_, _ = db.Exec(`UPDATE steps SET project = ?`, a.dir) // the earlier formats have no such column
			check(db.Close())
			contains(t, a.run("undo", "--yes"), "2 steps undone")
			sameState(t, look(), before)
		})
	}
}
