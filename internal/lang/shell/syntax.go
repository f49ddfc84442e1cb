package shell

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"

	"github.com/chronoguard/chronoguard/internal/lang/effect"
	"github.com/chronoguard/chronoguard/internal/lang/words"
)

func (r reader) script(text string) (worst effect.Effect) {
	r.input = ""
	if isTooLarge(text) {
		return effect.Destroy("the command is too large to examine")
	}
	if strings.ContainsAny(text, computed+"\r") { // shells and the parser disagree about these
		worst = effect.Unclear("the command is computed as it runs, or has control characters")
		text = strings.ReplaceAll(text, computed, "$x")
	}
	isWhole := walk(text, func(node syntax.Node) bool {
		worst = worst.Worse(r.node(node))
		return true
	})
	if !isWhole {
		return worst.Worse(effect.Unclear("the command cannot be parsed"))
	}
	return worst
}

// walk visits the nodes of a script, and reports whether all of it could be
// parsed. A shell runs the statements before a syntax error, so they are visited.
func walk(text string, visit func(syntax.Node) bool) (isWhole bool) {
	isWhole = true
	// The loop is never left early: the parser may yield an error twice, which would then panic.
	for stmt, err := range syntax.NewParser().StmtsSeq(strings.NewReader(text)) {
		isWhole = isWhole && err == nil
		if isWhole {
			syntax.Walk(stmt, visit)
		}
	}
	return isWhole
}

var activeExpansions = []syntax.ParExpOperator{syntax.OtherParamOps, syntax.AssignUnset, syntax.AssignUnsetOrNull}

func (r reader) node(node syntax.Node) effect.Effect {
	switch n := node.(type) {
	case *syntax.Stmt:
		return r.statement(n)
	case *syntax.BinaryCmd:
		if n.Op == syntax.Pipe {
			return r.piped(n.X, n.Y)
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
		evaluates := n.Excl || n.Index != nil || n.Slice != nil
		if evaluates || n.Exp != nil && slices.Contains(activeExpansions, n.Exp.Op) {
			return effect.Unclear("it uses an expansion that can run commands")
		}
	case *syntax.Word:
		if text := literal(n); strings.Contains(text, "[$(") || strings.Contains(text, "[`") {
			return effect.Unclear("it has a subscript that can run commands")
		}
	case *syntax.ExtGlob:
		if strings.ContainsAny(n.Pattern.Value, "$`<>:+") {
			return effect.Unclear("it has a pattern that can run commands")
		}
	case *syntax.FuncDecl, *syntax.CoprocClause, *syntax.LetClause, *syntax.ArithmCmd:
		return effect.Unclear("it defines a function or evaluates code")
	}
	return effect.Effect{}
}

func (r reader) statement(stmt *syntax.Stmt) effect.Effect {
	argv := wordsOf(stmt)
	for _, redirection := range stmt.Redirs {
		truncates := redirection.Op == syntax.RdrOut && redirection.N == nil && redirect(redirection).Level > effect.Reads
		if truncates && (stmt.Cmd == nil || printsNothing[strings.Join(argv, " ")]) {
			return effect.Destroy("a redirection empties " + shown(literal(redirection.Word)))
		}
	}
	r.input = hereText(stmt)
	return r.command(argv)
}

var printsNothing = words.Set{":": true, "true": true, "echo": true, "echo ": true, "echo -n": true, "echo -n ": true, "cat /dev/null": true}

// wordsOf returns the words of a simple command, and none for any other statement.
func wordsOf(stmt *syntax.Stmt) []string {
	call, isSimple := stmt.Cmd.(*syntax.CallExpr)
	if !isSimple {
		return nil
	}
	argv := make([]string, len(call.Args))
	for i, arg := range call.Args {
		argv[i] = literal(arg)
	}
	return argv
}

// hereText returns the text that a statement is given with << or <<<.
func hereText(stmt *syntax.Stmt) string {
	for _, redirection := range stmt.Redirs {
		if redirection.Hdoc != nil {
			return literal(redirection.Hdoc)
		}
		if redirection.Op == syntax.WordHdoc {
			return literal(redirection.Word)
		}
	}
	return ""
}

// piped looks for harm in text that is spelled out and piped into a program that runs it.
func (r reader) piped(from, to *syntax.Stmt) effect.Effect {
	source := wordsOf(from)
	if len(source) == 0 {
		return effect.Effect{}
	}
	r.input = hereText(from)
	if source[0] == "echo" || source[0] == "printf" {
		r.input = strings.Join(source[1:], " ")
	}
	if r.input == "" {
		return effect.Effect{}
	}
	return r.command(wordsOf(to))
}

var harmlessVariables = words.NewSet("LANG LANGUAGE TZ NO_COLOR TERM COLUMNS CI IFS AWS_PROFILE AWS_REGION PGPASSWORD PGHOST PGPORT PGUSER PGDATABASE")

// variable allows the variables that no program takes orders from.
func variable(name string) effect.Effect {
	isLocal := name == strings.ToLower(name) && !strings.ContainsAny(name, "_[") && name != "path"
	if harmlessVariables[name] || strings.HasPrefix(name, "LC_") || isLocal {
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
	case isDiscarded(target):
		return effect.Effect{}
	case strings.HasPrefix(target, "/dev/sd") || strings.HasPrefix(target, "/dev/nvme") || strings.HasPrefix(target, "/dev/disk"):
		return effect.Destroy("it writes over the disk " + target)
	}
	return effect.Change("it writes to " + shown(target))
}

// braces matches a word that the shell makes several of, such as {-delete,-print} and a{1..2}.
var braces = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)\{[^}]*(?:,|\.\.).*\}|\{.*,.*\}`) })

// literal returns a word as a program would get it.
func literal(word *syntax.Word) string {
	var text, unquoted strings.Builder
	for _, part := range word.Parts {
		writePart(&text, part, "", func(syntax.WordPart, bool) string { return computed })
		if lit, isUnquoted := part.(*syntax.Lit); isUnquoted {
			unquoted.WriteString(lit.Value)
		}
	}
	if strings.Contains(unquoted.String(), "{") && braces().MatchString(unquoted.String()) {
		text.WriteString(computed)
	}
	return text.String()
}

// writePart writes what mark returns for a part that is known only when the command runs.
func writePart(b *strings.Builder, part syntax.WordPart, escapable string, mark func(part syntax.WordPart, isQuoted bool) string) {
	switch p := part.(type) {
	case *syntax.Lit:
		for i := 0; i < len(p.Value); i++ {
			if p.Value[i] == '\\' && i+1 < len(p.Value) && (escapable == "" || strings.IndexByte(escapable, p.Value[i+1]) >= 0) {
				i++
			}
			b.WriteByte(p.Value[i])
		}
	case *syntax.SglQuoted:
		b.WriteString(p.Value)
		if p.Dollar && strings.Contains(p.Value, `\`) {
			b.WriteString(computed)
		}
	case *syntax.DblQuoted:
		for _, inner := range p.Parts {
			writePart(b, inner, "$`\"\\", mark)
		}
	default:
		b.WriteString(mark(part, escapable != ""))
	}
}
