package e2e

import (
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chronoguard/chronoguard/internal/testenv"
	"github.com/chronoguard/chronoguard/internal/text/diff"
)

// A databaseServer serves several tests, each with a database and an account of its own that is no superuser.
type databaseServer struct {
	postgres *testenv.Postgres
	mysql    *testenv.MySQL
	made     atomic.Int64
}

func (s *databaseServer) isPostgres() bool { return s.postgres != nil }

var databaseServers = map[string]func(testing.TB) *databaseServer{
	"PostgreSQL": func(t testing.TB) *databaseServer { return &databaseServer{postgres: testenv.StartPostgres(t)} },
	"PostgreSQL 13": func(t testing.TB) *databaseServer {
		return &databaseServer{postgres: testenv.StartPostgresVersion(t, testenv.OldestPostgres)}
	},
	"PostgreSQL 18": func(t testing.TB) *databaseServer {
		return &databaseServer{postgres: testenv.StartPostgresVersion(t, testenv.NewestPostgres)}
	},
	"MariaDB": func(t testing.TB) *databaseServer { return &databaseServer{mysql: testenv.StartMariaDB(t)} },
	"MySQL":   func(t testing.TB) *databaseServer { return &databaseServer{mysql: testenv.StartMySQL(t)} },
}

// A backend is an agent in a project with a database. The test keeps no connection to that, since one would count as a second writer.
type backend struct {
	*agent
	*databaseServer
	name, address string
}

const imaged = unasked + " --database auto"

// backendOn makes a project whose .env names an empty database.
func (w *world) backendOn(server *databaseServer) *backend {
	b := &backend{agent: w.agent(imaged), databaseServer: server, name: fmt.Sprint("shop", server.made.Add(1))}
	if server.isPostgres() {
		b.address = strings.NewReplacer("team:", b.name+":", "/postgres?", "/"+b.name+"?").Replace(server.postgres.URL)
		b.env = append(slices.Clone(b.env), "PATH="+server.postgres.Bin+":"+os.Getenv("PATH"))
		b.runAt(server.postgres.URL, "CREATE ROLE "+b.name+" LOGIN CREATEDB PASSWORD 'hunter2secret'", "CREATE DATABASE "+b.name+" OWNER "+b.name)
	} else {
		b.address = fmt.Sprintf("mysql://%s:hunter2secret@127.0.0.1:%d/%[1]s?allowPublicKeyRetrieval=true", b.name, server.mysql.Port)
		check(server.mysql.AsRoot(fmt.Sprintf(`CREATE DATABASE %[1]s CHARACTER SET utf8mb4 COLLATE utf8mb4_unicode_ci;
			CREATE USER %[1]s@'127.0.0.1' IDENTIFIED BY 'hunter2secret'; GRANT ALL ON %[1]s.* TO %[1]s@'127.0.0.1'`, b.name)))
	}
	b.write(".env", "DATABASE_URL="+b.address+"\n")
	return b
}

// pick returns the text for the backend's engine.
func (b *backend) pick(postgres, mysql string) string {
	if b.isPostgres() {
		return postgres
	}
	return mysql
}

// connect returns one connection, which the caller has to close.
func (b *backend) connect(address string) *sql.DB {
	driver := "pgx"
	if parsed := must(url.Parse(address)); !b.isPostgres() {
		driver, address = "mysql", fmt.Sprintf("%s@tcp(%s)%s?multiStatements=true", parsed.User, parsed.Host, parsed.Path)
	}
	db := must(sql.Open(driver, address))
	db.SetMaxOpenConns(1)
	return db
}

func (b *backend) runAt(address string, texts ...string) {
	b.Helper()
	db := b.connect(address)
	defer func() { check(db.Close()) }()
	for _, text := range texts {
		if _, err := db.Exec(text); err != nil {
			b.Fatalf("%v\n%s", err, text)
		}
	}
}

// do runs statements as a person would, unseen by the hook.
func (b *backend) do(texts ...string) {
	b.Helper()
	b.runAt(b.address, texts...)
}

func (b *backend) ask(query string) string {
	db := b.connect(b.address)
	defer func() { check(db.Close()) }()
	return (&shop{DB: db}).ask(query)
}

