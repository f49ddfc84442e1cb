package oracle

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// git can store one state in many ways, so the files in which it does are not compared. It is asked instead.
// Its logs and drafts are no part of the state. Any other file in a git folder is compared like a person's.
var gitsOwn = strings.Fields(`HEAD index objects refs packed-refs reftable logs ORIG_HEAD FETCH_HEAD AUTO_MERGE COMMIT_EDITMSG TAG_EDITMSG info/refs`)

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

func isGitFolder(name string) bool {
	return exists(name+"/HEAD") && (exists(name+"/objects") || exists(name+"/commondir"))
}

func isGitsOwnBusiness(name string) bool {
	return slices.ContainsFunc(gitsOwn, func(own string) bool {
		folder, isNamedSo := strings.CutSuffix(name, "/"+own)
		return isNamedSo && isGitFolder(folder)
	})
}

func (r Reader) git(folder string, args ...string) string {
	cmd := exec.Command(r.Git, append([]string{"--git-dir=.", "--work-tree=."}, args...)...)
	cmd.Dir, cmd.Env = filepath.Join(r.Top, folder), []string{"GIT_OPTIONAL_LOCKS=0"}
	out, _ := cmd.CombinedOutput() // what git says of a broken repository is a fact too
	return string(out)
}

func (r Reader) addRepository(state State, folder string) {
	add := func(aspect, value string) { state[Fact{folder, aspect}] += value }
	name := filepath.Join(r.Top, folder)
	head := r.git(folder, "symbolic-ref", "-q", "HEAD")
	if head == "" {
		head = r.git(folder, "rev-parse", "HEAD")
	}
	add("ref HEAD", head)
	r.addIndex(add, folder)

	listing := []string{"for-each-ref", "--format=%(refname) %(if)%(symref)%(then)%(symref)%(else)%(objectname)%(end)"}
	isLinked := exists(name + "/commondir")
	if isLinked { // its other refs are those of the main folder
		listing = append(listing, "refs/bisect", "refs/worktree")
	} else if exists(name + "/reftable") {
		listing = append(listing, "--include-root-refs")
	}
	for line := range strings.Lines(r.git(folder, listing...)) {
		ref, value, _ := strings.Cut(line, " ")
		if ref == "refs/stash" {
			r.addStash(add, folder)
		} else if !slices.Contains(gitsOwn, ref) {
			add("ref "+ref, value)
		}
	}
	if !isLinked {
		add("objects", "missing: "+r.git(folder, "rev-list", "--objects", "--all", "--indexed-objects", "--quiet"))
	}
}

func (r Reader) addIndex(add func(aspect, value string), folder string) {
	// The tag says whether a path is skipped or assumed unchanged, and the flags whether it is only to be added.
	path := ""
	for line := range strings.Lines(r.git(folder, "ls-files", "--stage", "-v", "--debug")) {
		entry, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		flags, hasFlags := strings.CutPrefix(name, "flags: ")
		switch {
		case !strings.HasPrefix(line, " "):
			path = name
			add("index "+path, entry+";")
		case hasFlags && len(flags) == 8 && strings.ContainsAny(flags[:1], "2367"):
			add("index "+path, "to be added")
		}
	}
}

func (r Reader) addStash(add func(aspect, value string), folder string) {
	for line := range strings.Lines(r.git(folder, "log", "--walk-reflogs", "--format=%H %gs", "refs/stash", "--")) {
		object, message, _ := strings.Cut(line, " ")
		add("stash "+object, message)
	}
}
