package standin

import (
	"fmt"
	"net/url"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/chronoguard/chronoguard/internal/sys/watch"
)

// This file says what an address is usually for.

var databasePorts = map[uint16]string{
	5432: "PostgreSQL", 6432: "PostgreSQL", 3306: "MySQL", 33060: "MySQL", 27017: "MongoDB", 6379: "Redis", 1433: "SQL Server", 1521: "Oracle",
	9042: "Cassandra", 26257: "CockroachDB", 9200: "Elasticsearch",
}

// DatabaseAt names the kind of database that usually has an address, or returns "".
func DatabaseAt(a watch.Address) string {
	switch name := path.Base(a.Path); {
	case a.Path == "":
		return databasePorts[a.Port.Port()]
	case strings.HasPrefix(name, ".s.PGSQL."):
		return "PostgreSQL"
	case strings.HasPrefix(name, "mysql") || strings.HasPrefix(name, "mariadb"):
		return "MySQL"
	case strings.HasPrefix(name, "mongodb-"):
		return "MongoDB"
	case strings.HasPrefix(name, "redis"):
		return "Redis"
	}
	return ""
}

// harmlessSockets has parts of the paths of those that only look names up, take log lines, sign, draw or list files.
const harmlessSockets = "/nscd/ /systemd/resolve/ /systemd/userdb/ /systemd/journal/ /dev/log /sss/ /avahi-daemon/ S.gpg-agent S.keyboxd " +
	"/.X11-unix/ /wayland- /pulse/ fsmonitor /watchman credential/socket"

// isHarmless reports whether a connection can change neither a file nor a database here.
func isHarmless(a watch.Address) bool {
	if a.Path != "" {
		isPart := func(part string) bool { return strings.Contains(a.Path, part) }
		return a.Path == os.Getenv("SSH_AUTH_SOCK") || slices.ContainsFunc(strings.Fields(harmlessSockets), isPart)
	}
	port := a.Port.Port()
	isLookup := port == 53 || port == 0 || port == 9 // resolvers try the last two to find a route
	return isLookup || isProxy(port) || !a.IsLocal() && (port == 80 || port == 443 || port == 22)
}

func isProxy(port uint16) bool {
	return slices.ContainsFunc([]string{"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"}, func(variable string) bool {
		proxy, err := url.Parse(os.Getenv(variable))
		return err == nil && proxy.Port() == strconv.Itoa(int(port))
	})
}

// PlaceOf names an address so that all the local ones of a port are equal.
func PlaceOf(a watch.Address) string {
	if a.Path == "" && a.IsLocal() {
		return fmt.Sprint("localhost:", a.Port.Port())
	}
	return a.String()
}
