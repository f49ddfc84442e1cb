// Package shell says what a command line would do if a POSIX shell or bash ran it.
//
// A read is proved: every program in it has a table, and every option is in that
// table. Harm is only looked for, by what is known to lose data. Whatever is
// neither is a write.
//
// syntax.go reads the shell's own language, and programs.go finds the rules for
// each program. reach.go says where the writes go. To add a program that only reads, add its table to readers.go.
package shell

import (
	"path"
	"strings"

	"github.com/chronoguard/chronoguard/internal/lang/effect"
)

const (
	maxBytes    = 1 << 20
	maxBrackets = 20_000 // the parser recurses on each
	maxNesting  = 8      // of commands that run commands: sudo, xargs, bash -c

	// computed stands in an argument for text that is known only when it runs.
	computed = "\x00"
)

func isTooLarge(text string) bool {
	return len(text) > maxBytes || strings.Count(text, "(")+strings.Count(text, "{") > maxBrackets
}

// Classify returns the worst that a command line can do.
func Classify(text string) effect.Effect { return orRead(reader{}.script(text)) }

// ClassifyArgv is Classify for a list of words, which a server may run as it is
// or join and hand to a shell.
func ClassifyArgv(argv []string) effect.Effect {
	return orRead(reader{}.command(argv).Worse(joined(argv)))
}

// ClassifyWithArgs is Classify for a command line with further words given apart
// from it. A server may pass those on as they are, or join them to the line.
func ClassifyWithArgs(text string, args []string) effect.Effect {
	quoted := []string{text}
	for _, arg := range args {
		quoted = append(quoted, "'"+strings.ReplaceAll(arg, "'", `'\''`)+"'")
	}
	return orRead(reader{}.script(strings.Join(quoted, " ")).Worse(joined(append([]string{text}, args...))))
}

func joined(argv []string) effect.Effect {
	if len(argv) == 0 || shells[path.Base(argv[0])] { // whoever names a shell does not start another for it
		return effect.Effect{}
	}
	return reader{}.script(strings.Join(argv, " "))
}

func orRead(e effect.Effect) effect.Effect {
	if e.Level == effect.Reads {
		e.Reason = "every command in it only reads"
	}
	return e
}

// A reader reads commands at one level of nesting.
type reader struct {
	depth int
	input string // what the command gets on its standard input, if that is spelled out
}

// shown returns a word as a reason can quote it.
func shown(arg string) string {
	if !strings.Contains(arg, computed) {
		return arg
	}
	withoutNumbers := func(r rune) rune {
		if r >= firstPart {
			return -1
		}
		return r
	}
	return strings.Map(withoutNumbers, strings.ReplaceAll(arg, computed, "…"))
}
