package shell

import (
	"path"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/lang/effect"
	"github.com/chronoguard/chronoguard/internal/lang/options"
	"github.com/chronoguard/chronoguard/internal/lang/words"
)

// A call is a program and its arguments.
type call struct {
	name string
	args []string
}

func (c call) String() string { return shown(strings.Join(append([]string{c.name}, c.args...), " ")) }

// systemFolders are where a program is taken to be the one that its name says.
var systemFolders = words.NewSet("/bin /usr/bin")

func (r reader) command(argv []string) effect.Effect {
	if len(argv) == 0 {
		return effect.Effect{}
	}
	r.depth++
	if r.depth > maxNesting {
		return effect.Destroy("the command nests too deeply to examine")
	}
	if line, isOfWindows := windowsLineOf(argv); isOfWindows {
		return r.windowsLine(line)
	}
	c := newCall(argv)
	e := r.program(c)
	isComputed := func(arg string) bool { return strings.Contains(arg, computed) }
	switch {
	case e.Level > effect.Reads:
		return e.Worse(r.harm(c))
	case argv[0] != c.name && !systemFolders[strings.TrimSuffix(argv[0], "/"+c.name)]:
		return effect.Unclear(shown(argv[0]) + " could be any program")
	case !neverWrites(c.name) && slices.ContainsFunc(c.args, isComputed):
		return effect.Unclear("an argument of " + c.name + " is known only when it runs")
	}
	return e
}

// newCall knows a program by any of its spellings, such as git-filter-repo for git filter-repo.
func newCall(argv []string) call {
	name := programName(argv[0])
	if subcommand, isOfGit := strings.CutPrefix(strings.ReplaceAll(name, "_", "-"), "git-"); isOfGit {
		return call{"git", append([]string{strings.TrimSuffix(subcommand, ".py")}, argv[1:]...)}
	}
	return call{name, argv[1:]}
}

// gnuNames are those under which macOS and the BSDs have GNU's programs.
var gnuNames = words.NewSet("gsed grm grmdir gmv gcp gln gfind gxargs gtar gchmod gchown gtruncate gshred gdd gtee gmake")

// programName drops the folder, and the version in a package's name such as prisma@latest.
func programName(word string) string {
	name, _, _ := strings.Cut(path.Base(word), "@")
	name = strings.TrimSuffix(name, ".exe")
	if !strings.Contains(name, ".") { // macOS runs rm for RM, but the capitals of a script part its words
		name = strings.ToLower(name)
	}
	if gnuNames[name] {
		return name[1:]
	}
	return name
}

// program tries to prove that a call is a read. What it returns for any other is only a lower bound.
func (r reader) program(c call) effect.Effect {
	if takesAnyWords[c.name] {
		return effect.Effect{}
	}
	if table := readerTables()[c.name]; table != nil {
		return understood(c, table.Parse(c.args))
	}
	if w, wraps := wrappers[c.name]; wraps {
		return r.wrapped(c, w)
	}
	if u, known := utilities[c.name]; known {
		line := u.table.Parse(c.args)
		return u.judge(c, line).Worse(understood(c, line))
	}
	switch {
	case shells[c.name]:
		return r.shell(c)
	case c.name == "eval":
		return r.script(strings.Join(c.args, " "))
	case c.name == "find":
		return r.find(c)
	case c.name == "git":
		return git(c)
	case c.name == "tar":
		return tar(c)
	case writers[c.name]:
		return effect.Change(c.name + " writes files")
	}
	return withSubcommands(c)
}

var writers = words.NewSet("mkdir touch cp mv ln chmod chown chgrp install patch mktemp zip gzip gunzip scp make rsync")

// understood is a read if the line has no unknown option.
func understood(c call, line options.Line) effect.Effect {
	if line.Unknown == "" {
		return effect.Effect{}
	}
	return effect.Change(c.name + " with " + shown(line.Unknown) + ", which is not known to only read")
}

func changeIf(writes bool, reason string) effect.Effect {
	if writes {
		return effect.Change(reason)
	}
	return effect.Effect{}
}
