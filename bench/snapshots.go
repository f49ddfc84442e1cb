//go:build unix

package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"

	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
)

// walk is the floor for a snapshot: two workers that lstat every path, and keep nothing.
func walk(args []string) {
	free := make(chan struct{}, 1)
	var running sync.WaitGroup
	var visit func(folder string)
	visit = func(folder string) {
		for _, entry := range must(os.ReadDir(folder)) {
			path := folder + "/" + entry.Name()
			if !must(os.Lstat(path)).IsDir() {
				continue
			}
			select {
			case free <- struct{}{}:
				running.Go(func() { visit(path); <-free })
			default:
				visit(path)
			}
		}
	}
	visit(args[0])
	running.Wait()
}

// A project is a folder with a hook and a state folder of its own.
type project struct {
	dir, home string
	// user is the home folder of its programs, or "". env has their other variables.
	user  string
	env   []string
	calls int
	peak  int64 // of the memory of any of its programs, in KiB
}

func (p *project) output(stdin, program string, args ...string) []byte {
	cmd := inHome(p.home, exec.Command(program, args...))
	cmd.Dir = p.dir
	cmd.Env = append(cmd.Env, p.env...)
	if p.user != "" {
		cmd.Env = append(cmd.Env, "HOME="+p.user)
	}
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	if err != nil {
		log.Panicf("%s: %v: %s", program, err, out)
	}
	p.peak = max(p.peak, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
	return out
}

// forgetOwnPeak keeps this process's memory out of the peaks of its children, which Linux starts from their parent's.
func forgetOwnPeak() {
	debug.FreeOSMemory()
	check(os.WriteFile("/proc/self/clear_refs", []byte("5"), 0))
}

func (p *project) run(program string, args ...string) { p.output("", program, args...) }

func (p *project) event(name, tool, input string) {
	event := fmt.Sprintf(`{"hook_event_name":%q,"session_id":"s","cwd":%q,"tool_use_id":"%d","tool_name":%q,"tool_input":%s}`, name, p.dir, p.calls, tool, input)
	if out := p.output(event, guard, "hook", "claude-code", "--mode", "auto"); len(out) > 0 {
		log.Panicf("the hook said: %s", out)
	}
}

// around returns the two halves of a call.
func (p *project) around(tool, input string) (before, after func()) {
	return func() { p.calls++; p.event("PreToolUse", tool, input) }, func() { p.event("PostToolUse", tool, input) }
}

func (p *project) touch() { check(os.WriteFile(p.dir+"/touched", fmt.Append(nil, p.calls), 0o644)) }

// shadowGit takes a snapshot as other tools do.
func shadowGit(dir, store string) {
	for _, args := range [][]string{{"init", "-q"}, {"add", "-A"}, {"write-tree"}} {
		if _, err := os.Stat(store); err != nil || args[0] != "init" {
			check(exec.Command("git", append([]string{"--git-dir", store, "--work-tree", dir}, args...)...).Run())
		}
	}
}

// snapshots measures the hook on a copy of the Go tree.
func snapshots() {
	p := &project{dir: filepath.Join(scratch, "project"), home: newHome()}
	goRoot := strings.TrimSpace(string(must(exec.Command("go", "env", "GOROOT").Output())))
	check(os.CopyFS(p.dir, os.DirFS(goRoot)))
	syscall.Sync()
	shadow := filepath.Join(scratch, "shadow")
	before, after := p.around("Bash", `{"command":"make"}`)
	first := medians(1, 1, before, func() { shadowGit(p.dir, shadow) })
	after()

	store := snapshot.Of(&home.Home{Dir: p.home, ImageLimit: home.DefaultImageLimit})
	defer store.Close()
	scan := func() {
		a := must(store.Use(context.Background()))
		defer a.Close()
		tree := must(a.Scan(context.Background(), snapshot.Scan{Rules: snapshot.RulesFor(p.dir), Earlier: must(a.Head(p.dir))}))
		check(a.SaveHead(p.dir, tree))
	}
	warm := medians(21, 1, p.touch, scan, func() { walk([]string{p.dir}) },
		before, p.touch, after, func() { check(exec.Command(self, "walk", p.dir).Run()) }, func() { shadowGit(p.dir, shadow) })
	beforeRead, afterRead := p.around("Read", `{"file_path":"VERSION"}`)
	beforeList, _ := p.around("Bash", `{"command":"git status --short"}`)
	beforeEdit, afterEdit := p.around("Write", `{"file_path":"touched","content":"new"}`)
	small := medians(101, 1, func() { check(exec.Command(guard, "version").Run()) }, beforeRead, afterRead, beforeList, beforeEdit, afterEdit)

	fmt.Print("| | ms | beside | ms | ratio |\n| --- | ---: | --- | ---: | ---: |\n")
	row := func(what string, ours float64, beside string, theirs float64) {
		fmt.Printf("| %s | %.1f | %s | %.1f | %.2f |\n", what, ours, beside, theirs, ours/theirs)
	}
	row("hook before a read", small[1], "`chronoguard version`", small[0])
	row("hook after a read", small[2], "the same", small[0])
	row("hook before `git status`", small[3], "the same", small[0])
	row("hook before an edit", small[4], "the same", small[0])
	row("hook after an edit", small[5], "the same", small[0])
	row("a warm snapshot, with one file changed", warm[1], "an lstat walk", warm[2])
	row("the whole hook before a command", warm[3], "a process that walks", warm[6])
	row("the whole hook after it", warm[5], "shadow git", warm[7])
	row("the first hook before a command", first[0], "shadow git's first", first[1])
	manyFiles()
}

// manyFiles shows how the cost grows, on trees of small files.
func manyFiles() {
	forgetOwnPeak()
	fmt.Print("\n| files | first hook, ms | warm hook, ms | peak memory, MiB |\n| ---: | ---: | ---: | ---: |\n")
	for _, count := range []int{15_000, 150_000} {
		p := &project{dir: must(os.MkdirTemp(scratch, "many")), home: newHome()}
		writeFiles(p.dir, count)
		syscall.Sync()
		before, after := p.around("Bash", `{"command":"make"}`)
		first := medians(1, 1, before, after)
		warm := medians(5, 1, before, p.touch, after)
		fmt.Printf("| %d | %.0f | %.0f | %d |\n", count, first[0], warm[0], p.peak/1024)
	}
}
