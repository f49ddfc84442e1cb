package shell

import (
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/lang/effect"
	"github.com/chronoguard/chronoguard/internal/lang/options"
	"github.com/chronoguard/chronoguard/internal/lang/words"
)

// A wrapper is a program that runs the command after its own options.
type wrapper struct {
	table *options.Table
	// inner returns that command, and what the wrapper does besides. If it is nil, the command is all the operands.
	inner func(line options.Line) ([]string, effect.Effect)
}

func inOrder(list string) *options.Table { return options.New(options.InOrder, list) }

var wrappers = map[string]wrapper{
	"sudo":    {inOrder("-EHnS -ug= --group= --non-interactive --preserve-env --user="), sudo},
	"doas":    {table: inOrder("-n -u=")},
	"nice":    {table: inOrder("-# -n= --adjustment=")},
	"ionice":  {table: inOrder("-t -cn=")},
	"stdbuf":  {table: inOrder("-eio=")},
	"time":    {table: inOrder("-lpv -f= --format= --portability --verbose")},
	"builtin": {table: inOrder("")},
	"busybox": {table: inOrder("")},
	"exec":    {table: inOrder("")},
	"env":     {inOrder("-0i -Cu= --chdir= --ignore-environment --null --unset="), afterVariables},
	"command": {inOrder("-pvV"), func(line options.Line) ([]string, effect.Effect) {
		if line.Has("-v", "-V") {
			return nil, effect.Effect{}
		}
		return line.Operands, effect.Effect{}
	}},
	"nohup": {inOrder(""), func(line options.Line) ([]string, effect.Effect) {
		return line.Operands, effect.Change("nohup writes nohup.out")
	}},
	"timeout": {inOrder("-v -ks= --foreground --kill-after= --preserve-status --signal="), func(line options.Line) ([]string, effect.Effect) {
		return line.Operands[min(1, len(line.Operands)):], effect.Effect{}
	}},
	"xargs": {inOrder("-0rtx -adEILnPs= -i? --arg-file= --delimiter= --max-args= --max-procs= --no-run-if-empty --null --verbose"), xargs},
	"watch": {inOrder("-bcegt -d? -n= --color --differences? --interval= --no-title"), func(line options.Line) ([]string, effect.Effect) {
		return []string{"eval", strings.Join(line.Operands, " ")}, effect.Effect{}
	}},
	"ssh": {inOrder("-46ACfnqtTvX -BbcDEeFiJLlmOopRSWw="), func(line options.Line) ([]string, effect.Effect) {
		elsewhere := effect.Unclear("ssh runs commands elsewhere")
		if len(line.Operands) < 2 {
			return []string{"sh"}, elsewhere
		}
		return []string{"eval", strings.Join(line.Operands[1:], " ")}, elsewhere
	}},
}

func (r reader) wrapped(c call, w wrapper) effect.Effect {
	line := w.table.Parse(c.args)
	inner, own := line.Operands, effect.Effect{}
	if w.inner != nil {
		inner, own = w.inner(line)
	}
	if line.Unknown != "" { // where the command starts is a guess, so harm is looked for further on too
		return understood(c, line).Worse(r.behindRunner(line.Operands))
	}
	return own.Worse(r.command(inner))
}

func afterVariables(line options.Line) (inner []string, worst effect.Effect) {
	inner = line.Operands
	for len(inner) > 0 && strings.Contains(inner[0], "=") {
		name, _, _ := strings.Cut(inner[0], "=")
		worst, inner = worst.Worse(variable(name)), inner[1:]
	}
	return inner, worst
}

func sudo(line options.Line) ([]string, effect.Effect) {
	inner, worst := afterVariables(line)
	return inner, worst.Worse(changeIf(len(inner) == 0, "sudo runs something that cannot be seen"))
}

func xargs(line options.Line) ([]string, effect.Effect) {
	if len(line.Operands) == 0 {
		return nil, effect.Effect{}
	}
	inner := append(slices.Clone(line.Operands), computed)
	for _, placeholder := range line.Values("-I", "-i") {
		if placeholder != "" && strings.Contains(inner[0], placeholder) {
			inner[0] = computed
		}
	}
	return inner, effect.Effect{}
}

var (
	shells       = words.NewSet("sh bash zsh dash ksh ash")
	shellOptions = inOrder("-ceflnuvx -o= --login --noprofile --norc --posix")
)

func (r reader) shell(c call) effect.Effect {
	line := shellOptions.Parse(c.args)
	if !line.Has("-c") {
		return effect.Unclear(c.name + " runs a script that cannot be seen").Worse(r.script(r.input))
	}
	return r.script(line.Operand(0)).Worse(understood(c, line)).Worse(set(c, options.Line{Options: line.Options}))
}
