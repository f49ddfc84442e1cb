package windows

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/lang/words"
)

// This file is for the lines of cmd. See https://learn.microsoft.com/windows-server/administration/windows-commands/cmd

func (s *scanner) nextOfCmd() token {
	for !s.isLost && s.rest != "" {
		switch operator, isThere := s.operator(); {
		case operator.text != "":
			return operator
		case isThere, s.takes(" "), s.takes("\t"):
		case s.takes("&"), s.takes("\n"):
			return token{kind: separator, text: ";"}
		default:
			return s.wordOfCmd()
		}
	}
	return token{kind: separator}
}

func (s *scanner) wordOfCmd() (w token) {
	for isInQuotes := false; !s.isLost && s.rest != "" && (isInQuotes || !strings.ContainsAny(s.rest[:1], " \t\n&|>")); {
		switch c := s.take(1); c {
		case `"`:
			isInQuotes = !isInQuotes
		case "%":
			// Its value becomes part of the line, so it could be more words or another command.
			value := s.environment(s.upTo("%"))
			s.loseUnless(!value.isComputed && (isInQuotes || !strings.ContainsAny(value.text, " &|,;=")))
			w.text += value.text
		default:
			s.loseUnless(c != "!" && c[0] >= ' ' && (isInQuotes || !strings.ContainsAny(c, "^()<")))
			w.text += c
		}
	}
	if strings.EqualFold(w.text, "nul") {
		w.text = nothing
	}
	return w
}

var readersOfCmd = words.NewSet("dir echo. ver vol cls")

// builtIns has the cmdlet that does what a command of cmd does, and the switches that make no difference to that.
var builtIns = map[string]struct{ cmdlet, switches string }{
	"type": {"get-content", ""}, "cd": {"set-location", "/d"}, "chdir": {"set-location", "/d"},
	"pushd": {"push-location", ""}, "popd": {"pop-location", ""},
	"del": {"remove-item", "/f /q"}, "erase": {"remove-item", "/f /q"}, "rd": {"remove-item", "/s /q"}, "rmdir": {"remove-item", "/s /q"},
	"md": {"mkdir", ""}, "mkdir": {"mkdir", ""},
	"copy": {"copy-item", "/y /b"}, "move": {"move-item", "/y"}, "ren": {"rename-item", ""}, "rename": {"rename-item", ""},
}

func (r *rewriter) commandOfCmd(name token, args []token) string {
	lower := strings.ToLower(name.text)
	builtIn, isBuiltIn := builtIns[lower]
	switch {
	case lower == "echo":
		return line("echo", args)
	case readersOfCmd[lower], lower == "cd" && len(args) == 0, lower == "where", lower == "find":
		return line("ls --", args)
	case !isBuiltIn:
		return r.program(name, args)
	}
	var operands []token
	for _, arg := range args {
		switch {
		case slices.Contains(strings.Fields(builtIn.switches), strings.ToLower(arg.text)):
		// A slash starts a switch, the others part two names, and wildcards also match short names such as PROGRA~1.
		case strings.ContainsAny(arg.text[len(filepath.VolumeName(arg.text)):], "/,;=+*?"):
			r.lose()
		default:
			arg.isQuoted = true
			if len(operands) > 0 && (builtIn.cmdlet == "remove-item" || builtIn.cmdlet == "mkdir") {
				operands = append(operands, token{kind: comma})
			}
			operands = append(operands, arg)
		}
	}
	return r.cmdlet(cmdlets()[builtIn.cmdlet], operands)
}
