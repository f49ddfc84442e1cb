package database

import (
	"cmp"
	"errors"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/sys/loopback"
)

// A Driver is all that the rest of chronoguard knows of one kind of database.
type Driver struct {
	// Name is for people.
	Name string
	// Schemes start its addresses, in lower case and with the usual one first.
	Schemes []string
	// FileExtensions, if it has any, make a server's argument the file of such a database.
	FileExtensions []string
	// ServerEnv has the variables that let the engine recognise a server which is started with them.
	ServerEnv []string
	// Identity is equal for the addresses of one database, whoever logs in. It is "" if an address names none.
	Identity func(address string) string
	// Open does not connect yet.
	Open func(address string, rows Store) (Connection, error)
}

// Drivers are the kinds of databases that a program knows.
type Drivers []Driver

// For returns the driver of an address.
func (all Drivers) For(address string) (Driver, bool) {
	scheme, _, _ := strings.Cut(strings.ToLower(address), "://")
	for _, driver := range all {
		if slices.Contains(driver.Schemes, scheme) {
			return driver, true
		}
	}
	return Driver{}, false
}

// Open returns the database of an address.
func (all Drivers) Open(address string, rows Store) (Connection, error) {
	if driver, isKnown := all.For(address); isKnown {
		return driver.Open(address, rows)
	}
	return nil, errors.New("it takes auto, or a URL that starts with " + all.list(func(d Driver) string { return d.Schemes[0] + "://" }))
}

// Names lists the kinds for a person.
func (all Drivers) Names() string { return all.list(func(d Driver) string { return d.Name }) }

func (all Drivers) list(of func(Driver) string) string {
	var items []string
	for _, driver := range all {
		items = append(items, of(driver))
	}
	return strings.Join(items, " or ")
}

// Identity is equal for the addresses of one database, whoever logs in. It is "" if an address names none.
func (all Drivers) Identity(address string) string {
	driver, isKnown := all.For(address)
	if !isKnown || driver.Identity(address) == "" {
		return ""
	}
	return driver.Schemes[0] + " " + driver.Identity(address)
}

// SameDatabase reports whether two addresses name one database, whoever logs in.
func (all Drivers) SameDatabase(a, b string) bool {
	return all.Identity(a) != "" && all.Identity(a) == all.Identity(b)
}

// addressOfFile returns the address of the database in a file, going by its extension, or "".
func (all Drivers) addressOfFile(path string) string {
	for _, driver := range all {
		if slices.Contains(driver.FileExtensions, filepath.Ext(path)) {
			return driver.Schemes[0] + "://" + path
		}
	}
	return ""
}

// NetworkIdentity is [Driver.Identity] for a URL with a host, a port and the database's name.
func NetworkIdentity(address, defaultPort string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	host := strings.ToLower(hostOf(parsed))
	if IsLocal(address) {
		host = ""
	}
	return host + ":" + cmp.Or(parsed.Query().Get("port"), parsed.Port(), defaultPort) + "/" + NameIn(address)
}

func hostOf(address *url.URL) string {
	query := address.Query()
	return cmp.Or(query.Get("service"), query.Get("hostaddr"), query.Get("host"), address.Hostname())
}

// IsLocal reports whether an address names this machine, by a loopback address or a socket.
func IsLocal(address string) bool {
	parsed, err := url.Parse(address)
	if err != nil {
		return false
	}
	host := strings.ToLower(hostOf(parsed))
	if host == "" && strings.HasPrefix(strings.ToLower(parsed.Scheme), "postgres") {
		host = os.Getenv("PGHOST")
	}
	return host == "" || host == "0.0.0.0" || strings.HasPrefix(host, "/") || loopback.Is(host)
}

// NameIn returns the name of the database in an address.
func NameIn(address string) string {
	withoutQuery, query, _ := strings.Cut(address, "?")
	options, _ := url.ParseQuery(query) // it keeps what it could read
	return cmp.Or(options.Get("dbname"), path.Base(withoutQuery))
}
