// Package doctor checks a set-up, and names the fix for each fault.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"strings"
	"time"

	"github.com/chronoguard/chronoguard/internal/approval/slack"
	"github.com/chronoguard/chronoguard/internal/auditlog/checkpoints"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/text/redact"
	"github.com/chronoguard/chronoguard/internal/undo"
)

// A Finding is the result of one check. Its detail has no secrets.
type Finding struct {
	Check string `json:"check"`
	OK    bool   `json:"ok"`
	// Warning is set for what works, but leaves something unguarded.
	Warning bool   `json:"warning,omitzero"`
	Detail  string `json:"detail"`
}

// Of returns the finding of a check that gave this detail, or failed.
func Of(check, detail string, err error) Finding {
	if err != nil {
		detail = err.Error()
	}
	return Finding{Check: check, OK: err == nil, Detail: redact.Text(detail)}
}

// A Doctor examines one state folder and the clients of its user.
type Doctor struct {
	Home     *home.Home
	StoreURL string
	Slack    *slack.Config // nil if it is not in use
}

const timeout = 20 * time.Second

// Findings yields the result of each check as it is made.
func (d Doctor) Findings(ctx context.Context) iter.Seq[Finding] {
	checks := []struct {
		name string
		run  func(context.Context) (string, error)
	}{
		{"state folder", d.checkFolder}, {"store", d.checkStore}, {"Slack", d.checkSlack}, {"audit chain", d.checkChain}, {"sagas", d.checkSagas},
		{"snapshots", d.checkSnapshots},
	}
	return func(yield func(Finding) bool) {
		for _, check := range checks {
			limited, cancel := context.WithTimeout(ctx, timeout)
			detail, err := check.run(limited)
			cancel()
			if !yield(Of(check.name, detail, err)) {
				return
			}
		}
		for _, finding := range d.checkClients(ctx) {
			if !yield(finding) {
				return
			}
		}
	}
}

func (d Doctor) checkFolder(context.Context) (string, error) {
	probe, err := os.CreateTemp(d.Home.Dir, "doctor")
	if err == nil {
		_, err = probe.WriteString("probe")
		err = errors.Join(err, probe.Sync(), probe.Close(), os.Remove(probe.Name()))
	}
	if err != nil {
		return "", fmt.Errorf("%s cannot be written (%w); free some space or fix its owner, or set CHRONOGUARD_HOME to another folder", d.Home.Dir, err)
	}
	return d.Home.Dir, nil
}

func (d Doctor) checkStore(ctx context.Context) (string, error) {
	switch err := d.Home.Store.Ping(ctx); {
	case d.Home.Store.Shared() && err != nil:
		return "", fmt.Errorf("%w; check the --store address and that PostgreSQL is running", err)
	case d.Home.Store.Shared():
		return "PostgreSQL at " + redact.URL(d.StoreURL), nil
	case err != nil:
		return "", fmt.Errorf("%w; if chronoguard.db is damaged, move it aside to start a new one", err)
	}
	return "SQLite", nil
}

func (d Doctor) checkSlack(ctx context.Context) (string, error) {
	if d.Slack == nil {
		return "not in use", nil
	}
	return "both tokens work, and the app can post to " + d.Slack.Channel, d.Slack.Check(ctx)
}

func (d Doctor) checkChain(ctx context.Context) (string, error) {
	summary, err := checkpoints.Verify(ctx, d.Home)
	if err == nil && summary.Records == 0 {
		return "no records yet", nil
	}
	if err != nil {
		return "", fmt.Errorf("%w; keep the log as evidence: move it and %s aside to start a new chain", err, d.Home.Audit.Log.CheckpointPath())
	}
	return plain.Count(summary.Records, "record") + ", intact", nil
}

func (d Doctor) checkSagas(ctx context.Context) (string, error) {
	sweepErr := journal.New(d.Home).Recover(ctx)
	recent, err := d.Home.Store.RecentSagas(ctx, 1000)
	if sweepErr != nil || err != nil {
		return "", errors.New("they cannot be checked until the store works")
	}
	var fixes, partly []string
	for _, s := range recent {
		switch {
		case s.State == store.RollingBack && !undo.Underway(ctx, d.Home.Store, s.ID):
			fixes = append(fixes, fmt.Sprintf("the rollback of %s was cut short: run `%s`", s.ID, s.CommandToFinish()))
		case s.Paused:
			fixes = append(fixes, fmt.Sprintf("writes after %s are paused: run `chronoguard saga resume %[1]s`", s.ID))
		case s.State == store.Incomplete && len(partly) < 5:
			partly = append(partly, s.ID)
		}
	}
	if fixes != nil {
		return "", errors.New(strings.Join(fixes, "; "))
	} else if partly != nil {
		return "none is stuck; `chronoguard saga show ID` says what could not be undone in " + strings.Join(partly, ", ") +
			", and `chronoguard saga commit ID` accepts that", nil
	}
	return "none is stuck", nil
}

func (d Doctor) checkSnapshots(ctx context.Context) (string, error) {
	if !snapshot.Of(d.Home).Exists() {
		return "none yet", nil
	}
	health, err := snapshot.Of(d.Home).Examine(ctx)
	switch {
	case err != nil:
		return "", fmt.Errorf("%w; move the folder snapshots aside to start anew, which gives up the undo of the steps so far", err)
	case health.Damaged > 0:
		return "", fmt.Errorf("damage was found in %s, which a step may need for its undo. That is dropped now, and the next snapshot stores your files anew; check the disk",
			plain.Count(health.Damaged, "stored piece"))
	case !health.IsComplete:
		return fmt.Sprintf("the newest %s, intact; there was no time for the rest", plain.Count(health.Checked, "stored piece")), nil
	}
	return plain.Count(health.Checked, "stored piece") + ", intact", nil
}
