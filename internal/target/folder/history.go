package folder

import (
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
)

// This file follows files through several steps, for netdiff.go and putback.go.

// A Write is a step whose effect is still there.
type Write struct {
	Plan target.Plan
	// Only, unless it is nil, has the resources that are left of a step which is partly undone.
	Only []string
}

// A history has the changes to each file, by its absolute path with forward slashes.
type history struct {
	access *snapshot.Access
	files  map[string]*fileHistory
	// git has a sentence for each change to a repository.
	git []string
}

type fileHistory struct {
	// root is the folder of its last step.
	root string
	// changes are in order. They include those of which no content was kept.
	changes []snapshot.Change
	// isInGit is set for a file that git keeps for itself.
	isInGit bool
}

// HasFiles reports whether a history can follow the files of a plan.
func HasFiles(of target.Plan) bool {
	if own, isOwn := of.(*plan); isOwn {
		return own.hasSnapshot()
	}
	edit, isEdit := of.(target.TextEdit)
	if !isEdit {
		return false
	}
	name, _, _ := edit.EditedText()
	return name != ""
}

// readHistory takes writes that have files, oldest first.
func readHistory(ctx context.Context, a *snapshot.Access, writes []Write) (*history, error) {
	h := &history{access: a, files: map[string]*fileHistory{}}
	for _, write := range writes {
		var err error
		if own, isOwn := write.Plan.(*plan); isOwn {
			err = h.addRecord(ctx, own, write.Only)
		} else {
			err = h.addText(write.Plan.(target.TextEdit))
		}
		if err != nil {
			return nil, err
		}
	}
	return h, nil
}

func (h *history) addRecord(ctx context.Context, p *plan, only []string) error {
	record, _, err := p.closedRecord(ctx, h.access)
	if err != nil {
		return err
	}
	left, rules := target.NewNameSet(only), snapshot.Rules{GitFolder: record.GitFolder}
	removedRepositories := target.NewNameSet(repositoriesRemovedIn(record))
	for _, c := range slices.Concat(record.Changes, record.LeftOut) {
		isPartOfRepository := rules.IsInGit(c.Path) && !removedRepositories.Holds(c.Path)
		if isPartOfRepository || c.Trust == snapshot.Disputed || only != nil && !left.Holds(p.resource(c.Path)) {
			continue
		}
		h.add(p.resource(c.Path), p.Root, c).isInGit = rules.IsInGit(c.Path)
	}
	if only == nil {
		h.git = append(h.git, record.Git.Lines()...)
	}
	return nil
}

// repositoriesRemovedIn returns each .git that has gone as a whole. Of any other, the files mean nothing without its refs.
func repositoriesRemovedIn(record snapshot.Record) (paths []string) {
	for _, c := range record.Changes {
		if strings.HasSuffix(c.Path, "/.git") && c.After.Kind == snapshot.Absent {
			paths = append(paths, c.Path)
		}
	}
	return paths
}

func (h *history) addText(edit target.TextEdit) (err error) {
	name, before, after := edit.EditedText()
	var c snapshot.Change
	if c.Before, err = entryOfText(h.access, name, before); err != nil {
		return err
	}
	if c.After, err = entryOfText(h.access, name, after); err != nil {
		return err
	}
	h.add(name, RootOf(filepath.FromSlash(path.Dir(name))), c)
	return nil
}

func (h *history) add(name, root string, c snapshot.Change) *fileHistory {
	if h.files[name] == nil {
		h.files[name] = &fileHistory{}
	}
	file := h.files[name]
	file.root = root
	file.changes = append(file.changes, c)
	return file
}

// within returns the names that lie in any of some paths, in order. Without paths it returns all.
func (h *history) within(paths []string) []string {
	chosen := target.NewNameSet(paths)
	return slices.DeleteFunc(sortedKeys(h.files), func(name string) bool { return paths != nil && !chosen.Holds(name) })
}

// withFormerNames adds the paths from which some of these were moved. Without them, a restore would remove the only copy.
func (h *history) withFormerNames(names []string) []string {
	arrivals := map[snapshot.Digest]bool{}
	for _, name := range names {
		first := h.files[name].changes[0]
		wasCreated := first.Before.Kind == snapshot.Absent && first.After.HasContent()
		if wasCreated && first.After.Size > 0 {
			arrivals[first.After.Digest] = true
		}
	}
	for _, name := range h.within(nil) {
		changes := h.files[name].changes
		last := changes[len(changes)-1]
		wasRemoved := last.After.Kind == snapshot.Absent && last.Before.HasContent()
		if wasRemoved && arrivals[last.Before.Digest] {
			names = append(names, name)
		}
	}
	return names
}

// net returns a file's changes as one. isMixed is set if that takes in what someone else changed between two of them.
// With keepsOthers, such a change is left out where a text allows it.
func (h *history) net(name string, keepsOthers bool) (all snapshot.Change, isMixed bool) {
	changes := h.files[name].changes
	all = changes[len(changes)-1]
	if all.Twin != all.Path { // the file that it was a link to need not come back
		all.Twin = ""
	}
	for _, earlier := range slices.Backward(changes[:len(changes)-1]) {
		if earlier.Trust == snapshot.Doubtful {
			all.Trust = earlier.Trust
		}
		follows := earlier.After.Equal(all.Before) || all.IsDatabase && haveSameData(h.access, earlier.After, all.Before)
		if !follows && keepsOthers {
			if withOthers, isClean := merged(h.access, earlier, all.Before); isClean {
				all.Before = withOthers
				continue
			}
		}
		isMixed = isMixed || !follows
		all.Before = earlier.Before
	}
	return all, isMixed
}
