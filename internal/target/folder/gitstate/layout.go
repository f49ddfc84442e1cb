package gitstate

import (
	"path/filepath"
	"strings"

	"github.com/chronoguard/chronoguard/internal/lang/words"
	"github.com/chronoguard/chronoguard/internal/sys/files"
)

// This file knows where git keeps what: https://git-scm.com/docs/gitrepository-layout

// WorkTreeOf returns the work tree of a git folder, given the text of its file gitdir. It returns "" if neither says.
func WorkTreeOf(dir, gitdir string) string {
	if link := files.GitLink(dir, gitdir); link != "" {
		return filepath.Dir(link)
	}
	if filepath.Base(dir) == ".git" {
		return filepath.Dir(dir)
	}
	return ""
}

// A Role is what a path in a git folder is for.
type Role int

// The roles.
const (
	// Operation files hold a merge, a rebase or the like that is under way. Any unknown file counts as one.
	Operation Role = iota
	// Setting files are the config, the hooks and their kin.
	Setting
	// RefStore files hold what [Repository.Refs] reads, and Index is the file that [Repository.Staged] reads.
	RefStore
	Index
	// ObjectStore files hold the history.
	ObjectStore
	// Passing files are logs, locks and drafts, which git writes on the side.
	Passing
)

// IsPlain reports whether a file in this role means just what its bytes say, and matters.
func (r Role) IsPlain() bool { return r == Operation || r == Setting }

var (
	passingFiles = words.NewSet("FETCH_HEAD ORIG_HEAD AUTO_MERGE COMMIT_EDITMSG TAG_EDITMSG EDIT_DESCRIPTION NOTES_EDITMSG gc.pid gc.log info/refs gitk.cache")
	settings     = words.NewSet("config config.worktree hooks info description shallow branches remotes worktrees modules lfs annex rr-cache commondir gitdir locked")
	sharedFiles  = words.NewSet("config hooks info description shallow branches remotes worktrees lfs annex rr-cache objects")
)

// RoleOf returns the role of a path, which starts from a git folder.
func RoleOf(name string) Role {
	top, _, _ := strings.Cut(name, "/")
	switch {
	case strings.HasSuffix(name, ".lock"), passingFiles[name], strings.HasPrefix(top, "sharedindex."), strings.HasPrefix(top, "fsmonitor--daemon"):
		return Passing
	case top == Head, top == "refs", top == "packed-refs", top == "reftable", name == "logs/refs/stash":
		return RefStore
	case top == "logs":
		return Passing
	case top == "index":
		return Index
	case top == "objects":
		return ObjectStore
	case settings[top], top == ".":
		return Setting
	}
	return Operation
}

// IsSharedFile reports whether a path in the main git folder serves all work trees.
func IsSharedFile(name string) bool {
	top, _, _ := strings.Cut(name, "/")
	return sharedFiles[top] && name != "info/sparse-checkout"
}

func isSharedRef(name string) bool {
	kind, _, _ := strings.Cut(strings.TrimPrefix(name, "refs/"), "/")
	return strings.HasPrefix(name, "refs/") && kind != "bisect" && kind != "worktree" && kind != "rewritten"
}
