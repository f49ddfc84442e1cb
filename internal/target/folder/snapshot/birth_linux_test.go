package snapshot

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestAFileIsToldFromANewerOneWithItsInode(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	write := func(text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("first")
	if birthOf(path) == 0 {
		t.Skip("this test needs a file system that knows when a file was made")
	}
	itself := Stat(path)
	itself.Stamp.Modified-- // so that the next write shows, even within one tick of the clock
	write("second")

	forerunner := itself
	forerunner.Stamp.Changed = birthOf(path) - int64(time.Second)
	copiedUp := forerunner
	copiedUp.Stamp.Modified, copiedUp.Size = Stat(path).Stamp.Modified, Stat(path).Size
	for name, c := range map[string]struct {
		earlier Entry
		isSame  bool
	}{
		"the same file, written to since":        {itself, true},
		"a file from before this one was made":   {forerunner, false},
		"the same file, made anew by an overlay": {copiedUp, true},
	} {
		if got := c.earlier.IsSameFileAt(path, path); got != c.isSame {
			t.Errorf("%s: got %v, want %v", name, got, c.isSame)
		}
	}
}
