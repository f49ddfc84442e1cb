package undo

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

var (
	errGone   = errors.New("its guard has gone")
	errSilent = errors.New("its guard does not respond")
	// errUnfinished means that the guard has taken the job, and may still be at work on it.
	errUnfinished = errors.New("its guard has begun, and does not respond")
)

// checkAliveEvery is how often a process checks that the guard which it waits for still lives.
const checkAliveEvery = 500 * time.Millisecond

// A dispatcher has jobs done by whichever process can reach their targets.
type dispatcher struct {
	home    *home.Home
	targets *target.Pool
	lease   string
	silent  map[string]bool // the guards that have not responded
}

func newDispatcher(h *home.Home, targets *target.Pool, lease string) *dispatcher {
	return &dispatcher{home: h, targets: targets, lease: lease, silent: map[string]bool{}}
}

// run has a job done for a step. If that cannot be, the answer says why.
func (d *dispatcher) run(ctx context.Context, step store.Step, job Job) Answer {
	job.Step = step.ID
	answer, err := d.askGuard(ctx, step, job)
	if errors.Is(err, errGone) {
		answer, err = d.runHere(ctx, step, job)
	}
	if err != nil {
		return Answer{Error: err.Error()}
	}
	return answer
}

func (d *dispatcher) runHere(ctx context.Context, step store.Step, job Job) (Answer, error) {
	if step.Machine != d.home.Machine() {
		return Answer{}, errors.New("its guard has gone, and it ran on another machine")
	}
	reopened, err := d.targets.Open(step.Target, step.Address)
	if err != nil {
		return Answer{}, err
	}
	return job.Run(ctx, d.home, reopened, d.lease), nil
}

// askGuard gives a job to a step's own guard. It returns errGone if there is none.
func (d *dispatcher) askGuard(ctx context.Context, step store.Step, job Job) (Answer, error) {
	if d.silent[step.Guard] {
		return Answer{}, errSilent
	}
	if !d.home.Store.Alive(ctx, step.Guard) {
		return Answer{}, errGone
	}
	job.Step = step.ID
	answer, err := ask(ctx, d.home.Store, step.Guard, job)
	slog.Debug("a guard was given a job", "step", step.ID, "action", job.Action, "error", err)
	d.silent[step.Guard] = err != nil && !errors.Is(err, errGone)
	return answer, err
}

// ask gives a guard a job, and waits for the answer.
func ask(ctx context.Context, db *store.Store, guard string, job Job) (answer Answer, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, finishTimeout, errSilent)
	defer cancel()
	changed := db.Watch(ctx, store.Sagas)
	id, err := db.AddJob(ctx, guard, rawjson.Encode(job))
	if err != nil {
		return answer, err
	}
	claimBy := time.Now().Add(ClaimTimeout)
	for {
		current, err := db.Job(context.WithoutCancel(ctx), id)
		if err != nil {
			return answer, err
		}
		var why error
		switch {
		case current.State == store.JobAnswered:
			why = rawjson.Decode(current.Answer, &answer)
		case ctx.Err() != nil && current.State == store.JobTaken:
			why = errUnfinished
		case ctx.Err() != nil:
			why = context.Cause(ctx)
		case !db.Alive(ctx, guard):
			why = errGone
		case current.State == store.JobAsked && time.Now().After(claimBy):
			why = errSilent
		}
		if why != nil || current.State == store.JobAnswered {
			if removed, err := db.RemoveJob(ctx, id, current.State); removed || err != nil {
				return answer, why
			}
			continue // the guard has just moved it on
		}
		select {
		case <-changed:
		case <-time.After(checkAliveEvery):
		case <-ctx.Done():
		}
	}
}
