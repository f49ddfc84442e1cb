package project_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/sys/files"
)

func TestAProjectIsAWorkTreeOrAFolderButNeverTheHomeFolder(t *testing.T) {
	home := files.Real(t.TempDir())
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	for _, folder := range []string{".git", "app/.git", "app/src", "notes"} { // people keep their home folder in git too
		if err := os.MkdirAll(filepath.Join(home, folder), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	for dir, want := range map[string]string{
		"app/src": filepath.Join(home, "app"), "notes": filepath.Join(home, "notes"), ".": project.None, "..": project.None,
	} {
		if got := project.Of(filepath.Join(home, dir)); got != want {
			t.Errorf("%s is in %q, want %q", dir, got, want)
		}
	}
}
