//go:build linux && (amd64 || arm64)

package watch

import (
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Where a filter finds things in struct seccomp_data. Of an argument it reads the lower half.
const (
	numberOffset       = 0
	architectureOffset = 4
	argumentsOffset    = 16
)

// firstOfX32 is the lowest number of a call by a program with 32-bit pointers on amd64.
const firstOfX32 = 0x40000000

// startsOf32Bits are open, brk and the two numbers of openat on i386 and arm. Each such program makes one of them early.
var startsOf32Bits = []uint32{5, 45, 295, 322}

func load(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

func answer(action uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action}
}

// when returns code that runs body if a test of the loaded value holds. The body has to end with an answer.
func when(test uint16, value uint32, body ...unix.SockFilter) []unix.SockFilter {
	jump := unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jf: uint8(len(body))}
	return append([]unix.SockFilter{jump}, body...)
}

func program() []unix.SockFilter {
	stop, pass := answer(unix.SECCOMP_RET_USER_NOTIF), answer(unix.SECCOMP_RET_ALLOW)
	stopIfSet := func(place argument, bits uint32) []unix.SockFilter {
		code := []unix.SockFilter{load(argumentsOffset + 8*uint32(place-1))}
		return append(append(code, when(unix.BPF_JSET, bits, stop)...), pass)
	}
	own := []unix.SockFilter{load(numberOffset)}
	for number, f := range forms {
		body := []unix.SockFilter{stop}
		if f.openFlags != 0 {
			body = stopIfSet(f.openFlags, writing)
		} else if f.op == SetTimes { // without a name it is for a file that has just been written
			body = stopIfSet(f.path.name, ^uint32(0))
		}
		own = append(own, when(unix.BPF_JEQ, number, body...)...)
	}
	// A ring would open and remove files unseen. Programs do without one, as they have to in most containers.
	own = append(own, when(unix.BPF_JEQ, unix.SYS_IO_URING_SETUP, answer(unix.SECCOMP_RET_ERRNO|uint32(unix.ENOSYS)))...)
	own = append(own, when(unix.BPF_JGE, firstOfX32, stop)...)
	own = append(own, pass)

	code := append([]unix.SockFilter{load(architectureOffset)}, when(unix.BPF_JEQ, ownArchitecture, own...)...)
	code = append(code, load(numberOffset))
	for _, number := range startsOf32Bits {
		code = append(code, when(unix.BPF_JEQ, number, stop)...)
	}
	return append(code, pass)
}

// filterThisThread returns the descriptor on which the calls of this thread and its descendants arrive.
func filterThisThread() (listener int, err error) {
	// Only root can have a filter and still run setuid programs.
	if listener, err = install(); errors.Is(err, unix.EACCES) {
		if err = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err == nil {
			listener, err = install()
		}
	}
	switch {
	case errors.Is(err, unix.EBUSY):
		return -1, errors.New("another program watches these processes already, as WSL does with mirrored networking")
	case errors.Is(err, unix.EINVAL):
		return -1, errors.New("it needs Linux 5.19 or newer")
	case err != nil:
		return -1, fmt.Errorf("the system allows no seccomp filter: %w", err)
	}
	return listener, nil
}

func install() (listener int, err error) {
	code := program()
	filter := unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	// The second flag keeps signals from making a call fail while it waits. The third keeps older kernels from slowing the processes down.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV | unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
	result, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&filter)))
	if errno != 0 {
		return -1, errno
	}
	return int(result), nil
}

// onSpareThread runs work on a thread that ends with it, and takes any filter along.
func onSpareThread(work func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			work()
			return
		}
		onSpareThread(work) // the main thread never ends
		runtime.UnlockOSThread()
	}()
	<-done
}

// CanStart says why this process could not watch a command, or returns nil.
func CanStart() (err error) {
	onSpareThread(func() {
		var listener int
		if listener, err = filterThisThread(); err == nil {
			err = unix.Close(listener)
		}
	})
	return err
}
