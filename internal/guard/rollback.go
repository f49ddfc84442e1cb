package guard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/policy"
	"github.com/chronoguard/chronoguard/internal/rollback"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/upstream"
	"github.com/chronoguard/chronoguard/internal/wire"
	"github.com/chronoguard/chronoguard/saga"
)

// reportBytes leaves room in a notice for the first and last line of a report.
const reportBytes = 900

// rollBackIfFailed rolls back the saga of a write that failed, and returns what
// to tell the agent.
func (s *Session) rollBackIfFailed(c *call, reply upstream.Reply) string {
	if !s.Saga || s.OnFailure == Keep || !s.setsOffRollback(c, reply) {
		return ""
	}
	target := store.Saga{ID: c.step.Saga, Paused: s.AfterRollback == Pause}
	cause := c.name + " failed"
	if c.step.Status == saga.Unknown {
		cause = c.name + " was never answered"
	}
	steps, err := s.Home.Store.Steps(s.ctx, target.ID)
	if err == nil && !slices.ContainsFunc(steps, func(step store.Step) bool { return step.Left() }) {
		return ""
	}
	if s.OnFailure == Ask {
		c.turn.leave()
		return s.askToRollBack(c, target, cause, steps)
	}
	// The writes behind this one are barred before they get their turn.
	_ = s.Home.Store.BeginRollback(s.ctx, target) // rollBack reports a store that is down
	c.turn.leave()
	return s.rollBack(s.ctx, target, home.Entry{Reason: cause})
}

func (s *Session) setsOffRollback(c *call, reply upstream.Reply) bool {
	switch {
	case c.step == nil || interim(reply.Message) || s.ctx.Err() != nil || c.cancelLine.Load() != nil:
		return false
	case c.step.Status == saga.Unknown:
		return !errors.Is(reply.Err, errTaskLost) && !s.clientLeaves()
	}
	// An agent that misspells a tool or an argument just tries again.
	return c.step.Status == saga.Failed && reply.Err == nil && (c.catalog == nil || c.catalog.Has(c.name)) && fitsSchema(c)
}

// clientLeaves gives a client a moment to hang up: some end the server first.
func (s *Session) clientLeaves() bool {
	select {
	case <-s.clientGone:
		return true
	case <-time.After(50 * time.Millisecond):
		return false
	}
}

func fitsSchema(c *call) bool {
	var schema jsonschema.Schema
	var arguments any
	if json.Unmarshal([]byte(c.tool.Field("inputSchema").Raw), &schema) != nil || json.Unmarshal([]byte(c.arguments), &arguments) != nil {
		return true
	}
	if strings.Contains(schema.Schema, "draft-0") {
		schema.Schema = "http://json-schema.org/draft-07/schema#"
	} else {
		schema.Schema = ""
	}
	resolved, err := schema.Resolve(nil)
	return err != nil || resolved.Validate(arguments) == nil
}

func (s *Session) rollBack(ctx context.Context, target store.Saga, cause home.Entry) string {
	cause.Server = s.label()
	leader := rollback.Leader{Home: s.Home, Guard: s.id, Undo: func(ctx context.Context, step store.Step) (saga.Step, error) {
		if step.ServerKey != s.serverKey {
			return step.Step, fmt.Errorf("its guard has gone; `chronoguard undo %s` can start its server again", step.Saga)
		}
		turn, err := s.turnToUndo(ctx)
		defer turn.leave()
		if err != nil {
			return step.Step, err
		}
		return rollback.Step(ctx, s.Home, s.server, step.ID, saga.Options{})
	}}
	report, err := leader.Run(ctx, target, cause)
	s.barWaiting()
	describe := func(limit int) string {
		text := fmt.Sprintf("%s. %s", cause.Reason, rollback.Describe(target.ID, report, limit))
		switch {
		case err != nil && report == nil:
			return fmt.Sprintf("%s, and saga %s could NOT be rolled back: %v", cause.Reason, target.ID, err)
		case err != nil:
			return text + "\nThe rollback did not end cleanly: " + err.Error()
		case target.Paused:
			return text + "\nWrites are paused until a person runs: chronoguard saga resume " + target.ID
		}
		return text
	}
	for line := range strings.Lines(describe(math.MaxInt)) {
		s.Logf("%s", strings.TrimSuffix(line, "\n"))
	}
	return "[chronoguard] " + describe(reportBytes)
}

func (s *Session) turnToUndo(ctx context.Context) (*turn, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, rollback.ClaimWithin, errors.New("a write to its server has not ended"))
	defer cancel()
	turn := s.lane.join()
	return turn, turn.wait(ctx)
}

