package standin

import (
	"bufio"
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"strings"

	"github.com/tidwall/sjson"

	"github.com/chronoguard/chronoguard/internal/sys/watch"
)

// EventName is that of the event by which the watcher turns to the hook. The event's member NeedKey is a [Need].
const (
	EventName = "ChronoguardWatcher"
	NeedKey   = "need"
)

// A Need is why a command waits for the hook. It has one of three reasons.
type Need struct {
	// IsHidden is set if the command may change things unseen from now on.
	IsHidden bool `json:"hidden,omitzero"`
	// Connects is where it is about to connect to. IsAnswered is false if nothing listens there.
	Connects   watch.Address `json:"connects,omitzero"`
	IsAnswered bool          `json:"answered,omitzero"`
	// Unkept is a path that it is about to change, and Why says why no copy of that can be kept.
	Unkept string `json:"unkept,omitempty"`
	Why    string `json:"why,omitempty"`
}

// A Reply is the hook's.
type Reply struct {
	// Refusal, unless it is "", says why the command may not go on with that.
	Refusal string `json:"refusal,omitempty"`
	// Hidden says why the command may now change files unseen, or is "".
	Hidden string `json:"hidden,omitempty"`
	// Remark is for the step.
	Remark string `json:"remark,omitempty"`
	// Fault says why the hook could not do its work, or is "".
	Fault string `json:"fault,omitempty"`
}

// ask runs the hook. say gets the line by which that tells how to decide a held call.
func (c *command) ask(need Need, say func(line string)) Reply {
	failed := Reply{Fault: "the hook did not answer"}
	event, err := sjson.Set(c.ticket.Event, NeedKey, need)
	if err != nil || c.ticket.Hook == nil {
		return failed
	}
	var out bytes.Buffer
	hook := exec.Command(c.ticket.Hook[0], c.ticket.Hook[1:]...)
	hook.Env = append(os.Environ(), "CHRONOGUARD_HOME="+c.stateFolder)
	hook.Stdin, hook.Stdout = strings.NewReader(event), &out
	errorStream, err := hook.StderrPipe()
	if err != nil || hook.Start() != nil {
		return failed
	}
	for lines := bufio.NewScanner(errorStream); lines.Scan(); {
		if strings.Contains(lines.Text(), " waits for approval ") {
			say(lines.Text())
		}
	}
	_ = hook.Wait() // the watcher may have reaped it, so only its output counts
	var reply Reply
	if json.Unmarshal(out.Bytes(), &reply) != nil {
		return failed
	}
	return reply
}
