// Package project says which project a folder belongs to. A project is the git work
// tree, or else the folder, in which a client or a guard works. It is known by its real path.
package project

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/chronoguard/chronoguard/internal/sys/files"
)

// None is the project of a guard that works in a home or root folder, as those of a desktop client do.
const None = ""

// Unrecorded is the project of a server's steps in a store of format 1 or 2. It contains every folder.
const Unrecorded = "/"

// Of returns the project of a folder, or [None].
func Of(dir string) string {
	dir = files.Real(dir)
	for _, candidate := range []string{files.RepositoryOf(dir), dir} {
		if candidate != "" && !IsRoot(candidate) && !HoldsHome(candidate) {
			return candidate
		}
	}
	return None
}

// Here returns the project of the working folder, or [None].
func Here() string {
	dir, err := os.Getwd()
	if err != nil {
		return None
	}
	return Of(dir)
}

// RepositoryOf returns a path that is equal for all work trees of one repository. For any other project, it is the project.
func RepositoryOf(project string) string {
	if own := files.GitDirOf(project); own != "" {
		return files.Real(files.GitCommonDir(own))
	}
	return project
}

// IsRoot reports whether a folder has no parent.
func IsRoot(dir string) bool { return filepath.Dir(dir) == dir }

// HoldsHome reports whether a real folder is the home folder, or lies above it.
func HoldsHome(dir string) bool {
	home, err := os.UserHomeDir()
	return err == nil && Contains(dir, files.Real(home))
}

// Contains reports whether a path is a folder, or lies in it.
func Contains(folder, path string) bool {
	return strings.HasPrefix(filepath.ToSlash(path)+"/", strings.TrimSuffix(filepath.ToSlash(folder), "/")+"/")
}

// Around returns the deepest folder that holds two others, which are on one volume.
func Around(one, other string) string {
	for !Contains(one, other) && !IsRoot(one) {
		one = filepath.Dir(one)
	}
	return one
}

// IsKnown reports whether a step's project is a folder.
func IsKnown(project string) bool { return project != None && project != Unrecorded }

// Title names a project for a person. The text may need escaping.
func Title(project string) string {
	if !IsKnown(project) {
		return "(no project)"
	}
	return Abbreviated(project)
}

// Abbreviated returns a path with ~ for the home folder. The text may need escaping.
func Abbreviated(path string) string {
	home, err := os.UserHomeDir()
	if home = files.Real(home); err != nil || IsRoot(home) || !Contains(home, path) {
		return path
	}
	return "~" + path[len(home):]
}
