package files

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

// CreatePrivate makes an empty file that only its owner can read, unless there is
// one. SQLite would make a database readable by all, and gives its journal the same mode.
func CreatePrivate(path string) {
	// Closing a file that SQLite has open would drop its locks, hence O_EXCL.
	if f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		_ = f.Close() // it is empty
	}
}

// URL returns the address of a file as SQLite takes it.
func URL(path, query string) string {
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: query}
	return address.String()
}
