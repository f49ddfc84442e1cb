package web

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/undo"
	"github.com/chronoguard/chronoguard/saga"
)

// redoAddress returns "" for no steps.
func redoAddress(ids []int64) string {
	if len(ids) == 0 {
		return ""
	}
	return "/redo?" + stepFields(ids).Encode()
}

// chooseRedo returns the redo of the steps that a form lists, or else that of the project's last undo. It may have no steps.
func (s *Site) chooseRedo(ctx context.Context, form url.Values) (undo.Redo, error) {
	ids, err := stepIDs(form["step"])
	if err != nil {
		return undo.Redo{}, err
	}
	if ids != nil {
		undone, err := undo.StillUndone(ctx, s.Home.Store, ids)
		if err != nil || undone == nil {
			return undo.Redo{}, err
		}
		return undo.ChosenRedo(ctx, s.Home, undo.IDs(undone))
	}
	view, err := s.viewFor(ctx, form)
	if err != nil {
		return undo.Redo{}, err
	}
	redo, err := undo.LastUndo(ctx, s.Home, view)
	if errors.Is(err, undo.ErrNothingToRedo) {
		return undo.Redo{}, nil
	}
	return redo, err
}

func (s *Site) reviewRedo(r *http.Request, targets *target.Pool) (undo.Redo, review, error) {
	ctx := r.Context()
	view := newReview("Redo", r.Form, "step")
	redo, err := s.chooseRedo(ctx, r.Form)
	if err != nil {
		return redo, view, err
	}
	s.showForecasts(&view, func(options saga.Options) []undo.Forecast {
		return undo.Previewer{Home: s.Home, Targets: targets, Options: options}.Redo(ctx, redo)
	})
	view.Notes = undo.Previewer{Home: s.Home, Targets: targets}.Notes(ctx, redo.Steps)
	return redo, view, nil
}

func (s *Site) previewRedo(w http.ResponseWriter, r *http.Request) error {
	targets := s.Targets()
	defer targets.Close()
	_, view, err := s.reviewRedo(r, targets)
	if err != nil {
		return err
	}
	return render(w, "review", view)
}

func (s *Site) redo(w http.ResponseWriter, r *http.Request) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	targets := s.Targets()
	defer targets.Close()
	redo, view, err := s.reviewRedo(r, targets)
	if err != nil || !isAsShown(w, r, view) {
		return err
	}

	renderNow(w, "begun", view)
	redoer := undo.Redoer{Home: s.Home, Targets: targets, Options: view.Options, Person: approval.LocalPerson()}
	redoer.Done = func(done undo.Redone) {
		renderNow(w, "progress", progress{Step: done.Step.ID, Text: done.Line(), Touched: s.viewOf(done.Step).Touched, IsDone: done.Status == saga.Done})
	}
	results, err := redoer.Run(context.WithoutCancel(r.Context()), redo)
	isLeft := func(done undo.Redone) bool { return done.Status != saga.Done }
	renderNow(w, "ended", ending{Tally: undo.RedoTally(results), IsWhole: err == nil && !slices.ContainsFunc(results, isLeft), Fault: err})
	return nil
}
