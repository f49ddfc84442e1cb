package report

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/audit"
	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
	"github.com/chronoguard/chronoguard/saga"
)

// A collector makes rows of audit records.
type collector struct {
	rows []Row
	// undecided has the writes whose call has been recorded, by the call's id.
	undecided map[string]Row
	// These give the place in rows, by the id of a step and of a request that is still pending.
	byStep    map[int64]int
	byRequest map[string]int
	byCall    map[string]int
}

func fromLog(log *audit.Log, machine string, vouched bool) ([]Row, error) {
	c := collector{undecided: map[string]Row{}, byStep: map[int64]int{}, byRequest: map[string]int{}, byCall: map[string]int{}}
	for _, path := range log.Files() {
		if err := c.read(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	for i := range c.rows {
		c.rows[i].Machine, c.rows[i].Vouched = machine, vouched
	}
	return c.rows, nil
}

func (c *collector) read(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // it was only read
	lines := bufio.NewReaderSize(files.DecodeText(file), 64<<10)
	for {
		line, err := lines.ReadString('\n')
		c.add(line)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func (c *collector) add(line string) {
	var record struct {
		Time  time.Time      `json:"ts"`
		Event auditlog.Event `json:"event"`
		Data  auditlog.Entry `json:"data"`
	}
	if gjson.Get(line, "data.class").Str == string(classify.Read) || rawjson.Decode(line, &record) != nil {
		return
	}
	e := record.Data
	switch record.Event {
	case auditlog.Call:
		c.undecided[e.Call] = Row{Time: record.Time, Env: e.Env, Agent: e.Agent, Arguments: e.Arguments}
	case auditlog.Decision:
		c.decide(record.Time, e)
	case auditlog.Outcome, auditlog.Undo:
		if at, known := c.byStep[e.Step]; known {
			c.rows[at].Status = e.Status
		}
	case auditlog.Vote, auditlog.Request: // about a call whose hold has run out
		if at, known := c.byRequest[e.Request]; known && cmp.Or(e.Decision, e.Status) != "" {
			c.rows[at].Decision, c.rows[at].By, c.rows[at].Via = cmp.Or(e.Decision, e.Status), e.By, e.Via
		}
	default:
	}
}

func (c *collector) decide(at time.Time, e auditlog.Entry) {
	if place, hasBegun := c.byStep[e.Step]; hasBegun && c.rows[place].Saga == e.Saga { // it was asked in the client's dialog
		c.rows[place].Decision, c.rows[place].By, c.rows[place].Via = e.Decision, e.By, e.Via
		return
	}
	row := c.undecided[e.Call]
	delete(c.undecided, e.Call)
	if place, hasStep := c.byCall[e.Call]; hasStep { // the call has a step on another target
		row = c.rows[place]
	}
	if row.Time.IsZero() {
		row.Time = at
	}
	row.Server, row.Tool, row.Class, row.Decision, row.Via = e.Server, e.Tool, e.Class, e.Decision, e.Via
	row.Saga, row.Step, row.Request, row.Status, row.By = e.Saga, e.Step, e.Request, notRun, e.By
	if decision := approval.Decision(e.Decision); decision == approval.Allowed || decision == approval.Denied {
		row.By = decider(e.By, e.Rule, e.Via)
	}

	place, isRetry := c.byRequest[e.Request] // a retry of a held call is the same write
	if !isRetry {
		place = len(c.rows)
		c.rows = append(c.rows, Row{})
	}
	delete(c.byRequest, e.Request)
	if approval.Decision(e.Decision) == approval.Pending {
		c.byRequest[e.Request] = place
	}
	if e.Step != 0 {
		c.byStep[e.Step] = place
		c.byCall[e.Call] = place
		row.Status = string(saga.Running)
	}
	c.rows[place] = row
}

// fromStore returns the writes that the local log does not have. It also brings
// the status of local rows up to date, since another machine may have undone them.
func fromStore(ctx context.Context, h *home.Home, filter Filter, local []Row) (rows []Row, err error) {
	steps, requests := map[string]*Row{}, map[string]bool{}
	for i, row := range local {
		steps[fmt.Sprint(row.Saga, row.Step)], requests[row.Request] = &local[i], true
	}
	for step, err := range journal.New(h).Timeline(ctx, journal.Filter{StepFilter: store.StepFilter{Since: filter.Since}}) {
		if err != nil {
			return nil, err
		}
		if logged := steps[fmt.Sprint(step.Saga, step.ID)]; logged == nil {
			rows = append(rows, rowOfStep(step))
		} else if logged.Status != string(step.Status) {
			logged.Status, logged.Vouched = string(step.Status), false
		}
	}
	denied, err := h.Store.DeniedRequests(ctx)
	for _, r := range denied {
		if !requests[r.ID] {
			rows = append(rows, rowOfDenial(r))
		}
	}
	return rows, err
}

func rowOfStep(step store.Step) Row {
	consent := step.Consent
	return Row{
		Time: step.Started.UTC(), Server: step.Server, Tool: step.Tool, Env: step.Env, Agent: step.Agent, Class: string(step.Class),
		Decision: consent.Decision, By: decider(consent.By, consent.Rule, consent.Via), Via: consent.Via, Status: string(step.Status),
		Saga: step.Saga, Step: step.ID, Request: step.Request, Machine: step.Machine, Arguments: jsontext.Value(step.Arguments),
	}
}

func rowOfDenial(r store.Request) Row {
	card := approval.CardOf(r)
	row := Row{
		Time: r.Created.UTC(), Server: card.Server, Tool: card.Tool, Env: card.Env, Agent: card.Agent, Class: string(card.Class),
		Decision: string(approval.Denied), Status: notRun, Request: r.ID, Arguments: auditlog.Summary(string(card.Arguments)),
	}
	row.By, row.Via = approval.Deciders(r)
	return row
}
