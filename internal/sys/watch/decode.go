//go:build linux && (amd64 || arm64)

package watch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"net/netip"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// This file reads a stopped call out of its process.

// errFailsAnyway means that the kernel will refuse the call itself, or that it changes nothing.
var errFailsAnyway = errors.New("the call has no effect")

func (n *notice) argument(place argument) uint64 {
	if place == 0 {
		return 0
	}
	return n.arguments[place-1]
}

// decode reports false if the call needs no verdict.
func (n *notice) decode() (call Call, ok bool) {
	f, isKnown := forms[n.number]
	if !isKnown || n.architecture != ownArchitecture {
		return Call{Op: Hide, Why: "it started a 32-bit program"}, true
	}
	call = Call{Op: f.op, Process: int(n.thread), Why: f.why}
	var err error
	switch f.op {
	case Hide:
	case Connect:
		call.Address, err = n.addressToConnect()
	case Listen:
		call.Address, err = addressOfSocket(call.Process, int(n.arguments[0]))
	default:
		err = n.readPaths(f, &call)
	}
	switch {
	case errors.Is(err, unix.ENAMETOOLONG):
		return Call{Op: Hide, Why: "it went into folders that are nested too deeply"}, true
	case errors.Is(err, unix.EPERM), errors.Is(err, unix.ENOSYS):
		return Call{Op: Hide, Why: "it started a program that keeps its memory from others"}, true
	}
	return call, err == nil
}

func (n *notice) readPaths(f form, call *Call) (err error) {
	openFlags, atFlags := n.argument(f.openFlags), n.argument(f.atFlags)
	if f.how != 0 {
		var how [8]byte
		if _, err := n.read(n.argument(f.how), how[:]); err != nil {
			return err
		}
		if openFlags = binary.NativeEndian.Uint64(how[:]); openFlags&writing == 0 {
			return errFailsAnyway
		}
	}
	if openFlags&unix.O_TMPFILE == unix.O_TMPFILE {
		return errFailsAnyway
	}
	if openFlags&unix.O_CREAT != 0 && openFlags&unix.O_EXCL != 0 { // it never touches a file that is there
		call.Op = Make
	}
	if n.argument(f.renameFlags)&unix.RENAME_EXCHANGE != 0 {
		call.Op = Swap
	}
	call.ReplacesNothing = n.argument(f.renameFlags)&unix.RENAME_NOREPLACE != 0
	call.Mode = fs.FileMode(n.argument(f.mode)) & fs.ModePerm
	if f.user != 0 {
		call.User = int(int32(n.argument(f.user)))
		call.Group = int(int32(n.argument(f.user + 1)))
	}
	staysAtLink := call.Op == Make || openFlags&unix.O_NOFOLLOW != 0 || atFlags&unix.AT_SYMLINK_NOFOLLOW != 0
	follows := f.follows && !staysAtLink || atFlags&unix.AT_SYMLINK_FOLLOW != 0
	if call.Path, err = n.path(f.path, follows); err == nil && f.to.name != 0 {
		call.To, err = n.path(f.to, false)
	}
	return err
}

func (n *notice) read(address uint64, into []byte) (int, error) {
	local := []unix.Iovec{{Base: &into[0], Len: uint64(len(into))}}
	return unix.ProcessVMReadv(int(n.thread), local, []unix.RemoteIovec{{Base: uintptr(address), Len: len(into)}}, 0)
}

// text reads a string that ends with a zero byte. It reads in blocks that cross no page, since the next may not be there.
func (n *notice) text(address uint64) (string, error) {
	const block = 256
	var all []byte
	for len(all) < unix.PathMax {
		part := make([]byte, block-(address+uint64(len(all)))%block)
		if _, err := n.read(address+uint64(len(all)), part); err != nil {
			return "", err
		}
		if end := bytes.IndexByte(part, 0); end >= 0 {
			return string(append(all, part[:end]...)), nil
		}
		all = append(all, part...)
	}
	return "", errFailsAnyway
}

// own returns the folder of the stopped thread in /proc.
func (n *notice) own() string { return "/proc/" + strconv.Itoa(int(n.thread)) }

func (n *notice) path(at pathArgument, follows bool) (name string, err error) {
	if n.argument(at.name) != 0 {
		if name, err = n.text(n.argument(at.name)); err != nil {
			return "", err
		}
	}
	folder := int32(unix.AT_FDCWD)
	if at.folder != 0 {
		folder = int32(n.argument(at.folder))
	}
	return n.resolveAt(folder, name, follows)
}

