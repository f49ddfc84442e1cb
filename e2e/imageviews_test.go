package e2e

import "testing"

// These tests are about materialized views, whose rows no dump shows. So they ask the view itself.

const (
	totalsView = "CREATE MATERIALIZED VIEW totals AS SELECT buyer, 600 / sum(total) AS v FROM orders GROUP BY buyer"
	readTotals = "SELECT concat(buyer, ':', v) FROM totals ORDER BY buyer"
	migration  = "ALTER TABLE users ADD COLUMN note text"
)

func TestARebuildCostsAViewItsRowsOnlyWithForce(t *testing.T) {
	for name, outdating := range map[string]string{
		"its table has changed": "UPDATE orders SET total = 60 WHERE id = 1",
		"its query fails":       "UPDATE orders SET total = 0 WHERE id = 1",
	} {
		t.Run(name, func(t *testing.T) {
			b := postgresBackend(t)
			b.stock()
			b.do(totalsView, outdating)
			b.script(migration)
			migrated := b.dump()

			contains(t, b.exits(1, "undo", "--yes"), "turns out to be out of date", "public.totals is out of date", "--force", "!drops ALL rows")
			b.hasDump(migrated)
			equal(t, b.ask(readTotals), "1:60\n2:12")

			contains(t, b.exits(1, "undo", "--yes", "--force"), "loses its rows for good", "partly undone", "materialized view public.totals", "!verified")
			contains(t, b.dump(), "!note text")
		})
	}
}

func TestAViewThatLosesNothingIsNoObstacleToARebuild(t *testing.T) {
	const update = "UPDATE orders SET total = 60 WHERE id = 1"
	for name, statements := range map[string][]string{
		"it is up to date":                 {migration},
		"the step has put it out of date":  {migration, update},
		"the step has refreshed it":        {migration, update, "REFRESH MATERIALIZED VIEW totals"},
		"the step has dropped it":          {"DROP MATERIALIZED VIEW totals CASCADE"},
		"the step has made one, now stale": {"CREATE MATERIALIZED VIEW copied AS SELECT * FROM orders", update},
	} {
		t.Run(name, func(t *testing.T) {
			b := postgresBackend(t)
			b.stock()
			b.do(totalsView, "CREATE MATERIALIZED VIEW above AS SELECT sum(v) FROM totals")
			before := b.dump()
			b.script(statements...)
			contains(t, b.run("undo", "--yes"), "verified", "materialized views are filled anew")
			b.hasDump(before)
			equal(t, b.ask(readTotals), "1:60\n2:12")
		})
	}
}

func TestACardSaysThatAViewsRowsAreNotKept(t *testing.T) {
	s := newWorld(t).postgresShop()
	s.do(someRows + "CREATE MATERIALIZED VIEW m AS SELECT * FROM t")
	c := s.server("--mode auto --hold 0s")
	contains(t, s.cardOfSQL(c, "DROP TABLE t CASCADE"), "out of date cannot get its rows back")
}

func TestAViewWhoseQueryFailsDoesNotKeepTheTablesFromComingBack(t *testing.T) {
	b := postgresBackend(t)
	b.stock()
	b.do(totalsView, "UPDATE orders SET total = 0 WHERE id = 1")
	b.script("DROP TABLE orders CASCADE")
	contains(t, b.exits(1, "undo", "--yes"), "partly undone", "public.totals is left empty", "division by zero")
	equal(t, b.ask("SELECT concat(total) FROM orders ORDER BY id"), "0\n20\n30")
}
