package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chronoguard/chronoguard/internal/testenv"
)

// imageCases can run on each of the servers.
var imageCases = map[string]func(*backend){
	"a script's DELETE is undone by rows":              deleteIsUndoneByRows,
	"later rows outlast the undo of a migration":       laterRowsOutlastRebuild,
	"later work on the same data is a conflict":        laterWorkIsConflict,
	"later rows that do not fit are a conflict":        unfittingRowsAreConflict,
	"a second writer's rows go only with --force":      secondWriterNeedsForce,
	"a long unwatched command owns no new rows":        longUnwatchedCommandOwnsNoNewRows,
	"a watched command owns only its connections":      watchedCommandOwnsOnlyItsConnections,
	"a command that never ended is undone":             unendedCommandIsUndone,
	"a reset that drops the database is undone":        resetIsUndone,
	"an odd schema comes back whole":                   oddSchemaComesBack,
	"no counter stays behind the rows":                 countersStayAhead,
	"later rows are never bent to fit":                 laterRowsAreNotBent,
	"a view that a migration breaks is no obstacle":    brokenViewIsNoObstacle,
	"only what has changed in a large table is stored": largeTableIsStoredOnce,
	"knex":                                   knexIsUndone,
	"watched knex":                           func(b *backend) { b.watched(); knexIsUndone(b) },
	"watched Django":                         func(b *backend) { b.watched(); djangoIsUndone(b) },
	"drizzle-kit":                            drizzleIsUndone,
	"Django":                                 djangoIsUndone,
	"a server's SQL is undone":               serverSQLIsUndone,
	"seeded commands beside a second writer": seededCommandsLoseNothing,
	"kills":                                  killsLoseNothing,
}

// quickCases has, for each server but Debian's PostgreSQL, words from the names of the cases that run without -full.
var quickCases = map[string][]string{
	"PostgreSQL 13": {"odd schema", "DELETE"},
	"PostgreSQL 18": {"odd schema"},
	"MariaDB":       {"DELETE", "outlast", "do not fit", "bent", "second writer's", "its connections", "reset", "odd schema", "view", "Django", "server's", "kills"},
	"MySQL":         {"DELETE", "its connections", "odd schema", "knex"},
}

// racedCases take each path of the code between them.
var racedCases = []string{"DELETE", "outlast", "large table", "server's"}

// The cases on one server run one after another, since a MySQL account cannot tell what another's connections do.
func TestImages(t *testing.T) {
	t.Parallel()
	for engine, start := range databaseServers {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			server := start(t)
			for _, name := range slices.Sorted(maps.Keys(imageCases)) {
				isQuick := slices.ContainsFunc(quickCases[engine], func(words string) bool { return strings.Contains(name, words) })
				if *full || isQuick || engine == "PostgreSQL" {
					t.Run(name, func(t *testing.T) {
						w := anotherWorld(t)
						w.isQuick = !slices.ContainsFunc(racedCases, func(words string) bool { return strings.Contains(name, words) })
						imageCases[name](w.backendOn(server))
					})
				}
			}
		})
	}
}

func deleteIsUndoneByRows(b *backend) {
	b.stock()
	before := b.dump()
	b.bash("echo it does not connect | tr a b > note; sh -c ./none")
	equal(b, len(b.list("log")), 1)
	b.prompt("tidy up")
	b.script("DELETE FROM users WHERE id = 2; UPDATE users SET plan = 'paid' WHERE id = 1; INSERT INTO users (email) VALUES ('new')")
	contains(b, b.run("log", "--patch"), "orders", "delete 2 rows", "bob@example.com")
	contains(b, b.isUndoneAndRedone(before), "4 rows of the database "+b.name+" put back")

	b.run("redo", "--yes")
	b.do("INSERT INTO users (email) VALUES ('later'); UPDATE users SET email = 'changed' WHERE id = 3")
	b.run("undo", "--yes")
	b.do("INSERT INTO users (email) VALUES ('last')")
	equal(b, b.ask("SELECT concat(id, email, coalesce(plan, '')) FROM users ORDER BY id"), "1ann@example.comfree\n2bob@example.compaid\n3changedfree\n5later\n6last")
	contains(b, b.run("audit", "verify"), "intact")
	contains(b, b.auditLog(), "!bob@example.com", `"rows"`)
	equal(b, b.sh(`grep -rl hunter2secret "$CHRONOGUARD_HOME/images" "$CHRONOGUARD_HOME"/audit.jsonl "$CHRONOGUARD_HOME"/chronoguard.db*`), "")
}

