package saga_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"github.com/chronoguard/chronoguard/compensate"
	_ "github.com/chronoguard/chronoguard/internal/testenv/seeded"
	"github.com/chronoguard/chronoguard/saga"
)

// A world is a server with one value, and a journal that a crash can cut off.
type world struct {
	value    string
	sent     []string
	broken   map[string]bool
	saved    saga.Step
	survives int // further saves and calls; negative means all
}

var errCrashed = errors.New("crashed")

func (w *world) alive() bool {
	if w.survives > 0 {
		w.survives--
		return true
	}
	return w.survives < 0
}

func (w *world) Save(_ context.Context, step saga.Step) error {
	if !w.alive() {
		return errCrashed
	}
	w.saved = step
	return nil
}

func (w *world) Read(context.Context, compensate.Call) (compensate.Result, error) {
	return compensate.Result{Text: w.value}, nil
}

func (w *world) Call(_ context.Context, call compensate.Call) (compensate.Result, error) {
	if !w.alive() {
		return compensate.Result{}, errCrashed
	}
	w.value = gjson.GetBytes(call.Arguments, "v").Str
	w.sent = append(w.sent, w.value)
	return compensate.Result{Failed: w.broken[w.value]}, nil
}

func (*world) Idempotent(string) bool { return false }

func plan(recipes []*compensate.Recipe, w *world, value string) *compensate.Plan {
	ctx := context.Background()
	p := compensate.Prepare(ctx, recipes, compensate.Call{Tool: "set", Arguments: fmt.Appendf(nil, `{"v":%q}`, value)}, "op", w)
	w.value = value
	stored := &compensate.Plan{}
	err := p.Finish(ctx, &compensate.Result{}, w)
	if text, marshalErr := json.Marshal(p); errors.Join(err, marshalErr, json.Unmarshal(text, stored)) != nil {
		panic("the plan did not survive being stored")
	}
	return stored
}

var declared, _ = compensate.FromTool([]byte(`{"_meta":{"dev.chronomcp/compensate":{"reversibility":"compensable",
	"compensation":{"toolName":"unset","parameterMapping":{"v":"$.input.v"},"maxRetries":0}}}}`))

func TestInversesRunOnceEachInReverse(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := &world{broken: map[string]bool{}, survives: -1}
		var steps []saga.Step
		var want []string
		left := 0
		for i := range rapid.IntRange(0, 12).Draw(t, "steps") {
			name := fmt.Sprint(i)
			step := saga.Step{Tool: name, Plan: plan(declared, w, name),
				Status: rapid.SampledFrom([]saga.Status{saga.Done, saga.Done, saga.Failed, saga.Unknown, saga.Compensated}).Draw(t, "status")}
			if w.broken[name] = rapid.Bool().Draw(t, "broken"); step.Status == saga.Done {
				want = slices.Insert(want, 0, name)
			}
			if step.Status == saga.Unknown || step.Status == saga.Done && w.broken[name] {
				left++
			}
			steps = append(steps, step)
		}
		report := saga.Rollback(t.Context(), steps, func(ctx context.Context, step saga.Step) saga.Step {
			return saga.Undo(ctx, step, w, w, saga.Options{})
		})
		if !slices.Equal(w.sent, want) || report.Left() != left {
			t.Fatalf("sent %v, want %v and %d left\n%s", w.sent, want, left, report)
		}
	})
}

// A crash at any point of an undo in three stages is never followed by a repeat,
// a false "compensated", or an overwrite of what a person wrote meanwhile.
func TestUndoAfterACrash(t *testing.T) {
	profile, err := compensate.ParseProfile([]byte(`recipes: [{tools: set, state: "server.read('get', {}).text",
		undo: [{call: set, args: {v: '"one"'}}, {call: set, args: {v: '"two"'}}, {call: set, args: {v: before}}]}]`))
	if err != nil {
		t.Fatal(err)
	}
	finished := 0
	for survives := range 8 {
		for _, meddles := range []bool{false, true} {
			w := &world{value: "old", survives: survives}
			w.saved = saga.Step{Status: saga.Done, Plan: plan(profile.Recipes("set"), w, "new")}
			saga.Undo(t.Context(), w.saved, w, w, saga.Options{})
			if w.survives = -1; meddles {
				w.value = "a person's"
			}
			wasOver := !w.saved.Left()
			got := saga.Undo(t.Context(), w.saved, w, w, saga.Options{})
			repeated := len(slices.Compact(slices.Sorted(slices.Values(w.sent)))) != len(w.sent)
			if repeated || meddles && w.value != "a person's" || !wasOver && (got.Status == saga.Compensated) != (w.value == "old") {
				t.Errorf("after %d events: sent %v, value %q, %s", survives, w.sent, w.value, got)
			}
			if w.value == "old" {
				finished++
			}
		}
	}
	if finished < 6 { // only a crash between a middle call and its record leaves a state that nobody can vouch for
		t.Errorf("%d of 8 were finished", finished)
	}
}
