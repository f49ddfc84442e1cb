package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
	"github.com/chronoguard/chronoguard/saga"
)

// A Step is one write, with what is needed to find its target again. While its
// status is running, it is the write's ticket.
type Step struct {
	saga.Step
	Saga string
	// Call is the id of its call in the audit log. A call has a step on each target that it changes.
	Call string

	// Guard is the lease of the guard that ran it. A step that no process stays
	// with has none, and is given up if it is still running at its Deadline.
	Guard    string
	Deadline time.Time

	Machine   string
	Target    target.Kind
	Address   string // where that machine finds the target
	ServerKey string

	Class         classify.Class
	Arguments     string // redacted and shortened; the plan has the exact ones
	Reversibility compensate.Reversibility
	Resources     target.Resources
	Pruned        bool // its plan has been dropped

	// Project is where its client or its guard worked.
	Project string
	// Origin is the project in which its agent began, if the step has followed that into another. Otherwise it is "".
	Origin     string
	Agent, Env string
	Request    string
	Consent    Consent
	Redoes     int64 // the undone step that this one makes again, or 0

	Started time.Time // when its before-image was taken
	Ended   time.Time // zero unless its end was seen

	// revision is that of the row when this copy was read or last saved.
	revision int64
}

// A Consent says who let a step through.
type Consent struct {
	Decision string `json:"decision,omitempty"`
	By       string `json:"by,omitempty"`
	Via      string `json:"via,omitempty"`
	Rule     string `json:"rule,omitempty"`
}

func encodeResources(r target.Resources) string {
	if !r.Known {
		return ""
	}
	return rawjson.Encode(r.Names)
}

// RestoreKey is the ServerKey of the steps by which a person has put files back.
const RestoreKey = "chronoguard"

// IsRestore reports whether a step is one of those.
func (s Step) IsRestore() bool { return s.ServerKey == RestoreKey }

const stepColumns = `SELECT seq, saga, call_id, guard, deadline, machine, target, launch, server_key, server, tool, class, arguments,
	reversibility, request, started, ended, resources, status, detail, partial, progress, revision,
	project, origin, agent, env, consent, redoes, NOT EXISTS (SELECT 1 FROM plans WHERE step = seq) FROM steps `

