//go:build unix

package main

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/tidwall/gjson"
)

// writeFiles fills a folder with small files, ten to a folder.
func writeFiles(dir string, count int) {
	for i := range count {
		folder := fmt.Sprintf("%s/%d/%d", dir, i/1000, i/10%100)
		check(os.MkdirAll(folder, 0o755))
		check(os.WriteFile(fmt.Sprintf("%s/file%d.txt", folder, i), bytes.Repeat(fmt.Appendln(nil, "line of file", i), 50), 0o644))
	}
}

// writePackages makes a monorepo in which each package has sources, and ignored dependencies and output.
func writePackages(dir string, count int) {
	check(os.WriteFile(dir+"/.gitignore", []byte("node_modules\ndist\n"), 0o644))
	for i := range count {
		for _, name := range []string{"package.json", "README.md", "node_modules/left/index.js", "dist/index.js", "test/index.test.ts"} {
			writeInPackage(dir, i, name)
		}
		for source := range 10 {
			writeInPackage(dir, i, fmt.Sprintf("src/part%d.ts", source))
		}
	}
}

func writeInPackage(dir string, number int, name string) {
	path := fmt.Sprintf("%s/packages/p%d/%s", dir, number, name)
	check(os.MkdirAll(filepath.Dir(path), 0o755))
	check(os.WriteFile(path, bytes.Repeat(fmt.Appendln(nil, "line of", number, name), 30), 0o644))
}

// newRepository returns a project whose files are committed.
func newRepository(fill func(dir string)) *project {
	p := &project{dir: must(os.MkdirTemp(scratch, "project")), home: newHome(), user: newHome()}
	fill(p.dir)
	p.run("sh", "-c", "git init -q . && git add . && git -c gc.auto=0 -c user.name=a -c user.email=a@example.com commit -qm one")
	syscall.Sync()
	time.Sleep(time.Second) // git reads a file again for as long as it is as new as the index
	p.run("git", "status")
	return p
}

// watch sets the watcher up for the project's hooks, and returns the shell that a client would run.
func (p *project) watch() (shell string) {
	check(os.WriteFile(p.user+"/.claude.json", []byte("{}"), 0o644))
	p.run(guard, "install", "claude-code", "--hooks", "--watch")
	shell = gjson.GetBytes(must(os.ReadFile(p.user+"/.claude/settings.json")), "env.CLAUDE_CODE_SHELL").Str
	p.env = append(p.env, "CLAUDE_CODE_SHELL="+shell)
	return shell
}

// smallCommand changes one file, and its words do not say which.
const smallCommand = `sh -c 'date +%N > "stamp$0"' .txt; ./none 2> /dev/null; true`

// smallStep returns the hook before a small command, the command in a shell, and the hook after it.
func (p *project) smallStep(shell string) []func() {
	before, after := p.around("Bash", `{"command":`+strconv.Quote(smallCommand)+`}`)
	return []func(){before, func() { p.run(shell, "-c", smallCommand) }, after}
}

// checkpoints measures what the hooks add to one command, beside other ways to keep or to see a change.
func checkpoints() {
	fmt.Print("| both hooks | ms | beside | ms | ratio |\n| --- | ---: | --- | ---: | ---: |\n")
	if _, err := exec.LookPath("jj"); err == nil {
		besideJujutsu()
	} else {
		log.Print("jj is left out; conda-forge has it as jujutsu")
	}
	for _, count := range []int{100, 1000} {
		p := newRepository(func(dir string) { writePackages(dir, count) })
		ways := append(p.smallStep("bash"), func() { p.run("git", "status") })
		medians(2, 1, ways...)
		ms := medians(21, 1, ways...)
		printRatio(fmt.Sprintf("unwatched, in a monorepo of %d packages", count), ms[0]+ms[2], "`git status`", ms[3])
	}
}

func besideJujutsu() {
	fill := func(dir string) { writeFiles(dir, 50_000) }
	unwatched, watched, other := newRepository(fill), newRepository(fill), newRepository(fill)
	other.env = []string{"JJ_USER=a", "JJ_EMAIL=a@example.com"}
	other.run("jj", "git", "init", "--colocate")
	ways := slices.Concat(unwatched.smallStep("bash"), watched.smallStep(watched.watch()), []func(){
		func() { other.run("bash", "-c", smallCommand) }, func() { other.run("jj", "util", "snapshot") }, func() { other.run("git", "status") },
	})
	medians(2, 1, ways...)
	ms := medians(21, 1, ways...)
	printRatio("watched, at 50,000 files", ms[3]+ms[5], "jj's snapshot", ms[7])
	printRatio("the same, with what the watcher adds to the command", ms[3]+ms[5]+ms[4]-ms[6], "jj's snapshot", ms[7])
	printRatio("unwatched, at 50,000 files", ms[0]+ms[2], "jj's snapshot", ms[7])
	printRatio("the same", ms[0]+ms[2], "`git status`", ms[8])
}

func printRatio(what string, ours float64, beside string, theirs float64) {
	fmt.Printf("| %s | %.1f | %s | %.1f | %.2f× |\n", what, ours, beside, theirs, ours/theirs)
}
