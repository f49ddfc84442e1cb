package report

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/store"
)

// withStore adds the writes that the local log does not have. It also brings local
// rows up to date, since people at other machines may have decided or undone them.
func withStore(ctx context.Context, h *home.Home, filter Filter, local []*Row) ([]*Row, error) {
	steps, stepsErr := stepsInStore(ctx, h, filter, local)
	denials, denialsErr := denialsInStore(ctx, h, local)
	return slices.Concat(local, steps, denials), errors.Join(stepsErr, denialsErr, updateRequests(ctx, h, local))
}

func stepsInStore(ctx context.Context, h *home.Home, filter Filter, local []*Row) (rows []*Row, err error) {
	byStep, byCall := map[stepName]*Row{}, map[string]*Row{}
	for _, row := range local {
		for id := range row.statuses {
			byStep[stepName{row.Saga, id}] = row
		}
	}
	for step, err := range journal.New(h).Timeline(ctx, journal.Filter{StepFilter: store.StepFilter{Since: filter.Since}}) {
		if err != nil {
			return nil, err
		}
		row := cmp.Or(byStep[stepName{step.Saga, step.ID}], byCall[step.Call])
		if row == nil {
			row = rowOfStep(step)
			byCall[step.Call] = row
			rows = append(rows, row)
		}
		if status := statusOf(journal.EntryOf(step)); row.statuses[step.ID] != status {
			row.setStatus(step.ID, status)
			row.Vouched = false
		}
	}
	return rows, nil
}

func rowOfStep(step store.Step) *Row {
	consent := step.Consent
	return &Row{
		Time: step.Started.UTC(), Server: step.Server, Tool: step.Tool, Env: step.Env, Agent: step.Agent, Class: string(step.Class),
		Subject: journal.TouchedFrom(step, step.Project), Project: step.Project, origin: step.Origin,
		Decision: consent.Decision, By: decider(consent.By, consent.Rule, consent.Via), Via: consent.Via,
		Saga: step.Saga, Request: step.Request, Machine: step.Machine, Arguments: jsontext.Value(step.Arguments),
	}
}

func denialsInStore(ctx context.Context, h *home.Home, local []*Row) (rows []*Row, err error) {
	isLocal := map[string]bool{}
	for _, row := range local {
		isLocal[row.Request] = true
	}
	denied, err := h.Store.DeniedRequests(ctx)
	for _, r := range denied {
		if !isLocal[r.ID] {
			rows = append(rows, rowOfDenial(r))
		}
	}
	return rows, err
}

func rowOfDenial(r store.Request) *Row {
	card := approval.CardOf(r)
	row := &Row{
		Time: r.Created.UTC(), Server: card.Server, Tool: card.Tool, Env: card.Env, Agent: card.Agent, Class: string(card.Class),
		Project: card.Project, Production: card.Production, Arguments: auditlog.Summary(string(card.Arguments)),
		Status: NotRun, Request: r.ID, Votes: r.Votes,
	}
	row.showRequest(r.State)
	return row
}

// updateRequests adds the votes and the ends of requests that only another machine's log has.
func updateRequests(ctx context.Context, h *home.Home, local []*Row) error {
	for _, row := range local {
		if row.Request == "" || row.Status != NotRun || row.Step != 0 {
			continue
		}
		r, err := h.Store.Request(ctx, row.Request)
		if errors.Is(err, store.ErrNotFound) { // it has been pruned
			continue
		}
		if err != nil {
			return err
		}
		isOpenHere := row.Decision == string(store.Pending) || row.Decision == string(store.Approved)
		isSame := string(r.State) == row.Decision
		if isOpenHere && !isSame || isSame && len(r.Votes) != len(row.Votes) {
			row.Vouched = row.Vouched && r.State == store.Denied && isSame // the local record of a denial names who gave it
			row.Votes = r.Votes
			row.needed = r.Needed
			row.closeRequest(r.State, r.Outcome)
		}
	}
	return nil
}