// briefly has a call's end say that it took a moment, however slow the machine is.
func briefly(call members) members {
	call["duration_ms"] = 100
	return call
}

// end ends a call as a brief one, because what a long command may own is another matter.
func (b *backend) end(call members) { b.agent.end(briefly(call)) }

// script has the agent run a program whose name says nothing, and which runs statements.
func (b *backend) script(texts ...string) {
	b.Helper()
	call := b.begin(b.shellCall("./tidy"))
	b.do(texts...)
	b.end(call)
}

// approved has the agent run a command that has to be held first. It returns the card.
func (b *backend) approved(command string) (card string) {
	b.Helper()
	asking := *b.agent
	asking.flags = strings.Fields("--mode auto --hold 0s --database auto")
	asking.session += fmt.Sprint(len(b.list("log")))
	equal(b, asking.isHeld(asking.shellCall(command)), true)
	id := b.heldID()
	card = b.run("approvals", id)
	b.run("approve", id, "--yes")
	call := asking.shellCall(command)
	contains(b, asking.event("PreToolUse", call), `"allow"`)
	b.succeeds(command)
	asking.end(call)
	return card
}

func (b *backend) succeeds(command string) {
	b.Helper()
	contains(b, b.sh(command+" && echo it has worked"), "it has worked")
}

var varyingInDumps = regexp.MustCompile(`(?m)^(\\(un)?restrict .*|-- Dump(ed from|ed by| completed).*)$`)

// dump returns what the server's own tool prints, with the rows of each table in order.
func (b *backend) dump() string {
	var cmd *exec.Cmd
	if b.isPostgres() {
		cmd = exec.Command(filepath.Join(b.postgres.Bin, "pg_dump"), "--create", "--inserts", strings.Replace(b.address, b.name+":", "team:", 1))
	} else {
		cmd = exec.Command(b.mysql.Dumper, "--no-defaults", "-h127.0.0.1", fmt.Sprint("-P", b.mysql.Port), "-uroot", "--routines", "--events", "--hex-blob",
			"--skip-extended-insert", "--skip-lock-tables", "--loose-set-gtid-purged=OFF", "--databases", b.name)
	}
	out, err := cmd.Output()
	if err != nil {
		return "there is no dump"
	}
	var rows, others []string
	for line := range strings.Lines(varyingInDumps.ReplaceAllString(string(out), "")) {
		if strings.HasPrefix(line, "INSERT") {
			rows = append(rows, line)
		} else {
			others = append(others, line)
		}
	}
	slices.Sort(rows)
	return strings.Join(append(others, rows...), "")
}

func (b *backend) hasDump(want string) {
	b.Helper()
	if got := b.dump(); got != want {
		b.Fatalf("the dump differs:\n%.4000s", diff.Text("dump", want, got))
	}
}

// isUndoneAndRedone takes a turn that has led on from a dump. It leaves the turn undone, and returns what the first undo has said.
func (b *backend) isUndoneAndRedone(before string, undoFlags ...string) (said string) {
	b.Helper()
	after := b.dump()
	if after == before {
		b.Fatal("the turn has changed nothing")
	}
	undo := append([]string{"undo", "--yes"}, undoFlags...)
	said = b.run(undo...)
	contains(b, said, "verified")
	b.hasDump(before)
	b.run("redo", "--yes")
	b.hasDump(after)
	b.run(undo...)
	b.hasDump(before)
	return said
}

// stock gives the database two tables with a few rows.
func (b *backend) stock() {
	b.do(strings.NewReplacer("KEYED", b.pick("serial PRIMARY KEY", "int AUTO_INCREMENT PRIMARY KEY")).Replace(`
		CREATE TABLE users (id KEYED, email varchar(99) UNIQUE, plan varchar(9) CHECK (plan IN ('free', 'paid')));
		CREATE TABLE orders (id KEYED, buyer int, total int, FOREIGN KEY (buyer) REFERENCES users (id) ON DELETE CASCADE);
		INSERT INTO users (email, plan) VALUES ('ann@example.com', 'free'), ('bob@example.com', 'paid'), ('cy@example.com', 'free');
		INSERT INTO orders (buyer, total) VALUES (1, 10), (2, 20), (2, 30)`))
}
