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
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// A beat tells a tab when to load its view again.
type beat struct {
	// Waiting has the ids of the requests that can be approved here.
	Waiting []string `json:"waiting"`
	// State changes whenever a live view may have.
	State string `json:"state"`
}

// lookEvery is how often the store is read. A write sends no signal, for that would slow every guard down.
const lookEvery = time.Second

// pulse sends a line for each change, for as long as a tab listens. That long, the inbox counts as watched.
func (s *Site) pulse(w http.ResponseWriter, r *http.Request) error {
	ctx := r.Context()
	leave, err := approval.Attend(ctx, s.Home, store.Web)
	if err != nil {
		return err
	}
	defer leave()
	w.Header().Set("Content-Type", "application/jsonl")
	changed := s.Home.Store.Watch(ctx, store.Requests)
	for sent := ""; ctx.Err() == nil; {
		if now, err := s.takeBeat(ctx); err == nil && now.State != sent {
			sent = now.State
			_, _ = fmt.Fprintln(w, rawjson.Encode(now)) // ctx ends when the tab has gone
			_ = http.NewResponseController(w).Flush()
		}
		select {
		case <-changed:
		case <-time.After(lookEvery):
		case <-ctx.Done():
		}
	}
	return nil
}

func (s *Site) takeBeat(ctx context.Context) (beat, error) {
	db := s.Home.Store
	pending, requestsErr := approval.Sweep(ctx, s.Home)
	grants, grantsErr := db.Grants(ctx)
	steps, stepsErr := db.NewestSteps(ctx, store.StepFilter{}, stepsPerPage)
	messages, messagesErr := db.RecentMessages(ctx, "", messagesShown)
	sagas, sagasErr := db.RecentSagas(ctx, stepsPerPage)

	now := beat{Waiting: []string{}}
	var marks []string
	for _, request := range pending {
		marks = append(marks, fmt.Sprint(request.ID, request.Revision))
		if request.Accepts(ownVote(true)) == nil {
			now.Waiting = append(now.Waiting, request.ID)
		}
	}
	for _, grant := range grants {
		marks = append(marks, grant.ID)
	}
	for _, step := range steps {
		marks = append(marks, fmt.Sprint(step.ID, step.Status))
	}
	for _, saga := range sagas {
		marks = append(marks, fmt.Sprint(saga.ID, saga.State, saga.UndoneAt.UnixMicro()))
	}
	for _, message := range messages {
		marks = append(marks, fmt.Sprint(message.Seq, message.Delivered.IsZero()))
	}
	now.State = ident.Digest(marks...)
	return now, errors.Join(requestsErr, grantsErr, stepsErr, sagasErr, messagesErr)
}
