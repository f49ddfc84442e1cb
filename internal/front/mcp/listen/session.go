package listen

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chronoguard/chronoguard/internal/front/mcp"
	"github.com/chronoguard/chronoguard/internal/jsonrpc"
	"github.com/chronoguard/chronoguard/internal/mcp/streamable"
	"github.com/chronoguard/chronoguard/internal/pipeline"
)

// maxBacklog is how many messages wait for a client that has no stream open.
const maxBacklog = 256

var sessionVersions = []string{"", "2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"}

// A session is a client that began with initialize.
type session struct {
	*mcp.Session
	id    string
	ended chan struct{}
	idle  *time.Timer

	mu      sync.Mutex // guards the fields below
	posts   []*stream
	get     *stream
	backlog []jsonrpc.Message
}

func (f *front) open(w http.ResponseWriter, r *http.Request, m jsonrpc.Message) {
	s := &session{id: rand.Text(), ended: make(chan struct{})}
	f.mu.Lock()
	full := len(f.sessions) >= f.MaxSessions || f.interrupt.Err() != nil
	var err error
	if !full {
		if s.Session, err = f.guard.Connect(mcp.Client{Send: s.send, Callers: pipeline.OneOfMany}); err == nil {
			f.sessions[s.id] = s
			s.idle = time.AfterFunc(f.SessionIdle, func() { f.expire(s) })
		}
	}
	f.mu.Unlock()
	switch {
	case full:
		w.Header().Set("Retry-After", "10")
		refuse(w, http.StatusServiceUnavailable, m.ID, jsonrpc.CodeNotSent, fmt.Sprintf("the guard has %d sessions, which is its --max-sessions", f.MaxSessions))
	case err != nil:
		refuse(w, http.StatusBadGateway, m.ID, jsonrpc.CodeNotSent, err.Error())
	default:
		go func() {
			<-s.Server().Done()
			f.end(s)
		}()
		w.Header().Set(streamable.Session, s.id)
		if s.post(w, r, m); s.Server().Name() == "" && s.Server().Greeting().Initialize == "" {
			go f.end(s) // the server refused it
		}
	}
}

func (f *front) inSession(serve func(*session, http.ResponseWriter, *http.Request)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		id := r.Header.Get(streamable.Session)
		f.mu.Lock()
		s := f.sessions[id]
		f.mu.Unlock()
		switch {
		case id == "":
			w.Header().Set("Allow", http.MethodPost)
			refuse(w, http.StatusMethodNotAllowed, "", jsonrpc.CodeInvalidRequest, "this needs an Mcp-Session-Id")
		case s == nil:
			refuse(w, http.StatusNotFound, "", jsonrpc.CodeNotSent, "the session has ended; send initialize again")
		case !slices.Contains(sessionVersions, r.Header.Get(streamable.Version)):
			refuse(w, http.StatusBadRequest, "", jsonrpc.CodeInvalidRequest, "a session cannot have this MCP-Protocol-Version")
		default:
			serve(s, w, r)
			s.idle.Reset(f.SessionIdle)
		}
	}
}

func (f *front) expire(s *session) {
	s.mu.Lock()
	busy := len(s.posts) > 0 || s.get != nil
	s.mu.Unlock()
	if !busy { // or the end of that request sets the timer again
		f.end(s)
	}
}

func (f *front) end(s *session) {
	f.mu.Lock()
	open := f.sessions[s.id] != nil
	delete(f.sessions, s.id)
	f.mu.Unlock()
	if open {
		s.idle.Stop()
		s.Close(f.interrupt)
		close(s.ended)
	}
}

func (s *session) post(w http.ResponseWriter, r *http.Request, m jsonrpc.Message) {
	if !slices.ContainsFunc(m.Parts(), jsonrpc.Message.IsRequest) {
		s.FromClient(m)
		if m.Method == "notifications/cancelled" {
			s.hangUp(jsonrpc.Key(m.Param("requestId").Raw))
		}
		w.WriteHeader(http.StatusAccepted)
		return
	}
	stream := newStream(w, m)
	s.mu.Lock()
	taken := slices.ContainsFunc(m.Parts(), func(part jsonrpc.Message) bool { return part.IsRequest() && s.streamOf(jsonrpc.Key(part.ID)) != nil })
	if !taken {
		s.posts = append(s.posts, stream)
	}
	s.mu.Unlock()
	if taken {
		refuse(w, http.StatusBadRequest, m.ID, jsonrpc.CodeInvalidRequest, "this id belongs to a request that has not ended")
		return
	}
	s.FromClient(m)
	if !stream.wait(r, s.ended) {
		s.Abandon(m.ID)
	}
	s.forget(stream)
}

func (s *session) forget(gone *stream) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.posts = slices.DeleteFunc(s.posts, func(other *stream) bool { return other == gone })
}

// hangUp ends the stream of a request that will get no answer.
func (s *session) hangUp(key string) {
	s.mu.Lock()
	stream := s.streamOf(key)
	s.mu.Unlock()
	if stream != nil {
		stream.ping()
		stream.mu.Lock()
		defer stream.mu.Unlock()
		stream.close()
	}
}

// listen serves the GET stream.
func (s *session) listen(w http.ResponseWriter, r *http.Request) {
	stream := newStream(w, jsonrpc.Message{})
	s.mu.Lock()
	backlog := s.backlog
	s.get, s.backlog = stream, nil
	stream.ping()
	for _, m := range backlog {
		_ = stream.send(m) // a client that has gone ends the request
	}
	s.mu.Unlock()
	stream.wait(r, s.ended)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.get == stream {
		s.get = nil
	}
}

// streamOf needs s.mu.
func (s *session) streamOf(key string) *stream {
	for _, stream := range s.posts {
		if slices.ContainsFunc(stream.request.Parts(), func(part jsonrpc.Message) bool { return part.IsRequest() && jsonrpc.Key(part.ID) == key }) {
			return stream
		}
	}
	return nil
}

func (s *session) send(m jsonrpc.Message) error {
	stream := s.route(m)
	if stream == nil {
		return errNoStream
	}
	if m.Method == "" { // the client may use the id again as soon as it has the answer
		s.forget(stream)
	}
	return stream.send(m)
}

// route chooses a stream. A server on stdio does not say which request a
// message belongs to, so that is a guess: the newest.
func (s *session) route(m jsonrpc.Message) *stream {
	s.mu.Lock()
	defer s.mu.Unlock()
	if m.Method == "" {
		return s.streamOf(jsonrpc.Key(m.Parts()[0].ID))
	}
	if own := s.streamOf(m.About); own != nil {
		return own
	}
	if m.Method == "notifications/progress" {
		token := jsonrpc.Key(m.Param("progressToken").Raw)
		if at := slices.IndexFunc(s.posts, func(p *stream) bool { return jsonrpc.Key(p.request.Param("_meta.progressToken").Raw) == token }); at >= 0 {
			return s.posts[at]
		}
	}
	general := strings.HasSuffix(m.Method, "/list_changed") || m.Method == "notifications/resources/updated"
	switch {
	case len(s.posts) > 0 && (s.get == nil || !general):
		return s.posts[len(s.posts)-1]
	case s.get == nil && len(s.backlog) < maxBacklog:
		s.backlog = append(s.backlog, m)
	}
	return s.get
}
