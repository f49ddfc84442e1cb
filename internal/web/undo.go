package web

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/undo"
	"github.com/chronoguard/chronoguard/saga"
)

// choose reads a selection: the steps that the form lists, those of a saga, or all from one on.
// It also returns which state comes back, if the steps alone do not say that.
func (s *Site) choose(ctx context.Context, form url.Values) (selection undo.Selection, promise string, err error) {
	view, err := s.viewFor(ctx, form)
	if err != nil {
		return selection, "", err
	}
	if id := field(form, "saga"); id != "" {
		selection, err = undo.SelectSaga(ctx, s.Home, id, 0, view)
		return selection, "", err
	}
	ids, err := stepIDs(form["step"])
	if form.Has("from") {
		ids, promise, err = s.stepsFrom(ctx, form.Get("from"))
	}
	switch {
	case err != nil || len(ids) == 0:
		return selection, promise, err
	case len(ids) > undo.MaxSteps:
		return selection, promise, fmt.Errorf("one undo takes at most %d steps; choose fewer", undo.MaxSteps)
	}
	selection, err = undo.SelectSteps(ctx, s.Home, ids)
	return selection, promise, err
}

// stepsFrom keeps to the step's own project, whichever the tab shows.
func (s *Site) stepsFrom(ctx context.Context, typed string) (ids []int64, promise string, err error) {
	id, err := stepID(typed)
	if err != nil {
		return nil, "", err
	}
	first, err := s.Home.Store.Step(ctx, id)
	if err != nil {
		return nil, "", fmt.Errorf("step #%d: %w", id, err)
	}
	var view journal.View
	where := "in any project"
	if project.IsKnown(first.Project) {
		where = "in " + project.Title(first.Project)
		if view, err = journal.New(s.Home).ViewFrom(ctx, first.Project); err != nil {
			return nil, "", err
		}
	}
	promise = fmt.Sprintf("This goes back to just before #%d, at %s. It undoes that step and every later one %s. No earlier step is undone.",
		id, stamp(first.Started), where)
	ids, err = undo.From(ctx, s.Home, view, id)
	return ids, promise, err
}

func (s *Site) reviewUndo(r *http.Request, targets *target.Pool) (undo.Selection, review, error) {
	ctx := r.Context()
	view := newReview("Undo", r.Form, "step", "saga", "from")
	selection, promise, err := s.choose(ctx, r.Form)
	if err != nil {
		return selection, view, err
	}
	view.Promise = promise
	forecasts := s.showForecasts(&view, func(options saga.Options) []undo.Forecast {
		return undo.Previewer{Home: s.Home, Targets: targets, Options: options}.Undo(ctx, selection)
	})
	view.Notes = undo.Previewer{Home: s.Home, Targets: targets}.Notes(ctx, selection.Left())
	if others := selection.Elsewhere; others != nil {
		view.Notes = append(view.Notes, fmt.Sprintf("This leaves the turn's %s in %s. To take that too, choose all projects.",
			plain.Count(len(others), "step"), project.Title(others[0].Project)))
	}
	if needed := undo.WithDependencies(forecasts); needed != nil {
		view.WithLater = "/undo?" + stepFields(needed).Encode()
	}
	return selection, view, nil
}

func (s *Site) previewUndo(w http.ResponseWriter, r *http.Request) error {
	targets := s.Targets()
	defer targets.Close()
	_, view, err := s.reviewUndo(r, targets)
	if err != nil {
		return err
	}
	return render(w, "review", view)
}

func (s *Site) undo(w http.ResponseWriter, r *http.Request) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	targets := s.Targets()
	defer targets.Close()
	selection, view, err := s.reviewUndo(r, targets)
	if err != nil || !isAsShown(w, r, view) {
		return err
	}

	renderNow(w, "begun", view)
	touched := map[int64]string{}
	for _, step := range selection.Steps {
		touched[step.ID] = s.viewOf(step).Touched
	}
	leader := undo.Leader{Home: s.Home, Targets: targets, Options: view.Options}
	leader.Done = func(step saga.Step) {
		renderNow(w, "progress", progress{Step: step.ID, Text: undo.Line(step), Touched: touched[step.ID], IsDone: !step.Left()})
	}
	cause := auditlog.Entry{By: approval.LocalPerson(), Via: string(store.Web), Reason: "chronoguard web"}
	// A tab that is closed must not leave the work half done.
	report, err := leader.Run(context.WithoutCancel(r.Context()), cause, selection.Rollbacks(true)...)

	wasLeft := undo.IDs(selection.Left())
	redoable := slices.DeleteFunc(undo.Redoable(report), func(id int64) bool { return !slices.Contains(wasLeft, id) })
	renderNow(w, "ended", ending{
		Tally: undo.Tally(report), IsWhole: err == nil && report.Left() == 0, Fault: err,
		TakeBack: redoAddress(redoable), Label: "Redo this…",
	})
	return nil
}
