package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/chronoguard/chronoguard/internal/testenv"
)

// An oddCase is a statement on a schema that has something unusual.
type oddCase struct{ name, schema, statement string }

// reset gives the shop an empty database with a case's schema.
func (s *shop) reset(schema string) {
	s.do("DROP SCHEMA IF EXISTS public, other CASCADE; CREATE SCHEMA public; CREATE SCHEMA other;" + schema)
}

// onOldestAndNewest runs a test on both ends of the versions that are supported.
func onOldestAndNewest(t *testing.T, test func(t *testing.T, s *shop)) {
	t.Parallel()
	for _, major := range []int{testenv.OldestPostgres, testenv.NewestPostgres} {
		t.Run(fmt.Sprint(major), func(t *testing.T) { test(t, newWorld(t).shopOfVersion(major)) })
	}
}

func (w *world) shopOfVersion(major int) *shop {
	s := w.shopIn(testenv.StartPostgresVersion(w, major))
	s.asAdmin("ALTER SCHEMA public OWNER TO shop")
	w.env = append(slices.Clone(w.env), "PATH="+s.cluster.Bin+":"+os.Getenv("PATH")) // an image needs a pg_dump that is as new as the server
	return s
}

func (s *shop) undoNewest() (out string, status int) {
	return s.try("", "undo", "--yes", "--step", fmt.Sprint(s.newestStep()))
}

const (
	someRows   = `CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b');`
	positions  = `CREATE TABLE c (id int PRIMARY KEY, pos int UNIQUE); INSERT INTO c SELECT n, n FROM generate_series(1, 50) n; CREATE TABLE d (c int REFERENCES c ON DELETE CASCADE); INSERT INTO d VALUES (3);`
	logged     = `CREATE TABLE log (what text); CREATE FUNCTION note() RETURNS int LANGUAGE sql AS $$ INSERT INTO log VALUES ('noted'); SELECT 1 $$;`
	partitions = `CREATE TABLE p (id int, v text) PARTITION BY RANGE (id); CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (10); INSERT INTO p VALUES (1, 'a');`
)

// uncarried are the things that a table which has been made again would lack.
var uncarried = map[string]string{
	"inheritance":         "CREATE TABLE base (id int); ALTER TABLE t INHERIT base",
	"replica identity":    "ALTER TABLE t REPLICA IDENTITY USING INDEX t_pkey",
	"clustered":           "ALTER TABLE t CLUSTER ON t_pkey",
	"owner has given up":  "REVOKE TRUNCATE ON t FROM shop",
	"materialized view":   "CREATE MATERIALIZED VIEW m AS SELECT * FROM t; INSERT INTO t VALUES (3, 'c')",
	"TOAST options":       "ALTER TABLE t SET (toast.autovacuum_enabled = off)",
	"defaults, checks or": "DROP TABLE t; CREATE TABLE t (id int, v text) PARTITION BY HASH (id); CREATE TABLE t0 PARTITION OF t (v DEFAULT 'own') FOR VALUES WITH (MODULUS 1, REMAINDER 0)",
}

