package web

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/config"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/text/redact"
	"github.com/chronoguard/chronoguard/internal/undo"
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
	// Here names the folder whose project is shown by default, or is "".
	Here string
	// Fault is shown below the filters, so that a slip in them can be put right.
	Fault error
}

// A run is steps of one saga that follow each other in the list.
type run struct {
	Saga  store.Saga
	Steps []stepView
}

// Oldest returns the id of its oldest step, which stays the same while the run grows.
func (r run) Oldest() int64 { return r.Steps[len(r.Steps)-1].ID }

type stepView struct {
	store.Step
	Touched, StatusLabel string
	Tone                 approval.Tone
	// IsHere is set if it ran on this machine, and IsChoosable if an undo could also do something for it.
	IsHere, IsChoosable bool
}

func (s *Site) viewOf(step store.Step) stepView {
	view := stepView{Step: step, Touched: redact.Text(journal.TouchedInBrief(step)), IsHere: step.Machine == s.Home.Machine()}
	view.StatusLabel, view.Tone = undo.StatusLabel(step)
	view.IsChoosable = view.IsHere && journal.HasUndo(step)
	return view
}

// Where names the server, the agent if that says more, and the project if there is one.
func (v stepView) Where() string {
	where := v.Server
	if v.Agent != "" && v.Agent != v.Server {
		where = v.Agent + " on " + where
	}
	if project.IsKnown(v.Project) {
		where += " in " + project.Title(v.Project)
	}
	return where
}

func field(form url.Values, name string) string { return strings.TrimSpace(form.Get(name)) }

// period reads the fields since and until.
func period(form url.Values) (since, until time.Time, err error) {
	var moments [2]config.Moment
	for i, name := range []string{"since", "until"} {
		if typed := field(form, name); typed != "" {
			if err := moments[i].Set(typed); err != nil {
				return since, until, fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return moments[0].Time, moments[1].Time, nil
}

func filterOf(form url.Values) (filter journal.Filter, err error) {
	filter.Agent, filter.Server, filter.Saga = field(form, "agent"), field(form, "server"), field(form, "saga")
	filter.Class, filter.Status = classify.Class(field(form, "class")), saga.Status(field(form, "status"))
	filter.Words = strings.Fields(form.Get("q"))
	if path := field(form, "path"); path != "" {
		filter.Paths = journal.SpellingsOf(path)
	}
	if before := field(form, "before"); before != "" {
		if filter.OlderThan, err = stepID(before); err != nil {
			return filter, err
		}
	}
	filter.Since, filter.Until, err = period(form)
	return filter, err
}

func stepID(typed string) (int64, error) {
	id, err := strconv.ParseInt(typed, 10, 64)
	if err != nil || id < 1 {
		return 0, fmt.Errorf("%q is not the number of a step", plain.Clip(typed, 40))
	}
	return id, nil
}

// addressWith returns an address with the fields of a form, and others that replace them. An empty one is left out.
func addressWith(path string, form, changes url.Values) string {
	fields := maps.Clone(form)
	maps.Copy(fields, changes)
	maps.DeleteFunc(fields, func(name string, _ []string) bool { return fields.Get(name) == "" })
	return path + "?" + fields.Encode()
}

// viewFor returns the steps that a form is about.
func (s *Site) viewFor(ctx context.Context, form url.Values) (journal.View, error) {
	if s.Folder == "" || form.Get("all") != "" {
		return journal.View{}, nil
	}
	return journal.New(s.Home).ViewFrom(ctx, s.Folder)
}

// newest returns at most limit of the steps that a request's form chooses.
func (s *Site) newest(r *http.Request, limit int) (steps []store.Step, err error) {
	filter, err := filterOf(r.Form)
	if err != nil {
		return nil, err
	}
	if filter.View, err = s.viewFor(r.Context(), r.Form); err != nil {
		return nil, err
	}
	for step, err := range journal.New(s.Home).Timeline(r.Context(), filter) {
		if err != nil || len(steps) == limit {
			return steps, err
		}
		steps = append(steps, step)
	}
	return steps, nil
}

func (s *Site) timeline(w http.ResponseWriter, r *http.Request) error {
	if err := journal.New(s.Home).Recover(r.Context()); err != nil {
		return err
	}
	steps, err := s.newest(r, stepsPerPage+1)
	view := timelineView{Form: r.Form, Classes: classes, Statuses: statuses, IsFiltered: len(r.Form) > 0, Fault: err}
	view.Here = project.Abbreviated(s.Folder)
	view.Chart = addressWith("/chart", r.Form, url.Values{"before": nil})
	if len(steps) > stepsPerPage {
		steps = steps[:stepsPerPage]
		view.Older = addressWith("/timeline", r.Form, url.Values{"before": {fmt.Sprint(steps[stepsPerPage-1].ID)}})
	}
	for i, step := range steps {
		if i == 0 || step.Saga != steps[i-1].Saga || step.Project != steps[i-1].Project {
			found, err := s.Home.Store.Saga(r.Context(), step.Saga)
			if err != nil {
				return err
			}
			view.Runs = append(view.Runs, run{Saga: found})
		}
		last := &view.Runs[len(view.Runs)-1]
		last.Steps = append(last.Steps, s.viewOf(step))
	}
	return render(w, "timeline", view)
}

type detailView struct {
	stepView
	undo.Description
	ArgumentLines []approval.Line
}

func (s *Site) step(w http.ResponseWriter, r *http.Request) error {
	id, err := stepID(r.PathValue("id"))
	if err != nil {
		return err
	}
	step, err := s.Home.Store.Step(r.Context(), id)
	if err != nil {
		return fmt.Errorf("step #%d: %w", id, err)
	}
	targets := s.Targets()
	defer targets.Close()
	card := approval.Card{Arguments: jsontext.Value(journal.WithSizes(step.Arguments))}
	view := detailView{s.viewOf(step), undo.Describe(r.Context(), s.Home.Store, targets, step), card.ArgumentLines(approval.Limits{})}
	if r.Form.Has("inline") {
		return render(w, "detail", view)
	}
	return render(w, "step", view)
}
