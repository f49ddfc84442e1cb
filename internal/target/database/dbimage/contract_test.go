package dbimage_test

import (
	"database/sql"
	"fmt"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/database"
	"github.com/chronoguard/chronoguard/internal/target/database/dbimage"
	"github.com/chronoguard/chronoguard/internal/target/database/imaging"
	"github.com/chronoguard/chronoguard/internal/target/targettest"
	"github.com/chronoguard/chronoguard/internal/testenv"
)

var writes = map[string]struct{ statement, overwrite string }{
	"rows":   {"UPDATE t SET v = 'new' WHERE id = 1", "UPDATE t SET v = 'theirs' WHERE id = 1"},
	"a drop": {"DROP TABLE t", "CREATE TABLE t (id int, v text)"},
}

// keepsTheContract runs the suite for each write. open returns a new connection, and joined is the SQL for the table's rows in one text.
func keepsTheContract(t *testing.T, address string, open func() (*sql.DB, error), joined string) {
	ask := func(t *testing.T, work func(*sql.DB) error) error {
		db, err := open()
		targettest.Must(t, err)
		defer func() { targettest.Must(t, db.Close()) }()
		return work(db)
	}
	for name, write := range writes {
		t.Run(name, func(t *testing.T) {
			targettest.Suite{Forces: true, EndsElsewhere: true, New: func(t *testing.T) targettest.Fixture {
				do := func(statements string) {
					targettest.Must(t, ask(t, func(db *sql.DB) error {
						_, err := db.ExecContext(t.Context(), statements)
						return err
					}))
				}
				do("DROP TABLE IF EXISTS t; CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')")
				setup := imaging.Setup{Store: dbimage.Store{Dir: t.TempDir(), Limit: 1 << 30}, Rows: database.Store{Dir: t.TempDir()}, Named: []string{address}}
				return targettest.Fixture{
					Open: func() target.Target {
						db, err := setup.Open(address)
						targettest.Must(t, err)
						return &dbimage.Target{Finder: setup.Finder(), Database: db, Read: func(target.Call) (dbimage.Intent, bool) { return dbimage.Intent{Writes: true}, true }}
					},
					Write:     func() { do(write.statement) },
					Overwrite: func() { do(write.overwrite) },
					Look: func() (rows string) {
						if err := ask(t, func(db *sql.DB) error { return db.QueryRowContext(t.Context(), joined).Scan(&rows) }); err != nil {
							return err.Error() // which says that there is no table
						}
						return rows
					},
				}
			}}.Run(t)
		})
	}
}

func TestPostgreSQLKeepsTheContract(t *testing.T) {
	t.Parallel()
	address := testenv.StartPostgres(t).URL
	keepsTheContract(t, address, func() (*sql.DB, error) { return sql.Open("pgx", address) }, "SELECT coalesce(string_agg(id || v, ' ' ORDER BY id), '') FROM t")
}

func TestMariaDBKeepsTheContract(t *testing.T) {
	t.Parallel()
	server := testenv.StartMariaDB(t)
	targettest.Must(t, server.AsRoot("CREATE DATABASE shop"))
	open := func() (*sql.DB, error) {
		return sql.Open("mysql", fmt.Sprintf("root@tcp(127.0.0.1:%d)/shop?multiStatements=true", server.Port))
	}
	keepsTheContract(t, fmt.Sprintf("mysql://root@127.0.0.1:%d/shop", server.Port), open, "SELECT coalesce(group_concat(id, v ORDER BY id), '') FROM t")
}
