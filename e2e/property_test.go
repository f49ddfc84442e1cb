package e2e

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// A model drives one real server with random writes, and sees its data from outside.
type model interface {
	reset(r *rand.Rand)
	// write returns a tool and its arguments.
	write(r *rand.Rand) (string, any)
	// meddle changes the data as a person would, and returns the key that it changed.
	meddle(r *rand.Rand) string
	snapshot() map[string]string
	// touches reports whether a step with these arguments could have changed key.
	touches(arguments gjson.Result, key string) bool
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// checkUndo holds the product's promise: after an undo, whatever is not as it
// was is named in the report, and nothing that a person wrote since is lost.
func checkUndo(t *testing.T, w *world, c *client, m model, sequences int) {
	counts := map[string]int{}
	for seed := range uint64(sequences) {
		r := rand.New(rand.NewPCG(seed, 0))
		m.reset(r)
		original, story := m.snapshot(), ""
		for range 1 + r.IntN(4) {
			var parallel []string
			for range 1 + r.IntN(3) {
				tool, arguments := m.write(r)
				story += fmt.Sprintf("%s %s\n", tool, must(json.Marshal(arguments)))
				parallel = append(parallel, c.begin(tool, string(must(json.Marshal(arguments)))))
			}
			for _, id := range parallel {
				c.await(id)
			}
		}
		meddled := ""
		if r.IntN(3) == 0 {
			meddled = m.meddle(r)
		}
		out, status := w.try("", "undo", "--yes", "--json")
		report, now := rows(out), m.snapshot()
		counts["sequences"]++
		left := slices.DeleteFunc(slices.Clone(report), func(step gjson.Result) bool {
			counts[step.Get("status").Str]++
			return step.Get("status").Str == "compensated" || step.Get("status").Str == "failed"
		})
		fail := func(format string, args ...any) {
			t.Fatalf("seed %d: %s\n%smeddled: %q\n%s\nwas %q\nnow %q", seed, fmt.Sprintf(format, args...), story, meddled, out, original, now)
		}
		if len(report) == 0 || (status == 0) != (len(left) == 0) {
			fail("exit status %d", status)
		}
		if meddled != "" && !slices.ContainsFunc(slices.Collect(maps.Values(now)), func(v string) bool { return strings.Contains(v, "by a person") }) {
			fail("a person's change was lost")
		}
		for _, key := range slices.Concat(slices.Collect(maps.Keys(original)), slices.Collect(maps.Keys(now))) {
			named := slices.ContainsFunc(left, func(step gjson.Result) bool { return m.touches(step.Get("arguments"), key) })
			if original[key] != now[key] && key != meddled && !named {
				fail("%s differs, and no step that is left explains it", key)
			}
		}
		w.try("", "saga", "commit", report[0].Get("saga").Str) // one in which every call failed is still open
	}
	t.Log(counts)
	if counts["compensated"] < sequences {
		t.Fatal("too few steps were undone")
	}
}

type files struct{ *world }

var filePaths = []string{"crlf.txt", "bom.txt", "empty.txt", "latin1.txt", "link.txt", "dirlink", "dirlink/in.txt", "dir", "dir/in.txt",
	"new.txt", "dir/new.txt", "fresh", "fresh/deep", "fresh/new.txt"}

func (f files) reset(*rand.Rand) {
	for _, entry := range must(os.ReadDir(f.dir)) {
		check(os.RemoveAll(f.path(entry.Name())))
	}
	for name, content := range map[string]string{"crlf.txt": "x=1\r\ny=1\r\n", "bom.txt": "\ufeffx=1\n\x00", "empty.txt": "", "latin1.txt": "x=1 caf\xe9", "dir/in.txt": "x=1", "target.txt": "x=1 y=2"} {
		f.world.write(name, content)
	}
	check(os.Symlink("target.txt", f.path("link.txt")))
	check(os.Symlink("dir", f.path("dirlink")))
}

func (f files) write(r *rand.Rand) (string, any) {
	path := pick(r, filePaths...)
	if r.IntN(2) == 0 {
		path = f.path(path)
	}
	switch r.IntN(5) {
	case 0:
		return "create_directory", map[string]any{"path": path}
	case 1:
		return "move_file", map[string]any{"source": path, "destination": pick(r, filePaths[8:]...)}
	case 2:
		return "edit_file", map[string]any{"path": path, "edits": []any{map[string]any{"oldText": "=1", "newText": "=2"}}, "dryRun": r.IntN(5) == 0}
	}
	return "write_file", map[string]any{"path": path, "content": pick(r, "", "x=1", "a\r\nb", "\ufeffé")}
}

func (f files) meddle(r *rand.Rand) string {
	name := pick(r, "crlf.txt", "target.txt", "new.txt", "dir/in.txt", "fresh/mine.txt", "fresh/deep/mine.txt")
	if os.WriteFile(f.path(name), []byte("by a person"), 0o644) != nil {
		return ""
	}
	return name
}

func (f files) snapshot() map[string]string {
	all := map[string]string{}
	check(filepath.WalkDir(f.dir, func(path string, entry fs.DirEntry, err error) error {
		switch name := must(filepath.Rel(f.dir, path)); {
		case name == ".chronoguard-trash":
			return filepath.SkipDir
		case entry.IsDir():
			all[name] = "folder"
		case entry.Type() == fs.ModeSymlink:
			all[name] = "link to " + must(os.Readlink(path))
		default:
			all[name] = "file: " + f.read(name)
		}
		return err
	}))
	return all
}

func (f files) touches(arguments gjson.Result, key string) bool {
	resolve := strings.NewReplacer(f.dir+"/", "", "dirlink", "dir", "link.txt", "target.txt")
	return slices.ContainsFunc(arguments.Get("[path,source,destination]").Array(), func(path gjson.Result) bool {
		named := resolve.Replace(path.Str) + "/"
		return strings.HasPrefix(key+"/", named) || strings.HasPrefix(named, key+"/")
	})
}

func TestUndoPropertyOnTheFilesystemServer(t *testing.T) {
	w := newWorld(t)
	checkUndo(t, w, w.guard(w.filesystem("--mode log")...), files{w}, size(25, 1000))
}

type graph struct{ *world }

func (g graph) reset(r *rand.Rand) {
	g.world.write("graph.jsonl", `{"type":"entity","name":"ann","entityType":"t","observations":["x","y","x"]}
{"type":"entity","name":"bob","entityType":"t","observations":[]}
{"type":"relation","from":"ann","to":"bob","relationType":"r"}
{"type":"relation","from":"`+pick(r, "ann", "cy")+`","to":"dee","relationType":"r"}`)
}

func (g graph) write(r *rand.Rand) (string, any) {
	name := func() string { return pick(r, "ann", "bob", "cy", "dee") }
	some := func(one func() any) (list []any) {
		for range 1 + r.IntN(2) {
			list = append(list, one())
		}
		return list
	}
	facts := func() []any { return some(func() any { return pick(r, "x", "y", "z") }) }
	switch tool := pick(r, "create_entities", "delete_entities", "create_relations", "delete_relations", "add_observations", "delete_observations"); tool {
	case "create_entities":
		return tool, map[string]any{"entities": some(func() any { return map[string]any{"name": name(), "entityType": "new", "observations": facts()} })}
	case "delete_entities":
		return tool, map[string]any{"entityNames": some(func() any { return name() })}
	case "add_observations":
		return tool, map[string]any{"observations": some(func() any { return map[string]any{"entityName": name(), "contents": facts()} })}
	case "delete_observations":
		return tool, map[string]any{"deletions": some(func() any { return map[string]any{"entityName": name(), "observations": facts()} })}
	default:
		return tool, map[string]any{"relations": some(func() any { return map[string]any{"from": name(), "to": name(), "relationType": "r"} })}
	}
}

func (g graph) meddle(r *rand.Rand) string {
	name, stored := pick(r, "ann", "bob", "cy", "dee"), g.read("graph.jsonl")
	for line := range strings.Lines(stored) {
		if gjson.Get(line, "name").Str == name {
			edited := strings.NewReplacer(`"observations":[]`, `"observations":["by a person"]`, `"observations":[`, `"observations":["by a person",`).Replace(line)
			g.world.write("graph.jsonl", strings.Replace(stored, line, edited, 1))
			return name
		}
	}
	g.world.write("graph.jsonl", stored+"\n"+`{"type":"entity","name":"`+name+`","entityType":"t","observations":["by a person"]}`)
	return name
}

// snapshot leaves out order, which the profile does not restore.
func (g graph) snapshot() map[string]string {
	byKey := map[string][]string{} // the server lets one call make two entities of one name
	for _, row := range rows(g.read("graph.jsonl")) {
		facts := strings.Fields(strings.ReplaceAll(column(row.Get("observations").Array(), "@this"), "by a person", "by·a·person"))
		slices.Sort(facts)
		key := strings.TrimSpace(row.Get("name").Str + row.Get("from").Str + " " + row.Get("to").Str)
		item := row.Get("type").Str + row.Get("entityType").Str + strings.ReplaceAll(strings.Join(facts, ","), "·", " ") + ";"
		byKey[key] = append(byKey[key], item)
	}
	all := map[string]string{}
	for key, items := range byKey {
		slices.Sort(items)
		all[key] = strings.Join(items, "")
	}
	return all
}

func (graph) touches(arguments gjson.Result, key string) bool {
	return slices.ContainsFunc(strings.Fields(key), func(name string) bool { return strings.Contains(arguments.Raw, `"`+name+`"`) })
}

func TestUndoPropertyOnTheMemoryServer(t *testing.T) {
	w := newWorld(t)
	w.env = append(w.env, "MEMORY_FILE_PATH="+w.path("graph.jsonl"))
	checkUndo(t, w, w.guard(before("--mode log", npm(t, "mcp-server-memory")...)...), graph{w}, size(25, 1000))
}
