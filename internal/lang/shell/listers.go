package shell

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/chronoguard/chronoguard/internal/lang/words"
	"github.com/chronoguard/chronoguard/internal/sys/files"
)

// This file knows the programs that print paths, for $(…), xargs and read.

var (
	// passLinesOn print some of the lines of their input, if they are given no file.
	passLinesOn  = words.NewSet("sort uniq head tail tac cat shuf")
	printNumbers = words.NewSet("seq expr wc nproc")
	printOneName = words.NewSet("whoami hostname uuidgen uname id")
)

// anywhereBelow follows a folder in a pattern that stands for all that is in it.
const anywhereBelow = "/**/*"

func (t *tracer) printedByAll(stmts []*syntax.Stmt) (printed values) {
	if len(stmts) == 0 {
		return unknown
	}
	for _, stmt := range stmts {
		printed = printed.or(t.printedBy(stmt, unknown))
	}
	return printed
}

// printedBy returns the paths that a statement may print, given those on its input.
func (t *tracer) printedBy(stmt *syntax.Stmt, input values) values {
	if t.printed[stmt] == nil { // or each stage of a long pipeline would go through all before it
		t.printed[stmt] = t.examinePrinter(stmt, input)
	}
	return t.printed[stmt]
}

func (t *tracer) examinePrinter(stmt *syntax.Stmt, input values) values {
	if pair, isPair := stmt.Cmd.(*syntax.BinaryCmd); isPair {
		first := t.wordsOf(pair.X)
		switch {
		case pair.Op == syntax.Pipe:
			return t.printedBy(pair.Y, t.printedBy(pair.X, input))
		case len(first) == 2 && first[0] == "cd" && slices.Equal(wordsOf(pair.Y), []string{"pwd"}):
			return t.absolute(t.valuesOf(first[1]))
		}
		return t.printedBy(pair.X, input).or(t.printedBy(pair.Y, input))
	}
	argv := t.wordsOf(stmt)
	if len(argv) == 0 {
		return unknown
	}
	return t.printedByProgram(newCall(argv), input)
}

func (t *tracer) printedByProgram(c call, input values) values {
	operands := withoutOptions(c.args)
	last := t.valuesOf(lastOperand(c.args))
	if processes := t.processesPrintedBy(c); processes != nil {
		return processes
	}
	switch {
	case c.name == "true":
		return values{}
	case c.name == "echo":
		return t.valuesOfAll(operands)
	case c.name == "pwd":
		return t.folders()
	case c.name == "realpath" || c.name == "readlink" && arguments(c.args).mention("fem"):
		return t.absolute(last)
	case c.name == "dirname":
		return last.each(path.Dir)
	case c.name == "basename", printOneName[c.name]:
		return anyName
	case printNumbers[c.name], c.name == "date" && !strings.Contains(c.String(), "/"):
		return number
	case c.name == "mktemp":
		return t.temporaryName(c)
	case c.name == "ls":
		return t.valuesOfAll(operands).or(values{"." + anywhereBelow})
	case c.name == "find":
		return t.foundBy(c.args)
	case (c.name == "fd" || c.name == "fdfind") && len(operands) <= 2 && !strings.Contains(c.String(), "/"):
		return values{"." + anywhereBelow}
	case c.name == "git":
		return t.printedByGit(c)
	case c.name == "grep" || c.name == "egrep" || c.name == "fgrep" || c.name == "rg":
		return t.printedByGrep(c, input)
	case c.name == "xargs" && len(operands) > 0 && operands[0] == "grep" && arguments(c.args).mention("lL"):
		return input
	case passLinesOn[c.name] && !slices.ContainsFunc(operands, isNoNumber), c.name == "tr" && lastOperand(c.args) == `\0`:
		return input
	}
	return unknown
}

func isNoNumber(word string) bool { return strings.Trim(word, "+0123456789") != "" }

