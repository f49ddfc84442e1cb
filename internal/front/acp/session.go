package acp

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/internal/front/builtin"
	"github.com/chronoguard/chronoguard/internal/jsonrpc"
	"github.com/chronoguard/chronoguard/internal/pipeline"
	"github.com/chronoguard/chronoguard/internal/policy"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/folder"
)

// A session is one conversation, in one folder.
type session struct {
	id, name string
	// dir is where the agent works.
	dir string
	// params are those that opened it, with its servers guarded.
	params string
	source pipeline.Source
	// gated holds writes by the person's rules. logged only journals: it takes turns, and what has been approved.
	gated, logged *pipeline.Pipeline
	// isReloading is set while a new agent tells the session's history, which the editor has.
	isReloading atomic.Bool

	// The relay's lock guards the rest.

	// agent is the one that knows the session, and settings are the requests that have chosen its mode and model.
	agent    *agent
	settings []jsonrpc.Message
	// turn is nil between prompts.
	turn *turn
}

func opensSession(m jsonrpc.Message) bool {
	return slices.Contains([]string{"session/new", "session/load", "session/resume", "session/fork"}, m.Method)
}

// session returns the one that a message is about, or nil.
func (r *Relay) session(m jsonrpc.Message) *session {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.sessions[m.Param("sessionId").Str]
}

func (r *Relay) openSession(a *agent, m jsonrpc.Message) error {
	m = r.guardServers(m)
	return a.request(m, func(answer jsonrpc.Message) {
		if answer.Error == "" {
			r.addSession(a, cmp.Or(answer.Field("sessionId").Str, m.Param("sessionId").Str), m)
		}
		r.tellEditor(answer)
	})
}

func (r *Relay) addSession(a *agent, id string, opened jsonrpc.Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if known := r.sessions[id]; known != nil {
		known.agent = a
		return
	}
	s := &session{id: id, name: cmp.Or(r.Label, path.Base(r.name)), params: opened.Params, agent: a}
	dir, _ := filepath.Abs(opened.Param("cwd").Str) // the protocol asks for an absolute one
	project := &folder.Target{Storage: r.Storage, Root: cmp.Or(r.Folder, folder.ProjectOf(dir)), Dir: dir, Session: id, Read: intentOf}
	s.dir = dir
	s.source = pipeline.Source{
		Name: func() string { return s.name }, Key: ident.Digest("acp", s.name, project.Root, r.Env), IsBrief: true,
		Tools: pipeline.FixedTools(toolOrTurn), Targets: []target.Target{project}, ReadAgain: "`chronoguard messages --agent " + r.Agent + "`",
	}
	unruled := r.Config
	unruled.Policy = policy.Policy{Mode: policy.Log}
	watching := s.source
	watching.IsBrief = false // it alone carries messages, and so watches the mailbox
	s.gated = pipeline.New(r.Config, s.source, r.work)
	s.logged = pipeline.New(unruled, watching, r.work)
	r.sessions[id] = s
}

func (s *session) close() {
	s.gated.Close()
	s.logged.Close()
}

// turnTool is the name under which a turn is journalled.
const turnTool = "turn"

// toolOrTurn describes one of an agent's own tools, or the turn as a whole.
func toolOrTurn(name string) pipeline.Tool {
	if name != turnTool {
		return builtin.ToolNamed(name)
	}
	verdict := pipeline.Fixed{Class: classify.Mutating, Reason: "the agent may write without asking"}
	return pipeline.Tool{Classifier: verdict, Listed: true, Definition: name}
}

func intentOf(call target.Call) (folder.Intent, bool) {
	if call.Tool == turnTool {
		return folder.Intent{}, true
	}
	return builtin.IntentOf(call)
}
