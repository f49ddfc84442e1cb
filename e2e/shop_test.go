package e2e

import (
	"database/sql"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chronoguard/chronoguard/internal/testenv"
	"github.com/chronoguard/chronoguard/internal/text/diff"
)

// A shop is a database that a test looks at from outside.
type shop struct {
	*world
	*sql.DB
	// address is the one that servers get, and direct one that passes no pooler.
	address, direct string
	// cluster is nil for SQLite.
	cluster *testenv.Postgres
}

// postgresShop makes a database of a role that is no superuser.
func (w *world) postgresShop() *shop { return w.shopIn(testenv.StartPostgres(w)) }

func (w *world) shopIn(cluster *testenv.Postgres) *shop {
	admin := must(sql.Open("pgx", cluster.URL))
	must(admin.Exec(`CREATE ROLE shop LOGIN PASSWORD 'hunter2secret'; CREATE ROLE reader`))
	must(admin.Exec(`CREATE DATABASE shop OWNER shop`))
	check(admin.Close())
	// Tables come and go, so no statement is kept prepared.
	address := strings.NewReplacer("team:", "shop:", "/postgres?", "/shop?").Replace(cluster.URL)
	s := w.openShop("pgx", address+"&default_query_exec_mode=exec")
	s.address, s.direct, s.cluster = address, address, cluster
	return s
}

// behind puts a pooler between the database and its servers.
func (s *shop) behind(pool testenv.Pool) *shop {
	s.address = testenv.StartPgBouncer(s, s.direct, pool)
	return s
}

// withoutImage adds a table that the role cannot read, so that only single statements can be undone.
func (s *shop) withoutImage() *shop {
	s.asAdmin("CREATE SCHEMA closed; CREATE TABLE closed.hidden (n int)")
	return s
}

// asAdmin runs statements in the shop's database as a superuser.
func (s *shop) asAdmin(statements string) {
	admin := must(sql.Open("pgx", strings.Replace(s.direct, "shop:", "team:", 1)))
	must(admin.Exec(statements))
	check(admin.Close())
}

func (w *world) sqliteShop(journal string) *shop {
	s := w.openShop("sqlite", w.path("shop.db")+"?_pragma=busy_timeout(20000)")
	s.address = "sqlite://" + w.path("shop.db")
	s.do("PRAGMA journal_mode = " + journal)
	return s
}

func (w *world) openShop(driver, address string) *shop {
	s := &shop{world: w, DB: must(sql.Open(driver, address)), address: address}
	w.Cleanup(func() { check(s.Close()) })
	return s
}

// onEachEngine runs a test on PostgreSQL, and on SQLite in both journal modes.
func onEachEngine(t *testing.T, test func(t *testing.T, s *shop)) {
	t.Parallel()
	t.Run("PostgreSQL", func(t *testing.T) { test(t, newWorld(t).postgresShop()) })
	for _, journal := range []string{"DELETE", "WAL"} {
		t.Run("SQLite "+journal, func(t *testing.T) { test(t, newWorld(t).sqliteShop(journal)) })
	}
}

func (s *shop) isPostgres() bool { return strings.HasPrefix(s.address, "postgres") }

func (s *shop) do(statements string) {
	s.Helper()
	if _, err := s.Exec(statements); err != nil {
		s.Fatalf("%v\n%s", err, statements)
	}
}

// ask returns the first column of a query, a line for each row.
func (s *shop) ask(query string) string {
	rows := must(s.Query(query))
	defer func() { check(rows.Close()) }()
	var lines []string
	for rows.Next() {
		var value sql.NullString
		check(rows.Scan(&value))
		lines = append(lines, value.String)
	}
	check(rows.Err())
	return strings.Join(lines, "\n")
}

// dump returns what the database's own tool prints, apart from the order of rows and the positions of sequences.
func (s *shop) dump() string {
	cmd := exec.Command(testenv.Program(s, "sqlite3"), s.path("shop.db"), ".dump")
	if s.isPostgres() {
		cmd = exec.Command(filepath.Join(s.cluster.Bin, "pg_dump"), "--inserts", strings.Replace(s.direct, "shop:", "team:", 1))
	}
	var rows, others []string
	for line := range strings.Lines(string(must(cmd.Output()))) {
		switch {
		case strings.Contains(line, "setval(") || strings.Contains(line, "sqlite_sequence") || strings.Contains(line, "restrict "):
		case strings.HasPrefix(line, "INSERT") || !s.isPostgres():
			rows = append(rows, line)
		default:
			others = append(others, line)
		}
	}
	slices.Sort(rows)
	return strings.Join(append(others, rows...), "")
}

