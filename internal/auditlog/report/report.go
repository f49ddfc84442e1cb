// Package report answers who allowed which write, through what, and how it ended.
//
// This machine's rows come from its audit log, whose chain vouches for them.
// Those of other machines come from the team's store, which has no chain.
package report

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/auditlog/checkpoints"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/saga"
)

// A Row is one write, whether or not it ran.
type Row struct {
	Time   time.Time `json:"time"`
	Server string    `json:"server"`
	Tool   string    `json:"tool"`
	// Subject is the command, the SQL or the file.
	Subject string `json:"subject"`
	// Project is "" if it has none, or if its record is older than projects.
	Project string `json:"project"`
	Env     string `json:"env"`
	// Production says what flags it so, or is "".
	Production string `json:"production"`
	Agent      string `json:"agent"`
	Decision   string `json:"decision"`
	// By names the people who decided, or else the rule or the mode. Of a request that nobody has decided, it names those who approved.
	By  string `json:"by"`
	Via string `json:"via"`
	// Reason is what there is to add to the decision, such as why a person denied it.
	Reason string       `json:"reason"`
	Votes  []store.Vote `json:"votes,omitempty"`
	Status string       `json:"status"`
	// UndoneBy names who last asked for its undo, or else says what set that off.
	UndoneBy string `json:"undoneBy"`
	Class    string `json:"class"`
	Saga     string `json:"saga"`
	// Step is the first of its steps, of which it has one on each target.
	Step    int64  `json:"step,omitzero"`
	Request string `json:"request"`
	Machine string `json:"machine"`
	// Vouched is set if the row is in this machine's chain, and that holds.
	Vouched   bool           `json:"vouched"`
	Arguments jsontext.Value `json:"arguments,omitzero"`

	// origin is the project in which its agent began.
	origin string
	// needed is how many people have to approve its request, or 0 if the log does not say.
	needed int
	// statuses are those of its steps, by their ids.
	statuses map[int64]saga.Status
}

// The statuses that only a report has.
const (
	NotRun = "not_run"
	// NotSeen is that of a write that was let through for its agent to make, where no guard saw its end.
	NotSeen = "not_seen"
	// NothingToRestore is that of a write whose undo found no change. What it did unseen, such as sending an email, stays.
	NothingToRestore = "nothing_to_restore"
)

// setStatus notes the status of one of the row's steps.
func (r *Row) setStatus(step int64, status saga.Status) {
	if r.statuses == nil {
		r.statuses = map[int64]saga.Status{}
	}
	r.statuses[step] = status
	steps := slices.Sorted(maps.Keys(r.statuses))
	r.Step = steps[0]
	whole := r.statuses[r.Step]
	for _, id := range steps[1:] {
		whole = together(whole, r.statuses[id])
	}
	r.Status = string(whole)
}

// together returns the status of two steps of one call.
func together(one, other saga.Status) saga.Status {
	isUndone := func(status saga.Status) bool { return status == saga.Compensated || status == saga.PartlyUndone }
	switch {
	case one == other || other == NothingToRestore:
		return one
	case one == NothingToRestore:
		return other
	case isUndone(one) || isUndone(other):
		return saga.PartlyUndone
	case one == saga.Done:
		return other
	}
	return one
}

// describe fills in what follows from the row's arguments, unless its records have said that.
func (r *Row) describe() {
	arguments := string(r.Arguments)
	r.Subject = cmp.Or(r.Subject, journal.TouchedFrom(store.Step{Arguments: arguments}, r.Project))
	r.Production = cmp.Or(r.Production, approval.Production(r.Env, r.Server, arguments))
}

// A Filter chooses rows. Each field that is not zero has to match, without regard to letter case.
type Filter struct {
	Since, Until time.Time
	// Env also matches every write that is flagged PRODUCTION, if it is a word for that.
	Env               string
	By, Agent, Server string
	// View leaves out the writes of other projects. Those that have none stay, since they may have touched anything.
	View journal.View
}

func (f Filter) matches(row Row) bool {
	is := func(want, got string) bool { return want == "" || strings.EqualFold(strings.TrimSpace(want), got) }
	inTime := !row.Time.Before(f.Since) && (f.Until.IsZero() || row.Time.Before(f.Until))
	people := strings.Split(row.By, ", ")
	for _, vote := range row.Votes {
		people = append(people, vote.Person)
	}
	hasPerson := slices.ContainsFunc(people, func(person string) bool { return is(f.By, person) || isNamed(person, f.By) })
	inEnv := is(f.Env, row.Env) || row.Production != "" && approval.MeansProduction(f.Env)
	inView := row.Project == project.None || f.View.Has(store.Step{Project: row.Project, Origin: row.origin})
	return inTime && hasPerson && inEnv && inView && is(f.Agent, row.Agent) && is(f.Server, row.Server)
}

// isNamed reports whether a person, such as one from Slack with a name and an id, has this word.
func isNamed(person, word string) bool {
	parts := strings.FieldsFunc(person, func(r rune) bool { return strings.ContainsRune(" ():", r) })
	return slices.ContainsFunc(parts, func(part string) bool { return strings.EqualFold(part, word) })
}

// A Report has its rows oldest first.
type Report struct {
	Rows []Row
	// Chain is why the local chain vouches for nothing, or nil if it holds.
	Chain error
}

// Make reads the audit log and, if it is a team's, the store.
func Make(ctx context.Context, h *home.Home, filter Filter) (Report, error) {
	// These record what has ended unseen. If the store is down, the log still makes a report.
	_, _ = approval.Sweep(ctx, h)
	_ = journal.New(h).Recover(ctx)

	var r Report
	_, r.Chain = checkpoints.Verify(ctx, h)
	rows, err := fromLog(h.Audit.Log, h.Machine(), r.Chain == nil)
	if err == nil && h.Store.Shared() {
		rows, err = withStore(ctx, h, filter, rows)
	}
	if err != nil {
		return r, err
	}
	for _, row := range rows {
		row.describe()
		if filter.matches(*row) {
			r.Rows = append(r.Rows, *row)
		}
	}
	slices.SortStableFunc(r.Rows, func(a, b Row) int { return a.Time.Compare(b.Time) })
	return r, nil
}

// Coverage says in a sentence which rows the chain vouches for.
func (r Report) Coverage() string {
	vouched := 0
	for _, row := range r.Rows {
		if row.Vouched {
			vouched++
		}
	}
	writes := plain.Count(len(r.Rows), "write")
	switch {
	case r.Chain != nil:
		return fmt.Sprintf("%s. The local chain vouches for NONE of them: %v", writes, r.Chain)
	case vouched == len(r.Rows):
		return writes + ", all in the local chain, which is intact."
	}
	return fmt.Sprintf("%s. The local chain is intact and vouches for %d; the other %d are from the team's store, which has no chain.",
		writes, vouched, len(r.Rows)-vouched)
}
