package gitstate

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// A State gives each name its value. The names are:
//
//   - HEAD and those of refs, whose value is an object, or "ref: " and another name;
//   - "stash OBJECT" for an entry of the stash, whose value is its message;
//   - "index PATH", whose value has that path's lines from `git ls-files --stage`, and its flags.
type State map[string]string

// Head is the name of HEAD.
const Head = "HEAD"

const (
	symbolic    = "ref: "
	stashPrefix = "stash "
	indexPrefix = "index "
	// stashOrder has the objects of the stash, oldest first. It is never a change of its own.
	stashOrder = "order of the stash"
)

// A Change is the two values of a name, where "" is none. It is stored.
type Change struct {
	Name, Before, After string
	// Dir is the path from a project to the git folder that has the name. In format 1 it is "", for the project's own.
	Dir string
	// Place is how many older entries the stash has beneath this one.
	Place int
	// IsDoubtful is set if the change may well be someone else's.
	IsDoubtful bool
	// IsIdleBranch is set for a branch that no work tree was on after the change.
	IsIdleBranch bool
}

// Changes are in the order of their names.
type Changes []Change

// Diff returns the names whose values differ.
func Diff(before, after State) (changes Changes) {
	for name := range before {
		if before[name] != after[name] && name != stashOrder {
			changes = append(changes, Change{Name: name, Before: before[name], After: after[name], Place: before.placeOf(name)})
		}
	}
	for name := range after {
		if before[name] == "" && after[name] != "" && name != stashOrder {
			changes = append(changes, Change{Name: name, After: after[name], Place: after.placeOf(name)})
		}
	}
	slices.SortFunc(changes, func(a, b Change) int { return strings.Compare(a.Name, b.Name) })
	return changes
}

func (s State) placeOf(name string) int {
	object, isStash := strings.CutPrefix(name, stashPrefix)
	if !isStash {
		return 0
	}
	return max(slices.Index(strings.Fields(s[stashOrder]), object), 0)
}

// BranchOf returns the ref that a value of HEAD leads to, or "" if HEAD is detached.
func BranchOf(head string) string {
	if branch, isBranch := strings.CutPrefix(head, symbolic); isBranch {
		return branch
	}
	return ""
}

// IsIndex reports whether the change is to a path of the index.
func (c Change) IsIndex() bool { return strings.HasPrefix(c.Name, indexPrefix) }

// IsStash reports whether the change is to an entry of the stash.
func (c Change) IsStash() bool { return strings.HasPrefix(c.Name, stashPrefix) }

// IsShared reports whether all work trees of the repository see the change.
func (c Change) IsShared() bool { return c.IsStash() || isSharedRef(c.Name) }

// Branch returns the ref of the branch that the change is to, or on which its stash entry was made. Otherwise it returns "".
func (c Change) Branch() string {
	if strings.HasPrefix(c.Name, "refs/heads/") {
		return c.Name
	}
	// The message is "WIP on main: …", or "On main: …".
	start, _, _ := strings.Cut(cmp.Or(c.Before, c.After), ":")
	if _, branch, isNamed := strings.Cut(strings.TrimPrefix(start, "WIP "), " "); isNamed && c.IsStash() {
		return "refs/heads/" + branch
	}
	return ""
}

// StagedPath returns the path of a change to the index.
func (c Change) StagedPath() string { return strings.TrimPrefix(c.Name, indexPrefix) }

// Reversed returns the changes that lead back.
func (changes Changes) Reversed() (reversed Changes) {
	for _, c := range changes {
		c.Before, c.After = c.After, c.Before
		reversed = append(reversed, c)
	}
	return reversed
}

// Subject names what a change is to, for a person.
func (c Change) Subject() string {
	switch {
	case c.IsIndex():
		return "the staged " + c.StagedPath() + c.where()
	case c.IsStash():
		return "the stash entry " + strconv.Quote(cmp.Or(c.Before, c.After)) + c.where()
	}
	return strings.NewReplacer("refs/heads/", "the branch ", "refs/tags/", "the tag ").Replace(c.Name) + c.where()
}

func (c Change) where() string {
	if c.Dir == "" || c.Dir == ".git" {
		return ""
	}
	return " in " + strings.TrimSuffix(c.Dir, "/.git")
}

// Lines returns a sentence for each change, and one for all that are to an index.
func (changes Changes) Lines() (lines []string) {
	brief := func(value string) string {
		if branch := BranchOf(value); branch != "" {
			return strings.TrimPrefix(branch, "refs/heads/")
		}
		return value[:min(len(value), 10)]
	}
	staged := 0
	for _, c := range changes {
		switch {
		case c.IsIndex():
			staged++
		case c.Before == "":
			lines = append(lines, "git: add "+c.Subject())
		case c.After == "":
			lines = append(lines, "git: remove "+c.Subject())
		default:
			lines = append(lines, fmt.Sprintf("git: move %s from %s to %s", c.Subject(), brief(c.Before), brief(c.After)))
		}
	}
	if staged > 0 {
		lines = append(lines, "git: change "+plain.Count(staged, "path")+" in the index")
	}
	return lines
}
