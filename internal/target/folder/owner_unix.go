//go:build unix

package folder

import (
	"os"
	"path"
	"syscall"
)

// giveOwner gives something that root has just made to the owner of what it replaces, or else of its folder.
func (w *writer) giveOwner(made, replaced string) {
	if os.Geteuid() != 0 {
		return
	}
	info, err := w.root.Lstat(replaced)
	if err != nil || made == replaced {
		info, err = w.root.Lstat(path.Dir(replaced))
	}
	if err != nil {
		return
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		_ = w.root.Lchown(made, int(stat.Uid), int(stat.Gid)) // some file systems have no owners
	}
}
