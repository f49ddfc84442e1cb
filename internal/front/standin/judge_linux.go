package standin

import (
	"cmp"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/sys/watch"
	"github.com/chronoguard/chronoguard/internal/target/folder"
	"github.com/chronoguard/chronoguard/internal/target/folder/trace"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// A judge answers the calls of one shell's processes.
type judge struct {
	*command
	recorder    *trace.Recorder
	isForAgents func(words []string) bool
	// twin is another file that has been found to be this program, or nil.
	twin fs.FileInfo
	// isClosed is set once the step has ended. Only the guard's own files are looked after then.
	isClosed bool
	// listens has the places at which the command's own processes take connections.
	listens map[string]bool
	needs   map[string]*waiting
}

// waiting is a need that the hook is asked about once, however many calls have it.
type waiting struct {
	once      sync.Once
	reply     atomic.Pointer[Reply]
	isApplied bool
}

func (c *command) newJudge(call string, isForAgents func([]string) bool) (_ watch.Judge, err error) {
	if c.ticket, err = c.traces.Ticket(call); err != nil {
		return nil, err
	}
	rules, canBeMadeAgain := folder.ForWatcher(c.stateFolder, c.ticket.Root)
	recorder, err := c.traces.NewRecorder(c.ticket, rules, canBeMadeAgain)
	return &judge{command: c, recorder: recorder, isForAgents: isForAgents, listens: map[string]bool{}, needs: map[string]*waiting{}}, err
}

// The errors of the next three are dropped. A log that cannot be written fails the next write too, which is then held.

func (j *judge) ShellStarted() { _ = j.recorder.Started() }

func (j *judge) Tick() {
	if j.isClosed = j.isClosed || j.recorder.IsClosed(); !j.isClosed {
		j.recorder.Settle()
	}
}

func (j *judge) ShellEnded(hasSurvivors bool) {
	if !hasSurvivors {
		j.recorder.SettleAtEnd()
	}
	_ = j.recorder.Ended(hasSurvivors)
}

func (j *judge) Judge(call watch.Call) watch.Verdict {
	if sealed, isOwnWork := j.sealedPathOf(call); isOwnWork {
		return watch.Verdict{}
	} else if sealed != "" {
		return refusal("a command may not change %s, by which the guard could be switched off. A person can", sealed)
	}
	switch {
	case j.isClosed, j.isPushArriving(call):
	case call.Op == watch.Listen:
		j.listens[PlaceOf(call.Address)] = true
	case call.Op == watch.Connect:
		return j.connect(call.Address)
	case call.Op == watch.Hide:
		return j.hide(call.Why)
	default:
		if err := j.recorder.Before(call); err != nil && !j.recorder.IsClosed() {
			return j.holdUnkept(call, err)
		}
	}
	return watch.Verdict{}
}

// isPushArriving reports whether a call is that of a remote on this machine, which counts like any other.
// The hook has seen the push in the command, and says what becomes of it.
func (j *judge) isPushArriving(call watch.Call) bool {
	if call.Path == "" || isWithin(call.Path, j.ticket.Root) || !strings.Contains(j.ticket.Command, " push") {
		return false
	}
	_, words := watch.CommandOf(call.Process)
	return strings.HasSuffix(words[0], "git-receive-pack") || len(words) > 1 && words[1] == "receive-pack"
}

func refusal(format, path string) watch.Verdict {
	return watch.Verdict{Refusal: plain.Line("[chronoguard] " + fmt.Sprintf(format, project.Abbreviated(path)) + ".")}
}

// replyTo returns the hook's reply, or else the verdict that waits for it. key is equal for needs that have one reply.
func (j *judge) replyTo(key string, need Need) (*Reply, watch.Verdict) {
	w := j.needs[key]
	if w == nil {
		w = &waiting{}
		j.needs[key] = w
	}
	reply := w.reply.Load()
	if reply == nil {
		return nil, watch.Verdict{Wait: func(say func(string)) {
			w.once.Do(func() { w.reply.Store(new(j.ask(need, say))) })
		}}
	}
	if !w.isApplied {
		w.isApplied = true
		j.note(*reply)
	}
	return reply, watch.Verdict{}
}

// note drops errors, since the next write finds a log that is broken.
func (j *judge) note(reply Reply) {
	if reply.Hidden != "" {
		_ = j.recorder.Hidden(reply.Hidden)
	}
	if reply.Remark != "" {
		_ = j.recorder.Remark(reply.Remark)
	}
}

func (j *judge) hide(why string) watch.Verdict {
	if j.needs["hidden"] == nil {
		_ = j.recorder.Hidden(why) // the next write finds a log that is broken
	}
	_, verdict := j.replyTo("hidden", Need{IsHidden: true})
	return verdict
}

// holdUnkept asks a person once. Their answer holds for all of the command's writes of which no copy can be kept.
func (j *judge) holdUnkept(call watch.Call, why error) watch.Verdict {
	path := call.Path
	if call.Op == watch.Move && trace.IsFile(call.To) {
		path = call.To
	}
	reply, verdict := j.replyTo("unkept", Need{Unkept: path, Why: why.Error()})
	switch {
	case reply == nil:
		return verdict
	case reply.Refusal != "" || reply.Fault != "":
		verdict = refusal("%s was not changed, since no copy of it can be kept", path)
		verdict.Refusal += plain.Line(fmt.Sprintf(" (%v). The change was %s.", why, cmp.Or(reply.Refusal, "not put to a person, since "+reply.Fault)))
		return verdict
	}
	_ = j.recorder.Unkept(path) // a full disk may keep even that out
	return watch.Verdict{}
}

// maxAddresses is how many the hook is asked about for one command, apart from the usual ones of databases.
const maxAddresses = 32

func (j *judge) connect(address watch.Address) watch.Verdict {
	isOwn := address.IsLocal() && j.listens[PlaceOf(address)]
	if isOwn || isHarmless(address) || len(j.needs) > maxAddresses && DatabaseAt(address) == "" {
		return watch.Verdict{}
	}
	need := Need{Connects: address, IsAnswered: j.needs[fmt.Sprint(address, true)] != nil || watch.IsListening(address)}
	if address.Path != "" && !need.IsAnswered {
		return watch.Verdict{}
	}
	reply, verdict := j.replyTo(fmt.Sprint(address, need.IsAnswered), need)
	switch {
	case reply == nil:
	case reply.Refusal != "":
		verdict.Refusal = plain.Line(fmt.Sprintf("[chronoguard] The connection to %s was %s.", address, reply.Refusal))
	case reply.Fault != "" && address.IsLocal():
		return j.hide("it connected to " + address.String())
	default:
		_ = j.recorder.Connected(address) // a connection that is not noted counts as someone else's
	}
	return verdict
}
