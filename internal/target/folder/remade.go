package folder

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
)

// This file says which of the folders that snapshots leave out may be removed unasked.

const (
	nodeLocks   = "package-lock.json npm-shrinkwrap.json pnpm-lock.yaml yarn.lock bun.lock bun.lockb deno.lock"
	pythonLocks = "uv.lock poetry.lock pdm.lock Pipfile.lock requirements*.txt"
	buildFiles  = `package.json Makefile CMakeLists.txt meson.build pyproject.toml setup.py Cargo.toml go.mod pom.xml build.gradle* settings.gradle*
		*.csproj *.sln mix.exs pubspec.yaml Gemfile composer.json *.xcodeproj`
)

// sources has the files from which a folder of each name is made again. For any other, it is one of buildFiles.
var sources = map[string]string{
	"node_modules": nodeLocks, ".pnpm-store": nodeLocks, "bower_components": "bower.json", ".venv": pythonLocks, "venv": pythonLocks,
	"vendor": "go.sum composer.lock Gemfile.lock Cargo.lock", "Pods": "Podfile.lock", "deps": "mix.lock rebar.lock",
	"target": "Cargo.toml pom.xml build.sbt project.clj dbt_project.yml",
}

// canBeMadeAgain reports whether a dependency or build folder has its lock file or its build file, beside it or above it.
func (c *coverage) canBeMadeAgain(leftOut string) bool {
	patterns := strings.Fields(cmp.Or(sources[path.Base(leftOut)], buildFiles))
	for folder := path.Dir(leftOut); ; folder = path.Dir(folder) {
		isThere := func(pattern string) bool {
			return matchesIn(c.Abs(folder), pattern) != nil || snapshot.Stat(filepath.Join(c.Abs(folder), pattern)).HasContent()
		}
		if slices.ContainsFunc(patterns, isThere) {
			return true
		}
		if snapshot.IsTop(folder) {
			return false
		}
	}
}

// isLostIfRemoved reports whether something that snapshots leave out would be gone for good.
func (c *coverage) isLostIfRemoved(leftOut string, kind snapshot.Kind) bool {
	return kind != snapshot.Cache && (kind != snapshot.Dependencies || !c.canBeMadeAgain(leftOut)) && !c.watcherKeeps(leftOut, kind)
}

// removedLeftOut takes such a thing that a call removes.
func (c *coverage) removedLeftOut(leftOut string, kind snapshot.Kind) {
	if leftOut == "" {
		return
	}
	c.noteLeftOut(leftOut, kind)
	switch {
	case !c.isLostIfRemoved(leftOut, kind):
	case kind == snapshot.Dependencies:
		c.object("it removes " + leftOut + ", of which no copy is kept, and no lock file or build file there can make that again")
	default:
		c.object(fmt.Sprintf("it removes %s, which is %s and is in no snapshot", leftOut, kind))
	}
}
