package shell

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/chronoguard/chronoguard/internal/lang/effect"
	"github.com/chronoguard/chronoguard/internal/lang/words"
)

// A Listing is the simple commands of a line, for rules.
type Listing struct {
	// Commands are in the order of the text. One that another runs, as with sudo or sh -c, follows that.
	// A part of a word that is known only when it runs stands as it is written, such as $HOME.
	Commands [][]string
	// IsComplete is false if the line may do something that the commands' words do not show.
	IsComplete bool
}

// List takes a command line apart.
func List(text string) Listing {
	l := &lister{Listing: Listing{IsComplete: true}}
	l.script(text)
	return l.Listing
}

type lister struct {
	Listing
	depth int
}

func (l *lister) script(text string) {
	if isTooLarge(text) || !walk(text, l.node) {
		l.IsComplete = false
	}
}

func (l *lister) node(node syntax.Node) bool {
	switch n := node.(type) {
	case *syntax.Stmt:
		if call, isSimple := n.Cmd.(*syntax.CallExpr); isSimple && len(call.Args) > 0 {
			l.IsComplete = l.IsComplete && !strings.Contains(literal(call.Args[0]), computed)
			l.command(asWritten(call.Args), hereText(n))
		}
	case *syntax.Assign:
		l.IsComplete = l.IsComplete && n.Name != nil && !steersPrograms(n.Name.Value)
	case *syntax.Redirect:
		l.IsComplete = l.IsComplete && (redirect(n).Level == effect.Reads || staysBelow(literal(n.Word)))
	}
	return true
}

func asWritten(args []*syntax.Word) (argv []string) {
	source := func(part syntax.WordPart, _ bool) string { return sourceOf(part) }
	for _, arg := range args {
		var word strings.Builder
		for _, part := range arg.Parts {
			writePart(&word, part, "", source)
		}
		argv = append(argv, word.String())
	}
	return argv
}

func (l *lister) command(argv []string, input string) {
	if len(argv) == 0 {
		return
	}
	if l.depth == maxNesting {
		l.IsComplete = false
		return
	}
	l.depth++
	defer func() { l.depth-- }()
	if systemFolders[path.Dir(argv[0])] {
		argv = append([]string{path.Base(argv[0])}, argv[1:]...)
	}
	l.Commands = append(l.Commands, argv)
	c := newCall(argv)
	line, isOfWindows := windowsLineOf(argv)
	switch w, wraps := wrappers[c.name]; {
	case isOfWindows:
		l.IsComplete = l.IsComplete && line.bash != ""
		l.script(line.bash)
	case wraps:
		l.wrapped(c, w)
	case c.name == "eval":
		l.script(strings.Join(c.args, " "))
	case shells[c.name] && shellOptions.Parse(c.args).Has("-c"):
		l.script(shellOptions.Parse(c.args).Operand(0))
	case shells[c.name]:
		l.script(strings.ReplaceAll(input, computed, "$x"))
	case c.name == "find":
		for i, arg := range c.args {
			if findRunners[arg] {
				l.command(c.args[i+1:][:len(execWords(c.args[i+1:]))], "")
			}
		}
	}
}

func (l *lister) wrapped(c call, w wrapper) {
	line := w.table.Parse(c.args)
	inner := line.Operands
	if w.inner != nil && c.name != "xargs" {
		inner, _ = w.inner(line)
	}
	isSteering := func(word string) bool {
		name, _, isAssignment := strings.Cut(word, "=")
		return isAssignment && steersPrograms(name)
	}
	l.IsComplete = l.IsComplete && line.Unknown == "" && !slices.ContainsFunc(line.Operands, isSteering)
	l.command(inner, "")
}

var steeringVariables = words.NewSet("PATH path ENV BASH_ENV SHELL IFS CDPATH HOME PAGER EDITOR NODE_OPTIONS PYTHONSTARTUP PERL5OPT RUBYOPT MAKEFLAGS GOFLAGS")

// steersPrograms reports whether a variable can make a command run another program than its words say.
func steersPrograms(name string) bool {
	return steeringVariables[name] || strings.HasPrefix(name, "LD_") || strings.HasPrefix(name, "DYLD_") || strings.HasPrefix(name, "GIT_")
}

// staysBelow reports whether a path is spelled out, and lies in the folder in which the command runs.
func staysBelow(name string) bool {
	return !strings.Contains(name, computed) && !path.IsAbs(name) && !strings.HasPrefix(name, "~") && !slices.Contains(strings.Split(name, "/"), "..")
}
