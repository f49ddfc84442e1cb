package folder

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/target/folder/gitstate"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
)

// tracking asks git, once for each repository, in which folders it has files. It is safe for concurrent use.
type tracking struct {
	ctx  context.Context
	root string

	// workTrees has the work tree that each folder lies in, or "". A monorepo asks about the same ones again and again.
	workTrees sync.Map

	mu sync.Mutex // guards folders
	// folders has, by work tree, those that git has files in. It is nil for one whose repository cannot be read.
	folders map[string]map[string]bool
}

// isTracked takes a folder for tracked if git cannot say, so that it is not left out by mistake.
func (t *tracking) isTracked(folder string) bool {
	name := snapshot.Abs(t.root, folder)
	workTree := t.workTreeOf(filepath.Dir(name))
	if workTree == "" {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.folders == nil {
		t.folders = map[string]map[string]bool{}
	}
	tracked, isKnown := t.folders[workTree]
	if !isKnown {
		var err error
		if tracked, err = gitstate.TrackedFolders(t.ctx, workTree); err != nil && !errors.Is(err, exec.ErrNotFound) {
			tracked = nil
		}
		t.folders[workTree] = tracked
	}
	return tracked == nil || tracked[pathFrom(workTree, name)]
}

func (t *tracking) workTreeOf(folder string) string {
	if known, isKnown := t.workTrees.Load(folder); isKnown {
		return known.(string)
	}
	workTree := ""
	if _, err := os.Lstat(filepath.Join(folder, ".git")); err == nil {
		workTree = folder
	} else if !project.IsRoot(folder) {
		workTree = t.workTreeOf(filepath.Dir(folder))
	}
	t.workTrees.Store(folder, workTree)
	return workTree
}
