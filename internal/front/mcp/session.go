// Package mcp is the front that stands between one MCP client and one server,
// whatever the transport on either side. It hands each tools/call to the
// pipeline, in call.go. Everything else passes straight through, in relay.go.
package mcp

import (
	"cmp"
	"context"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/jsonrpc"
	"github.com/chronoguard/chronoguard/internal/mcp/pin"
	"github.com/chronoguard/chronoguard/internal/mcp/upstream"
	"github.com/chronoguard/chronoguard/internal/pipeline"
	"github.com/chronoguard/chronoguard/internal/sys/background"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/folder"
	"github.com/chronoguard/chronoguard/internal/target/mcptools"
	"github.com/chronoguard/chronoguard/internal/target/mcptools/profiles"
)

// A Guard holds what the sessions of one process share.
type Guard struct {
	pipeline.Config
	Spec upstream.Spec
	// Label replaces the server's own name everywhere. Name is that of its entry
	// in a client's config, which people see and which leaves rules alone.
	Label, Name string
	Project     string
	AgentTools  bool
	MaxLine     int
	Profile     profiles.Chooser
	Pins        *pin.File // nil pins nothing
	Stderr      io.Writer // takes the server's
	// Targets and Fallbacks are as in [pipeline.Source]. The server's own tools are the last fallback.
	Targets, Fallbacks []target.Target
	// Storage keeps the copies of files that a local server could not write back.
	Storage *folder.Storage
}

// A Client is the other end of a session.
type Client struct {
	// Send is called from many goroutines.
	Send    func(jsonrpc.Message) error
	Callers pipeline.Callers
}

// A Session is one client's connection to its server. Each piece of its state has a lock of its own.
type Session struct {
	*Guard
	client   Client
	server   *upstream.Server
	pipeline *pipeline.Pipeline
	work     *background.Group
	// recoverOnce starts the pipeline's recovery when the server can first take calls.
	recoverOnce sync.Once
	// ready is closed once server and pipeline are set. The server may speak before that.
	ready chan struct{}

	requests requests
	progress progress
	forms    table[*form]            // by their tokens
	rounds   table[pipeline.Paused]  // paused writes, by what their next round has to match
	tasks    table[*task]            // by their ids
	rechecks table[pipeline.Recheck] // by the Key of the server's question that a write waits on
}

// Connect starts the server for a client.
func (g *Guard) Connect(client Client) (*Session, error) {
	s := &Session{Guard: g, client: client, work: background.New(), ready: make(chan struct{})}
	options := upstream.Options{MaxLine: g.MaxLine, Stderr: g.Stderr, Logins: g.Home.Logins(), Receive: s.fromServer}
	var err error
	if s.server, err = upstream.Start(g.Spec, options); err != nil {
		return nil, err
	}
	s.pipeline = pipeline.New(g.Config, s.source(), s.work)
	close(s.ready)
	g.Home.Audit.Note(auditlog.Start, auditlog.Entry{Server: cmp.Or(g.Label, g.Name), Command: g.Spec.String(), Mode: string(g.Policy.Mode), Env: g.Env, Agent: g.Agent})
	return s, nil
}

// source describes the session's server to the pipeline.
func (s *Session) source() pipeline.Source {
	viaTools := &mcptools.Target{
		Server: s.server, Spec: s.Spec, Launches: mcptools.LaunchesIn(s.Home.Dir),
		Profile: s.Profile, Pins: s.Pins, Untrusted: s.Untrusted,
	}
	fallback := s.Spec.Label()
	ownName := func() string { return cmp.Or(s.Label, s.server.Name(), fallback) }
	source := pipeline.Source{
		Name:      func() string { return cmp.Or(s.Label, s.Name, ownName()) },
		OwnName:   ownName,
		Key:       ident.Digest(s.Spec.Key(), s.Label, s.Env, s.Home.Machine()),
		Project:   s.Project,
		Tools:     serverTools{s},
		Targets:   s.Targets,
		Fallbacks: append(slices.Clone(s.Fallbacks), mcptools.Copies{Server: viaTools, Storage: s.Storage}, viaTools),
		Callers:   s.client.Callers,
		ReadAgain: "`chronoguard messages --agent " + s.Agent + "`",
	}
	if s.AgentTools {
		source.ReadAgain = "the tool " + messagesTool
	}
	return source
}

// Server returns the session's server.
func (s *Session) Server() *upstream.Server { return s.server }

// drainTimeout is how long calls that are under way get to finish after the client's input has ended.
const drainTimeout = 30 * time.Second

var errEnding = approval.Refusal{Decision: approval.Withdrawn, Reason: "the guard is ending"}

// Close ends the session and returns the server's exit status. Calls under way
// are finished first, unless interrupt has ended or ends meanwhile.
func (s *Session) Close(interrupt context.Context) int {
	s.requests.close()
	s.pipeline.Disconnect()
	if interrupt.Err() != nil {
		s.pipeline.Interrupt()
	}
	drained := s.requests.wait(interrupt, drainTimeout)
	s.work.Cancel(errEnding)

	timeout := time.Second
	if !drained || interrupt.Err() != nil {
		timeout = 0
	}
	status := s.server.Close(timeout)
	s.requests.wait(context.Background(), time.Second) // a client that has stopped reading blocks its answers
	s.work.Wait(time.Second)
	s.pipeline.Close()
	return status
}
