package watch

import (
	"maps"

	"golang.org/x/sys/unix"
)

const ownArchitecture = unix.AUDIT_ARCH_X86_64

// withOlderForms adds the calls that only this architecture still has.
func withOlderForms(all map[uint32]form) map[uint32]form {
	second := pathArgument{name: 2}
	maps.Copy(all, map[uint32]form{
		unix.SYS_OPEN:      {op: Write, path: first, follows: true, openFlags: 2},
		unix.SYS_CREAT:     {op: Write, path: first, follows: true},
		unix.SYS_MKDIR:     {op: MakeFolder, path: first},
		unix.SYS_MKNOD:     {op: Make, path: first},
		unix.SYS_SYMLINK:   {op: Make, path: second},
		unix.SYS_UNLINK:    {op: Remove, path: first},
		unix.SYS_RMDIR:     {op: Remove, path: first},
		unix.SYS_RENAME:    {op: Move, path: first, to: second},
		unix.SYS_LINK:      {op: Link, path: first, to: second},
		unix.SYS_CHMOD:     {op: SetMode, path: first, follows: true, mode: 2},
		unix.SYS_CHOWN:     {op: SetOwner, path: first, follows: true, user: 2},
		unix.SYS_LCHOWN:    {op: SetOwner, path: first, user: 2},
		unix.SYS_UTIME:     {op: SetTimes, path: first, follows: true},
		unix.SYS_UTIMES:    {op: SetTimes, path: first, follows: true},
		unix.SYS_FUTIMESAT: {op: SetTimes, path: firstAt, follows: true},
	})
	return all
}
