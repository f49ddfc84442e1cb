package upstream

import (
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/chronoguard/chronoguard/internal/jsonrpc"
)

// A pump reads a server's output and passes each line on, in order.
//
// As a rule one goroutine does both, which is the fastest way. But passing a
// line on blocks if the client has stopped reading, and the answer to an inverse
// may be next. So a second goroutine can take over the reading. It delivers the
// answers to the guard's own requests at once, and queues all other lines.
type pump struct {
	link  *link
	lines *jsonrpc.Reader // used only by the goroutine that is reading

	// mu guards the fields below, and changed is signalled when one of them has changed.
	mu      sync.Mutex
	changed *sync.Cond
	reading bool // a goroutine is reading
	passing bool // a goroutine is passing a line on, and will pass on the backlog too
	ended   bool // the output has ended
	backlog []outputLine
	queued  int // the bytes in the backlog
}

// An outputLine is a line, or the news of one that was too long to read.
type outputLine struct {
	text    string
	tooLong *jsonrpc.TooLong
}

func newPump(l *link, output io.Reader) *pump {
	p := &pump{link: l, lines: jsonrpc.NewReader(output, l.options.MaxLine), reading: true}
	p.changed = sync.NewCond(&p.mu)
	return p
}

// run returns once the output has ended and all of it has been passed on.
func (p *pump) run() {
	p.read()
	p.mu.Lock()
	defer p.mu.Unlock()
	for !p.ended || p.passing {
		p.changed.Wait()
	}
}

// relieve has another goroutine take over the reading, if nobody is reading now.
func (p *pump) relieve() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.reading && !p.ended {
		p.reading = true
		go p.read()
	}
}

// read returns when the output has ended or another goroutine has taken over.
func (p *pump) read() {
	for {
		var line outputLine
		var err error
		line.text, err = p.lines.Next()
		if err != nil && !errors.As(err, &line.tooLong) {
			p.end()
			return
		}
		if p.isBlocked() && p.answerOwn(line) {
			continue
		}
		if mustPass := p.enqueue(line); !mustPass {
			continue
		}
		if relieved := p.passBacklog(); relieved {
			return
		}
	}
}

func (p *pump) end() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ended = true
	p.changed.Broadcast()
}

func (p *pump) isBlocked() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.passing
}

// answerOwn delivers a line if it answers a request of the guard's own, and reports whether it did.
func (p *pump) answerOwn(line outputLine) bool {
	m, ok := jsonrpc.FromServer(line.text)
	if !ok || !m.IsResponse() || !strings.HasPrefix(m.ID, `"`+p.link.prefix) {
		return false
	}
	p.link.answer(m)
	return true
}

// enqueue adds a line to the backlog. It reports whether the caller has to pass
// the backlog on, since no other goroutine is doing so.
func (p *pump) enqueue(line outputLine) (mustPass bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.queued > p.link.options.MaxLine {
		p.changed.Wait()
	}
	p.backlog = append(p.backlog, line)
	p.queued += len(line.text)
	if p.passing {
		return false
	}
	p.passing, p.reading = true, false
	return true
}

// passBacklog empties the backlog, and reports whether another goroutine has
// taken over the reading meanwhile.
func (p *pump) passBacklog() (relieved bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.backlog) > 0 {
		lines := p.backlog
		p.backlog, p.queued = nil, 0
		p.changed.Broadcast()
		p.mu.Unlock()
		for _, line := range lines {
			p.pass(line)
		}
		p.mu.Lock()
	}
	relieved = p.reading
	p.passing, p.reading = false, true
	p.changed.Broadcast()
	return relieved
}

func (p *pump) pass(line outputLine) {
	if line.tooLong != nil {
		p.link.tooLong(line.tooLong)
		return
	}
	p.link.receive(line.text, "")
}
