//go:build unix

package e2e

import (
	"database/sql"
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
			contains(t, w.run("undo", "--yes"), "create_record: compensated")
			w.guard("--mode", "log", "--", "server-demo").succeeds("create_record", `{"name":"next"}`)
			equal(t, w.statuses(), "done")
		})
	}
}

// A guard of format 1 may still be running when another process migrates the
// store. These are the statements by which it journals a write.
var formatOneWrite = []string{
	`INSERT INTO sagas (id, scope, owner, state, started, idle_at, undone_at) VALUES ('oldguard22', 'guard old', 'old', 'open', 1, 1, 0)`,
	`INSERT INTO steps (saga, place, guard, machine, launch, server_key, server, tool, class, arguments, reversibility, request, started, status)
		SELECT 'oldguard22', 1, 'old', machine, launch, server_key, server, tool, class, arguments, reversibility, '', started, 'running' FROM steps`,
	`INSERT INTO plans VALUES ((SELECT max(seq) FROM steps), (SELECT plan FROM plans))`,
	`UPDATE steps SET status = 'done', detail = '', partial = FALSE, progress = '{}' WHERE saga = 'oldguard22'`,
}

func TestAGuardOfFormatOneCanWriteToAMigratedStore(t *testing.T) {
	for name, team := range map[string]bool{"SQLite": false, "PostgreSQL": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			db := w.fromSample("testdata/formats/1", team)
			w.run("saga", "list")
			for _, statement := range formatOneWrite {
				must(db.Exec(statement))
			}
			contains(t, w.run("undo", "--yes"), "oldguard22", "create_record: compensated")
		})
	}
}

func TestStoredSnapshotsAndRowsStillOpen(t *testing.T) {
	w := newWorld(t)
	db := w.fromSample("testdata/formats/2", false)
	contains(t, w.run("log", "--patch"), "-kept in a snapshot", "kept as a row")
	contains(t, w.run("saga", "list"), "a sample prompt")

	// The sample's database has moved along with it.
	shop := filepath.Join(w.home, "shop.db")
	must(db.Exec(`UPDATE steps SET launch = ? WHERE target = 'database'`, "sqlite://"+shop))
	contains(t, w.run("undo", "--step", "2", "--yes"), "1 row put back")
	equal(t, w.openShop("sqlite", shop).ask("SELECT name FROM customers"), "kept as a row")

	contains(t, w.run("undo", "--step", "3", "--yes"), "create_record: compensated") // its plan is stored in pieces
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
			check(db.Close())
			contains(t, a.run("undo", "--yes"), "2 steps undone")
			sameState(t, look(), before)
		})
	}
}
