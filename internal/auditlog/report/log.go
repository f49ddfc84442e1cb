package report

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/audit"
	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
	"github.com/chronoguard/chronoguard/saga"
)

// A collector makes rows of audit records.
type collector struct {
	rows []*Row
	// arrived has the writes of which only the call has been recorded, by the call's id.
	arrived map[string]*Row
	byCall  map[string]*Row
	byStep  map[stepName]*Row
	// byRequest has the rows whose request a retry of the call may still take up.
	byRequest map[string]*Row
	// undoers say who last began an undo, by saga.
	undoers map[string]string
}

// A stepName is unique even if the store has been replaced, and has begun its numbers anew.
type stepName struct {
	saga string
	id   int64
}

func fromLog(log *audit.Log, machine string, vouched bool) ([]*Row, error) {
	c := collector{
		arrived: map[string]*Row{}, byCall: map[string]*Row{}, byStep: map[stepName]*Row{},
		byRequest: map[string]*Row{}, undoers: map[string]string{},
	}
	for _, path := range log.Files() {
		if err := c.read(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	for _, row := range c.rows {
		row.Machine = machine
		row.Vouched = vouched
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
		c.arrived[e.Call] = rowOfCall(record.Time, e)
	case auditlog.Request:
		c.addRequest(e)
	case auditlog.Vote:
		if row := c.byRequest[e.Request]; row != nil {
			row.addVote(store.Vote{Person: e.By, Via: store.Channel(e.Via), Approve: e.Decision == string(store.Approved), Reason: e.Reason})
		}
	case auditlog.Decision:
		c.addDecision(record.Time, e)
	case auditlog.Rollback:
		c.undoers[e.Saga] = cmp.Or(e.By, "the guard: "+e.Reason)
	case auditlog.Outcome, auditlog.Undo:
		c.addStatus(record.Event, e)
	default:
	}
}

func rowOfCall(at time.Time, e auditlog.Entry) *Row {
	return &Row{
		Time: at, Server: e.Server, Tool: e.Tool, Subject: e.Text, Class: e.Class, Project: e.Project, origin: e.Project,
		Env: e.Env, Production: e.Production, Agent: e.Agent, Arguments: e.Arguments, Status: NotRun,
	}
}

// list gives the call of a record a row. It returns nil if the call is no write.
func (c *collector) list(call string) *Row {
	if row := c.arrived[call]; row != nil {
		delete(c.arrived, call)
		c.byCall[call] = row
		c.rows = append(c.rows, row)
	}
	return c.byCall[call]
}

func (c *collector) addRequest(e auditlog.Entry) {
	if e.Status != "" {
		if row := c.byRequest[e.Request]; row != nil && row.Request == e.Request {
			row.closeRequest(store.RequestState(e.Status), e.Reason)
		}
		return
	}
	if row := c.list(e.Call); row != nil {
		row.openRequest(e.Request, e.Needed)
		c.byRequest[e.Request] = row
	}
}

func (c *collector) addDecision(at time.Time, e auditlog.Entry) {
	row := c.rowDecidedBy(at, e)
	row.decide(e)
	decision := approval.Decision(e.Decision)
	staysOpen := decision == approval.Pending || decision == approval.Asked
	awaitsItsWrite := row.Status == NotSeen // it only gave permission, and the write itself follows
	if !staysOpen && !awaitsItsWrite {
		delete(c.byRequest, e.Request)
	}
	if e.Step == 0 {
		return
	}
	if name := (stepName{e.Saga, e.Step}); c.byStep[name] == nil {
		c.byStep[name] = row
		row.Saga = e.Saga
		row.setStatus(e.Step, saga.Running)
	}
	if row.Step == e.Step {
		row.Project = cmp.Or(e.Project, row.Project)
	}
}

func (c *collector) rowDecidedBy(at time.Time, e auditlog.Entry) *Row {
	if row := c.byCall[e.Call]; row != nil && e.Call != "" {
		return row
	}
	if row := c.byRequest[e.Request]; row != nil { // a retry of a held call is the same write
		delete(c.arrived, e.Call)
		c.byCall[e.Call] = row
		return row
	}
	if c.arrived[e.Call] == nil { // the record of its call is in a file that has been moved away
		c.arrived[e.Call] = rowOfCall(at, e)
	}
	row := c.list(e.Call)
	if approval.Decision(e.Decision) == approval.Pending {
		c.byRequest[e.Request] = row
	}
	return row
}

func (c *collector) addStatus(event auditlog.Event, e auditlog.Entry) {
	row := c.byStep[stepName{e.Saga, e.Step}]
	if row == nil {
		return
	}
	row.setStatus(e.Step, statusOf(e))
	if event == auditlog.Undo {
		row.UndoneBy = c.undoers[e.Saga]
	}
}

// statusOf tells a step that was never made from one that failed, and one that was taken back from one that had changed nothing.
func statusOf(e auditlog.Entry) saga.Status {
	status := saga.Status(e.Status)
	switch {
	case e.HadNothingToRestore:
		return NothingToRestore
	case status == saga.Failed && (strings.HasPrefix(e.Reason, "not run") || strings.HasPrefix(e.Reason, "not sent")):
		return NotRun
	}
	return status
}
