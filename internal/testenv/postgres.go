package testenv

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/jackc/pgx/v5"
)

// Postgres is a database server of a test's own.
type Postgres struct {
	URL string
	// Bin is the folder of its programs.
	Bin   string
	Start func()
	Stop  func()
}

// StartPostgres makes and starts an empty cluster of the version that is installed.
func StartPostgres(t testing.TB) *Postgres {
	t.Helper()
	initdb, err := filepath.EvalSymlinks(Program(t, "initdb", "/usr/lib/postgresql/*/bin"))
	fatalIf(t, err)
	return startPostgresFrom(t, filepath.Dir(initdb))
}

// The versions of PostgreSQL between which SQL can be undone. .ci/run installs both.
const (
	OldestPostgres = 13
	NewestPostgres = 18
)

// StartPostgresVersion is StartPostgres for one major version.
func StartPostgresVersion(t testing.TB, major int) *Postgres {
	t.Helper()
	_, thisFile, _, _ := runtime.Caller(0)
	for _, bin := range []string{fmt.Sprintf("%s/../../.ci/tools/postgres%d/bin", filepath.Dir(thisFile), major), fmt.Sprintf("/usr/lib/postgresql/%d/bin", major)} {
		if _, err := os.Stat(filepath.Join(bin, "initdb")); err == nil {
			return startPostgresFrom(t, bin)
		}
	}
	Lacks(t, fmt.Sprint("PostgreSQL ", major))
	return nil
}

func startPostgresFrom(t testing.TB, bin string) *Postgres {
	t.Helper()
	NeedsUnix(t, "a server that a signal stops")
	if testing.Short() {
		t.Skip("-short starts no database server")
	}
	dir, err := os.MkdirTemp("", "chronoguard-pg") // another account cannot enter t.TempDir
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(bin, name), append([]string{"-D", dir}, args...)...)
		if cmd.Dir = dir; os.Getuid() == 0 { // PostgreSQL will not run as root
			const nobody = 65534
			RunAs(cmd, nobody)
			if err := os.Chown(dir, nobody, nobody); err != nil {
				t.Fatal(err)
			}
		}
		return cmd
	}
	if out, err := command("initdb", "--auth=trust", "--username=team", "--no-sync", "--encoding=UTF8", "--locale=C").CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	port := Port(t)
	p := &Postgres{Bin: bin, URL: fmt.Sprintf("postgres://team:hunter2secret@127.0.0.1:%d/postgres?sslmode=disable", port)}
	p.Start = func() {
		p.Stop = Daemon(t, port, command("postgres", "-h", "127.0.0.1", "-p", fmt.Sprint(port), "-k", "", "-N", "200"))
		Eventually(t, "PostgreSQL to accept connections", func() bool {
			conn, err := pgx.Connect(t.Context(), p.URL)
			return err == nil && conn.Close(t.Context()) == nil
		})
	}
	p.Start()
	return p
}

// A Pool is how PgBouncer shares connections: its mode, and how many it has.
type Pool struct {
	Mode string
	Size int
}

// The pools of PgBouncer's usual size.
var (
	SessionPool     = Pool{"session", 20}
	TransactionPool = Pool{"transaction", 20}
)

// StartPgBouncer starts a pooler, and returns the database's URL by way of it.
func StartPgBouncer(t testing.TB, databaseURL string, pool Pool) string {
	t.Helper()
	program := Program(t, "pgbouncer", "/usr/sbin")
	address, err := url.Parse(databaseURL)
	fatalIf(t, err)
	port := Port(t)
	settings := filepath.Join(t.TempDir(), "pgbouncer.ini")
	fatalIf(t, os.WriteFile(settings, fmt.Appendf(nil, `[databases]
* = host=127.0.0.1 port=%s user=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = any
pool_mode = %s
default_pool_size = %d
`, address.Port(), address.User.Username(), port, pool.Mode, pool.Size), 0o600))
	cmd := exec.Command(program, settings)
	if os.Getuid() == 0 { // it will not run as root either
		cmd.Args = append(cmd.Args, "--user=nobody")
	}
	Daemon(t, port, cmd)
	t.Cleanup(func() { _ = cmd.Process.Kill() }) // asked to stop, it would wait for its clients
	address.Host = fmt.Sprint("127.0.0.1:", port)
	return address.String()
}
