package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
	"github.com/chronoguard/chronoguard/internal/text/redact"
)

// A beat tells a tab when to load its view again.
type beat struct {
	// Waiting has the ids of the requests that can be approved here.
	Waiting []string `json:"waiting"`
	// State changes whenever a live view may have.
	State string `json:"state"`
	// Fault says why the store cannot be read, or is "".
	Fault string `json:"fault,omitempty"`
}

// lookEvery is how often the store is read. A write sends no signal, for that would slow every guard down.
const lookEvery = time.Second

// pulse sends a line for each change, for as long as a tab listens. That long, the inbox counts as watched.
func (s *Site) pulse(w http.ResponseWriter, r *http.Request) error {
	w.Header().Set("Content-Type", "application/jsonl")
	send := func(now beat) {
		_, _ = fmt.Fprintln(w, rawjson.Encode(now)) // the request's context ends when the tab has gone
		_ = http.NewResponseController(w).Flush()
	}
	if err := s.sendBeats(r.Context(), send); err != nil { // the tab asks again
		send(beat{Waiting: []string{}, Fault: plain.Line(redact.Text(err.Error()))})
	}
	return nil
}

func (s *Site) sendBeats(ctx context.Context, send func(beat)) error {
	leave, err := approval.Attend(ctx, s.Home, store.Web)
	if err != nil {
		return err
	}
	defer leave()
	changed := s.Home.Store.Watch(ctx, store.Requests)
	for sent := ""; ; {
		now, err := s.takeBeat(ctx)
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil:
			return err
		case now.State != sent:
			sent = now.State
			send(now)
		}
		select {
		case <-changed:
		case <-time.After(lookEvery):
		case <-ctx.Done():
		}
	}
}

func (s *Site) takeBeat(ctx context.Context) (beat, error) {
	db := s.Home.Store
	pending, err := approval.Sweep(ctx, s.Home)
	if err != nil {
		return beat{}, err
	}
	requests, requestsErr := db.RequestsMark(ctx, stepsPerPage)
	grants, grantsErr := db.Grants(ctx)
	steps, stepsErr := db.NewestSteps(ctx, store.StepFilter{}, stepsPerPage)
	messages, messagesErr := db.RecentMessages(ctx, "", messagesShown)
	sagas, sagasErr := db.RecentSagas(ctx, stepsPerPage)

	now := beat{Waiting: []string{}}
	marks := []string{requests}
	for _, request := range pending {
		marks = append(marks, fmt.Sprint(request.ID, request.Revision))
		if request.Accepts(ownVote(true)) == nil {
			now.Waiting = append(now.Waiting, request.ID)
		}
	}
	for _, grant := range grants {
		marks = append(marks, fmt.Sprint(grant.ID, grant.Expires.Unix()))
	}
	for _, step := range steps {
		marks = append(marks, fmt.Sprint(step.ID, step.Status, step.Consent))
	}
	for _, saga := range sagas {
		marks = append(marks, fmt.Sprint(saga.ID, saga.State, saga.UndoneAt.UnixMicro()))
	}
	for _, message := range messages {
		marks = append(marks, fmt.Sprint(message.Seq, message.State()))
	}
	now.State = ident.Digest(marks...)
	return now, errors.Join(requestsErr, grantsErr, stepsErr, sagasErr, messagesErr)
}
