package sqlitefile

import (
	"bytes"
	"database/sql"
	"os"
	"path/filepath"
	"testing"
)

func open(t *testing.T, name, statements string) *sql.DB {
	db, err := sql.Open("sqlite", name)
	if err == nil {
		_, err = db.Exec(statements)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func valueIn(t *testing.T, db *sql.DB) (value string) {
	if err := db.QueryRow("SELECT v FROM t").Scan(&value); err != nil {
		t.Fatal(err)
	}
	return value
}

func contentOf(t *testing.T, name string) []byte {
	content, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func TestACopyWithItsLogGoesBackIntoAnOpenDatabase(t *testing.T) {
	live, copied := filepath.Join(t.TempDir(), "live"), filepath.Join(t.TempDir(), "copy")
	db := open(t, live, "PRAGMA journal_mode = WAL; CREATE TABLE t (v); INSERT INTO t VALUES ('only in the log')")
	for _, suffix := range []string{"", "-wal"} {
		if err := os.WriteFile(copied+suffix, contentOf(t, live+suffix), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := db.Exec("UPDATE t SET v = 'changed'"); err != nil {
		t.Fatal(err)
	}
	if err := FoldLogs(t.Context(), copied); err != nil {
		t.Fatal(err)
	}
	if err := Overwrite(t.Context(), live, copied); err != nil {
		t.Fatal(err)
	}
	if got := valueIn(t, db); got != "only in the log" {
		t.Errorf("the open connection sees %q", got)
	}
}

func TestAHashIsOfTheDataAlone(t *testing.T) {
	name := filepath.Join(t.TempDir(), "db")
	hashAfter := func(statements string) []byte {
		open(t, name, statements)
		hash := NewHash()
		_, _ = hash.Write(contentOf(t, name))
		return hash.Sum(nil)
	}
	first := hashAfter("CREATE TABLE t (v); INSERT INTO t VALUES ('a')")
	if bytes.Equal(first, hashAfter("UPDATE t SET v = 'b'")) {
		t.Error("other data has the same hash")
	}
	if !bytes.Equal(first, hashAfter("UPDATE t SET v = 'a'")) {
		t.Error("the same data has another hash")
	}
}
