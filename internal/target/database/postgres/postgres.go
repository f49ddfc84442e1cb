// Package postgres watches what a server's call does to a PostgreSQL database, and takes it back.
//
// It installs nothing, needs no superuser, and never runs the agent's statements.
//
// Before a call, subject.go finds the tables that it can write to, and obstacles.go checks that an undo would work.
// During the call, gate.go locks those tables so that the server has each to itself between two snapshots.
// After it, diff.go stores the row versions that differ, and shared.go sorts out a table that others did write to.
// For DDL, objects.sql says how to make each definition again, and facts.sql checks the result.
//
// imager.go leads to the other way to undo, from an image of the whole database.
package postgres

import (
	"cmp"
	"errors"
	"maps"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/chronoguard/chronoguard/internal/target/database"
	"github.com/chronoguard/chronoguard/internal/text/redact"
)

// ServerName is the application name that the guarded server is asked to log in with.
const ServerName = "chronoguard-server"

// ownName is the application name of our own connections.
const ownName = "chronoguard"

// The limits. docs/reference/sql.md states them.
const (
	maxTables = 24
	// maxScanned is the size of the largest table that is watched, and maxCopied that of one that DDL works on.
	maxScanned = 4 << 30
	maxCopied  = 512 << 20
	// usualSessions is how many connections a call is watched with, whatever its number of tables.
	usualSessions = 5
	// maxWait bounds each wait for a lock. Other writers queue behind a session that waits.
	maxWait = 400 * time.Millisecond
	// maxStall is how long another writer is kept waiting while the call runs.
	maxStall = time.Second
	// lockTimeout is how long we keep trying for a lock, and maxArrival how long the server may take to come.
	lockTimeout = 5 * time.Second
	maxArrival  = 30 * time.Second
)

// An Engine is one database.
type Engine struct {
	address string
	pool    *pool
	store   database.Store
	// serverHasOurName is set once the server has been seen to log in as ServerName.
	serverHasOurName atomic.Bool
}

// Driver registers this engine.
var Driver = database.Driver{
	Name: "PostgreSQL", Schemes: []string{"postgres", "postgresql"}, ServerEnv: []string{"PGAPPNAME=" + ServerName}, Open: open,
	Identity: func(address string) string { return database.NetworkIdentity(address, "5432") },
}

func open(address string, rows database.Store) (database.Connection, error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, errors.New("the address is not a URL; write a password's special characters as %40 and the like")
	}
	config, err := pgx.ParseConfig(withoutNeedlessTLS(*parsed))
	if err != nil {
		return nil, errors.New(redact.Text(err.Error()))
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 5*time.Second)
	// Any other parameter is for some program's own driver, as Prisma's pgbouncer=true is, and the server would refuse it.
	maps.DeleteFunc(config.RuntimeParams, func(name, _ string) bool { return name != "options" && name != "search_path" })
	config.RuntimeParams["application_name"] = ownName
	config.DefaultQueryExecMode = pgx.QueryExecModeDescribeExec // it names no statement, which would stay in a pooler's connection

	query := parsed.Query()
	query.Del("password")
	query.Del("sslpassword")
	if parsed.User != nil {
		parsed.User = url.User(parsed.User.Username())
	}
	parsed.RawQuery = query.Encode()
	return &Engine{address: parsed.String(), pool: &pool{config: config}, store: rows}, nil
}

// Address returns the URL without its password.
func (e *Engine) Address() string { return e.address }

// Close ends the idle connections.
func (e *Engine) Close() { e.pool.closeIdle() }

// withoutNeedlessTLS has a plain connection tried first on this machine, unless a person has chosen. A hook makes one for each command.
func withoutNeedlessTLS(address url.URL) string {
	hasChosen := address.Query().Has("sslmode") || os.Getenv("PGSSLMODE") != ""
	if database.IsLocal(address.String()) && !hasChosen {
		address.RawQuery = strings.TrimPrefix(address.RawQuery+"&sslmode=allow", "&")
	}
	return address.String()
}
