package acp

import (
	"cmp"
	"context"
	"strings"

	"github.com/tidwall/gjson"
	"mvdan.cc/sh/v3/syntax"

	"github.com/chronoguard/chronoguard/internal/jsonrpc"
	"github.com/chronoguard/chronoguard/internal/pipeline"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
	"github.com/chronoguard/chronoguard/saga"
)

// This file is for the writes that the editor makes for the agent: https://agentclientprotocol.com/protocol/file-system and /terminals

const (
	writeFile      = "fs/write_text_file"
	createTerminal = "terminal/create"
)

func isWrite(m jsonrpc.Message) bool { return m.Method == writeFile || m.Method == createTerminal }

// arrive takes a write into the pipeline, with the permission that people have given for the same content.
func (s *session) arrive(write jsonrpc.Message) *pipeline.Ticket {
	s.mu.Lock()
	call := s.newCall(s.turn, write.Method, argumentsOf(write))
	if s.turn != nil && write.Method == writeFile {
		digest := contentDigest(write.Param("path"), write.Param("content"))
		call.Permission = s.turn.permissions[digest]
		delete(s.turn.permissions, digest)
	}
	s.mu.Unlock()
	return s.pipeline.Arrive(call)
}

// holdWrite passes a write to the editor once the pipeline has let it through.
func (q *question) holdWrite(ctx context.Context, ticket *pipeline.Ticket) {
	s := q.session
	running, err := s.pipeline.Begin(ctx, ticket)
	if err != nil {
		q.refuse(err)
		return
	}
	step := running.Step()
	s.pipeline.Pause(running)
	if isSent := q.show(step); !isSent && step != 0 {
		s.finish(step, target.Result{Status: saga.Failed, Text: "the agent exited before it was sent", NotSent: true})
	}
}

func contentDigest(path, content gjson.Result) string { return ident.Digest(path.Str, content.Str) }

// argumentsOf gives a terminal's command as one line for a shell.
func argumentsOf(m jsonrpc.Message) string {
	arguments := rawjson.Delete(rawjson.Delete(m.Params, "sessionId"), "_meta")
	if m.Method != createTerminal {
		return arguments
	}
	var words []string
	for _, variable := range variablesIn(m.Param("env")) {
		words = append(words, variable.Name+"="+quoted(variable.Value))
	}
	words = append(words, m.Param("command").Str) // editors give it to a shell as it is
	for _, argument := range m.Param("args").Array() {
		words = append(words, quoted(argument.Str))
	}
	arguments = rawjson.Delete(rawjson.Delete(arguments, "args"), "env")
	return rawjson.Set(arguments, "command", rawjson.Quote(strings.Join(words, " ")))
}

func quoted(word string) string {
	if plainWord, err := syntax.Quote(word, syntax.LangBash); err == nil {
		return plainWord
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// endWrite finishes the step that an answer of the editor tells the end of, if there is one. step is the request's own, or 0.
func (s *session) endWrite(request jsonrpc.Message, step int64, answer jsonrpc.Message) {
	switch step = s.stepEndedBy(request, step, answer); {
	case step == 0:
	case answer.Error != "":
		s.finish(step, target.Result{Status: saga.Failed, Text: answer.Text()})
	default:
		s.finish(step, target.Result{Status: saga.Done})
	}
}

// stepEndedBy keeps the step of a command until an answer shows that its terminal has ended.
func (s *session) stepEndedBy(request jsonrpc.Message, step int64, answer jsonrpc.Message) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch terminal := cmp.Or(answer.Field("terminalId").Str, request.Param("terminalId").Str); {
	case s.turn == nil || answer.Error != "":
	case request.Method == createTerminal && step != 0:
		s.turn.terminals[terminal] = step
		return 0
	case request.Method == "terminal/wait_for_exit" || request.Method == "terminal/release" || answer.Field("exitStatus").IsObject():
		step = s.turn.terminals[terminal]
		delete(s.turn.terminals, terminal)
	}
	return step
}
