package saga_test

import (
	"context"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/saga"
)

// A busyWorld refuses to set one value the first time, as a server does when someone else writes at that moment.
type busyWorld struct {
	*world
	refuses string
	// rival, if not empty, is what the other writer leaves.
	rival string
}

func (w *busyWorld) Call(ctx context.Context, call compensate.Call) (compensate.Result, error) {
	if gjson.GetBytes(call.Arguments, "v").Str != w.refuses {
		return w.world.Call(ctx, call)
	}
	w.refuses = ""
	if w.rival != "" {
		w.value = w.rival
	}
	return compensate.Result{Failed: true, Text: "busy"}, nil
}

func TestARetryOverwritesNobody(t *testing.T) {
	profile, err := compensate.ParseProfile([]byte(`recipes: [{tools: set, state: "server.read('get', {}).text", maxRetries: 1,
		undo: [{call: set, each: "['one', 'two']", args: {v: item}}, {call: set, args: {v: before}}]}]`))
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		refuses, rival, value, detail string
		status                        saga.Status
	}{
		{refuses: "one", value: "old", status: saga.Compensated, detail: "verified"},
		{refuses: "two", value: "old", status: saga.Compensated, detail: "verified"},
		{refuses: "old", value: "old", status: saga.Compensated, detail: "verified"},
		{refuses: "one", rival: "a person's", value: "a person's", status: saga.CompensationFailed, detail: "not tried again"},
		{refuses: "old", rival: "a person's", value: "a person's", status: saga.CompensationFailed, detail: "not tried again"},
	} {
		w := &busyWorld{world: &world{value: "old", survives: -1}, refuses: test.refuses, rival: test.rival}
		step := saga.Step{Status: saga.Done, Plan: plan(profile.Recipes("set"), w.world, "new")}
		got := saga.Undo(t.Context(), step, w, w, saga.Options{})
		if w.value != test.value || got.Status != test.status || !strings.Contains(got.Detail, test.detail) {
			t.Errorf("%+v: the value is %q, and the step is %s", test, w.value, got)
		}
	}
}
