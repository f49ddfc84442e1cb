//go:build unix

package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/chronoguard/chronoguard/internal/testenv"
)

// Each command has to print the same and to end the same way under the watcher as without it.
func TestAWatchedShellBehavesAsAnyOther(t *testing.T) {
	a := newWorld(t).quick().agent("--mode log").watched()
	a.env = append(a.env, "BASH_FUNC_greet%%=() { echo hello; }", "odd.name=kept")
	a.write(".claude/settings.json", "{}")
	startUp := filepath.Join(filepath.Dir(a.standIn), "start-up")
	for _, command := range []string{
		"echo out; echo error >&2; exit 42",
		"kill -TERM $$", "kill -KILL $$",
		"cat; echo $0 $# $SHLVL; greet; env | grep odd; ls /proc/$$/fd; umask; ulimit -n; grep Sig[BI] /proc/self/status",
		"echo extra >&3; echo again > /dev/stdout",
		"mkdir -p a/b && cd a/b && pwd; mkdir ../b; rm missing; rmdir ..; ln -s loop loop; echo > loop; rm loop",
		"echo 1 > kept; echo 2 > new; mv -n new kept; stat -c %h kept; mkdir -p .claude; chmod -R u+w .",
		"echo 1 > f; ln f g; mv f h; stat -c %h h; rm g h",
		"(sleep 0.1; echo late > f; cat f) & wait",
		"pgrep -fc 'only [i]n this line' # only in this line",
	} {
		outcome := func(shell *exec.Cmd) string {
			out := must(os.CreateTemp(t.TempDir(), "out"))
			shell.Stdin, shell.Stdout, shell.Stderr, shell.ExtraFiles = strings.NewReader("input\n"), out, out, []*os.File{out}
			err := shell.Run()
			return fmt.Sprint(err, regexp.MustCompile(`\S*/bash`).ReplaceAllString(string(must(os.ReadFile(out.Name()))), "bash"))
		}
		command = "touch seen; " + command
		direct := outcome(a.commandIn(must(exec.LookPath("bash")), command))
		byStartUp := a.commandIn(must(exec.LookPath("bash")), command)
		byStartUp.Env = append(byStartUp.Env, "BASH_ENV="+startUp)
		for _, shell := range []*exec.Cmd{a.shellFor(command), byStartUp} {
			check(os.Remove(a.path("seen")))
			call := a.begin(a.shellCall(command))
			equal(t, outcome(shell), direct)
			equal(t, len(must(filepath.Glob(a.home+"/watch/*/started"))), 1)
			a.end(call)
			a.prompt("next") // which ends the step of a command in the background
		}
	}
}

func TestSignalsAndKeysReachAWatchedShell(t *testing.T) {
	a := newWorld(t).agent("--mode log").watched()
	const waits = "trap 'echo caught; exit 5' TERM INT; touch f; echo $$; while :; do sleep 0.02; done"
	a.begin(a.shellCall(waits))

	shell, out := a.startInShell(waits)
	sendSignal(t, shell.Process, syscall.SIGTERM)
	contains(t, fmt.Sprint(shell.Wait(), out), "exit status 5", "caught")

	shell, out = a.startInShell(waits)
	check(shell.Process.Kill())
	_ = shell.Wait() // which returns only once the real shell has closed its output
	contains(t, out.String(), "!caught")

	const reads = "touch f; [ -t 0 ] && echo ready; read line < /dev/tty; echo got $line; " + waits
	a.begin(a.shellCall(reads))
	shell, out = a.shellFor(reads), &buffer{}
	terminal := must(pty.Start(shell))
	defer func() { _ = terminal.Close() }()
	go func() { _, _ = io.Copy(out, terminal) }()
	must(terminal.WriteString("this\n"))
	testenv.Eventually(t, "the shell has read a line", func() bool { return regexp.MustCompile(`(?s)ready.*got this.*\d+\r\n`).MatchString(out.String()) })
	must(terminal.WriteString("\x03"))
	contains(t, fmt.Sprint(shell.Wait()), "exit status 5")
}

