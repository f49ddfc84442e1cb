package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chronoguard/chronoguard/internal/testenv"
)

// A randomSchema is a few tables t0, t1 and so on, each with the columns id, up, a, b and pos.
type randomSchema struct {
	*shop
	r      *rand.Rand
	tables []string
}

func (g *randomSchema) reset() {
	if g.isPostgres() {
		g.shop.reset(seasoning)
	}
	for i := range 6 {
		g.do(fmt.Sprint("DROP TABLE IF EXISTS t", i))
	}
	g.tables = nil
	parent := ""
	for i := range 2 + g.r.IntN(3) {
		key, reference := pick(g.r, " PRIMARY KEY", " PRIMARY KEY", " UNIQUE", ""), ""
		if parent != "" {
			reference = " REFERENCES " + parent + " (id) " + pick(g.r, "ON DELETE CASCADE ON UPDATE CASCADE", "ON DELETE SET NULL ON UPDATE SET NULL", "ON DELETE CASCADE")
		}
		name := fmt.Sprint("t", i)
		table := g.only(pick(g.r, "", "", "other.")) + name
		create := fmt.Sprintf("CREATE TABLE %s (id integer%s, up integer%s, a %s, b text DEFAULT 'b', pos integer)", table, key, reference, pick(g.r, "text", "real", "numeric", "bigint"))
		if g.isPostgres() && g.r.IntN(5) == 0 {
			create += fmt.Sprintf(" PARTITION BY HASH (id); CREATE TABLE %[1]s_0 PARTITION OF %[1]s FOR VALUES WITH (MODULUS 2, REMAINDER 0);"+
				"CREATE TABLE %[1]s_1 PARTITION OF %[1]s FOR VALUES WITH (MODULUS 2, REMAINDER 1)", table)
		}
		g.do(create + pick(g.r, "", "; CREATE INDEX "+name+"_a ON "+table+" (a)"))
		for id := range 6 {
			g.do(fmt.Sprintf("INSERT INTO %s VALUES (%d, %d, %s, %s, %[2]d)", table, id, g.r.IntN(6), pick(g.r, "1", "2", "NULL"), pick(g.r, "'x'", "''", `'a,"b" (c) \'`, "NULL")))
		}
		for g.isPostgres() && g.r.IntN(2) == 0 {
			_, _ = g.Exec(strings.ReplaceAll(pick(g.r, oddities...), "$T", table)) // not each of them fits each table
		}
		if g.isPostgres() { // a view that is out of date would rightly stop a rebuild
			_, _ = g.Exec("REFRESH MATERIALIZED VIEW " + table + "_kept") // most tables have none
		}
		if key != "" {
			parent = table
		}
		g.tables = append(g.tables, table)
	}
}

// seasoning is what the oddities need.
const seasoning = logged + `CREATE TABLE other.log (what text);
CREATE FUNCTION calm() RETURNS int STABLE LANGUAGE plpgsql AS $$ BEGIN RETURN public.note(); END $$;
CREATE FUNCTION logs() RETURNS trigger SET search_path = other LANGUAGE plpgsql AS $$ BEGIN INSERT INTO log VALUES (TG_OP); RETURN NULL; END $$;
CREATE FUNCTION careful() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO log VALUES (TG_OP); RETURN NULL; EXCEPTION WHEN others THEN RETURN NULL; END $$;
CREATE FUNCTION shouts() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.pos := NEW.pos + 1000; RETURN NEW; END $$`

