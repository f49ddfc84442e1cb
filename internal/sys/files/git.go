package files

import (
	"os"
	"path/filepath"
	"strings"
)

// This file finds a repository's folders without running git: https://git-scm.com/docs/gitrepository-layout

// RepositoryOf returns the nearest folder at or above this one that has a .git, or "".
func RepositoryOf(folder string) string {
	for {
		if _, err := os.Lstat(filepath.Join(folder, ".git")); err == nil {
			return folder
		}
		if filepath.Dir(folder) == folder {
			return ""
		}
		folder = filepath.Dir(folder)
	}
}

// GitDirOf returns the git folder of a work tree without symbolic links, or "" if the folder is not the top of one.
func GitDirOf(workTree string) string {
	dir := filepath.Join(workTree, ".git")
	info, err := os.Stat(dir)
	switch {
	case err != nil:
		return ""
	case info.IsDir():
		return Real(dir)
	}
	return followGitFile(dir)
}

// GitCommonDir returns the folder in which a git folder has what all work trees share. Unless it is a linked work tree's, that is itself.
func GitCommonDir(dir string) string {
	if common := followGitFile(filepath.Join(dir, "commondir")); common != "" {
		return common
	}
	return dir
}

// followGitFile returns the path that a small file of git's names, or "".
func followGitFile(file string) string {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() { // to read a pipe would never end
		return ""
	}
	text, _ := os.ReadFile(file) // then git cannot follow it either
	return GitLink(filepath.Dir(file), string(text))
}

// GitLink returns the path that the text of such a file names, or "". from is the folder of the file.
func GitLink(from, text string) string {
	name := strings.TrimSpace(strings.TrimPrefix(text, "gitdir:"))
	switch {
	case name == "":
		return ""
	case !filepath.IsAbs(name):
		name = filepath.Join(from, name)
	}
	return Real(name)
}
