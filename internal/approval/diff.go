package approval

import (
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/plain"
	"github.com/chronoguard/chronoguard/internal/redact"
)

// Diff returns a unified diff between two JSON values, without secrets. A
// string is compared as the text that it holds, and null is nothing.
func Diff(before, after string) string {
	if before == "" || after == "" {
		return ""
	}
	label := func(name, value string) string {
		if value == "null" {
			return "(nothing)"
		}
		return name
	}
	diff := udiff.Unified(label("before", before), label("after", after), asText(before), asText(after))
	switch {
	case diff != "":
		return diff
	case before == after:
		return "(none that can be read)"
	}
	return "(only in a secret value, or between empty and absent)"
}

func asText(value string) string {
	switch parsed := gjson.Parse(value); parsed.Type {
	case gjson.Null:
		return ""
	case gjson.String:
		return redact.Text(parsed.Str)
	}
	indented := redact.JSON(value)
	_ = indented.Indent(jsontext.WithIndent("  ")) // it stays on one line then
	return string(indented) + "\n"
}

// DiffLines returns a diff as lines that are safe to print.
func DiffLines(diff string, limits Limits) (lines []Line) {
	if diff == "" {
		return nil
	}
	all := strings.Split(strings.TrimSuffix(diff, "\n"), "\n")
	for i, text := range all {
		if limits.DiffLines > 0 && i == limits.DiffLines {
			return append(lines, Line{Text: "… [+" + plain.Count(len(all)-i, "line") + "]", Tone: Danger})
		}
		line := Line{Text: limits.clip(strings.ReplaceAll(text, "\t", "    "))}
		switch {
		case i < 2 || strings.HasPrefix(text, "@@") || strings.HasPrefix(text, `\`):
			line.Tone = Quiet
		case strings.HasPrefix(text, "+"):
			line.Tone = Good
		case strings.HasPrefix(text, "-"):
			line.Tone = Danger
		}
		lines = append(lines, line)
	}
	return lines
}
