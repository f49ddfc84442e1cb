package shell

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"

	"github.com/chronoguard/chronoguard/internal/lang/effect"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// This file says where a command's writes go, for those who undo them from a
// snapshot of one folder. A script can write anywhere, and that is not seen here.
// But a write that the line itself shows is never dropped: its path is known, or is reported as unknown.

// A Reach is what a command line is known to write to.
type Reach struct {
	// Writes and Destroys are absolute paths, which may be patterns. A destroyed one may lose all that is below it.
	Writes, Destroys []Path
	// Git has the commands that write to a repository.
	Git []GitCommand
	// Outside is a part of the command that writes to something other than files, or "". Why says what it does there.
	Outside, Why string
	// Databases are the parts that write to one. Only [ReachBesideDatabases] lists them.
	Databases []DatabaseWrite
	// Stays are the parts that change something else too, where that loses nothing, as the start of a container does.
	Stays []string
	// Signals are the parts that end processes.
	Signals []Signal
	// Pushes are the runs of git push that may drop commits from a remote.
	Pushes []Push
	// NewWorkTrees are the absolute folders that git worktree add makes.
	NewWorkTrees []string
	// MakesTemporary is set if it runs mktemp.
	MakesTemporary bool
	// Unbounded is a destructive part whose paths are not all known, or "".
	Unbounded string
	// MayDestroyMore is set if what such a part destroys may be more than files, or may be all of them.
	MayDestroyMore bool
	// Unresolved is any other part that writes to a path which is not known, or "".
	Unresolved string
	// RunsProgram is set if a part may change more than Writes, Destroys and Git have.
	RunsProgram bool
	// InBackground is set if part of the command is left running in the background.
	InBackground bool

	// forcedPushes also counts those that Pushes lacks. The other two are for [Reach.BesidePushes].
	forcedPushes                         int
	outsideBesidePushes, whyBesidePushes string
}

// A Path is a file as a command names it. In a pattern, ** stands for any number of folders.
type Path struct {
	Name string
	// Follows is set if a link at its end is written through, and not itself replaced.
	Follows bool
	// IsWhole is set if the command is meant to change all that is below it too.
	IsWhole bool
}

// ReachOf examines a command line that starts in the folder dir.
func ReachOf(text, dir string) Reach { return newTracer(dir).reachOf(text) }

func (t *tracer) reachOf(text string) Reach {
	if isTooLarge(text) {
		return Reach{Unbounded: "the command is too large to examine", MayDestroyMore: true, RunsProgram: true}
	}
	t.script(withEnvironment(text))
	if len(t.Destroys) > 0 && (strings.Contains(text, "shopt") || strings.Contains(text, "setopt") || strings.Contains(text, "CDPATH")) {
		t.unlisted("it changes how the shell finds paths")
	}
	hasFoundTheHarm := len(t.Destroys) > 0 || t.isAccountedFor || t.Unbounded != "" || t.forcedPushes != 0
	if e := Classify(text); e.Level == effect.Destroys && !hasFoundTheHarm {
		t.unbounded(e.Reason)
	}
	t.RunsProgram = t.RunsProgram || t.Outside+t.Unbounded+t.Unresolved != ""
	return t.Reach
}

var (
	variableUse = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$(?:\{[A-Z_]+\}|[A-Z_]+\b)`) })
	plainPath   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^/[\w./-]*$`) })
)

// withEnvironment fills in the variables that name a folder, such as $HOME, unless the command sets them.
func withEnvironment(text string) string {
	return variableUse().ReplaceAllStringFunc(text, func(use string) string {
		name := strings.Trim(use, "${}")
		value := os.Getenv(name)
		if !plainPath().MatchString(value) || name == "_" || strings.HasSuffix(name, "PWD") || strings.Contains(text, name+"=") {
			return use
		}
		return value
	})
}

type tracer struct {
	Reach
	// dirs has every folder that the shell may be in by now, since a cd may fail or be in a
	// subshell, and visited every one that it may have been in.
	dirs, visited values
	// variables and parts have the values of the shell's variables and of the computed parts of words.
	variables map[string]values
	parts     []values
	// input has the paths that the present statement may read, and printed those that others print.
	input   values
	printed map[*syntax.Stmt]values
	texts   knownTexts
	// lookups are the ways in which the command finds processes, for [tracer.lookUp].
	lookups []Processes
	// part is the command that is being examined, for a person.
	part  string
	depth int
	// listsDatabases is set for [ReachBesideDatabases], and hasUnseenVariables once the line may have set some that nothing here has seen.
	listsDatabases, hasUnseenVariables bool
	// isInLoop is set while the body of a loop is examined.
	isInLoop bool
	// isAccountedFor is set once a destructive part has been found to stay in the project without naming paths.
	isAccountedFor bool
	// relinks is set once a link may have been made or moved, so that a later path may lead elsewhere than it does now.
	relinks bool
}

