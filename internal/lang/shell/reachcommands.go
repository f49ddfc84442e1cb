package shell

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/chronoguard/chronoguard/internal/lang/effect"
)

// This file finds the reach of one simple command, and of the commands that it runs in turn.

func (t *tracer) command(argv []string, input string) {
	if len(argv) == 0 {
		return
	}
	t.depth++
	defer func() { t.depth-- }()
	c := newCall(argv)
	t.part = c.String()
	level := reader{input: input}.command(argv).Level
	t.MakesTemporary = t.MakesTemporary || c.name == "mktemp"
	t.hasUnseenVariables = t.hasUnseenVariables || readsOtherVariables(c)
	_, wraps := wrappers[c.name]
	line, isOfWindows := windowsLineOf(argv)
	switch {
	case t.depth > maxNesting:
		t.unbounded("the command nests too deeply to examine")
	case isOfWindows:
		t.windowsLine(line, level)
	case c.name == "cd" || c.name == "pushd" || c.name == "popd":
		t.mayBeIn(t.folderAfter(c))
	case c.name == "read" || c.name == "mapfile" || c.name == "readarray":
		for _, name := range withoutOptions(c.args) {
			t.assign(name, t.input)
		}
	case level == effect.Reads:
	case c.name == "sqlite3" && t.sqlite(c, input):
	case t.readsDatabase(c):
	case containerTools[c.name] && t.container(c, level):
	case endsProcesses(c) && t.signal(c):
	case t.listsDatabases && reasonOf(c) == toDatabase:
		t.databaseWrite(c, level)
	case whyBeyond(c, level) != "":
		t.beyond(c, whyBeyond(c, level))
	case wraps:
		t.wrapped(c, level)
	case c.name == "eval":
		t.script(strings.Join(c.args, " "))
	case shells[c.name] && shellOptions.Parse(c.args).Has("-c"):
		t.shellWithScript(shellOptions.Parse(c.args).Operands)
	case shells[c.name] && input != "":
		t.script(input)
	case level < effect.Destroys && c.name != "find" && readsWhateverItsWords(argv):
		t.RunsProgram = true // one of them may still turn out to be an option that writes
	case c.name == "git":
		t.git(c, level)
	case level == effect.Destroys && destroysOnlyFiles(c, input):
		t.unlisted(c.String())
	default:
		t.program(c, level)
	}
}

// readsWhateverItsWords reports whether a command would be a read, if its computed words were plain ones.
func readsWhateverItsWords(argv []string) bool {
	plainWords := make([]string, len(argv))
	for i, word := range argv {
		plainWords[i] = shown(word)
	}
	return reader{}.command(plainWords).Level == effect.Reads
}

// shellWithScript takes the operands of sh -c: a script, and then its $0, its $1 and so on.
func (t *tracer) shellWithScript(operands []string) {
	if len(operands) == 0 {
		return
	}
	for i, word := range operands[1:] {
		t.assign(strconv.Itoa(i), t.valuesOf(word))
		if i > 0 {
			t.assign("@", t.valuesOf(word))
		}
	}
	t.script(operands[0])
}

func (t *tracer) wrapped(c call, level effect.Level) {
	w := wrappers[c.name]
	line := w.table.Parse(c.args)
	inner := line.Operands
	if c.name == "xargs" {
		inner = t.withInput(line.Operands, line.Values("-I", "-i"), line.Has("-a", "--arg-file"))
	} else if w.inner != nil {
		inner, _ = w.inner(line)
	}
	changesFolder := c.name == "env" && line.Has("-C", "--chdir")
	if level == effect.Destroys && (line.Unknown != "" || changesFolder) {
		t.unbounded(c.String())
	}
	if changesFolder {
		t.mayBeIn(t.folderAfter(call{"cd", line.Values("-C", "--chdir")}))
	}
	if c.name == "env" && t.listsDatabases {
		for _, word := range line.Operands[:len(line.Operands)-len(inner)] {
			name, value, isAssignment := strings.Cut(word, "=")
			t.assign(name, t.valuesOf(value))
			t.hasUnseenVariables = t.hasUnseenVariables || !isAssignment || strings.Contains(name, computed)
		}
		t.hasUnseenVariables = t.hasUnseenVariables || line.Has("-i", "-u", "--unset", "--ignore-environment")
	}
	t.command(inner, "")
}

// withInput returns the command that xargs runs.
func (t *tracer) withInput(inner, placeholders []string, readsFile bool) []string {
	mark := t.mark(t.input)
	if readsFile {
		mark = computed
	}
	if len(inner) > 0 && len(placeholders) == 0 {
		return append(slices.Clone(inner), mark)
	}
	return replaceIn(inner, cmp.Or(cmp.Or(placeholders...), "{}"), mark)
}

func replaceIn(words []string, old, with string) (replaced []string) {
	for _, word := range words {
		replaced = append(replaced, strings.ReplaceAll(word, old, with))
	}
	return replaced
}
