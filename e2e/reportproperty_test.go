package e2e

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/tidwall/gjson"
)

// A ledger plays writes through real guards, and notes by itself what becomes of each.
type ledger struct {
	*agent
	random *rand.Rand
	state  *home.Home
	// open holds no write, and the others hold every one. The requests of hasty expire soon.
	gate, granting, hasty, open *client
	entries                     []*ledgerEntry
	// expiring have a request that is left to run out.
	expiring []*ledgerEntry
}

type ledgerEntry struct {
	key, decision, by, via, status string
	// isByProbe is set if the probe server's own log can say whether it ran.
	isByProbe bool
}

func (e *ledgerEntry) String() string {
	return fmt.Sprintf("%s: %s by %q via %q, %s", e.key, e.decision, e.by, e.via, e.status)
}

func (e *ledgerEntry) was(decision, by, via, status string) {
	*e = ledgerEntry{e.key, decision, by, via, status, e.isByProbe}
}

func (l *ledger) note(kind string) *ledgerEntry {
	entry := &ledgerEntry{key: fmt.Sprintf("%s-%d-", kind, len(l.entries)), isByProbe: kind != "dialog"}
	l.entries = append(l.entries, entry)
	return entry
}

func (e *ledgerEntry) arguments() string { return `{"key":"` + e.key + `"}` }

// holds makes a write that has to wait, and returns it with its request.
func (l *ledger) holds(c *client, kind string) (*ledgerEntry, string) {
	entry := l.note(kind)
	answer := c.call("put", entry.arguments()).text()
	entry.was("pending", "", "", "not_run")
	return entry, regexp.MustCompile(`as request (\w+)`).FindStringSubmatch(answer)[1]
}

func (l *ledger) votes(request, person string, approve bool) {
	must(approval.Decide(l.Context(), l.state, request, store.Vote{Person: person, Via: store.Web, Approve: approve}))
}

// maybeRetries has the agent make a decided call again, or leave it at that.
func (l *ledger) maybeRetries(entry *ledgerEntry) {
	if l.random.IntN(3) > 0 {
		l.gate.call("put", entry.arguments())
		if entry.decision == "approved" {
			entry.status = "done"
		}
	}
}

var ledgerMoves = []func(*ledger){
	(*ledger).isAllowed, (*ledger).isDecidedByOne, (*ledger).needsTwo, (*ledger).expires, (*ledger).isGranted,
	(*ledger).isDeniedByRule, (*ledger).isCancelled, (*ledger).goesToTheDialog, (*ledger).isUndone, (*ledger).isUndone,
}

func (l *ledger) isAllowed() {
	entry := l.note("open")
	l.open.put(entry.key)
	entry.was("allowed", "mode", "", "done")
}

func (l *ledger) isDecidedByOne() {
	entry, request := l.holds(l.gate, "single")
	approve := l.random.IntN(2) == 0
	l.votes(request, "first", approve)
	entry.was(map[bool]string{true: "approved", false: "denied"}[approve], "first", "web", "not_run")
	l.maybeRetries(entry)
}

func (l *ledger) needsTwo() {
	entry, request := l.holds(l.gate, "pair")
	l.votes(request, "first", true)
	entry.was("pending", "first", "web", "not_run")
	switch l.random.IntN(3) {
	case 0:
		l.votes(request, "second", true)
		entry.was("approved", "first, second", "web, web", "not_run")
	case 1:
		l.votes(request, "second", false)
		entry.was("denied", "second", "web", "not_run")
	}
	l.maybeRetries(entry)
}

func (l *ledger) expires() {
	entry, request := l.holds(l.hasty, "late")
	entry.decision = "expired"
	if l.random.IntN(2) == 0 {
		vote := store.Vote{Person: "first", Via: store.Web, Approve: true}
		if _, err := approval.Decide(l.Context(), l.state, request, vote); err == nil { // on a busy machine it may have expired already
			entry.was("expired", "first", "web", "not_run")
		}
	}
	l.expiring = append(l.expiring, entry)
}

func (l *ledger) isGranted() {
	entry, request := l.holds(l.granting, "asking")
	l.run("approve", request, "--grant")
	l.granting.put(entry.key)
	entry.was("approved", approval.LocalPerson(), "terminal", "done")
	entry = l.note("granted")
	l.granting.put(entry.key)
	entry.was("allowed", approval.LocalPerson(), "grant", "done")
	l.run("grants", "revoke", l.list("grants")[0].Get("id").Str)
}

func (l *ledger) isDeniedByRule() {
	entry := l.note("barred")
	l.gate.call("put", entry.arguments())
	entry.was("denied", "rule never", "", "not_run")
}

