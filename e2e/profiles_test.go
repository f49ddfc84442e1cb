package e2e

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	_ "modernc.org/sqlite"

	"github.com/chronoguard/chronoguard/internal/testenv"
)

func before(flags string, server ...string) []string {
	return slices.Concat(strings.Fields(flags), []string{"--"}, server)
}

func (w *world) filesystem(flags string) []string {
	return before(flags, append(npm(w, "mcp-server-filesystem"), w.dir)...)
}

func (w *world) connect(transport mcp.Transport, options *mcp.ClientOptions) *mcp.ClientSession {
	session := must(mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, options).Connect(w.Context(), transport, nil))
	w.Cleanup(func() { _ = session.Close() })
	return session
}

func sdkCall(session *mcp.ClientSession, tool string, arguments map[string]any) string {
	result, err := session.CallTool(context.Background(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
	if err != nil {
		return err.Error()
	}
	return result.Content[0].(*mcp.TextContent).Text
}

func TestSDKClientWithUnmodifiedServers(t *testing.T) {
	w := newWorld(t)
	through := func(args []string) *mcp.ClientSession {
		return w.connect(&mcp.CommandTransport{Command: w.command(append([]string{"guard"}, args...)...)}, nil)
	}
	files, everything := through(w.filesystem("")), through(before("", npm(t, "mcp-server-everything")...))
	w.write("a.txt", "one\ntwo\n")
	equal(t, sdkCall(files, "read_text_file", map[string]any{"path": "a.txt"}), "one\ntwo\n")
	contains(t, sdkCall(everything, "echo", map[string]any{"message": "hi"}), "hi")

	results := make(chan string)
	go func() {
		results <- sdkCall(files, "write_file", map[string]any{"path": "a.txt", "content": "one\n2\n"})
		results <- sdkCall(files, "write_file", map[string]any{"path": "b.txt", "content": "no"})
		results <- sdkCall(everything, "toggle-simulated-logging", nil)
	}()
	request := w.heldID()
	contains(t, w.run("approvals"), "-two", "+2", "checked against the state")
	w.write("a.txt", "one\nchanged meanwhile\n")
	w.run("approve", request, "--yes")
	request = w.heldID()
	contains(t, w.run("approvals"), "-changed meanwhile", "asked again")
	w.run("approve", request, "--yes")
	contains(t, <-results, "Successfully")
	for range 2 {
		w.run("deny", w.heldID())
		contains(t, <-results, "denied")
	}
	equal(t, w.read("a.txt")+w.read("b.txt"), "one\n2\n")
	contains(t, w.run("audit", "verify"), "intact")
}

func TestUndoNeverOverwritesWithoutForce(t *testing.T) {
	w := newWorld(t)
	w.write("project/a.txt", "mine\r\n")
	// The client's roots replace the folder on the command line, and have to again at the undo.
	c := w.start(w.filesystem("--mode log")...).hello("2025-11-25", `{"roots":{}}`)
	c.send(`{"jsonrpc":"2.0","id":` + c.receive("roots/list").Get("id").Raw + `,"result":{"roots":[{"uri":"file://` + w.path("project") + `"}]}}`)
	c.succeeds("edit_file", `{"path":"a.txt","edits":[{"oldText":"mine","newText":"agent's"}]}`)
	c.succeeds("write_file", `{"path":"new.txt","content":"x"}`)
	c.close()
	contains(t, w.run("saga", "show"), `-mine\r`, "+agent's")
	w.write("project/a.txt", "mine again")
	out, status := w.try("", "undo", "--yes", "--json")
	equal(t, fmt.Sprint(column(rows(out), "status"), " ", status), "compensated conflict 1")
	equal(t, w.read("project/a.txt")+w.read("project/new.txt")+w.read("project/.chronoguard-trash/.gitignore"), "mine again*\n")
	contains(t, w.run("undo", "--yes", "--force"), "overwrote a later change")
	equal(t, w.read("project/a.txt"), "mine\r\n")
	contains(t, w.run("saga", "show"), "+mine again")
}

func TestUntrustedServerIsAskedNothingBeforeApproval(t *testing.T) {
	w := newWorld(t)
	w.write("a.txt", "old")
	c := w.guard(w.filesystem("--untrusted-server")...)
	id := c.begin("write_file", `{"path":"a.txt","content":"new"}`)
	request := w.heldID()
	contains(t, w.run("approvals"), "asked nothing before approval", "!-old")
	w.run("approve", request, "--yes")
	c.await(id)
	w.run("undo", "--yes")
	equal(t, w.read("a.txt"), "old")
}

func TestCapturesCallOnlyReads(t *testing.T) {
	w := newWorld(t)
	w.write("p.yaml", "recipes: [{tools: put, state: \"server.read('wipe', {}).text\", undo: [{call: unput}]}]")
	w.guard(w.probe("--hold 0 --profile p.yaml")...).call("put", `{"key":"a"}`)
	contains(t, w.held(1)[0].Raw, `"reversibility":"unknown"`, "not a read")
	equal(t, w.ran(), "")
}

func TestAFailedStepsOwnEffectIsUndone(t *testing.T) {
	w := newWorld(t)
	c := w.guard(w.appending("--saga")...)
	contains(t, c.call("put", `{"key":"a","add":";done","restore":"before;done","fail":true}`).text(), "✓ put: undone (via unput, verified)")
	equal(t, w.read("state"), "before")
}

func TestRedisProfile(t *testing.T) {
	w := newWorld(t)
	server, port := npm(t, "mcp-server-redis"), testenv.Port(t)
	testenv.Daemon(t, port, exec.Command(testenv.Program(t, "redis-server"), "--bind", "127.0.0.1", "--port", fmt.Sprint(port), "--save", "", "--dir", w.dir))
	redis := func(commands string) string {
		cmd := exec.Command("redis-cli", "-p", fmt.Sprint(port))
		cmd.Stdin = strings.NewReader(commands)
		return strings.Join(strings.Fields(string(must(cmd.Output()))), " ")
	}
	contains(t, w.profileTest(0, "redis", append(server, fmt.Sprint("redis://127.0.0.1:", port))), "3 of 3 examples")
	redis("del example\n")
	redis("set a 1\nset b 2\nset 'k*' 'Key not found: k*'\nhset hash f v\nset bin \"\\xff\"\n")
	c := w.guard(before("--mode log", append(server, fmt.Sprint("redis://127.0.0.1:", port))...)...)
	for _, key := range []string{"a", "new", "k*", "hash", "bin"} {
		c.succeeds("set", `{"key":"`+key+`","value":"agent"}`)
	}
	c.succeeds("delete", `{"key":["a","b","missing"]}`)
	c.succeeds("set", `{"key":"hash","value":"agent","expireSeconds":600}`)
	contains(t, w.exits(1, "undo", "--yes"), "expiry", "WRONGTYPE", "not UTF-8")
	equal(t, w.statuses(), "compensated compensated compensated no_compensation irreversible compensated irreversible")
	equal(t, redis("mget a b 'k*' hash\nexists new missing\n"), "1 2 Key not found: k* agent 0")
}

func needsNode22(t testing.TB) {
	t.Helper()
	if exec.Command(testenv.Program(t, "node"), "-e", "process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)").Run() != nil {
		testenv.Lacks(t, "Node 22 or later")
	}
}

func TestSQLExample(t *testing.T) {
	w := newWorld(t)
	needsNode22(t)
	example := must(filepath.Abs("../examples/sql-profile"))
	w.write("dbhub.toml", string(must(os.ReadFile(example+"/dbhub.toml"))))
	db := must(sql.Open("sqlite", w.path("shop.db")))
	defer func() { check(db.Close()) }()
	must(db.Exec(`CREATE TABLE products (sku TEXT PRIMARY KEY, name TEXT, cents INTEGER); INSERT INTO products VALUES ('a', 'tea', 9007199254740993), ('b', 'it''s', 5)`))
	c := w.guard(before("--mode log --profile "+example+"/profile.yaml", append(npm(t, "dbhub"), "--config", "dbhub.toml")...)...)
	c.succeeds("put_product", `{"sku":"a","name":"coffee","cents":"1"}`)
	c.succeeds("put_product", `{"sku":"c","name":"new","cents":"2"}`)
	c.succeeds("delete_product", `{"sku":"b"}`)
	c.close()
	w.run("undo", "--yes")
	var got string
	check(db.QueryRow(`SELECT group_concat(sku || ' ' || name || ' ' || cents) FROM (SELECT * FROM products ORDER BY sku)`).Scan(&got))
	equal(t, got, "a tea 9007199254740993,b it's 5")
}

func TestEachVersionOfAFileIsStoredOnce(t *testing.T) {
	const edits = 5
	w := newWorld(t)
	var text strings.Builder
	for n := 0; text.Len() < 1<<20; n++ {
		fmt.Fprintf(&text, "<%d> is the line that has \"%x\" in it\n", n, n*n)
	}
	w.write("long.txt", text.String())
	stored := func() int { return int(must(os.Stat(filepath.Join(w.home, "chronoguard.db"))).Size()) }
	w.run("log")
	empty := stored()
	c := w.guard(w.filesystem("--mode log")...)
	for n := range edits {
		c.succeeds("edit_file", fmt.Sprintf(`{"path":"long.txt","edits":[{"oldText":"<%d>","newText":"edited"}]}`, n*5000))
	}
	c.close()
	if added := stored() - empty; added > text.Len()/2 {
		t.Fatalf("%d edits of %d bytes have stored %d", edits, text.Len(), added)
	}
	w.run("undo", "--yes")
	equal(t, w.read("long.txt") == text.String(), true)
	w.run("prune", "--older-than", "0s")
	equal(t, stored() < empty+text.Len()/20, true)
}
