// Package shell says what a command line would do if a POSIX shell or bash ran it.
package shell

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/chronoguard/chronoguard/classify/internal/effect"
)

const (
	maxBytes    = 1 << 20
	maxBrackets = 20_000 // the parser recurses on each
	maxNesting  = 8      // of commands that run commands: sudo, xargs, bash -c

	// computed stands in an argument for text that is known only when it runs.
	computed = "\x00"
)

// Classify returns the worst that a command line can do.
func Classify(text string) effect.Effect { return orRead(reader{}.script(text)) }

// ClassifyArgv is Classify for a list of words, which a server may run as it is
// or join and hand to a shell.
func ClassifyArgv(argv []string) effect.Effect {
	worst := reader{}.command(argv)
	if len(argv) > 0 && !shells[path.Base(argv[0])] {
		worst = worst.Worse(reader{}.script(strings.Join(argv, " ")))
	}
	return orRead(worst)
}

func orRead(e effect.Effect) effect.Effect {
	if e.Level == effect.Reads {
		e.Reason = "every command in it only reads"
	}
	return e
}

type reader struct{ depth int }

func (r reader) script(text string) (worst effect.Effect) {
	if len(text) > maxBytes || strings.Count(text, "(")+strings.Count(text, "{") > maxBrackets {
		return effect.Destroy("the command is too large to examine")
	}
	if strings.ContainsAny(text, computed+"\r") { // shells and the parser disagree about these
		worst = effect.Unclear("the command is computed as it runs, or has control characters")
		text = strings.ReplaceAll(text, computed, "$x")
	}
	// A shell runs the statements before a syntax error, so they count.
	for stmt, err := range syntax.NewParser().StmtsSeq(strings.NewReader(text)) {
		if err != nil {
			return worst.Worse(effect.Unclear("the command cannot be parsed"))
		}
		syntax.Walk(stmt, func(node syntax.Node) bool {
			worst = worst.Worse(r.node(node))
			return true
		})
	}
	return worst
}

func (r reader) node(node syntax.Node) effect.Effect {
	switch n := node.(type) {
	case *syntax.CallExpr:
		argv := make([]string, len(n.Args))
		for i, arg := range n.Args {
			argv[i] = literal(arg)
		}
		return r.command(argv)
	case *syntax.Stmt:
		if n.Cmd == nil && slices.ContainsFunc(n.Redirs, func(r *syntax.Redirect) bool { return r.Op == syntax.RdrOut }) {
			return effect.Destroy("a bare redirection empties a file")
		}
	case *syntax.Redirect:
		return redirect(n)
	case *syntax.Assign:
		if n.Name == nil || n.Index != nil {
			return effect.Unclear("it changes how the shell treats a variable")
		}
		return variable(n.Name.Value)
	case *syntax.WordIter:
		return variable(n.Name.Value)
	case *syntax.ParamExp:
		// bash runs commands that it finds in a subscript, an offset or a prompt string.
		if n.Excl || n.Index != nil || n.Slice != nil || n.Exp != nil && (n.Exp.Op == syntax.OtherParamOps || n.Exp.Op == syntax.AssignUnset || n.Exp.Op == syntax.AssignUnsetOrNull) {
			return effect.Unclear("it uses an expansion that can run commands")
		}
	case *syntax.Word:
		if text := literal(n); strings.Contains(text, "[$(") || strings.Contains(text, "[`") {
			return effect.Unclear("it has a subscript that can run commands")
		}
	case *syntax.ExtGlob:
		if strings.ContainsAny(n.Pattern.Value, "$`<>") {
			return effect.Unclear("it has a pattern that can run commands")
		}
	case *syntax.FuncDecl, *syntax.CoprocClause, *syntax.LetClause, *syntax.ArithmCmd:
		return effect.Unclear("it defines a function or evaluates code")
	}
	return effect.Effect{}
}

// variable allows the variables that no program takes orders from.
func variable(name string) effect.Effect {
	if harmlessVariables[name] || strings.HasPrefix(name, "LC_") || name == strings.ToLower(name) && !strings.Contains(name, "_") && name != "path" {
		return effect.Effect{}
	}
	return effect.Unclear("it sets " + name + ", which can change what a program does")
}