// oddities are what a schema collects over the years.
var oddities = linesOf(`
	CREATE UNIQUE INDEX ON $T (pos)
	CREATE UNIQUE INDEX ON $T (pos) WHERE id > 1
	ALTER TABLE $T ADD UNIQUE (pos) DEFERRABLE INITIALLY DEFERRED
	ALTER TABLE $T ADD CHECK (id > 2) NOT VALID
	ALTER TABLE $T ADD FOREIGN KEY (pos) REFERENCES $T (id) DEFERRABLE NOT VALID
	ALTER TABLE $T ALTER pos SET DEFAULT note() + 500
	ALTER TABLE $T ALTER b SET DEFAULT calm()
	CREATE TRIGGER logs AFTER INSERT OR UPDATE OR DELETE ON $T FOR EACH ROW EXECUTE FUNCTION logs()
	CREATE TRIGGER careful AFTER UPDATE OR DELETE OR TRUNCATE ON $T EXECUTE FUNCTION careful()
	CREATE TRIGGER shouts BEFORE INSERT OR UPDATE ON $T FOR EACH ROW EXECUTE FUNCTION shouts()
	CREATE TABLE $T_heir (more int) INHERITS ($T); INSERT INTO $T_heir (id, pos) VALUES (3, 30), (4, 40)
	ALTER TABLE $T ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON $T USING (id < 4)
	ALTER TABLE $T ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; CREATE POLICY forced ON $T USING (id <> 2)
	ALTER TABLE $T ALTER id SET NOT NULL, REPLICA IDENTITY FULL
	CREATE INDEX ON $T (up); GRANT SELECT (id), INSERT ON $T TO reader; COMMENT ON TABLE $T IS 'odd'
	REVOKE TRIGGER ON $T FROM shop
	CREATE VIEW $T_view AS SELECT id, up FROM $T
	CREATE MATERIALIZED VIEW $T_kept AS SELECT id FROM $T
	ALTER TABLE $T_0 ALTER b SET DEFAULT 'own'
	ALTER TABLE $T ADD n bigint GENERATED ALWAYS AS IDENTITY`)

// only returns a clause that only PostgreSQL has.
func (g *randomSchema) only(clause string) string {
	if g.isPostgres() {
		return clause
	}
	return ""
}

func (g *randomSchema) statement() string {
	forms := []string{
		"DELETE FROM $T WHERE $C", "UPDATE $T SET a = 7, b = b || 'x' WHERE $C", "UPDATE $T SET id = id + 100 WHERE $C", "UPDATE $T SET pos = pos - 1 WHERE $C",
		"INSERT INTO $T VALUES (50, 1, 3, 'new')",
		"INSERT INTO $T SELECT id + 200, up, a, b FROM $T WHERE $C", "INSERT INTO $T VALUES (1, 1, 3, 'up'), (60, 1, 3, 'up') ON CONFLICT (id) DO UPDATE SET b = excluded.b",
		"DROP TABLE $T" + g.only(" CASCADE"), "ALTER TABLE $T ADD COLUMN c integer DEFAULT 5", "ALTER TABLE $T DROP COLUMN b", "CREATE TABLE t5 AS SELECT * FROM $T WHERE $C",
	}
	if g.isPostgres() {
		forms = append(forms, "TRUNCATE $T CASCADE", "ALTER TABLE $T DROP COLUMN a", "WITH d AS (DELETE FROM $T WHERE $C RETURNING *) INSERT INTO $T SELECT id + 300, NULL, a, b FROM d",
			"MERGE INTO $T t USING (VALUES (1), (70)) v(n) ON t.id = v.n WHEN MATCHED THEN UPDATE SET b = 'm' WHEN NOT MATCHED THEN INSERT (id) VALUES (n)")
	}
	return strings.NewReplacer("$T", pick(g.r, g.tables...), "$C", pick(g.r, "true", "id < 3", "id % 2 = 1", "a IS NULL", "id = 4", "up > 2")).Replace(pick(g.r, forms...))
}

func TestSQLProperty(t *testing.T) {
	t.Parallel()
	for _, journal := range []string{"DELETE", "WAL"} {
		t.Run("SQLite "+journal, func(t *testing.T) { newWorld(t).sqliteShop(journal).checkRandomSQL(0, size(20, 1000)) })
	}
	for _, major := range []int{testenv.OldestPostgres, testenv.NewestPostgres} {
		for i, way := range slices.Sorted(maps.Keys(ways)) {
			t.Run(fmt.Sprint("PostgreSQL ", major, ", ", way), func(t *testing.T) {
				newWorld(t).shopOfVersion(major).byWayOf(ways[way]).checkRandomSQL(uint64(1000*(major+i)), size(8, 250))
			})
		}
	}
}

