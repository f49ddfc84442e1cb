package journal

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/text/redact"
)

// digested matches what the journal has in place of a long value or a file's content.
var digested = regexp.MustCompile(`\{"bytes":(\d+),"sha256":"[0-9a-f]{64}"\}`)

// WithSizes returns a step's arguments with a size in place of each digest.
func WithSizes(arguments string) string { return digested.ReplaceAllString(arguments, `"($1 bytes)"`) }

// briefBytes is how much of a command a list shows.
const briefBytes = 200

// TouchedInBrief says what a step worked on, with paths as seen from the working folder.
func TouchedInBrief(step store.Step) string {
	here, _ := os.Getwd() // without it, the paths are shown in full
	return TouchedFrom(step, files.Real(here))
}

// TouchedFrom says what a step worked on, with paths as seen from a real folder. The text is safe to print.
func TouchedFrom(step store.Step, folder string) string {
	text := WithSizes(Touched(step))
	if textIn(step.Arguments) == "" && filepath.IsAbs(folder) && !project.IsRoot(folder) { // a command stays as it was given
		names := strings.Split(text, ", ")
		for i, name := range names {
			names[i] = cmp.Or(strings.TrimPrefix(name, filepath.ToSlash(folder)+"/"), name)
		}
		text = strings.Join(names, ", ")
	}
	return plain.Line(plain.Clip(text, briefBytes))
}

// Touched says in one line what a step worked on. The text may need escaping.
func Touched(step store.Step) string {
	text, paths := textIn(step.Arguments), pathsIn(step.Arguments)
	switch {
	case text == "":
		return ResourcesOf(step)
	case paths != nil: // the tool may pay no heed to one of them
		return strings.Join(paths, ", ") + ": " + onOneLine(text)
	}
	return onOneLine(text)
}

// textIn returns the command or the SQL among some arguments, or "".
func textIn(arguments string) string {
	for _, text := range gjson.GetMany(arguments, "command", "sql", "query") {
		if text.Type == gjson.String {
			return text.Str
		}
	}
	return ""
}

// onOneLine marks the line ends, since one can end a command or a comment.
func onOneLine(text string) string {
	var lines []string
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 0 {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	return strings.Join(lines, " ↵ ")
}

// StartOfLongText returns how a command or SQL begins that is too long for the audit log, which has only its digest.
// For any other arguments it returns "". It ends before a here-document, since the log has no contents of files.
func StartOfLongText(arguments string) string {
	text := textIn(arguments)
	if len(text) <= auditlog.MaxText {
		return ""
	}
	start, _, _ := strings.Cut(plain.Head(redact.Excerpt(text, 2*briefBytes), briefBytes), "<<")
	return fmt.Sprintf("%s … [%d bytes in all]", onOneLine(start), len(text))
}

// ResourcesOf is Touched without regard to a command or a statement.
func ResourcesOf(step store.Step) string {
	const maxNames = 3
	var names []string
	for i, name := range step.Resources.Names {
		if next := step.Resources.Names[min(i+1, len(step.Resources.Names)-1)]; next == name || !target.Within(next, name) {
			names = append(names, name) // a folder that was made for the next name says nothing more
		}
	}
	switch {
	case len(names) > maxNames:
		return redact.Text(fmt.Sprintf("%s and %d more", strings.Join(names[:maxNames], ", "), len(names)-maxNames))
	case len(names) > 0:
		return redact.Text(strings.Join(names, ", "))
	case pathsIn(step.Arguments) != nil:
		return strings.Join(pathsIn(step.Arguments), ", ")
	case step.Subject != "":
		return gjson.Parse(step.Subject).String()
	}
	return step.Arguments
}
