package listen

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/front/mcp"
	"github.com/chronoguard/chronoguard/internal/jsonrpc"
	"github.com/chronoguard/chronoguard/internal/mcp/streamable"
	"github.com/chronoguard/chronoguard/internal/pipeline"
)

// maxCalls bounds the stateless requests in flight.
const maxCalls = 4096

// stateless carries the requests of 2026-07-28. They come from many clients and
// go to one server, so each gets an id and a progress token of our own there.
type stateless struct {
	*mcp.Session
	started time.Time

	mu      sync.Mutex // guards count and streams
	count   int64
	streams map[string]*stream // by our id
}

func (f *front) shared() (*stateless, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	old := f.stateless
	if old != nil {
		select {
		case <-old.Server().Done():
		default:
			return old, nil
		}
		if time.Since(old.started) < 5*time.Second || f.interrupt.Err() != nil {
			return nil, errors.New("the server has exited")
		}
	}
	s := &stateless{started: time.Now(), streams: map[string]*stream{}}
	var err error
	if s.Session, err = f.guard.Connect(mcp.Client{Send: s.send, Callers: pipeline.Anonymous}); err != nil {
		return nil, err
	}
	if f.stateless = s; old != nil {
		f.closing.Go(func() { old.Close(f.interrupt) })
	}
	return s, nil
}

func (s *stateless) post(w http.ResponseWriter, r *http.Request, m jsonrpc.Message) {
	if m.Batch != nil {
		refuse(w, http.StatusBadRequest, "", jsonrpc.CodeInvalidRequest, "this revision has no batches")
		return
	}
	if !m.IsRequest() { // it could only be about another client's request, or none
		w.WriteHeader(http.StatusAccepted)
		return
	}
	if code, err := s.check(r, m); err != nil {
		answer := jsonrpc.Failure(m.ID, code, err.Error())
		_ = writeJSON(w, statusFor(answer), answer) // the client has gone
		return
	}
	stream := newStream(w, m)
	stream.status = statusFor
	s.mu.Lock()
	s.count++
	id, full := strconv.FormatInt(s.count, 10), len(s.streams) >= maxCalls
	s.streams[id] = stream
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.streams, id)
	}()
	if full {
		refuse(w, http.StatusServiceUnavailable, m.ID, jsonrpc.CodeNotSent, fmt.Sprintf("%d requests are in flight, which is the limit", maxCalls))
		return
	}
	ours := m.With("id", id)
	if m.Param("_meta.progressToken").Exists() {
		ours = ours.With("params._meta.progressToken", id)
	}
	// Nothing proves who a stateless caller is. This is what keeps honest ones apart.
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	ours.Peer = host + m.Param(jsonrpc.PathClientInfo).Raw + m.Param(jsonrpc.PathSaga).Raw
	s.FromClient(ours)
	if !stream.wait(r, nil) { // closing the stream is how a client cancels
		s.FromClient(jsonrpc.Cancel(id, "the client closed its stream"))
	}
}

// check compares the headers with the body. The guard goes by the body, but
// whatever stands in front of it may have gone by the headers.
func (s *stateless) check(r *http.Request, m jsonrpc.Message) (code int, err error) {
	switch {
	case m.Method == "initialize":
		return jsonrpc.CodeMethodNotFound, errors.New("this revision has no initialize")
	case !m.Param(jsonrpc.PathVersion).Exists() || !m.Param(jsonrpc.PathCapabilities).Exists():
		return jsonrpc.CodeInvalidParams, errors.New("_meta needs the protocol version and the client's capabilities")
	}
	definition := ""
	if m.Method == "tools/call" {
		definition = s.Server().Definition(r.Context(), m)
	}
	for name, want := range streamable.Mirror(m, definition) {
		got, err := streamable.Decode(r.Header.Get(name))
		if err != nil || got != strings.Join(want, "") || len(r.Header[name]) != len(want) && got+strings.Join(want, "") != "" {
			return jsonrpc.CodeHeaderMismatch, fmt.Errorf("the header %s is missing or does not match the body", name)
		}
	}
	return 0, nil
}

func statusFor(answer jsonrpc.Message) int {
	switch gjson.Get(answer.Error, "code").Int() {
	case jsonrpc.CodeMethodNotFound:
		return http.StatusNotFound
	case jsonrpc.CodeHeaderMismatch, jsonrpc.CodeMissingCapability, jsonrpc.CodeUnsupportedVersion, jsonrpc.CodeInvalidParams:
		return http.StatusBadRequest
	}
	return http.StatusOK
}

// send gives a message its client's own id back. What cannot be tied to one
// request is dropped, since it could reach the wrong client.
func (s *stateless) send(m jsonrpc.Message) error {
	id, token, subscription := m.About, m.Param("progressToken").Raw, m.Param(jsonrpc.PathSubscription).Raw
	switch {
	case m.Method == "":
		id = m.ID
	case subscription != "":
		id = subscription
	case token != "":
		id = token
	}
	s.mu.Lock()
	stream := s.streams[jsonrpc.Key(id)]
	if id == "" && len(s.streams) == 1 && m.Method == "notifications/message" {
		for _, only := range s.streams {
			stream = only
		}
	}
	s.mu.Unlock()
	switch {
	case stream == nil:
		return errNoStream
	case m.Method == "":
		m = m.With("id", stream.request.ID)
		if stream.request.Method == "subscriptions/listen" && m.Field(jsonrpc.PathSubscription).Exists() {
			m = m.With("result."+jsonrpc.PathSubscription, stream.request.ID)
		}
	case subscription != "":
		m = m.With("params."+jsonrpc.PathSubscription, stream.request.ID)
	case token != "":
		m = m.With("params.progressToken", stream.request.Param("_meta.progressToken").Raw)
	}
	return stream.send(m)
}
