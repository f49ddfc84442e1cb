package web

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/target/folder"
	"github.com/chronoguard/chronoguard/internal/text/redact"
	"github.com/chronoguard/chronoguard/internal/undo"
	"github.com/chronoguard/chronoguard/internal/undo/paths"
)

const (
	// patchesShown is how many files of a turn show their patch, and filesListed how many are in its tree.
	patchesShown = 200
	filesListed  = 2000
)

type turnView struct {
	journal.Turn
	First callView
	Tree  []*treeNode
	Files []fileView
	// Changed counts all files, of which Listed are in the tree.
	Changed, Listed int
	Git             []string
	// Others are the steps whose change is to no file.
	Others []otherView
}

type otherView struct {
	Call callView
	partView
}

type fileView struct {
	folder.FileDiff
	Name string
	// Anchor is the id of its patch on the page, or "" if that is left out.
	Anchor         string
	Hunks          string
	Added, Removed int
}

func fileViewOf(top string, file folder.FileDiff) fileView {
	view := fileView{FileDiff: file, Hunks: withoutFileHeaders(file.Patch)}
	name, _ := nameFrom(top, file.Path)
	view.Name = redact.Text(name)
	if view.Name != name { // a link would give the secret away
		view.Path = ""
	}
	for _, line := range approval.DiffLines(view.Hunks, approval.Limits{}) {
		switch line.Tone {
		case approval.Good:
			view.Added++
		case approval.Danger:
			view.Removed++
		default:
		}
	}
	return view
}

// fileHeaders are the lines of a patch that the heading of a file says as well.
var fileHeaders = regexp.MustCompile(`(?m)^(diff --git |new file mode |deleted file mode |--- |\+\+\+ ).*\n`)

func withoutFileHeaders(patch string) string {
	headers, hunks := patch, ""
	if start := strings.Index(patch, "\n@@ "); start >= 0 {
		headers, hunks = patch[:start+1], patch[start+1:]
	}
	return redact.Text(fileHeaders.ReplaceAllString(headers, "")) + hunks
}

func (s *Site) turn(w http.ResponseWriter, r *http.Request) (err error) {
	ctx := r.Context()
	var view turnView
	if view.Saga, view.Steps, err = journal.New(s.Home).Find(ctx, r.PathValue("id"), journal.View{}); err != nil {
		return err
	}
	if len(view.Steps) == 0 {
		return fmt.Errorf("the turn %s has no step", view.ID)
	}
	view.First = s.viewOf(view.Steps[0])
	period := paths.Period{Home: s.Home, Targets: s.Targets()}
	defer period.Targets.Close()
	steps, err := period.Turn(ctx, view.ID)
	if err != nil {
		return err
	}
	writes, others, err := period.WithFiles(ctx, steps)
	if err != nil {
		return err
	}
	net, err := s.Storage.NetDiff(ctx, writes, nil, view.First.Project)
	if err != nil {
		return err
	}
	view.addFiles(net)
	for _, step := range others {
		view.Others = append(view.Others, otherView{s.viewOf(step), s.partOf(ctx, period.Targets, step)})
	}
	return render(w, "turn", view)
}

// Oldest returns the id of the turn's oldest step.
func (v turnView) Oldest() int64 { return slices.Min(undo.IDs(v.Steps)) }

func (v *turnView) addFiles(net folder.NetDiff) {
	v.Git = net.Git
	v.Changed = len(net.Files)
	v.Listed = min(v.Changed, filesListed)
	var root treeNode
	for i, file := range net.Files[:v.Listed] {
		view := fileViewOf(v.First.Project, file)
		if i < patchesShown {
			view.Anchor = fmt.Sprint("file-", i)
			v.Files = append(v.Files, view)
		}
		root.add(view)
	}
	v.Tree = root.tidyChildren()
}
