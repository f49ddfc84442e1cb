//go:build linux

// Command caseless shows a folder as macOS would: a name keeps its spelling, and is found
// under any letter case and Unicode form. It stands in for such a file system in tests. It has no hard links.
//
//	caseless BACKING MOUNTPOINT
//
// It prints a line once the folder is mounted, and unmounts it when its input ends.
package main

import (
	"fmt"
	"io"
	"log"
	"os"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/hanwen/go-fuse/v2/fuse/nodefs"
	"github.com/hanwen/go-fuse/v2/fuse/pathfs"
	"golang.org/x/text/unicode/norm"
)

func main() {
	backing, mountPoint := os.Args[1], os.Args[2]
	syscall.Umask(0) // the kernel has applied the caller's
	paths := pathfs.NewPathNodeFs(folding{pathfs.NewLoopbackFileSystem(backing), backing}, nil)
	// The kernel may cache nothing, since it does not know that two spellings are one file.
	connector := nodefs.NewFileSystemConnector(paths.Root(), &nodefs.Options{})
	server, err := fuse.NewServer(connector.RawFS(), mountPoint, &fuse.MountOptions{DirectMount: true, DisableXAttrs: true})
	if err != nil {
		log.Fatal(err)
	}
	go server.Serve()
	if err := server.WaitMount(); err != nil {
		log.Fatal(err)
	}
	fmt.Println("mounted")
	_, _ = io.Copy(io.Discard, os.Stdin) // however it ends, the test is over
	if err := server.Unmount(); err != nil {
		log.Fatal(err)
	}
}

type folding struct {
	pathfs.FileSystem
	backing string
}

// real returns a path with each name that exists spelled as it is stored.
func (f folding) real(name string) (stored string) {
	for part := range strings.SplitSeq(name, "/") {
		stored = path.Join(stored, f.nameIn(stored, part))
	}
	return stored
}

func (f folding) nameIn(folder, name string) string {
	if _, err := os.Lstat(path.Join(f.backing, folder, name)); err == nil {
		return name
	}
	entries, _ := os.ReadDir(path.Join(f.backing, folder)) // the operation itself reports a folder that is not there
	for _, entry := range entries {
		if strings.EqualFold(norm.NFC.String(entry.Name()), norm.NFC.String(name)) {
			return entry.Name()
		}
	}
	return name
}

// Rename gives a file the new spelling, if that is all that differs. A file that it replaces keeps its own.
func (f folding) Rename(from, to string, c *fuse.Context) fuse.Status {
	if f.real(from) == f.real(to) {
		return f.FileSystem.Rename(f.real(from), path.Join(path.Dir(f.real(to)), path.Base(to)), c)
	}
	return f.FileSystem.Rename(f.real(from), f.real(to), c)
}

func (f folding) GetAttr(name string, c *fuse.Context) (*fuse.Attr, fuse.Status) {
	return f.FileSystem.GetAttr(f.real(name), c)
}

func (f folding) Access(name string, mode uint32, c *fuse.Context) fuse.Status {
	return f.FileSystem.Access(f.real(name), mode, c)
}

func (f folding) Chmod(name string, mode uint32, c *fuse.Context) fuse.Status {
	return f.FileSystem.Chmod(f.real(name), mode, c)
}

func (f folding) Chown(name string, user, group uint32, _ *fuse.Context) fuse.Status {
	return fuse.ToStatus(os.Lchown(path.Join(f.backing, f.real(name)), int(int32(user)), int(int32(group))))
}

func (f folding) Utimens(name string, read, modified *time.Time, c *fuse.Context) fuse.Status {
	return f.FileSystem.Utimens(f.real(name), read, modified, c)
}

func (f folding) Truncate(name string, size uint64, c *fuse.Context) fuse.Status {
	return f.FileSystem.Truncate(f.real(name), size, c)
}

func (f folding) Open(name string, flags uint32, c *fuse.Context) (nodefs.File, fuse.Status) {
	return f.FileSystem.Open(f.real(name), flags, c)
}

func (f folding) Create(name string, flags, mode uint32, c *fuse.Context) (nodefs.File, fuse.Status) {
	return f.FileSystem.Create(f.real(name), flags, mode, c)
}

func (f folding) OpenDir(name string, c *fuse.Context) ([]fuse.DirEntry, fuse.Status) {
	return f.FileSystem.OpenDir(f.real(name), c)
}

func (f folding) Mkdir(name string, mode uint32, c *fuse.Context) fuse.Status {
	return f.FileSystem.Mkdir(f.real(name), mode, c)
}

func (f folding) Rmdir(name string, c *fuse.Context) fuse.Status {
	return f.FileSystem.Rmdir(f.real(name), c)
}

func (f folding) Unlink(name string, c *fuse.Context) fuse.Status {
	return f.FileSystem.Unlink(f.real(name), c)
}

func (f folding) Symlink(leadsTo, name string, c *fuse.Context) fuse.Status {
	return f.FileSystem.Symlink(leadsTo, f.real(name), c)
}

func (f folding) Readlink(name string, c *fuse.Context) (string, fuse.Status) {
	return f.FileSystem.Readlink(f.real(name), c)
}
