package shell

import (
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/lang/effect"
	"github.com/chronoguard/chronoguard/internal/lang/windows"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// This file is for the lines of PowerShell and cmd. What is understood of them is read as Bash, and the rest counts as unknown.

// ProgramKey is the argument of a call that names the shell for its command.
const ProgramKey = "shell"

// LineFor returns a line for Bash that has a program run a command. For any but PowerShell and cmd, that is the command itself.
func LineFor(program, command string) string {
	switch shell := windows.ShellNamed(program); {
	case command == "" || shell == "":
		return command
	case shell == windows.Cmd:
		return "cmd /c " + windows.Quote(strings.ReplaceAll(command, "\r\n", "\n"))
	}
	return "pwsh -c " + windows.Quote(strings.ReplaceAll(command, "\r\n", "\n"))
}

// Rewritten is [LineFor], but returns the command's own parts as Bash where they are understood.
func Rewritten(program, command string) string {
	if shell := windows.ShellNamed(program); shell != "" && command != "" && len(command) <= maxBytes {
		if bash, isUnderstood := shell.AsBash(command); isUnderstood {
			return bash
		}
	}
	return LineFor(program, command)
}

// A windowsLine is a text for PowerShell or cmd. Its bash is "" if it is not understood.
type windowsLine struct {
	text, bash string
	// isScript is set if the text was given to the shell as its command, and is not the words that started it.
	isScript bool
}

// windowsLineOf returns the line that a command runs, if it starts one of those shells or is one of their own.
func windowsLineOf(argv []string) (line windowsLine, isOne bool) {
	if windows.IsOwnCommand(argv[0]) { // Bash has taken the backslashes out already
		return windowsLine{text: strings.Join(argv, " ")}, true
	}
	shell := windows.ShellNamed(argv[0])
	if shell == "" {
		return line, false
	}
	for rest := argv[1:]; len(rest) > 0; rest = rest[1:] {
		switch option := strings.ToLower(rest[0]); {
		case slices.Contains([]string{"-c", "-command", "/c", "//c"}, option):
			line = windowsLine{text: strings.Join(rest[1:], " "), isScript: true}
			if bash, isUnderstood := shell.AsBash(line.text); isUnderstood {
				line.bash = bash
			}
			return line, true
		case option == "-file" || option == "-f" || strings.HasSuffix(option, ".ps1") || option == "-version" || option == "--version":
			return line, false // a script, like any other
		case (option == "-executionpolicy" || option == "-ep") && len(rest) > 1:
			rest = rest[1:]
		case !slices.Contains([]string{"-noprofile", "-nop", "-nologo", "-noninteractive", "/d", "/s"}, option):
			return windowsLine{text: strings.Join(argv, " ")}, true
		}
	}
	return windowsLine{text: argv[0]}, true
}

func (l windowsLine) String() string { return plain.Clip(shown(l.text), 100) }

var withoutBrackets = strings.NewReplacer("{", "\n", "}", "\n", "(", "\n", ")", "\n")

func (r reader) windowsLine(line windowsLine) effect.Effect {
	if line.bash != "" {
		e := r.script(line.bash)
		if e.Level > effect.Reads {
			e.Reason = line.String()
		}
		return e
	}
	// A program that is known everywhere, such as git, may stand beside what is not understood.
	if windows.MayDestroy(line.text) || line.isScript && r.script(withoutBrackets.Replace(line.text)).Level == effect.Destroys {
		return effect.Destroy(line.String())
	}
	return effect.Unclear("chronoguard does not understand all of this line for PowerShell or cmd")
}

func (t *tracer) windowsLine(line windowsLine, level effect.Level) {
	switch {
	case line.bash != "":
		t.script(line.bash)
	case level == effect.Destroys:
		t.unbounded(line.String())
	default:
		t.beyond(call{name: line.String()}, "chronoguard does not understand all of this line, so nothing shows what it changes")
	}
}
