package sqlite

import (
	"errors"
	"path/filepath"
	"strings"

	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/target/database"
)

// Driver registers this engine.
var Driver = database.Driver{
	Name: "SQLite", Schemes: []string{"sqlite"}, FileExtensions: []string{".db", ".sqlite", ".sqlite3"}, Identity: pathOf,
	Open: func(address string, rows database.Store) (database.Connection, error) {
		path := pathOf(address)
		if path == "" {
			return nil, errors.New("a database in a server's memory cannot be reached; give the server a file")
		}
		return &Engine{Path: path, Store: rows}, nil
	},
}

// pathOf returns the file that an address such as sqlite:///var/shop.db names, or "".
func pathOf(address string) string {
	_, name, _ := strings.Cut(address, "://")
	if strings.Contains(name, ":memory:") {
		return ""
	}
	name, _, _ = strings.Cut(name, "?")
	if drive := strings.TrimPrefix(name, "/"); filepath.VolumeName(drive) != "" || strings.HasPrefix(drive, "./") {
		name = drive
	}
	absolute, _ := filepath.Abs(files.ExpandHome(name)) // without a working folder, nothing is found there
	return files.Real(absolute)
}
