package shell

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/chronoguard/chronoguard/internal/lang/effect"
	"github.com/chronoguard/chronoguard/internal/lang/options"
	"github.com/chronoguard/chronoguard/internal/lang/windows"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/sys/loopback"
)

// A Kind is the command lines that a person allows for good by allowing one of them.
type Kind struct {
	// Name is equal for two lines of one kind. It is "" for a line that has to be asked about each time.
	Name string
	// IsExact is set if Name is the whole command, which may mean something else in another folder.
	IsExact bool
}

// KindOf returns the kind of a line. isUndoable says that all of its effect can be taken back, which makes for a wider kind.
//
// A kind is that of one command. Commands that only read, as in `git push | tail`, make no difference.
// With any other beside it, the kind is that very line.
func KindOf(text string, isUndoable bool) Kind {
	listing := List(text)
	actsAsPerson := func(argv []string) bool { return actsForPerson(newCall(argv)) }
	destroys := Classify(text).Level == effect.Destroys
	if listing.Commands == nil || slices.ContainsFunc(listing.Commands, actsAsPerson) || destroys && strings.ContainsAny(text, "$`") {
		return Kind{}
	}
	only := soleWriter(text)
	if only == nil {
		return exactKind(strings.TrimSpace(text))
	}
	argv := wordsOf(only)
	if name := widerKind(argv, isUndoable); name != "" && !destroys {
		return Kind{Name: name}
	}
	command := sourceOf(only.Cmd)
	if strings.ContainsAny(command, "$`") || hasInput(text) { // the rest of the line may say what it does
		return exactKind(strings.TrimSpace(text))
	}
	return exactKind(command)
}

// exactKind returns no kind for a line that uses a variable whose value nothing shows.
func exactKind(text string) Kind {
	readsSettings := slices.ContainsFunc(List(text).Commands, func(argv []string) bool { return onlySetsVariables(newCall(argv)) })
	for _, name := range variablesIn(text) {
		if _, isSet := os.LookupEnv(name); !isSet && !readsSettings && !strings.Contains(text, name+"=") {
			return Kind{}
		}
	}
	return Kind{Name: text, IsExact: true}
}

func variablesIn(text string) (names []string) {
	for _, use := range variableUse().FindAllString(text, -1) {
		names = append(names, strings.Trim(use, "${}"))
	}
	return names
}

// InputsOf returns a digest of the variables that a line uses, and of the files that it names from the folder dir.
// With other inputs, the same words are another command: `psql -f fix.sql` does whatever that file says.
func InputsOf(text, dir string) string {
	var inputs []string
	for _, name := range variablesIn(text) {
		inputs = append(inputs, os.Getenv(name))
	}
	line := newTracer(dir)
	line.script(text)
	line.dirs = line.visited
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(" \t\n'\";&|<>()=@", r) }) {
		for _, name := range line.resolve(word) {
			if !slices.ContainsFunc(line.Writes, func(p Path) bool { return p.Name == name }) { // such as its own log
				inputs = append(inputs, digestOfFile(name))
			}
		}
	}
	return ident.Digest(slices.DeleteFunc(inputs, func(input string) bool { return input == "" })...)
}

// digestOfFile returns "" for what is no file.
func digestOfFile(name string) string {
	info, err := os.Stat(name)
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	if info.Size() > maxBytes {
		return fmt.Sprint(info.Size(), info.ModTime().UnixNano())
	}
	return ident.Digest(textOnDisk(name)...)
}

// hasInput reports whether anything may be piped or redirected into a line's writer. It errs towards yes.
func hasInput(text string) (has bool) {
	walk(text, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.Redirect:
			has = has || n.Op != syntax.RdrOut && n.Op != syntax.DplOut && n.Op != syntax.AppOut && n.Op != syntax.RdrAll
		case *syntax.BinaryCmd:
			has = has || (n.Op == syntax.Pipe || n.Op == syntax.PipeAll) && Classify(sourceOf(n.Y)).Level > effect.Reads
		}
		return true
	})
	return has
}

func sourceOf(node syntax.Node) string {
	var text strings.Builder
	_ = syntax.NewPrinter(syntax.SingleLine(true)).Print(&text, node) // it has been parsed
	return text.String()
}

// soleWriter returns the one simple command of a line that is no read. It returns nil if
// there are more, or if anything else in the line changes a file, a variable or the folder.
func soleWriter(text string) *syntax.Stmt {
	var writers []*syntax.Stmt
	isPlain := true
	isWhole := walk(text, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.Assign, *syntax.ForClause, *syntax.WhileClause:
			isPlain = false
		case *syntax.Stmt:
			argv := wordsOf(n)
			isPlain = isPlain && !slices.Contains([]string{"cd", "pushd", "popd"}, cmp.Or(argv...))
			if (reader{}).statement(n).Level > effect.Reads {
				writers = append(writers, n)
			}
		default:
			isPlain = isPlain && (reader{}).node(node).Level == effect.Reads
		}
		return true
	})
	if !isWhole || !isPlain || len(writers) != 1 || len(wordsOf(writers[0])) == 0 {
		return nil
	}
	return writers[0]
}

var plainPushOptions = options.New(0, "-quv --follow-tags --progress --quiet --set-upstream --verbose")

// widerKind names the kind of a command that destroys nothing, or returns "" if that is only the command itself.
func widerKind(argv []string, isUndoable bool) string {
	c := call{argv[0], argv[1:]}
	first := c.args[:min(2, len(c.args))]
	isSpelledOut := !strings.Contains(strings.Join(argv, ""), computed)
	switch {
	case (c.name == "gh" || c.name == "glab") && len(first) == 2 && isSubcommand(first[0]) && isSubcommand(first[1]) && first[0] != "api":
		if !arguments(c.args).mention("R", "repo", "admin") {
			return strings.Join(argv[:3], " ") + " …"
		}
	case !isSpelledOut, windows.ShellNamed(c.name) != "":
	case c.name == "git" && cmp.Or(first...) == "push":
		if line := plainPushOptions.Parse(c.args[1:]); line.Unknown == "" && !strings.ContainsAny(line.Operand(0), ":/.") {
			return "git push …, without force"
		}
	case c.name == "curl" && localHostOf(c) != "":
		return "curl to " + localHostOf(c) + ", without DELETE"
	case isUndoable && isSubcommand(cmp.Or(first...)) && fileProgramTable()[c.name].table == nil:
		return c.name + " " + first[0] + " …, where that can be undone"
	case isUndoable:
		return c.name + " …, where that can be undone"
	}
	return ""
}

func isSubcommand(word string) bool {
	return word != "" && word[0] != '-' && strings.Trim(word, "abcdefghijklmnopqrstuvwxyz-") == ""
}

// localHostOf returns the address on this machine that curl sends to, if it sends to no other and writes no file.
func localHostOf(c call) string {
	line := curlOptions.Parse(c.args)
	if line.Unknown != "" || line.Has("--url", "--resolve", "-o", "-D", "-w") || len(line.Operands) != 1 {
		return ""
	}
	address, err := url.Parse("http://" + strings.TrimPrefix(strings.TrimPrefix(line.Operands[0], "http://"), "https://"))
	if err != nil || !loopback.Is(address.Hostname()) {
		return ""
	}
	return address.Host
}
