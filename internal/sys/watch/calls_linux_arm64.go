package watch

import "golang.org/x/sys/unix"

const ownArchitecture = unix.AUDIT_ARCH_AARCH64

// withOlderForms adds nothing, since this architecture has only the newer calls.
func withOlderForms(all map[uint32]form) map[uint32]form { return all }
