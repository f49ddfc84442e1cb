package shell

import (
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// This file works out what a computed word may stand for, so that a write to "$f"
// in a loop over src/* is known to stay in src.

// values are all that a word may stand for, as patterns of paths. One that has
// the mark computed in it is not known.
type values []string

var (
	unknown = values{computed}
	number  = values{"[0-9]*"}
	anyName = values{"*"}
)

// maxValues bounds what is kept of one word. With more, it counts as unknown.
const maxValues = 256

func (v values) or(more values) values {
	all := slices.Concat(v, more)
	slices.Sort(all)
	if all = slices.Compact(all); len(all) > maxValues {
		return unknown
	}
	return all
}

// followedBy returns each value with each of the others after it.
func (v values) followedBy(ends values) (joined values) {
	if len(v)*len(ends) > maxValues {
		return unknown
	}
	for _, start := range v {
		for _, end := range ends {
			joined = append(joined, start+end)
		}
	}
	return joined
}

// each changes every value that is known.
func (v values) each(change func(string) string) (changed values) {
	for _, value := range v {
		if !strings.Contains(value, computed) {
			value = change(value)
		}
		changed = append(changed, value)
	}
	return changed
}

// A computed part of a word is written as the mark computed and one character of
// Unicode's private use area, which numbers it. So a word can be taken apart as
// its program would, and its parts still be looked up.
const (
	firstPart = 0xF0000
	maxParts  = 0xFFFD
)

// mark returns what stands in a word for some values.
func (t *tracer) mark(v values) string {
	if len(t.parts) == maxParts {
		return computed
	}
	t.parts = append(t.parts, v)
	return computed + string(rune(firstPart+len(t.parts)-1))
}

// cutMark takes the number off the text that follows the mark computed.
func (t *tracer) cutMark(text string) (part values, rest string) {
	first, size := utf8.DecodeRuneInString(text)
	if at := int(first - firstPart); at >= 0 && at < len(t.parts) && first != utf8.RuneError {
		return t.parts[at], text[size:]
	}
	return unknown, text
}

// valuesOf returns what a word with marks may stand for.
func (t *tracer) valuesOf(word string) values {
	pieces := strings.Split(word, computed)
	all := values{pieces[0]}
	for _, piece := range pieces[1:] {
		part, rest := t.cutMark(piece)
		all = all.followedBy(part).followedBy(values{rest})
	}
	return all
}

// withVariables turns the marks in a nested script into variables, which a parser can read.
func (t *tracer) withVariables(script string) string {
	pieces := strings.Split(script, computed)
	for i := 1; i < len(pieces); i++ {
		part, rest := t.cutMark(pieces[i])
		name := "computed_" + strconv.Itoa(len(t.variables))
		t.variables[name] = part
		pieces[i] = "${" + name + "}" + rest
	}
	return strings.Join(pieces, "")
}

// wordsOf returns the words of a simple command with marks, and none for any other statement.
func (t *tracer) wordsOf(stmt *syntax.Stmt) (argv []string) {
	if call, isSimple := stmt.Cmd.(*syntax.CallExpr); isSimple {
		for _, arg := range call.Args {
			argv = append(argv, t.words(arg)...)
		}
	}
	return argv
}

// words returns what the shell makes of a word: several if it has braces, such as a.{txt,md}.
func (t *tracer) words(word *syntax.Word) (words []string) {
	split := &syntax.Word{Parts: slices.Clone(word.Parts)}
	if !strings.HasSuffix(literal(word), computed) || !syntax.SplitBraces(split) {
		return []string{t.word(word)}
	}
	count := 1
	for i, part := range split.Parts {
		braces, isBraces := part.(*syntax.BraceExp)
		switch {
		case !isBraces:
		case braces.Sequence: // it may be very long
			split.Parts[i] = &syntax.SglQuoted{Value: t.mark(anyName)}
		case slices.ContainsFunc(braces.Elems, hasBraces):
			return []string{computed}
		default:
			count *= len(braces.Elems)
		}
		if count > maxValues {
			return []string{computed}
		}
	}
	for choice, err := range expand.BracesSeq(nil, split) {
		if err != nil {
			return []string{computed}
		}
		words = append(words, t.mark(t.valuesOf(t.word(choice))))
	}
	return words
}

func hasBraces(word *syntax.Word) bool {
	return slices.ContainsFunc(word.Parts, func(part syntax.WordPart) bool {
		_, isBraces := part.(*syntax.BraceExp)
		return isBraces
	})
}

// word is [literal], with a mark for each computed part.
func (t *tracer) word(word *syntax.Word) string {
	if word == nil {
		return ""
	}
	var text strings.Builder
	for _, part := range word.Parts {
		writePart(&text, part, "", t.markPart)
	}
	return text.String()
}

func (t *tracer) markPart(part syntax.WordPart, isQuoted bool) string {
	found := unknown
	switch p := part.(type) {
	case *syntax.ParamExp:
		found = t.parameter(p)
	case *syntax.CmdSubst:
		found = t.printedByAll(p.Stmts)
	case *syntax.ArithmExp:
		found = number
	case *syntax.ProcSubst:
		found = values{os.DevNull} // a pipe, and no file
	}
	if !isQuoted { // the shell splits it at spaces
		for _, value := range found {
			found = found.or(strings.Fields(value))
		}
	}
	return t.mark(found)
}

// variable returns the values of a variable. The command's shell has much the same environment as we do.
func (t *tracer) variable(name string) values {
	if assigned, isAssigned := t.variables[name]; isAssigned {
		return assigned
	}
	switch name {
	case "!":
		return values{lastJob}
	case "$", "?", "#", "RANDOM", "SECONDS", "UID", "BASHPID":
		return number
	case "PWD":
		return t.folders()
	case "OLDPWD", "_":
		return unknown
	}
	if value := os.Getenv(name); value != "" {
		return values{value}
	}
	return unknown
}

func (t *tracer) parameter(p *syntax.ParamExp) values {
	if p.Param == nil || p.Excl || p.Slice != nil {
		return unknown
	}
	found := t.variable(p.Param.Value)
	switch {
	case p.Length:
		return number
	case p.Repl != nil && strings.ContainsAny(t.word(p.Repl.Orig)+t.word(p.Repl.With), "/"+computed):
		return unknown
	case p.Repl != nil:
		return found.each(anyNameBeside)
	case p.Exp == nil:
		return found
	}
	operand := t.word(p.Exp.Word)
	switch p.Exp.Op {
	case syntax.DefaultUnset, syntax.DefaultUnsetOrNull:
		if _, isAssigned := t.variables[p.Param.Value]; !isAssigned && slices.Equal(found, unknown) {
			return t.valuesOf(operand)
		}
		return found.or(t.valuesOf(operand))
	case syntax.ErrorUnset, syntax.ErrorUnsetOrNull:
		return found
	case syntax.RemSmallSuffix, syntax.RemLargeSuffix:
		return found.each(func(value string) string { return withoutEnd(value, operand) })
	case syntax.RemSmallPrefix, syntax.RemLargePrefix:
		return found.each(func(value string) string { return withoutStart(value, operand) })
	case syntax.UpperAll, syntax.UpperFirst, syntax.LowerAll, syntax.LowerFirst:
		return found.each(anyNameBeside)
	}
	return unknown
}

func anyNameBeside(value string) string {
	folder, _ := path.Split(value)
	return folder + "*"
}

// withoutEnd stands for ${value%end}.
func withoutEnd(value, end string) string {
	rest, isThere := strings.CutSuffix(value, end)
	switch {
	case end == "/*":
		return path.Dir(value)
	case isThere:
		return rest
	case strings.ContainsAny(end, "/"+computed):
		return computed
	}
	return anyNameBeside(value)
}

// withoutStart stands for ${value#start}.
func withoutStart(value, start string) string {
	rest, isThere := strings.CutPrefix(value, start)
	switch {
	case start == "*/" || !strings.Contains(value, "/"):
		return "*"
	case isThere:
		return rest
	}
	return computed
}

// assign adds to a variable's values. It keeps the earlier ones, since the assignment may be in a branch that is not taken.
func (t *tracer) assign(name string, more values) { t.variables[name] = t.variables[name].or(more) }

func (t *tracer) assignment(a *syntax.Assign) {
	switch {
	case a.Name == nil: // as in export $(cat file)
		t.hasUnseenVariables = t.hasUnseenVariables || a.Value != nil && !strings.HasPrefix(a.Value.Lit(), "-")
	case a.Naked:
	case a.Array != nil:
		for _, element := range a.Array.Elems {
			t.assign(a.Name.Value, t.valuesOf(t.word(element.Value)))
		}
	case a.Append:
		t.assign(a.Name.Value, unknown)
	default:
		t.assign(a.Name.Value, t.valuesOf(t.word(a.Value)))
	}
}

// counter notes the variable that arithmetic such as i++ or i=0 sets.
func (t *tracer) counter(operand syntax.ArithmExpr) {
	if word, isWord := operand.(*syntax.Word); isWord && syntax.ValidName(word.Lit()) {
		t.assign(word.Lit(), number)
	}
}
