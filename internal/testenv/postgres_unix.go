//go:build unix

package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
)

// Postgres is a database server of a test's own.
type Postgres struct {
	URL   string
	Start func()
	Stop  func()
}

// StartPostgres makes and starts an empty cluster.
func StartPostgres(t testing.TB) *Postgres {
	t.Helper()
	bin := filepath.Dir(Program(t, "initdb", "/usr/lib/postgresql/*/bin"))
	dir, err := os.MkdirTemp("", "chronoguard-pg") // another account cannot enter t.TempDir
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(bin, name), append([]string{"-D", dir}, args...)...)
		if cmd.Dir = dir; os.Getuid() == 0 { // PostgreSQL will not run as root
			const nobody = 65534
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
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
	p := &Postgres{URL: fmt.Sprintf("postgres://team:hunter2secret@127.0.0.1:%d/postgres?sslmode=disable", port)}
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
