package acp

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"
	"time"

	"github.com/chronoguard/chronoguard/internal/jsonrpc"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/sys/proctree"
)

// A supervisor keeps an agent running. It is safe for concurrent use.
type supervisor struct {
	command []string
	maxLine int
	silence time.Duration
	// onLine gets each line that an agent prints, and onDeath each agent that has exited.
	onLine  func(*agent, string)
	onDeath func(*agent)
	// isWaiting reports whether the agent waits for an answer, and so has a reason to be silent.
	isWaiting func() bool

	mu sync.Mutex // guards the fields below
	// agent is nil from a death until the editor's next request.
	agent *agent
	// greeting has the requests that set the agent up, and name is what it called itself.
	greeting []jsonrpc.Message
	name     string
}

// current returns the agent, or nil if it has died.
func (s *supervisor) current() *agent {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.agent
}

func (s *supervisor) setCurrent(a *agent) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.agent = a
}

func (s *supervisor) agentName() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.name
}

func (s *supervisor) noteInitialized(request, answer jsonrpc.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.greeting = []jsonrpc.Message{request}
	s.name = cmp.Or(answer.Field("agentInfo.name").Str, s.name)
}

func (s *supervisor) addToGreeting(request jsonrpc.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.greeting = append(s.greeting, request)
}

// forgetLogin keeps the next agent from being logged in again.
func (s *supervisor) forgetLogin() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.greeting = slices.DeleteFunc(slices.Clone(s.greeting), func(m jsonrpc.Message) bool { return m.Method == "authenticate" })
}

// living returns the agent. If that has died, it starts another, and greets it as the editor greeted the first.
func (s *supervisor) living() (*agent, error) {
	s.mu.Lock()
	a, greeting := s.agent, s.greeting
	s.mu.Unlock()
	if a != nil {
		return a, nil
	}
	a, err := s.start(ident.New())
	if err != nil {
		return nil, err
	}
	for _, m := range greeting {
		answer, err := a.call(m.Method, m.Params)
		if err != nil {
			a.kill("could not be set up")
			return nil, fmt.Errorf("the agent could not be started again: %w", err)
		}
		if m.Method == "initialize" {
			a.learn(answer)
		}
	}
	return a, nil
}

// start runs the agent's command. life is "" the first time.
func (s *supervisor) start(life string) (*agent, error) {
	a := &agent{life: life, gone: make(chan struct{}), open: map[string]openRequest{}}
	cmd := exec.Command(s.command[0], s.command[1:]...)
	output, outputEnd := io.Pipe()
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = outputEnd, io.MultiWriter(&a.stderr, os.Stderr), time.Second
	var err error
	if a.stdin, err = cmd.StdinPipe(); err == nil {
		a.processes, err = proctree.Start(cmd)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot start the agent %q: %w; check the command after --, or give its full path", s.command[0], err)
	}
	s.setCurrent(a)

	status := make(chan int, 1)
	go func() {
		_ = cmd.Wait() // the status says it
		a.processes.End()
		status <- proctree.ExitStatus(cmd.ProcessState)
		_ = outputEnd.Close()
	}()
	go func() {
		defer close(a.gone)
		readLines(output, s.maxLine, "the agent", func(line string) {
			a.touch()
			s.onLine(a, line)
		})
		if len(status) == 0 {
			a.kill("sent a line that is too long")
		}
		_ = output.Close()
		s.bury(a, <-status)
	}()
	if s.silence > 0 {
		go s.watchSilence(a)
	}
	return a, nil
}

// watchSilence ends an agent that owes an answer, waits for none itself, and sends nothing.
func (s *supervisor) watchSilence(a *agent) {
	for {
		select {
		case <-a.gone:
			return
		case <-time.After(s.silence / 10):
		}
		if s.isWaiting() {
			a.touch()
		}
		if a.silentFor() > s.silence {
			a.kill(fmt.Sprintf("sent nothing for %s (--silence), and was ended", s.silence))
			return
		}
	}
}

// bury answers all that an agent has left open. Nothing is sent again, for it may have been acted on.
func (s *supervisor) bury(a *agent, status int) {
	s.setCurrent(nil)
	open, cause := a.markDead()
	s.onDeath(a)

	text := "[chronoguard] The agent " + cmp.Or(cause, fmt.Sprint("exited with status ", status)) + ". It is started again with your next request."
	if said := a.stderr.String(); said != "" {
		text += " Its stderr ended:\n" + said
	}
	for _, request := range open {
		request.then(jsonrpc.Failure(request.id, jsonrpc.CodeNoAnswer, text))
	}
}
