package hook

import (
	"fmt"
	"io"
	"log/slog"
	"sync"
)

// A Reply is the one answer that an event gets. It is safe for concurrent use.
type Reply struct {
	Client Client
	Event  Event
	out    io.Writer

	mu sync.Mutex // guards the fields below
	// isGiven is set once an answer has been written, and err if that has failed.
	isGiven bool
	err     error
}

// NewReply returns one that writes to out.
func NewReply(out io.Writer, client Client, event Event) *Reply {
	return &Reply{Client: client, Event: event, out: out}
}

// Write sends an answer, unless one has been sent.
func (r *Reply) Write(answer []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.isGiven {
		r.isGiven = true
		_, r.err = r.out.Write(answer)
	}
	return len(answer), r.err
}

// End gives the answer if the hook has given none. A fault keeps a tool from running, but not a turn from starting or from ending.
// It returns an error if a tool is waiting and the client could not be told.
func (r *Reply) End(fault error) error {
	if fault != nil && r.Event.Kind == Before {
		reason := fmt.Sprintf("%s was not run, because the hook failed: %v. A person can look into it with `chronoguard doctor`", r.Event.Tool, fault)
		slog.Error(reason)
		return r.Client.Deny(r, r.Event, "[chronoguard] "+reason+".")
	}
	if fault != nil {
		slog.Warn(fault.Error())
	}
	if err := r.Client.Pass(r, r.Event); r.Event.Kind == Before {
		return err
	}
	return nil
}
