package report

import (
	"testing"

	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/saga"
)

func TestACallIsUndoneOnlyIfAllOfItsStepsAre(t *testing.T) {
	for _, c := range []struct{ files, database, want saga.Status }{
		{saga.Compensated, saga.Compensated, saga.Compensated},
		{saga.Compensated, saga.Done, saga.PartlyUndone},
		{saga.Conflict, saga.Compensated, saga.PartlyUndone},
		{NothingToRestore, saga.Compensated, saga.Compensated},
		{NothingToRestore, saga.Conflict, saga.Conflict},
		{saga.Done, saga.Unknown, saga.Unknown},
	} {
		var row Row
		row.setStatus(8, c.database)
		row.setStatus(7, c.files)
		if row.Status != string(c.want) || row.Step != 7 {
			t.Errorf("%s and %s give step %d and %s, want 7 and %s", c.files, c.database, row.Step, row.Status, c.want)
		}
	}
}

func TestAVoteDecidesNothingIfTheLogDoesNotSayHowManyAreNeeded(t *testing.T) {
	var row Row
	row.openRequest("request", 0)
	row.addVote(store.Vote{Person: "first", Via: store.Terminal, Approve: true})
	if row.Decision != string(store.Pending) || row.By != "first" {
		t.Errorf("got %s by %q, want pending by first", row.Decision, row.By)
	}
}
