package demo

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/chronoguard/chronoguard/examples/server-demo/shop"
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

// throughHook plays one turn with one command. work does what the command says, since not every system has its program.
func (d *Demo) throughHook(command string, work func() error) {
	d.tellHook("PreToolUse", command)
	if d.err != nil {
		return
	}
	show("agent → ", "Bash "+command)
	d.err = work()
	d.tellHook("PostToolUse", command)
	d.tellHook("Stop", "")
}

func (d *Demo) removeThroughHook(folder string) {
	d.throughHook("rm -rf "+folder, func() error { return os.RemoveAll(filepath.Join(d.project(), folder)) })
}

func (d *Demo) projectDatabase() string { return filepath.Join(d.project(), "dev.db") }

func (d *Demo) migrateThroughHook(statement string) {
	d.throughHook("echo '"+statement+"' > 002.sql && sqlite3 dev.db '"+statement+"'", func() error {
		_, err := shop.Query(d.ctx, d.projectDatabase(), statement)
		return cmp.Or(err, os.WriteFile(filepath.Join(d.project(), "002.sql"), []byte(statement+"\n"), 0o644))
	})
}

func (d *Demo) showCustomer() {
	if d.err != nil {
		return
	}
	var columns string
	columns, d.err = shop.Query(d.ctx, d.projectDatabase(), "SELECT group_concat(name, ', ') FROM pragma_table_info('customers')")
	show("customers has: ", columns)
}

func (d *Demo) tellHook(event, command string) {
	if d.err != nil {
		return
	}
	const form = `{"hook_event_name":%s,"session_id":"demo","cwd":%s,"tool_name":"Bash","tool_use_id":"%d","tool_input":{"command":%s}}`
	hook := d.command("hook", "claude-code", "--mode", "auto", "--agent", "coder", "--folder", d.project(), "--hold", "0s", "--notify=false")
	hook.Stdin = strings.NewReader(fmt.Sprintf(form, rawjson.Quote(event), rawjson.Quote(d.project()), d.chapters, rawjson.Quote(command)))
	answer, err := hook.CombinedOutput()
	if err != nil || event == "PreToolUse" && len(answer) > 0 { // a hook that lets a tool run says nothing
		d.err = fmt.Errorf("the hook did not let the command run: %s", answer)
	}
}
