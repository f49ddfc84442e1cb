package web

import (
	"context"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/text/redact"
	"github.com/chronoguard/chronoguard/internal/undo"
	"github.com/chronoguard/chronoguard/saga"
)

// diffsSearched is how many steps' diffs one search reads, newest first. Each has to be made anew from its copies.
const diffsSearched = 1000

// A search is one request's pass over the steps.
type search struct {
	site    *Site
	filter  journal.Filter
	targets *target.Pool
	titles  map[string]string // by saga
	// diffsAsked counts the steps in which nothing but the diff could still match.
	diffsAsked int
}

// newSearch reads a request's filters.
func (s *Site) newSearch(r *http.Request, targets *target.Pool) (*search, error) {
	ctx := r.Context()
	filter, err := filterOf(r.Form)
	if err != nil {
		return nil, err
	}
	found := &search{site: s, filter: filter, targets: targets, titles: map[string]string{}}
	found.filter.MoreTexts = []func(store.Step) string{
		func(step store.Step) string { return found.titleOf(ctx, step) },
		func(step store.Step) string { return found.diffOf(ctx, step) },
	}
	found.filter.View, err = s.viewFor(ctx, r.Form)
	return found, err
}

func filterOf(form url.Values) (filter journal.Filter, err error) {
	filter.Agent, filter.Server, filter.Saga = field(form, "agent"), field(form, "server"), field(form, "saga")
	filter.Class, filter.Status = classify.Class(field(form, "class")), saga.Status(field(form, "status"))
	filter.Words = strings.Fields(form.Get("q"))
	if path := field(form, "path"); path != "" {
		filter.Paths = journal.SpellingsOf(path)
		if filepath.IsLocal(path) {
			filter.PathInProject = path
		}
	}
	if before := field(form, "before"); before != "" {
		if filter.OlderThan, err = stepID(before); err != nil {
			return filter, err
		}
	}
	filter.Since, filter.Until, err = period(form)
	return filter, err
}

func (s *search) titleOf(ctx context.Context, step store.Step) string {
	title, isKnown := s.titles[step.Saga]
	if !isKnown {
		found, _ := s.site.Home.Store.Saga(ctx, step.Saga) // reading the next steps reports a fault
		title = redact.Text(found.Title)
		s.titles[step.Saga] = title
	}
	return title
}

func (s *search) diffOf(ctx context.Context, step store.Step) string {
	s.diffsAsked++
	if s.isCut() {
		return ""
	}
	return undo.Describe(ctx, s.site.Home.Store, s.targets, step).Diff
}

// isCut reports whether some diffs have not been searched.
func (s *search) isCut() bool { return s.diffsAsked > diffsSearched }

// newest returns at most limit of the calls that have a matching step, each with those steps, oldest step first.
func (s *search) newest(ctx context.Context, limit int) (calls [][]store.Step, err error) {
	for step, err := range journal.New(s.site.Home).Timeline(ctx, s.filter) {
		last := len(calls) - 1
		switch {
		case err != nil:
			return nil, err
		case last >= 0 && calls[last][0].Call == step.Call:
			calls[last] = slices.Insert(calls[last], 0, step)
		case len(calls) == limit:
			return calls, nil
		default:
			calls = append(calls, []store.Step{step})
		}
	}
	return calls, nil
}
