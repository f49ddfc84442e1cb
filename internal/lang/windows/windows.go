// Package windows rewrites a line for PowerShell or cmd as one for Bash that has the same effect on files,
// so that package shell can say what it does. The result is only ever read, and never run.
//
// It knows a small part of each language: plain commands, pipes, redirections and `if`. A line with anything
// else in it is not rewritten at all, and its caller has to take it for unknown. No full parser builds without cgo.
//
// powershell.go and cmd.go split a line into tokens, statements.go puts those together, and commands.go
// has the commands that are known.
package windows

import (
	"strings"
	"unicode/utf8"
)

// A Shell is a program that reads command lines.
type Shell string

// The shells.
const (
	PowerShell Shell = "pwsh"
	Cmd        Shell = "cmd"
)

// ShellNamed returns the shell that a program is, or "" for any other.
func ShellNamed(program string) Shell {
	name := strings.ToLower(program[strings.LastIndexAny(program, `/\`)+1:])
	switch strings.TrimSuffix(name, ".exe") {
	case "pwsh", "powershell":
		return PowerShell
	case "cmd":
		return Cmd
	}
	return ""
}

// AsBash rewrites a line. It reports false if any part of it is not understood.
func (s Shell) AsBash(line string) (string, bool) {
	// PowerShell takes these for quotes and dashes.
	if strings.ContainsAny(line, "\x00‘’‚‛“”„–—―") || !utf8.ValidString(line) {
		return "", false
	}
	r := &rewriter{shell: s, variables: map[string]token{}}
	text := r.script(strings.ReplaceAll(line, "\r\n", "\n"))
	return text, !r.isLost
}

var (
	harm = pattern(`(?i)\b(?:(?:remove|clear|stop|uninstall|unregister|reset)-[a-z]+|format-volume|restart-computer)\b|` +
		`(?:^|[\s;|&({])(?:rm|ri|rd|rmdir|del|erase|clc|kill|spps|taskkill|diskpart|format|delete|/mir|/purge)(?:$|[\s/;)}])|(?:\.|::)delete\w*\(`)
	cmdletName = pattern(`^[A-Z][a-z]+-[A-Z][A-Za-z]+$`)
)

// MayDestroy looks for harm in a line that is not understood.
func MayDestroy(line string) bool { return harm().MatchString(line) }

// IsOwnCommand reports whether only PowerShell or cmd has a command of this name.
func IsOwnCommand(name string) bool {
	lower := strings.ToLower(name)
	if !strings.Contains(name, "-") {
		return lower == "rd" || lower == "del" || lower == "erase"
	}
	_, isKnown := cmdlets()[lower]
	return isKnown || cmdletName().MatchString(name)
}
