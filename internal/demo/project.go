package demo

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// This file plays a coding agent's client, which runs the hook around each of its own tools.

func (d *Demo) project() string { return filepath.Join(d.scratch, "project") }

func (d *Demo) createProject() {
	d.err = cmp.Or(d.err, os.MkdirAll(filepath.Join(d.project(), "src"), 0o755))
	for name, text := range map[string]string{"README.md": "# Shop\n", "src/cart.py": "items = []\n", "src/checkout.py": "VAT = 0.2\n"} {
		d.err = cmp.Or(d.err, os.WriteFile(filepath.Join(d.project(), name), []byte(text), 0o644))
	}
}

func (d *Demo) showProject() {
	if d.err != nil {
		return
	}
	var names []string
	d.err = fs.WalkDir(os.DirFS(d.project()), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	})
	show("the project has: ", strings.Join(names, ", "))
}

func (d *Demo) removeThroughHook(folder string) {
	command := "rm -rf " + folder
	d.tellHook("PreToolUse", command)
	if d.err != nil {
		return
	}
	show("agent → ", "Bash "+command)
	d.err = os.RemoveAll(filepath.Join(d.project(), folder)) // Windows has no rm
	d.tellHook("PostToolUse", command)
	d.tellHook("Stop", "")
}

func (d *Demo) tellHook(event, command string) {
	if d.err != nil {
		return
	}
	const form = `{"hook_event_name":%s,"session_id":"demo","cwd":%s,"tool_name":"Bash","tool_use_id":"1","tool_input":{"command":%s}}`
	hook := d.command("hook", "claude-code", "--mode", "auto", "--agent", "coder", "--folder", d.project(), "--hold", "0s", "--notify=false")
	hook.Stdin = strings.NewReader(fmt.Sprintf(form, rawjson.Quote(event), rawjson.Quote(d.project()), rawjson.Quote(command)))
	answer, err := hook.CombinedOutput()
	if err != nil || len(answer) > 0 { // a hook that lets a tool run says nothing
		d.err = fmt.Errorf("the hook did not let the command run: %s", answer)
	}
}
