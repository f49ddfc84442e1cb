package install

import (
	"fmt"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/shell"
	"mvdan.cc/sh/v3/syntax"

	"github.com/chronoguard/chronoguard/internal/clients"
)

// This file writes the line that a client runs as a hook, and reads it back.

// These follow the line that runs before a tool where a client fails open, so that any failure denies.
// A status without a text on stderr is no denial to Gemini.
const (
	orBlock             = ` || { echo "chronoguard did not let this call through" >&2; exit 2; }`
	orBlockInPowerShell = `; if (-not $?) { [Console]::Error.WriteLine('chronoguard did not let this call through'); exit 2 }`
)

var isPlainOnWindows = regexp.MustCompile(`^[\w./:=+-]+$`).MatchString

// line returns the words as a line that the client's runner takes apart into the same words.
func (s hookSetup) line(argv []string) string {
	quoted := make([]string, len(argv))
	for i, word := range argv {
		switch {
		case !s.isOnWindows:
			quoted[i], _ = syntax.Quote(word, syntax.LangBash) // only a zero byte cannot be quoted, and no argument has one
		case i == 0 && s.runner != clients.NoShell:
			quoted[i] = programForAnyShell(word)
		default:
			quoted[i] = quotedOnWindows(strings.ReplaceAll(word, `\`, "/"))
		}
	}
	return strings.Join(quoted, " ")
}

// lineBefore is the line for the event that can keep a tool from running.
func (s hookSetup) lineBefore(argv []string) string {
	switch {
	case !s.FailsOpen:
		return s.line(argv)
	case s.runner == clients.PowerShell:
		return s.line(argv) + orBlockInPowerShell
	}
	return s.line(argv) + orBlock
}

// programForAnyShell quotes only the parts of a path that need it, as in C:/"Program Files"/chronoguard.exe.
// PowerShell would take a line that starts with a quote for a text, and cmd does not know the & that prevents it.
func programForAnyShell(path string) string {
	parts := strings.Split(strings.ReplaceAll(path, `\`, "/"), "/")
	for i, part := range parts {
		if part != "" {
			parts[i] = quotedOnWindows(part)
		}
	}
	return strings.Join(parts, "/")
}

func quotedOnWindows(word string) string {
	if isPlainOnWindows(word) {
		return word
	}
	return `"` + word + `"`
}

// check refuses words that no quoting keeps whole in all of Windows' shells.
func (s hookSetup) check(argv []string) error {
	for _, word := range argv {
		if at := strings.IndexAny(word, "\"$%`"); s.isOnWindows && at >= 0 {
			return fmt.Errorf("a hook's line cannot have the %c in %s; move chronoguard to another folder, or put that flag into its config.yaml", word[at], word)
		}
	}
	return nil
}

// wordsOf returns those of a line that [hookSetup.line] may have written, or nil.
func wordsOf(line string) []string {
	argv, _ := shell.Fields(strings.TrimSuffix(strings.TrimSuffix(line, orBlock), orBlockInPowerShell), nil)
	return argv
}
