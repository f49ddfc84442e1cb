package web

import (
	"context"
	"fmt"
	"net/http"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/undo/paths"
	"github.com/chronoguard/chronoguard/saga"
)

// planRestore works out how the form's path would be put back to before the form's step.
func (s *Site) planRestore(r *http.Request, targets *target.Pool, options saga.Options) (*paths.Restore, []paths.Restored, error) {
	path, err := pathIn(r.Form)
	if err != nil {
		return nil, nil, err
	}
	first, err := stepID(r.Form.Get("step"))
	if err != nil {
		return nil, nil, err
	}
	period := paths.Period{Home: s.Home, Targets: targets, Paths: []string{path}}
	restore := &paths.Restore{Period: period, Storage: s.Storage, Options: options, FirstStep: first}
	if err := restore.Plan(r.Context()); err != nil {
		return nil, nil, err
	}
	forecasts, err := restore.Preview(r.Context())
	return restore, forecasts, err
}

func (s *Site) reviewRestore(r *http.Request, targets *target.Pool) (*paths.Restore, review, error) {
	view := newReview("Restore", r.Form, "path", "step")
	restore, forecasts, err := s.planRestore(r, targets, view.Options)
	if err != nil {
		return nil, view, err
	}
	view.Heading = "Restore " + project.Abbreviated(restore.Paths[0])
	view.Promise = fmt.Sprintf("This puts it back as it was just before #%d. The rest of what agents did stays.", restore.FirstStep)
	for i, f := range forecasts {
		part := prospect{IsReady: f.Status == saga.Compensated, Would: f.Status, Remark: f.Detail, Diff: f.Diff}
		if part.hasConflict() && !view.Options.Force {
			_, forced, err := s.planRestore(r, targets, view.forcing())
			if err == nil && len(forced) == len(forecasts) && forced[i].Diff != f.Diff {
				part.Overwrite = forced[i].Diff
			}
		}
		if f.Diff != "" {
			view.Action = "Restore"
		}
		view.Panels = append(view.Panels, panel{Parts: []prospect{part}})
		view.state = ident.Digest(view.state, string(f.Status), f.Detail, f.Diff, f.Replaces)
		view.addDoubts(f.Doubted)
	}
	return restore, view, nil
}

func (s *Site) previewRestore(w http.ResponseWriter, r *http.Request) error {
	targets := s.Targets()
	defer targets.Close()
	_, view, err := s.reviewRestore(r, targets)
	if err != nil {
		return err
	}
	return render(w, "review", view)
}

func (s *Site) restore(w http.ResponseWriter, r *http.Request) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	targets := s.Targets()
	defer targets.Close()
	restore, view, err := s.reviewRestore(r, targets)
	if err != nil || !isAsShown(w, r, view) {
		return err
	}

	renderNow(w, "begun", view)
	s.Storage.Store.ReleaseReserve()
	results, err := restore.Run(context.WithoutCancel(r.Context()), approval.LocalPerson())
	end := ending{Tally: "Restored", IsWhole: err == nil, Fault: err, Label: "Undo this restore…"}
	var made []int64
	for _, result := range results {
		isDone := result.Status == saga.Compensated
		renderNow(w, "progress", progress{Step: result.NewStep, Text: result.Line(), IsDone: isDone})
		end.IsWhole = end.IsWhole && isDone
		if result.NewStep != 0 {
			made = append(made, result.NewStep)
		}
	}
	if !end.IsWhole {
		end.Tally = "NOT wholly restored"
	}
	if made != nil {
		end.TakeBack = "/undo?" + stepFields(made).Encode()
	}
	renderNow(w, "ended", end)
	return nil
}
