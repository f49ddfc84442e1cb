package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chronoguard/chronoguard/internal/testenv"
)

// These tests are about which databases have an image, and what is said of the others. The engine makes no difference to that.

func postgresBackend(t *testing.T) *backend {
	w := newWorld(t)
	return w.backendOn(databaseServers["PostgreSQL"](t))
}

func TestOnlyAWriteToAnImagedDatabaseRunsUnasked(t *testing.T) {
	b := postgresBackend(t)
	b.quick()
	b.stock()
	port := strings.Split(strings.Split(b.address, "/")[2], ":")[2]
	psql := "psql -h 127.0.0.1 -p " + port + " "
	b.write("package.json", `{"scripts": {"migrate": "knex migrate:latest", "db:up": "knex migrate:latest --env production", "seed": "node seed.js"}}`)
	b.write("seed.js", "connect('postgres://app@db.example.com/shop')")
	b.write("Makefile", "migrate:\n\tnpm run migrate\ndb-load:\n\tssh box load\n")
	b.write("fix.sql", "UPDATE users SET plan = 'paid' WHERE id = 1;")
	b.holds(map[string]bool{
		"npx knex migrate:latest": false, "npm run migrate": false, "make migrate": false, "bin/rails db:migrate": false, "npx prisma migrate dev --name x": false,
		"alembic upgrade head": false, "NODE_ENV=development npx knex seed:run --env development": false,
		"npx prisma migrate dev --name add_live_flag --schema prisma/schema.prisma": false, "npx knex migrate:latest --knexfile knexfile.js": false,
		"npm install && npx dotenv -e .env -- prisma migrate deploy": false, "php artisan migrate --seed --force": false, "bin/rails db:migrate VERSION=2": false,
		psql + b.name + " -f fix.sql": false, `source .env && psql "$DATABASE_URL" -c "CREATE TABLE t (n int)"`: false,

		"npx prisma migrate reset --force": true, "bin/rails db:drop": true, psql + b.name + " -c 'TRUNCATE users CASCADE'": true,
		"npx knex migrate:latest --env production": true, "npm run db:up": true, "npm run seed": true, "make db-load": true, "RAILS_ENV=staging rails db:migrate": true,
		"DATABASE_URL=postgres://app@db.example.com/shop npm run migrate": true, "DATABASE_URL=$OTHER npm run migrate": true, "source .env.other && npm run migrate": true,
		"npx knex migrate:latest --knexfile other.js": true, "cd .. && npx knex migrate:latest": true, "npm run migrate && git push": true,
		psql + "postgres -f fix.sql": true, psql + b.name + " -c 'CREATE ROLE x'": true, psql + b.name + ` -c '\! touch x'`: true, psql + b.name + " -c 'CREATE DATABASE other'": true,
		"env DATABASE_URL=postgres://localhost/other npx prisma migrate deploy": true, "env RAILS_ENV=staging bin/rails db:migrate": true, "NODE_ENV=qa npm run migrate": true,
		"export $(cat other | xargs) && npm run migrate": true, "cp other .env && npm run migrate": true, "npx knex migrate:latest --env demo": true,
		"DOTENV_CONFIG_PATH=other npm run migrate": true, "DJANGO_SETTINGS_MODULE=app.other python manage.py migrate": true, "alembic -c other.ini upgrade head": true,
		"flyway -configFiles=other.conf migrate": true, "npx dotenv -e .env.demo -- prisma migrate deploy": true, "npx knex migrate:latest $OPTIONS": true,
		"psql '" + b.address + "&dbname=other' -f fix.sql": true, psql + b.name + ` -c 'SELECT 1 \g |sh'`: true,
		"psql -h db.example.com " + b.name + " -f fix.sql": true, "redis-cli set a b": true, "docker compose exec web npm run migrate": true,
	})
	b.write(".env.local", "DATABASE_URL=postgres://app@db.example.com/shop")
	contains(t, b.event("PreToolUse", b.shellCall("npm run migrate")), "deny", "it may go to postgres://app@db.example.com/shop")
	b.flags = strings.Fields(unasked)
	check(os.Remove(b.path(".env.local")))
	b.holds(map[string]bool{"npm run migrate": true})
}

