// Package diff compares two versions of a text or of a JSON value for a person
// to read. What it returns has no secrets in it, and hides no changed line.
package diff

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/text/redact"
)

const (
	// contextLines is how many unchanged lines stand on each side of a change.
	contextLines = 3
	// maskingLead is how far above a change masking starts. A line is known for
	// part of a private key only by the header above it.
	maskingLead = 200
)

// JSON returns a unified diff between two JSON values, without secrets. A
// string is compared as the text that it holds, and null is nothing.
//
// The values are compared as they are, and masked afterwards. So a line whose
// secret has changed shows as changed, and no mask can hide any other line.
func JSON(before, after string) string {
	if before == "" || after == "" {
		return ""
	}
	if diff := unified(sideOf("before", before), sideOf("after", after)); diff != "" {
		return diff
	}
	if before == after {
		return "(none that can be read)"
	}
	return "(only between empty and absent)"
}

// Text is JSON for two versions of the text in a file.
func Text(path, before, after string) string { return Labelled(path, path, before, after) }

// Labelled is Text with a name for each version.
func Labelled(from, to, before, after string) string {
	return unified(&side{label: from, lines: splitLines(before)}, &side{label: to, lines: splitLines(after)})
}

// A side is one of the two texts of a diff.
type side struct {
	label string
	lines []string // with their line ends
	// masked has the same lines without secrets. For plain text it is filled in only where it is needed.
	masked []string
}

func splitLines(text string) []string { return slices.Collect(strings.Lines(text)) }

func sideOf(label, value string) *side {
	switch parsed := gjson.Parse(value); parsed.Type {
	case gjson.Null:
		return &side{label: "(nothing)"}
	case gjson.String:
		return &side{label: label, lines: splitLines(parsed.Str)}
	}
	s := &side{label: label, lines: indented(jsontext.Value(value)), masked: indented(redact.JSON(value))}
	if len(s.masked) != len(s.lines) { // it nests too deeply to keep its structure, so it is masked as text
		s.masked = nil
	}
	return s
}

func indented(value jsontext.Value) []string {
	_ = value.Indent(jsontext.WithIndent("  "), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) // it stays on one line then
	return splitLines(string(value) + "\n")
}

// A stretch is the lines from start up to end.
type stretch struct{ start, end int }

// mask fills in the masked lines of the stretches, which are in order.
func (s *side) mask(shown []stretch) {
	if s.masked != nil {
		return
	}
	s.masked = make([]string, len(s.lines))
	for i := 0; i < len(shown); {
		run := stretch{max(0, shown[i].start-maskingLead), shown[i].end}
		for i++; i < len(shown) && shown[i].start-maskingLead <= run.end; i++ {
			run.end = shown[i].end
		}
		copy(s.masked[run.start:], splitLines(redact.Text(strings.Join(s.lines[run.start:run.end], ""))))
	}
}

func (s *side) write(out *strings.Builder, sign string, lines stretch) {
	for _, line := range s.masked[lines.start:lines.end] {
		out.WriteString(sign + line)
		if !strings.HasSuffix(line, "\n") {
			out.WriteString("\n\\ No newline at end of file\n")
		}
	}
}

func unified(before, after *side) string {
	hunks := inHunks(lcs.DiffLines(before.lines, after.lines))
	if hunks == nil {
		return ""
	}
	var oldShown, newShown []stretch
	for _, hunk := range hunks {
		first, last := hunk[0], hunk[len(hunk)-1]
		above, below := min(contextLines, first.Start), min(contextLines, len(before.lines)-last.End)
		oldShown = append(oldShown, stretch{first.Start - above, last.End + below})
		newShown = append(newShown, stretch{first.ReplStart - above, last.ReplEnd + below})
	}
	before.mask(oldShown)
	after.mask(newShown)

	var out strings.Builder
	fmt.Fprintf(&out, "--- %s\n+++ %s\n", before.label, after.label)
	for i, hunk := range hunks {
		fmt.Fprintf(&out, "@@ -%s +%s @@\n", oldShown[i], newShown[i])
		at := oldShown[i].start
		for _, change := range hunk {
			before.write(&out, " ", stretch{at, change.Start})
			before.write(&out, "-", stretch{change.Start, change.End})
			after.write(&out, "+", stretch{change.ReplStart, change.ReplEnd})
			at = change.End
		}
		before.write(&out, " ", stretch{at, oldShown[i].end})
	}
	return out.String()
}

// inHunks groups the changes whose context would touch.
func inHunks(changes []lcs.Diff) (hunks [][]lcs.Diff) {
	for i, change := range changes {
		if i == 0 || change.Start-changes[i-1].End > 2*contextLines {
			hunks = append(hunks, nil)
		}
		last := len(hunks) - 1
		hunks[last] = append(hunks[last], change)
	}
	return hunks
}

// String returns the stretch as the header of a hunk has it.
func (s stretch) String() string {
	switch s.end - s.start {
	case 0:
		return fmt.Sprintf("%d,0", s.start)
	case 1:
		return fmt.Sprint(s.end)
	}
	return fmt.Sprintf("%d,%d", s.start+1, s.end-s.start)
}
