// Package upstream is the guard's side of its connection to one MCP server,
// over stdio or Streamable HTTP. It matches answers to requests, makes the
// guard's own calls between the client's, and brings back a server that died.
package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/chronoguard/chronoguard/internal/jsonrpc"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
	"github.com/chronoguard/chronoguard/saga"
)

// A server that dies this often within restartWindow is given up.
const (
	maxRestarts   = 5
	restartWindow = time.Minute
)

// A Reply is a server's answer, or the reason why there is none. An Err that
// wraps [saga.ErrNotSent] means that the server never got the request; after
// any other, it may have acted.
type Reply struct {
	jsonrpc.Message
	Err error
}

func notSent(err error) error { return fmt.Errorf("%w: %w", saga.ErrNotSent, err) }

// Options say how to treat a server.
type Options struct {
	MaxLine int
	Stderr  io.Writer // the server's own, and what it prints that is not JSON-RPC
	// Logger gets what a person should know of the server. If it is nil, the default one does.
	Logger *slog.Logger
	Logins string // the folder of OAuth tokens
	// Receive gets the server's requests and notifications. If it is nil there
	// is no client, and the Server answers for one.
	Receive func(jsonrpc.Message)
}

// A transport is one life of a connection.
type transport interface {
	// send returns an error only if m did not reach the server.
	send(m jsonrpc.Message) error
	// hurry sees to it that the answers to our own requests are read, even if the
	// client is not taking what came before them.
	hurry()
	// close gives a server so long to end by itself.
	close(timeout time.Duration)
}

// A link ties a transport to the Server that it reports to.
type link struct {
	*Server
	transport
	dead bool // under Server.mu
}

type pending struct {
	request jsonrpc.Message
	reply   func(Reply)
	link    *link
}

// A Server is safe for concurrent use.
type Server struct {
	spec    Spec
	options Options
	prefix  string // of the ids of our own requests
	nextID  atomic.Int64
	done    chan struct{}

	// dialing lets one request at a time start the server again.
	dialing sync.Mutex

	// mu guards the fields below, and each link's dead.
	mu        sync.Mutex
	current   *link // nil while the server is down
	pending   map[string]pending
	answered  bool // it has worked, so it is worth starting again
	deaths    []time.Time
	status    int
	closed    bool
	handshake handshake

	tools toolCache
}

// Start starts or dials the server. The handshake is the client's to make, or see Open.
func Start(spec Spec, options Options) (*Server, error) {
	s := &Server{spec: spec, options: options, prefix: "chronoguard-" + ident.New() + "-", done: make(chan struct{}), pending: map[string]pending{}}
	s.mu.Lock() // the server may end before dial returns
	defer s.mu.Unlock()
	var err error
	s.current, err = s.dial()
	return s, err
}

func (s *Server) dial() (l *link, err error) {
	l = &link{Server: s}
	if s.spec.URL != "" {
		l.transport, err = dialHTTP(l)
	} else {
		l.transport, err = startProcess(l)
	}
	return l, err
}

// Remote reports whether the server outlives our connection to it.
func (s *Server) Remote() bool { return s.spec.URL != "" }

// Done is closed when the server has gone for good.
func (s *Server) Done() <-chan struct{} { return s.done }