func TestOddSchemasComeBackExactly(t *testing.T) {
	cases := []oddCase{
		{"a shift down a unique column", positions, "UPDATE c SET pos = pos - 1"},
		{"a shift up, by an index", positions, "UPDATE c SET pos = c.pos + 1 FROM (SELECT id FROM c ORDER BY pos DESC OFFSET 0) o WHERE o.id = c.id"},
		{"a swap of unique values", positions, "UPDATE c SET pos = 0 WHERE id = 1; UPDATE c SET pos = 1 WHERE id = 2; UPDATE c SET pos = 2 WHERE id = 1"},
		{"rows that break a NOT VALID check", someRows + "ALTER TABLE t ADD CONSTRAINT big CHECK (id > 1) NOT VALID; COMMENT ON CONSTRAINT big ON t IS 'new rule'", "DELETE FROM t"},
		{"rows that break a NOT VALID key", someRows + "CREATE TABLE u (id int PRIMARY KEY); ALTER TABLE t ADD FOREIGN KEY (id) REFERENCES u NOT VALID", "DELETE FROM t"},
		{"a NOT VALID check that is valid for an heir", someRows + `ALTER TABLE t ADD CONSTRAINT big CHECK (id > 1) NOT VALID; CREATE TABLE heir () INHERITS (t);
			INSERT INTO heir VALUES (5, 'e'); COMMENT ON CONSTRAINT big ON heir IS 'holds here'`, "TRUNCATE t"},
		{"a batch that first writes at its second table", someRows + `CREATE TABLE u (id int); CREATE TABLE child (id int REFERENCES t ON UPDATE CASCADE);
			CREATE TABLE other_child (id int REFERENCES t ON UPDATE CASCADE)`, "DELETE FROM u; UPDATE t SET v = 'x'"},
		{"a NOT VALID check on partitions", partitions + "ALTER TABLE p ADD CHECK (id > 1) NOT VALID", "DELETE FROM p"},
		{"a default that writes", logged + "CREATE TABLE t (id int DEFAULT note(), v text)", "INSERT INTO t (v) VALUES ('x')"},
		{"a domain's default that writes", logged + "CREATE DOMAIN noted AS int DEFAULT note(); CREATE TABLE t (id noted, v text)", "INSERT INTO t (v) VALUES ('x')"},
		{"a view that writes", logged + someRows + "CREATE VIEW noting AS SELECT note() AS n", "INSERT INTO t SELECT n + 5 FROM noting"},
		{
			"a STABLE function that writes", logged + someRows + "CREATE FUNCTION calm() RETURNS int STABLE LANGUAGE plpgsql AS $$ BEGIN RETURN note(); END $$",
			"UPDATE t SET v = calm()",
		},
		{
			"a trigger with a search path", logged + someRows + `CREATE TABLE other.log (what text);
			CREATE FUNCTION far() RETURNS trigger SET search_path = other LANGUAGE plpgsql AS $$ BEGIN INSERT INTO log VALUES ('far'); RETURN NULL; END $$;
			CREATE TRIGGER far AFTER DELETE ON t FOR EACH ROW EXECUTE FUNCTION far()`, "DELETE FROM t",
		},
		{"a column with a time", someRows, "ALTER TABLE t ADD at timestamptz NOT NULL DEFAULT now(), ADD n int REFERENCES t; CREATE INDEX ON t (n)"},
		{"a column of partitions", partitions, "ALTER TABLE p ADD COLUMN n int DEFAULT 3 CHECK (n > 0)"},
		{"a serial column", someRows, "ALTER TABLE t ADD n serial"},
		{"an update of no row", someRows, "UPDATE t SET v = 'x' WHERE id = 9"},
	}
	for name, feature := range uncarried {
		cases = append(cases, oddCase{"a new column beside " + name, someRows + feature, "ALTER TABLE t ADD COLUMN n int DEFAULT 1"})
	}
	onOldestAndNewest(t, func(t *testing.T, s *shop) {
		c := s.server("--mode log")
		for _, one := range cases {
			s.reset(one.schema)
			want := s.dump()
			c.succeeds("execute_sql", sqlCall(one.statement))
			done := s.dump()
			if out, status := s.undoNewest(); status != 0 {
				t.Fatalf("%s:\n%s", one.name, out)
			}
			s.hasDump(want, one.name)
			if done != want {
				contains(t, one.name+s.run("redo", "--yes"), "verified")
				s.hasDump(done, "the redo of "+one.name)
			}
		}
	})
}

// cardOfSQL returns the card of a statement that has to be held, and denies it.
func (s *shop) cardOfSQL(c *client, statement string) string {
	s.Helper()
	contains(s, c.sql(statement).text(), "waiting for approval")
	card := s.run("approvals")
	s.run("deny", s.heldID())
	return strings.Join(strings.Fields(strings.ReplaceAll(card, "│", "")), " ")
}

func TestWhatWouldNotBeMadeAgainIsSaidBeforehand(t *testing.T) {
	onOldestAndNewest(t, func(t *testing.T, s *shop) {
		c := s.withoutImage().server("--mode auto --hold 0s")
		for why, feature := range uncarried {
			s.reset(someRows + feature)
			contains(t, s.cardOfSQL(c, fmt.Sprint("DROP TABLE t CASCADE -- ", len(feature))), "do not count on one", why)
		}
		if s.ask("SELECT current_setting('server_version_num')::int >= 140000") == "true" {
			s.reset(someRows + "ALTER TABLE t ALTER v SET COMPRESSION pglz")
			contains(t, s.cardOfSQL(c, "ALTER TABLE t DROP COLUMN id"), "do not count on one", "compression")
		}
		s.reset(logged + "CREATE TABLE t (v text CHECK (note() = 1))")
		contains(t, s.cardOfSQL(c, "DELETE FROM t"), "do not count on one", "a check on its tables writes")
		s.reset(someRows + "CREATE INDEX by_v ON t (v); ALTER TABLE t CLUSTER ON by_v")
		contains(t, s.cardOfSQL(c, "DROP INDEX by_v"), "do not count on one", "clustered")
		contains(t, s.cardOfSQL(c, "ALTER TABLE t SET WITHOUT CLUSTER"), "do not count on one")
	})
}

