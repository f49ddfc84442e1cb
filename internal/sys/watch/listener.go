//go:build linux && (amd64 || arm64)

package watch

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A listener is the descriptor on which stopped calls arrive.
type listener int

// A notice is struct seccomp_notif.
type notice struct {
	id           uint64
	thread       uint32
	_            uint32
	number       uint32
	architecture uint32
	_            uint64
	arguments    [6]uint64
}

// A response is struct seccomp_notif_resp.
type response struct {
	id    uint64
	_     int64
	error int32
	flags uint32
}

// wakeOnSameProcessor makes a stop about half as slow, from Linux 6.6 on.
func (l listener) wakeOnSameProcessor() {
	_ = unix.IoctlSetInt(int(l), unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
}

// receive waits for a call. It reports false once no watched process is left.
func (l listener) receive() (n notice, ok bool) {
	for {
		waiting := []unix.PollFd{{Fd: int32(l), Events: unix.POLLIN}}
		_, err := unix.Poll(waiting, -1)
		metSignal := errors.Is(err, unix.EINTR) || waiting[0].Revents == unix.POLLERR
		if metSignal {
			continue
		}
		if waiting[0].Revents&unix.POLLIN == 0 {
			return n, false
		}
		if l.take(&n) {
			return n, true
		}
	}
}

// receiveAtOnce is receive with one system call less. On older kernels it may wait for ever once no process is left.
func (l listener) receiveAtOnce() (n notice, ok bool) {
	if l.take(&n) {
		return n, true
	}
	return l.receive()
}

// take fails if a signal has come, or has just taken the call back.
func (l listener) take(n *notice) bool {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(l), unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(n)))
	return errno == 0
}

func (l listener) letThrough(id uint64) {
	l.send(response{id: id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE})
}

func (l listener) refuse(id uint64) { l.send(response{id: id, error: -int32(unix.EACCES)}) }

// send takes no notice of a call that is no longer waiting.
func (l listener) send(r response) {
	for errno := unix.EINTR; errno == unix.EINTR; {
		_, _, errno = unix.Syscall(unix.SYS_IOCTL, uintptr(l), unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&r)))
	}
}

// reportEvery is how many calls the watcher takes before it tells the front how far it has come.
const reportEvery = 4096

// letAllThrough takes over from a watcher that has died. The kernel counts calls up, and the watcher has reported
// the first id and a late one. Those that it took and never answered lie in between, or just beyond.
func (l listener) letAllThrough(first, late uint64) {
	for id := first; first != 0 && id != late+2*reportEvery; id++ {
		l.letThrough(id)
	}
	for n, ok := l.receive(); ok; n, ok = l.receive() {
		l.letThrough(n.id)
	}
}
