//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// growth measures commands at a large size and at ten times that.
func growth() {
	forgetOwnPeak()
	fmt.Print("| | size | ms | MiB | ten times the size, ms | MiB |\n| --- | --- | ---: | ---: | ---: | ---: |\n")
	for _, c := range []struct {
		what, unit string
		size       int
		// prepare returns the work that is measured.
		prepare func(p *project, size int) func()
	}{
		{"`status`", "steps", 100, afterSteps("status")},
		{"`diff` of one turn", "steps", 100, afterSteps("diff")},
		{"`undo --dry-run`", "steps", 50, afterSteps("undo", "--dry-run")},
		{"`diff` of one command", "files", 2000, diffOfManyFiles},
		{"both hooks of `rm`", "operands", 1000, removalOfMany},
		{"a watched script that rewrites files, with its hooks", "files", 2000, watchedRewrite},
	} {
		fmt.Printf("| %s | %d %s |", c.what, c.size, c.unit)
		for _, size := range []int{c.size, 10 * c.size} {
			p := newRepository(func(dir string) { writeFiles(dir, 100) })
			work := c.prepare(p, size)
			syscall.Sync()
			p.peak = 0
			fmt.Printf(" %.0f | %d |", medians(1, 1, work)[0], p.peak/1024)
		}
		fmt.Println()
	}
}

// afterSteps returns a command that follows a turn of many edits, ten to a file.
func afterSteps(args ...string) func(*project, int) func() {
	return func(p *project, steps int) func() {
		for i := range steps {
			path, content := fmt.Sprintf("%s/edited%d.txt", p.dir, i/10), fmt.Sprintln("version", i)
			before, after := p.around("Write", fmt.Sprintf(`{"file_path":%q,"content":%q}`, path, content))
			before()
			check(os.WriteFile(path, []byte(content), 0o644))
			after()
		}
		return func() { p.run(guard, args...) }
	}
}

const rewriteAll = `perl -e 'for (glob "many/*/*/*") { open F, ">>$_"; print F "more\n"; close F }'`

func (p *project) command(shell, command string) {
	before, after := p.around("Bash", `{"command":`+strconv.Quote(command)+`}`)
	before()
	p.run(shell, "-c", command)
	after()
}

func diffOfManyFiles(p *project, files int) func() {
	writeFiles(p.dir+"/many", files)
	p.command("bash", rewriteAll)
	return func() { p.run(guard, "diff") }
}

func removalOfMany(p *project, operands int) func() {
	var names []string
	for i := range operands {
		names = append(names, fmt.Sprint("f", i))
		check(os.WriteFile(filepath.Join(p.dir, names[i]), fmt.Appendln(nil, i), 0o644))
	}
	p.command("bash", smallCommand)
	return func() { p.command("bash", "rm "+strings.Join(names, " ")) }
}

func watchedRewrite(p *project, files int) func() {
	shell := p.watch()
	p.command(shell, smallCommand)
	writeFiles(p.dir+"/many", files)
	return func() { p.command(shell, rewriteAll) }
}
