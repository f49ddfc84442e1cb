package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// Codex gives the line to cmd if it finds no PowerShell.
func TestAHooksLineRunsThroughCmd(t *testing.T) {
	c := newWorld(t).installed(claudeHabits, "windows")
	cmd := c.world.program("cmd")
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd /C "` + c.entry.Get("command").Str + `"`}
	cmd.Stdin = strings.NewReader(fmt.Sprintf(c.before, "call", rawjson.Quote(c.dir), "Bash", `{"command":"git push"}`))
	contains(t, string(must(cmd.Output())), `"deny"`)
}

func TestWhatCmdReallyDoesIsUndone(t *testing.T) {
	c := newWorld(t).directly(claudeHabits)
	c.write("my notes.txt", "notes")
	before := fmt.Sprint(treeOf(c.dir))
	const line = `rd /s /q src & md a\b & move "my notes.txt" a & echo x > new.txt`
	equal(t, c.triesCommand("cmd //c '"+line+"'", func() {
		cmd := c.world.program("cmd")
		cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: "cmd /C " + line}
		check(cmd.Run())
	}), "")
	equal(t, c.read("src/a.txt")+c.read("a/my notes.txt"), "notes")
	c.run("undo", "--yes")
	equal(t, fmt.Sprint(treeOf(c.dir)), before)
}