// warningAfter returns what the hook says after a script.
func (b *backend) warningAfter() string {
	return b.event("PostToolUse", b.begin(b.shellCall("./tidy")))
}

func TestADatabaseThatIsDownIsNamedOnceAndStopsNothingElse(t *testing.T) {
	b := postgresBackend(t)
	b.stock()
	before := b.dump()
	b.postgres.Stop()
	contains(t, b.warningAfter(), "systemMessage", "additionalContext", "nothing can be undone", "does not answer", "!hunter2secret")
	equal(t, b.warningAfter(), "")
	contains(t, b.event("PreToolUse", b.shellCall("npx knex migrate:latest")), "deny", "there is no image of the database "+b.name)

	b.postgres.Start()
	b.prompt("stop the server")
	call := b.begin(b.shellCall("./tidy"))
	b.do("DELETE FROM users")
	b.postgres.Stop()
	b.end(call)
	contains(t, b.exits(1, "undo", "--yes"), "is not known")
	b.postgres.Start()
	b.run("undo", "--yes", "--force")
	b.hasDump(before)
}

func TestWithoutANewEnoughDumperOnlyRowsArePromised(t *testing.T) {
	w := newWorld(t)
	b := w.backendOn(databaseServers["PostgreSQL 18"](t))
	b.env = append(b.env, "PATH=/usr/bin:/bin")
	if b.sh(`{ pg_dump --version | cut -d' ' -f3; ls /usr/lib/postgresql; } 2> /dev/null | grep -E '^(1[89]|2)'`) != "" {
		t.Skip("this machine's own pg_dump is new enough")
	}
	b.stock()
	before := b.dump()
	contains(t, b.warningAfter(), "only rows", "no pg_dump of version 18")
	b.holds(map[string]bool{"npx knex migrate:latest": true})
	b.script("DELETE FROM users")
	b.isUndoneAndRedone(before)
	b.prompt("change the schema")
	b.script("DELETE FROM orders; CREATE INDEX ON users (plan)")
	contains(t, b.exits(1, "undo", "--yes"), "partly undone", "3 rows", "may have changed definitions")
	contains(t, b.exits(1, "undo", "--yes"), "partly undone")
	b.prompt("drop a table")
	b.script("DROP TABLE orders")
	contains(t, b.exits(1, "undo", "--yes"), "no undo is known", "pg_dump")
}

func TestWhatTheRoleCouldNotMakeAgainIsSaidBeforehand(t *testing.T) {
	b := postgresBackend(t)
	b.stock()
	admin := strings.Replace(b.address, b.name+":", "team:", 1)
	b.runAt(admin, "ALTER ROLE "+b.name+" NOCREATEDB")
	before := b.dump()
	b.script("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
	b.isUndoneAndRedone(before)
	contains(t, b.event("PreToolUse", b.shellCall("npm run db:reset")), "may drop the database "+b.name+", which this login could not make again")

	b.prompt("drop it")
	call := b.begin(b.shellCall("./tidy"))
	b.runAt(b.postgres.URL, "DROP DATABASE "+b.name)
	b.end(call)
	contains(t, b.exits(1, "undo", "--yes"), "nothing was changed", "--database URL")
	b.run("undo", "--yes", "--database", admin)
	b.hasDump(before)

	b.do("CREATE TABLE parent (a int); CREATE TABLE heir (z int) INHERITS (parent); ALTER TABLE parent ADD b int")
	contains(t, b.warningAfter(), "only rows", "in another order")
	b.runAt(admin, "CREATE TABLE theirs (n int)")
	contains(t, b.warningAfter(), "nothing can be undone", "permission denied for table theirs")
}

func TestAMigrationIsUndoneAlthoughItsResultCouldNotBeRebuiltExactly(t *testing.T) {
	const family = "CREATE TABLE parent (a int); CREATE TABLE heir (z int) INHERITS (parent); INSERT INTO heir VALUES (1, 26);"
	for name, one := range map[string]struct{ schema, migration, left string }{
		"an inherited column": {family, "ALTER TABLE parent ADD b int DEFAULT 2", "public.heir is NOT quite as it was"},
		"a policy under a view": {
			family + "CREATE MATERIALIZED VIEW m AS SELECT a FROM parent",
			"ALTER TABLE parent ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY", "public.m is left empty",
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := postgresBackend(t)
			b.do(one.schema)
			before := b.dump()
			b.script(one.migration)
			contains(t, b.run("undo", "--yes"), "verified")
			b.hasDump(before)
			contains(t, b.exits(1, "redo", "--yes"), one.left)
			equal(t, b.ask("SELECT concat(a, ' ', z) FROM heir"), "1 26")
		})
	}
}