// A rebuild fills a materialized view anew, and what a policy lets through may depend on who asks, and when.
func TestAMaterializedViewOfHiddenRowsIsSaidBeforehand(t *testing.T) {
	const (
		policy = someRows + partitions + "ALTER TABLE p ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON p USING (id <> 1);"
		forced = "; ALTER TABLE p FORCE ROW LEVEL SECURITY"
		direct = "CREATE MATERIALIZED VIEW m AS SELECT id FROM p"
	)
	onOldestAndNewest(t, func(t *testing.T, s *shop) {
		c := s.server("--mode gate --hold 0s")
		for way, view := range map[string]string{
			"directly":           direct,
			"through a view":     "CREATE VIEW v AS SELECT id FROM p; CREATE MATERIALIZED VIEW m AS SELECT id FROM v",
			"through a function": "CREATE FUNCTION f() RETURNS bigint LANGUAGE sql AS 'SELECT count(*) FROM public.p'; CREATE MATERIALIZED VIEW m AS SELECT f()",
		} {
			s.reset(policy + view + forced)
			contains(t, s.cardOfSQL(c, "DROP TABLE p CASCADE -- "+way), "do not count on one")
		}

		c = s.server("--mode log")
		for name, schema := range map[string]string{
			"a policy that spares the owner": policy + direct,
			"a view of another table":        policy + "CREATE MATERIALIZED VIEW m AS SELECT id FROM t" + forced,
		} {
			s.reset(schema)
			want := s.dump()
			c.succeeds("execute_sql", sqlCall("DROP TABLE t, p CASCADE"))
			if out, status := s.undoNewest(); status != 0 {
				t.Fatalf("%s:\n%s", name, out)
			}
			s.hasDump(want, name)
		}
	})
}

func TestAnUnmetPreconditionHoldsTheCall(t *testing.T) {
	s := newWorld(t).postgresShop().withoutImage()
	s.do(someRows)
	for why, change := range map[string][2]string{
		"could be had":        {"ALTER ROLE shop CONNECTION LIMIT 5", "ALTER ROLE shop CONNECTION LIMIT -1"},
		"grant it TEMP":       {"REVOKE TEMP ON DATABASE shop FROM PUBLIC, shop", "GRANT TEMP ON DATABASE shop TO shop"},
		"track_counts is off": {"ALTER DATABASE shop SET track_counts = off", "ALTER DATABASE shop RESET track_counts"},
		"replica identity":    {"ALTER TABLE t REPLICA IDENTITY NOTHING; CREATE PUBLICATION p FOR TABLE t", "DROP PUBLICATION p"},
		"may no longer pass":  {"ALTER TABLE t ADD at timestamptz DEFAULT now() + '50ms' CHECK (at > now()); SELECT pg_sleep(0.1)", "ALTER TABLE t DROP at"},
	} {
		s.asAdmin(change[0])
		c := s.server("--mode auto --hold 0s")
		contains(t, s.cardOfSQL(c, fmt.Sprintf("UPDATE t SET v = '%d' WHERE id = 1", len(why))), "do not count on one", why)
		c.close()
		s.asAdmin(change[1])
	}
}

func TestACascadeToManyTablesTakesFewConnections(t *testing.T) {
	s := newWorld(t).postgresShop()
	s.do(someRows)
	for i := range 23 {
		s.do(fmt.Sprintf("CREATE TABLE child%d (t int REFERENCES t ON DELETE CASCADE); INSERT INTO child%[1]d VALUES (1), (2)", i))
	}
	s.asAdmin("ALTER ROLE shop CONNECTION LIMIT 9") // the test and the server have theirs among these
	want := s.dump()
	s.server("--mode log").succeeds("execute_sql", sqlCall("DELETE FROM t WHERE id = 1"))
	contains(t, s.run("undo", "--yes"), "24 rows put back, verified")
	s.hasDump(want, "after the undo")
}

func TestAfterANewSearchPathOnlyAFullNameHasAnUndo(t *testing.T) {
	s := newWorld(t).postgresShop().withoutImage()
	s.do(someRows + "CREATE SCHEMA other; CREATE TABLE other.t AS SELECT 7 AS id")
	s.config(`rules: [{when: 'args.sql.startsWith("SET")', action: allow}]`)
	c := s.server("--mode auto --hold 0s")
	c.succeeds("execute_sql", sqlCall("SET search_path TO other"))
	contains(t, s.cardOfSQL(c, "DELETE FROM t"), "do not count on one", "name its schema", "!would be deleted")
	contains(t, s.cardOfSQL(c, "DELETE FROM other.t"), "1 row would be deleted", "can be undone via")
}

func TestRowsThatAreSmallOnlyOnTheDiskAreMeasured(t *testing.T) {
	s := newWorld(t).postgresShop().withoutImage()
	s.do("CREATE TABLE docs (id int PRIMARY KEY, n int, body text); INSERT INTO docs SELECT n, 0, b FROM generate_series(1, 110) n, (SELECT repeat('x', 5000000) AS b OFFSET 0) one")
	c := s.server("--mode auto --hold 0s")
	contains(t, s.cardOfSQL(c, "UPDATE docs SET n = 1 WHERE id > 0"), "do not count on one", "at most 1.0 GiB are kept")
	c.succeeds("execute_sql", sqlCall("UPDATE docs SET n = 1 WHERE id = 1"))
}

func TestAStatementThatChangedNothingIsUndoneAfterItsGuardHasGone(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *shop) {
		s.do(someRows)
		c := s.server("--mode log")
		c.succeeds("execute_sql", sqlCall("UPDATE t SET v = 'x' WHERE id = 1"))
		c.succeeds("execute_sql", sqlCall("UPDATE t SET v = 'x' WHERE id = 9"))
		c.close()
		contains(t, s.run("undo", "--yes"), "it changed nothing", "1 row put back")
	})
}