func laterRowsOutlastRebuild(b *backend) {
	b.stock()
	b.script("ALTER TABLE users DROP COLUMN email; CREATE TABLE tags (name text); UPDATE orders SET total = 0 WHERE id = 1")
	contains(b, b.run("diff"), "drop the column", "email", "make the table", "tags", "change 1 row")
	b.do("INSERT INTO orders (buyer, total) VALUES (3, 40)")
	b.run("undo", "--yes")
	b.do("INSERT INTO orders (buyer, total) VALUES (3, 50)")
	equal(b, b.ask("SELECT concat(o.id, email, total) FROM orders o JOIN users u ON u.id = buyer WHERE buyer <> 2 ORDER BY o.id"),
		"1ann@example.com10\n4cy@example.com40\n5cy@example.com50")
}

func laterWorkIsConflict(b *backend) {
	b.stock()
	before := b.dump()
	for _, work := range [][2]string{
		{"UPDATE users SET plan = 'paid' WHERE id = 1", "UPDATE users SET email = 'mine' WHERE id = 1"},
		{"ALTER TABLE users ADD COLUMN note text", "UPDATE users SET note = 'mine' WHERE id = 1"},
		{"DROP TABLE orders", "CREATE TABLE mine (id int)"},
	} {
		b.prompt(work[0])
		call := b.begin(b.shellCall("./tidy > tidy.log"))
		b.write("tidy.log", "done")
		b.do(work[0])
		b.end(call)
		b.do(work[1])
		mine := b.dump()
		contains(b, b.exits(1, "undo", "--yes"), "since", "--force", "goes together with")
		b.hasDump(mine)
		equal(b, b.read("tidy.log"), "done")
		b.run("undo", "--yes", "--force")
		b.hasDump(before)
		b.run("redo", "--yes")
		b.hasDump(mine)
		b.run("undo", "--yes")
		equal(b, b.read("tidy.log"), "")
	}
}

func unfittingRowsAreConflict(b *backend) {
	b.stock()
	for _, alsoDDL := range []string{"", "; CREATE TABLE tags (name text)"} {
		b.prompt("add a user")
		call := b.begin(b.shellCall("./tidy > tidy.log"))
		b.write("tidy.log", "done")
		b.do("INSERT INTO users (id, email) VALUES (7, 'new')" + alsoDDL)
		b.end(call)
		b.do("INSERT INTO orders (id, buyer) VALUES (9, 7)")
		mine := b.dump()
		contains(b, b.exits(1, "undo", "--yes"), "conflict")
		b.hasDump(mine)
		equal(b, b.read("tidy.log"), "done")
		b.do("DELETE FROM orders WHERE id = 9")
		b.run("undo", "--yes")
		equal(b, b.ask("SELECT count(*) FROM users"), "3")
	}
}

func largeTableIsStoredOnce(b *backend) {
	// PostgreSQL's table gets many pages with few rows in each, and MySQL's is long enough to be judged by its checksum.
	b.do("CREATE TABLE large (id int PRIMARY KEY, body text)"+b.pick(" WITH (fillfactor = 10)", ""), "INSERT INTO large VALUES (1, repeat('x', 600))")
	for rows := 1; rows < 32000; rows *= 2 {
		b.do(fmt.Sprintf("INSERT INTO large SELECT id + %d, body FROM large", rows))
	}
	b.do(b.pick("SELECT 1", "ANALYZE TABLE large"))
	const digest = "SELECT concat(count(*), ' ', sum(id), ' ', sum(length(body))) FROM large"
	before := b.ask(digest)
	b.bash("./nothing")
	chunks := func() int { return len(must(os.ReadDir(filepath.Join(b.home, "images/content")))) }
	first := chunks()
	b.script("DELETE FROM large WHERE id = 2; UPDATE large SET body = 'short' WHERE id = 16000")
	if added := chunks() - first; added > 10 {
		b.Fatalf("%d files have been added to %d", added, first)
	}
	contains(b, b.run("undo", "--yes"), "2 rows of the database", "verified")
	equal(b, b.ask(digest), before)
}

