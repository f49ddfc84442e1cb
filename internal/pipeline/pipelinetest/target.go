package pipelinetest

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
	"github.com/chronoguard/chronoguard/saga"
)

// A Table is a target of keys and values in memory. Its one write is set {key, value}.
// It is also the smallest example of a [target.Target].
type Table struct {
	// Name is its address. One with a name takes only the calls whose key starts with that, or with "both".
	Name string
	// Ignores is set while it takes no call at all.
	Ignores bool
	// BeforeRestore, if set, is called just before an undo changes a key. A test stops the undo there.
	BeforeRestore func(key string)

	mu       sync.Mutex // guards values and restored
	values   map[string]string
	restored []string
}

// NewTable returns an empty table.
func NewTable(name string) *Table { return &Table{Name: name, values: map[string]string{}} }

// Get returns the value of a key, which is "" at first.
func (t *Table) Get(key string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.values[key]
}

// Set is what the tool does, or a person.
func (t *Table) Set(key, value string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.values[key] = value
}

// Restored returns the keys that undos have changed, in order.
func (t *Table) Restored() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.restored)
}

// Kind is for [target.Target].
func (*Table) Kind() target.Kind { return "table" }

// Address is for [target.Target].
func (t *Table) Address() (string, error) { return t.Name, nil }

// Note is for [target.Reopened].
func (*Table) Note() string { return "" }

// Close is for [target.Reopened].
func (*Table) Close() {}

// Plan is for [target.Target].
func (t *Table) Plan(_ context.Context, call target.Call) target.Plan {
	p := &setPlan{table: t}
	_ = rawjson.Decode(call.Arguments, p) // the tests write these themselves
	if t.Ignores || !strings.HasPrefix(p.Key, t.Name) && !strings.HasPrefix(p.Key, "both") {
		return nil
	}
	p.Before = t.Get(p.Key)
	return p
}

// Load is for [target.Target].
func (t *Table) Load(stored string) (target.Plan, error) {
	p := &setPlan{table: t}
	return p, rawjson.Decode(stored, p)
}

type setPlan struct {
	table  *Table
	Key    string `json:"key"`
	Value  string `json:"value"`
	Before string `json:"before"`
}

func (p *setPlan) Encode() string { return rawjson.Encode(p) }

func (p *setPlan) Facts() target.Facts {
	touches := target.Resources{Known: true, Names: []string{p.table.Name + p.Key}}
	return target.Facts{Reversibility: compensate.Compensable, Verified: true, Foreseen: true, Serial: true, Touches: touches}
}

func (p *setPlan) Show(context.Context, target.Side) target.View {
	return target.View{Via: []string{"set"}, From: "=" + p.Before, To: "=" + p.Value}
}

func (*setPlan) Capture(context.Context) {}

func (p *setPlan) Check(context.Context, target.Result) target.Effect {
	switch p.table.Get(p.Key) {
	case p.Before:
		return target.Effect{Change: compensate.Unchanged}
	case p.Value:
		return target.Effect{Change: compensate.Explained, AsForeseen: true}
	}
	return target.Effect{Change: compensate.Foreign}
}

func (p *setPlan) statusAfter(undo target.Undo) saga.Status {
	now := p.table.Get(p.Key)
	if undo.Force || now == p.Before && undo.Doubt == "" || now == p.Value && undo.Obstacle == "" {
		return saga.Compensated
	}
	return saga.Conflict
}

func (p *setPlan) Forecast(_ context.Context, undo target.Undo, assumed target.Assumed) (target.Forecast, error) {
	if len(assumed) > 0 {
		return target.Forecast{Status: saga.Compensated, Detail: target.NotCheckedYet}, nil
	}
	return target.Forecast{Status: p.statusAfter(undo)}, nil
}

func (p *setPlan) Reverse(_ context.Context, progress saga.Progress, _ string) (target.Plan, error) {
	return &setPlan{table: p.table, Key: p.Key, Before: cmp.Or(string(progress.From), p.Value), Value: p.Before}, nil
}

func (p *setPlan) Restore(ctx context.Context, undo target.Undo) (saga.Step, error) {
	step := undo.Step
	status := p.statusAfter(undo)
	if now := p.table.Get(p.Key); status == saga.Compensated && now != p.Before {
		step.Progress = saga.Progress{}
		if now != p.Value {
			step.Progress.From = compensate.State(now)
		}
		if err := undo.Announce(ctx, &step, "{}"); err != nil { // another process may have taken the step over
			return step, err
		}
		p.putBack()
	}
	step.Status = status
	return undo.Conclude(ctx, step), nil
}

func (p *setPlan) putBack() {
	if p.table.BeforeRestore != nil {
		p.table.BeforeRestore(p.Key)
	}
	p.table.mu.Lock()
	defer p.table.mu.Unlock()
	p.table.values[p.Key] = p.Before
	p.table.restored = append(p.table.restored, p.Key)
}
