// Package report answers who allowed which write, through what, and how it ended.
//
// This machine's rows come from its audit log, whose chain vouches for them.
// Those of other machines come from the team's store, which has no chain.
package report

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/chronoguard/chronoguard/internal/auditlog/checkpoints"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// A Row is one write, whether or not it ran.
type Row struct {
	Time     time.Time `json:"time"`
	Server   string    `json:"server"`
	Tool     string    `json:"tool"`
	Env      string    `json:"env"`
	Agent    string    `json:"agent"`
	Decision string    `json:"decision"`
	// By names the people who decided, or else the rule or the mode.
	By      string `json:"by"`
	Via     string `json:"via"`
	Status  string `json:"status"`
	Class   string `json:"class"`
	Saga    string `json:"saga"`
	Step    int64  `json:"step,omitzero"`
	Request string `json:"request"`
	Machine string `json:"machine"`
	// Vouched is set if the row is in this machine's chain, and that holds.
	Vouched   bool           `json:"vouched"`
	Arguments jsontext.Value `json:"arguments,omitzero"`
}

// notRun is the status of a write that was never made.
const notRun = "not_run"

// A Filter chooses rows. Each field that is not zero has to match, without regard to letter case.
type Filter struct {
	Since, Until           time.Time
	Env, By, Agent, Server string
}

func (f Filter) matches(row Row) bool {
	is := func(want, got string) bool { return want == "" || strings.EqualFold(strings.TrimSpace(want), got) }
	inTime := !row.Time.Before(f.Since) && (f.Until.IsZero() || row.Time.Before(f.Until))
	people := strings.Split(row.By, ", ")
	hasPerson := slices.ContainsFunc(people, func(person string) bool { return is(f.By, person) || isNamed(person, f.By) })
	return inTime && hasPerson && is(f.Env, row.Env) && is(f.Agent, row.Agent) && is(f.Server, row.Server)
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
	var r Report
	_, r.Chain = checkpoints.Verify(ctx, h)
	local, err := fromLog(h.Audit.Log, h.Machine(), r.Chain == nil)
	if err != nil {
		return r, err
	}
	if h.Store.Shared() {
		others, err := fromStore(ctx, h, filter, local)
		if err != nil {
			return r, err
		}
		local = append(local, others...)
	}
	r.Rows = slices.DeleteFunc(local, func(row Row) bool { return !filter.matches(row) })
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

// decider returns who let a write through or refused it.
func decider(people, rule, via string) string {
	switch {
	case people != "":
		return people
	case via == "on-no-tty":
		return via
	case rule != "":
		return "rule " + rule
	}
	return "mode"
}
