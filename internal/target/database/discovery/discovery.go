// Package discovery finds the databases that a project uses, by the conventions of common tools. It reads files, and never runs the project's code.
package discovery

import (
	"cmp"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/lang/words"
	"github.com/chronoguard/chronoguard/internal/sys/files"
)

// A Use says when a project's commands go to a database.
type Use int

// The uses.
const (
	Usually Use = iota
	InTests
	// OnRequest is for one that a command has to name, or of which only the server is known.
	OnRequest
	InProduction
)

// A Found is one place that names a database.
type Found struct {
	// Address is a URL, which may have a password.
	Address string
	// Source says to a person where it was found, and Dir is the folder whose commands use it.
	Source, Dir string
	// Variable is the one that has the address, or "".
	Variable string
	Use      Use
}

var (
	production = words.NewSet("prod production prd")
	elsewhere  = words.NewSet("staging stage uat preview")
)

// SaysProduction reports whether an address has such a word, outside its password.
func SaysProduction(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && useOf(parsed.User.Username()+" "+parsed.Hostname()+" "+parsed.Path) == InProduction
}

// useOf goes by the words in a name.
func useOf(name string) Use {
	switch parts := words.Split(strings.Map(withoutDigit, name)); {
	case production.Any(parts) && !slices.Contains(parts, "non") && !slices.Contains(parts, "pre"):
		return InProduction
	case slices.Contains(parts, "test") || slices.Contains(parts, "testing"):
		return InTests
	case elsewhere.Any(parts):
		return OnRequest
	}
	return Usually
}

func withoutDigit(r rune) rune {
	if r >= '0' && r <= '9' {
		return ' '
	}
	return r
}

// In returns what a project's top and the folders of its packages name, given the process's environment. A database may come more than once.
func In(top string, environment []string) (all []Found) {
	own := variablesIn(environment)
	for _, dir := range foldersOf(top) {
		entries, _ := os.ReadDir(dir) // one that cannot be read names nothing
		f := folder{dir: dir, top: top, own: own, has: map[string]bool{}}
		for _, entry := range entries {
			f.has[entry.Name()] = true
		}
		all = append(all, f.search()...)
	}
	return all
}

// foldersOf returns the top, the folders in it, and those in the usual parents of packages.
func foldersOf(top string) []string {
	const maxFolders = 60
	folders := []string{top}
	for _, parent := range []string{".", "apps", "services", "packages"} {
		entries, _ := os.ReadDir(filepath.Join(top, parent)) // most are not there
		for _, entry := range entries {
			if entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") && !holdsNoPackage[entry.Name()] {
				folders = append(folders, filepath.Join(top, parent, entry.Name()))
			}
		}
	}
	return folders[:min(len(folders), maxFolders)]
}

var holdsNoPackage = words.NewSet("node_modules vendor venv dist build target docs examples test tests fixtures public static log tmp")

// A folder is one in which commands may run.
type folder struct {
	dir, top string
	// own are the variables of the process, and usual those that the folder's commands see.
	own, usual variables
	has        map[string]bool
}

func (f folder) search() []Found {
	f.usual = f.loadVariables(usualFiles)
	return slices.Concat(f.inVariables(), f.inToolConfigs(), f.inDjangoSettings(), f.inRailsConfig(), f.inComposeFile(), f.inSupabaseConfig())
}

// read returns "" for a file that is not there, or is too large to be a config.
func (f folder) read(name string) string {
	const maxSize = 1 << 20
	if first, _, _ := strings.Cut(name, "/"); !f.has[first] {
		return ""
	}
	if info, err := os.Stat(filepath.Join(f.dir, name)); err != nil || !info.Mode().IsRegular() || info.Size() > maxSize {
		return ""
	}
	text, _ := files.ReadText(filepath.Join(f.dir, name))
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
}

func (f folder) found(address, file string, use Use) Found {
	source, _ := filepath.Rel(f.top, filepath.Join(f.dir, file)) // both are absolute
	return Found{Address: address, Source: filepath.ToSlash(source), Dir: f.dir, Use: use}
}

// schemeOf returns ours for the name of an engine or of its driver, or "".
func schemeOf(name string) string {
	switch name = strings.ToLower(name); {
	case strings.Contains(name, "postg") || strings.Contains(name, "pgvector") || name == "pg" || name == "pgsql":
		return "postgres"
	case strings.Contains(name, "mysql") || strings.Contains(name, "mariadb") || name == "trilogy":
		return "mysql"
	}
	return ""
}

// Normal returns a tool's URL, such as postgresql+psycopg://…, in our form. It returns "" for what is no address of a database.
func Normal(text string) string {
	scheme, rest, isURL := strings.Cut(strings.TrimPrefix(strings.TrimSpace(text), "jdbc:"), "://")
	if !isURL || schemeOf(scheme) == "" || strings.HasPrefix(scheme, "prisma") || strings.ContainsAny(scheme, " =") || strings.Contains(rest, "${") {
		return ""
	}
	address := schemeOf(scheme) + "://" + rest
	if parsed, err := url.Parse(address); err != nil || len(parsed.Path) < 2 {
		return ""
	}
	return address
}

// parts are those of an address, as a config has them apart.
type parts struct{ engine, host, port, user, password, name string }

// address returns "" unless the engine and the name are known.
func (p parts) address() string {
	scheme := cmp.Or(schemeOf(p.engine), map[string]string{"5432": "postgres", "3306": "mysql"}[p.port])
	if scheme == "" || p.name == "" || p.engine != "" && schemeOf(p.engine) == "" {
		return ""
	}
	address, query := url.URL{Scheme: scheme, Host: p.host, Path: "/" + p.name}, url.Values{}
	switch {
	case strings.HasPrefix(p.host, "/") && scheme == "mysql":
		address.Host, query = "", url.Values{"socket": {p.host}}
	case strings.HasPrefix(p.host, "/"):
		address.Host, query = "", url.Values{"host": {p.host}, "port": {cmp.Or(p.port, "5432")}}
	case p.port != "":
		address.Host = net.JoinHostPort(cmp.Or(p.host, "localhost"), p.port)
	}
	if p.password != "" {
		address.User = url.UserPassword(p.user, p.password)
	} else if p.user != "" {
		address.User = url.User(p.user)
	}
	address.RawQuery = query.Encode()
	return address.String()
}
