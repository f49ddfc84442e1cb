package snapshot

import (
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/chronoguard/chronoguard/internal/lang/words"
	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/sys/files"
)

// The limits of a snapshot.
const (
	MaxFile    = 100 << 20
	maxEntries = 500_000
)

// TemporaryPrefix starts the name of a file that a restore is writing.
const TemporaryPrefix = ".chronoguard-restore-"

var (
	caches = words.NewSet(`__pycache__ .pytest_cache .mypy_cache .ruff_cache .parcel-cache .turbo .sass-cache .eslintcache`)
	// These hold nothing that a person wrote, wherever they are.
	dependencies = words.NewSet(`node_modules bower_components .venv .tox .nox .gradle .next .nuxt .svelte-kit .angular .dart_tool .pnpm-store`)
	// These may hold sources, so they are left out only if a .gitignore names them.
	dependenciesIfIgnored = words.NewSet(`build dist target vendor venv obj Pods DerivedData _build deps coverage`)
)

// Rules say what the snapshots of one folder leave out. Make them with [RulesFor].
type Rules struct {
	// Root is the folder, without symbolic links.
	Root string
	// StateFolder is left out if it lies within Root.
	StateFolder string
	// GitFolder is the path from Root to the folder in which its repository has its refs and objects, or "".
	// All of it but the objects is covered, even if it lies outside Root, as it does for a linked work tree.
	GitFolder string
	// Places are looked at besides the folder.
	Places []Place
	// IsTracked reports whether git has files in a folder, which is then never left out. It may be nil.
	IsTracked func(folder string) bool

	// ignores has the lines of each folder's .gitignore that has been read.
	ignores *sync.Map
}

// RulesFor returns the rules for a folder. They read each .gitignore only once, so they serve one look at it.
func RulesFor(root string) Rules { return Rules{Root: root, ignores: &sync.Map{}} }

// Check refuses a folder that has far more in it than one project.
func (r Rules) Check() error {
	switch {
	case project.IsRoot(r.Root):
		return fmt.Errorf("%s is a root folder, which is never snapshot; work in a project's own folder", r.Root)
	case project.HoldsHome(r.Root):
		return fmt.Errorf("%s is or holds your home folder, which is never snapshot; work in a project's own folder", r.Root)
	}
	return nil
}

// IsInGit reports whether a path is that of a .git, of the folder's own git folder, or of something in one.
func (r Rules) IsInGit(at string) bool {
	mayBeBare := IsElsewhere(at) && strings.Contains(at+"/", ".git/")
	return strings.Contains("/"+at+"/", "/.git/") || r.IsInOwnGit(at) || mayBeBare
}

// IsInOwnGit reports whether a path is that of the folder's own git folder, or of something in it.
func (r Rules) IsInOwnGit(at string) bool { return r.GitFolder != "" && Within(at, r.GitFolder) }

// kindOf returns the kind of the thing at a path, given the kind that lstat tells.
func (r Rules) kindOf(parent, name string, seen Kind) Kind {
	switch {
	case r.IsInOwnGit(parent) && r.isObjects(parent, name):
		return Objects
	case seen != Folder:
		return seen
	case name == filepath.Base(r.StateFolder) && r.Abs(path.Join(parent, name)) == r.StateFolder:
		return State
	}
	kind := Folder
	if caches[name] {
		kind = Cache
	} else if dependencies[name] || dependenciesIfIgnored[name] && r.isIgnored(parent, name) {
		kind = Dependencies
	}
	// In git's own folder, such a name is that of a branch or a submodule.
	if kind != Folder && (r.IsInGit(parent) || r.IsTracked != nil && r.IsTracked(path.Join(parent, name))) {
		return Folder
	}
	return kind
}

// KindOfFolder says whether snapshots hold a folder at this path, and otherwise why not.
func (r Rules) KindOfFolder(at string) Kind { return r.kindOf(path.Dir(at), path.Base(at), Folder) }

