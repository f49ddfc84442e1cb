package web

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// A block is a piece of a change: some lines of a diff, or a table of database rows.
type block struct {
	Lines   []numberedLine
	Columns []string
	Rows    []tableRow
}

type numberedLine struct {
	approval.Line
	// Old and New are its numbers in the two versions, or 0.
	Old, New int
}

type tableRow struct {
	Tone  approval.Tone
	Sign  string
	Cells []cell
}

type cell struct {
	Text   string
	IsNull bool
}

// linesPerBlock keeps blocks small, for a browser lays out only those that are in sight.
const linesPerBlock = 200

// changeOf lays out a diff, leaving none of it out.
func changeOf(diff string) (blocks []block) {
	var numbers lineNumbers
	for _, line := range withShortHeaders(approval.DiffLines(diff, approval.Limits{})) {
		columns, row := rowIn(line)
		if numbers.isInHunk {
			columns = nil // a file's line may look like a row
		}
		last := len(blocks) - 1
		if last < 0 || !slices.Equal(blocks[last].Columns, columns) || len(blocks[last].Lines) == linesPerBlock {
			blocks = append(blocks, block{Columns: columns})
			last++
		}
		if columns != nil {
			blocks[last].Rows = append(blocks[last].Rows, row)
		} else {
			blocks[last].Lines = append(blocks[last].Lines, numbers.give(line))
		}
	}
	return blocks
}

// withShortHeaders names a file once where a diff names it twice, and drops the header that names none.
func withShortHeaders(lines []approval.Line) (kept []approval.Line) {
	for _, line := range lines {
		last := len(kept) - 1
		name, isHeader := strings.CutPrefix(line.Text, "+++ ")
		switch {
		case line.Tone != approval.Heading || !isHeader || last < 0 || kept[last].Tone != approval.Heading:
			kept = append(kept, line)
		case kept[last].Text == "--- "+name:
			kept[last].Text = name
		case kept[last].Text == "--- before" && name == "after":
			kept = kept[:last]
		default:
			kept = append(kept, line)
		}
	}
	return kept
}

// rowIn reads a line by which a database shows a row: a sign, a space and a JSON object.
func rowIn(line approval.Line) (columns []string, row tableRow) {
	sign, object, _ := strings.Cut(line.Text, " ")
	if sign != "+" && sign != "-" || !strings.HasPrefix(object, "{") || !gjson.Valid(object) {
		return nil, row
	}
	row = tableRow{Tone: line.Tone, Sign: sign}
	for name, value := range gjson.Parse(object).ForEach {
		text := value.Raw
		if value.Type == gjson.String {
			text = value.Str
		}
		columns = append(columns, name.Str)
		row.Cells = append(row.Cells, cell{Text: plain.Line(text), IsNull: value.Type == gjson.Null})
	}
	return columns, row
}

// lineNumbers counts along the hunks of a diff.
type lineNumbers struct {
	isInHunk         bool
	nextOld, nextNew int
}

func (n *lineNumbers) give(line approval.Line) numberedLine {
	numbered := numberedLine{Line: line}
	switch {
	case line.Tone == approval.Heading:
		n.isInHunk = false
	case line.Tone == approval.Quiet:
		if header := strings.Fields(line.Text); len(header) > 2 && header[0] == "@@" {
			*n = lineNumbers{isInHunk: true, nextOld: startOf(header[1]), nextNew: startOf(header[2])}
		}
	case n.isInHunk:
		if line.Tone != approval.Good {
			numbered.Old = n.nextOld
			n.nextOld++
		}
		if line.Tone != approval.Danger {
			numbered.New = n.nextNew
			n.nextNew++
		}
	}
	return numbered
}

// startOf returns the first line of a hunk's range, such as "-12,7".
func startOf(span string) int {
	start, _, _ := strings.Cut(span[1:], ",")
	number, _ := strconv.Atoi(start) // the header has been checked
	return number
}
