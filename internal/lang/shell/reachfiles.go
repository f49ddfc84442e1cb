package shell

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/chronoguard/chronoguard/internal/lang/effect"
	"github.com/chronoguard/chronoguard/internal/lang/options"
	"github.com/chronoguard/chronoguard/internal/lang/words"
)

// This file says where the programs write that change only the files which they name.

// A fileProgram changes the files that its operands name, and no others.
type fileProgram struct {
	table *options.Table
	// follows is set if it writes through a link at the end of a path.
	follows bool
	// skip is how many of the first operands are no files.
	skip int
	// hasDestination is set if it puts its other operands at the last one.
	hasDestination bool
}

var fileProgramTable = sync.OnceValue(func() map[string]fileProgram {
	remove := fileProgram{table: options.New(0, "-dfiIprRv --dir --force --ignore-fail-on-non-empty --parents --recursive --verbose")}
	loose := options.New(0, "-abcdfhiLlnpPrRsTuvD -gmoS= -t|--target-directory= --*?")
	return map[string]fileProgram{
		"rm": remove, "rmdir": remove, "unlink": remove, "rimraf": remove,
		"truncate": {table: options.New(0, "-c -s= --size= --no-create"), follows: true},
		"shred":    {table: options.New(0, "-fuvz -n="), follows: true},
		"mkdir":    {table: loose},
		"touch":    {table: options.New(0, "-achm -drt= --*?"), follows: true},
		"tee":      {table: loose, follows: true},
		"chmod":    {table: loose, follows: true, skip: 1},
		"mv":       {table: loose, hasDestination: true},
		"cp":       {table: loose, follows: true, hasDestination: true},
		"install":  {table: loose, hasDestination: true},
		"ln":       {table: loose, hasDestination: true},
	}
})

func (t *tracer) fileProgram(c call, level effect.Level, program fileProgram) {
	line := program.table.Parse(c.args)
	operands := line.Operands
	if line.Unknown == "" && !line.Has("--reference") { // in chmod -x, the mode looks like an option
		operands = operands[min(program.skip, len(operands)):]
	}
	// With a backup, or an option that we do not know, it may write to more than its operands.
	t.RunsProgram = t.RunsProgram || line.Unknown != "" || line.Has("-b", "-S", "--backup", "--parents")
	switch {
	case level == effect.Destroys:
		if line.Unknown != "" {
			t.unlisted(c.String())
		}
		if program.hasDestination && c.name != "mv" {
			operands = operands[max(len(operands)-1, 0):]
		}
		shownCall := c.String() // it is as long as all operands together
		for _, operand := range slices.Concat(operands, line.Values("-t")) {
			t.destroy(operand, program.follows, shownCall)
		}
	case program.hasDestination && (c.name != "install" || !line.Has("-d")):
		t.transfer(c, line, program)
	default:
		for _, operand := range operands {
			t.write(Path{Name: operand, Follows: program.follows, IsWhole: line.Has("-R", "--recursive")})
		}
	}
	t.relinks = t.relinks || c.name == "ln" || c.name == "mv" && slices.ContainsFunc(operands, t.isLink)
}

// transfer takes a command that moves, copies or links its sources to a destination.
func (t *tracer) transfer(c call, line options.Line, program fileProgram) {
	sources, destination := line.Operands, "."
	if folders := line.Values("-t"); len(folders) > 0 {
		destination = folders[0]
	} else if last := len(sources) - 1; last > 0 {
		sources, destination = sources[:last], sources[last]
	}
	replacesDestination := line.Has("-T", "--no-target-directory") || c.name == "ln" && line.Has("-n", "-h")
	isIntoFolder := !replacesDestination && t.isFolder(destination)
	if !isIntoFolder {
		t.write(Path{Name: destination, Follows: program.follows || strings.Contains(destination, computed), IsWhole: true})
	}
	for _, source := range sources {
		if c.name == "mv" {
			t.write(Path{Name: source, IsWhole: true})
		}
		if isIntoFolder {
			t.write(Path{Name: destination + "/" + t.mark(t.namesOf(source)), Follows: program.follows, IsWhole: true})
		}
	}
}

// namesOf returns the last parts of the paths that a word stands for.
func (t *tracer) namesOf(word string) (names values) {
	for _, pattern := range t.absolute(t.valuesOf(word)) {
		matches, _ := filepath.Glob(pattern) // a pattern that is not well formed is a plain name
		if len(matches) == 0 || len(matches) > maxValues {
			matches = []string{pattern}
		}
		for _, match := range matches {
			name := path.Base(match)
			if strings.Contains(name, computed) || strings.Contains(match, "**") {
				name = "**/*"
			}
			names = append(names, name)
		}
	}
	return names
}

// isFolder reports whether a word can only be a folder that is there already.
func (t *tracer) isFolder(word string) bool {
	return !slices.ContainsFunc(t.absolute(t.valuesOf(word)), func(name string) bool {
		info, err := os.Stat(name)
		return err != nil || !info.IsDir()
	})
}