// isObjects reports whether a path in the git folder has history in it. The packs and the
// folders of loose objects are listed one by one, so that it shows if any of them goes.
func (r Rules) isObjects(parent, name string) bool {
	switch {
	case name == "lfs" || name == "annex":
		return r.hasHead(parent)
	case path.Base(parent) == "objects" && name != "pack":
		return r.hasHead(path.Dir(parent))
	case strings.HasSuffix(parent, "/objects/pack"):
		return r.hasHead(path.Dir(path.Dir(parent)))
	}
	return false
}

// hasHead tells the git folder, and that of a submodule within it, from any other folder there.
func (r Rules) hasHead(folder string) bool {
	return folder == r.GitFolder || strings.Contains(folder, "/modules/") && Stat(r.Abs(folder+"/HEAD")).Kind == File
}

// isIgnored reports whether a .gitignore at or above parent has a line for just this folder, and none that excepts it.
func (r Rules) isIgnored(parent, name string) bool {
	ignored := false
	for folder, rest := parent, name; ; folder, rest = path.Dir(folder), path.Join(path.Base(folder), rest) {
		patterns := r.ignoredIn(folder)
		if patterns["!"+name] {
			return false
		}
		ignored = ignored || patterns.Any([]string{name, "**/" + name, rest, "/" + rest})
		if IsTop(folder) {
			return ignored
		}
	}
}

// ignoredIn returns the patterns of a folder's .gitignore. Of one that excepts a path, it has each name with a "!" before it.
func (r Rules) ignoredIn(folder string) words.Set {
	if known, isKnown := r.ignores.Load(folder); isKnown {
		return known.(words.Set)
	}
	patterns, text := words.Set{}, ""
	if file := r.Abs(path.Join(folder, ".gitignore")); Stat(file).Kind == File { // to read a pipe would never end
		text, _ = files.ReadText(file) // then git cannot read it either
	}
	for line := range strings.Lines(text) {
		pattern := strings.TrimSuffix(strings.TrimSpace(line), "/")
		patterns[pattern] = true
		if excepted, isException := strings.CutPrefix(pattern, "!"); isException {
			for name := range strings.SplitSeq(excepted, "/") {
				patterns["!"+name] = true
			}
		}
	}
	r.ignores.Store(folder, patterns)
	return patterns
}

// coveredKind is kindOf for a call that names the path.
func (r Rules) coveredKind(parent, name string, seen Kind) Kind {
	switch {
	case name == ".git" && parent == ".":
		return Repository
	case seen == File && !isReadable(r.Abs(path.Join(parent, name))):
		return Unreadable
	}
	return r.kindOf(parent, name, seen)
}

// LeftOut returns the path at or above this one whose content snapshots leave out, and its kind. It returns "" if there is none.
func (r Rules) LeftOut(at string) (string, Kind) {
	parent, names := namesOf(at)
	for _, name := range names {
		here := path.Join(parent, name)
		seen := Stat(r.Abs(here)).Kind
		if seen == Absent {
			break
		}
		kind := r.coveredKind(parent, name, seen)
		if kind.IsLeftOut() {
			return here, kind
		}
		if kind != Folder {
			break
		}
		parent = here
	}
	return "", Absent
}

// LeftOutBelow returns the first path in a folder that snapshots leave out and that is sought, or "".
func (r Rules) LeftOutBelow(folder string, isSought func(at string, kind Kind) bool) (string, Kind) {
	entries, err := list(r.Abs(folder))
	if err != nil && isSought(folder, Unreadable) {
		return folder, Unreadable
	}
	entries.sort()
	for _, e := range entries {
		here, kind := path.Join(folder, e.name), r.coveredKind(folder, e.name, e.Kind)
		if kind == Folder {
			here, kind = r.LeftOutBelow(here, isSought)
		} else if !kind.IsLeftOut() || !isSought(here, kind) {
			continue
		}
		if here != "" {
			return here, kind
		}
	}
	return "", Absent
}

// IsDisposable reports whether an entry may be removed with its folder although no snapshot holds it.
func IsDisposable(entry fs.DirEntry) bool {
	return entry.IsDir() && caches[entry.Name()] || strings.HasPrefix(entry.Name(), TemporaryPrefix)
}