// checkRandomSQL approves each statement. If its card has promised an undo, the dump has to come back. If not, nothing may be called undone.
func (s *shop) checkRandomSQL(from uint64, statements int) {
	c, promised := s.server("--mode gate"), 0
	for i := range uint64(cmp.Or(*seedCount, statements)) {
		seed := *firstSeed + from + i
		g := &randomSchema{shop: s, r: rand.New(rand.NewPCG(seed, 3))}
		g.reset()
		statement := g.statement()
		if g.r.IntN(4) == 0 {
			statement += "; " + g.statement()
		}
		want, call := s.dump(), c.begin("execute_sql", sqlCall(statement))
		request := s.held(1)[0]
		s.run("approve", request.Get("id").Str, "--yes")
		c.await(call)
		done := s.dump()
		out, status := s.undoNewest()
		story := fmt.Sprintf("seed %d: %s\n%s", seed, statement, out)
		if !strings.Contains(request.Raw, `"compensable"`) {
			contains(s, story, "!verified")
			s.hasDump(done, story)
			continue
		}
		if promised++; status != 0 {
			s.Errorf("an undo was promised, and refused:\n%s", story)
			want = done
		}
		s.hasDump(want, story)
	}
	if s.Log(promised, "statements were promised an undo"); promised*2 < statements && *seedCount == 0 {
		s.Fatal("that is too few")
	}
}

// Other writers insert and update rows while the agent's statement runs. What the database has confirmed to them is the truth.
func TestSQLBesideOtherWriters(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *shop) {
		s.do(`CREATE TABLE items (id integer PRIMARY KEY, owner text, n integer)`)
		c := s.server("--mode log")
		exact, rounds := 0, size(8, 200)
		for round := range rounds {
			s.do(`DELETE FROM items; WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 50) INSERT INTO items SELECT i, 'old', 0 FROM n`)
			stop := s.keepWriting(round)
			statement := []string{"DELETE FROM items", "UPDATE items SET owner = 'agent' WHERE id <= 25", "INSERT INTO items VALUES (51, 'agent', 0)", "DELETE FROM items WHERE id <= 25"}[round%4]
			c.sql(statement)
			inserted, increments := stop()
			present := s.ask("SELECT count(*) || ' ' || coalesce(sum(n), 0) FROM items WHERE id > 100 OR id BETWEEN 26 AND 50")
			out, status := s.try("", "undo", "--yes", "--step", fmt.Sprint(s.newestStep()))
			got := s.ask("SELECT count(*) || ' ' || coalesce(sum(n), 0) || ' ' || count(*) FILTER (WHERE owner = 'agent') FROM items")
			switch whole := fmt.Sprint(50+inserted, " ", increments, " 0"); {
			case status == 0 && got != whole:
				t.Fatalf("round %d, %s: it says compensated, and has %s in place of %s\n%s", round, statement, got, whole, out)
			case status == 0:
				exact++
			case round%4 != 0:
				equal(t, s.ask("SELECT count(*) || ' ' || coalesce(sum(n), 0) FROM items WHERE id > 100 OR id BETWEEN 26 AND 50"), present)
			}
		}
		if t.Log(exact, "of", rounds, "were undone exactly"); exact < rounds/4 {
			t.Fatal("that is too few")
		}
	})
}

// keepWriting starts three writers. stop returns how many rows they inserted, and how much they added to others.
func (s *shop) keepWriting(round int) (stop func() (inserted, increments int64)) {
	var inserts, updates, next atomic.Int64
	var stopped atomic.Bool
	var writers sync.WaitGroup
	for writer := range 3 {
		writers.Go(func() {
			r := rand.New(rand.NewPCG(uint64(round), uint64(writer)))
			for !stopped.Load() {
				statement, count := fmt.Sprintf("INSERT INTO items VALUES (%d, 'writer', 0)", 100+next.Add(1)), &inserts
				if r.IntN(2) == 0 {
					statement, count = fmt.Sprint("UPDATE items SET n = n + 1 WHERE id = ", 26+r.IntN(25)), &updates
				}
				if result, err := s.Exec(statement); err == nil {
					count.Add(must(result.RowsAffected()))
				}
				time.Sleep(time.Duration(r.IntN(20)) * time.Millisecond)
			}
		})
	}
	return func() (int64, int64) {
		stopped.Store(true)
		writers.Wait()
		return inserts.Load(), updates.Load()
	}
}
