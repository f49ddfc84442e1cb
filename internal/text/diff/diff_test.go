package diff_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "github.com/chronoguard/chronoguard/internal/testenv/seeded"
	"github.com/chronoguard/chronoguard/internal/text/diff"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

func TestDiffsApply(t *testing.T) {
	text := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a\n", "b\n", "c\n", "d\n", "\n"}), 0, 40), func(lines []string) string { return strings.Join(lines, "") })
	rapid.Check(t, func(t *rapid.T) {
		before, after := "top\n"+text.Draw(t, "before"), "top\n"+text.Draw(t, "after")
		changes := diff.Text("file", before, after)
		if got := patch(before, changes); got != after {
			t.Fatalf("got %q from:\n%s", got, changes)
		}
	})
}

// patch applies a unified diff, and returns "" if its old lines are not where it says.
func patch(text, diff string) string {
	old, at, patched := slices.Collect(strings.Lines(text)), 0, ""
	for _, line := range slices.Collect(strings.Lines(diff))[min(len(diff), 2):] {
		var start int
		if n, _ := fmt.Sscanf(line, "@@ -%d", &start); n == 1 {
			patched, at = patched+strings.Join(old[at:start-1], ""), start-1
			continue
		}
		if line[0] != '+' && old[at] != line[1:] {
			return ""
		}
		if line[0] != '+' {
			at++
		}
		if line[0] != '-' {
			patched += line[1:]
		}
	}
	return patched + strings.Join(old[at:], "")
}

func BenchmarkDiffOfAMegabyte(b *testing.B) {
	var lines strings.Builder
	for i := range 25_000 {
		fmt.Fprintf(&lines, "\tresult%d := compute(input, %[1]d)\n", i)
	}
	before, after := rawjson.Quote(lines.String()), rawjson.Quote(strings.Replace(lines.String(), "result12345 ", "changed ", 1))
	for b.Loop() {
		diff.JSON(before, after)
	}
}
