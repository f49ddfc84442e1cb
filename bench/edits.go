//go:build unix

package main

import (
	"fmt"
	"go/build"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// sourceText returns about size bytes of real text, which compresses as people's files do.
func sourceText(size int) string {
	var text strings.Builder
	for _, path := range must(filepath.Glob(filepath.Join(build.Default.GOROOT, "src/net/http/*.go"))) {
		text.Write(must(os.ReadFile(path)))
	}
	head := text.String()[:size]
	return head[:strings.LastIndex(head, "\n")+1]
}

// editing returns a way that changes one line in the middle of a new file, to a text that it never had.
func editing(c *client, path string, size int) func() {
	text := sourceText(size)
	middle := strings.LastIndex(text[:size/2], "\n") + 1
	check(os.WriteFile(path, []byte(text[:middle]+"// edition 0.\n"+text[middle:]), 0o600))
	edition := 0
	return func() {
		edition++
		c.call("edit_file", fmt.Sprintf(`{"path":%q,"edits":[{"oldText":"edition %d.","newText":"edition %d."}]}`, path, edition-1, edition))
	}
}

// edits measures what an undoable edit costs on the real filesystem server.
func edits() {
	script := must(filepath.Abs("e2e/testdata/npm/node_modules/.bin/mcp-server-filesystem"))
	if _, err := os.Stat(script); err != nil {
		log.Print("the edits are left out; run `npm ci --ignore-scripts` in e2e/testdata/npm")
		return
	}
	fmt.Println("| file | direct, ms | guarded, ms | ratio | its reads alone, ms | stored by the first edit, KB | by each later one, KB |")
	fmt.Println("| --- | ---: | ---: | ---: | ---: | ---: | ---: |")
	for _, file := range []struct {
		name         string
		size, rounds int
	}{{"10 KB", 10_000, 100}, {"1 MB", 1_000_000, 15}} {
		const burst = 4
		dir, home := newHome(), newHome()
		path := filepath.Join(dir, "direct.go")
		server := func() *client { return overStdio(guarded(home, "--", "node", script, dir)) }

		first := server()
		editing(first, filepath.Join(dir, "tiny.go"), 200)()
		first.close()
		empty := storedKB(home)
		first = server()
		editing(first, filepath.Join(dir, "guarded.go"), file.size)()
		first.close()
		afterOne := storedKB(home)

		direct, through := overStdio(exec.Command("node", script, dir)), server()
		reads := func() { // what the profile asks of a server that is not local
			direct.call("list_allowed_directories", "{}")
			direct.exchange(fmt.Sprintf(`{"jsonrpc":"2.0","id":0,"method":"tools/call","params":{"name":"list_directory","arguments":{"path":%q}}}`+"\n", path), true)
			for range 2 {
				direct.call("read_text_file", fmt.Sprintf(`{"path":%q}`, path))
			}
		}
		ms := medians(file.rounds, burst, editing(direct, path, file.size), editing(through, filepath.Join(dir, "guarded.go"), file.size), reads)
		direct.close()
		through.close()
		fmt.Printf("| %s | %.2f | %.2f | %.1f× | %.2f | %.0f | %.0f |\n", file.name, ms[0], ms[1], ms[1]/ms[0], ms[2],
			afterOne-empty, (storedKB(home)-afterOne)/float64(file.rounds*burst))
	}
}

// storedKB is the size of a state folder's database, once no guard has it open.
func storedKB(home string) float64 {
	return float64(must(os.Stat(filepath.Join(home, "chronoguard.db"))).Size()) / 1000
}