func laterRowsAreNotBent(b *backend) {
	b.do("CREATE TABLE t (id int PRIMARY KEY, v varchar(9) NOT NULL); CREATE TABLE notes (n int); INSERT INTO t VALUES (1, 'a')")
	before := b.dump()
	b.script(b.pick("ALTER TABLE t ALTER v DROP NOT NULL", "ALTER TABLE t MODIFY v varchar(9) NULL"))
	b.do("INSERT INTO t VALUES (2, NULL); INSERT INTO notes VALUES (1)")
	mine := b.dump()
	contains(b, b.exits(1, "undo", "--yes"), "if later rows turn out not to fit", "--force drops ALL rows")
	b.hasDump(mine)
	contains(b, b.run("undo", "--yes", "--force"), "notes")
	b.hasDump(before)
	b.run("redo", "--yes")
	b.hasDump(mine)
}

func countersStayAhead(b *backend) {
	b.stock()
	b.do("INSERT INTO users (email) VALUES ('gone'); DELETE FROM users WHERE id = 4")
	before := b.dump()
	b.script(b.pick("ALTER SEQUENCE users_id_seq RESTART", "ALTER TABLE users AUTO_INCREMENT = 1"))
	contains(b, b.isUndoneAndRedone(before), "1 counter")
	b.prompt("rename")
	b.script(b.pick("ALTER SEQUENCE users_id_seq RENAME TO other", "ALTER TABLE users COMMENT 'other'"))
	b.do("INSERT INTO users (email) VALUES ('later')")
	b.run("undo", "--yes")
	b.do("INSERT INTO users (email) VALUES ('last')")
	equal(b, b.ask("SELECT max(id) FROM users"), "6")
}

func brokenViewIsNoObstacle(b *backend) {
	b.stock()
	b.do("CREATE VIEW v AS SELECT u.email, total FROM users u JOIN orders ON buyer = u.id")
	before := b.dump()
	for _, migration := range []string{"ALTER TABLE orders DROP COLUMN total" + b.pick(" CASCADE", ""), "ALTER TABLE orders RENAME TO sales"} {
		b.prompt("migrate")
		b.script(migration)
		b.isUndoneAndRedone(before)
	}
}

func secondWriterNeedsForce(b *backend) {
	b.stock()
	application := b.connect(b.address)
	check(application.Ping())
	call := b.begin(b.shellCall("./tidy"))
	b.do("DELETE FROM orders")
	must(application.Exec("INSERT INTO users (email) VALUES ('theirs')"))
	b.end(call)
	both := b.dump()
	contains(b, b.exits(1, "undo", "--yes"), "may be someone else's", "another session", "--force")
	b.hasDump(both)
	b.run("undo", "--yes", "--force")
	equal(b, b.ask("SELECT count(*) FROM orders"), "3")
	b.run("redo", "--yes")
	b.hasDump(both)

	check(application.Close())
	b.awaitsNoSession()
	b.prompt("beside a short session")
	call = b.begin(b.shellCall("./tidy"))
	b.do("UPDATE users SET plan = 'paid' WHERE id = 1")
	b.do("INSERT INTO users (email) VALUES ('from a cron job')")
	b.end(call)
	if b.countsConnections() {
		contains(b, b.exits(1, "undo", "--yes"), "2 connections were made meanwhile")
	}

	b.prompt("beside another agent")
	other := *b.agent
	other.session = "two"
	call, theirs := b.begin(b.shellCall("./tidy")), other.begin(other.shellCall("./build"))
	b.do("DELETE FROM users")
	b.end(call)
	other.end(theirs)
	contains(b, b.exits(1, "undo", "--yes"), "another agent")
}

func unendedCommandIsUndone(b *backend) {
	b.stock()
	before := b.dump()
	call := b.begin(b.shellCall("./tidy"))
	b.do("DELETE FROM users")
	after := b.dump()
	contains(b, b.exits(1, "undo", "--yes"), "nothing said when the call ended")
	b.run("undo", "--yes", "--force")
	b.hasDump(before)
	b.end(call) // word of its end comes after all
	b.run("redo", "--yes")
	b.hasDump(after)
}

