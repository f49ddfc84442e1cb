package acp

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/internal/front/builtin"
	"github.com/chronoguard/chronoguard/internal/jsonrpc"
	"github.com/chronoguard/chronoguard/internal/pipeline"
	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/sys/background"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/sys/logging"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/folder"
	"github.com/chronoguard/chronoguard/internal/target/remote"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// sessions are those that were opened through this connection. They are safe for concurrent use.
type sessions struct {
	relay *Relay
	work  *background.Group

	mu   sync.Mutex // guards byID
	byID map[string]*session
}

// A session is one conversation, in one folder. It is safe for concurrent use.
type session struct {
	id, name string
	// dir is where the agent works, and moreDirs is the JSON list of the other folders that it has been given.
	dir, moreDirs string
	// params are those that opened it, with its servers guarded.
	params   string
	pipeline *pipeline.Pipeline
	work     *background.Group
	// isReloading is set while a new agent tells the session's history, which the editor has.
	isReloading atomic.Bool
	// turns counts those that have begun and are not journalled in full.
	turns sync.WaitGroup

	mu sync.Mutex // guards the fields below, and all that is in the turn
	// agent is the one that knows the session, and settings are the requests that have chosen its mode and model.
	agent    *agent
	settings []jsonrpc.Message
	// turn is nil between prompts.
	turn *turn
}

func opensSession(m jsonrpc.Message) bool {
	return slices.Contains([]string{"session/new", "session/load", "session/resume", "session/fork"}, m.Method)
}

// of returns the session that a message is about, or nil.
func (all *sessions) of(m jsonrpc.Message) *session {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.byID[m.Param("sessionId").Str]
}

// add keeps the session that an agent has opened.
func (all *sessions) add(a *agent, agentName string, request, answer jsonrpc.Message) {
	id := cmp.Or(answer.Field("sessionId").Str, request.Param("sessionId").Str)
	all.mu.Lock()
	defer all.mu.Unlock()
	moreDirs := request.Param("additionalDirectories") // https://agentclientprotocol.com/protocol/session-setup#additional-workspace-roots
	if known := all.byID[id]; known != nil && known.moreDirs == moreDirs.Raw {
		known.setAgent(a)
		return
	} else if known != nil { // a session that is loaded again gets its folders anew
		known.close()
	}
	r := all.relay
	dir, _ := filepath.Abs(request.Param("cwd").Str) // the protocol asks for an absolute one
	s := &session{id: id, name: cmp.Or(r.Label, path.Base(agentName)), dir: dir, moreDirs: moreDirs.Raw, params: request.Params, agent: a, work: all.work}
	files := &folder.Target{Storage: r.Storage, Root: cmp.Or(r.Folder, folder.RootOf(dir)), Dir: dir, Session: id, CopiesNamed: true, LeavesPushes: true}
	databases := r.Databases.In(files.Root, dir, intentOf)
	files.Read = databases.Read
	all.work.Go(func() { databases.Warm(all.work.Context()) })
	warn := func(sentence string) { slog.Warn(sentence, logging.Once) }
	var roots []string
	for _, more := range moreDirs.Array() {
		roots = append(roots, folder.RootOf(more.Str))
	}
	targets := append(files.WithRoots(roots), databases.Targets(id, warn)...)
	targets = append(targets, &remote.Target{Store: r.Storage.Store, Read: files.PlainPushes})
	s.pipeline = pipeline.New(r.Config, pipeline.Source{
		Name: func() string { return s.name }, Key: ident.Digest("acp", s.name, files.Root, r.Env), Project: project.Of(files.Root),
		Tools: pipeline.FixedTools(toolOrTurn), Targets: targets, ReadAgain: "`chronoguard messages --agent " + r.Agent + "`",
	}, all.work)
	all.byID[id] = s
}

func (all *sessions) close() {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, s := range all.byID {
		s.pipeline.Close()
	}
}

// remove frees a session that the agent has closed.
func (all *sessions) remove(s *session) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byID[s.id] == s {
		delete(all.byID, s.id)
		s.close()
	}
}

// close frees the session's pipeline, at once or when its turn has been journalled.
func (s *session) close() {
	s.work.Go(func() {
		s.turns.Wait()
		s.pipeline.Close()
	})
}

func (s *session) setAgent(a *agent) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.agent = a
}

func (s *session) addSetting(request jsonrpc.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.settings = append(s.settings, request)
}

// reloadInto gives the session to an agent that does not know it yet, in the mode that the editor had chosen.
func (s *session) reloadInto(a *agent) error {
	s.mu.Lock()
	isThere, settings := s.agent == a, s.settings
	s.mu.Unlock()
	if isThere {
		return nil
	}
	method := a.reloadMethod()
	if method == "" {
		return errors.New("the agent has been started again, and cannot load this session. Begin a new one")
	}
	s.isReloading.Store(true)
	defer s.isReloading.Store(false)
	if _, err := a.call(method, rawjson.Set(s.params, "sessionId", rawjson.Quote(s.id))); err != nil {
		return fmt.Errorf("the agent has been started again, but did not load this session (%w). Begin a new one", err)
	}
	for _, m := range settings {
		if _, err := a.call(m.Method, m.Params); err != nil {
			return fmt.Errorf("the agent has been started again, but did not take the session's settings (%w). Begin a new session", err)
		}
	}
	s.setAgent(a)
	return nil
}

// turnTool is the name under which a turn is journalled.
const turnTool = "turn"

// toolOrTurn describes one of an agent's own tools, or the turn as a whole.
func toolOrTurn(name string) pipeline.Tool {
	if name != turnTool {
		return builtin.ToolNamed(name)
	}
	verdict := pipeline.Fixed{Class: classify.Mutating, Reason: "the agent may write without asking"}
	return pipeline.Tool{Classifier: verdict, Listed: true, Definition: name, IsSpan: true}
}

func intentOf(call target.Call) (folder.Intent, bool) {
	if call.Tool == turnTool {
		return folder.Intent{}, true
	}
	return builtin.IntentOf(call)
}
