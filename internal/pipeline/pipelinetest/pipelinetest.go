// Package pipelinetest runs pipelines and undos inside a synctest bubble, on a
// real SQLite store and a fake target. A test can then place an answer, a lost
// lease or a second undo at the very moment that it wants.
package pipelinetest

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/internal/approval/hold"
	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/pipeline"
	"github.com/chronoguard/chronoguard/internal/policy"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/background"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/undo"
	"github.com/chronoguard/chronoguard/saga"
)

// A World is one state folder and two tables. Every call changes Table, and some change Other too.
type World struct {
	*testing.T
	Home         *home.Home
	Table, Other *Table
	Leases       *Coordinator
	// Config is what the next guard gets. At first it lets every call through.
	Config pipeline.Config
}

// NewWorld has to be called inside the bubble.
func NewWorld(t *testing.T) *World {
	w := &World{T: t, Table: NewTable(""), Other: NewTable("other"), Leases: &Coordinator{leases: map[string]chan struct{}{}}}
	dir := t.TempDir()
	var err error
	w.Home, err = home.Open(dir, "", "")
	w.Check(err)
	w.Check(w.Home.Store.Close())
	w.Home.Store, err = store.OpenSQLite(dir, w.Leases)
	w.Check(err)
	t.Cleanup(w.Home.Close)
	w.Config = pipeline.Config{
		Home: w.Home, Policy: policy.Policy{Mode: policy.Log},
		Asking: hold.Settings{Via: []store.Channel{store.Terminal}, Hold: 50 * time.Second, Timeout: 15 * time.Minute, OnNobody: hold.Wait},
		Sagas:  pipeline.SagaSettings{Idle: 5 * time.Minute, OnFailure: pipeline.RollBackOnFailure},
		Kinds:  target.Kinds{w.Table.Kind(): w.tableAt},
	}
	return w
}

func (w *World) tableAt(address string) target.Reopened {
	if address == w.Other.Name {
		return w.Other
	}
	return w.Table
}

// Check ends the test on an error.
func (w *World) Check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// Equal ends the test unless two texts are equal.
func (w *World) Equal(got, want string) {
	w.Helper()
	if got != want {
		w.Fatalf("got  %s\nwant %s", got, want)
	}
}

// Saga returns the newest saga and the statuses of its steps, as a command would see them.
func (w *World) Saga() (found store.Saga, statuses string) {
	w.Helper()
	found, steps, err := journal.New(w.Home).Find(w.Context(), "", journal.View{})
	w.Check(err)
	var all []string
	for _, step := range steps {
		all = append(all, string(step.Status))
	}
	return found, strings.Join(all, " ")
}

// State returns the newest saga's state, and after a colon the statuses of its steps.
func (w *World) State() string {
	w.Helper()
	found, statuses := w.Saga()
	return string(found.State) + ": " + statuses
}

// Undo undoes the newest saga, as the command does.
func (w *World) Undo(options saga.Options) (saga.Report, error) {
	found, _ := w.Saga()
	leader := undo.Leader{Home: w.Home, Targets: target.NewPool(w.Config.Kinds), Options: options}
	return leader.Run(w.Context(), auditlog.Entry{}, store.Rollback{Saga: found.ID})
}

// A Guard is a pipeline with the least of a front.
type Guard struct {
	*pipeline.Pipeline
	world *World
	work  *background.Group
}

// Guard starts a guard, which the end of the test ends.
func (w *World) Guard() *Guard {
	g := &Guard{world: w, work: background.New()}
	source := pipeline.Source{Name: func() string { return "table" }, Key: "table", Tools: pipeline.FixedTools(toolNamed), Targets: []target.Target{w.Table, w.Other}}
	g.Pipeline = pipeline.New(w.Config, source, g.work)
	w.Cleanup(g.End)
	return g
}

// End ends the guard as the end of its input does.
func (g *Guard) End() {
	g.Disconnect()
	g.work.Cancel(errors.New("the guard is ending"))
	g.work.Wait(time.Second)
	g.Close()
}

// Set returns the call that sets a key.
func Set(key, value string) pipeline.Call {
	return pipeline.Call{Tool: "set", Arguments: `{"key":"` + key + `","value":"` + value + `"}`}
}

// Ended returns the outcome of a call with this status.
func Ended(status saga.Status) pipeline.Outcome {
	return pipeline.Outcome{Result: target.Result{Status: status}}
}

// Start begins a call that has to be let through.
func (g *Guard) Start(call pipeline.Call) pipeline.Running {
	g.world.Helper()
	return g.MustBegin(g.Arrive(call))
}

// MustBegin begins a call that has arrived, and has to be let through.
func (g *Guard) MustBegin(ticket *pipeline.Ticket) pipeline.Running {
	g.world.Helper()
	running, err := g.Begin(g.world.Context(), ticket)
	g.world.Check(err)
	return running
}

// Write sets each of the keys to "new", one call after the other.
func (g *Guard) Write(keys ...string) {
	g.world.Helper()
	for _, key := range keys {
		ticket := g.Start(Set(key, "new"))
		g.world.Table.Set(key, "new")
		g.Finish(ticket, Ended(saga.Done))
	}
}

// toolNamed knows the read "get". Every other name is a write.
func toolNamed(name string) pipeline.Tool {
	verdict := pipeline.Fixed{Class: classify.Mutating, Reason: "it sets a key"}
	if name == "get" {
		verdict.Class = classify.Read
	}
	return pipeline.Tool{Classifier: verdict, Listed: true}
}
