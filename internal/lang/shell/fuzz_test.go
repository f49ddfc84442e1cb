package shell_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/chronoguard/chronoguard/internal/lang/shell"
)

// FuzzReach checks that each path is absolute, since the folder target compares paths with its root.
func FuzzReach(f *testing.F) {
	f.Add("cd src && rm -rf a 'b c' ../d; mv -t e f > g")
	f.Add("sudo git -C sub clean -fdx & find . -name '*.o' -delete | tee ~/log")
	f.Add(`bash -c "sed -i s/a/b/ {x,y}.txt; cp -r a $(pwd)"; tar xf a -C b; dd if=a of=b; ln -sf a b`)
	f.Add("a&b\xcd") // the parser reports this fault twice
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, command string) {
		reach := shell.ReachOf(command, dir)
		for _, path := range slices.Concat(reach.Writes, reach.Destroys) {
			if !filepath.IsAbs(path.Name) {
				t.Fatalf("%q is not absolute", path.Name)
			}
		}
	})
}
