package compensate

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/chronoguard/chronoguard/internal/lang/expr"
)

// applyEdits takes a text, a list of [old, new] pairs, and perhaps the value to
// give if an old text is not there. It foresees what the filesystem server's
// edit_file does, to the byte.
func applyEdits(args ...ref.Val) ref.Val {
	unix := func(v ref.Val) string { return strings.ReplaceAll(stringOf(v), "\r\n", "\n") }
	text := unix(args[0])
	for _, edit := range expr.Items(args[1]) {
		pair := expr.Items(edit)
		if _, isList := edit.(traits.Lister); !isList || len(pair) != 2 {
			return types.NewErr("an edit is not a pair of an old and a new text")
		}
		edited, found := replaceOnce(text, unix(pair[0]), unix(pair[1]))
		switch {
		case found:
			text = edited
		case len(args) > 2:
			return args[2]
		default:
			return types.NewErr("the old text of an edit is not in the file")
		}
	}
	return types.String(text)
}

// replaceOnce replaces the first exact match, or else the first run of lines
// that matches but for the white space around each line.
func replaceOnce(text, oldText, newText string) (edited string, found bool) {
	if head, tail, exact := strings.Cut(text, oldText); exact {
		return head + newText + tail, true
	}
	lines, oldLines := strings.Split(text, "\n"), strings.Split(oldText, "\n")
	// With a line feed at each end, a search for text finds whole lines only, in linear time.
	outline := func(lines []string) string {
		var b strings.Builder
		for _, line := range lines {
			b.WriteString("\n" + strings.TrimFunc(line, isSpace))
		}
		return b.String() + "\n"
	}
	head, _, found := strings.Cut(outline(lines), outline(oldLines))
	if !found {
		return "", false
	}
	first := strings.Count(head, "\n")
	newLines := reindent(strings.Split(newText, "\n"), oldLines, indentOf(lines[first]))
	return strings.Join(slices.Replace(lines, first, first+len(oldLines), newLines...), "\n"), true
}

// reindent gives the first new line the indent of the line that it replaces. A
// later line gets it too, plus as many spaces as it is indented deeper than its
// old line, but only if both of them are indented.
func reindent(newLines, oldLines []string, indent string) []string {
	for i, line := range newLines {
		own := indentOf(line)
		switch {
		case i == 0:
			newLines[i] = indent + line[len(own):]
		case i < len(oldLines) && own != "" && indentOf(oldLines[i]) != "":
			deeper := utf8.RuneCountInString(own) - utf8.RuneCountInString(indentOf(oldLines[i]))
			newLines[i] = indent + strings.Repeat(" ", max(deeper, 0)) + line[len(own):]
		}
	}
	return newLines
}

func indentOf(line string) string { return line[:len(line)-len(strings.TrimLeftFunc(line, isSpace))] }

// isSpace is JavaScript's white space, which differs from Go's in two characters.
func isSpace(r rune) bool { return r == '\ufeff' || r != '\u0085' && unicode.IsSpace(r) }
