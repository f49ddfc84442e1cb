package mcp

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/chronoguard/chronoguard/internal/jsonrpc"
)

// ServeStdio guards a client on two streams until its input ends, the server
// has gone for good or interrupt ends. It returns the server's exit status.
func (g *Guard) ServeStdio(interrupt context.Context, in io.Reader, out io.StringWriter) (int, error) {
	var writing sync.Mutex // keeps the lines on out whole
	s, err := g.Connect(Client{Send: func(m jsonrpc.Message) error {
		writing.Lock()
		defer writing.Unlock()
		_, err := out.WriteString(m.Line)
		return err
	}})
	if err != nil {
		return 0, err
	}
	inputEnded := make(chan struct{})
	go func() {
		defer close(inputEnded)
		s.readLines(jsonrpc.NewReader(in, g.MaxLine))
	}()
	select {
	case <-inputEnded:
	case <-s.server.Done():
	case <-interrupt.Done():
	}
	return s.Close(interrupt), nil
}

func (s *Session) readLines(lines *jsonrpc.Reader) {
	for {
		line, err := lines.Next()
		if tooLong, ok := errors.AsType[*jsonrpc.TooLong](err); ok {
			s.refuseTooLong(tooLong)
			continue
		}
		if err != nil {
			return
		}
		if m, refusal := jsonrpc.FromClient(line); refusal != nil {
			s.send(s.Refused(refusal))
		} else {
			s.FromClient(m)
		}
	}
}

func (s *Session) refuseTooLong(e *jsonrpc.TooLong) {
	answer := s.Refused(jsonrpc.Refuse(jsonrpc.Message{ID: e.ID, Method: e.Method}, jsonrpc.CodeInvalidRequest, e.Error()))
	if e.Method == "" && e.ID != "" { // it answers a request of the server's, which must not wait for good
		s.server.Forward(jsonrpc.Failure(e.ID, jsonrpc.CodeInvalidRequest, e.Error()), nil)
		return
	}
	s.send(answer)
}
