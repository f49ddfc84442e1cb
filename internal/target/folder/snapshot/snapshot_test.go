package snapshot_test

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
	"github.com/chronoguard/chronoguard/internal/testenv"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func use(t *testing.T) *snapshot.Access {
	h := must(home.Open(t.TempDir(), "", ""))
	t.Cleanup(h.Close)
	a := must(snapshot.Of(h).Use(t.Context()))
	t.Cleanup(a.Close)
	return a
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func TestContentComesBackWhateverItsSize(t *testing.T) {
	const chunk = 1 << 20
	a, root := use(t), files.Real(t.TempDir())
	random := rand.NewChaCha8([32]byte{})
	contents := map[string]string{}
	for _, size := range []int{0, 1, chunk - 1, chunk, chunk + 1, 3 * chunk} {
		content := make([]byte, size)
		must(random.Read(content))
		contents[strconv.Itoa(size)] = string(content)
		write(t, filepath.Join(root, strconv.Itoa(size)), string(content))
	}
	tree := must(a.Scan(t.Context(), snapshot.Scan{Rules: snapshot.RulesFor(root), Earlier: must(a.Head(root))}))
	if err := errors.Join(a.SaveHead(root, tree), os.RemoveAll(root)); err != nil {
		t.Fatal(err)
	}
	stored := must(a.Head(root))
	for name, want := range contents {
		if got := must(a.Content(stored.At(name))); got != want {
			t.Errorf("the file of %s bytes has come back with %d", name, len(got))
		}
	}
}

func TestALaterScanSeesAChangeThatKeepsSizeAndTime(t *testing.T) {
	a, root := use(t), files.Real(t.TempDir())
	changed := filepath.Join(root, "src", "changed")
	write(t, changed, "old")
	write(t, filepath.Join(root, "kept"), "kept")
	was := must(os.Stat(changed)).ModTime()
	before := must(a.Scan(t.Context(), snapshot.Scan{Rules: snapshot.RulesFor(root), Earlier: must(a.Head(root))}))

	write(t, changed, "new")
	if err := os.Chtimes(changed, was, was); err != nil {
		t.Fatal(err)
	}
	after := must(a.Scan(t.Context(), snapshot.Scan{Rules: snapshot.RulesFor(root), Earlier: before}))
	changes := must(snapshot.Diff(before, after))
	if len(changes) != 1 || changes[0].Path != "src/changed" {
		t.Errorf("the changes are %+v", changes)
	}
}

func TestARewriteOfTheSameSizeAndTimeHasAnotherStamp(t *testing.T) {
	path, old := filepath.Join(t.TempDir(), "a"), time.Unix(1e9, 0)
	stampWith := func(content string) snapshot.Stamp {
		write(t, path, content)
		if err := os.Chtimes(path, old, old); err != nil {
			t.Fatal(err)
		}
		return snapshot.Stat(path).Stamp
	}
	first := stampWith("one")
	testenv.Eventually(t, "the clock to move on", func() bool { return stampWith("two").Changed != first.Changed })
}

func TestALaterScanSeesNewNamesInAFolderThatKeepsItsTime(t *testing.T) {
	a, root := use(t), files.Real(t.TempDir())
	folder := filepath.Join(root, "src")
	for _, name := range []string{"src/renamed", "src/removed", "quiet/edited"} {
		write(t, filepath.Join(root, name), "old")
	}
	time.Sleep(100 * time.Millisecond) // a folder that has only just changed is always listed anew
	was := must(os.Stat(folder)).ModTime()
	before := must(a.Scan(t.Context(), snapshot.Scan{Rules: snapshot.RulesFor(root), Earlier: must(a.Head(root))}))

	write(t, filepath.Join(folder, "added"), "new")
	write(t, filepath.Join(root, "quiet", "edited"), "new")
	err := errors.Join(os.Rename(filepath.Join(folder, "renamed"), filepath.Join(folder, "other")), os.Remove(filepath.Join(folder, "removed")), os.Chtimes(folder, was, was))
	if err != nil {
		t.Fatal(err)
	}
	after := must(a.Scan(t.Context(), snapshot.Scan{Rules: snapshot.RulesFor(root), Earlier: before}))
	var changed []string
	for _, c := range must(snapshot.Diff(before, after)) {
		changed = append(changed, c.Path)
	}
	if want := []string{"quiet/edited", "src/added", "src/other", "src/removed", "src/renamed"}; !slices.Equal(changed, want) {
		t.Errorf("changed: %v, want %v", changed, want)
	}
}
