package approval

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// headlineWidth fits a line of a client's form in a terminal of ordinary width.
const headlineWidth = 120

// Headline says in one line what the call does, to what, and whether it can be
// undone. Some clients fold away all of a form but its first line. What the
// agent chose comes last, so that it cannot push the rest out of sight.
func (c Card) Headline() string {
	text := c.undoInBrief() + ": " + cut(plain.Line(c.Tool), 30) + " on " + cut(plain.Line(c.Server), 26)
	if len(c.Warnings) > 0 {
		text = plain.Count(len(c.Warnings), "warning") + ". " + text
	}
	if c.Production != "" {
		text = "PRODUCTION. " + text
	}
	room := max(headlineWidth-len([]rune(text))-len(", "), 30)
	if subject := c.subject(room); subject != "" {
		text += ", " + subject
	}
	return text
}

func (c Card) undoInBrief() string {
	switch {
	case c.Reversibility == compensate.Compensable && len(c.Gaps) > 0, c.Reversibility == compensate.Partial:
		return "Can be undone in part"
	case c.Reversibility == compensate.Compensable:
		return "Can be undone"
	case c.Reversibility == compensate.Irreversible:
		return "CANNOT be undone"
	case c.Reversibility == compensate.Unknown:
		return "NO UNDO is known"
	}
	return "Needs approval"
}

// subjectKeys are the arguments that most often say what a call works on, the most telling first.
var subjectKeys = []string{"sql", "query", "statement", "command", "cmd", "path", "source", "destination", "url", "key", "id", "name"}

// subject names what the call works on, in at most room characters.
func (c Card) subject(room int) string {
	var paths []string
	for _, name := range c.Touches {
		if plain.IsPath(name) {
			paths = append(paths, cutStart(plain.Line(name), max(room/len(c.Touches)-len(", "), 20)))
		}
	}
	if paths != nil {
		return cut(strings.Join(paths, ", "), room)
	}

	type argument struct{ key, value string }
	var arguments []argument
	gjson.ParseBytes(c.Arguments).ForEach(func(key, value gjson.Result) bool {
		arguments = append(arguments, argument{key.Str, plain.Head(value.Raw, 4*headlineWidth)})
		return true
	})
	rank := func(a argument) int {
		if i := slices.Index(subjectKeys, a.key); i >= 0 {
			return i
		}
		return len(subjectKeys)
	}
	slices.SortStableFunc(arguments, func(a, b argument) int { return rank(a) - rank(b) })
	var parts []string
	for _, a := range arguments {
		parts = append(parts, a.key+" "+a.value)
	}
	text := strings.Join(parts, ", ")
	if c.RunsText && len([]rune(text)) > room { // the harm may lie past the end, and the reason names it
		text = c.Reason
	}
	return cut(plain.Line(text), room)
}

// cut keeps the first n characters of a text, the mark that it was cut among them.
func cut(text string, n int) string {
	if runes := []rune(text); len(runes) > n {
		return string(runes[:n-1]) + "…"
	}
	return text
}

// cutStart is cut for a path, whose end says most.
func cutStart(text string, n int) string {
	if runes := []rune(text); len(runes) > n {
		return "…" + string(runes[len(runes)-n+1:])
	}
	return text
}
