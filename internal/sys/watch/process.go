//go:build linux && (amd64 || arm64)

package watch

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// This file reads what /proc says of processes and sockets.

// statusOf returns one line of a process's status, or "".
func statusOf(process int, key string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", process)) // it may have ended
	_, rest, _ := strings.Cut("\n"+string(text), "\n"+key+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

func parentOf(process int) int {
	parent, _ := strconv.Atoi(statusOf(process, "PPid")) // 0 ends a search
	return parent
}

func namespace() string {
	name, _ := readLink("/proc/self/ns/pid") // without it, no process is recognised
	return name
}

// Starter returns the program that has started this one, which is the nearest ancestor that is no shell.
func Starter() Process {
	id := os.Getppid()
	for slices.Contains([]string{"sh", "bash", "dash", "zsh", "fish"}, statusOf(id, "Name")) && parentOf(id) > 0 {
		id = parentOf(id)
	}
	return Process{ID: id, Namespace: namespace()}
}

// MayBeAncestor reports false only if this process is known not to descend from the other.
func (p Process) MayBeAncestor() bool {
	if p.ID == 0 || p.Namespace != namespace() {
		return true
	}
	id := os.Getppid()
	for id > 0 && id != p.ID {
		id = parentOf(id)
	}
	return id == p.ID
}

// IsBusy reports whether a thread is running, or waits for a processor or the disk.
func IsBusy(thread int) bool {
	state := statusOf(thread, "State")
	return strings.HasPrefix(state, "R") || strings.HasPrefix(state, "D")
}

// CommandOf returns a path that leads to the program of a process, and the words of its command line.
func CommandOf(process int) (program string, words []string) {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", process)) // it may have ended
	return fmt.Sprintf("/proc/%d/exe", process), strings.Split(strings.TrimSuffix(string(line), "\x00"), "\x00")
}

// GainsRights reports whether a program needs rights that a watched process cannot gain, as sudo and any snap do.
func GainsRights(program string) bool {
	info, err := os.Stat(program)
	if err != nil || os.Geteuid() == 0 {
		return false
	}
	_, noCapabilities := unix.Getxattr(program, "security.capability", nil)
	real, _ := filepath.EvalSymlinks(program) // it has just been found
	return info.Mode()&(os.ModeSetuid|os.ModeSetgid) != 0 || noCapabilities == nil || filepath.Base(real) == "snap"
}

// addressOfSocket returns the address that a socket of another process has.
func addressOfSocket(thread, socket int) (Address, error) {
	process, _ := strconv.Atoi(statusOf(thread, "Tgid")) // the next call refuses 0
	handle, err := unix.PidfdOpen(process, 0)
	if err != nil {
		return Address{}, errFailsAnyway
	}
	defer func() { _ = unix.Close(handle) }() // nothing was written
	copied, err := unix.PidfdGetfd(handle, socket, 0)
	if err != nil { // containers mostly forbid it, and a connection to it then counts as one to another program
		return Address{}, errFailsAnyway
	}
	defer func() { _ = unix.Close(copied) }()
	name, _ := unix.Getsockname(copied) // with a fault, it is of no known kind
	switch name := name.(type) {
	case *unix.SockaddrInet4:
		return Address{Port: netip.AddrPortFrom(netip.AddrFrom4(name.Addr), uint16(name.Port))}, nil
	case *unix.SockaddrInet6:
		return Address{Port: netip.AddrPortFrom(netip.AddrFrom16(name.Addr).Unmap(), uint16(name.Port))}, nil
	case *unix.SockaddrUnix:
		if strings.HasPrefix(name.Name, "@") {
			return Address{Path: name.Name}, nil
		}
		real, err := (&notice{thread: uint32(thread)}).resolveAt(unix.AT_FDCWD, name.Name, true)
		return Address{Path: real}, err
	}
	return Address{}, errFailsAnyway
}

// IsListening reports whether a program may be waiting for connections at an address.
func IsListening(a Address) bool {
	switch {
	case !a.IsLocal(), strings.HasPrefix(a.Path, "@"):
		return true
	case a.Path != "":
		_, err := os.Lstat(a.Path)
		return err == nil
	}
	const listening = "0A"
	port := fmt.Sprintf(":%04X", a.Port.Port())
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		text, _ := os.ReadFile(table) // a system may lack IPv6
		for line := range strings.Lines(string(text)) {
			fields := strings.Fields(line)
			isListening := len(fields) > 3 && fields[3] == listening
			if isListening && strings.HasSuffix(fields[1], port) {
				return true
			}
		}
	}
	return false
}
