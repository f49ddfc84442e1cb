package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/undo"
	"github.com/chronoguard/chronoguard/saga"
)

// A review is an undo or a redo as a person sees it before agreeing.
type review struct {
	Verb      string // "Undo" or "Redo"
	Path      string
	Options   saga.Options
	Forecasts []undo.Forecast
	Notes     []string
	// WithLater is the address of the same undo with the steps that stand in its way, or "".
	WithLater string
	// IsAll is set if the person has asked for all projects.
	IsAll bool
	// HasChanged is set if the person has agreed to another preview than this one.
	HasChanged bool
}

// Digest stands for all that the preview shows. A tab sends it back, and the
// change is made only if a new preview has the same one.
func (r review) Digest() string {
	return ident.Digest(r.Verb, fmt.Sprint(r.Options.Force, r.Options.Merge), undo.DigestOf(r.Forecasts))
}

// Succeeding counts the steps that would be undone or redone, in whole or in part.
func (r review) Succeeding() (n int) {
	for _, f := range r.Forecasts {
		if f.Acts() {
			n++
		}
	}
	return n
}

// OffersForce reports whether there is a conflict to overwrite, or one is being overwritten.
func (r review) OffersForce() bool {
	return r.Options.Force || slices.ContainsFunc(r.Forecasts, func(f undo.Forecast) bool {
		return f.Would == saga.Conflict || f.Would == saga.PartlyUndone
	})
}

// optionsOf always merges, as the commands do for steps that a person has chosen.
func optionsOf(form url.Values) saga.Options {
	return saga.Options{Merge: true, Force: form.Get("force") != ""}
}

// choose reads a selection: the steps that the form lists, those of a saga, or all after one.
func (s *Site) choose(ctx context.Context, form url.Values) (undo.Selection, error) {
	view, err := s.viewFor(ctx, form)
	if err != nil {
		return undo.Selection{}, err
	}
	if id := field(form, "saga"); id != "" {
		return undo.SelectSaga(ctx, s.Home, id, 0, view)
	}
	var ids []int64
	for _, typed := range form["step"] {
		id, err := stepID(typed)
		if err != nil {
			return undo.Selection{}, err
		}
		ids = append(ids, id)
	}
	if form.Has("after") {
		after, err := stepID(form.Get("after"))
		if err != nil {
			return undo.Selection{}, err
		}
		later, err := undo.Matching(ctx, s.Home, journal.Filter{View: view, NewerThan: after}, undo.MaxSteps+1)
		if err != nil {
			return undo.Selection{}, err
		}
		ids = undo.IDs(later)
	}
	if len(ids) > undo.MaxSteps {
		return undo.Selection{}, fmt.Errorf("one undo takes at most %d steps; choose fewer", undo.MaxSteps)
	}
	if len(ids) == 0 {
		return undo.Selection{}, nil
	}
	return undo.SelectSteps(ctx, s.Home, ids)
}

func (s *Site) reviewUndo(r *http.Request, targets *target.Pool) (undo.Selection, review, error) {
	view := review{Verb: "Undo", Path: "/undo", Options: optionsOf(r.Form)}
	selection, err := s.choose(r.Context(), r.Form)
	if err != nil {
		return selection, view, err
	}
	previewer := undo.Previewer{Home: s.Home, Targets: targets, Options: view.Options}
	view.Forecasts = previewer.Undo(r.Context(), selection)
	view.Notes = previewer.Notes(r.Context(), selection.Left())
	fields := url.Values{}
	for _, id := range undo.WithDependencies(view.Forecasts) {
		fields.Add("step", fmt.Sprint(id))
	}
	if len(fields) > 0 {
		view.WithLater = "/undo?" + fields.Encode()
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

func (s *Site) reviewRedo(r *http.Request, targets *target.Pool) (undo.Redo, review, error) {
	view := review{Verb: "Redo", Path: "/redo", IsAll: r.Form.Get("all") != "", Options: optionsOf(r.Form)}
	inView, err := s.viewFor(r.Context(), r.Form)
	if err != nil {
		return undo.Redo{}, view, err
	}
	redo, err := undo.LastUndo(r.Context(), s.Home, inView)
	if errors.Is(err, undo.ErrNothingToRedo) {
		return redo, view, nil
	} else if err != nil {
		return redo, view, err
	}
	previewer := undo.Previewer{Home: s.Home, Targets: targets, Options: view.Options}
	view.Forecasts = previewer.Redo(r.Context(), redo)
	view.Notes = previewer.Notes(r.Context(), redo.Steps)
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