func (t *tracer) isLink(word string) bool {
	return slices.ContainsFunc(t.resolve(word), func(name string) bool {
		_, err := os.Readlink(name)
		return err == nil
	})
}

func (t *tracer) sed(c call) {
	line := sedOptions.Parse(c.args)
	// BSD's sed takes the suffix of its backups as a word of its own, which is mostly empty.
	scripts, operands := line.Values("-e"), slices.DeleteFunc(line.Operands, func(word string) bool { return word == "" })
	if len(scripts) == 0 && len(operands) > 0 && !arguments(c.args).mention("", "file") {
		scripts, operands = operands[:1], operands[1:]
	}
	mayDoMore := func(script string) bool { return !sedReads().MatchString(script) }
	t.RunsProgram = t.RunsProgram || line.Unknown != "" || slices.ContainsFunc(scripts, mayDoMore)
	if !line.Has("-i") && (line.Unknown == "" || !arguments(c.args).mention("i")) {
		return
	}
	for _, operand := range operands {
		t.write(Path{Name: operand, Follows: arguments(c.args).mention("", "follow-symlinks")})
		if suffix := strings.Join(line.Values("-i"), ""); suffix != "" {
			t.write(Path{Name: operand + suffix})
		}
	}
}

// reachesOutOfDatabase matches what makes sqlite3 write to more than its own file.
var reachesOutOfDatabase = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?im)\b(?:attach|writefile|load_extension|edit\s*\(|vacuum\s+(?:\w+\s+)?into)|^\s*\.(?:[abceo]|lo|op|re[cs]|s[ahy]|tr)`)
})

// sqlite takes the database of sqlite3 for a file like any other. It reports false if the command may do more.
func (t *tracer) sqlite(c call, input string) bool {
	line := sqliteOptions.Parse(c.args)
	file := line.Operand(0)
	texts := strings.Join(slices.Concat(line.Values("-cmd"), line.Operands[min(1, len(line.Operands)):], []string{input}), "\n")
	if line.Unknown != "" || file == "" || strings.HasPrefix(file, "file:") || reachesOutOfDatabase().MatchString(texts) {
		return false
	}
	t.write(Path{Name: file, Follows: true})
	t.RunsProgram = t.RunsProgram || len(line.Operands) == 1 || strings.Contains(texts, computed) || strings.Contains(texts, ".read")
	t.isAccountedFor = true
	return true
}

var cacheSweep = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[^- ]\S*( -type [df])? -name (\*\.py[co]|__pycache__|\.DS_Store)( -type [df])?( -prune)? (-delete|-exec rm -r?f? \{\} [+;])$`)
})

// findThatDestroys stays below its first words, if it follows no links and runs nothing but rm.
func (t *tracer) findThatDestroys(c call) {
	if cacheSweep().MatchString(strings.Join(c.args, " ")) {
		t.isAccountedFor = true
		t.write(Path{Name: t.mark(t.foundBy(c.args))})
		return
	}
	starts := startsOfFind(c.args)
	for _, start := range starts {
		t.destroy(start, false, c.String())
	}
	if len(starts) == 0 {
		t.unlisted(c.String())
	}
	inCommand := false
	for i, arg := range c.args {
		switch {
		case findRunners[arg]:
			inCommand = true
		case arg == ";" || arg == "+":
			inCommand = false
		case arg == "-follow" || findOutputs[arg] || strings.Contains(arg, computed) && !inCommand:
			t.unlisted(c.String())
		case inCommand && arg != "{}" && !strings.HasPrefix(arg, "-") && (arg != "rm" || !strings.HasPrefix(c.args[i-1], "-exec")):
			t.unbounded(c.String())
		}
	}
}

var findOutputs = words.NewSet("-fprint -fprint0 -fprintf -fls")

// findThatWrites follows the commands that find runs.
func (t *tracer) findThatWrites(c call) {
	for i, arg := range c.args {
		rest := c.args[i+1:]
		switch {
		case findOutputs[arg] && len(rest) > 0:
			t.write(Path{Name: rest[0], Follows: true})
		case findRunners[arg]:
			t.command(replaceIn(rest[:len(execWords(rest))], "{}", t.mark(t.foundBy(c.args[:i]))), "")
		}
	}
}

var deletesFiles = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\b(?:rmtree|rmSync|rmdirSync|unlinkSync|rm_rf|rm_r|os\.remove|unlink)\b`)
})

// destroysOnlyFiles reports whether a destructive command would be none without the calls in its code that remove files.
func destroysOnlyFiles(c call, input string) bool {
	if c.name == "rsync" || c.name == "tar" {
		return true
	}
	argv := []string{c.name}
	for _, word := range c.args {
		argv = append(argv, deletesFiles().ReplaceAllString(word, "x"))
	}
	return runners[c.name] && reader{input: deletesFiles().ReplaceAllString(input, "x")}.command(argv).Level < effect.Destroys
}
