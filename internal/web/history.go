package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"

	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/target/folder"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/undo"
	"github.com/chronoguard/chronoguard/internal/undo/paths"
	"github.com/chronoguard/chronoguard/saga"
)

// changesPerPage is how many steps the history of a file shows at a time.
const changesPerPage = 30

type historyView struct {
	Path, Name string
	Changes    []changeView
	// Older is the address of the next page, or "".
	Older string
}

// A changeView is what one step has done to a file, or to the files of a folder.
type changeView struct {
	callView
	Files []fileView
	// Diff is the step's whole change, if that cannot be told by file.
	Diff       string
	MayRestore bool
}

// pathIn returns a form's path as steps name it.
func pathIn(form url.Values) (string, error) {
	if typed := form.Get("path"); plain.IsPath(typed) {
		return path.Clean(typed), nil
	}
	return "", errors.New("the address has no full path of a file; choose one in a step or a turn")
}

func (s *Site) file(w http.ResponseWriter, r *http.Request) error {
	ctx := r.Context()
	chosen, err := pathIn(r.Form)
	if err != nil {
		return err
	}
	filter, err := filterOf(r.Form)
	if err != nil {
		return err
	}
	view := historyView{Path: chosen, Name: project.Abbreviated(chosen)}
	period := paths.Period{Home: s.Home, Targets: s.Targets(), Paths: []string{chosen}}
	defer period.Targets.Close()
	for step, err := range journal.New(s.Home).Timeline(ctx, filter) {
		if err != nil {
			return err
		}
		if len(view.Changes) == changesPerPage {
			view.Older = addressWith("/file", r.Form, url.Values{"before": {fmt.Sprint(step.ID + 1)}})
			break
		}
		view.Changes = append(view.Changes, s.changeBy(ctx, period, step))
	}
	return render(w, "history", view)
}

func (s *Site) changeBy(ctx context.Context, period paths.Period, step store.Step) changeView {
	change := changeView{callView: s.viewOf(step)}
	whole := step
	whole.Status = saga.Done // a history shows what a step did, even if that is undone
	writes, _, err := period.WithFiles(ctx, []store.Step{whole})
	var net folder.NetDiff
	if err == nil && writes != nil {
		net, err = s.Storage.NetDiff(ctx, writes, period.Paths, step.Project)
	}
	if err != nil || writes == nil {
		described := undo.Describe(ctx, s.Home.Store, period.Targets, step)
		change.Diff = cmp.Or(described.Diff, described.Fault)
		return change
	}
	for _, file := range net.Files[:min(len(net.Files), pathsListed)] {
		change.Files = append(change.Files, fileViewOf(step.Project, file))
	}
	if more := len(net.Files) - len(change.Files); more > 0 {
		change.Diff = "… and " + plain.Count(more, "more file")
	}
	change.MayRestore = change.IsHere && step.Left()
	return change
}