func (t *tracer) valuesOfAll(words []string) (all values) {
	for _, word := range words {
		all = all.or(t.valuesOf(word))
	}
	return all
}

// unique stands for the name that mktemp chooses.
const unique = "tmp.XXXXXXXXXX"

// areAllTemporary reports whether some patterns lie in what mktemp makes.
func areAllTemporary(patterns values) bool {
	return len(patterns) > 0 && !slices.ContainsFunc(patterns, func(name string) bool {
		return !strings.HasPrefix(name, filepath.Join(os.TempDir(), unique)) || strings.Contains(name, computed) || strings.Contains(name, "..")
	})
}

func (t *tracer) temporaryName(c call) values {
	operands := withoutOptions(c.args)
	switch {
	case arguments(c.args).mention("p", "tmpdir"):
		return t.valuesOfAll(operands).followedBy(values{"/" + unique})
	case len(operands) == 0 || arguments(c.args).mention("t"):
		return values{filepath.Join(os.TempDir(), unique)}
	}
	return t.valuesOfAll(operands)
}

// foundBy returns what find prints, or passes to a command as {}.
func (t *tracer) foundBy(args []string) values {
	starts := startsOfFind(args)
	if slices.Contains(args, "-L") || slices.Contains(args, "-follow") || slices.Contains(args, "-printf") {
		return unknown
	}
	if len(starts) == 0 {
		starts = []string{"."}
	}
	ending := values{anywhereBelow}
	at := slices.Index(args, "-name")
	isOnlyName := !slices.ContainsFunc(args, func(arg string) bool { return arg == "-o" || arg == "-or" })
	if at >= 0 && at+1 < len(args) && isOnlyName && (at == 0 || args[at-1] != "!" && args[at-1] != "-not") {
		ending = values{"/**/"}.followedBy(t.valuesOf(args[at+1]))
	}
	return t.valuesOfAll(starts).followedBy(ending)
}

func startsOfFind(args []string) []string {
	end := slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-") || arg == "(" || arg == "!" })
	if end < 0 {
		return args
	}
	return args[:end]
}

func (t *tracer) printedByGrep(c call, input values) values {
	line := readerTables()[c.name].Parse(c.args)
	searched := line.Operands
	if !line.Has("-e", "-f", "--regexp", "--file", "--files") {
		searched = searched[min(1, len(searched)):]
	}
	printsNames := line.Has("-l", "-L", "--files", "--files-with-matches", "--files-without-match")
	followsLinks := line.Has("-R", "--dereference-recursive", "--follow") || c.name == "rg" && line.Has("-L")
	switch {
	case line.Unknown != "" || followsLinks:
		return unknown
	case !printsNames && len(searched) == 0 && !line.Has("-o", "-r", "--only-matching", "--recursive"):
		return input
	case !printsNames:
		return unknown
	case len(searched) == 0:
		searched = []string{"."}
	}
	return t.valuesOfAll(searched).followedBy(values{anywhereBelow})
}

func (t *tracer) printedByGit(c call) values {
	sub, args := cmp.Or(c.args...), arguments(c.args)
	listsPaths := sub == "ls-files" || sub == "grep" && args.mention("lL") || args.mention("", "name-only")
	leadsOut := func(arg string) bool { return strings.HasPrefix(arg, "../") || filepath.IsAbs(arg) }
	switch {
	case sub == "rev-parse" && args.mention("", "show-toplevel"):
		return t.folders().each(func(dir string) string { return cmp.Or(files.RepositoryOf(filepath.Clean(dir)), computed) })
	case sub == "rev-parse" && !strings.Contains(c.String(), "git-"), sub == "describe", sub == "branch" && args.mention("", "show-current"):
		return anyName
	case listsPaths && !strings.HasPrefix(sub, "-") && !slices.ContainsFunc(args, leadsOut):
		return values{"." + anywhereBelow}
	}
	return unknown
}

func withoutOptions(args []string) []string {
	return slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.HasPrefix(arg, "-") })
}
