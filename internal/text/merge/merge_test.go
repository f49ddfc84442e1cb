package merge_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chronoguard/chronoguard/internal/testenv"
	"github.com/chronoguard/chronoguard/internal/text/merge"
)

func TestText(t *testing.T) {
	for name, c := range map[string]struct{ base, ours, theirs, want string }{
		"apart":           {"a\nb\nc\n", "A\nb\nc\n", "a\nb\nC\n", "A\nb\nC\n"},
		"the same change": {"a\nb\n", "A\nb\n", "A\nb\n", "A\nb\n"},
		"CRLF and no end": {"a\r\nb\r\nc", "a\r\nb\r\nc!", "b\r\nc", "b\r\nc!"},
		"overlapping":     {"a\nb\n", "x\nb\n", "y\nb\n", "conflict"},
		"touching":        {"a\nb\n", "A\nb\n", "a\nB\n", "conflict"},
		"which x went":    {"x\nx\nx\n", "x\nx\n", "x\nx\nx\ny\n", "conflict"},
	} {
		got, clean := merge.Text(c.base, c.ours, c.theirs)
		if !clean {
			got = "conflict"
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

// line returns a line of something like source code, in which some lines repeat.
func line(r *rand.Rand) string {
	if r.IntN(3) == 0 {
		return []string{"\n", "}\n", "return\n"}[r.IntN(3)]
	}
	return fmt.Sprintf("line %d\n", r.IntN(60))
}

func edited(r *rand.Rand, lines []string) string {
	lines = slices.Clone(lines)
	for range 1 + r.IntN(3) {
		at := r.IntN(len(lines) + 1)
		lines = slices.Delete(lines, at, min(at+r.IntN(3), len(lines)))
		for range r.IntN(3) {
			lines = slices.Insert(lines, at, line(r))
		}
	}
	text := strings.Join(lines, "")
	if r.IntN(20) == 0 {
		return strings.TrimSuffix(text, "\n")
	}
	return text
}

func TestAMergeAgreesWithGit(t *testing.T) {
	git, dir := testenv.Program(t, "git"), t.TempDir()
	ours, gits := 0, 0
	for seed := range uint64(1500) {
		r := rand.New(rand.NewPCG(seed, 1))
		var lines []string
		for range r.IntN(50) {
			lines = append(lines, line(r))
		}
		texts := map[string]string{"base": strings.Join(lines, "")}
		texts["ours"], texts["theirs"] = edited(r, lines), edited(r, lines)
		for name, text := range texts {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		cmd := exec.Command(git, "merge-file", "-p", "ours", "base", "theirs")
		cmd.Dir = dir
		want, conflict := cmd.Output()
		if conflict == nil {
			gits++
		}
		got, clean := merge.Text(texts["base"], texts["ours"], texts["theirs"])
		if !clean {
			continue
		}
		ours++
		if conflict != nil || got != string(want) {
			t.Fatalf("seed %d: %q\ngot  %q\ngit  %q", seed, texts, got, want)
		}
	}
	t.Logf("%d merges succeeded, and %d of git's", ours, gits)
	if ours < gits*9/10 {
		t.Errorf("only %d merges succeeded where git had %d", ours, gits)
	}
}

func largeText(lines int) string {
	var text strings.Builder
	for i := range lines {
		fmt.Fprintf(&text, "\tresult%d := compute(input, %[1]d)\n", i)
	}
	return text.String()
}

func TestALargeTextWithALargeChange(t *testing.T) {
	base := largeText(50_000)
	ours := strings.Replace(base, "\tresult100 ", strings.Repeat("more\n", 2000)+"\tresult100 ", 1)
	got, clean := merge.Text(base, ours, strings.Replace(base, "result40000 ", "changed ", 1))
	if !clean || got != strings.Replace(ours, "result40000 ", "changed ", 1) {
		t.Fatal("the two changes were not merged")
	}
}

func BenchmarkMergeOfAMegabyte(b *testing.B) {
	base := largeText(25_000)
	ours, theirs := strings.Replace(base, "result100 ", "ours ", 1), strings.Replace(base, "result20000 ", "theirs ", 1)
	for b.Loop() {
		merge.Text(base, ours, theirs)
	}
}

// FuzzMerge checks the cases in which there is only one right result.
func FuzzMerge(f *testing.F) {
	f.Add("a\nb\nc\n", "A\nb\nc\n", "a\nb\nC")
	f.Add("x\r\nx\r\n", "", "x\r\n\xff")
	f.Fuzz(func(t *testing.T, base, ours, theirs string) {
		for _, sides := range [][2]string{{ours, base}, {base, ours}, {ours, ours}} {
			if got, clean := merge.Text(base, sides[0], sides[1]); !clean || got != ours {
				t.Fatalf("the only change gives %q", got)
			}
		}
		merged, clean := merge.Text(base, ours, theirs)
		if !clean {
			return
		}
		had := slices.Collect(strings.Lines(base))
		for line := range strings.Lines(theirs) {
			if !slices.Contains(had, line) && !strings.Contains(merged, line) {
				t.Fatalf("their new line %q is not in %q", line, merged)
			}
		}
	})
}
