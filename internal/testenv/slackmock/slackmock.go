// Package slackmock is a stand-in for Slack on loopback, for tests. It enforces
// the limits that Slack documents: ten sockets, a post a second, and the sizes of blocks.
package slackmock

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/gorilla/websocket"
	"github.com/tidwall/gjson"
)

// The values that the mock accepts.
const (
	BotToken = "xoxb-mock-token-1"
	AppToken = "xapp-mock-token-1"
	Channel  = "C0123456789"
)

// A Message is what the channel shows.
type Message struct{ TS, Thread, User, Text, Blocks string }

// State is what has happened so far.
type State struct {
	Messages             []Message // User is set on those that only one person sees
	Sockets, Opened      int
	Unacked, RateLimited int
}

// A Server is safe for concurrent use.
type Server struct {
	*httptest.Server

	mu       sync.Mutex // guards the fields below
	state    State
	sockets  []*websocket.Conn
	lastPost time.Time
	failures map[string][]string
}

// Start starts a Server.
func Start() *Server {
	s := &Server{failures: map[string][]string{}}
	s.Server = httptest.NewUnstartedServer(s)
	s.Start()
	return s
}

// State returns a copy of the state.
func (s *Server) State() State {
	s.mu.Lock()
	defer s.mu.Unlock()
	state := s.state
	state.Messages, state.Sockets = slices.Clone(state.Messages), len(s.sockets)
	return state
}

// Refuse makes the next calls of a method fail with these errors; "ratelimited" is a 429.
func (s *Server) Refuse(method string, errors ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures[method] = errors
}

// Drop cuts every socket.
func (s *Server) Drop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, socket := range s.sockets {
		_ = socket.Close()
	}
	s.sockets = nil
}

// Click presses the button of m that has this label. Like Slack, it tells any one socket.
func (s *Server) Click(m Message, label, user string) error {
	button := gjson.Get(m.Blocks, `#(type=="actions").elements.#(text.text=="`+label+`")`)
	s.mu.Lock()
	defer s.mu.Unlock()
	if !button.Exists() || len(s.sockets) == 0 {
		return fmt.Errorf("no %s button, or none of %d sockets", label, len(s.sockets))
	}
	s.state.Unacked++
	return s.sockets[rand.IntN(len(s.sockets))].WriteMessage(websocket.TextMessage, fmt.Appendf(nil,
		`{"type":"interactive","envelope_id":"e%d","payload":{"type":"block_actions","user":{"id":%q},"channel":{"id":%q},
		"actions":[{"type":"button","block_id":"b","action_id":%s,"value":%s}]}}`, rand.Int(), user, Channel, button.Get("action_id").Raw, button.Get("value").Raw))
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	method := strings.TrimPrefix(r.URL.Path, "/")
	if method == "socket" {
		s.socket(w, r)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	switch fields, fault := s.call(method, r); fault {
	case "":
		_, _ = fmt.Fprintf(w, `{"ok":true%s}`, fields)
	case "ratelimited":
		s.state.RateLimited++
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
	default:
		_, _ = fmt.Fprintf(w, `{"ok":false,"error":%q,"needed":"chat:write"}`, fault)
	}
}

func (s *Server) call(method string, r *http.Request) (fields, fault string) {
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ") + r.FormValue("token")
	m := Message{TS: r.FormValue("ts"), Thread: r.FormValue("thread_ts"), User: r.FormValue("user"), Text: r.FormValue("text"), Blocks: r.FormValue("blocks")}
	switch planned := s.failures[method]; {
	case len(planned) > 0:
		s.failures[method] = planned[1:]
		return "", planned[0]
	case method == "apps.connections.open" && strings.HasPrefix(token, AppToken):
		s.state.Opened++
		return `,"url":"ws` + strings.TrimPrefix(s.URL, "http") + `/socket"`, ""
	case !strings.HasPrefix(token, BotToken) || method == "apps.connections.open":
		return "", "invalid_auth"
	case method == "auth.test":
		return "", ""
	case r.FormValue("channel") != Channel:
		return "", "channel_not_found"
	case !withinLimits(gjson.Parse(m.Blocks)):
		return "", "invalid_blocks"
	case method == "chat.update":
		at := slices.IndexFunc(s.state.Messages, func(old Message) bool { return old.TS == m.TS })
		if at < 0 {
			return "", "message_not_found"
		}
		s.state.Messages[at] = m
		return "", ""
	case method == "chat.postMessage" && time.Since(s.lastPost) < 500*time.Millisecond: // Slack allows some jitter
		return "", "ratelimited"
	case method == "chat.postMessage":
		s.lastPost = time.Now()
	}
	m.TS = fmt.Sprintf("1700000000.%06d", len(s.state.Messages))
	s.state.Messages = append(s.state.Messages, m)
	return fmt.Sprintf(`,"channel":%q,"ts":%q`, Channel, m.TS), ""
}

func withinLimits(blocks gjson.Result) bool {
	limits := map[string]int{"header": 150, "section": 3000}
	return len(blocks.Array()) <= 50 && !slices.ContainsFunc(blocks.Array(), func(block gjson.Result) bool {
		limit, hasText := limits[block.Get("type").Str]
		length := utf8.RuneCountInString(block.Get("text.text").Str)
		return hasText && (length == 0 || length > limit)
	})
}

func (s *Server) socket(w http.ResponseWriter, r *http.Request) {
	conn, err := (&websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}).Upgrade(w, r, nil)
	if err != nil {
		return
	}
	defer func() { _ = conn.Close() }()
	s.mu.Lock()
	greeting := `{"type":"disconnect","reason":"too_many_websockets"}`
	if len(s.sockets) < 10 {
		greeting, s.sockets = `{"type":"hello"}`, append(s.sockets, conn)
	}
	err = conn.WriteMessage(websocket.TextMessage, []byte(greeting))
	s.mu.Unlock()
	for err == nil {
		_, _, err = conn.ReadMessage()
		s.mu.Lock()
		if err == nil {
			s.state.Unacked--
		} else {
			s.sockets = slices.DeleteFunc(s.sockets, func(other *websocket.Conn) bool { return other == conn })
		}
		s.mu.Unlock()
	}
}
