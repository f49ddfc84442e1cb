package standin

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/sys/watch"
)

// This file keeps a command from the files by which the guard could be switched off.

// sealedPathOf returns such a file that a call would change, or "". isOwnWork is set if chronoguard itself works in its state folder.
func (j *judge) sealedPathOf(call watch.Call) (sealed string, isOwnWork bool) {
	if call.Path == "" {
		return "", false
	}
	if sealed = reachedBy(call, j.ticket.Sealed); sealed != "" {
		return sealed, j.isAgentsOwnCommand(call.Process)
	}
	isHarmless := call.Op == watch.SetTimes || call.Op == watch.SetMode && call.Mode&0o402 == 0o400 // its owner can read it, and not everyone write
	if sealed = reachedBy(call, j.ticket.Settings); sealed != "" && (isHarmless || isGit(call.Process)) {
		return "", false
	}
	return sealed, false
}

func reachedBy(call watch.Call, sealed []string) string {
	at := slices.IndexFunc(sealed, func(kept string) bool {
		switch {
		case call.Op == watch.MakeFolder && call.Path == kept && exists(kept): // as mkdir -p tries
			return false
		case isWithin(call.Path, kept) || isWithin(call.To, kept):
			return true
		case call.Op == watch.Move || call.Op == watch.Swap:
			return carries(call.Path, call.To, kept) || call.Op == watch.Swap && carries(call.To, call.Path, kept)
		}
		return false
	})
	if at < 0 {
		return ""
	}
	return sealed[at]
}

// carries reports whether the move of a folder takes a path away, or puts something in its place.
func carries(from, to, kept string) bool {
	return isWithin(kept, from) && exists(kept) || isWithin(kept, to) && exists(from+kept[len(to):])
}

// isWithin allocates nothing, since it runs for each call.
func isWithin(inner, outer string) bool {
	return strings.HasPrefix(inner, outer) && (len(inner) == len(outer) || inner[len(outer)] == '/')
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// isAgentsOwnCommand reports whether a process is chronoguard, with a command such as log or send.
func (j *judge) isAgentsOwnCommand(process int) bool {
	program, words := watch.CommandOf(process)
	return len(words) > 0 && j.isForAgents(words[1:]) && j.isThisProgram(program)
}

// isThisProgram also takes a program with the same bytes, since the hook may run the copy that install has made of the one in PATH.
func (j *judge) isThisProgram(program string) bool {
	const self = "/proc/self/exe"
	theirs, err := os.Stat(program)
	ours, ownErr := os.Stat(self)
	switch {
	case err != nil || ownErr != nil || theirs.Size() != ours.Size():
		return false
	case os.SameFile(theirs, ours) || os.SameFile(theirs, j.twin) && theirs.ModTime().Equal(j.twin.ModTime()):
		return true
	}
	theirBytes, err := os.ReadFile(program)
	ourBytes, ownErr := os.ReadFile(self)
	if err != nil || ownErr != nil || !bytes.Equal(theirBytes, ourBytes) {
		return false
	}
	j.twin = theirs
	return true
}

func isGit(process int) bool {
	program, _ := watch.CommandOf(process)
	real, _ := os.Readlink(program) // then it is not git
	return filepath.Base(real) == "git"
}
