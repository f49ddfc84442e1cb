// Package e2e tests the built binary through real processes.
package e2e

import (
	"bufio"
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/testenv"
)

var (
	full       = flag.Bool("full", false, "run the property, kill and soak tests at full size")
	buildFlags = []string{"build"}
	binDir     string
	// quickBinary is built without -race in any case.
	binary, quickBinary string
	demoServer          string
	eventually          = testenv.Eventually
)

func TestMain(m *testing.M) {
	if flag.Parse(); testing.Short() {
		fmt.Println("-short leaves out the tests that build and run the binary")
		return
	}
	binDir = must(os.MkdirTemp("", "chronoguard-e2e"))
	binary = filepath.Join(binDir, "chronoguard"+programEnding)
	quickBinary = filepath.Join(binDir, "quick", "chronoguard"+programEnding)
	demoServer = filepath.Join(binDir, "server-demo"+programEnding)
	for _, args := range [][]string{
		append(buildFlags, "-o", binDir, "../cmd/chronoguard"),
		{"build", "-ldflags=-X main.release=v0.0.1", "-o", quickBinary, "../cmd/chronoguard"},
		{"build", "-o", binDir, "./testdata/probe", "./testdata/pauser", "./testdata/puppet", "./testdata/sqliteshell", "../examples/server-demo", "github.com/modelcontextprotocol/go-sdk/conformance/everything-server"},
	} {
		if out, err := exec.Command("go", args...).CombinedOutput(); err != nil {
			log.Fatalf("%v\n%s", err, out)
		}
	}
	status := m.Run()
	check(os.RemoveAll(binDir))
	os.Exit(status)
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func size(quick, whole int) int {
	if *full {
		return whole
	}
	return quick
}

func contains(t testing.TB, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if rest, absent := strings.CutPrefix(want, "!"); strings.Contains(got, rest) == absent {
			t.Fatalf("want %q in:\n%.3000s", want, got)
		}
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got  %v\nwant %v", got, want)
	}
}

// A world is one user's machine: a state folder and a working folder.
type world struct {
	testing.TB
	home, dir string
	env       []string
	// user, if not 0, is whom its processes run as.
	user int
	// isQuick is set if it runs quickBinary.
	isQuick bool
}

func newWorld(t testing.TB) *world {
	if test, ok := t.(*testing.T); ok {
		test.Parallel()
	}
	return anotherWorld(t)
}

// quietWorld is for a test that runs before the parallel ones. The guard gives up a wait for
// an application after a fixed time, which a machine that is busy with other tests can exceed.
func quietWorld(t *testing.T) *world { return anotherWorld(t) }

func anotherWorld(t testing.TB) *world {
	w := &world{TB: t, home: filepath.Join(t.TempDir(), "state"), dir: must(filepath.EvalSymlinks(t.TempDir()))}
	w.env = append(variablesOfHome(w.dir), "PATH="+os.Getenv("PATH"), "CHRONOGUARD_HOME="+w.home, "CHRONOGUARD_NOTIFY=false",
		"GORACE=atexit_sleep_ms=0", "POWERSHELL_TELEMETRY_OPTOUT=1", "POWERSHELL_UPDATECHECK=Off")
	return w
}

// quick is for a test that starts hundreds of processes on paths that other tests take under the race detector, which makes each five times slower.
func (w *world) quick() *world {
	w.isQuick = true
	return w
}

func (w *world) path(name string) string { return filepath.Join(w.dir, name) }

func (w *world) write(name, content string) string {
	check(os.MkdirAll(filepath.Dir(w.path(name)), 0o755))
	check(os.WriteFile(w.path(name), []byte(content), 0o644))
	return w.path(name)
}

// read returns "" for a file that is not there.
func (w *world) read(name string) string {
	content, _ := os.ReadFile(w.path(name))
	return string(content)
}

func (w *world) config(content string) {
	check(os.MkdirAll(w.home, 0o700))
	check(os.WriteFile(filepath.Join(w.home, "config.yaml"), []byte(content), 0o600))
}

func (w *world) auditLog() string {
	return string(must(os.ReadFile(filepath.Join(w.home, "audit.jsonl"))))
}

func (w *world) command(args ...string) *exec.Cmd {
	if w.isQuick {
		return w.program(quickBinary, args...)
	}
	return w.program(binary, args...)
}

func (w *world) program(name string, args ...string) *exec.Cmd {
	if name == "sh" || name == "bash" {
		testenv.NeedsUnix(w, "a POSIX shell")
	}
	cmd := exec.Command(name, args...)
	cmd.Env, cmd.Dir = w.env, w.dir
	if w.user != 0 {
		testenv.RunAs(cmd, w.user)
	}
	return cmd
}

