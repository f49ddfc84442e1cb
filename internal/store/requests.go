package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// A RequestState is where a request for approval stands.
type RequestState string

// The states of a request. It leaves Pending once.
const (
	Pending   RequestState = "pending"
	Approved  RequestState = "approved"
	Denied    RequestState = "denied"
	Expired   RequestState = "expired"
	Withdrawn RequestState = "withdrawn"
)

// A Channel is a way to reach a person.
type Channel string

// The channels.
const (
	Terminal Channel = "terminal"
	Slack    Channel = "slack"
	Client   Channel = "client"
	TTY      Channel = "tty"
	Web      Channel = "web"
)

// ChannelNames lists every channel, as people type it.
var ChannelNames = []string{string(Terminal), string(Slack), string(Client), string(TTY), string(Web)}

// ChannelsNamed returns the channels of these names. It returns nil for nil.
func ChannelsNamed(names []string) (channels []Channel) {
	for _, name := range names {
		channels = append(channels, Channel(name))
	}
	return channels
}

// A Vote is one person's decision.
type Vote struct {
	Person  string  `json:"by"`
	Via     Channel `json:"via"`
	Approve bool    `json:"approve"`
	Reason  string  `json:"reason,omitempty"`
}

// A Request asks people to approve one call.
type Request struct {
	ID      string
	Digest  string // equal for identical calls
	Image   string // a digest of the state that the card shows
	Holder  string // the lease of the guard that waits on it, or ""
	Needed  int
	Via     []Channel
	Created time.Time
	Expires time.Time
	State   RequestState
	Taken   bool // a call has acted on the decision
	Votes   []Vote
	Outcome string
	Card    string // JSON

	Revision int    // rises with each change that people should see
	Post     string // where Slack shows it
}

const requestColumns = `SELECT id, digest, image, holder, needed, via, created, expires, state, taken, votes, outcome, revision, post, card FROM requests `

func readRequest(row scan) (r Request, err error) {
	var via, votes string
	if err := row(&r.ID, &r.Digest, &r.Image, &r.Holder, &r.Needed, &via, instant{&r.Created}, instant{&r.Expires},
		&r.State, &r.Taken, &votes, &r.Outcome, &r.Revision, &r.Post, &r.Card); err != nil {
		return r, err
	}
	if (r.State == Pending || r.State == Approved && !r.Taken) && time.Now().After(r.Expires) {
		r.State = Expired
	}
	err = errors.Join(rawjson.Decode(via, &r.Via), rawjson.Decode(votes, &r.Votes))
	return r, err
}

func (q session) request(id string) (Request, error) {
	return first(list(q, readRequest, requestColumns+`WHERE id = $1`, id))
}

// Request returns the request with this id.
func (s *Store) Request(ctx context.Context, id string) (Request, error) {
	return s.direct(ctx).request(id)
}

// LiveRequest returns the request that an identical call left open, or decided and not acted on.
func (s *Store) LiveRequest(ctx context.Context, digest string) (Request, error) {
	return s.direct(ctx).liveRequest(digest)
}

func (q session) liveRequest(digest string) (Request, error) {
	r, err := first(list(q, readRequest, requestColumns+`WHERE digest = $1 ORDER BY seq DESC LIMIT 1`, digest))
	if err == nil && (r.Taken || r.State == Withdrawn || !time.Now().Before(r.Expires)) {
		return r, ErrNotFound
	}
	return r, err
}

// An Opening is the result of OpenRequest.
type Opening struct {
	Request
	IsNew bool
	// Replaced is the request that was withdrawn for the new one, if there was one.
	Replaced *Request
}

// OpenRequest returns the live request of an identical call, or else stores want as a new one.
func (s *Store) OpenRequest(ctx context.Context, want Request) (opening Opening, err error) {
	err = s.transact(ctx, on(want.Digest), func(q session) error {
		live, err := q.liveRequest(want.Digest)
		sameQuestion := live.Image == want.Image && live.Needed == want.Needed && slices.Equal(live.Via, want.Via)
		switch {
		case errors.Is(err, ErrNotFound):
		case err != nil:
			return err
		case live.State == Denied || sameQuestion:
			opening.Request = live
			return q.exec(`UPDATE requests SET holder = $2 WHERE id = $1`, live.ID, want.Holder)
		default:
			live.State, live.Outcome = Withdrawn, "the state changed, so it was asked again"
			opening.Replaced = &live
			if err := q.exec(closeRequest, live.ID, live.State, live.Outcome); err != nil {
				return err
			}
		}
		r := want
		r.ID, r.State, r.Created = ident.New(), Pending, time.Now()
		opening.Request, opening.IsNew = r, true
		return q.exec(`INSERT INTO requests (id, digest, image, holder, needed, via, created, expires, state, slack, card)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, 'pending', $9, $10)`, r.ID, r.Digest, r.Image, r.Holder, r.Needed,
			rawjson.Encode(r.Via), r.Created.UnixMicro(), r.Expires.UnixMicro(), slices.Contains(r.Via, Slack), r.Card)
	})
	if err != nil {
		return Opening{}, err
	}
	if opening.Replaced != nil {
		s.signal(ctx, Requests.Of(opening.Replaced.ID))
	}
	if opening.IsNew {
		s.signal(ctx, Requests.Of(opening.ID))
	}
	return opening, nil
}

// A VoteError says why a vote did not count.
type VoteError string

func (e VoteError) Error() string { return string(e) }

