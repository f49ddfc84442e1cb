package files

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestAReplaceThatFailsLeavesNothingBehind(t *testing.T) {
	dir := t.TempDir()
	config, occupied := filepath.Join(dir, "config"), filepath.Join(dir, "folder")
	if err := errors.Join(Replace(config, []byte("old"), 0o600), Replace(config, []byte("new"), 0o600), os.Mkdir(occupied, 0o700)); err != nil {
		t.Fatal(err)
	}
	if Replace(occupied, []byte("new"), 0o600) == nil {
		t.Error("a folder was replaced")
	}
	text, err := ReadText(config)
	entries, _ := os.ReadDir(dir) // an error shows in their number
	if text != "new" || err != nil || len(entries) != 2 {
		t.Errorf("the file has %q (%v), and its folder %v", text, err, entries)
	}
}
