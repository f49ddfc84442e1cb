package approval

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// DiffLines returns a diff as lines that are safe to print. Where the limits
// leave too little room, it goes to what has changed.
func DiffLines(diff string, limits Limits) []Line {
	if diff == "" {
		return nil
	}
	var lines []Line
	var hunk hunkCounter
	for text := range strings.SplitSeq(strings.TrimSuffix(diff, "\n"), "\n") {
		lines = append(lines, Line{Text: strings.ReplaceAll(text, "\t", "    "), Tone: hunk.toneOf(text)})
	}
	if limits.Value > 0 {
		skipCommonStarts(lines, limits.Value)
	}
	if limits.DiffLines > 0 && len(lines) > limits.DiffLines {
		lines = shorten(lines, limits.DiffLines)
	}
	for i := range lines {
		lines[i].Text = limits.clip(lines[i].Text)
	}
	return lines
}

// PatchLines is DiffLines for a patch that has to stay one. It leaves nothing out, and keeps tabs and line ends.
func PatchLines(patch string) (lines []Line) {
	var hunk hunkCounter
	for text := range strings.SplitSeq(strings.TrimSuffix(patch, "\n"), "\n") {
		content, hasReturn := strings.CutSuffix(text, "\r")
		pieces := strings.Split(content, "\t")
		for i, piece := range pieces {
			pieces[i] = plain.Line(piece)
		}
		line := Line{Text: strings.Join(pieces, "\t"), Tone: hunk.toneOf(text)}
		if hasReturn {
			line.Text += "\r"
		}
		lines = append(lines, line)
	}
	return lines
}

// A hunkCounter knows how many lines of the present hunk are still to come. So a
// removed line that starts with two dashes cannot pass for the header of a file.
type hunkCounter struct{ linesLeft int }

var hunkHeader = regexp.MustCompile(`^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@`)

func (h *hunkCounter) toneOf(text string) Tone {
	if sizes := hunkHeader.FindStringSubmatch(text); sizes != nil {
		removed, _ := strconv.Atoi(cmp.Or(sizes[1], "1"))
		added, _ := strconv.Atoi(cmp.Or(sizes[2], "1"))
		h.linesLeft = removed + added
		return Quiet
	}
	isHeader := h.linesLeft <= 0 && (strings.HasPrefix(text, "--- ") || strings.HasPrefix(text, "+++ "))
	switch {
	case isHeader:
		return Heading
	case strings.HasPrefix(text, `\`), strings.HasPrefix(text, "… and "):
		return Quiet
	case strings.HasPrefix(text, "+"):
		h.linesLeft--
		return Good
	case strings.HasPrefix(text, "-"):
		h.linesLeft--
		return Danger
	case strings.HasPrefix(text, " "):
		h.linesLeft -= 2
		return Plain
	}
	return Heading // a sentence, such as one that tells of a move
}

// shorten drops the unchanged lines first. If that is not enough, it says how many changed lines are left out.
func shorten(lines []Line, room int) []Line {
	lines = slices.DeleteFunc(lines, func(line Line) bool { return line.Tone == Plain })
	if len(lines) > room {
		lines = slices.DeleteFunc(lines, func(line Line) bool {
			return line.Tone == Quiet || line.Text == "--- before" || line.Text == "+++ after"
		})
	}
	if len(lines) <= room {
		return lines
	}
	hidden := plain.Count(len(lines)-room, "changed line")
	return append(lines[:room], Line{Text: "… [+" + hidden + "]", Tone: Danger})
}

// skipCommonStarts cuts the start off a long line and its replacement, so that
// the place where they differ comes within width.
func skipCommonStarts(lines []Line, width int) {
	var removed []int // the removed lines of the present change that have no partner yet
	for i, line := range lines {
		switch {
		case line.Tone == Danger:
			removed = append(removed, i)
		case line.Tone == Good && len(removed) > 0:
			skipCommonStart(&lines[removed[0]].Text, &lines[i].Text, width)
			removed = removed[1:]
		case !strings.HasPrefix(line.Text, `\`):
			removed = nil
		}
	}
}

func skipCommonStart(removed, added *string, width int) {
	const signLength = 1
	same := signLength
	for same < len(*removed) && same < len(*added) && (*removed)[same] == (*added)[same] {
		same++
	}
	if same < width/2 || max(len(*removed), len(*added)) <= width {
		return
	}
	skipped := len(plain.Head(*removed, same-width/5))
	for _, text := range []*string{removed, added} {
		*text = fmt.Sprintf("%s[%d bytes] …%s", (*text)[:signLength], skipped-signLength, (*text)[skipped:])
	}
}
