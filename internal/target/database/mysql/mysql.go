// Package mysql is the engine for package dbimage on MySQL and MariaDB.
//
// It needs no other program, since the stock dump rounds FLOAT values. glance.go sees whether
// anything was written, and catalog.go and copy.go take an image. rows.go puts rows back in one
// transaction. rebuild.go reloads whole tables, which no transaction can cover there.
package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	driver "github.com/go-sql-driver/mysql"

	"github.com/chronoguard/chronoguard/internal/target/database"
)

// Driver registers this engine.
var Driver = database.Driver{
	Name: "MySQL", Schemes: []string{"mysql", "mariadb"}, Open: open,
	Identity: func(address string) string { return database.NetworkIdentity(address, "3306") },
}

// An Engine is one database.
type Engine struct {
	address string
	config  *driver.Config
}

func open(address string, _ database.Store) (database.Connection, error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, errors.New("the address is not a URL; write a password's special characters as %40 and the like")
	}
	config, query := driver.NewConfig(), parsed.Query()
	if config.DBName = strings.TrimPrefix(parsed.Path, "/"); config.DBName == "" {
		return nil, errors.New("the address names no database; end it with /NAME")
	}
	password, _ := parsed.User.Password()
	config.User = cmp.Or(parsed.User.Username(), query.Get("user"), "root")
	config.Passwd = cmp.Or(password, query.Get("password"), os.Getenv("MYSQL_PWD"))
	config.Net, config.Addr = "tcp", net.JoinHostPort(cmp.Or(parsed.Hostname(), "127.0.0.1"), cmp.Or(parsed.Port(), "3306"))
	if socket := cmp.Or(query.Get("socket"), query.Get("socketPath"), query.Get("unix_socket")); socket != "" {
		config.Net, config.Addr = "unix", socket
	}
	config.TLSConfig = tlsOf(query, database.IsLocal(address))
	config.Timeout = 5 * time.Second
	config.Logger = &driver.NopLogger{}

	query.Del("password")
	parsed.User = url.User(config.User)
	parsed.RawQuery = query.Encode()
	return &Engine{address: parsed.String(), config: config}, nil
}

// tlsOf takes the modes of https://dev.mysql.com/doc/refman/8.4/en/connection-options.html#option_general_ssl-mode
func tlsOf(query url.Values, isLocal bool) string {
	switch mode := strings.ToLower(cmp.Or(query.Get("ssl-mode"), query.Get("sslmode"))); {
	case strings.HasPrefix(mode, "verify") || query.Get("sslaccept") == "strict":
		return "true"
	case strings.HasPrefix(mode, "require"):
		return "skip-verify"
	case isLocal || strings.HasPrefix(mode, "disable"):
		return "false"
	}
	return "preferred"
}

// Address returns the URL without its password.
func (e *Engine) Address() string { return e.address }

// Close does nothing, since no connection is kept.
func (*Engine) Close() {}

// A session is one connection. One goroutine uses it at a time.
type session struct {
	ctx  context.Context
	conn *sql.Conn
}

// settings have each value come and go as it is stored. A wait for a lock is short, since others queue behind it.
const settings = `SET NAMES utf8mb4, character_set_results = binary, time_zone = '+00:00', sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES',
	sql_quote_show_create = 1, sql_safe_updates = 0, sql_select_limit = 18446744073709551615, foreign_key_checks = 0, lock_wait_timeout = 1, innodb_lock_wait_timeout = 5`

// with runs work on a connection to the database, and closes that.
func (e *Engine) with(ctx context.Context, work func(session) error) error {
	return connect(ctx, e.config, work)
}

func connect(ctx context.Context, config *driver.Config, work func(session) error) error {
	connector, err := driver.NewConnector(config)
	if err != nil {
		return err
	}
	db := sql.OpenDB(connector)
	defer func() { _ = db.Close() }() // the server takes back whatever was not committed
	conn, err := openMarked(ctx, db)
	switch {
	case errors.As(err, new(*net.OpError)):
		return fmt.Errorf("its server at %s does not answer", config.Addr)
	case hasCode(err, accessDenied):
		return fmt.Errorf("%w; no password is stored, so give it in --database URL or MYSQL_PWD", err)
	case err != nil:
		return err
	}
	defer func() { _ = conn.Close() }()
	s := session{ctx, conn}
	if err := s.run(settings); err != nil {
		return err
	}
	return work(s)
}

// openMarked returns a connection that will not count as someone else's.
func openMarked(ctx context.Context, db *sql.DB) (*sql.Conn, error) {
	counting.RLock()
	defer counting.RUnlock()
	conn, err := db.Conn(ctx)
	if err == nil {
		_, _ = conn.ExecContext(ctx, markStatement) // then it counts, which only makes a step doubtful
	}
	return conn, err
}

func (s session) run(statements ...string) error {
	for _, statement := range statements {
		if _, err := s.conn.ExecContext(s.ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// each hands use the values of each row. They are valid until it returns, and nil is NULL.
func (s session) each(query string, use func(values [][]byte) error) error {
	rows, err := s.conn.QueryContext(s.ctx, query)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }() // Err has its error
	names, err := rows.Columns()
	if err != nil {
		return err
	}
	values, places := make([][]byte, len(names)), make([]any, len(names))
	for i := range values {
		places[i] = (*sql.RawBytes)(&values[i])
	}
	for rows.Next() {
		if err := rows.Scan(places...); err != nil {
			return err
		}
		if err := use(values); err != nil {
			return err
		}
	}
	return rows.Err()
}

// texts returns all rows, with "" for NULL.
func (s session) texts(query string) (rows [][]string, err error) {
	err = s.each(query, func(values [][]byte) error {
		var row []string
		for _, value := range values {
			row = append(row, string(value))
		}
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

// row returns the only row of a query.
func (s session) row(query string) ([]string, error) {
	rows, err := s.texts(query)
	if err != nil || len(rows) == 0 {
		return nil, cmp.Or(err, sql.ErrNoRows)
	}
	return rows[0], nil
}

func quoted(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// The codes of the errors that are told apart: https://dev.mysql.com/doc/mysql-errors/8.4/en/server-error-reference.html
const (
	accessDenied       = 1045
	nullRefused        = 1048
	unknownDatabase    = 1049
	unknownColumn      = 1054
	duplicateKey       = 1062
	unknownTable       = 1146
	lockTimeout        = 1205
	deadlock           = 1213
	invalidView        = 1356
	definitionChanged  = 1412
	checkFailedMySQL   = 3819
	checkFailedMariaDB = 4025
)

func hasCode(err error, codes ...uint16) bool {
	failure, isServers := errors.AsType[*driver.MySQLError](err)
	return isServers && slices.Contains(codes, failure.Number)
}

const errUnfit = database.Conflict("rows that have been written since do not fit in with the old state")

// explain takes a broken constraint for what it is: data has come since that the old rows do not fit with.
func explain(err error) error {
	switch {
	case hasCode(err, duplicateKey, nullRefused, checkFailedMySQL, checkFailedMariaDB):
		return errUnfit // the server's words would show a value
	case hasCode(err, lockTimeout, deadlock):
		return errors.New("another session keeps one of its tables locked")
	}
	return err
}
