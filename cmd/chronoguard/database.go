package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/mcp/upstream"
	"github.com/chronoguard/chronoguard/internal/target/database"
	"github.com/chronoguard/chronoguard/internal/target/database/postgres"
	"github.com/chronoguard/chronoguard/internal/target/database/sqlite"
)

func rowStoreOf(h *home.Home) database.Store {
	return database.Store{Dir: filepath.Join(h.Dir, "rows"), Limit: h.ImageLimit, Dropped: markDropped(h)}
}

func engineFor(address string, rows database.Store) (database.Engine, error) {
	if path := database.SQLitePath(address); path != "" {
		return &sqlite.Engine{Path: path, Store: rows}, nil
	}
	if !database.IsPostgres(address) {
		return nil, errors.New("--database takes auto, or a URL that starts with postgres:// or sqlite:///")
	}
	engine, err := postgres.New(address)
	if err != nil {
		return nil, fmt.Errorf("--database: %w", err)
	}
	return engine, nil
}

// databases finds a step's database again. Its address has no password, so --database stands in if it names the same one.
func (o *serverOptions) databases(h *home.Home) database.Finder {
	connect := func(address string) (database.Engine, error) {
		if database.SameDatabase(address, o.database) {
			address = o.database
		}
		return engineFor(address, rowStoreOf(h))
	}
	return database.Finder{Store: rowStoreOf(h), Connect: connect}
}

func (o *serverOptions) wantsAutoDatabase() bool { return strings.EqualFold(o.database, "auto") }

// checkDatabase reports an address in --database that no engine takes. It does not connect.
func (o *serverOptions) checkDatabase() error {
	if o.database == "" || o.wantsAutoDatabase() {
		return nil
	}
	_, err := engineFor(o.database, database.Store{})
	return err
}

// databaseTarget returns the database behind a server, or nil. It names the server's sessions, so that they can be recognised.
func (o *serverOptions) databaseTarget(h *home.Home, spec *upstream.Spec) (*database.Target, error) {
	if o.database == "" {
		return nil, nil
	}
	dotEnv := ""
	if o.wantsAutoDatabase() {
		dotEnv = ".env"
	}
	found, address := database.Find(spec.Command, spec.Env, dotEnv), o.database
	if o.wantsAutoDatabase() && len(found) != 1 {
		slog.Warn(fmt.Sprintf("--database auto found %d addresses of PostgreSQL or SQLite in the server's arguments, config and environment, so its SQL has no undo; give --database URL", len(found)))
		return nil, nil
	}
	if o.wantsAutoDatabase() {
		address = found[0]
	}
	engine, err := engineFor(address, rowStoreOf(h))
	if err != nil {
		return nil, usage(err)
	}
	t := &database.Target{Store: rowStoreOf(h), Engine: engine}
	hasOtherName := func(other string) bool {
		return path.Base(strings.Split(other, "?")[0]) != path.Base(strings.Split(address, "?")[0])
	}
	if slices.ContainsFunc(found, hasOtherName) { // another host or port may be a pooler's
		t.Doubt = "the server is given another database than that of --database"
		slog.Warn(fmt.Sprintf("%s, so its SQL has no undo", t.Doubt))
	}
	if database.IsPostgres(address) && spec.URL == "" && os.Getenv("PGAPPNAME") == "" {
		spec.Env = append(spec.Env, "PGAPPNAME="+postgres.ServerName)
	}
	return t, nil
}
