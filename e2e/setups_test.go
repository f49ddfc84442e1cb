package e2e

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"github.com/chronoguard/chronoguard/e2e/oracle"
	"github.com/chronoguard/chronoguard/internal/testenv"
)

// This file has the set-ups that people really have, beyond a plain folder that root owns.

// asOrdinaryUser takes root's rights away from a world that has no files yet.
func (w *world) asOrdinaryUser() *world {
	if os.Geteuid() != 0 {
		w.Cleanup(func() { _ = exec.Command("chmod", "-R", "u+rwx", w.dir).Run() }) // or the folder cannot be removed
		return w
	}
	const nobody = 65534
	w.user = nobody
	for _, folder := range []string{binDir, filepath.Dir(w.dir)} {
		check(os.Chmod(folder, 0o755))
	}
	for _, folder := range []string{w.dir, filepath.Dir(w.home)} {
		check(os.Chown(folder, nobody, nobody))
	}
	return w
}

var buildCaseless = sync.OnceValue(func() error {
	return exec.Command("go", "build", "-o", binDir, "../internal/testenv/caseless").Run()
})

// ignoringCase puts a world that has no files yet on a file system that ignores letter case and Unicode form.
func (w *world) ignoringCase() *world {
	if runtime.GOOS == "darwin" {
		return w
	}
	check(buildCaseless())
	cmd := exec.Command(filepath.Join(binDir, "caseless"), w.TempDir(), w.dir)
	input, output := must(cmd.StdinPipe()), must(cmd.StdoutPipe())
	check(cmd.Start())
	w.Cleanup(func() { _, _ = input.Close(), cmd.Wait() })
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		testenv.Lacks(w, "the right to mount a FUSE file system")
	}
	return w
}

// withReftable gives a world a git that keeps refs in a reftable, as those since 2.45 can.
func (w *world) withReftable() *world {
	for _, git := range []string{testenv.Program(w, "git"), must(filepath.Abs("../.ci/tools/git/bin/git"))} {
		if exec.Command(git, "init", "--ref-format=reftable", w.TempDir()).Run() == nil {
			w.env = append(w.env, "PATH="+filepath.Dir(git)+":"+os.Getenv("PATH"), "GIT_DEFAULT_REF_FORMAT=reftable")
			return w
		}
	}
	testenv.Lacks(w, "git 2.45 or newer")
	return w
}

// oracle returns a function that reads the project and all that lies beside it.
func (a *agent) oracle() func() oracle.State {
	testenv.Program(a, "git")
	reader := oracle.Reader{Top: filepath.Dir(a.dir), Git: strings.TrimSpace(a.sh("command -v git"))}
	return func() oracle.State { return must(reader.Read()) }
}

// An application keeps a SQLite database open.
type application struct {
	input  io.WriteCloser
	output *bufio.Reader
	end    func()
}

func (w *world) openDatabase(name string) *application {
	cmd := w.program(testenv.Program(w, "sqlite3"), "-batch", name)
	app := &application{input: must(cmd.StdinPipe()), output: bufio.NewReader(must(cmd.StdoutPipe()))}
	cmd.Stderr = cmd.Stdout
	check(cmd.Start())
	app.end = sync.OnceFunc(func() { _, _ = app.input.Close(), cmd.Wait() })
	w.Cleanup(app.end)
	return app
}

// ask runs statements, and returns what they print.
func (app *application) ask(statements string) string {
	const end = "that is all\n"
	must(io.WriteString(app.input, statements+";\n.print "+end))
	var answer strings.Builder
	for line := ""; line != end; line = must(app.output.ReadString('\n')) {
		answer.WriteString(line)
	}
	return strings.TrimSpace(answer.String())
}
