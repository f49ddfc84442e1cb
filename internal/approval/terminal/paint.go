// Package terminal is the inbox, and the one place where huh is used. It never
// runs in a guard's process, whose streams belong to the protocol.
package terminal

import (
	"fmt"
	"os"
	"strings"

	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"github.com/chronoguard/chronoguard/internal/approval"
)

// screen is the first stdout, which a pager may come to stand before.
var screen = os.Stdout

// Interactive reports whether a person can see a prompt and answer it.
func Interactive() bool {
	return term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(screen.Fd()))
}

// Width returns that of the terminal on stdout, or 0 if there is none.
func Width() int {
	width, _, _ := term.GetSize(int(screen.Fd()))
	return max(width, 0)
}

// Height returns that of the terminal on stdout, or 0 if there is none.
func Height() int {
	_, height, _ := term.GetSize(int(screen.Fd()))
	return max(height, 0)
}

// Fit cuts a line to a width. A width of 0 leaves it whole.
func Fit(line string, width int) string {
	if width <= 0 {
		return line
	}
	return ansi.Truncate(line, width, "…")
}

// Say prints a paragraph. On a terminal, its lines break between words.
func Say(text string) {
	if width := Width(); width > 0 {
		text = ansi.Wrap(text, width, "")
	}
	fmt.Println(text)
}

var colours = map[approval.Tone]lipgloss.Color{approval.Danger: "1", approval.Good: "2"}

// Paint colours one line, unless stdout is no terminal or NO_COLOR is set.
func Paint(tone approval.Tone, text string) string {
	style := lipgloss.NewStyle().Faint(tone == approval.Quiet).Bold(tone == approval.Heading).TabWidth(lipgloss.NoTabConversion)
	if colour, ok := colours[tone]; ok {
		style = style.Foreground(colour)
	}
	content := strings.TrimSuffix(text, "\r")
	return style.Render(content) + text[len(content):]
}

const labelWidth = 11

// Render lays out a card. Long lines wrap within their column, so that no value
// can start a line and pass for a label. A width of 0 does not wrap.
func Render(lines []approval.Line, width int) string {
	var out []string
	for _, line := range lines {
		label, labelTone := fmt.Sprintf("%-*s", labelWidth, line.Label), approval.Quiet
		if line.Label == "PRODUCTION" || line.Label == "Warning" {
			labelTone = approval.Danger
		}
		text := line.Text
		if width > 2*labelWidth {
			text = ansi.Wrap(text, width-labelWidth-2, "")
		}
		for i, piece := range strings.Split(text, "\n") {
			if i > 0 {
				label = strings.Repeat(" ", labelWidth) + "↳ "
			}
			out = append(out, Paint(labelTone, label)+Paint(line.Tone, piece))
		}
	}
	return strings.Join(out, "\n")
}
