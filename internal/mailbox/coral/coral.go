// Package coral waits for an agent's mentions on a Coral server and puts them in
// its mailbox, so that the model never polls.
//
// Coral has no queue: a wait returns one message, and misses those between two
// waits. So a wait is only a wake-up, and the resource coral://state is the
// record. The URL is the agent's credential, and goes into no log.
package coral

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/jsonrpc"
	"github.com/chronoguard/chronoguard/internal/mailbox"
	"github.com/chronoguard/chronoguard/internal/mcp/upstream"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/background"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/sys/logging"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

const (
	waitFor = 20 * time.Second
	// Coral 1.1 takes no notice of waitFor, and answers after a minute. No version takes more than two.
	longestWait = 130 * time.Second
	// The state is read after the wait has begun, so that nothing falls between them.
	headStart = 100 * time.Millisecond
)

type watcher struct {
	home       *home.Home
	agent, url string
	seen       map[string]bool
	open       map[string]bool // threads whose messages the state shows
}

// Watch runs until ctx or the Coral session ends. Of an agent's guards, one watches at a time.
func Watch(ctx context.Context, h *home.Home, agent, url string) {
	ended := "coral ended " + ident.Digest(agent, url)
	h.Store.Lead(ctx, "coral "+agent, func(ctx context.Context) {
		w := &watcher{home: h, agent: agent, url: url, seen: map[string]bool{}}
		for said, pause := "", time.Second; ctx.Err() == nil; pause = min(2*pause, 30*time.Second) {
			err := w.connect(ctx)
			if errors.Is(err, upstream.ErrUnauthorized) {
				const news = "the Coral session has ended (401), so no more mentions will come; a new session has a new --coral URL"
				if told, _ := h.Store.Value(ctx, ended); told == "" { // in doubt, say it
					slog.Info(news)
					logging.WarnIf(h.Store.SetValue(ctx, ended, "told"), "the end of the Coral session could not be noted")
				}
				return
			}
			if ctx.Err() == nil && err.Error() != said {
				said = err.Error()
				slog.Warn(fmt.Sprintf("Coral cannot be watched just now, and will be tried again: %s", said))
			}
			background.Sleep(ctx, pause)
		}
	})
}

// connect watches until something fails. The upstream package initialises again after a 404.
func (w *watcher) connect(ctx context.Context) error {
	server, err := upstream.Open(upstream.Spec{URL: w.url}, upstream.Greeting{}, upstream.Options{
		MaxLine: jsonrpc.DefaultMaxLine, Stderr: io.Discard, Logger: slog.New(slog.DiscardHandler), Logins: w.home.Logins()})
	if err != nil {
		return err
	}
	defer server.Close(0)
	params := waitCall(ctx, server)
	for {
		woken := make(chan upstream.Reply, 1)
		go func() {
			limited, cancel := context.WithTimeout(ctx, longestWait)
			defer cancel()
			m, err := server.Call(limited, "tools/call", params)
			woken <- upstream.Reply{Message: m, Err: err}
		}()
		background.Sleep(ctx, headStart)
		if err := w.catchUp(ctx, server); err != nil {
			return err
		}
		reply := <-woken
		if reply.Err != nil {
			return reply.Err
		} else if reply.Failed() {
			return errors.New("it refused to wait for mentions")
		}
		if err := errors.Join(w.catchUp(ctx, server), w.rescue(ctx, reply.Message)); err != nil {
			return err
		}
	}
}

// waitCall finds the waiting tool, whose name and argument have changed between versions of Coral.
func waitCall(ctx context.Context, server *upstream.Server) string {
	name, argument := "coral_wait_for_mention", "maxWaitMs"
	if catalog, err := server.Tools(ctx); err == nil {
		for _, tool := range catalog.Tools {
			if !strings.Contains(tool.Name, "wait_for_mention") {
				continue
			}
			if name = tool.Name; slices.Contains(tool.Parameters, "timeoutMs") {
				argument = "timeoutMs"
			}
		}
	}
	return fmt.Sprintf(`{"name":%s,"arguments":{%q:%d}}`, rawjson.Quote(name), argument, waitFor.Milliseconds())
}

var (
	ownName   = regexp.MustCompile(`You are an agent named (\S+?)\.(?:\s|$)`)
	jsonBlock = regexp.MustCompile("(?ms)^\\s*```json\\s*$(.*?)^\\s*```\\s*$")
)

func (w *watcher) catchUp(ctx context.Context, server *upstream.Server) error {
	ctx, cancel := context.WithTimeout(ctx, waitFor)
	defer cancel()
	m, err := server.Call(ctx, "resources/read", `{"uri":"coral://state"}`)
	if err != nil {
		return err
	} else if m.Error != "" {
		return errors.New("it refused to show coral://state")
	}
	state, me := m.Field("contents.0.text").Str, w.agent
	if found := ownName.FindStringSubmatch(state); found != nil {
		me = found[1]
	}
	w.open = map[string]bool{}
	for _, block := range jsonBlock.FindAllStringSubmatch(state, -1) {
		for _, thread := range gjson.Parse(block[1]).Array() {
			if err := w.readThread(ctx, thread, me); err != nil {
				return err
			}
		}
	}
	return nil
}

// readThread knows a message by its place in its thread, for the state has no message ids.
func (w *watcher) readThread(ctx context.Context, thread gjson.Result, me string) error {
	id := thread.Get("threadId").String()
	w.open[id] = thread.Get("messages").IsArray()
	for i, m := range thread.Get("messages").Array() {
		if slices.ContainsFunc(m.Get("mentionAgentNames").Array(), func(name gjson.Result) bool { return strings.EqualFold(name.Str, me) }) {
			if err := w.deliver(ctx, id, strconv.Itoa(i), m.Get("sendingAgentName").Str, m.Get("messageText").Str); err != nil {
				return err
			}
		}
	}
	return nil
}

// rescue takes the message that ended a wait, if its thread was closed before the state was read.
func (w *watcher) rescue(ctx context.Context, result jsonrpc.Message) error {
	m := result.Field("structuredContent.message")
	if !m.Exists() {
		m = gjson.Get(result.Text(), "message")
	}
	thread, from, text := m.Get("threadId").String(), m.Get("senderName").Str, m.Get("text").Str
	if !m.IsObject() || w.open[thread] || w.seen[ident.Digest(thread, from, text)] {
		return nil
	}
	return w.deliver(ctx, thread, m.Get("id").String(), from, text)
}

func (w *watcher) deliver(ctx context.Context, thread, place, from, text string) error {
	source := ident.Digest("coral", w.agent, thread, place, from, text)
	if w.seen[source] || strings.TrimSpace(text) == "" {
		return nil
	}
	err := mailbox.Send(ctx, w.home, store.Message{To: w.agent, From: plain.Head(from, 100), Source: source,
		Text: plain.Clip(text, mailbox.MaxText-200) + " (Coral thread " + plain.Head(thread, 100) + ")"})
	w.seen[source], w.seen[ident.Digest(thread, from, text)] = err == nil, err == nil
	return err
}
