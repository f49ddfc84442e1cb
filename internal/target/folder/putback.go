package folder

import (
	"cmp"
	"context"
	"path"
	"path/filepath"
	"slices"

	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
	"github.com/chronoguard/chronoguard/saga"
)

// This file plans the return of chosen paths, apart from whatever else their steps have changed.

// A Chosen is an absolute path with forward slashes, and the writes with files that it is to be put back before, oldest first.
type Chosen struct {
	Path   string
	Writes []Write
}

// A PutBack is a plan that puts chosen paths of one folder back when it is restored.
type PutBack struct {
	Root string
	Plan target.Plan
}

// PlanPutBack returns a plan for each folder that has a changed path. call is the id under which what they replace is kept.
func (k *Storage) PlanPutBack(ctx context.Context, all []Chosen, options saga.Options, call string) (plans []PutBack, err error) {
	a, err := k.Store.Use(ctx)
	if err != nil {
		return nil, err
	}
	defer a.Close()
	byRoot, isTaken := map[string]*plan{}, map[string]bool{}
	folders := map[string]snapshot.Entry{}
	for _, chosen := range all {
		h, err := readHistory(ctx, a, chosen.Writes)
		if err != nil {
			return nil, err
		}
		for name := range h.files {
			if first := h.files[name].changes[0]; first.Before.Kind == snapshot.Folder {
				folders[name] = first.Before
			}
		}
		for _, name := range h.withFormerNames(h.within([]string{chosen.Path})) {
			if isTaken[name] {
				continue
			}
			isTaken[name] = true
			root := h.files[name].root
			if byRoot[root] == nil {
				byRoot[root] = k.newPutBack(root, call)
			}
			c, isMixed := h.net(name, options.Merge)
			c.Path = snapshot.Rules{Root: root}.NameOf(filepath.FromSlash(name))
			if name == chosen.Path { // whoever names a file means it, whoever has changed it
				c.Trust = snapshot.Explained
			}
			byRoot[root].compose(c, isMixed && !options.Force)
		}
	}
	for _, root := range sortedKeys(byRoot) {
		byRoot[root].addMissingFolders(folders)
		plans = append(plans, PutBack{root, byRoot[root]})
	}
	return plans, a.Flush() // it may have merged texts, or have taken them from a server's steps
}

func (k *Storage) newPutBack(root, call string) *plan {
	return &plan{
		Storage: k, stored: stored{Version: 1, Root: root, Call: call, IsChecked: true},
		composed: &snapshot.Record{Root: root}, mixed: map[string]string{},
	}
}

func (p *plan) compose(c snapshot.Change, isMixed bool) {
	if c.Twin != "" {
		c.Twin = c.Path
	}
	if c.Before.Kind.IsLeftOut() || c.After.Kind.IsLeftOut() {
		p.composed.LeftOut = append(p.composed.LeftOut, c)
		return
	}
	if isMixed {
		p.mixed[c.Path] = "was changed by someone else between two steps, which --merge may be able to keep"
	}
	p.composed.Changes = append(p.composed.Changes, c)
	p.Touches = append(p.Touches, p.resource(c.Path))
}

// addMissingFolders makes again the folders that a path has to go back into. known has the states that some of them had, by their resources.
func (p *plan) addMissingFolders(known map[string]snapshot.Entry) {
	isListed := map[string]bool{}
	for _, c := range p.composed.Changes {
		isListed[c.Path] = true
	}
	for _, c := range slices.Clone(p.composed.Changes) {
		if c.Before.Kind == snapshot.Absent || isListed[path.Dir(c.Path)] {
			continue
		}
		for _, folder := range p.missingFolders(c.Path) {
			if !isListed[folder] {
				isListed[folder] = true
				p.compose(snapshot.Change{Path: folder, Before: cmp.Or(known[p.resource(folder)], snapshot.Entry{Kind: snapshot.Folder, Mode: 0o755})}, false)
			}
		}
	}
	snapshot.SortChanges(p.composed.Changes)
	slices.Sort(p.Touches)
	p.Touches = atMost(maxTouched, p.Touches)
}