// isCancelled ends a held call with its guard, which then records no decision.
func (l *ledger) isCancelled() {
	entry, c := l.note("killed"), l.guard(l.probe("--hold 5m")...)
	c.begin("put", entry.arguments())
	eventually(l, "the call to be held", func() bool { return strings.Contains(l.run("audit", "report"), entry.key) })
	c.kill()
	entry.was("withdrawn", "", "", "not_run")
}

func (l *ledger) goesToTheDialog() {
	entry := l.note("dialog")
	d := l.openDialog("echo x > ~/" + entry.key)
	switch l.random.IntN(3) {
	case 0:
		d.runs()
		d.closed()
		entry.was("approved", approval.LocalPerson(), "client", "done")
	case 1:
		l.votes(d.id, "first", true)
		d.closed()
		d.runs()
		entry.was("approved", "first", "web", "done")
	default:
		l.votes(d.id, "first", false)
		d.closed()
		d.event("PostToolBatch", members{"tool_calls": []members{d.call}})
		entry.was("denied", "first", "web", "not_run")
	}
}

func (l *ledger) isUndone() {
	var made []*ledgerEntry
	for _, entry := range l.entries {
		isByGate := strings.HasPrefix(entry.key, "single") || strings.HasPrefix(entry.key, "pair")
		switch {
		case entry.status != "done", isByGate: // an undo there would withdraw the requests that wait in the same saga
		case !entry.isByProbe:
			made = append(made, entry, entry) // only these can be redone, so they are chosen more often
		default:
			made = append(made, entry)
		}
	}
	if made == nil {
		return
	}
	entry := made[l.random.IntN(len(made))]
	steps := l.list("log", "--all", "--limit", "1000")
	at := slices.IndexFunc(steps, func(step gjson.Result) bool {
		return step.Get("status").Str == "done" && strings.Contains(step.Raw, entry.key)
	})
	l.run("undo", "--step", steps[at].Get("id").String(), "--yes")
	entry.status = "compensated"
	if !entry.isByProbe && l.random.IntN(3) > 0 {
		l.run("redo", "--yes")
		l.entries = append(l.entries, &ledgerEntry{entry.key, "approved", approval.LocalPerson(), "redo", "done", false})
	}
}

const ledgerRules = `rules:
  - {name: pair, when: 'tool == "put" && args.key.startsWith("pair")', action: ask, approvals: 2}
  - {name: never, when: 'tool == "put" && args.key.startsWith("barred")', action: deny}
`

func (w *world) ledger(seed uint64) *ledger {
	w.config(ledgerRules)
	a := w.attendedAgent("--mode auto")
	l := &ledger{agent: a, random: rand.New(rand.NewPCG(seed, 0)), state: must(home.Open(a.home, "", ""))}
	w.Cleanup(func() { l.state.Close() })
	l.gate = a.guard(a.probe("--hold 0s")...)
	l.granting = a.guard(a.probe("--hold 0s --agent other")...)
	l.hasty = a.guard(a.probe("--hold 0s --approval-timeout 1s")...)
	l.open = a.guard(a.probe("--mode log")...)
	return l
}

func (l *ledger) checkReport() {
	eventually(l, "the requests to expire", func() bool {
		return strings.Count(column(l.list("audit", "report"), "decision"), "expired") >= len(l.expiring)
	})
	report := l.list("audit", "report")
	equal(l, len(report), len(l.entries))
	keys, ran := regexp.MustCompile(`[a-z]+-\d+-`), strings.Fields(l.ran())
	for i, row := range report[:min(len(report), len(l.entries))] {
		got := ledgerEntry{keys.FindString(row.Get("subject").Str), row.Get("decision").Str, row.Get("by").Str, row.Get("via").Str, row.Get("status").Str, false}
		equal(l, got.String(), l.entries[i].String())
		equal(l, row.Get("project").Str, l.dir)
		equal(l, row.Get("undoneBy").Str != "", got.status == "compensated")
		if l.entries[i].isByProbe {
			equal(l, slices.Contains(ran, "put:"+got.key), got.status != "not_run")
			equal(l, slices.Contains(ran, "unput:"+got.key), got.status == "compensated")
		}
	}
}

func TestTheReportSaysWhatHappened(t *testing.T) {
	t.Parallel()
	for seed := range uint64(size(2, 40)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			l := newWorld(t).quick().ledger(seed)
			for range 3 {
				for _, move := range l.random.Perm(len(ledgerMoves)) {
					ledgerMoves[move](l)
				}
			}
			l.checkReport()
		})
	}
}
