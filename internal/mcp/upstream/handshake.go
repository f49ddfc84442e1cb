package upstream

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/jsonrpc"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

const (
	handshakeTimeout = 60 * time.Second // npx may have to download the server
	ourInfo          = `{"name":"chronoguard","version":"1"}`
	ourInitialize    = `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":` + ourInfo + `}`

	// Servers ask for roots just after the handshake, and apply them a moment
	// after the answer, with no word that they have.
	rootsAskedWithin   = 500 * time.Millisecond
	rootsAppliedWithin = 150 * time.Millisecond
)

// A Greeting is what a client told its server, which is needed to meet that
// server again on the same terms.
type Greeting struct {
	Initialize string `json:"initialize,omitempty"` // its params; empty from 2026-07-28 on
	Version    string `json:"version,omitempty"`    // of a client that sends it with each request
	Roots      string `json:"roots,omitempty"`      // its answer to roots/list
}

// handshake is what has been learnt from the messages that passed.
type handshake struct {
	Greeting
	name        string // the server's own
	listChanges bool
	rootsID     string
	settled     time.Time
}

func (h *handshake) observeClient(m jsonrpc.Message) {
	switch {
	case m.Method == "initialize":
		h.Initialize = m.Params
	case m.Method == "notifications/initialized" && gjson.Get(h.Initialize, "capabilities.roots").Exists():
		h.settled = time.Now().Add(rootsAskedWithin)
	case m.IsResponse() && jsonrpc.Key(m.ID) == h.rootsID:
		h.Roots, h.rootsID, h.settled = m.Result, "", time.Now().Add(rootsAppliedWithin)
	case m.IsRequest() && h.Initialize == "" && h.Version != jsonrpc.Modern:
		h.Version = cmp.Or(m.Param(jsonrpc.PathVersion).Str, h.Version)
	}
}

func (h *handshake) observeServer(m jsonrpc.Message) {
	if m.Method == "roots/list" {
		h.rootsID, h.settled = jsonrpc.Key(m.ID), time.Now().Add(rootsAskedWithin)
	}
}

func (h *handshake) observeAnswer(request, m jsonrpc.Message) {
	switch {
	case request.Method != "initialize" && request.Method != "server/discover":
	case m.Error == "":
		h.name = cmp.Or(m.Field("serverInfo.name").Str, m.Field(`_meta.io\.modelcontextprotocol/serverInfo.name`).Str, h.name)
		h.listChanges = m.Field("capabilities.tools.listChanged").Bool()
	case request.Method == "initialize" && h.name == "":
		h.Initialize = ""
	}
}

func (h *handshake) modern() bool { return h.Initialize == "" && h.Version != "" }

// withModernMeta adds what each request has to carry from 2026-07-28 on. We claim no
// capability that we do not need, so that the server asks us nothing.
func (h *handshake) withModernMeta(method, params string) string {
	if !h.modern() || method == "initialize" {
		return params
	}
	capabilities := "{}"
	if strings.HasPrefix(method, "tasks/") {
		capabilities = `{"extensions":{"io.modelcontextprotocol/tasks":{}}}`
	}
	params = rawjson.Set(params, jsonrpc.PathVersion, rawjson.Quote(h.Version))
	return rawjson.Set(rawjson.Set(params, jsonrpc.PathCapabilities, capabilities), jsonrpc.PathClientInfo, ourInfo)
}

func (s *Server) learnt() handshake {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.handshake
}

// Greeting returns what the client has told the server so far.
func (s *Server) Greeting() Greeting { return s.learnt().Greeting }

// Name returns the name that the server gave itself, if it has yet.
func (s *Server) Name() string { return s.learnt().name }

// Settle waits until the server can be expected to have applied the client's
// roots, which decide what its paths mean.
func (s *Server) Settle() {
	for time.Now().Before(s.learnt().settled) {
		time.Sleep(10 * time.Millisecond)
	}
}

// Open starts a server for which there is no client, and greets it as a client
// once did. With the zero Greeting it finds a revision that the server speaks.
func Open(spec Spec, greeting Greeting, options Options) (*Server, error) {
	s, err := Start(spec, options)
	if err != nil {
		return nil, err
	}
	probing := greeting == Greeting{}
	if probing {
		greeting.Initialize = ourInitialize
	}
	// A server that believes it can ask a person, as for a confirmation, would get no answer and refuse the call.
	for _, capability := range []string{"elicitation", "sampling"} {
		if path := "capabilities." + capability; gjson.Get(greeting.Initialize, path).Exists() {
			greeting.Initialize = rawjson.Delete(greeting.Initialize, path)
		}
	}
	s.mu.Lock()
	s.handshake.Greeting = greeting
	l := s.current
	s.mu.Unlock()
	if l == nil {
		return nil, fmt.Errorf("the server exited with status %d", s.Close(0))
	}
	if err = l.repeatHandshake(); err != nil && probing {
		s.mu.Lock()
		s.handshake.Greeting = Greeting{Version: jsonrpc.Modern}
		s.mu.Unlock()
		if l.greet("server/discover", "{}") == nil {
			err = nil
		}
	}
	if err != nil {
		s.Close(0)
		return nil, err
	}
	return s, nil
}

func (l *link) repeatHandshake() error {
	params := l.Greeting().Initialize
	if params == "" {
		return nil
	}
	if err := l.greet("initialize", params); err != nil {
		return err
	}
	l.forward(jsonrpc.Request("", "notifications/initialized", ""), nil)
	l.Settle()
	return nil
}

func (l *link) greet(method, params string) error {
	ctx, cancel := context.WithTimeout(context.Background(), handshakeTimeout)
	defer cancel()
	m, err := l.call(ctx, method, params)
	if err == nil && m.Error != "" {
		return fmt.Errorf("the server refused %s: %s", method, m.Text())
	}
	return err
}

func (s *Server) answerForClient(m jsonrpc.Message) jsonrpc.Message {
	switch m.Method {
	case "roots/list":
		return jsonrpc.Response(m.ID, cmp.Or(s.Greeting().Roots, `{"roots":[]}`))
	case "ping":
		return jsonrpc.Response(m.ID, "{}")
	}
	return jsonrpc.Failure(m.ID, jsonrpc.CodeMethodNotFound, "no client is here to answer")
}
