package dbimage

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// An image cannot say who wrote a row. This file looks for signs that a call was not alone with its database.
// strangers.go looks for those who had left again by the call's end.

// A visit is one call's time at a database. It is a small file, so that other processes know of it.
type visit struct {
	Version int       `json:"version"`
	Session string    `json:"session"`
	IsSpan  bool      `json:"span,omitzero"`
	Began   time.Time `json:"began"`
	// Released is when its image had been refreshed, so that the call could go on.
	Released time.Time `json:"released"`
	Ended    time.Time `json:"ended,omitzero"`
	// Instance and Others are from the signs at its start.
	Instance string    `json:"instance"`
	Others   []Session `json:"others,omitempty"`
	// Connections is the count at its start, and those of our glances since.
	Connections int64 `json:"connections,omitzero"`
	// Activity is that of the latest glance, which was at Glanced. Commits are the times between two glances in which it moved.
	Activity string    `json:"activity"`
	Glanced  time.Time `json:"glanced"`
	Commits  []stretch `json:"commits,omitempty"`
}

type stretch struct {
	From  time.Time `json:"from"`
	Until time.Time `json:"until"`
}

// longestVisit is how long a call whose end nobody has reported is taken to be at work.
const longestVisit = 6 * time.Hour

func (d *Database) visitFile(call string) string {
	return filepath.Join(d.folder(), filepath.Base(call)+".visit")
}

// saveVisit does not sync, since a visit that is lost only makes its step doubtful.
func (d *Database) saveVisit(call string, v visit) error {
	v.Version = 1
	return os.WriteFile(d.visitFile(call), []byte(rawjson.Encode(v)), 0o600)
}

func readVisit(file string) (v visit, err error) {
	text, err := files.ReadText(file)
	if err != nil {
		return v, err
	}
	return v, rawjson.Decode(text, &v)
}

// endVisit returns a call's visit, and whether one of another conversation has overlapped with it.
// It removes the visits that none which is still open can overlap with.
func (d *Database) endVisit(call string) (own visit, overlaps bool, err error) {
	if own, err = readVisit(d.visitFile(call)); err != nil {
		return own, false, err
	}
	own.Ended = time.Now()
	err = d.saveVisit(call, own)
	names, _ := filepath.Glob(filepath.Join(d.folder(), "*.visit")) // the pattern is well formed
	ends, earliestOpen := map[string]time.Time{}, own.Ended
	for _, name := range names {
		other, _ := readVisit(name) // one that cannot be read is long past
		isOpen := other.Ended.IsZero() && time.Since(other.Began) < longestVisit
		overlaps = overlaps || other.Session != own.Session && (own.IsSpan || !other.IsSpan) && (isOpen || other.Ended.After(own.Began))
		if !isOpen {
			ends[name] = other.Ended
		} else if other.Began.Before(earliestOpen) {
			earliestOpen = other.Began
		}
	}
	for name, ended := range ends {
		if !ended.After(earliestOpen) {
			err = errors.Join(err, os.Remove(name))
		}
	}
	return own, overlaps, err
}

// glance notes whether anything has been committed since the last one. It locks no table, so the call may be running.
func (d *Database) glance(ctx context.Context, call string) error {
	const maxCommits = 1000
	return d.with(ctx, func(*Content) error {
		v, err := readVisit(d.visitFile(call))
		if err != nil || !v.Ended.IsZero() {
			return nil // the call has ended meanwhile
		}
		began := time.Now()
		signs, err := d.Engine.Glance(ctx, nil)
		if err != nil {
			return nil // the look at the call's end says so, if it lasts
		}
		if signs.Activity != v.Activity && len(v.Commits) < maxCommits {
			v.Commits = append(v.Commits, stretch{v.Glanced, time.Now()})
		}
		v.Activity = signs.Activity
		v.Glanced = began
		if v.Connections > 0 {
			v.Connections += signs.PerGlance
		}
		return d.saveVisit(call, v)
	})
}

// beganMargin allows for the time between the end of a command and our word of it, which makes its start seem later.
const beganMargin = time.Second

// hasCommitsOutside reports whether something was committed while the call is known not to have been at work.
func (v visit) hasCommitsOutside(result target.Result) bool {
	return slices.ContainsFunc(v.Commits, func(commit stretch) bool {
		if result.Work == nil {
			return !result.Began.IsZero() && commit.Until.Before(result.Began.Add(-beganMargin))
		}
		return !slices.ContainsFunc(result.Work, func(work target.Work) bool {
			return mayRunPrograms(work) && commit.Until.After(work.Began.Add(-beganMargin)) && commit.From.Before(work.Ended)
		})
	})
}

func mayRunPrograms(work target.Work) bool { return work.Paths == nil }

// company returns the sessions of others that may have written during a visit. One of them is the caller's own if that is a server.
func (v visit) company(now Signs, isServer bool) (others []Session) {
	for _, session := range now.Sessions {
		if session.Active.After(v.Began) {
			others = append(others, session)
		}
	}
	if isServer && len(others) > 0 {
		own := max(0, slices.IndexFunc(others, func(session Session) bool { return session.IsServer }))
		others = slices.Delete(others, own, own+1)
	}
	if now.Instance != v.Instance { // whatever they wrote has gone with the database
		return others
	}
	for _, session := range v.Others {
		if !slices.ContainsFunc(now.Sessions, func(open Session) bool { return open.ID == session.ID }) {
			others = append(others, session)
		}
	}
	return others
}

// doubt says why some of what has changed during a visit may be someone else's work, or returns "".
func (p *plan) doubt(ctx context.Context, v visit, overlaps bool, now Signs, result target.Result) string {
	switch {
	case result.IsLate || result.MayStillRun:
		return "nothing said when the call ended"
	case overlaps:
		return "a command of another agent ran at the same time"
	case v.hasCommitsOutside(result):
		return "its server was written to while no command of the agent ran"
	}
	// The server may take a moment to notice that the command's own connections have ended.
	for pause := 10 * time.Millisecond; v.company(now, p.IsServer) != nil && pause < 200*time.Millisecond; pause *= 2 {
		time.Sleep(pause)
		later, err := p.database.Engine.Glance(ctx, nil)
		if err != nil || later.Activity != now.Activity {
			break
		}
		now.Sessions = slices.DeleteFunc(now.Sessions, func(session Session) bool {
			isIt := func(other Session) bool { return other.ID == session.ID }
			return !slices.ContainsFunc(v.Others, isIt) && !slices.ContainsFunc(later.Sessions, isIt)
		})
	}
	if others := v.company(now, p.IsServer); len(others) > 0 {
		return fmt.Sprintf("another session (%s) may have been at work meanwhile", plain.Clip(others[0].Name, 60))
	}
	return ""
}
