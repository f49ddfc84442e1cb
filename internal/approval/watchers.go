package approval

import (
	"context"

	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/sys/logging"
)

// watchers names the group of the open inboxes of each channel that has any.
var watchers = map[store.Channel]string{store.Terminal: "inboxes", store.Web: "pages"}

// Attend makes it known that a person is watching a channel, until leave is called or the process ends.
func Attend(ctx context.Context, h *home.Home, via store.Channel) (leave func(), err error) {
	id := ident.New()
	lease, err := h.Store.Hold(ctx, id)
	if err != nil {
		return nil, err
	}
	if err := h.Store.Join(ctx, watchers[via], id); err != nil {
		lease.Release()
		return nil, err
	}
	return func() {
		logging.WarnIf(h.Store.Leave(context.WithoutCancel(ctx), watchers[via], id), "a channel could not sign off")
		lease.Release()
	}, nil
}

// IsWatched reports whether an inbox is open on any of the channels.
func IsWatched(ctx context.Context, h *home.Home, via []store.Channel) (bool, error) {
	for _, channel := range via {
		group, hasInboxes := watchers[channel]
		if !hasInboxes {
			continue
		}
		if isOpen, err := h.Store.Attended(ctx, group); isOpen || err != nil {
			return isOpen, err
		}
	}
	return false, nil
}