func newTracer(dir string) *tracer {
	return &tracer{
		dirs: []string{dir}, visited: []string{dir}, input: unknown,
		variables: map[string]values{}, printed: map[*syntax.Stmt]values{}, texts: knownTexts{input: unknown, files: map[string]values{}},
	}
}

func (t *tracer) beyond(c call, why string) {
	t.setOutside(c, why)
	if t.outsideBesidePushes == "" {
		t.outsideBesidePushes = plain.Clip(c.String(), 100)
		t.whyBesidePushes = why
	}
}

func (t *tracer) setOutside(c call, why string) {
	if t.Outside == "" {
		t.Outside = plain.Clip(c.String(), 100)
		t.Why = why
	}
}

// unlisted takes a part that destroys only files, whose paths are not known.
func (t *tracer) unlisted(why string) { t.Unbounded = cmp.Or(t.Unbounded, plain.Clip(why, 100)) }

func (t *tracer) unbounded(why string) {
	t.unlisted(why)
	t.MayDestroyMore = true
}

func (t *tracer) unresolved(why string) { t.Unresolved = cmp.Or(t.Unresolved, plain.Clip(why, 100)) }

func (t *tracer) script(text string) {
	if !walk(t.withVariables(text), t.node) {
		t.unbounded("the command cannot be parsed")
	}
}

func (t *tracer) node(node syntax.Node) bool {
	switch n := node.(type) {
	case *syntax.BinaryCmd:
		return t.pair(n)
	case *syntax.Stmt:
		t.statement(n)
	case *syntax.ForClause, *syntax.WhileClause:
		return t.loop(n)
	case *syntax.WordIter:
		if !n.InPos.IsValid() {
			t.assign(n.Name.Value, unknown)
		}
		for _, item := range n.Items {
			t.assign(n.Name.Value, t.valuesOfAll(t.words(item)))
		}
	case *syntax.Assign:
		t.assignment(n)
	case *syntax.UnaryArithm:
		t.counter(n.X)
	case *syntax.BinaryArithm:
		t.counter(n.X)
	}
	return true
}

// loop examines a loop twice, since one round may leave a variable or a folder for the next.
func (t *tracer) loop(loop syntax.Node) (goesIn bool) {
	if t.isInLoop {
		return true
	}
	t.isInLoop = true
	syntax.Walk(loop, t.node)
	clear(t.printed)
	syntax.Walk(loop, t.node)
	t.isInLoop = false
	return false
}

func (t *tracer) pair(pair *syntax.BinaryCmd) (goesIn bool) {
	if pair.Op == syntax.AndStmt {
		t.chain(pair)
		return false
	}
	if e := (reader{}).node(pair); e.Level == effect.Destroys && (reader{}).statement(pair.Y).Level < effect.Destroys {
		t.unbounded(e.Reason)
	}
	if pair.Op != syntax.Pipe {
		return true
	}
	outer := t.input
	syntax.Walk(pair.X, t.node)
	t.input = t.printedBy(pair.X, outer)
	t.texts.piped = pipedText{pair.Y, t.textPrintedBy(pair.X)}
	syntax.Walk(pair.Y, t.node)
	t.input = unknown
	return false
}

func (t *tracer) statement(stmt *syntax.Stmt) {
	t.InBackground = t.InBackground || stmt.Background || stmt.Coprocess
	t.texts.input = t.textGivenTo(stmt)
	defer t.noteTextWritten(stmt, t.textPrintedBy(stmt))
	for _, r := range stmt.Redirs {
		if r.Op == syntax.RdrIn || r.Op == syntax.WordHdoc || r.Hdoc != nil {
			t.input = t.inputFrom(r)
		}
		if redirect(r).Level > effect.Reads {
			t.part = "a redirection to " + shown(literal(r.Word))
			t.write(Path{Name: t.word(r.Word), Follows: true})
		}
	}
	argv := t.wordsOf(stmt)
	if call, isSimple := stmt.Cmd.(*syntax.CallExpr); isSimple && argv != nil {
		for _, a := range call.Assigns { // they hold for this command, which the walk comes to first
			t.assignment(a)
		}
	}
	t.command(argv, hereText(stmt))
	emptiesFile := stmt.Cmd == nil || printsNothing[strings.Join(wordsOf(stmt), " ")]
	if len(stmt.Redirs) > 0 && emptiesFile && (reader{}).statement(stmt).Level == effect.Destroys {
		t.destroy(literal(stmt.Redirs[0].Word), true, "a redirection empties a file whose name is computed")
	}
}

