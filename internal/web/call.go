package web

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/database"
	"github.com/chronoguard/chronoguard/internal/target/database/dbimage"
	"github.com/chronoguard/chronoguard/internal/target/folder"
	"github.com/chronoguard/chronoguard/internal/target/remote"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/text/redact"
	"github.com/chronoguard/chronoguard/internal/undo"
	"github.com/go-json-experiment/json/jsontext"
)

// A callView shows the steps of one call as one. It goes by the first of them.
type callView struct {
	store.Step
	Touched, StatusLabel string
	Tone                 approval.Tone
	// Targets names what it has changed, if that is several things.
	Targets []string
	// IsHere is set if it ran on this machine, and IsChoosable if an undo could also do something for it.
	IsHere, IsChoosable bool
}

func (s *Site) viewOf(steps ...store.Step) callView {
	first := steps[0]
	view := callView{Step: first, Touched: redact.Text(journal.TouchedFrom(first, first.Project)), IsHere: first.Machine == s.Home.Machine()}
	view.StatusLabel, view.Tone = undo.CallLabel(steps)
	view.IsChoosable = view.IsHere && slices.ContainsFunc(steps, journal.HasUndo)
	for _, step := range steps {
		if len(steps) > 1 && !slices.Contains(view.Targets, targetTitle(step)) {
			view.Targets = append(view.Targets, targetTitle(step))
		}
	}
	return view
}

// Where names the server, the agent if that says more, and the project if there is one.
func (v callView) Where() string {
	where := v.Server
	if v.Agent != "" && v.Agent != v.Server {
		where = v.Agent + " on " + where
	}
	if project.IsKnown(v.Project) {
		where += " in " + project.Title(v.Project)
	}
	return where
}

var targetTitles = map[target.Kind]string{folder.Kind: "files", dbimage.Kind: "database", database.Kind: "database", remote.Kind: "git remote"}

// targetTitle names the kind of thing that a step has changed.
func targetTitle(step store.Step) string { return cmp.Or(targetTitles[step.Target], step.Server) }

type detailView struct {
	callView
	ArgumentLines []approval.Line
	Parts         []partView
	// Redo is the address of the redo of its undo, or "".
	Redo string
}

// A partView is what a call has done on one target.
type partView struct {
	store.Step
	undo.Description
	Title           string
	Inside, Outside pathList
}

// pathsListed is how many paths of a step get a link.
const pathsListed = 12

// A pathList has the first few of some paths, and counts the others.
type pathList struct {
	Links []pathLink
	More  int
}

type pathLink struct{ Path, Name string }

func (l *pathList) add(link pathLink) {
	if len(l.Links) < pathsListed {
		l.Links = append(l.Links, link)
	} else {
		l.More++
	}
}

// nameFrom returns a path as seen from a project, and reports whether it lies in that.
func nameFrom(top, path string) (name string, isInside bool) {
	if name, isInside = strings.CutPrefix(path, filepath.ToSlash(top)+"/"); isInside && project.IsKnown(top) {
		return name, true
	}
	return project.Abbreviated(path), false
}

func (s *Site) partOf(ctx context.Context, targets *target.Pool, step store.Step) partView {
	part := partView{Step: step, Title: targetTitle(step), Description: undo.Describe(ctx, s.Home.Store, targets, step)}
	names := step.Resources.Names
	for i, path := range names {
		holdsTheNext := i+1 < len(names) && target.Within(names[i+1], path) // it was made for that, and says nothing more
		if !plain.IsPath(path) || holdsTheNext || strings.Contains(path+"/", "/.git/") || redact.Text(path) != path {
			continue
		}
		if name, isInside := nameFrom(step.Project, path); isInside || !project.IsKnown(step.Project) {
			part.Inside.add(pathLink{path, name})
		} else {
			part.Outside.add(pathLink{path, name})
		}
	}
	return part
}

func (s *Site) step(w http.ResponseWriter, r *http.Request) error {
	ctx := r.Context()
	id, err := stepID(r.PathValue("id"))
	if err != nil {
		return err
	}
	steps, err := s.Home.Store.StepsOfCall(ctx, id)
	if err != nil {
		return fmt.Errorf("step #%d: %w", id, err)
	}
	undone, err := undo.StillUndone(ctx, s.Home.Store, undo.IDs(steps))
	if err != nil {
		return err
	}
	card := approval.Card{Arguments: jsontext.Value(journal.WithSizes(steps[0].Arguments))}
	view := detailView{callView: s.viewOf(steps...), ArgumentLines: card.ArgumentLines(approval.Limits{})}
	if view.IsHere {
		view.Redo = redoAddress(undo.IDs(undone))
	}
	targets := s.Targets()
	defer targets.Close()
	for _, step := range steps {
		view.Parts = append(view.Parts, s.partOf(ctx, targets, step))
	}
	if r.Form.Has("inline") {
		return render(w, "detail", view)
	}
	return render(w, "step", view)
}