func (s *shop) hasDump(want, story string) {
	s.Helper()
	if got := s.dump(); got != want {
		s.Fatalf("%s\n%s", story, diff.Text("dump", want, got))
	}
}

// server starts a guard in front of dbhub.
func (s *shop) server(flags string) *client {
	return s.guard(dbhub(s, flags+" --database auto", s.address)...)
}

func (c *client) sql(statement string) reply { return c.call("execute_sql", sqlCall(statement)) }

const (
	postgresSchema = `
CREATE TABLE users (id serial PRIMARY KEY, email text UNIQUE NOT NULL, password text, boss int REFERENCES users, shout text GENERATED ALWAYS AS (upper(email)) STORED);
CREATE TABLE orders (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, buyer int REFERENCES users ON DELETE CASCADE ON UPDATE CASCADE, total numeric(9,2) CHECK (total >= 0));
CREATE TABLE notes (about bigint REFERENCES orders ON DELETE SET NULL, t text);
CREATE TABLE history (what text);
CREATE TABLE "Odd Types" (f float8, j json, b bytea, a int[], at timestamptz, i interval, c char(4), p point, m money);
CREATE TABLE events (id int, day int, PRIMARY KEY (id, day)) PARTITION BY RANGE (day);
CREATE TABLE early PARTITION OF events FOR VALUES FROM (0) TO (10);
CREATE TABLE late PARTITION OF events FOR VALUES FROM (10) TO (20);
CREATE FUNCTION remember() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO history VALUES (TG_OP); RETURN NULL; END $$;
CREATE TRIGGER remembers AFTER INSERT OR UPDATE OR DELETE ON orders FOR EACH ROW EXECUTE FUNCTION remember();
CREATE INDEX by_total ON orders (total) WHERE total > 1;
CREATE VIEW buyers AS SELECT email, count(*) FROM users JOIN orders ON buyer = users.id GROUP BY 1;
COMMENT ON COLUMN users.email IS 'where to write'; GRANT SELECT ON users, buyers TO reader;
ALTER TABLE users ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON users USING (email = current_user);
INSERT INTO "Odd Types" VALUES ('-0', '{"a":  1, "a": 2}', '\x00ff', '[2:3]={1,NULL}', now(), '1 mon -2 days', 'x', '(1,2)', 1.5), ('NaN', 'null', '', '{}', 'infinity', NULL, E'\t\\', NULL, NULL);
INSERT INTO events VALUES (1, 1), (2, 11);`
	sqliteSchema = `
CREATE TABLE users (id INTEGER PRIMARY KEY AUTOINCREMENT, email TEXT UNIQUE NOT NULL COLLATE NOCASE, password TEXT, boss INT REFERENCES users, shout AS (upper(email)));
CREATE TABLE orders (id INTEGER PRIMARY KEY, buyer INT REFERENCES users ON DELETE CASCADE ON UPDATE CASCADE, total NUMERIC CHECK (total >= 0));
CREATE TABLE notes (about INT REFERENCES orders ON DELETE SET NULL, t TEXT);
CREATE TABLE history (what TEXT);
CREATE TABLE "Odd Types" (f, at DATETIME, b BLOB);
CREATE TABLE events (id INT, day INT, PRIMARY KEY (id, day)) WITHOUT ROWID;
CREATE TRIGGER remembers AFTER DELETE ON orders BEGIN INSERT INTO history VALUES ('DELETE'); END;
CREATE INDEX by_total ON orders (total) WHERE total > 1;
CREATE VIEW buyers AS SELECT email, count(*) FROM users JOIN orders ON buyer = users.id GROUP BY 1;
INSERT INTO "Odd Types" VALUES (1, '2026-01-02T03:04:05Z', x'00ff'), (1.0, NULL, '');
INSERT INTO events VALUES (1, 1), (2, 11);`
)

func (s *shop) fill() *shop {
	if s.isPostgres() {
		s.do(postgresSchema)
	} else {
		s.do(sqliteSchema)
	}
	s.do(`INSERT INTO users (email, password) VALUES ('a@example.com', 'hunter2secret'), ('b@example.com', NULL), ('c@example.com', NULL);
		UPDATE users SET boss = 3 - id WHERE id < 3;
		INSERT INTO orders (buyer, total) VALUES (1, 10), (1, 20.5), (3, 0);
		INSERT INTO notes VALUES (1, 'same'), (1, 'same'), (3, 'other')`)
	return s
}
