package store

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/saga"
)

// This file is how one process has a running guard do something with its steps.

// A Job is a request to a step's guard that it undo the step. A guard of format 1
// takes any that it does not know for a plain undo.
type Job string

// The states of a job, besides those that JobFor gives.
const (
	NoJob    Job = ""
	JobTaken Job = "taken"
)

const pickedPrefix = " picked="

// JobFor returns the job that asks for an undo with these options.
func JobFor(options saga.Options) Job {
	job := Job("asked")
	if options.Force {
		job = "forced"
	}
	if options.Unattended {
		job += " unattended"
	}
	if options.Merge {
		job += " merging"
	}
	if options.Picked != "" {
		job += Job(pickedPrefix + url.QueryEscape(string(options.Picked)))
	}
	return job
}

// Options is the reverse of JobFor.
func (j Job) Options() saga.Options {
	words := strings.Fields(string(j))
	_, escaped, _ := strings.Cut(string(j), pickedPrefix)
	picked, _ := url.QueryUnescape(escaped) // JobFor has escaped it
	return saga.Options{
		Picked: saga.Names(picked),
		Force:  slices.Contains(words, "forced"), Merge: slices.Contains(words, "merging"), Unattended: slices.Contains(words, "unattended"),
	}
}

// MoveJob changes a step's job from one state to another, and reports whether it was in the first.
func (s *Store) MoveJob(ctx context.Context, step int64, from, to Job) (bool, error) {
	return s.change(ctx, on(fmt.Sprint("step ", step)), Sagas, `UPDATE steps SET job = $3 WHERE seq = $1 AND job = $2`, step, from, to)
}

// Jobs returns the steps that a guard has been asked to undo.
func (s *Store) Jobs(ctx context.Context, guard string) ([]Step, error) {
	return list(s.direct(ctx), readStep, stepColumns+`WHERE job <> '' AND job <> 'taken' AND guard = $1`, guard)
}

// An Errand is any other request to a guard, with its answer. Both are JSON. It
// is kept apart from jobs so that a guard of format 1 cannot take it for an undo.
type Errand struct {
	ID              int64
	State           ErrandState
	Request, Answer string
}

// An ErrandState is how far an errand has come.
type ErrandState string

// The states of an errand.
const (
	ErrandAsked    ErrandState = "asked"
	ErrandTaken    ErrandState = "taken"
	ErrandAnswered ErrandState = "answered"
)

const (
	errandColumns = `SELECT seq, state, request, answer FROM errands `
	errandKey     = "errands"
)

func readErrand(row scan) (e Errand, err error) {
	err = row(&e.ID, &e.State, &e.Request, &e.Answer)
	return e, err
}

// AddErrand asks a guard for something, and returns the errand's id.
func (s *Store) AddErrand(ctx context.Context, guard, request string) (id int64, err error) {
	err = s.transact(ctx, on(errandKey), func(q session) error {
		return q.row(`INSERT INTO errands (guard, request, state) VALUES ($1, $2, 'asked') RETURNING seq`, guard, request)(&id)
	})
	if err == nil {
		s.signal(ctx, Sagas)
	}
	return id, err
}

// Errand returns the errand with this id.
func (s *Store) Errand(ctx context.Context, id int64) (Errand, error) {
	return first(list(s.direct(ctx), readErrand, errandColumns+`WHERE seq = $1`, id))
}

// Errands returns those that a guard has been asked and has not taken.
func (s *Store) Errands(ctx context.Context, guard string) ([]Errand, error) {
	return list(s.direct(ctx), readErrand, errandColumns+`WHERE guard = $1 AND state = 'asked' ORDER BY seq`, guard)
}

// TakeErrand reports whether an errand was still asked for.
func (s *Store) TakeErrand(ctx context.Context, id int64) (bool, error) {
	return s.change(ctx, on(errandKey), "", `UPDATE errands SET state = 'taken' WHERE seq = $1 AND state = 'asked'`, id)
}

// AnswerErrand gives an errand its answer.
func (s *Store) AnswerErrand(ctx context.Context, id int64, answer string) error {
	_, err := s.change(ctx, on(errandKey), Sagas, `UPDATE errands SET state = 'answered', answer = $2 WHERE seq = $1`, id, answer)
	return err
}

// RemoveErrand removes an errand if it is in a given state, and reports whether it was.
func (s *Store) RemoveErrand(ctx context.Context, id int64, state ErrandState) (bool, error) {
	return s.change(ctx, on(errandKey), "", `DELETE FROM errands WHERE seq = $1 AND state = $2`, id, state)
}
