package mailbox_test

import (
	"strings"
	"testing"

	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/mailbox"
	"github.com/chronoguard/chronoguard/internal/store"
)

// An agent can make its next call as soon as a result has been written, which is before Deliver returns.
func TestMessagesThatDidNotFitAreKnownOfWhileTheResultIsWritten(t *testing.T) {
	h, err := home.Open(t.TempDir(), "", "")
	if err != nil {
		t.Fatal(err)
	}
	defer h.Close()
	for _, text := range []string{strings.Repeat("long ", 100), "second"} {
		if err := mailbox.Send(t.Context(), h, store.Message{To: "bob", Text: text}); err != nil {
			t.Fatal(err)
		}
	}
	deliverer := &mailbox.Deliverer{Home: h, Agent: "bob", Presence: h.Store.NewPresence()}
	defer deliverer.Presence.End()

	for _, want := range []struct {
		text       string
		isMoreLeft bool
	}{{"1 more waiting", true}, {"second", false}} {
		err := deliverer.Deliver(t.Context(), 300, func(block string) error {
			if !strings.Contains(block, want.text) || deliverer.Maybe() != want.isMoreLeft {
				t.Errorf("want %+v, but Maybe is %t while this is written:\n%s", want, deliverer.Maybe(), block)
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}
