package folder

import (
	"slices"
	"testing"

	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
)

func TestACommandExplainsOnlyWhatItNames(t *testing.T) {
	e := newExplainer(snapshot.Account{Paths: []string{"out/a.txt", "dev.db"}, Trees: []string{"copy"}, Removed: []string{"*.log", "old"}})
	absent, file, folder := snapshot.Entry{}, snapshot.Entry{Kind: snapshot.File}, snapshot.Entry{Kind: snapshot.Folder}
	for _, c := range []struct {
		path          string
		before, after snapshot.Entry
		want          bool
	}{
		{"out/a.txt", absent, file, true},
		{"out", absent, folder, true},
		{"out/b.txt", absent, file, false},
		{"dev.db-wal", absent, file, true},
		{"copy/deep/x", absent, file, true},
		{"old/x", file, absent, true},
		{"old/x", absent, file, false},
		{"a.log", file, absent, true},
		{"new.log", absent, file, false},
	} {
		if got := e.explains(snapshot.Change{Path: c.path, Before: c.before, After: c.after}); got != c.want {
			t.Errorf("%s from %s to %s: explained is %v", c.path, c.before.Kind, c.after.Kind, got)
		}
	}
}

func TestTheDeepestFoldersStandForTheirFiles(t *testing.T) {
	got := atMost(3, []string{"/p/a", "/p/b/1", "/p/b/2", "/p/c/1"})
	if want := []string{"/p/a", "/p/b/", "/p/c/"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