// try runs a command, and returns its stdout and stderr together and its status.
func (w *world) try(stdin string, args ...string) (string, int) {
	w.Helper()
	cmd := w.command(args...)
	cmd.Stdin = strings.NewReader(stdin)
	out, _ := cmd.CombinedOutput()
	contains(w, string(out), "!DATA RACE", "!panic:")
	return string(out), cmd.ProcessState.ExitCode()
}

func (w *world) exits(want int, args ...string) string {
	w.Helper()
	out, status := w.try("", args...)
	if status != want {
		w.Fatalf("%v: status %d, want %d\n%s", args, status, want, out)
	}
	return out
}

func (w *world) run(args ...string) string {
	w.Helper()
	return w.exits(0, args...)
}

func rows(out string) (all []gjson.Result) {
	for line := range strings.Lines(out) {
		if gjson.Valid(line) {
			all = append(all, gjson.Parse(line))
		}
	}
	return all
}

func column(all []gjson.Result, key string) string {
	var values []string
	for _, row := range all {
		values = append(values, row.Get(key).String())
	}
	return strings.Join(values, " ")
}

func (w *world) list(args ...string) []gjson.Result {
	w.Helper()
	return rows(w.run(append(args, "--json")...))
}

// held waits until n calls are held, and returns them.
func (w *world) held(n int) (pending []gjson.Result) {
	w.Helper()
	eventually(w, fmt.Sprint(n, " pending requests"), func() bool { pending = w.list("approvals"); return len(pending) == n })
	return pending
}

func (w *world) heldID() string {
	w.Helper()
	return w.held(1)[0].Get("id").Str
}

// cardOf returns a function that makes a call which has to be held, denies it, and returns its request as JSON.
func (w *world) cardOf(c *client) func(tool, arguments string) string {
	return func(tool, arguments string) string {
		w.Helper()
		id := c.begin(tool, arguments)
		request := w.held(1)[0]
		w.run("deny", request.Get("id").Str)
		c.await(id)
		return request.Raw
	}
}

func (w *world) statuses() string { return column(w.list("saga", "show"), "status") }

// probe returns the arguments of a guard in front of the probe server.
func (w *world) probe(flags string, serverArgs ...string) []string {
	return slices.Concat(strings.Fields(flags), []string{"--", filepath.Join(binDir, "probe"+programEnding), w.path("probe.log")}, serverArgs)
}

// ran lists the tool calls that the probe got, as "name:key".
func (w *world) ran() string {
	var calls []string
	for _, m := range rows(w.read("probe.log")) {
		if m.Get("method").Str == "tools/call" {
			calls = append(calls, strings.TrimSuffix(m.Get("params.name").Str+":"+m.Get("params.arguments.key").String(), ":"))
		}
	}
	return strings.Join(calls, " ")
}

// npm returns the command of a server from testdata/npm.
func npm(t testing.TB, name string) []string {
	t.Helper()
	path := must(filepath.Abs("testdata/npm/node_modules/.bin/" + name))
	if _, err := os.Stat(path); err != nil {
		testenv.Lacks(t, "the npm servers: run `npm ci --ignore-scripts` in e2e/testdata/npm")
	}
	return []string{testenv.Program(t, "node"), path}
}

type buffer struct {
	mu sync.Mutex
	b  bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.b.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.b.String()
}

// A client speaks raw lines to a guard, so that tests can see and send any bytes.
type client struct {
	testing.TB
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stderr buffer
	meta   string // added to the params of each call
	wait   func() int

	mu     sync.Mutex
	nextID int
	lines  []string
	news   chan struct{}
	ended  bool
}

func (w *world) start(args ...string) *client {
	return w.attach(w.command(append([]string{"guard"}, args...)...))
}

