package database

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/chronoguard/chronoguard/internal/sys/watch"
)

// IsAt reports whether a connection goes to the server of a PostgreSQL or MySQL address. Which of its databases it is for does not show.
func IsAt(ctx context.Context, address string, to watch.Address) bool {
	parsed, err := url.Parse(address)
	if err != nil || IsLocal(address) != to.IsLocal() {
		return false
	}
	isPostgres := strings.HasPrefix(parsed.Scheme, "postgres")
	port := cmp.Or(parsed.Query().Get("port"), parsed.Port(), "3306")
	if isPostgres {
		port = cmp.Or(parsed.Query().Get("port"), parsed.Port(), os.Getenv("PGPORT"), "5432")
	}
	switch name := path.Base(to.Path); {
	case to.Path != "" && isPostgres:
		return name == ".s.PGSQL."+port
	case to.Path != "":
		return strings.HasPrefix(name, "mysql") || strings.HasPrefix(name, "mariadb")
	case strconv.Itoa(int(to.Port.Port())) != port:
		return false
	case to.IsLocal():
		return true
	}
	hosts, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", hostOf(parsed)) // then it is taken for another
	return slices.ContainsFunc(hosts, func(host netip.Addr) bool { return host.Unmap() == to.Port.Addr() })
}