// askToRollBack leaves the choice to a person, for as long as a request lives.
func (s *Session) askToRollBack(failed *call, target store.Saga, cause string, steps []store.Step) string {
	var tools []string
	for _, step := range slices.Backward(steps) {
		if step.Left() {
			tools = append(tools, step.Tool)
		}
	}
	card := approval.Card{Server: s.label(), Tool: "roll back saga " + target.ID, Class: classify.Mutating, Reason: cause,
		Agent: s.Agent, Env: s.Env, Production: approval.Production(s.Env, ""), Arguments: []byte(`{"undo":` + wire.Encode(tools) + `}`)}
	// As under a rule, --on-no-tty allow does not answer for the person.
	c := &call{msg: failed.msg, id: failed.id, name: card.Tool, made: time.Now(), scope: failed.scope, ctx: s.ctx,
		ruling: policy.Ruling{Rule: policy.Rule{Name: "--on-failure ask"}}}
	r, err := s.open(c, card, wire.Digest(failed.id))
	if err != nil {
		return fmt.Sprintf("[chronoguard] %s. Nothing was rolled back, for nobody could be asked: %v", cause, err)
	}
	decided := make(chan string, 1)
	s.spawn(func() {
		r, err := s.await(c, r, s.follow(c, r), r.Expires.Add(time.Second))
		if err == nil {
			err = s.take(c, r)
		}
		if err != nil {
			decided <- fmt.Sprintf("[chronoguard] %s. The earlier steps of saga %s were kept (the rollback: %v).", cause, target.ID, err)
			return
		}
		c.approval.Decision, c.approval.Reason = "", cause
		decided <- s.rollBack(s.ctx, target, c.approval)
	})
	select {
	case text := <-decided:
		return text
	case <-time.After(s.Hold):
		s.spawn(func() { s.tell(<-decided) })
		return fmt.Sprintf("[chronoguard] %s. Nothing has been rolled back yet: whether to is request %s, and %s.", cause, r.ID, howToDecide(r))
	}
}

// rollBackAll is --on-interrupt rollback.
func (s *Session) rollBackAll() {
	for _, open := range s.openSagas(s.ctx) {
		s.rollBack(s.ctx, open, home.Entry{Reason: "the guard was interrupted"})
	}
}

// finishRollbacks takes up those that a guard of this server died in the middle of.
func (s *Session) finishRollbacks() {
	if s.SagaGroup != "" && !s.client.Own {
		s.joinGroup()
	}
	unfinished, _ := s.Home.Store.UnfinishedSagas(s.ctx) // a write will report a store that is down
	for _, target := range unfinished {
		if target.State != store.RollingBack || rollback.Underway(s.ctx, s.Home.Store, target.ID) {
			continue
		}
		steps, _ := s.Home.Store.Steps(s.ctx, target.ID)
		if slices.ContainsFunc(steps, func(step store.Step) bool { return step.ServerKey == s.serverKey }) {
			s.server.Settle()
			s.tell(s.rollBack(s.ctx, target, home.Entry{Reason: "an earlier rollback was cut short"}))
		}
	}
}

// startWatching attends to rollbacks that other processes lead.
func (s *Session) startWatching() {
	changed := s.Home.Store.Watch(s.ctx, store.Sagas)
	s.spawn(func() {
		for {
			select {
			case <-s.ctx.Done():
				return
			case <-changed:
			}
			s.barWaiting()
			jobs, _ := s.Home.Store.Jobs(s.ctx, s.id) // the leader gives up on a job that nobody takes
			for _, step := range jobs {
				s.doJob(step)
			}
		}
	})
}

func (s *Session) doJob(step store.Step) {
	turn, err := s.turnToUndo(s.ctx)
	defer turn.leave()
	if err != nil {
		return
	}
	if taken, _ := s.Home.Store.MoveJob(s.ctx, step.ID, step.Job, store.JobTaken); !taken {
		return
	}
	after, err := rollback.Step(s.ctx, s.Home, s.server, step.ID, saga.Options{Force: step.Job == store.JobForced})
	if err != nil {
		s.Logf("%s could not be undone: %v", step.Tool, err)
	} else {
		s.Logf("saga %s: %s", step.Saga, rollback.Line(after))
		s.tellUndone(step.Saga, after)
	}
	_, _ = s.Home.Store.MoveJob(s.ctx, step.ID, store.JobTaken, store.NoJob) // or the leader's wait runs out
}

// barWaiting withdraws the requests of writes that were held when their saga was
// rolled back. Those that were only queued are barred by the journal.
func (s *Session) barWaiting() {
	s.mu.Lock()
	held := maps.Clone(s.followed)
	s.mu.Unlock()
	for id, f := range held {
		last, err := s.Home.Store.LastSaga(s.ctx, f.scope)
		if why := last.Bars(f.made); err == nil && why != nil && f.write {
			_, _ = s.Home.Store.CloseRequest(s.ctx, id, store.Withdrawn, why.Error()) // the journal bars it in any case
		}
	}
}
