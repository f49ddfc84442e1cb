// Package imaging says which databases have an image, and which of them a call goes to.
package imaging

import (
	"errors"
	"os"
	"slices"

	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/target/database"
	"github.com/chronoguard/chronoguard/internal/target/database/dbimage"
	"github.com/chronoguard/chronoguard/internal/target/database/discovery"
	"github.com/chronoguard/chronoguard/internal/target/database/engines"
)

// A Setup is what a person has agreed to.
type Setup struct {
	Store dbimage.Store
	// Rows gives an undo of rows its scratch folder.
	Rows database.Store
	// Named are addresses. IsAuto adds those of each project that are on this machine.
	Named  []string
	IsAuto bool
	// Logins, if set, returns further addresses that may have the password of a step's database.
	Logins func() []string
}

// IsOn reports whether any database may have an image.
func (s Setup) IsOn() bool { return s.IsAuto || len(s.Named) > 0 }

// ErrNoImages means that an address is of a kind that needs none, as a SQLite file is in its folder's snapshot.
var ErrNoImages = errors.New("no image is kept of that kind of database")

// Open returns the database of an address. It does not connect.
func (s Setup) Open(address string) (*dbimage.Database, error) {
	connection, err := engines.All.Open(address, s.Rows)
	if err != nil {
		return nil, err
	}
	engine, hasImages := connection.(dbimage.Engine)
	if !hasImages {
		return nil, ErrNoImages
	}
	return &dbimage.Database{Store: s.Store, Engine: engine, Identity: engines.All.Identity(address)}, nil
}

// Finder returns what finds a step's database again. No password is stored, so it looks where one may be.
func (s Setup) Finder() dbimage.Finder {
	return dbimage.Finder{Connect: func(address, top string) (*dbimage.Database, error) {
		isSame := func(other string) bool { return engines.All.SameDatabase(address, other) }
		if at := slices.IndexFunc(s.Named, isSame); at >= 0 {
			return s.Open(s.Named[at])
		}
		for _, found := range search(top, nil) {
			if known, err := s.Open(found.Address); err == nil && known.Engine.Address() == address {
				return known, nil
			}
		}
		if s.Logins != nil {
			if logins := slices.DeleteFunc(s.Logins(), func(other string) bool { return !isSame(other) }); len(logins) > 0 {
				return s.Open(logins[0])
			}
		}
		return s.Open(address)
	}}
}

// search returns what a project names, with some variables beside those of this process.
func search(top string, variables []string) []discovery.Found {
	if !project.IsKnown(top) {
		return nil
	}
	return discovery.In(top, append(os.Environ(), variables...))
}

// MaxDatabases is how many of one project's have an image.
const MaxDatabases = 8

// A Choice is one database that a person or a project names.
type Choice struct {
	discovery.Found
	Database *dbimage.Database
	// WhyNot says why it has no image, or is "".
	WhyNot string
}

// NotAgreed is the WhyNot of a database that would have an image under --database auto.
const NotAgreed = "nobody has agreed to one"

// ChoicesIn returns each database once, those that a person has named first.
func (s Setup) ChoicesIn(top string) (all []Choice) {
	var named []discovery.Found
	for _, address := range s.Named {
		named = append(named, discovery.Found{Address: address, Source: "--database"})
	}
	imaged := 0
	for i, found := range append(named, search(top, nil)...) {
		db, err := s.Open(found.Address)
		if err != nil || slices.ContainsFunc(all, func(c Choice) bool { return c.Database.Identity == db.Identity }) {
			continue
		}
		c, isNamed := Choice{Found: found, Database: db}, i < len(named)
		switch {
		case found.Use == discovery.InProduction || discovery.SaysProduction(found.Address):
			c.WhyNot = "it may be PRODUCTION"
		case !isNamed && !database.IsLocal(found.Address):
			c.WhyNot = "it is on another machine, and only --database URL takes such a one"
		case !isNamed && !s.IsAuto:
			c.WhyNot = NotAgreed
		case imaged == MaxDatabases:
			c.WhyNot = "the project has more than 8"
		default:
			imaged++
		}
		all = append(all, c)
	}
	return all
}