func (w *world) attach(cmd *exec.Cmd) *client {
	c := &client{TB: w.TB, cmd: cmd, news: make(chan struct{})}
	c.stdin, cmd.Stderr, cmd.WaitDelay = must(cmd.StdinPipe()), &c.stderr, time.Second
	stdout, read := bufio.NewReader(must(cmd.StdoutPipe())), make(chan struct{})
	check(cmd.Start())
	go func() {
		defer close(read)
		for ended := false; !ended; {
			line, err := stdout.ReadString('\n')
			c.mu.Lock()
			if ended = err != nil; !ended {
				c.lines = append(c.lines, line)
			}
			close(c.news)
			c.ended, c.news = ended, make(chan struct{})
			c.mu.Unlock()
		}
	}()
	c.wait = sync.OnceValue(func() int { <-read; _ = cmd.Wait(); return cmd.ProcessState.ExitCode() })
	w.Cleanup(func() {
		_ = cmd.Process.Kill()
		c.wait()
		if out := c.stderr.String(); strings.Contains(out, "DATA RACE") || strings.Contains(out, "panic:") {
			w.Errorf("the guard's stderr:\n%s", out)
		} else if w.Failed() {
			w.Logf("the guard's stderr ends:\n%s", out[max(0, len(out)-800):])
		}
	})
	return c
}

// guard starts a guard and makes the handshake.
func (w *world) guard(args ...string) *client { return w.start(args...).hello("2025-11-25", "{}") }

func (c *client) hello(version, capabilities string) *client {
	c.Helper()
	c.await(c.request("initialize", `{"protocolVersion":"`+version+`","capabilities":`+capabilities+`,"clientInfo":{"name":"test","version":"1"}}`))
	c.send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return c
}

// modern makes the client one of 2026-07-28, which has no handshake.
func (c *client) modern(capabilities string) *client {
	c.meta = `,"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":` + capabilities + `}`
	return c
}

// A guard that has gone shows in the answer that does not come.
func (c *client) send(line string) { _, _ = io.WriteString(c.stdin, line+"\n") }

func (c *client) request(method, params string) string {
	c.mu.Lock()
	c.nextID++
	id := fmt.Sprint(c.nextID)
	c.mu.Unlock()
	c.send(`{"jsonrpc":"2.0","id":` + id + `,"method":"` + method + `","params":` + params + `}`)
	return id
}

// begin sends a call. more is further members of its params.
func (c *client) begin(tool, arguments string, more ...string) string {
	return c.request("tools/call", `{"name":"`+tool+`","arguments":`+cmp.Or(arguments, "{}")+c.meta+strings.Join(more, "")+`}`)
}

func (c *client) call(tool, arguments string, more ...string) reply {
	c.Helper()
	return c.await(c.begin(tool, arguments, more...))
}

func (c *client) cancel(id string) {
	c.send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":` + id + `}}`)
}

type reply struct{ gjson.Result }

func (r reply) text() string {
	return strings.TrimSpace(column(r.Get("result.content").Array(), "text") + r.Get("error.message").Str)
}

func (r reply) failed() bool { return r.Get("result.isError").Bool() || r.Get("error").Exists() }

// next takes the first line that matches, or returns an empty reply if the guard ends first.
func (c *client) next(matches func(gjson.Result) bool) reply {
	for limit := time.After(testenv.Patience); ; {
		c.mu.Lock()
		news, ended, line := c.news, c.ended, ""
		if i := slices.IndexFunc(c.lines, func(line string) bool { return matches(gjson.Parse(line)) }); i >= 0 {
			line = c.lines[i]
			c.lines = slices.Delete(c.lines, i, i+1)
		}
		c.mu.Unlock()
		if line != "" || ended {
			return reply{gjson.Parse(line)}
		}
		select {
		case <-news:
		case <-limit:
			return reply{}
		}
	}
}

func answers(id string) func(gjson.Result) bool {
	return func(m gjson.Result) bool { return m.Get("id").Raw == id && !m.Get("method").Exists() }
}

func (c *client) await(id string) reply {
	c.Helper()
	r := c.next(answers(id))
	if !r.Exists() {
		c.Fatalf("no answer to %s", id)
	}
	return r
}

func (c *client) receive(method string) reply {
	c.Helper()
	r := c.next(func(m gjson.Result) bool { return m.Get("method").Str == method })
	if !r.Exists() {
		c.Fatalf("no %s came", method)
	}
	return r
}

func (c *client) succeeds(tool, arguments string) reply {
	c.Helper()
	r := c.call(tool, arguments)
	if r.failed() {
		c.Fatalf("%s %s: %s", tool, arguments, r.Raw)
	}
	return r
}

// close ends the guard's input, and returns its exit status.
func (c *client) close() int {
	_ = c.stdin.Close()
	return c.wait()
}

func (c *client) kill() {
	_ = c.cmd.Process.Kill()
	c.wait()
}

func sendSignal(t testing.TB, to *os.Process, signal os.Signal) {
	t.Helper()
	if signal != os.Kill {
		testenv.NeedsUnix(t, "signals")
	}
	check(to.Signal(signal))
}
