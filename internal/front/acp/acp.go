// Package acp is the front between an editor and an agent that speak the Agent Client
// Protocol (https://agentclientprotocol.com/protocol/overview). Lines pass unchanged, apart
// from the few that each file here is about.
//
// A router (route.go) sends each line its way. It has these parts, each with a lock of its own:
//
//	editor      the lines to the editor
//	supervisor  the agent's process, which it starts again after a death (agent.go, supervisor.go)
//	sessions    a pipeline for each conversation, in which each prompt is a turn (session.go, turn.go)
//	questions   the agent's requests, until one side has answered them (questions.go)
//
// writes.go and permission.go put two kinds of those requests through a session's pipeline.
package acp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/chronoguard/chronoguard/internal/jsonrpc"
	"github.com/chronoguard/chronoguard/internal/pipeline"
	"github.com/chronoguard/chronoguard/internal/target/database/imaging"
	"github.com/chronoguard/chronoguard/internal/target/folder"
)

// A Relay serves one editor.
type Relay struct {
	pipeline.Config
	// Command starts the agent, and Label replaces its own name in output and rules.
	Command []string
	Label   string
	Storage *folder.Storage
	// Databases are those that have an image.
	Databases imaging.Setup
	// Folder is the project's. If it is "", it is found from each session's working folder.
	Folder string
	Guard  Guard
	// Silence is how long the agent may send nothing while the editor waits for it. 0 is no limit.
	Silence time.Duration
	MaxLine int
}

// Serve relays until the editor's input or ctx ends.
func (r *Relay) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	lines := newRouter(r, out)
	if _, err := lines.supervisor.start(""); err != nil {
		return err
	}
	defer lines.close()
	// Requests and notifications wait their turn, since one may have to start the agent
	// again. Answers do not, for that agent may need one before it is ready.
	const maxWaiting = 1024
	queue, ended, drained := make(chan jsonrpc.Message, maxWaiting), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		defer close(queue)
		readLines(in, r.MaxLine, "the editor", func(line string) { lines.fromEditor(line, queue) })
	}()
	go func() {
		defer close(drained)
		for m := range queue {
			lines.toAgent(m)
		}
	}()
	select {
	case <-ctx.Done():
		return nil
	case <-ended:
	}
	select {
	case <-drained:
	case <-time.After(time.Second):
	}
	return nil
}

// readLines hands each line on, until the input ends or a line is too long.
func readLines(in io.Reader, maxLine int, sender string, handle func(line string)) {
	for lines := jsonrpc.NewReader(in, maxLine); ; {
		line, err := lines.Next()
		if _, isTooLong := errors.AsType[*jsonrpc.TooLong](err); isTooLong {
			slog.Warn(fmt.Sprintf("%s sent a line that is over the limit; raise --max-line-bytes", sender))
		}
		if err != nil {
			return
		}
		if strings.TrimSpace(line) != "" {
			handle(line)
		}
	}
}

// parse refuses a line that two programs could read differently, and so could hide a request from us.
func parse(line string) (m jsonrpc.Message, refusal string) {
	m, refused := jsonrpc.FromClient(line)
	if refused != nil {
		m, _ = jsonrpc.FromServer(line)
		return m, "[chronoguard] The line was not passed on: " + refused.Error()
	}
	if m.Batch != nil {
		return m, "[chronoguard] The protocol has no batches; send each message on a line of its own"
	}
	return m, ""
}

// An editor is safe for concurrent use.
type editor struct {
	mu  sync.Mutex // keeps the lines whole
	out io.Writer
}

// send drops a line that cannot be written. If the editor has gone, the end of its input ends the relay.
func (e *editor) send(m jsonrpc.Message) {
	e.mu.Lock()
	defer e.mu.Unlock()
	_, _ = io.WriteString(e.out, m.Line)
}
