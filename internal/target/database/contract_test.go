package database_test

import (
	"database/sql"
	"path/filepath"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/database"
	"github.com/chronoguard/chronoguard/internal/target/database/engines"
	"github.com/chronoguard/chronoguard/internal/target/targettest"
	"github.com/chronoguard/chronoguard/internal/testenv"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

var writes = map[string]struct{ statement, overwrite string }{
	"rows":   {"UPDATE t SET v = 'new' WHERE id = 1", "UPDATE t SET v = 'theirs' WHERE id = 1"},
	"a drop": {"DROP TABLE t", "CREATE TABLE t (id int, v text)"},
}

// keepsTheContract runs the suite for each write. empty returns an empty database, and its address.
func keepsTheContract(t *testing.T, empty func(*testing.T) (*sql.DB, string)) {
	for name, write := range writes {
		t.Run(name, func(t *testing.T) {
			targettest.Suite{New: func(t *testing.T) targettest.Fixture {
				db, address := empty(t)
				t.Cleanup(func() { targettest.Must(t, db.Close()) })
				do := func(statements string) {
					_, err := db.ExecContext(t.Context(), statements)
					targettest.Must(t, err)
				}
				do("DROP TABLE IF EXISTS t; CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')")
				store := database.Store{Dir: t.TempDir(), Limit: 1 << 30}
				return targettest.Fixture{
					Open: func() target.Target {
						engine, err := engines.All.Open(address, store)
						targettest.Must(t, err)
						t.Cleanup(engine.Close)
						return &database.Target{Store: store, Engine: engine.(database.Engine)}
					},
					Tool: "execute_sql", Arguments: `{"sql":` + rawjson.Quote(write.statement) + `}`,
					Write:     func() { do(write.statement) },
					Overwrite: func() { do(write.overwrite) },
					Look:      func() string { return rowsOf(t, db) },
				}
			}}.Run(t)
		})
	}
}

func rowsOf(t *testing.T, db *sql.DB) (rows string) {
	err := db.QueryRowContext(t.Context(), "SELECT coalesce(string_agg(id || v, ' ' ORDER BY id), '') FROM t").Scan(&rows)
	if err != nil {
		return err.Error() // which says that there is no table
	}
	return rows
}

func TestSQLiteKeepsTheContract(t *testing.T) {
	keepsTheContract(t, func(t *testing.T) (*sql.DB, string) {
		path := filepath.Join(t.TempDir(), "shop.db")
		db, err := sql.Open("sqlite", path)
		targettest.Must(t, err)
		return db, "sqlite://" + path
	})
}

func TestPostgreSQLKeepsTheContract(t *testing.T) {
	address := testenv.StartPostgres(t).URL
	keepsTheContract(t, func(t *testing.T) (*sql.DB, string) {
		db, err := sql.Open("pgx", address)
		targettest.Must(t, err)
		return db, address
	})
}
