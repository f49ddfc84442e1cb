// Package demo plays the agents of a short story, in a scratch folder. The
// guards, the hook, the servers and the commands in it are real processes.
//
// story.go has what happens, and the other files have how it is played.
package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// A Demo is one playing of the story.
type Demo struct {
	// Home is its scratch state folder.
	Home *home.Home
	// Asks is set if a person at the terminal decides the held calls.
	Asks bool

	ctx      context.Context
	program  string
	scratch  string
	agent    *mcp.ClientSession
	chapters int
	// err is the first failure. Every step of the story does nothing once it is set.
	err error
}

// New makes the scratch folder. The caller has to close the demo.
func New(ctx context.Context) (*Demo, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "chronoguard-demo")
	if err != nil {
		return nil, err
	}
	h, err := home.Open(filepath.Join(scratch, "state"), "", "")
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(scratch))
	}
	return &Demo{Home: h, ctx: ctx, program: program, scratch: scratch}, nil
}

// Close removes the scratch folder.
func (d *Demo) Close() error {
	d.disconnect()
	d.Home.Close()
	return os.RemoveAll(d.scratch)
}

// command returns a command of chronoguard that sees none of the user's own settings.
func (d *Demo) command(args ...string) *exec.Cmd {
	isSetting := func(entry string) bool { return strings.HasPrefix(entry, "CHRONOGUARD_") }
	cmd := exec.CommandContext(d.ctx, d.program, args...)
	cmd.Dir = d.project()
	cmd.Env = append(slices.DeleteFunc(os.Environ(), isSetting), "CHRONOGUARD_HOME="+d.Home.Dir)
	return cmd
}

// run shows a command as a person would type it, and then its output.
func (d *Demo) run(args ...string) {
	if d.err != nil {
		return
	}
	typed := "chronoguard"
	for _, arg := range args {
		if strings.Contains(arg, " ") {
			arg = rawjson.Quote(arg)
		}
		typed += " " + arg
	}
	show("$ ", typed)
	out, err := d.command(args...).CombinedOutput()
	show("", string(out))
	d.err = err
}

func (d *Demo) chapter(title string) {
	if d.err != nil {
		return
	}
	if d.chapters > 0 {
		fmt.Println()
	}
	d.chapters++
	fmt.Printf("%d. %s\n\n", d.chapters, title)
}

// show prints a text after a label, and lines up its further lines with the first.
func show(label, text string) {
	margin := "\n  " + strings.Repeat(" ", len([]rune(label)))
	fmt.Println("  " + label + strings.ReplaceAll(strings.Trim(text, "\n"), "\n", margin))
}
