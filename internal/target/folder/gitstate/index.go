package gitstate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// The flags of an entry that a person can set, as git has them in memory. They follow its lines in a value, in hexadecimal.
const (
	assumeUnchanged = 1 << 15
	intentToAdd     = 1 << 29
	skipWorktree    = 1 << 30
)

// IndexPath returns where the repository has its index.
func (r Repository) IndexPath() string { return filepath.Join(r.Dir, "index") }

// Staged returns what an index file has, under names of the form "index PATH".
func (r Repository) Staged(ctx context.Context, indexFile string) (State, error) {
	// Nothing but --debug tells a path that is only to be added from an empty file.
	cmd := r.command(ctx, "ls-files", "--stage", "--debug", "-z")
	cmd.Env = append(cmd.Env, "GIT_INDEX_FILE="+indexFile)
	out, err := output(cmd)
	staged := State{}
	for err == nil && out != "" {
		var line, hexadecimal string
		line, out, _ = strings.Cut(out, "\x00")
		_, out, _ = strings.Cut(out, "flags: ")
		hexadecimal, out, _ = strings.Cut(out, "\n")
		flags, parseErr := strconv.ParseUint(hexadecimal, 16, 32)
		if parseErr != nil {
			return nil, errors.New("this git lists its index in a form that is not known")
		}
		_, path, _ := strings.Cut(line, "\t")
		staged[indexPrefix+path] += line + "\x00"
		if flags &= assumeUnchanged | intentToAdd | skipWorktree; flags != 0 {
			staged[indexPrefix+path] += strconv.FormatUint(flags, 16)
		}
	}
	return staged, err
}

// A stagedPath is a value of the index, taken apart.
type stagedPath struct {
	// lines each end with a zero byte. A path in conflict has several.
	lines string
	flags uint64
}

func parseStaged(value string) stagedPath {
	end := strings.LastIndexByte(value, 0) + 1
	flags, _ := strconv.ParseUint(value[end:], 16, 32) // most have none
	return stagedPath{value[:end], flags}
}

// blobs returns the objects that hold the path's content, as far as the repository has to have them.
func (s stagedPath) blobs() (objects []string) {
	const submodule = "160000"
	if s.flags&(intentToAdd|skipWorktree) != 0 { // a partial clone has not fetched what lies outside its cone
		return nil
	}
	for line := range strings.SplitSeq(s.lines, "\x00") {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] != submodule {
			objects = append(objects, fields[1])
		}
	}
	return objects
}

// BlobOf returns the object that the index has for a path, or "".
func (s State) BlobOf(path string) string {
	if blobs := parseStaged(s[indexPrefix+path]).blobs(); len(blobs) == 1 {
		return blobs[0]
	}
	return ""
}

func (r Repository) applyToIndex(ctx context.Context, changes Changes) error {
	var removals, additions strings.Builder
	var announced Changes
	flagged := map[string]string{} // the paths, by the option that sets their flag
	for _, c := range changes {
		if !c.IsIndex() {
			continue
		}
		noObject := strings.Repeat("0", len(strings.Fields(c.Before + c.After)[1]))
		fmt.Fprintf(&removals, "0 %s\t%s\x00", noObject, c.StagedPath())
		wanted := parseStaged(c.After)
		if wanted.flags&intentToAdd != 0 {
			announced = append(announced, c)
		} else {
			additions.WriteString(wanted.lines)
		}
		for flag, option := range map[uint64]string{assumeUnchanged: "--assume-unchanged", skipWorktree: "--skip-worktree"} {
			if wanted.flags&flag != 0 {
				flagged[option] += c.StagedPath() + "\x00"
			}
		}
	}
	if removals.Len() == 0 {
		return nil
	}
	if _, err := r.git(ctx, removals.String()+additions.String(), "update-index", "-z", "--index-info"); err != nil {
		return err
	}
	if err := r.announce(ctx, announced); err != nil {
		return err
	}
	for option, paths := range flagged {
		if _, err := r.git(ctx, paths, "update-index", option, "-z", "--stdin"); err != nil {
			return err
		}
	}
	return nil
}

// ForgetSizes enters some paths into the index anew, as they are, but without what git has cached of their files.
func (r Repository) ForgetSizes(ctx context.Context, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	staged, err := r.Staged(ctx, r.IndexPath())
	if err != nil {
		return err
	}
	var same Changes
	for _, path := range paths {
		if value := staged[indexPrefix+path]; value != "" {
			same = append(same, Change{Name: indexPrefix + path, Before: value, After: value})
		}
	}
	return r.applyToIndex(ctx, same)
}

// announce marks paths as to be added. Only `git add -N` can, and it wants files, so it gets a work tree of stand-ins.
func (r Repository) announce(ctx context.Context, changes Changes) error {
	if len(changes) == 0 {
		return nil
	}
	workTree, err := os.MkdirTemp("", "chronoguard-git")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(workTree) }()
	var paths strings.Builder
	for _, c := range changes {
		if err := makeStandIn(workTree, c); err != nil {
			return err
		}
		paths.WriteString(c.StagedPath() + "\x00")
	}
	cmd := r.command(ctx, "add", "--intent-to-add", "--force", "--pathspec-from-file=-", "--pathspec-file-nul")
	cmd.Dir, cmd.Stdin = workTree, strings.NewReader(paths.String())
	_, err = output(cmd)
	return err
}

func makeStandIn(workTree string, c Change) error {
	if !filepath.IsLocal(c.StagedPath()) {
		return fmt.Errorf("the index had the path %q, which leads out of the work tree", c.StagedPath())
	}
	name := filepath.Join(workTree, c.StagedPath())
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	switch mode, _, _ := strings.Cut(c.After, " "); mode {
	case "120000":
		return os.Symlink("nowhere", name)
	case "100755":
		return os.WriteFile(name, nil, 0o700)
	}
	return os.WriteFile(name, nil, 0o600)
}
