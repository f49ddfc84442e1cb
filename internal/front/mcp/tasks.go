package mcp

import (
	"errors"
	"time"

	"github.com/chronoguard/chronoguard/internal/front/mcp/notice"
	"github.com/chronoguard/chronoguard/internal/jsonrpc"
	"github.com/chronoguard/chronoguard/internal/mcp/upstream"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// A task is a write that the server carries on with after it has answered.
type task struct {
	// news receives when the task may have moved on, so that it is polled at once.
	news chan struct{}
	// settled is closed when its step has ended, and any rollback is over.
	settled chan struct{}
}

// taskOf returns the id of the task that an answer hands out, or "".
func taskOf(m jsonrpc.Message) string {
	if m.Field("resultType").Str == "task" {
		return m.Field("taskId").Str
	}
	if id := m.Field("task.taskId").Str; id != "" && !m.Field("content").Exists() { // the form of 2025-11-25
		return id
	}
	return ""
}

func taskIsOver(m jsonrpc.Message) bool {
	status := m.Field("status").Str
	return status == "completed" || status == "failed" || status == "cancelled"
}

func pollInterval(m jsonrpc.Message) time.Duration {
	const atLeast = 500
	asked := max(m.Field("pollIntervalMs").Int(), m.Field("pollInterval").Int(), m.Field("task.pollInterval").Int())
	return time.Duration(max(asked, atLeast)) * time.Millisecond
}

var errTaskLost = errors.New("its task was cancelled or lost")

// awaitTask gives the client the handle, and polls the task itself, since the client may stop.
func (s *Session) awaitTask(c *call, handle jsonrpc.Message) upstream.Reply {
	ctx := s.work.Context()
	t := &task{news: make(chan struct{}, 1), settled: make(chan struct{})}
	c.task, c.taskID = t, taskOf(handle)
	s.tasks.put(c.taskID, t)
	s.pipeline.Detach(c.running)
	s.answer(c, handle, "")

	params := `{"taskId":` + rawjson.Quote(c.taskID) + `}`
	last := handle
	for {
		select {
		case <-t.news:
		case <-time.After(pollInterval(last)):
		case <-ctx.Done():
		}
		var err error
		last, err = s.server.Call(ctx, "tasks/get", params)
		if err != nil || last.Error != "" || last.Field("status").Str == "cancelled" {
			return upstream.Reply{Err: errTaskLost}
		}
		if taskIsOver(last) {
			break
		}
	}
	inline := jsonrpc.Message{Result: last.Field("result").Raw, Error: last.Field("error").Raw}
	if inline.Result != "" || inline.Error != "" {
		return upstream.Reply{Message: inline}
	}
	result, err := s.server.Call(ctx, "tasks/result", params)
	return upstream.Reply{Message: result, Err: err}
}

// settleTask lets the client hear of the end of a call's task, if it had one.
func (s *Session) settleTask(c *call) {
	if c.task != nil {
		s.tasks.take(c.taskID)
		close(c.task.settled)
	}
}

// pollNow has a task polled at once, and returns it. It returns nil for a task that is no write.
func (s *Session) pollNow(id string) *task {
	t, found := s.tasks.get(id)
	if found {
		select {
		case t.news <- struct{}{}:
		default:
		}
	}
	return t
}

// endsTask reports whether an answer tells the client that a task is over.
func endsTask(request, answer jsonrpc.Message) bool {
	return request.Method == "tasks/result" || request.Method == "tasks/get" && taskIsOver(answer)
}

// afterTask waits for our side of a task's end, and returns the answer with the
// report of any rollback on it.
func (s *Session) afterTask(request, answer jsonrpc.Message) jsonrpc.Message {
	if t := s.pollNow(request.Param("taskId").Str); t != nil {
		<-t.settled
	}
	result := answer
	if request.Method == "tasks/get" {
		result = jsonrpc.Response("0", answer.Field("result").Raw)
	}
	if !result.Failed() {
		return answer
	}
	text := s.pipeline.Notices.TakeReports()
	switch {
	case text == "":
		return answer
	case request.Method == "tasks/get":
		return answer.With("result.result", notice.Attach(result, text, false).Result)
	}
	return notice.Attach(answer, text, false)
}
