package audit_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/chronoguard/chronoguard/audit"
	_ "github.com/chronoguard/chronoguard/internal/testenv/seeded"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func fill(t testing.TB, log *audit.Log, n int) {
	t.Helper()
	for i := range n {
		if err := log.Append(audit.Event{Name: "call", Data: fmt.Appendf(nil, `{"n":%d,"id":9007199254740993}`, i)}); err != nil {
			t.Error(err)
		}
	}
}

func newLog(t testing.TB, n int) *audit.Log {
	log := &audit.Log{Path: filepath.Join(t.TempDir(), "audit.jsonl")}
	fill(t, log, n)
	return log
}

func rewrite(t *testing.T, log *audit.Log, content []byte) {
	t.Helper()
	if err := os.WriteFile(log.Path, content, 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestAnyChangeInsideIsFound(t *testing.T) {
	whole := must(os.ReadFile(newLog(t, 12).Path))
	rapid.Check(t, func(t *rapid.T) {
		lines := slices.Collect(bytes.Lines(bytes.Clone(whole)))
		i := rapid.IntRange(0, len(lines)-2).Draw(t, "line")
		switch rapid.IntRange(0, 2).Draw(t, "change") {
		case 0:
			lines[i][rapid.IntRange(0, len(lines[i])-2).Draw(t, "at")] ^= rapid.ByteMin(1).Draw(t, "bits")
		case 1:
			lines = slices.Delete(lines, i, i+1)
		case 2:
			j := rapid.IntRange(i+1, len(lines)-1).Draw(t, "other")
			lines[i], lines[j] = lines[j], lines[i]
		}
		var fault *audit.Fault
		if _, err := audit.Verify(bytes.NewReader(bytes.Join(lines, nil))); !errors.As(err, &fault) || fault.Line != int64(i+1) {
			t.Fatalf("got %v, want a fault on line %d", err, i+1)
		}
	})
}

func TestWritersShareOneChainAcrossRotation(t *testing.T) {
	path := newLog(t, 0).Path
	var writers sync.WaitGroup
	for range 20 {
		writers.Go(func() { fill(t, &audit.Log{Path: path, RotateAt: 20_000}, 25) })
	}
	writers.Wait()
	log := &audit.Log{Path: path}
	if got := must(log.Verify(nil)); got.Records != 500 || len(log.Files()) < 3 {
		t.Fatalf("got %+v in %v", got, log.Files())
	}
	if err := os.Remove(log.Files()[1]); err != nil {
		t.Fatal(err)
	}
	if _, err := log.Verify(nil); err == nil {
		t.Fatal("a missing rotated file went unnoticed")
	}
}

func TestTornLineIsRepairedAndRecorded(t *testing.T) {
	log := newLog(t, 3)
	whole := must(os.ReadFile(log.Path))
	rewrite(t, log, whole[:len(whole)-40])
	var fault *audit.Fault
	if _, err := log.Verify(nil); !errors.As(err, &fault) || !fault.Torn || fault.Line != 3 {
		t.Fatalf("got %v", err)
	}
	fill(t, log, 1)
	if got := must(log.Verify(nil)); got.Records != 4 || !bytes.Contains(must(os.ReadFile(log.Path)), []byte(`"event":"repair"`)) {
		t.Fatalf("got %+v", got)
	}
}

func TestSomebodysFileIsNotRepaired(t *testing.T) {
	log := newLog(t, 0)
	rewrite(t, log, []byte("my notes"))
	if err := log.Append(audit.Event{Name: "x"}); err == nil || string(must(os.ReadFile(log.Path))) != "my notes" {
		t.Fatalf("got %v", err)
	}
}

func TestCopiesVerifyAndExtend(t *testing.T) {
	log := newLog(t, 3)
	whole := string(must(os.ReadFile(log.Path)))
	body := `{"ts":"2026-01-01T00:00:00.000Z","event":"a","data":{},"prevHash":"GENESIS"`
	withoutSeq := fmt.Sprintf("%s,\"hash\":\"%x\"}\n", body, sha256.Sum256([]byte(body+"}")))
	for _, copied := range []string{"\ufeff" + whole, strings.ReplaceAll(whole, "\n", "\r\n"), whole + "\n\n", strings.TrimSpace(whole), withoutSeq} {
		rewrite(t, log, []byte(copied))
		before := must(log.Verify(nil)).Records
		fill(t, log, 1)
		if after := must(log.Verify(nil)).Records; before == 0 || after != before+1 {
			t.Errorf("%q: %d records, then %d", copied, before, after)
		}
	}
}

func TestCheckpointFindsTruncationAndRewrite(t *testing.T) {
	private, public, err := audit.GenerateKey()
	if err != nil {
		t.Fatal(err)
	}
	log := newLog(t, 5)
	short := must(os.ReadFile(log.Path))
	fill(t, log, 5)
	signed := must(log.Sign(private))
	checkpoint := must(audit.OpenCheckpoint(bytes.ReplaceAll(signed, []byte("\n"), []byte("\r\n")), public))
	if _, err := audit.OpenCheckpoint(bytes.Replace(signed, []byte("records 10"), []byte("records 5"), 1), public); err == nil {
		t.Error("an edited checkpoint opened")
	}
	rewrite(t, log, short)
	for _, want := range []string{"truncated", "rewritten"} {
		if _, err := log.Verify(nil, checkpoint); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
		if _, err := log.Sign(private); !errors.Is(err, audit.ErrNotExtended) {
			t.Errorf("signed a log that was %s: %v", want, err)
		}
		fill(t, log, 7)
	}
}

func FuzzVerify(f *testing.F) {
	whole := must(os.ReadFile(newLog(f, 2).Path))
	f.Add(whole)
	f.Fuzz(func(t *testing.T, in []byte) {
		if got, err := audit.Verify(bytes.NewReader(in)); err == nil && got.Records > 0 && !bytes.Contains(in, []byte(got.Head)) {
			t.Fatalf("verified to a head that is not in the log: %+v", got)
		}
	})
}
