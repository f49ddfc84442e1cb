package testenv

import (
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	_ "github.com/go-sql-driver/mysql" // registers itself
)

// MySQL is a MySQL or MariaDB server of a test's own. Its account root has no password.
type MySQL struct {
	Port int
	// Client and Dumper are the paths of its own programs.
	Client, Dumper string
}

// StartMariaDB makes and starts an empty server of the version that is installed.
func StartMariaDB(t testing.TB) *MySQL {
	t.Helper()
	server, installer := Program(t, "mariadbd", "/usr/sbin"), Program(t, "mariadb-install-db")
	m := &MySQL{Client: Program(t, "mariadb"), Dumper: Program(t, "mariadb-dump")}
	m.start(t, []string{installer, "--no-defaults", "--auth-root-authentication-method=normal", "--skip-test-db", "--skip-name-resolve"}, []string{server, "--no-defaults"})
	return m
}

// StartMySQL makes and starts an empty server of the version that .ci/run installs.
func StartMySQL(t testing.TB) *MySQL {
	t.Helper()
	_, thisFile, _, _ := runtime.Caller(0)
	bin := filepath.Join(filepath.Dir(thisFile), "../../.ci/tools/mysql/bin")
	if _, err := os.Stat(filepath.Join(bin, "mysqld")); err != nil {
		Lacks(t, "MySQL")
	}
	m := &MySQL{Client: filepath.Join(bin, "mysql"), Dumper: filepath.Join(bin, "mysqldump")}
	server := []string{filepath.Join(bin, "mysqld"), "--no-defaults"}
	m.start(t, append(server, "--initialize-insecure"), append(server, "--mysqlx=OFF", "--performance-schema=OFF", "--log-bin-trust-function-creators", "--sync-binlog=0"))
	return m
}

func (m *MySQL) start(t testing.TB, install, serve []string) {
	t.Helper()
	if testing.Short() {
		t.Skip("-short starts no database server")
	}
	dir, err := os.MkdirTemp("", "chronoguard-my") // the path of a socket has to be short
	fatalIf(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	// Servers that share a folder for temporary files remove each other's.
	common := []string{"--datadir=" + dir + "/data", "--tmpdir=" + dir, "--innodb-flush-log-at-trx-commit=0", "--innodb-doublewrite=0"}
	if os.Getuid() == 0 {
		common = append(common, "--user=root")
	}
	if out, err := exec.Command(install[0], append(install[1:], common...)...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", install[0], err, out)
	}
	m.Port = Port(t)
	cmd := exec.Command(serve[0], append(serve[1:], common...)...)
	cmd.Args = append(cmd.Args, "--bind-address=127.0.0.1", fmt.Sprint("--port=", m.Port), "--socket="+dir+"/socket")
	Daemon(t, m.Port, cmd)
	t.Cleanup(func() { _ = cmd.Process.Kill() }) // it takes no interrupt
	Eventually(t, "the server to accept connections", func() bool { return m.AsRoot("SELECT 1") == nil })
}

// AsRoot runs statements over a connection that ends with them.
func (m *MySQL) AsRoot(statements string) error {
	db, err := sql.Open("mysql", fmt.Sprintf("root@tcp(127.0.0.1:%d)/?multiStatements=true", m.Port))
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	_, err = db.Exec(statements)
	return err
}