func resetIsUndone(b *backend) {
	b.stock()
	b.do(b.pick("ALTER DATABASE "+b.name+" SET search_path = public, \"Other\"; ALTER DATABASE "+b.name+" SET work_mem = 5000; REVOKE TEMP ON DATABASE "+b.name+" FROM PUBLIC", "SELECT 1"))
	before, client := b.dump(), ""
	if b.isPostgres() {
		client = "psql -q '" + strings.Replace(b.address, "/"+b.name+"?", "/postgres?", 1) + "' -c"
	} else {
		client = fmt.Sprintf("%s --no-defaults -h127.0.0.1 -P%d -u%s -phunter2secret -e", b.mysql.Client, b.mysql.Port, b.name)
	}
	b.write("package.json", `{"scripts": {"db:reset": "sh reset.sh"}}`)
	b.write("bin/npm", "#!/bin/sh\nsh ./steps")
	check(os.Chmod(b.path("bin/npm"), 0o755))
	for _, steps := range []string{"", client + " 'CREATE DATABASE " + b.name + "'"} {
		b.write("steps", client+" 'DROP DATABASE "+b.name+"'\n"+steps)
		b.prompt("start afresh")
		contains(b, b.approved("bin/npm run db:reset"), "destroys data in the database "+b.name, "can be undone", "!only what")
		b.isUndoneAndRedone(before)
	}
}

func oddSchemaComesBack(b *backend) {
	if b.isPostgres() {
		b.runAt(strings.Replace(b.address, b.name+":", "team:", 1), "CREATE EXTENSION pg_freespacemap; CREATE ROLE "+b.name+"_reader")
	}
	b.do(strings.ReplaceAll(string(must(os.ReadFile(b.pick("testdata/odd-postgres.sql", "testdata/odd-mysql.sql")))), "READER", b.name+"_reader"))
	before, floats := b.dump(), b.ask("SELECT f + 0e0 FROM kinds ORDER BY id")
	for _, harm := range strings.Split(b.pick(
		`DELETE FROM kinds; DELETE FROM twins WHERE n = 1; UPDATE events SET at = at + 400; DELETE FROM "Other"."a ""b" | TRUNCATE kinds, twins RESTART IDENTITY | `+
			`ALTER TYPE mood RENAME VALUE 'sad' TO 'blue' | DROP SCHEMA "Other" CASCADE; DROP TABLE kinds, events CASCADE; DROP EXTENSION citext CASCADE; SELECT lo_unlink(4242) | `+
			`ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC; REVOKE ALL ON SCHEMA "Other" FROM `+b.name+`_reader; CREATE SCHEMA extra; CREATE EXTENSION hstore`,
		"DELETE FROM kinds; DELETE FROM `a ``b` | UPDATE kinds SET f = 1, t = 'x'; DELETE FROM twins WHERE n = 1 LIMIT 1; DELETE FROM watched; DELETE FROM plain | "+
			"DROP VIEW outer_view, inner_view; DROP TABLE kinds, watched, twins, `a ``b`; DROP FUNCTION twice; DROP PROCEDURE tidy; DROP EVENT nightly | "+
			"ALTER DATABASE CHARACTER SET latin1; RENAME TABLE kinds TO sorts; CREATE VIEW extra AS SELECT 1 AS one"), " | ") {
		b.prompt("break it")
		b.script(harm)
		b.isUndoneAndRedone(before)
		equal(b, b.ask("SELECT f + 0e0 FROM kinds ORDER BY id"), floats)
	}
}

// withNodeModules lets the project use the packages of testdata/npm.
func (b *backend) withNodeModules(tool string) {
	npm(b, tool)
	check(os.Symlink(must(filepath.Abs("testdata/npm/node_modules")), b.path("node_modules")))
	b.write("package.json", "{}")
}

// migratesAgain has the agent write a migration and run it unasked. Both are then undone, and the tool has to run a migration once more.
func (b *backend) migratesAgain(write func(), migrate string) {
	b.Helper()
	before, files := b.dump(), b.tree()
	b.prompt("drop the column")
	write()
	call := b.begin(b.shellCall(migrate))
	contains(b, b.inShell(migrate+" && echo it has worked"), "it has worked")
	b.end(call)
	// On a busy machine a generator runs for so long that its files may be a person's.
	contains(b, b.isUndoneAndRedone(before, "--include", "."), "rebuilt from its image")
	sameSnapshot(b, b.tree(), files)
	write()
	b.succeeds(migrate)
	contains(b, b.dump(), "!ann@example.com")
}