func redirect(r *syntax.Redirect) effect.Effect {
	target := literal(r.Word)
	switch r.Op {
	case syntax.Hdoc, syntax.DashHdoc, syntax.WordHdoc, syntax.DplIn:
		return effect.Effect{}
	case syntax.RdrIn:
		if !strings.HasPrefix(target, "/dev/tcp") && !strings.HasPrefix(target, "/dev/udp") {
			return effect.Effect{}
		}
	case syntax.DplOut:
		if target != "" && strings.Trim(target, "0123456789-") == "" {
			return effect.Effect{}
		}
	}
	switch {
	case target == "/dev/null" || target == "/dev/stdout" || target == "/dev/stderr":
		return effect.Effect{}
	case strings.HasPrefix(target, "/dev/sd") || strings.HasPrefix(target, "/dev/nvme") || strings.HasPrefix(target, "/dev/disk"):
		return effect.Destroy("it writes over the disk " + target)
	}
	return effect.Change("it writes to " + shown(target))
}

func shown(arg string) string { return strings.ReplaceAll(arg, computed, "…") }

// literal returns a word as a program would get it.
func literal(word *syntax.Word) string {
	var b strings.Builder
	for _, part := range word.Parts {
		writePart(&b, part, "")
	}
	return b.String()
}

func writePart(b *strings.Builder, part syntax.WordPart, escapable string) {
	switch p := part.(type) {
	case *syntax.Lit:
		for i := 0; i < len(p.Value); i++ {
			if p.Value[i] == '\\' && i+1 < len(p.Value) && (escapable == "" || strings.IndexByte(escapable, p.Value[i+1]) >= 0) {
				i++
			}
			b.WriteByte(p.Value[i])
		}
		if escapable == "" && strings.Contains(p.Value, "{") && strings.Contains(p.Value, ",") {
			b.WriteString(computed) // {-delete,-print}
		}
	case *syntax.SglQuoted:
		if b.WriteString(p.Value); p.Dollar && strings.Contains(p.Value, `\`) {
			b.WriteString(computed)
		}
	case *syntax.DblQuoted:
		for _, inner := range p.Parts {
			writePart(b, inner, "$`\"\\")
		}
	default:
		b.WriteString(computed)
	}
}

func (r reader) command(argv []string) effect.Effect {
	if len(argv) == 0 {
		return effect.Effect{}
	}
	if r.depth++; r.depth > maxNesting {
		return effect.Destroy("the command nests too deeply to examine")
	}
	name, args := path.Base(argv[0]), arguments(argv[1:])
	e := r.program(name, args)
	switch dir := path.Dir(argv[0]); {
	case e.Level > effect.Reads:
		return e
	case strings.Contains(argv[0], "/") && dir != "/bin" && dir != "/usr/bin":
		return effect.Unclear(shown(argv[0]) + " could be any program")
	case !readers[name] && slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(arg, computed) }):
		return effect.Unclear("an argument of " + name + " is known only when it runs")
	}
	return e
}

// arguments are the words after a program's name.
type arguments []string

// has reports whether one of the options is given: a letter of short alone or
// in a cluster, or a long option in full or cut short, as getopt allows.
func (a arguments) has(short string, long ...string) bool {
	return slices.ContainsFunc(a, func(arg string) bool {
		if name, ok := strings.CutPrefix(arg, "--"); ok {
			name, _, _ = strings.Cut(name, "=")
			return name != "" && slices.ContainsFunc(long, func(option string) bool { return strings.HasPrefix(option, name) })
		}
		return strings.HasPrefix(arg, "-") && strings.ContainsAny(arg[1:], short)
	})
}

// rest returns the words from the first that is no option, nor the value of
// one of the options listed in valued.
func (a arguments) rest(valued string) arguments {
	for i := 0; i < len(a); i++ {
		if !strings.HasPrefix(a[i], "-") {
			return a[i:]
		}
		if slices.Contains(strings.Fields(valued), a[i]) {
			i++
		}
	}
	return nil
}

// operands returns every word that rest would stop at.
func (a arguments) operands(valued string) (out arguments) {
	for a = a.rest(valued); len(a) > 0; a = a[1:].rest(valued) {
		out = append(out, a[0])
	}
	return out
}

func (a arguments) at(i int) string {
	if i >= len(a) {
		return ""
	}
	return a[i]
}

func (a arguments) from(i int) arguments { return a[min(i, len(a)):] }

// values returns what is given for an option, as "-X v", "-Xv" or "--long=v".
func (a arguments) values(short, long string) (out []string) {
	for i, arg := range a {
		if arg == short || arg == long {
			out = append(out, a.at(i+1))
		} else if value, ok := strings.CutPrefix(arg, long+"="); ok {
			out = append(out, value)
		} else if value, ok := strings.CutPrefix(arg, short); ok {
			out = append(out, value)
		}
	}
	return out
}
