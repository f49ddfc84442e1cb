package files

import (
	"os"
	"path/filepath"
	"testing"
)

// On Windows the first try fails, and the reader then lets go.
func TestARenameWaitsForAReader(t *testing.T) {
	old, fresh := filepath.Join(t.TempDir(), "old"), filepath.Join(t.TempDir(), "new")
	for _, path := range []string{old, fresh} {
		if err := os.WriteFile(path, []byte(path), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	reader, err := os.Open(old)
	if err != nil {
		t.Fatal(err)
	}
	err = Patiently(func() error {
		defer func() { _ = reader.Close() }()
		return os.Rename(fresh, old)
	})
	if got, _ := os.ReadFile(old); err != nil || string(got) != fresh {
		t.Fatalf("it has %q: %v", got, err)
	}
}
