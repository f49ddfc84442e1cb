package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func (w *world) profileTest(status int, profile string, server []string) string {
	w.Helper()
	return w.exits(status, slices.Concat([]string{"profile", "test", profile, "--"}, server)...)
}

func TestTheExamplesOfTheBuiltInProfiles(t *testing.T) {
	w := newWorld(t)
	w.env = append(w.env, "MEMORY_FILE_PATH="+w.path("graph.jsonl"))
	contains(t, w.profileTest(0, "filesystem", append(npm(t, "mcp-server-filesystem"), w.dir)), "5 of 5 examples")
	contains(t, w.profileTest(0, "Memory", npm(t, "mcp-server-memory")), "6 of 6 examples")
}

const ownProfile = `name: mine
server: secure-filesystem-server
recipes:
  - tools: write_file
    state: "server.read('read_text_file', {'path': args.path}).text"
    expect: args.content
    undo: [{call: write_file, args: {path: args.path, content: before}}]
examples:
  - setup: [{call: write_file, args: {path: note, content: 2026-12-25}}]
    call: write_file
    args: {path: note, content: new}
    compare: [{call: read_text_file, args: {path: note}}]
`

func TestProfileTestSaysWhatIsWrong(t *testing.T) {
	w := newWorld(t)
	server := append(npm(t, "mcp-server-filesystem"), w.dir)
	w.profileTest(0, w.write("mine.yaml", "\ufeff"+strings.ReplaceAll(ownProfile, "\n", "\r\n")), server)
	equal(t, w.read("note"), "2026-12-25")
	for _, slip := range []struct{ right, wrong, says string }{
		{"expect: args.content", "expect: args.path", "not what expect gives"},
		{"content: before}", `content: "before + '!'"}`, "compensation_failed"},
		{"}).text", "}).txt", "a fault in state: no such key: txt"},
		{"expect: args.content", "expect: args.text", "a fault in expect: no such key: text"},
		{"expect: args.content", `touches: "'notes/' + dyn(1)"`, "a fault in touches: no such overload; a value has the wrong type"},
		{"expect: args.content", "restore: [{call: write_file, args: {path: args.path, content: after}}]", "the redo ended as compensation_failed"},
		{"read_text_file, args: {path: note}", "read_text_file, args: {path: other}", "prove nothing"},
		{"tools: write_file", "tools: edit_file", "would have no undo"},
	} {
		out := w.profileTest(1, w.write("mine.yaml", strings.Replace(ownProfile, slip.right, slip.wrong, 1)), server)
		contains(t, out, slip.says, "compare      read_text_file", "0 of 1 example")
	}

	changed := func(right, wrong string) string {
		return w.write("mine.yaml", strings.Replace(ownProfile, right, wrong, 1))
	}
	w.profileTest(0, changed("expect: args.content", "expect: fail('the server decides')"), server)
	contains(t, w.profileTest(0, changed("secure-filesystem", "secure_filesystem"), server), `server has to be "secure-filesystem-server"`)
	contains(t, w.profileTest(2, changed(`"server.read('read_text_file', {'path': args.path}).text"`, "server.read('a', {'b': 1})"), server), "line 5", "needs quotes")

	strayFile := changed("content: before}}]", `content: before}}, {call: write_file, args: {path: "'stray'", content: before}}]`)
	listing := strings.Replace(w.read("mine.yaml"), "read_text_file, args: {path: note}", "list_directory, args: {path: .}", 1)
	w.write("mine.yaml", listing)
	contains(t, w.profileTest(1, strayFile, server), "it is now", "[FILE] stray")
}

func TestADraftIsAProfileAndOneInTheStateFolderIsUsed(t *testing.T) {
	w := newWorld(t)
	inspect := func(flags string) string { return w.run(append([]string{"inspect"}, w.filesystem(flags)...)...) }
	contains(t, inspect("--schema edit_file"), `"oldText"`)
	draft := must(w.command(append([]string{"inspect"}, w.filesystem("--draft")...)...).Output())
	contains(t, inspect("--profile "+w.write("draft.yaml", string(draft))), "irreversible")
	filledIn := strings.NewReplacer("    irreversible: true\n", "", "    # ", "    ").Replace(string(draft))
	withBlanks := w.filesystem("--profile " + w.write("draft.yaml", filledIn))
	contains(t, w.exits(1, append([]string{"inspect"}, withBlanks...)...), "its inverse INVERSE is not a tool of this server")

	folder := filepath.Join(w.home, "profiles")
	check(os.MkdirAll(folder, 0o700))
	check(os.WriteFile(filepath.Join(folder, "broken.yaml"), []byte("recipes: 3"), 0o600))
	check(os.WriteFile(filepath.Join(folder, "mine.YML"), []byte(ownProfile), 0o600))
	contains(t, inspect(""), "the profile mine", "broken.yaml: line 1")

	check(os.Remove(filepath.Join(folder, "mine.YML")))
	unnamed := strings.Replace(ownProfile, "server: secure-filesystem-server\n", "", 1)
	check(os.WriteFile(filepath.Join(folder, "Secure-Filesystem-Server.yaml"), []byte(unnamed), 0o600))
	contains(t, inspect(""), "the profile mine")
	w.guard(w.filesystem("--mode log")...).succeeds("write_file", writeCall(w.write("note", "old"), "new"))
	w.run("undo", "--yes")
	equal(t, w.read("note"), "old")
}
