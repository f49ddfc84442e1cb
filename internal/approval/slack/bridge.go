package slack

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/slack-go/slack"
	"golang.org/x/time/rate"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/store"
)

// Run keeps Slack and the store in step until ctx ends. Slack sends each click
// to any one of an app's sockets, so only one guard of a store does this at a
// time; another takes over when it dies.
func Run(ctx context.Context, c *Config, h *home.Home) {
	h.Store.Lead(ctx, "slack", func(ctx context.Context) {
		b := &bridge{
			Config: c, home: h, api: c.api(&throttle{}),
			posts: rate.NewLimiter(rate.Every(time.Second), 1), updates: rate.NewLimiter(rate.Every(1500*time.Millisecond), 10),
		}
		var work sync.WaitGroup
		work.Go(func() { b.listen(ctx) })
		b.publish(ctx)
		work.Wait()
	})
}

type bridge struct {
	*Config
	home           *home.Home
	api            *slack.Client
	posts, updates *rate.Limiter // one a second to a channel; 50 a minute
	said           sync.Map
}

// complain says each thing once.
func (b *bridge) complain(err error) {
	if _, said := b.said.LoadOrStore(err.Error(), true); !said {
		slog.Warn(err.Error())
	}
}

func (b *bridge) publish(ctx context.Context) {
	changed := b.home.Store.Watch(ctx, store.Requests)
	for backoff := time.Second; ctx.Err() == nil; {
		next, err := b.catchUp(ctx)
		wake := changed
		if limited := (*slack.RateLimitedError)(nil); errors.As(err, &limited) {
			next, wake = max(limited.RetryAfter, time.Second), nil
		} else if err != nil && ctx.Err() == nil {
			b.complain(explain(err, botToken))
			next, wake, backoff = backoff, nil, min(2*backoff, maxBackoff)
		} else {
			backoff = time.Second
		}
		select {
		case <-wake:
		case <-time.After(next):
		case <-ctx.Done():
		}
	}
}

// catchUp posts what Slack lacks, and returns when to look again at the latest.
func (b *bridge) catchUp(ctx context.Context) (next time.Duration, err error) {
	db := b.home.Store
	pending, err := approval.Sweep(ctx, b.home)
	if err != nil {
		return 0, err
	}
	next = time.Minute
	for _, r := range pending {
		next = min(next, time.Until(r.Expires)+time.Millisecond, 5*time.Second)
	}
	requests, err := db.Unposted(ctx)
	if err != nil {
		return 0, err
	}
	for _, r := range requests {
		if err := b.show(ctx, r); err != nil {
			return 0, err
		}
	}
	if len(requests) > 0 {
		return 0, nil
	}
	// Only one is posted before the next look, since a card that holds up a call goes first.
	announcements, err := db.Announcements(ctx)
	if err != nil || len(announcements) == 0 {
		return next, err
	}
	return 0, b.announce(ctx, announcements[0])
}

func (b *bridge) announce(ctx context.Context, a store.Announcement) error {
	_, thread, _ := strings.Cut(a.Post, " ")
	_, err := b.post(ctx, append(text(a.Text), slack.MsgOptionTS(thread)))
	if isFinal(err) {
		b.complain(fmt.Errorf("a report was dropped, since Slack refuses it: %w", err))
	} else if err != nil {
		return err
	}
	return b.home.Store.Announced(ctx, a)
}

func (b *bridge) post(ctx context.Context, options []slack.MsgOption) (string, error) {
	if err := b.posts.Wait(ctx); err != nil {
		return "", err
	}
	channel, ts, err := b.api.PostMessageContext(ctx, b.Channel, options...)
	if err != nil {
		return "", err
	}
	return channel + " " + ts, nil
}

// passingErrors are Slack's own faults, and faults of the set-up that a person can mend. Every
// message would meet them, so the queue waits. See https://docs.slack.dev/reference/methods/chat.postMessage.
var passingErrors = []string{
	"ratelimited", "rate_limited", "message_limit_exceeded", "internal_error", "fatal_error", "service_unavailable", "request_timeout",
	"team_added_to_org", "org_login_required",
	"invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive", "not_allowed_token_type", "missing_scope",
	"channel_not_found", "not_in_channel", "is_archived",
}

// isFinal reports whether Slack has refused a message and would do so again. It must not hold up the others.
func isFinal(err error) bool {
	refusal, ok := errors.AsType[slack.SlackErrorResponse](err)
	return ok && !slices.Contains(passingErrors, refusal.Err)
}

func (b *bridge) show(ctx context.Context, r store.Request) (err error) {
	if channel, ts, posted := strings.Cut(r.Post, " "); posted {
		if err = b.updates.Wait(ctx); err == nil {
			_, _, _, err = b.api.UpdateMessageContext(ctx, channel, ts, message(r)...)
		}
	} else if r.State == store.Pending {
		r.Post, err = b.post(ctx, message(r))
	}
	if isFinal(err) {
		b.complain(explain(err, botToken))
	} else if err != nil {
		return err
	}
	return b.home.Store.MarkPosted(ctx, r)
}
