package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/approval/hold"
	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
	"github.com/chronoguard/chronoguard/internal/undo"
)

// A rollbackQuestion is --on-failure ask: a rollback that is held as a call would be.
type rollbackQuestion struct {
	failed   *Ticket
	cause    string
	rollback store.Rollback
	held     *hold.Held
}

// askFirst leaves the choice to a person, for as long as a request lives. It
// returns what to tell the agent by the end of the hold.
func (r *rollbacks) askFirst(failed *Ticket, rollback store.Rollback, cause string) string {
	q := &rollbackQuestion{failed: failed, cause: cause, rollback: rollback}
	if err := r.openQuestion(q); err != nil {
		return fmt.Sprintf("[chronoguard] %s. Nothing was rolled back, for nobody could be asked: %v", cause, err)
	}
	request := q.held.Request
	decided := make(chan string, 1)
	r.work.Go(func() { decided <- r.actOnAnswer(q) })
	select {
	case text := <-decided:
		return text
	case <-time.After(r.Asking.Hold):
		r.work.Go(func() { r.notices.Add(<-decided) })
		return fmt.Sprintf("[chronoguard] %s. Nothing has been rolled back yet: whether to is request %s, and %s.",
			cause, request.ID, approval.HowToDecide(request))
	}
}

// openQuestion opens a request that lists the saga's steps as they are now.
func (r *rollbacks) openQuestion(q *rollbackQuestion) (err error) {
	ctx := r.work.Context()
	if q.rollback.Shown, err = r.Home.Store.Steps(ctx, q.rollback.Saga); err != nil {
		return err
	}
	var tools []string
	lastCall := ""
	for _, step := range slices.Backward(q.rollback.Shown) {
		if step.Left() && step.Call != lastCall {
			tools = append(tools, step.Tool)
			lastCall = step.Call
		}
	}
	card := approval.Card{
		Server: r.source.Name(), Tool: "roll back saga " + q.rollback.Saga, Class: classify.Mutating, Reason: q.cause,
		Agent: r.Agent, Env: r.Env, Production: approval.Production(r.Env, r.source.Name(), ""), Arguments: []byte(`{"undo":` + rawjson.Encode(tools) + `}`),
	}
	question := hold.Question{
		Call: q.failed.id, Digest: ident.Digest(q.failed.id), Card: card, Strict: true,
		Scope: q.failed.scope.Name, Made: time.Now(),
	}
	if q.failed.Client != nil {
		question.Client = cannotRepeat{q.failed.Client}
	}
	q.held, err = r.holder.Open(ctx, question)
	return err
}

// cannotRepeat is the client of a call that has been made, and so cannot come again with a form's answer.
type cannotRepeat struct{ hold.Client }

func (cannotRepeat) ReturnForm(context.Context, store.Request) error { return nil }

// actOnAnswer waits for the decision, and returns what to tell the agent. If the
// agent has written more meanwhile, the person is asked again.
func (r *rollbacks) actOnAnswer(q *rollbackQuestion) string {
	for {
		answer, err := q.held.Wait(r.work.Context(), q.held.Request.Expires.Add(time.Second))
		if err == nil {
			cause := auditlog.Entry{Request: answer.Request, By: answer.By, Via: answer.Via, Reason: q.cause}
			report, rollbackErr := r.lead(undo.Leader{}, q.rollback, cause)
			if !errors.Is(rollbackErr, store.ErrGrown) {
				return report
			}
			err = r.openQuestion(q)
		}
		if err != nil {
			return fmt.Sprintf("[chronoguard] %s. The earlier steps of saga %s were kept (the rollback: %v).", q.cause, q.rollback.Saga, err)
		}
	}
}
