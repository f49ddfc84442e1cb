package shell

import (
	"cmp"
	"net"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/chronoguard/chronoguard/internal/lang/effect"
	"github.com/chronoguard/chronoguard/internal/lang/options"
	"github.com/chronoguard/chronoguard/internal/lang/sql"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// This file says which database a write goes to, for those who keep an image of some.

// A DatabaseWrite is a part of a command that is known to write to a database.
type DatabaseWrite struct {
	Command string
	// Destroys is set if it loses data, and MayDrop if it may remove a database or a schema.
	Destroys, MayDrop bool
	// Doubt names what may send it anywhere, or is "". Addresses are the URLs that it is known to go to.
	Doubt     string
	Addresses []string
	// IsTask is set if it also goes wherever the project in Dirs is set up to. Variables are those that the line sets, as NAME=value.
	IsTask, IsForTests bool
	Dirs, Variables    []string
}

// ReachBesideDatabases is ReachOf, but a write to a database goes into Databases and not into Outside. known are further variables that the line sees.
func ReachBesideDatabases(text, dir string, known map[string]string) Reach {
	t := newTracer(dir)
	t.listsDatabases = true
	for name, value := range known {
		t.variables[name] = values{value}
	}
	return t.reachOf(text)
}

func (t *tracer) databaseWrite(c call, level effect.Level) {
	write := DatabaseWrite{Command: plain.Clip(c.String(), 100), Destroys: level == effect.Destroys, Dirs: t.folders()}
	switch _, isClient := actsElsewhere()[c.name]; {
	case c.name == "psql":
		t.aimPsql(&write, psqlOptions.Parse(c.args))
	case c.name == "mysql" || c.name == "mariadb":
		t.aimMySQL(&write, mysqlOptions.Parse(c.args))
	case c.name == "createdb" || c.name == "dropdb":
		line := databaseToolOptions.Parse(c.args)
		write.Addresses = []string{t.postgresAddress(line, line.Operand(0))}
		write.MayDrop = c.name == "dropdb"
	case isClient:
		write.Doubt = c.name
	default:
		t.aimTask(&write, c)
	}
	if slices.Contains(write.Addresses, "") {
		write.Doubt = unknownAddress
	}
	t.Databases = append(t.Databases, write)
	t.isAccountedFor = t.isAccountedFor || write.Destroys
	t.otherProgram(c)
}

const unknownAddress = "an address that is not spelled out"

var databaseToolOptions = options.New(0, `-efwW -h|--host= -p|--port= -U|--username= -O|--owner= -E|--encoding= -T|--template= --force --if-exists --echo`)

// only returns the one value that some words can have, or false.
func (t *tracer) only(words ...string) (string, bool) {
	found := t.valuesOfAll(words)
	if len(found) == 0 {
		return "", true
	}
	return found[0], len(found) == 1 && !strings.Contains(found[0], computed)
}

// setting returns the value of an option, or else of a variable, which need not be set.
func (t *tracer) setting(given []string, variable string) (string, bool) {
	if assigned := t.variables[variable]; given == nil && assigned != nil {
		return assigned[0], len(assigned) == 1 && !strings.Contains(assigned[0], computed)
	}
	if given == nil {
		return os.Getenv(variable), true
	}
	return t.only(given...)
}

// postgresAddress returns "" if it is not known. named is the word that names the database, or "".
func (t *tracer) postgresAddress(line options.Line, named string) string {
	given := slices.DeleteFunc([]string{named}, func(word string) bool { return word == "" })
	name, hasName := t.setting(given, "PGDATABASE")
	host, hasHost := t.setting(line.Values("-h", "--host"), "PGHOST")
	port, hasPort := t.setting(line.Values("-p", "--port"), "PGPORT")
	service, _ := t.setting(nil, "PGSERVICE")
	direct, _ := t.setting(nil, "PGHOSTADDR")
	switch {
	case line.Unknown != "" || !hasName || !hasHost || !hasPort || service+direct != "" || name == "":
		return ""
	case strings.Contains(name, "://") && !line.Has("-h", "--host", "-p", "--port") && t.variables["PGHOST"] == nil && t.variables["PGPORT"] == nil:
		return name
	case strings.ContainsAny(name, "=:"):
		return ""
	}
	return addressOf("postgres", host, cmp.Or(port, "5432"), name)
}

func addressOf(scheme, host, port, name string) string {
	if host == "" || strings.HasPrefix(host, "/") {
		host = "localhost"
	}
	return (&url.URL{Scheme: scheme, Host: net.JoinHostPort(host, port), Path: "/" + name}).String()
}

func (t *tracer) aimPsql(write *DatabaseWrite, line options.Line) {
	own := t.postgresAddress(line, cmp.Or(cmp.Or(line.Values("-d", "--dbname")...), line.Operand(0)))
	t.aimStatements(write, own, line.Values("-c"), line.Values("-f"))
	mayAddSQL := func(setting string) bool { return !plainSetting().MatchString(setting) }
	if line.Has("-o") || slices.ContainsFunc(line.Values("-v", "--set", "--variable"), mayAddSQL) {
		write.Doubt = "its options"
	}
}

func (t *tracer) aimMySQL(write *DatabaseWrite, line options.Line) {
	name, hasName := t.only(cmp.Or(cmp.Or(line.Values("-D", "--database")...), line.Operand(0)))
	host, hasHost := t.setting(line.Values("-h", "--host"), "MYSQL_HOST")
	port, hasPort := t.setting(line.Values("-P", "--port"), "MYSQL_TCP_PORT")
	own := addressOf("mysql", host, cmp.Or(port, "3306"), name)
	if line.Unknown != "" || !hasName || !hasHost || !hasPort || line.Has("-S", "--socket", "--login-path") {
		own = ""
	}
	t.aimStatements(write, own, line.Values("-e"), nil)
}

// harmlessCommand matches those of psql's own that choose no other database and run no program.
var harmlessCommand = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^\s*\\(?:set ON_ERROR_STOP \w+|echo [\w .,:']*|timing|x)\s*$`)
})

// aimStatements takes the texts that a client is given as words and as files, or else the one on its input. own is the address that it connects to.
func (t *tracer) aimStatements(write *DatabaseWrite, own string, given, files []string) {
	address, err := url.Parse(own)
	texts := t.textsOf(given, files)
	if own == "" || err != nil || len(texts) == 0 {
		write.Doubt = unknownAddress
		return
	}
	for _, text := range texts {
		text = harmlessCommand().ReplaceAllString(text, "")
		scope := sql.ScopeOf(text, address.Scheme == "mysql")
		if !scope.IsKnown || strings.Contains(text, computed) {
			write.Doubt = "its SQL"
		}
		write.MayDrop = write.MayDrop || scope.Drops
		write.Destroys = write.Destroys || sql.Classify(text).Level == effect.Destroys
		if scope.UsesOwn && (len(address.Path) > 1 || scope.Databases == nil) {
			write.Addresses = append(write.Addresses, own)
		}
		for _, name := range scope.Databases {
			other := *address
			other.Path = "/" + name
			write.Addresses = append(write.Addresses, other.String())
		}
	}
}
