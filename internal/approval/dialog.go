package approval

import (
	"strings"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

const (
	// dialogLines is how many lines Claude Code shows of a reason, less one for its own words.
	dialogLines = 9
	dialogWidth = 300
)

// ForDialog returns the card in a few lines, for a client that shows the call itself. They
// say whether it can be undone, and what would be lost. No text from outside starts a line.
func (c Card) ForDialog(request string) string {
	first := "chronoguard: " + c.undoInBrief() + "."
	if c.Reversibility == compensate.Unknown {
		first = "chronoguard: CANNOT be undone."
	}
	if c.Production != "" {
		first += " PRODUCTION: " + c.Production + "."
	}
	lines := []string{first}
	add := func(label, text string) {
		if text != "" {
			lines = append(lines, label+": "+text)
		}
	}
	add("Why", c.Held)
	add("Rule", c.Rule)
	for _, warning := range c.Warnings {
		add("Warning", warning)
	}
	if c.Reversibility == compensate.Compensable || c.Held == "" {
		for _, gap := range c.Gaps {
			add("Note", gap)
		}
	}
	lines = lines[:min(len(lines), dialogLines-1)]
	if c.Always.Key == "" || c.Class == classify.Destructive {
		add("Request", request)
	} else {
		add("To allow for good", "chronoguard approve "+request+" --always ("+c.Always.Kind+")")
	}
	for i, line := range lines {
		lines[i] = plain.Line(plain.Clip(line, dialogWidth))
	}
	return strings.Join(lines, "\n")
}
