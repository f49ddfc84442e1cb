package listen

import (
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/chronoguard/chronoguard/internal/jsonrpc"
)

const (
	writeTimeout = 30 * time.Second
	keepAlive    = 15 * time.Second
)

var errNoStream = errors.New("the client is not listening")

// A stream is the body of one HTTP response. It is JSON if the answer is the
// first thing to say, and server-sent events otherwise.
type stream struct {
	request jsonrpc.Message // what it is the response to; the zero value for a GET
	status  func(answer jsonrpc.Message) int
	done    chan struct{}

	mu             sync.Mutex // guards the fields below, and keeps the events on w whole
	w              http.ResponseWriter
	events, closed bool
}

func newStream(w http.ResponseWriter, request jsonrpc.Message) *stream {
	return &stream{w: w, request: request, done: make(chan struct{}), status: func(jsonrpc.Message) int { return http.StatusOK }}
}

func writeJSON(w http.ResponseWriter, status int, m jsonrpc.Message) error {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(m.Line)))
	w.WriteHeader(status)
	return write(w, m.Line)
}

func write(w http.ResponseWriter, parts ...string) error {
	control := http.NewResponseController(w)
	err := control.SetWriteDeadline(time.Now().Add(writeTimeout))
	for _, part := range parts {
		if err == nil {
			_, err = io.WriteString(w, part)
		}
	}
	return errors.Join(err, control.Flush(), control.SetWriteDeadline(time.Time{}))
}

// send writes a message; an answer ends the stream.
func (s *stream) send(m jsonrpc.Message) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errNoStream
	}
	if m.Method == "" {
		defer s.close()
		if !s.events {
			return writeJSON(s.w, s.status(m), m)
		}
	}
	return s.event("event: message\ndata: ", strings.ReplaceAll(strings.TrimSpace(m.Line), "\r", " "), "\n\n")
}

func (s *stream) event(parts ...string) error {
	if !s.events {
		s.events = true
		s.w.Header().Set("Content-Type", "text/event-stream")
		s.w.Header().Set("Cache-Control", "no-cache")
		s.w.Header().Set("X-Accel-Buffering", "no")
	}
	return write(s.w, parts...)
}

func (s *stream) close() {
	if !s.closed {
		s.closed = true
		close(s.done)
	}
}

// ping keeps proxies from closing a stream on which a call is held.
func (s *stream) ping() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		_ = s.event(": waiting\n\n") // a client that has gone ends the request
	}
}

// wait reports whether the stream was answered before the client left or ended closed.
func (s *stream) wait(r *http.Request, ended <-chan struct{}) (answered bool) {
	ticker := time.NewTicker(keepAlive)
	defer ticker.Stop()
	for waiting := true; waiting; {
		select {
		case <-ticker.C:
			s.ping()
			continue
		case <-s.done:
		case <-r.Context().Done():
		case <-ended:
		}
		waiting = false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	answered = s.closed
	s.close()
	return answered
}
