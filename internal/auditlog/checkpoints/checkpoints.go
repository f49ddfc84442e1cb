// Package checkpoints keeps signed checkpoints of the audit log where this
// machine cannot change them, and finds those that a log has to match.
package checkpoints

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/chronoguard/chronoguard/audit"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/sys/files"
)

// How often a checkpoint is sent elsewhere, at most.
const (
	toStoreEvery = time.Minute
	toSlackEvery = time.Hour
)

// Kept returns the checkpoints that a log has to match: the team store's copy if
// it is this folder's log, and then the one beside it.
func Kept(ctx context.Context, h *home.Home, log *audit.Log) (all []audit.Checkpoint, err error) {
	own := log.Path == h.Audit.Log.Path
	var texts []string
	if own && h.Store.Shared() {
		if kept, _, err := h.Store.LastCheckpoint(ctx, logName(h)); err == nil { // a store that is down must not stop a verify
			texts = append(texts, kept)
		}
	}
	if local, err := files.ReadText(log.CheckpointPath()); err == nil {
		texts = append(texts, local)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, text := range texts {
		_, public, err := h.Keys()
		if err != nil {
			return nil, err
		}
		c, err := audit.OpenCheckpoint([]byte(text), public)
		if err == nil {
			all = append(all, c)
		} else if own { // a log from another machine has that machine's signature
			return nil, fmt.Errorf("%s: %w", log.CheckpointPath(), err)
		}
	}
	return all, nil
}

func logName(h *home.Home) string { return h.Machine() + " " + filepath.Base(h.Audit.Log.Path) }

// Publish copies checkpoints out of this machine's reach until ctx
// ends: to the team store if there is one, and else to Slack.
func Publish(ctx context.Context, h *home.Home) {
	ticker := time.NewTicker(toStoreEvery)
	defer ticker.Stop()
	for ctx.Err() == nil {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			if !h.Store.Shared() {
				return
			}
		}
		h.Audit.Flush()
		_ = publishOne(context.WithoutCancel(ctx), h) // the next one covers these records too
	}
}

func publishOne(ctx context.Context, h *home.Home) error {
	if _, err := os.Stat(h.Audit.Log.Path); err != nil {
		return err
	}
	signed, err := h.Audit.Checkpoint()
	if err != nil {
		return err
	}
	last, at, _ := h.Store.LastCheckpoint(ctx, logName(h)) // there may be none
	if last == string(signed) || !h.Store.Shared() && time.Since(at) < toSlackEvery {
		return nil
	}
	// A log that was cut, and signed anew, must not displace the copy that shows it.
	if _, public, _ := h.Keys(); last != "" && h.Store.Shared() {
		if earlier, err := audit.OpenCheckpoint([]byte(last), public); err != nil || !h.Audit.Log.Extends(earlier) {
			return audit.ErrNotExtended
		}
	}
	if err := h.Store.AddCheckpoint(ctx, logName(h), string(signed)); err != nil || h.Store.Shared() {
		return err
	}
	return h.Store.Announce(ctx, string(signed))
}

// Verify checks the state folder's own chain against its kept checkpoints. A log that was never begun holds.
func Verify(ctx context.Context, h *home.Home) (audit.Summary, error) {
	kept, err := Kept(ctx, h, h.Audit.Log)
	if err != nil {
		return audit.Summary{}, err
	}
	summary, err := h.Audit.Log.Verify(nil, kept...)
	if errors.Is(err, fs.ErrNotExist) && len(kept) == 0 {
		return summary, nil
	}
	return summary, err
}
