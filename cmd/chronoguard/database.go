package main

import (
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
	"github.com/chronoguard/chronoguard/internal/target/database/engines"
)

func rowStoreOf(h *home.Home) database.Store {
	return database.Store{Dir: filepath.Join(h.Dir, "rows"), Limit: h.ImageLimit, Dropped: markDropped(h)}
}

func engineFor(address string, rows database.Store) (database.Engine, error) {
	engine, err := engines.All.Open(address, rows)
	if err != nil {
		return nil, fmt.Errorf("--database: %w", err)
	}
	return engine.(database.Engine), nil
}

// databases finds a step's database again. Its address has no password, so --database stands in if it names the same one.
func (o *serverOptions) databases(h *home.Home) database.Finder {
	connect := func(address string) (database.Engine, error) {
		if engines.All.SameDatabase(address, o.database) {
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
	found, address := engines.All.Find(spec.Command, spec.Env, dotEnv), o.database
	if o.wantsAutoDatabase() && len(found) != 1 {
		slog.Warn(fmt.Sprintf("--database auto found %d addresses of %s in the server's arguments, config and environment, so its SQL has no undo; give --database URL",
			len(found), engines.All.Names()))
		return nil, nil
	}
	if o.wantsAutoDatabase() {
		address = found[0]
	}
	engine, err := engineFor(address, rowStoreOf(h))
	if err != nil {
		return nil, usage(err)
	}
	t := &database.Target{Store: rowStoreOf(h), Engine: engine, Drivers: engines.All}
	hasOtherName := func(other string) bool {
		return path.Base(strings.Split(other, "?")[0]) != path.Base(strings.Split(address, "?")[0])
	}
	if slices.ContainsFunc(found, hasOtherName) { // another host or port may be a pooler's
		t.Doubt = "the server is given another database than that of --database"
		slog.Warn(fmt.Sprintf("%s, so its SQL has no undo", t.Doubt))
	}
	driver, _ := engines.All.For(address) // it has given the engine
	for _, variable := range driver.ServerEnv {
		if name, _, _ := strings.Cut(variable, "="); spec.URL == "" && os.Getenv(name) == "" {
			spec.Env = append(spec.Env, variable)
		}
	}
	return t, nil
}
