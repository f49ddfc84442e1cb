package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/wire"
	"github.com/chronoguard/chronoguard/saga"
)

// A Step is a saga's step, with what is needed to find its server again.
type Step struct {
	saga.Step
	Saga          string
	Guard         string // the lease of the guard that ran it
	Machine       string
	Launch        string // names the record, on that machine, of how its server was started
	ServerKey     string
	Class         classify.Class
	Arguments     string // redacted and shortened; the plan has the exact ones
	Reversibility compensate.Reversibility
	Request       string
	Started       time.Time
	Job           Job
}

// A Job is a request to a step's guard that it undo the step.
type Job string

// The states of a job.
const (
	NoJob     Job = ""
	JobAsked  Job = "asked"
	JobForced Job = "forced" // asked, with --force
	JobTaken  Job = "taken"
)

const stepColumns = `SELECT seq, saga, guard, machine, launch, server_key, server, tool, class, arguments, reversibility,
	request, started, status, detail, partial, progress, job FROM steps `

func readStep(row scan) (s Step, err error) {
	var progress string
	if err := row(&s.ID, &s.Saga, &s.Guard, &s.Machine, &s.Launch, &s.ServerKey, &s.Server, &s.Tool, &s.Class, &s.Arguments,
		&s.Reversibility, &s.Request, instant{&s.Started}, &s.Status, &s.Detail, &s.Partial, &progress, &s.Job); err != nil {
		return s, err
	}
	s.Subject = subjectOf(s.Arguments)
	err = wire.Decode(progress, &s.Progress)
	return s, err
}

func subjectOf(arguments string) string {
	for _, key := range []string{"path", "source", "key", "id", "name", "*"} {
		if value := gjson.Get(arguments, key); value.Type == gjson.String || value.Type == gjson.Number {
			return value.Raw
		}
	}
	return ""
}

const nextPlace = `(SELECT coalesce(max(place), 0) + 1 FROM steps WHERE saga = $1)`

// BeginStep journals the intent to make a write, in the scope's open saga, and
// fills in step.ID and step.Saga. made is when the agent made the call.
func (s *Store) BeginStep(ctx context.Context, scope Scope, made time.Time, step *Step) error {
	step.Status, step.Reversibility = saga.Running, step.Plan.Reversibility()
	return s.transact(ctx, sagaKey, func(q session) (err error) {
		if step.Saga, err = q.currentSaga(scope, made); err != nil {
			return err
		}
		err = q.row(`INSERT INTO steps (saga, place, guard, machine, launch, server_key, server, tool, class, arguments, reversibility, request, started, status)
			VALUES ($1, `+nextPlace+`, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, 'running') RETURNING seq`,
			step.Saga, step.Guard, step.Machine, step.Launch, step.ServerKey, step.Server, step.Tool, step.Class, step.Arguments,
			step.Reversibility, step.Request, now())(&step.ID)
		if err != nil {
			return err
		}
		return q.exec(`INSERT INTO plans VALUES ($1, $2)`, step.ID, wire.Encode(step.Plan))
	})
}

// FinishStep journals how a write went, with its plan as it now stands.
func (s *Store) FinishStep(ctx context.Context, step Step) error {
	return s.transact(ctx, fmt.Sprint("step ", step.ID), func(q session) error {
		if err := q.saveStep(step.Step); err != nil || step.Reversibility != compensate.Compensable {
			return err
		}
		return q.exec(`UPDATE plans SET plan = $2 WHERE step = $1`, step.ID, wire.Encode(step.Plan))
	})
}

// MoveLast makes a step the last of its saga, for it has ended after later ones began.
func (s *Store) MoveLast(ctx context.Context, step Step) error {
	_, err := s.change(ctx, sagaKey, "", `UPDATE steps SET place = `+nextPlace+` WHERE seq = $2`, step.Saga, step.ID)
	return err
}

// Save makes the store a [saga.Journal].
func (s *Store) Save(ctx context.Context, step saga.Step) error {
	return s.transact(ctx, fmt.Sprint("step ", step.ID), func(q session) error { return q.saveStep(step) })
}

func (q session) saveStep(step saga.Step) error {
	return q.exec(`UPDATE steps SET status = $2, detail = $3, partial = $4, progress = $5 WHERE seq = $1`,
		step.ID, step.Status, step.Detail, step.Partial, wire.Encode(step.Progress))
}

// Steps returns the steps of a saga in order, without their plans.
func (s *Store) Steps(ctx context.Context, id string) ([]Step, error) {
	steps, err := list(s.direct(ctx), readStep, stepColumns+`WHERE saga = $1 ORDER BY place`, id)
	for i := range steps {
		steps[i].Number = i + 1
	}
	return steps, err
}

// Step returns one step without its plan or its number.
func (s *Store) Step(ctx context.Context, id int64) (Step, error) {
	return first(list(s.direct(ctx), readStep, stepColumns+`WHERE seq = $1`, id))
}

// ErrPruned means that a step's plan has been dropped.
var ErrPruned = errors.New("its before-image has been pruned")

// Plan returns a step's plan.
func (s *Store) Plan(ctx context.Context, step int64) (*compensate.Plan, error) {
	stored, err := text(s.direct(ctx).row(`SELECT plan FROM plans WHERE step = $1`, step))
	if errors.Is(err, ErrNotFound) {
		return nil, ErrPruned
	} else if err != nil {
		return nil, err
	}
	var plan compensate.Plan
	return &plan, plan.UnmarshalJSON([]byte(stored))
}

// PastReturn reports whether a scope's open saga has a step that cannot be undone.
func (s *Store) PastReturn(ctx context.Context, scope string) (past bool, err error) {
	err = s.direct(ctx).row(`SELECT EXISTS (SELECT 1 FROM steps WHERE reversibility = 'irreversible' AND status <> 'failed'
		AND saga IN (SELECT id FROM sagas WHERE scope = $1 AND state = 'open'))`, scope)(&past)
	return past, err
}

// Overlaid reports whether a later step of the saga, on the same server, still waits to be undone.
func (s *Store) Overlaid(ctx context.Context, step Step) (overlaid bool, err error) {
	err = s.direct(ctx).row(`SELECT EXISTS (SELECT 1 FROM steps WHERE saga = $1 AND place > (SELECT place FROM steps WHERE seq = $2)
		AND server_key = $3 AND reversibility = 'compensable' AND status IN ('conflict', 'compensation_failed'))`, step.Saga, step.ID, step.ServerKey)(&overlaid)
	return overlaid, err
}

// MoveJob changes a step's job from one state to another, and reports whether it was in the first.
func (s *Store) MoveJob(ctx context.Context, step int64, from, to Job) (bool, error) {
	return s.change(ctx, fmt.Sprint("step ", step), Sagas, `UPDATE steps SET job = $3 WHERE seq = $1 AND job = $2`, step, from, to)
}

// Jobs returns the steps that a guard has been asked to undo.
func (s *Store) Jobs(ctx context.Context, guard string) ([]Step, error) {
	return list(s.direct(ctx), readStep, stepColumns+`WHERE job <> '' AND job <> 'taken' AND guard = $1`, guard)
}