// Accepts returns a VoteError if the vote would not count.
func (r Request) Accepts(vote Vote) error {
	switch {
	case r.State != Pending:
		return VoteError(fmt.Sprintf("request %s is already %s", r.ID, r.State))
	case !slices.Contains(r.Via, vote.Via):
		return VoteError(fmt.Sprintf("request %s can be decided only through: %s", r.ID, JoinChannels(r.Via)))
	case vote.Approve && slices.ContainsFunc(r.Votes, func(v Vote) bool { return v.Person == vote.Person }):
		return VoteError(fmt.Sprintf("%s has already approved request %s; it needs another person", vote.Person, r.ID))
	}
	return nil
}

// Vote counts a decision. One denial ends a request; approvals end it once
// enough distinct people have given one.
func (s *Store) Vote(ctx context.Context, id string, vote Vote) (r Request, err error) {
	if r, err = s.Request(ctx, id); err != nil {
		return r, err
	}
	err = s.transact(ctx, on(r.Digest), func(q session) error {
		if r, err = q.request(id); err != nil {
			return err
		}
		if err := r.Accepts(vote); err != nil {
			return err
		}
		if r.Votes = append(r.Votes, vote); !vote.Approve {
			r.State = Denied
		} else if len(r.Votes) >= r.Needed {
			r.State = Approved
		}
		n, err := q.count(`UPDATE requests SET state = $2, votes = $3, revision = revision + 1 WHERE id = $1 AND state = 'pending'`,
			id, r.State, rawjson.Encode(r.Votes))
		if err == nil && n == 0 {
			return VoteError(fmt.Sprintf("request %s has just been closed", id))
		}
		return err
	})
	if err == nil {
		s.signal(ctx, Requests.Of(id))
	}
	return r, err
}

// JoinChannels lists channels for a person to read.
func JoinChannels(channels []Channel) string {
	names := make([]string, len(channels))
	for i, channel := range channels {
		names[i] = string(channel)
	}
	return strings.Join(names, ", ")
}

// TakeDecision reports true to exactly one caller for a decided request.
func (s *Store) TakeDecision(ctx context.Context, id string) (bool, error) {
	return s.change(ctx, on(id), "", `UPDATE requests SET taken = TRUE WHERE id = $1 AND NOT taken
		AND (state = 'denied' OR state = 'approved' AND expires > $2)`, id, now())
}

// HoldRequest makes a lease the one whose end withdraws a request.
func (s *Store) HoldRequest(ctx context.Context, id, holder string) error {
	_, err := s.change(ctx, on(id), "", `UPDATE requests SET holder = $2 WHERE id = $1`, id, holder)
	return err
}

// ParkRequest keeps a request open although no call waits on it any more.
func (s *Store) ParkRequest(ctx context.Context, id, holder string) error {
	_, err := s.change(ctx, on(id), "", `UPDATE requests SET holder = '' WHERE id = $1 AND holder = $2`, id, holder)
	return err
}

const (
	requestIsOpen = `state IN ('pending', 'approved') AND NOT taken`
	closeRequest  = `UPDATE requests SET state = $2, outcome = $3, revision = revision + 1 WHERE id = $1 AND ` + requestIsOpen
)

// CloseRequest ends a request that is pending, or approved and not yet used.
func (s *Store) CloseRequest(ctx context.Context, id string, state RequestState, why string) (bool, error) {
	return s.change(ctx, on(id), Requests.Of(id), closeRequest, id, state, why)
}

// SetOutcome notes how an approved call went.
func (s *Store) SetOutcome(ctx context.Context, id, outcome string) error {
	_, err := s.change(ctx, on(id), Requests.Of(id), `UPDATE requests SET outcome = $2, revision = revision + 1 WHERE id = $1`, id, outcome)
	return err
}

// OpenRequests returns the requests that nothing has closed or used, oldest
// first. Those whose time has run out read as expired.
func (s *Store) OpenRequests(ctx context.Context) ([]Request, error) {
	return list(s.direct(ctx), readRequest, requestColumns+`WHERE `+requestIsOpen+` ORDER BY seq`)
}

// openRevisions returns the revision of each open request, by its topic.
func (s *Store) openRevisions(ctx context.Context) (map[Topic]int, error) {
	revisions := map[Topic]int{}
	err := s.direct(ctx).each(`SELECT id, revision FROM requests WHERE `+requestIsOpen, nil, func(row scan) error {
		var id string
		var revision int
		err := row(&id, &revision)
		revisions[Requests.Of(id)] = revision
		return err
	})
	return revisions, err
}

// RequestsMark returns a text that changes whenever one of the newest requests does.
func (s *Store) RequestsMark(ctx context.Context, newest int) (string, error) {
	marks, err := list(s.direct(ctx), text, `SELECT id || CAST(revision AS TEXT) || CAST(taken AS TEXT) || holder FROM requests ORDER BY seq DESC LIMIT $1`, newest)
	return ident.Digest(marks...), err
}

// PendingRequests returns those of the open requests that wait for a decision.
func (s *Store) PendingRequests(ctx context.Context) ([]Request, error) {
	open, err := s.OpenRequests(ctx)
	return slices.DeleteFunc(open, func(r Request) bool { return r.State != Pending }), err
}

// DeniedRequests returns the requests that people have denied and that have not been pruned, oldest first.
func (s *Store) DeniedRequests(ctx context.Context) ([]Request, error) {
	return list(s.direct(ctx), readRequest, requestColumns+`WHERE state = 'denied' ORDER BY seq`)
}