// inputFrom returns the paths that a redirection gives a statement to read.
func (t *tracer) inputFrom(r *syntax.Redirect) values {
	if r.Op == syntax.WordHdoc {
		return t.valuesOf(t.word(r.Word))
	}
	if len(r.Word.Parts) == 1 {
		if process, isProcess := r.Word.Parts[0].(*syntax.ProcSubst); isProcess {
			return t.printedByAll(process.Stmts)
		}
	}
	return unknown
}

// chain follows "cd x && …", in which the rest runs only if the cd has worked.
func (t *tracer) chain(and *syntax.BinaryCmd) {
	links := []*syntax.Stmt{and.Y}
	for first := and.X; ; {
		inner, isBinary := first.Cmd.(*syntax.BinaryCmd)
		if !isBinary || inner.Op != syntax.AndStmt || first.Negated {
			links = append(links, first)
			break
		}
		links, first = append(links, inner.Y), inner.X
	}
	var passed values
	for _, link := range slices.Backward(links) {
		if argv := wordsOf(link); len(argv) > 0 && argv[0] == "cd" && !link.Negated && len(link.Redirs) == 0 {
			passed = append(passed, t.dirs...)
			t.dirs = t.folderAfter(newCall(t.wordsOf(link)))
			t.visited = t.visited.or(t.dirs)
		} else {
			syntax.Walk(link, t.node)
		}
	}
	t.mayBeIn(passed)
}

// folderAfter returns where cd, pushd or popd leads. If that is computed, it keeps a mark, so that nothing is destroyed on a guess.
func (t *tracer) folderAfter(c call) values {
	operands := withoutOptions(c.args)
	switch {
	case c.name == "popd" || slices.Contains(c.args, "-"):
		return values{t.mark(t.valuesOfAll(t.visited))}
	case len(operands) == 0:
		return t.resolve("~")
	case strings.Contains(operands[0], computed):
		return values{t.mark(t.absolute(t.valuesOf(operands[0])))}
	}
	return t.resolve(operands[0])
}

func (t *tracer) mayBeIn(more values) {
	const maxFolders = 16
	if t.dirs = t.dirs.or(more); len(t.dirs) > maxFolders {
		t.dirs = unknown
	}
	t.visited = t.visited.or(t.dirs)
}

// folders returns the patterns of the folders that the shell may be in.
func (t *tracer) folders() values { return t.valuesOfAll(t.dirs) }

// resolve returns a word as the absolute paths that it may be, with its marks. They
// are not cleaned, since a .. after a link leads elsewhere.
func (t *tracer) resolve(word string) values {
	if rest, atHome := strings.CutPrefix(word, "~"); atHome {
		home, _ := os.UserHomeDir()
		word = home + rest
		if home == "" || rest != "" && rest[0] != '/' {
			return unknown
		}
	}
	switch word, isKnown := files.Native(word); {
	case !isKnown:
		return unknown
	case filepath.IsAbs(word):
		return values{word}
	}
	return t.dirs.followedBy(values{"/" + word})
}

// absolute returns the patterns that relative ones stand for.
func (t *tracer) absolute(patterns values) (all values) {
	for _, pattern := range patterns {
		all = all.or(t.valuesOfAll(t.resolve(pattern)))
	}
	return all
}

// write takes a path whose name is a word of the command.
func (t *tracer) write(path Path) {
	for _, name := range t.absolute(t.valuesOf(path.Name)) {
		switch {
		case strings.Contains(name, computed):
			t.unresolved(t.part)
		case !isDiscarded(name):
			t.Writes = append(t.Writes, Path{name, path.Follows, path.IsWhole})
		}
	}
}

// destroy takes only a path that is spelled out, or that mktemp has just made.
func (t *tracer) destroy(word string, follows bool, what string) {
	names := t.resolve(word)
	if found := t.absolute(t.valuesOf(word)); areAllTemporary(found) {
		names = found
	}
	for _, name := range names {
		if strings.Contains(name, computed) || t.relinks {
			t.unlisted(what)
			t.MayDestroyMore = t.MayDestroyMore || isAllIfEmpty(word)
			continue
		}
		t.Destroys = append(t.Destroys, Path{Name: name, Follows: follows})
	}
}

// isAllIfEmpty recognises a word such as "$BUILD"/*, which is the root or the home folder if its variable is not set.
func isAllIfEmpty(word string) bool {
	home, _ := os.UserHomeDir() // without it, only the root counts
	rest := strings.Map(func(r rune) rune {
		if r >= firstPart || string(r) == computed {
			return -1
		}
		return r
	}, word)
	return slices.Contains([]string{"", "~", home}, strings.TrimRight(rest, "/*")) && strings.Contains(rest, "/")
}
