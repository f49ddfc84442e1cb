//go:build linux && (amd64 || arm64)

package watch

import (
	"encoding/json"
	"errors"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A channel is one end of the socket between the watcher and the front.
type channel int

// A message is what the watcher tells the front. One of its fields is set.
type message struct {
	// Fault says why the shell could not be started under the watcher.
	Fault string `json:",omitempty"`
	// Shell is the id of the shell that has started. The listener comes with it.
	Shell int `json:",omitempty"`
	// Reached is the id of a call that the watcher has taken.
	Reached uint64 `json:",omitempty"`
	// Say is a line for the command's errors.
	Say string `json:",omitempty"`
	End *end   `json:",omitempty"`
	// IsLast is set once no watched process is left.
	IsLast bool `json:",omitempty"`
}

type end struct {
	Status       unix.WaitStatus
	HasSurvivors bool
}

// send takes no notice of a front that has gone.
func (c channel) send(m message, descriptors ...int) {
	data, _ := json.Marshal(m) // it has only plain fields
	var rights []byte
	if descriptors != nil {
		rights = unix.UnixRights(descriptors...)
	}
	_ = unix.Sendmsg(int(c), data, rights, nil, unix.MSG_NOSIGNAL|unix.MSG_DONTWAIT)
}

// receive reports false once the other end has closed.
func (c channel) receive() (m message, descriptors []int, ok bool) {
	data, rights := make([]byte, 32<<10), make([]byte, unix.CmsgSpace(4))
	for {
		length, rightsLength, _, _, err := unix.Recvmsg(int(c), data, rights, unix.MSG_CMSG_CLOEXEC)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil || length == 0 {
			return m, nil, false
		}
		if controls, _ := unix.ParseSocketControlMessage(rights[:rightsLength]); len(controls) > 0 {
			descriptors, _ = unix.ParseUnixRights(&controls[0]) // nothing else is ever sent
		}
		_ = json.Unmarshal(data[:length], &m) // a line that was too long is left out
		return m, descriptors, true
	}
}

// closeInherited closes what this process got from its parent, so that nobody waits for it to end. Its standard streams lead nowhere then.
func closeInherited() {
	nowhere, _ := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0) // without it, they stay
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		number, _ := strconv.Atoi(entry.Name()) // all names there are numbers
		flags, err := unix.FcntlInt(uintptr(number), unix.F_GETFD, 0)
		if number <= unix.Stderr {
			_ = unix.Dup3(nowhere, number, 0)
		} else if err == nil && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(number)
		}
	}
	_ = os.Chdir("/") // or it would keep a disk busy
}

// hideArguments blanks the shell's arguments in this process's command line, so that "pkill -f" and its kin find only what they would without us.
// The strings of os.Args lie in that very memory. It returns copies of them.
func hideArguments(arguments []string) (copies []string) {
	for _, argument := range arguments {
		copies = append(copies, strings.Clone(argument))
		for _, own := range os.Args[1:] {
			if own != "" && unsafe.StringData(own) == unsafe.StringData(argument) {
				clear(unsafe.Slice(unsafe.StringData(own), len(own)))
			}
		}
	}
	return copies
}
