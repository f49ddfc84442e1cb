package e2e

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/chronoguard/chronoguard/internal/testenv"
	"github.com/creack/pty"
)

// A screen is a terminal that answers no query.
type screen struct {
	testing.TB
	buffer
	keys *os.File
}

// terminal makes a pty the controlling terminal of cmd, which has to be started next.
func (w *world) terminal(cmd *exec.Cmd) (*screen, *os.File) {
	testenv.NeedsUnix(w, "a pseudo-terminal")
	keys, tty, err := pty.Open()
	check(err)
	check(pty.Setsize(tty, &pty.Winsize{Rows: 40, Cols: 120}))
	s := &screen{TB: w.TB, keys: keys}
	cmd.Env, cmd.ExtraFiles = append(cmd.Env, "TERM=xterm-256color"), []*os.File{tty}
	giveTerminal(cmd)
	go func() { _, _ = io.Copy(&s.buffer, keys) }()
	w.Cleanup(func() { _, _ = keys.Close(), tty.Close() })
	return s, tty
}

func (s *screen) shows(text string) {
	s.Helper()
	eventually(s, "the screen to show "+text, func() bool { return strings.Contains(s.String(), text) })
}

func (w *world) onScreen(args ...string) (*screen, *exec.Cmd) {
	cmd := w.command(args...)
	s, tty := w.terminal(cmd)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
	check(cmd.Start())
	w.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	return s, cmd
}

func TestInbox(t *testing.T) {
	w := newWorld(t)
	contains(t, w.exits(2, "approve"), "needs a terminal")
	inbox, _ := w.onScreen("approve")
	inbox.shows("Nothing is waiting")
	c := w.guard(w.probe("--on-no-tty deny")...)
	for _, step := range [][3]string{{"first", "\r", "denied"}, {"second", "y", "ok"}, {"third", "a", "ok"}} {
		id := c.begin("put", `{"key":"`+step[0]+`"}`)
		inbox.shows(step[0])
		c.succeeds("echo", `{"sleep":800}`) // keys do not count on a card that has only just appeared
		must(inbox.keys.WriteString(step[1]))
		contains(t, c.await(id).text(), step[2])
	}
	inbox.shows("is allowed until")
	c.put("granted")
}

func TestNothingQueriesTheTerminalAtStart(t *testing.T) {
	w := newWorld(t)
	s, cmd := w.onScreen("guard", "--", "sh", "-c", `echo "CI is <$CI>" >/dev/tty`)
	check(cmd.Wait())
	s.shows("CI is <>")
	contains(t, s.String(), "!\x1b")
}

func TestPromptOnTheGuardsOwnTerminal(t *testing.T) {
	w := newWorld(t)
	cmd := w.command(append([]string{"guard"}, w.probe("--approve-via tty")...)...)
	s, _ := w.terminal(cmd)
	c := w.attach(cmd).hello("2025-11-25", "{}")
	id := c.begin("put", `{"key":"a"}`)
	s.shows("Run put on probe?")
	contains(t, w.exits(1, "approve", w.heldID(), "--yes"), "only through: tty")
	must(s.keys.WriteString("y"))
	equal(t, c.await(id).text(), "ok")
	c.close()
	equal(t, len(c.lines), 0)
}