func readStep(row scan) (s Step, err error) {
	var resources, progress, consent string
	err = row(&s.ID, &s.Saga, &s.Call, &s.Guard, instant{&s.Deadline}, &s.Machine, &s.Target, &s.Address, &s.ServerKey,
		&s.Server, &s.Tool, &s.Class, &s.Arguments, &s.Reversibility, &s.Request, instant{&s.Started}, instant{&s.Ended},
		&resources, &s.Status, &s.Detail, &s.Partial, &progress, &s.revision, &s.Project, &s.Origin, &s.Agent, &s.Env, &consent, &s.Redoes, &s.Pruned)
	if err != nil {
		return s, err
	}
	s.Subject = subjectOf(s.Arguments)
	err = errors.Join(rawjson.Decode(progress, &s.Progress), rawjson.Decode(consent, &s.Consent))
	if resources != "" {
		s.Resources.Known = true
		err = errors.Join(err, rawjson.Decode(resources, &s.Resources.Names))
	}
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

// The steps of one call may share a place.
const nextPlace = `(SELECT coalesce(max(place), 0) + 1 FROM steps WHERE saga = $1)`

// Planned is a step that is about to begin, with its plan as its target has encoded it.
type Planned struct {
	Step *Step
	Plan string
	// IsTentative is set if it may be dropped again when the call has ended.
	IsTentative bool
}

// BeginSteps journals the intent to make one call, in the scope's open saga, and
// fills in each step's ID and Saga. made is when the agent made the call. If the
// scope's last saga had fallen idle, that is committed, and its id returned.
// The call may be made only after [Store.Sync].
func (s *Store) BeginSteps(ctx context.Context, scope Scope, made time.Time, all ...Planned) (committed string, err error) {
	plans := make([]storedPlan, len(all))
	for i, planned := range all {
		plans[i] = prepareToStore(planned.Plan)
	}
	err = s.commit(ctx, sagasOf(scope.Name), func(q session) (err error) {
		var current string
		if current, committed, err = q.currentSaga(scope, made); err != nil {
			return err
		}
		for i, planned := range all {
			planned.Step.Saga = current
			planned.Step.Status = saga.Running
			if err := q.addStep(planned.Step, plans[i]); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	return committed, nil
}

func (q session) addStep(step *Step, plan storedPlan) error {
	err := q.row(`INSERT INTO steps (saga, place, call_id, guard, deadline, machine, target, launch, server_key,
			server, tool, class, arguments, reversibility, request, started, resources, agent, env, consent, redoes, format, project, origin, status)
		VALUES ($1, `+nextPlace+`, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22, $23, 'running')
		RETURNING seq`,
		step.Saga, step.Call, step.Guard, micros(step.Deadline), step.Machine, step.Target, step.Address, step.ServerKey,
		step.Server, step.Tool, step.Class, step.Arguments, step.Reversibility, step.Request, micros(step.Started),
		encodeResources(step.Resources), step.Agent, step.Env, rawjson.Encode(step.Consent), step.Redoes, len(migrations), step.Project, step.Origin)(&step.ID)
	if err != nil {
		return err
	}
	if err := q.addPieces(plan); err != nil {
		return err
	}
	return q.exec(`INSERT INTO plans VALUES ($1, $2)`, step.ID, plan.row)
}

// PartID returns the name under which one of a call's targets keeps its before-image. They count from 0.
func PartID(call string, part int) string {
	if part == 0 {
		return call
	}
	return fmt.Sprint(call, ".", part)
}

func callOfPart(id string) string {
	call, _, _ := strings.Cut(id, ".")
	return call
}

// ErrStale means that another has changed a step since it was read.
var ErrStale = errors.New("the step has been changed elsewhere meanwhile")

// SaveStep stores a step's status and what goes with it, unless the row has
// changed since the step was read, in which case it returns ErrStale.
func (s *Store) SaveStep(ctx context.Context, step *Step) error {
	if err := s.saveStep(ctx, step, func(session) error { return nil }); err != nil {
		return err
	}
	return s.Sync()
}

// FinishStep is SaveStep for a write that has just ended. It also stores
// the plan as it now stands, unless that is "". It does not wait for the disk:
// after a power cut the step would still be running, and then counts as unknown.
func (s *Store) FinishStep(ctx context.Context, step *Step, plan string) error {
	if plan == "" {
		return s.saveStep(ctx, step, func(session) error { return nil })
	}
	stored := prepareToStore(plan)
	return s.saveStep(ctx, step, func(q session) error {
		if err := q.addPieces(stored); err != nil {
			return err
		}
		return q.exec(`UPDATE plans SET plan = $2 WHERE step = $1`, step.ID, stored.row)
	})
}

func (s *Store) saveStep(ctx context.Context, step *Step, also func(session) error) error {
	err := s.commit(ctx, lock{whole: allSagas.whole, part: fmt.Sprint("step ", step.ID)}, func(q session) error {
		saved, err := q.count(`UPDATE steps SET revision = revision + 1, status = $3, detail = $4, partial = $5, progress = $6,
				ended = $7, resources = $8, reversibility = $9
			WHERE seq = $1 AND revision = $2`, step.ID, step.revision,
			step.Status, step.Detail, step.Partial, rawjson.Encode(step.Progress), micros(step.Ended), encodeResources(step.Resources), step.Reversibility)
		switch {
		case err != nil:
			return err
		case saved == 0:
			return ErrStale
		}
		return also(q)
	})
	if err == nil {
		step.revision++
	}
	return err
}

// DropStep removes a step that is still as it was read, with its plan.
func (s *Store) DropStep(ctx context.Context, step Step) error {
	return s.transact(ctx, lock{whole: allSagas.whole, part: fmt.Sprint("step ", step.ID)}, func(q session) error {
		dropped, err := q.count(`DELETE FROM steps WHERE seq = $1 AND revision = $2`, step.ID, step.revision)
		if err != nil || dropped == 0 {
			return cmp.Or(err, ErrStale)
		}
		return q.exec(`DELETE FROM plans WHERE step = $1`, step.ID)
	})
}

// ReplaceConsent gives the steps of a call another consent, if they still have the one that the caller has read. It reports whether they had.
func (s *Store) ReplaceConsent(ctx context.Context, call string, old, next Consent) (bool, error) {
	return s.change(ctx, on(call), "", `UPDATE steps SET consent = $3 WHERE call_id = $1 AND consent = $2`, call, rawjson.Encode(old), rawjson.Encode(next))
}

// RunningSteps returns the steps whose calls have not ended, of all sagas.
func (s *Store) RunningSteps(ctx context.Context) ([]Step, error) {
	return list(s.direct(ctx), readStep, stepColumns+`WHERE status = 'running'`)
}

// MoveLast makes the steps of a call the last of their saga, for it has ended after later ones began.
func (s *Store) MoveLast(ctx context.Context, step Step) error {
	_, err := s.changeSaga(ctx, "", `UPDATE steps SET place = `+nextPlace+`
		WHERE saga = $1 AND call_id = $2 AND EXISTS (SELECT 1 FROM steps later WHERE later.saga = $1 AND later.call_id <> $2 AND later.place > steps.place)`,
		step.Saga, step.Call)
	return err
}

// Steps returns the steps of a saga in order, without their plans. Those of one call have the same number.
func (s *Store) Steps(ctx context.Context, id string) ([]Step, error) {
	steps, err := list(s.direct(ctx), readStep, stepColumns+`WHERE saga = $1 ORDER BY place, seq`, id)
	number := 0
	for i := range steps {
		if i == 0 || steps[i].Call != steps[i-1].Call {
			number++
		}
		steps[i].Number = number
	}
	return steps, err
}

// StepsOfCall returns the step with an id and the others of its call, without their plans or numbers.
func (s *Store) StepsOfCall(ctx context.Context, id int64) ([]Step, error) {
	steps, err := list(s.direct(ctx), readStep, stepColumns+`WHERE call_id = (SELECT call_id FROM steps WHERE seq = $1) ORDER BY seq`, id)
	if err == nil && steps == nil {
		return nil, ErrNotFound
	}
	return steps, err
}

// Step returns one step without its plan or its number.
func (s *Store) Step(ctx context.Context, id int64) (Step, error) {
	return first(list(s.direct(ctx), readStep, stepColumns+`WHERE seq = $1`, id))
}

// HasIrreversibleStep reports whether a scope's open saga has a step that cannot be undone.
func (s *Store) HasIrreversibleStep(ctx context.Context, scope string) (has bool, err error) {
	err = s.direct(ctx).row(`SELECT EXISTS (SELECT 1 FROM steps WHERE reversibility = 'irreversible' AND status <> 'failed'
		AND saga IN (SELECT id FROM sagas WHERE scope = $1 AND state = 'open'))`, scope)(&has)
	return has, err
}

// StepsSince returns the steps of other calls, of any saga on the same machine, that had not
// ended when step began, and whose effect is or may be still there. The newest is first.
func (s *Store) StepsSince(ctx context.Context, step Step) ([]Step, error) {
	return list(s.direct(ctx), readStep, stepColumns+`WHERE seq IN (
			SELECT seq FROM steps WHERE seq > $1
			UNION SELECT seq FROM steps WHERE ended > 0 AND ended > $2
			UNION SELECT seq FROM steps WHERE status = 'running')
		AND call_id <> $4 AND machine = $3 AND status <> 'compensated' AND (status <> 'failed' OR partial) AND resources <> '[]'
		ORDER BY seq DESC`, step.ID, micros(step.Started), step.Machine, step.Call)
}

// IsSince reports whether [Store.StepsSince] lists a step for another, given that it does for one that began earlier.
func (s Step) IsSince(other Step) bool {
	return s.Call != other.Call && s.Machine == other.Machine && (s.ID > other.ID || s.Ended.After(other.Started) || s.Status == saga.Running)
}

// Time returns when the step had its effect, as far as that is known.
func (s Step) Time() time.Time {
	if s.Ended.IsZero() {
		return s.Started
	}
	return s.Ended
}

// OpenTickets returns the steps that no process stays with and that have had no word
// of their end, among those whose call's id starts with prefix. Those that are running come last.
func (s *Store) OpenTickets(ctx context.Context, prefix string) ([]Step, error) {
	steps, err := list(s.direct(ctx), readStep, stepColumns+`WHERE call_id > $1 AND call_id < $2 AND guard = ''
		AND (ended = 0 OR status = 'unknown') ORDER BY status = 'running', seq`, prefix, prefix+"zzzzzzzzzzzz")
	return slices.DeleteFunc(steps, func(step Step) bool { return !strings.HasPrefix(step.Call, prefix) }), err
}