func TestInstallAndUninstallOfTheWatcherLeaveEachByte(t *testing.T) {
	for _, c := range []struct{ client, file, text string }{
		{"claude-code", ".claude/settings.json", "\ufeff{\r\n  \"env\": {\"A\": \"1\"}\r\n}\r\n"},
		{"claude-code", ".claude/settings.json", ""},
		{"codex", ".codex/config.toml", "model = \"m\""},
		{"codex", ".codex/config.toml", "[shell_environment_policy]\r\nset = { A = \"1\" }\r\n"},
		{"codex", ".codex/config.toml", "[shell_environment_policy]\nset.A = \"1\" # mine\n\n[other]\n"},
		{"gemini", ".gemini/.env", "KEY=1"},
		{"gemini", ".gemini/.env", ""},
		{"opencode", ".config/opencode/plugins/chronoguard.js", ""},
	} {
		t.Run(c.client, func(t *testing.T) {
			w := newWorld(t).quick()
			anotherWorld(t).quick().agent("").watched() // which skips the test where there is no watcher
			if c.text != "" {
				w.write(c.file, c.text)
			}
			w.run("install", c.client, "--hooks", "--watch")
			installed := w.read(c.file)
			contains(t, installed, w.home+"/shell/")
			w.run("install", c.client, "--hooks", "--watch")
			w.run("install", c.client, "--hooks")
			equal(t, w.read(c.file), installed)
			said, _ := w.try("", "doctor")
			contains(t, said, "the watcher sees what its commands write")
			w.run("uninstall", c.client)
			equal(t, w.read(c.file), c.text)
		})
	}
}

func TestStatusSaysWhyCommandsAreNotWatched(t *testing.T) {
	a := newWorld(t).agent("").watched()
	contains(t, a.run("status"), "its commands are watched")
	a.run("install", "gemini", "--hooks", "--watch")
	a.write(".env", "A=1")
	contains(t, strings.Join(strings.Fields(a.run("status")), " "), "gemini: its commands are not watched: it reads ~/project/.env")

	a.write("../.codex/config.toml", "[shell_environment_policy.set]\nBASH_ENV = \"mine\"\n")
	contains(t, a.exits(1, "install", "codex", "--hooks", "--watch"), "it sets BASH_ENV already")
	contains(t, a.exits(2, "install", "cursor", "--hooks", "--watch"), "cannot be watched")
}

func TestRealBuildsGiveTheSameWatchedAndDirect(t *testing.T) {
	for program, script := range map[string]string{
		"make": `printf 'all: out/b\nout/b: a\n\tmkdir -p out; sort a > $@.tmp; mv $@.tmp $@\nclean:\n\trm -r out\n' > Makefile; seq 9 > a; make -j2; make clean; make`,
		"go": `export GOFLAGS=-buildvcs=false; go mod init m; printf 'package m\nimport ("os"; "testing")\nfunc TestM(t *testing.T) { t.Log(os.WriteFile("made", nil, 0o600)) }\n' > m_test.go
			go test -count=1 -vet=off . | cut -f1,2`,
		"python3": `printf 'import mmap, shutil, sqlite3, unittest\nclass T(unittest.TestCase):\n def test(s):\n  sqlite3.connect("d.db").execute("create table t (v)")\n` +
			`  shutil.copy2("d.db", "e"); f = open("e", "r+b"); mmap.mmap(f.fileno(), 0)[0] = 1\n' > test_m.py; python3 -B -m unittest 2>&1 | tail -1`,
		"npm": `mkdir dep; echo '{"name":"dep","version":"1.0.0"}' > dep/package.json; echo 'module.exports = 1' > dep/index.js
			echo '{"name":"m","scripts":{"test":"node -p \"require(\u0027dep\u0027)\""}}' > package.json
			export npm_config_update_notifier=false; npm install --offline --no-audit --silent --install-links ./dep; npm test --silent; rm node_modules/.package-lock.json`,
	} {
		t.Run(program, func(t *testing.T) {
			testenv.Program(t, program)
			watched, direct := newWorld(t).quick().agent(unasked).watched(), anotherWorld(t).agent("")
			cache := "GOCACHE=" + strings.TrimSpace(string(must(exec.Command("go", "env", "GOCACHE").Output())))
			watched.env, direct.env = append(watched.env, cache), append(direct.env, cache)
			script = "set -e; " + script + "; echo all went well"
			said := watched.runsScript(script)
			contains(t, said, "all went well")
			equal(t, said, direct.runsScriptUnseen(script))
			sameSnapshot(t, watched.tree(), direct.tree())
			watched.run("undo", "--yes")
			equal(t, watched.sh("ls -A"), "")
		})
	}
}

func (a *agent) runsScriptUnseen(text string) string { return a.sh(a.jobWith(text)) }

func TestACommandThatNamesASetuidProgramRunsUnwatched(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can make a setuid program for another user")
	}
	a := newWorld(t).asOrdinaryUser().agent("--mode log").watched()
	raised := a.path("../raised-id")
	check(exec.Command("install", "-m", "4755", must(exec.LookPath("id")), raised).Run())
	command := raised + " -u > who"
	a.bash(command)
	equal(t, a.read("who"), a.sh(raised+" -u"))
	contains(t, a.run("undo", "--yes"), "not watched")
}
