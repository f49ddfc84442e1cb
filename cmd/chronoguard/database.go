package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/front/mcp"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/mcp/upstream"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/target/database"
	"github.com/chronoguard/chronoguard/internal/target/database/engines"
)

// This file sets up the undo of the SQL that a server runs.

func rowStoreOf(h *home.Home) database.Store {
	return database.Store{Dir: filepath.Join(h.Dir, "rows"), Limit: h.ImageLimit, Dropped: markDropped(h)}
}

func isAuto(value string) bool { return strings.EqualFold(value, "auto") }

// statementFinder finds a step's database again. Its address has no password, so --database stands in if it names the same one.
func (o *serverOptions) statementFinder(h *home.Home) database.Finder {
	connect := func(address string) (database.Engine, error) {
		if at := slices.IndexFunc(o.databases, func(given string) bool { return engines.All.SameDatabase(address, given) }); at >= 0 {
			address = o.databases[at]
		}
		connection, err := engines.All.Open(address, rowStoreOf(h))
		engine, isEngine := connection.(database.Engine)
		if err == nil && !isEngine {
			err = errors.New("this chronoguard cannot undo single statements there; upgrade it")
		}
		return engine, err
	}
	return database.Finder{Store: rowStoreOf(h), Connect: connect}
}

// checkDatabases reports an address in --database that no engine takes. It does not connect.
func (o *serverOptions) checkDatabases() error {
	o.databases = slices.DeleteFunc(o.databases, func(value string) bool { return value == "" })
	for _, value := range o.databases {
		if _, err := engines.All.Open(value, database.Store{}); err != nil && !isAuto(value) {
			return fmt.Errorf("--database: %w", err)
		}
	}
	return nil
}

// chooseDatabase returns the address of the one behind a server, or "". doubt says why the server may be on another.
func (o *serverOptions) chooseDatabase(spec upstream.Spec) (address, doubt string) {
	if len(o.databases) == 0 {
		return "", ""
	}
	dotEnv, wantsAuto := "", slices.ContainsFunc(o.databases, isAuto)
	if wantsAuto {
		dotEnv = ".env"
	}
	found := engines.All.Find(spec.Command, spec.Env, dotEnv)
	isServers := func(given string) bool {
		return slices.ContainsFunc(found, func(other string) bool { return engines.All.SameDatabase(given, other) })
	}
	switch at := slices.IndexFunc(o.databases, isServers); {
	case at >= 0:
		address = o.databases[at]
	case !wantsAuto:
		address = o.databases[len(o.databases)-1]
	case len(found) == 1:
		address = found[0]
	default:
		slog.Warn(fmt.Sprintf("--database auto found %d addresses of %s in the server's arguments, config and environment, so its SQL has no undo; give --database URL",
			len(found), engines.All.Names()))
		return "", ""
	}
	hasOtherName := func(other string) bool { return database.NameIn(other) != database.NameIn(address) }
	if slices.ContainsFunc(found, hasOtherName) { // another host or port may be a pooler's
		doubt = "the server is given another database than that of --database"
		slog.Warn(doubt + ", so its SQL has no undo")
	}
	return address, doubt
}

// addDatabase gives a guard the targets for the database behind its server, and returns what closes them.
// It names the server's sessions, so that they can be recognised.
func (o *serverOptions) addDatabase(g *mcp.Guard) (closeAll func(), err error) {
	address, doubt := o.chooseDatabase(g.Spec)
	if address == "" {
		return func() {}, nil
	}
	connection, err := engines.All.Open(address, rowStoreOf(g.Home))
	if err != nil {
		return nil, usagef("--database: %w", err)
	}
	exact := &database.Target{Store: rowStoreOf(g.Home), Drivers: engines.All, Doubt: doubt}
	if image := setupOf(g.Home, o.databases).BehindServer(address, g.Project, ident.New()); image != nil && doubt == "" {
		exact.Fallback = image
		g.Fallbacks = slices.Insert(g.Fallbacks, 0, exact.Fallback)
	}
	if engine, watchesStatements := connection.(database.Engine); watchesStatements {
		exact.Engine = engine
		g.Targets = append(g.Targets, exact)
	}
	driver, _ := engines.All.For(address) // it has given the connection
	for _, variable := range driver.ServerEnv {
		if name, _, _ := strings.Cut(variable, "="); g.Spec.URL == "" && os.Getenv(name) == "" {
			g.Spec.Env = append(g.Spec.Env, variable)
		}
	}
	return connection.Close, nil
}