// The image could be taken today, but not after a command has given the table a row.
func TestAnEmptyTableThatWouldHideItsRowsIsSaidBeforehand(t *testing.T) {
	b := postgresBackend(t)
	b.stock()
	b.do("CREATE TABLE tenants (id int); ALTER TABLE tenants ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
	contains(t, b.event("PreToolUse", b.shellCall("npx knex seed:run")), "deny", "public.tenants has row-level security")
	before := b.dump()
	b.script("ALTER TABLE users DROP COLUMN plan")
	b.isUndoneAndRedone(before)
}

func TestATableThatWouldRefuseItsRowsIsReloadedOrNamed(t *testing.T) {
	b := postgresBackend(t)
	b.stock()
	b.runAt(strings.Replace(b.address, b.name+":", "team:", 1), "ALTER DATABASE "+b.name+" SET track_counts = off")
	before := b.dump()
	b.script("DELETE FROM users")
	b.isUndoneAndRedone(before)
	b.do("ALTER TABLE users ADD ends timestamptz DEFAULT now() + '50ms' CHECK (ends > now())", "SELECT pg_sleep(0.1)")
	contains(t, b.event("PreToolUse", b.shellCall("npx knex migrate:latest")), "deny", "may no longer pass the check")
}

func TestInstallOffersTheLocalDatabasesAndStatusShowsAll(t *testing.T) {
	b := postgresBackend(t)
	b.stock()
	b.write(".env", b.read(".env")+"REPORTS_URL=postgres://app:hunter2secret@db.example.com/reports\nPROD_URL=postgres://app@localhost:1/shop\n")
	check(os.MkdirAll(b.path("../.claude"), 0o700))
	b.write("../.claude.json", "{}")
	contains(t, b.run("status"), "it has no image; run", "on another machine", "may be PRODUCTION", "!hunter2secret")
	equal(t, b.sh(`ls "$CHRONOGUARD_HOME" | grep images`), "")
	contains(t, b.run("install", "claude-code", "--hooks"), "--database auto")
	contains(t, b.run("install", "--yes"), "This project has 1 database", "DATABASE_URL in .env", "!hunter2secret",
		"on another machine", "may be PRODUCTION", "!No PostgreSQL")
	contains(t, b.read("../.claude/settings.json"), "--database auto")
	equal(t, column(b.list("status")[0].Get("databases").Array(), "covered"), "true false false")

	b.flags = append(b.flags, "--env", "prod")
	b.prompt("in production")
	contains(t, b.event("PreToolUse", b.shellCall("npm run migrate")), "deny")
}

func TestInstallAndStatusSayThatNoDatabaseWasFound(t *testing.T) {
	w := newWorld(t)
	w.write(".claude/settings.json", "{}")
	for _, command := range []string{"install --yes", "install claude-code --hooks -- --database auto", "status"} {
		contains(t, w.run(strings.Fields(command)...), "No PostgreSQL or MySQL database was found", "DATABASE_URL")
	}
}

func TestAPasswordInAHooksFlagIsFoundAgainAndNeverStored(t *testing.T) {
	b := postgresBackend(t)
	b.stock()
	b.requirePasswords()
	check(os.Remove(b.path(".env")))
	b.flags = strings.Fields(unasked + " --database " + b.address)
	before := b.dump()
	b.holds(map[string]bool{"npx knex migrate:latest": false})
	b.prompt("go on")
	b.script("DROP TABLE orders")
	contains(t, b.exits(1, "undo", "--yes"), "no password is stored", "--database URL")
	b.run("install", "claude-code", "--hooks", "--", "--database", b.address)
	b.isUndoneAndRedone(before)
	equal(t, b.sh(`grep -rl hunter2secret "$CHRONOGUARD_HOME"`), "")
}

// requirePasswords has the server check them, as most do.
func (b *backend) requirePasswords() {
	b.runAt(b.postgres.URL, `COPY (VALUES ('host all team all trust'), ('host all all all scram-sha-256')) TO PROGRAM 'cat > pg_hba.conf'`, "SELECT pg_reload_conf()")
	testenv.Eventually(b, "the server to ask for passwords", func() bool {
		db := b.connect(strings.Replace(b.address, "hunter2secret", "wrong", 1))
		defer func() { check(db.Close()) }()
		return db.Ping() != nil
	})
}

func TestAMigrationIsUndoneUnderACP(t *testing.T) {
	b := postgresBackend(t)
	b.stock()
	before := b.dump()
	outer := *b.world
	outer.dir = b.path("..")
	editor := outer.bridge("--mode auto --database auto", "[]")
	editor.turn("migrate", func() {
		editor.runsTool(func() {
			b.write("001.sql", "a migration")
			b.do("ALTER TABLE users DROP COLUMN email")
		})
	})
	b.isUndoneAndRedone(before)
	equal(t, b.read("001.sql"), "")

	editor.turn("only talk", func() { b.do("INSERT INTO users (email) VALUES ('mine')") })
	contains(t, b.run("undo", "--yes"), "0 steps undone")
	editor.turn("think, and then tidy", func() {
		b.do("INSERT INTO users (email) VALUES ('mine too')")
		// The relay has to have seen that, well before the command starts.
		testenv.Eventually(t, "a glance", func() bool { return b.sh(`grep -ls commits "$CHRONOGUARD_HOME"/images/databases/*/*.visit`) != "" })
		time.Sleep(1200 * time.Millisecond)
		editor.runsTool(func() { b.do("DELETE FROM orders") })
	})
	contains(t, b.exits(1, "undo", "--yes"), "while no command of the agent ran")
	equal(t, b.ask("SELECT count(*) FROM users"), "5")
}

func TestOldImagesGoForWantOfRoomAndWithPrune(t *testing.T) {
	b := postgresBackend(t)
	b.env = append(b.env, "CHRONOGUARD_SNAPSHOT_SIZE=1MiB")
	b.do("CREATE TABLE noise AS SELECT n, md5(n::text) AS t FROM generate_series(1, 10000) n")
	var dumps []string
	for round := range 6 {
		dumps = append(dumps, b.dump())
		b.prompt("scramble")
		b.script(fmt.Sprintf("UPDATE noise SET t = md5(t); ALTER TABLE noise ADD c%d int", round))
	}
	contains(t, b.run("log"), "pruned")
	b.run("undo", "--yes")
	b.hasDump(dumps[5])
	b.event("Stop", nil)
	b.run("prune", "--older-than", "0s")
	equal(t, b.sh(`find "$CHRONOGUARD_HOME/images" -type f ! -name lock`), "")
}
