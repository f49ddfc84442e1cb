package windows

import (
	"strings"
)

// maxDepth bounds how deep brackets nest.
const maxDepth = 8

// A rewriter works on one line.
type rewriter struct {
	shell Shell
	// variables has those that the line has set, by their names in lower case.
	variables map[string]token
	depth     int
	// isLost is set once something has not been understood. Nothing that is returned after that counts.
	isLost bool
}

func (r *rewriter) lose() { r.isLost = true }

func (r *rewriter) loseUnless(isUnderstood bool) { r.isLost = r.isLost || !isUnderstood }

// nested rewrites the text between two brackets.
func (r *rewriter) nested(text string) string {
	if r.loseUnless(r.depth < maxDepth); r.isLost {
		return ""
	}
	r.depth++
	defer func() { r.depth-- }()
	return r.script(text)
}

func (r *rewriter) script(text string) string {
	s := &scanner{r, text}
	next := s.nextOfPowerShell
	if r.shell == Cmd {
		next = s.nextOfCmd
	}
	var bash strings.Builder
	var pending []token
	before := ""
	for !r.isLost {
		t := next()
		switch {
		case t.kind != separator:
			pending = append(pending, t)
			continue
		case pending != nil:
			bash.WriteString(before + r.statement(pending, before == " | "))
			pending = nil
			before = " " + t.text + " "
		default: // an operator needs a command on each side, although the next one may be on a new line
			r.loseUnless(t.text == ";" || t.text == "" && (before == "" || before == " ; "))
		}
		if t.text == "" {
			break
		}
	}
	if bash.Len() == 0 {
		return ":"
	}
	return bash.String()
}

// statement rewrites one command, with its redirections.
func (r *rewriter) statement(tokens []token, isPiped bool) string {
	var rest []token
	redirections := ""
	for i := 0; i < len(tokens); i++ {
		if tokens[i].kind != redirection {
			rest = append(rest, tokens[i])
			continue
		}
		if r.loseUnless(i+1 < len(tokens)); r.isLost {
			return ""
		}
		i++
		redirections += " " + tokens[i-1].text + " " + Quote(r.path(tokens[i]))
	}
	if r.loseUnless(rest != nil); r.isLost {
		return ""
	}
	return r.command(rest, isPiped) + redirections
}

func (r *rewriter) command(tokens []token, isPiped bool) string {
	first, args := tokens[0], tokens[1:]
	switch {
	case r.shell == Cmd:
		return r.commandOfCmd(first, args)
	case first.kind == assignment:
		return r.assignment(first.text, args)
	case first.kind == call && len(args) > 0:
		first, args = args[0], args[1:]
	case first.isQuoted || first.isComputed:
		r.loseUnless(len(args) == 0)
		return line("echo", tokens)
	case strings.EqualFold(first.text, "if"):
		return r.condition(args)
	}
	r.loseUnless(first.kind == word && !first.isComputed)
	known, isCmdlet := cmdlets()[strings.ToLower(first.text)]
	if !isCmdlet {
		return r.program(first, args)
	}
	r.loseUnless(!isPiped || known.write == nil || known.takesText) // the pipe would give it paths
	return r.cmdlet(known, args)
}

// assignment takes a value or a command.
func (r *rewriter) assignment(name string, value []token) string {
	// Some variables change what later commands do, as $PSDefaultParameterValues does.
	if r.loseUnless(len(value) > 0 && !strings.HasPrefix(name, "ps")); r.isLost {
		return ""
	}
	bash := r.command(value, false)
	isSure := len(value) == 1 && value[0].isQuoted && !value[0].isComputed && r.depth == 0
	r.variables[name] = token{text: value[0].text, isComputed: !isSure}.withoutComputedText()
	if variable, isOfEnvironment := strings.CutPrefix(name, "env:"); isOfEnvironment {
		return "{ " + bash + "; export " + strings.ToUpper(variable) + "=" + r.variables[name].bash() + "; }"
	}
	return bash
}

// condition takes what follows the word if.
func (r *rewriter) condition(rest []token) string {
	if r.loseUnless(len(rest) >= 2 && rest[0].isComputed && rest[1].kind == block); r.isLost {
		return ""
	}
	bash := "if " + line("echo", rest[:1]) + "; then " + r.nested(rest[1].text)
	if otherwise := rest[2:]; len(otherwise) > 0 {
		if r.loseUnless(len(otherwise) == 2 && strings.EqualFold(otherwise[0].text, "else") && otherwise[1].kind == block); r.isLost {
			return ""
		}
		bash += "; else " + r.nested(otherwise[1].text)
	}
	return bash + "; fi"
}

// line puts the words among some tokens after a command for Bash.
func line(command string, args []token) string {
	parts := []string{command}
	for _, arg := range args {
		if arg.kind == word {
			parts = append(parts, arg.bash())
		}
	}
	return strings.Join(parts, " ")
}