func (n *notice) resolveAt(folder int32, name string, follows bool) (string, error) {
	if path.IsAbs(name) {
		return n.resolve("/", name, follows)
	}
	link := n.own() + "/cwd"
	if folder != unix.AT_FDCWD {
		link = n.own() + "/fd/" + strconv.Itoa(int(folder))
	}
	start, err := readLink(link)
	switch {
	case errors.Is(err, unix.EACCES):
		return "", unix.EPERM
	case err != nil:
		return "", err
	case !path.IsAbs(start): // a pipe, for example
		return "", errFailsAnyway
	case name == "":
		return start, nil
	}
	return n.resolve(start, name, follows)
}

// resolve returns where a name leads from a folder that has no links in it.
func (n *notice) resolve(folder, name string, follows bool) (real string, err error) {
	if path.IsAbs(name) {
		folder = "/"
	}
	if real = path.Join(folder, name); !strings.Contains(name, "..") && hasNoLinks(real, follows) {
		return real, nil
	}
	const maxLinks = 40
	for range maxLinks {
		if real, err = n.withRealFolder(folder, name); err != nil || !follows {
			return real, err
		}
		if name, err = readLink(real); err != nil {
			return real, nil
		}
		folder = path.Dir(real)
	}
	return "", errFailsAnyway
}

// hasNoLinks takes one system call to see what is true of most paths. The path need not be there.
func hasNoLinks(name string, countsLast bool) bool {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	if !countsLast {
		how.Flags |= unix.O_NOFOLLOW
	}
	opened, err := unix.Openat2(unix.AT_FDCWD, name, &how)
	if err == nil {
		_ = unix.Close(opened) // nothing was written
	}
	return err == nil || errors.Is(err, unix.ENOENT)
}

// ownAliases would lead to the watcher's own folder in /proc, where the stopped thread means its.
var ownAliases = []struct{ prefix, meant string }{{"/proc/self/", "/"}, {"/proc/thread-self/", "/"}, {"/dev/fd/", "/fd/"}}

func (n *notice) withRealFolder(start, name string) (string, error) {
	for _, alias := range ownAliases {
		if rest, isOwn := strings.CutPrefix(name, alias.prefix); isOwn {
			name = n.own() + alias.meant + rest
		}
	}
	folder, last := path.Split(strings.TrimRight(name, "/"))
	if folder == "" {
		return path.Join(start, last), nil
	}
	if !path.IsAbs(folder) {
		folder = start + "/" + folder
	}
	opened, err := unix.Open(folder, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", err
	}
	defer func() { _ = unix.Close(opened) }() // nothing was written
	real, err := readLink("/proc/self/fd/" + strconv.Itoa(opened))
	return path.Join(real, last), err
}

func readLink(name string) (string, error) {
	var buffer [unix.PathMax]byte
	length, err := unix.Readlink(name, buffer[:])
	if err != nil {
		return "", err
	}
	return string(buffer[:length]), nil
}

func (n *notice) addressToConnect() (Address, error) {
	var raw [unix.SizeofSockaddrAny]byte
	length := min(int(int32(n.arguments[2])), len(raw))
	if length < 3 {
		return Address{}, errFailsAnyway
	}
	if _, err := n.read(n.arguments[1], raw[:length]); err != nil {
		return Address{}, err
	}
	port := binary.BigEndian.Uint16(raw[2:])
	switch binary.NativeEndian.Uint16(raw[:]) {
	case unix.AF_INET:
		return Address{Port: netip.AddrPortFrom(netip.AddrFrom4([4]byte(raw[4:])), port)}, nil
	case unix.AF_INET6:
		return Address{Port: netip.AddrPortFrom(netip.AddrFrom16([16]byte(raw[8:])).Unmap(), port)}, nil
	case unix.AF_UNIX:
		if raw[2] == 0 {
			return Address{Path: "@" + strings.TrimRight(string(raw[3:length]), "\x00")}, nil
		}
		real, err := n.resolveAt(unix.AT_FDCWD, unix.ByteSliceToString(raw[2:length]), true)
		return Address{Path: real}, err
	}
	return Address{}, errFailsAnyway
}