func knexIsUndone(b *backend) {
	b.withNodeModules("knex")
	b.write("knexfile.js", `process.loadEnvFile(); module.exports = {client: '`+b.pick("pg", "mysql2")+`', connection: process.env.DATABASE_URL}`)
	b.write("migrations/1.js", `exports.down = () => {}
		exports.up = k => k.schema.createTable('users', t => { t.increments(); t.string('email').unique(); t.enu('plan', ['free', 'paid']); t.timestamps(true, true) })`)
	const migrate = "node_modules/.bin/knex migrate:latest"
	b.succeeds(migrate)
	b.do("INSERT INTO users (email, plan) VALUES ('ann@example.com', 'free')")
	b.migratesAgain(func() {
		b.writeTool("migrations/2.js", `exports.down = () => {}; exports.up = k => k.schema.alterTable('users', t => t.dropColumn('email'))`)
	}, migrate)
}

func drizzleIsUndone(b *backend) {
	b.withNodeModules("drizzle-kit")
	b.write("drizzle.config.js", `module.exports = {dialect: '`+b.pick("postgresql", "mysql")+`', schema: 'schema.js', dbCredentials: {url: process.env.DATABASE_URL}}`)
	schema := func(more string) string {
		return `const d = require('drizzle-orm/` + b.pick("pg", "mysql") + `-core')
			exports.users = d.` + b.pick("pg", "mysql") + `Table('users', {id: d.` + b.pick("serial", "int") + `().primaryKey(), ` + more + `})`
	}
	const generate, migrate = "node_modules/.bin/drizzle-kit generate", "node_modules/.bin/drizzle-kit migrate"
	b.write("schema.js", schema("email: d.text()"))
	b.succeeds(generate + " && " + migrate)
	b.do("INSERT INTO users VALUES (1, 'ann@example.com')")
	b.migratesAgain(func() {
		b.writeTool("schema.js", schema(""))
		b.bash(generate)
	}, migrate)
}

func djangoIsUndone(b *backend) {
	if b.sh("/usr/bin/python3 -c 'import django, psycopg2, MySQLdb'") != "" {
		testenv.Lacks(b, "Debian's Django, psycopg2 and mysqlclient")
	}
	b.env = append(b.env, "PYTHONDONTWRITEBYTECODE=1")
	check(os.Remove(b.path(".env")))
	_, port, _ := strings.Cut(strings.Split(b.address, "/")[2], "127.0.0.1:")
	b.write("site1/settings.py", fmt.Sprintf(`SECRET_KEY = 'x'
INSTALLED_APPS = ['django.contrib.contenttypes', 'django.contrib.auth', 'store']
DEFAULT_AUTO_FIELD = 'django.db.models.BigAutoField'
DATABASES = {
    'default': {
        'ENGINE': 'django.db.backends.%s',
        'NAME': '%s', 'USER': '%[2]s', 'PASSWORD': 'hunter2secret', 'HOST': '127.0.0.1', 'PORT': '%s',
    }
}
`, b.pick("postgresql", "mysql"), b.name, port))
	b.write("manage.py", "import os, sys\nos.environ['DJANGO_SETTINGS_MODULE'] = 'site1.settings'\nfrom django.core import management\nmanagement.execute_from_command_line(sys.argv)")
	const model = "from django.db import models\nclass Buyer(models.Model):\n    age = models.PositiveIntegerField(default=0)\n"
	const generate, migrate = "/usr/bin/python3 manage.py makemigrations store", "/usr/bin/python3 manage.py migrate"
	b.write("store/__init__.py", "")
	b.write("store/models.py", model+"    email = models.EmailField(unique=True)\n")
	b.succeeds(generate + " && " + migrate)
	b.do("INSERT INTO store_buyer (age, email) VALUES (1, 'ann@example.com')")
	b.migratesAgain(func() {
		b.writeTool("store/models.py", model)
		b.bash(generate)
	}, migrate)
}

func serverSQLIsUndone(b *backend) {
	b.stock()
	b.do(b.pick("CREATE SCHEMA reports; CREATE TABLE reports.sums AS SELECT 1 AS n", "SELECT 1"))
	before := b.dump()
	server := b.guard(dbhub(b, "--mode auto --hold 0s --database auto", b.address)...)
	for _, statement := range []string{b.pick("DROP SCHEMA reports CASCADE", "DELETE FROM users"), "ALTER TABLE orders RENAME TO sales"} {
		if server.sql(statement).failed() {
			id := b.heldID()
			contains(b, b.run("approvals", id), "can be undone", "an image of the database")
			b.run("approve", id, "--yes")
			server.succeeds("execute_sql", sqlCall(statement))
		}
		b.isUndoneAndRedone(before)
	}
	contains(b, b.cardOf(server)("execute_sql", sqlCall("DROP USER somebody")), `"unknown"`)
}
