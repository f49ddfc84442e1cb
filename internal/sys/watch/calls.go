//go:build linux && (amd64 || arm64)

package watch

import "golang.org/x/sys/unix"

// An argument is the place of one among those of a system call, counted from 1. Zero means that there is none.
type argument int

// A pathArgument says where a call has a path. Without a name, it means the descriptor itself. Without a folder, the working one.
type pathArgument struct{ folder, name argument }

// A form says how to read one system call.
type form struct {
	op       Op
	path, to pathArgument
	// follows is set if a link at the end of path is followed, unless flags say otherwise.
	follows bool
	// openFlags are those of open, atFlags those that start with AT_, and how is the struct of openat2.
	openFlags, atFlags, renameFlags, how argument
	// user is followed by the group.
	user argument
	mode argument
	why  string
}

var (
	first      = pathArgument{name: 1}
	firstAt    = pathArgument{1, 2}
	descriptor = pathArgument{folder: 1}
	ownMounts  = form{op: Hide, why: "it made mounts of its own"}
)

// forms has the calls that are stopped. To read, and to write to a file that is open already, is never stopped.
var forms = withOlderForms(map[uint32]form{
	unix.SYS_OPENAT:     {op: Write, path: firstAt, follows: true, openFlags: 3},
	unix.SYS_OPENAT2:    {op: Write, path: firstAt, follows: true, how: 3},
	unix.SYS_TRUNCATE:   {op: Write, path: first, follows: true},
	unix.SYS_MKDIRAT:    {op: MakeFolder, path: firstAt},
	unix.SYS_MKNODAT:    {op: Make, path: firstAt},
	unix.SYS_SYMLINKAT:  {op: Make, path: pathArgument{2, 3}},
	unix.SYS_UNLINKAT:   {op: Remove, path: firstAt},
	unix.SYS_RENAMEAT:   {op: Move, path: firstAt, to: pathArgument{3, 4}},
	unix.SYS_RENAMEAT2:  {op: Move, path: firstAt, to: pathArgument{3, 4}, renameFlags: 5},
	unix.SYS_LINKAT:     {op: Link, path: firstAt, to: pathArgument{3, 4}, atFlags: 5},
	unix.SYS_FCHMOD:     {op: SetMode, path: descriptor, mode: 2},
	unix.SYS_FCHMODAT:   {op: SetMode, path: firstAt, follows: true, mode: 3},
	unix.SYS_FCHMODAT2:  {op: SetMode, path: firstAt, follows: true, mode: 3, atFlags: 4},
	unix.SYS_FCHOWN:     {op: SetOwner, path: descriptor, user: 2},
	unix.SYS_FCHOWNAT:   {op: SetOwner, path: firstAt, follows: true, user: 3, atFlags: 5},
	unix.SYS_UTIMENSAT:  {op: SetTimes, path: firstAt, follows: true, atFlags: 4},
	unix.SYS_CONNECT:    {op: Connect},
	unix.SYS_LISTEN:     {op: Listen},
	unix.SYS_MOUNT:      ownMounts,
	unix.SYS_MOVE_MOUNT: ownMounts,
	unix.SYS_PIVOT_ROOT: ownMounts,
	unix.SYS_CHROOT:     ownMounts,
	unix.SYS_SETNS:      ownMounts,
})

// writing has the flags with which open may change something.
const writing = unix.O_WRONLY | unix.O_RDWR | unix.O_CREAT | unix.O_TRUNC