// Close ends the server, and returns its exit status.
func (s *Server) Close(timeout time.Duration) int {
	s.mu.Lock()
	l := s.current
	s.giveUp()
	s.mu.Unlock()
	if l != nil {
		l.close(timeout)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.status
}

func (s *Server) giveUp() {
	if !s.closed {
		s.closed = true
		close(s.done)
	}
}

// Forward sends a client's message. reply is called once for each request in
// it, and must not wait for the server.
func (s *Server) Forward(m jsonrpc.Message, reply func(Reply)) {
	l, err := s.connected(m)
	if err != nil {
		for _, part := range m.Parts() {
			if part.IsRequest() {
				reply(Reply{jsonrpc.Message{ID: part.ID}, notSent(err)})
			}
		}
		return
	}
	l.forward(m, reply)
}

func (l *link) forward(m jsonrpc.Message, reply func(Reply)) {
	l.mu.Lock()
	for _, part := range m.Parts() {
		l.handshake.observeClient(part)
		if part.IsRequest() {
			l.pending[jsonrpc.Key(part.ID)] = pending{part, reply, l}
		}
	}
	l.mu.Unlock()
	if err := l.send(m); err != nil {
		l.fail(m, notSent(err))
	}
}

// Forget stops waiting for the answer to a request that was cancelled.
func (s *Server) Forget(id string) { s.take(id) }

// Fail answers a request with an error in the server's place.
func (s *Server) Fail(id string, why error) {
	if p, ok := s.take(id); ok {
		p.reply(Reply{jsonrpc.Message{ID: id}, why})
	}
}

func (s *Server) take(id string) (pending, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p, ok := s.pending[jsonrpc.Key(id)]
	delete(s.pending, jsonrpc.Key(id))
	return p, ok
}

// connected returns the link, after starting the server again if m needs that.
func (s *Server) connected(m jsonrpc.Message) (*link, error) {
	s.mu.Lock()
	l, closed, deaths := s.current, s.closed, len(s.deaths)
	s.mu.Unlock()
	switch {
	case closed:
		return nil, errors.New("the server has exited")
	case l != nil:
		return l, nil
	case !m.IsRequest() && m.Batch == nil:
		return nil, errors.New("the server that this was meant for has gone")
	}
	if !s.dialing.TryLock() { // another request is at it
		s.dialing.Lock()
		s.dialing.Unlock() //nolint:staticcheck // the lock was only waited for
		return s.connected(m)
	}
	defer s.dialing.Unlock()
	return s.restart(deaths)
}

func (s *Server) restart(deaths int) (*link, error) {
	if deaths > 0 {
		select {
		case <-time.After(100 * time.Millisecond << (deaths - 1)):
		case <-s.done:
			return nil, errors.New("the server has exited")
		}
	}
	s.mu.Lock()
	current := s.current
	s.mu.Unlock()
	if current != nil {
		return current, nil
	}
	l, err := s.dial()
	if err != nil {
		return nil, err
	}
	err = l.repeatHandshake()
	s.mu.Lock()
	switch {
	case err != nil:
	case s.closed:
		err = errors.New("the guard is ending")
	case l.dead:
		err = fmt.Errorf("it exited with status %d", s.status)
	default:
		s.current = l
	}
	s.mu.Unlock()
	if err != nil {
		l.close(0)
		return nil, fmt.Errorf("the server could not be started again: %w", err)
	}
	return l, nil
}

// receive takes a line from the server, and reports whether it answers the
// request whose Key is about.
func (l *link) receive(line, about string) (answers bool) {
	m, ok := jsonrpc.FromServer(line)
	if !ok {
		_, _ = io.WriteString(l.options.Stderr, l.spec.hide(line)) // nobody could be told of a failure
		if m.ID != "" && (m.Result != "" || m.Error != "") {
			l.Fail(m.ID, errors.New("the server's answer is not valid JSON"))
		}
		return false
	}
	for _, part := range m.Parts() {
		if part.About = about; part.IsResponse() && part.ID != "null" && part.ID != "" {
			answers = answers || about != "" && jsonrpc.Key(part.ID) == about
			l.answer(part)
		} else {
			l.notice(part)
		}
	}
	return answers
}

func (l *link) answer(m jsonrpc.Message) {
	p, ok := l.take(m.ID)
	if !ok {
		return // it was cancelled, or is the late answer to a call of our own
	}
	l.mu.Lock()
	l.answered = true
	l.handshake.observeAnswer(p.request, m)
	l.mu.Unlock()
	m.About = jsonrpc.Key(p.request.ID)
	p.reply(Reply{Message: m})
}

func (l *link) notice(m jsonrpc.Message) {
	if m.Method == "notifications/tools/list_changed" {
		l.ToolsChanged()
	}
	l.mu.Lock()
	l.handshake.observeServer(m)
	// A server that is being started again is not the client's business yet.
	standIn := l.options.Receive == nil || l.current != l
	l.mu.Unlock()
	if !standIn {
		l.options.Receive(m)
	} else if m.IsRequest() {
		go l.forward(l.answerForClient(m), nil)
	}
}

// fail answers the requests in m with an error.
func (l *link) fail(m jsonrpc.Message, err error) {
	for _, part := range m.Parts() {
		if part.IsRequest() {
			l.Fail(part.ID, err)
		}
	}
}

func (l *link) failAll(err error) {
	var requests []jsonrpc.Message
	l.mu.Lock()
	for _, p := range l.pending {
		if p.link == l {
			requests = append(requests, p.request)
		}
	}
	l.mu.Unlock()
	for _, request := range requests {
		l.fail(request, err)
	}
}

// tooLong answers for a line that had to be skipped.
func (l *link) tooLong(e *jsonrpc.TooLong) {
	l.options.logger().Warn("from the server", "error", e)
	switch {
	case e.Method != "" && e.ID != "":
		go l.forward(jsonrpc.Failure(e.ID, jsonrpc.CodeInvalidRequest, e.Error()), nil)
	case e.Method != "":
	case e.ID != "":
		l.Fail(e.ID, e)
	default:
		l.failAll(e) // it could have been the answer to any of them
	}
}

// ended takes the exit of the server's process.
func (l *link) ended(status int) {
	l.mu.Lock()
	l.status, l.dead = status, true
	if l.current == l {
		l.current = nil
	}
	for len(l.deaths) > 0 && time.Since(l.deaths[0]) > restartWindow {
		l.deaths = l.deaths[1:]
	}
	l.deaths = append(l.deaths, time.Now())
	expected, final := l.closed, !l.answered || len(l.deaths) > maxRestarts
	l.mu.Unlock()
	l.ToolsChanged()
	if !expected && final && l.options.Receive != nil { // without a client, the call that failed says it
		l.options.logger().Warn(fmt.Sprintf("the server exited with status %d", status))
	} else if !expected && !final {
		l.options.logger().Warn(fmt.Sprintf("the server exited with status %d; it will be started again when it is needed", status))
	}
	l.failAll(fmt.Errorf("the server exited with status %d", status))
	if final {
		l.mu.Lock()
		l.giveUp()
		l.mu.Unlock()
	}
}

// expired is called when the server has forgotten our session. It has not
// acted on m, so m goes again in a new one, once.
func (l *link) expired(m jsonrpc.Message) {
	l.mu.Lock()
	if l.current == l {
		l.current = nil
	}
	l.mu.Unlock()
	l.ToolsChanged()
	again, err := l.connected(m)
	for _, part := range m.Parts() {
		if !part.IsRequest() {
			continue
		}
		switch p, ok := l.take(part.ID); {
		case !ok:
		case err != nil || p.request.Resent:
			p.reply(Reply{jsonrpc.Message{ID: part.ID}, notSent(cmp.Or(err, errSessionGone))})
		default:
			part.Resent = true
			again.forward(part, p.reply)
		}
	}
}

// Call makes a request of our own. A JSON-RPC error is an answer, not an error.
func (s *Server) Call(ctx context.Context, method, params string) (jsonrpc.Message, error) {
	l, err := s.connected(jsonrpc.Request("0", method, ""))
	if err != nil {
		return jsonrpc.Message{}, notSent(err)
	}
	return l.call(ctx, method, params)
}

func (s *Server) newID() string {
	return rawjson.Quote(s.prefix + strconv.FormatInt(s.nextID.Add(1), 10))
}

// hurryEvery is how long a request of our own waits behind a client that does not read.
const hurryEvery = 20 * time.Millisecond

func (l *link) call(ctx context.Context, method, params string) (jsonrpc.Message, error) {
	l.mu.Lock()
	params = l.handshake.withModernMeta(method, params)
	l.mu.Unlock()
	id := l.newID()
	replies := make(chan Reply, 1)
	go l.forward(jsonrpc.Request(id, method, params), func(r Reply) { replies <- r }) // a stuck server may not even read
	impatience := time.NewTicker(hurryEvery)
	defer impatience.Stop()
	for {
		select {
		case r := <-replies:
			return r.Message, r.Err
		case <-impatience.C:
			l.hurry()
		case <-ctx.Done():
			l.Forget(id)
			go l.forward(jsonrpc.Cancel(id, "timed out"), nil)
			return jsonrpc.Message{}, ctx.Err()
		}
	}
}

func (o Options) logger() *slog.Logger { return cmp.Or(o.Logger, slog.Default()) }
