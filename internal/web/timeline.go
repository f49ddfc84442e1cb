package web

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/saga"
)

const stepsPerPage = 60

var (
	classes  = []classify.Class{classify.Mutating, classify.Destructive}
	statuses = []saga.Status{
		saga.Done, saga.Running, saga.Failed, saga.Unknown, saga.Compensated,
		saga.PartlyUndone, saga.Conflict, saga.CompensationFailed, saga.Irreversible, saga.NoCompensation,
	}
)

type timelineView struct {
	Form     url.Values
	Classes  []classify.Class
	Statuses []saga.Status
	Runs     []run
	// Chart and Older are addresses. Older is "" on the last page.
	Chart, Older string
	IsFiltered   bool
	// DiffsSearched is 0 unless the search has left out the diffs beyond that many.
	DiffsSearched int
	// Here names the folder whose project is shown, or is "".
	Here string
	// Fault is shown below the filters, so that a slip in them can be put right.
	Fault error
}

// A run is calls of one saga that follow each other in the list.
type run struct {
	Saga  store.Saga
	Calls []callView
}

// Oldest returns the id of its oldest step, which stays the same while the run grows.
func (r run) Oldest() int64 { return r.Calls[len(r.Calls)-1].ID }

func (s *Site) timeline(w http.ResponseWriter, r *http.Request) error {
	ctx := r.Context()
	if err := journal.New(s.Home).Recover(ctx); err != nil {
		return err
	}
	view := timelineView{Form: r.Form, Classes: classes, Statuses: statuses, IsFiltered: isFiltered(r.Form)}
	targets := s.Targets()
	defer targets.Close()
	search, err := s.newSearch(r, targets)
	if err != nil {
		view.Fault = err
		return render(w, "timeline", view)
	}
	calls, err := search.newest(ctx, stepsPerPage+1)
	if err != nil {
		return err
	}
	if search.isCut() {
		view.DiffsSearched = diffsSearched
	}
	view.Here = project.Abbreviated(search.filter.View.Folder)
	view.Chart = addressWith("/chart", r.Form, url.Values{"before": nil})
	if len(calls) > stepsPerPage {
		calls = calls[:stepsPerPage]
		view.Older = addressWith("/timeline", r.Form, url.Values{"before": {fmt.Sprint(calls[stepsPerPage-1][0].ID)}})
	}
	if view.Runs, err = s.runsOf(ctx, calls); err != nil {
		return err
	}
	return render(w, "timeline", view)
}

func (s *Site) runsOf(ctx context.Context, calls [][]store.Step) (runs []run, err error) {
	var previous callView
	for _, steps := range calls {
		call := s.viewOf(steps...)
		if call.Saga != previous.Saga || call.Project != previous.Project {
			found, err := s.Home.Store.Saga(ctx, call.Saga)
			if err != nil {
				return nil, err
			}
			runs = append(runs, run{Saga: found})
		}
		last := &runs[len(runs)-1]
		last.Calls = append(last.Calls, call)
		previous = call
	}
	return runs, nil
}
