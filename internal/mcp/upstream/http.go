package upstream

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/jsonrpc"
	"github.com/chronoguard/chronoguard/internal/mcp/oauth"
	"github.com/chronoguard/chronoguard/internal/mcp/streamable"
	"github.com/chronoguard/chronoguard/internal/sys/background"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// ErrUnauthorized is an HTTP 401.
var ErrUnauthorized = errors.New("the server answered 401 Unauthorized; run `chronoguard login URL`, or check --header")

var errSessionGone = errors.New("the server has forgotten the session")

// A remote is a server that speaks Streamable HTTP. The SDK's client would
// report a call that the server ran, and then failed to answer, as rejected.
type remote struct {
	link    *link
	client  *http.Client
	headers http.Header
	login   *oauth.Login
	ctx     context.Context
	stop    context.CancelFunc
	streams sync.Map // Key of a request → its context.CancelFunc

	mu               sync.Mutex // guards the fields below
	session, version string
	worked           bool // the session has served a request, so a 404 is no wrong address
}

func dialHTTP(l *link) (*remote, error) {
	headers, err := ParseHeaders(l.spec.Headers)
	if err != nil {
		return nil, err
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost, transport.ReadBufferSize = 32, 32<<10
	r := &remote{link: l, headers: headers, login: oauth.For(l.options.Logins, l.spec.URL)}
	r.client = &http.Client{Transport: transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if from := via[0]; next.URL.Host != from.URL.Host || next.URL.Scheme != from.URL.Scheme || next.Method != from.Method || len(via) > 5 {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	r.ctx, r.stop = context.WithCancel(context.Background())
	return r, nil
}

func (r *remote) send(m jsonrpc.Message) error {
	if m.Method == "notifications/cancelled" {
		cancel, open := r.streams.Load(jsonrpc.Key(m.Param("requestId").Raw))
		if open { // which is how a request is cancelled from 2026-07-28 on
			cancel.(context.CancelFunc)()
		}
		if h := r.link.learnt(); h.modern() {
			return nil
		}
	}
	if !m.IsRequest() && m.Batch == nil { // it has to arrive before whatever follows it
		ctx, cancel := context.WithTimeout(r.ctx, 10*time.Second)
		defer cancel()
		r.exchange(ctx, m)
		if m.Method == "notifications/initialized" {
			go r.listen()
		}
		return nil
	}
	ctx, cancel := context.WithCancel(r.ctx)
	r.streams.Store(jsonrpc.Key(m.ID), cancel)
	go func() {
		defer cancel()
		defer r.streams.Delete(jsonrpc.Key(m.ID))
		r.exchange(ctx, m)
	}()
	return nil
}

// exchange posts m and sees to it that its requests get a Reply.
func (r *remote) exchange(ctx context.Context, m jsonrpc.Message) {
	answered, err := r.post(ctx, m)
	switch {
	case errors.Is(err, errSessionGone):
		r.link.expired(m)
	case errors.Is(err, bufio.ErrTooLong):
		r.link.fail(m, &jsonrpc.TooLong{Limit: r.link.options.MaxLine})
	case !answered:
		r.link.fail(m, cmp.Or(err, errors.New("the server ended its reply without an answer")))
	}
}

func (r *remote) post(ctx context.Context, m jsonrpc.Message) (answered bool, err error) {
	var connected atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { connected.Store(false) }, // a request is made again only if the first has not run
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})
	resp, err := r.do(traced, http.MethodPost, strings.TrimRight(m.Line, "\r\n"), r.mirror(m))
	if err != nil && !connected.Load() {
		return false, notSent(err)
	} else if err != nil {
		return false, err
	}
	defer func() { _ = resp.Body.Close() }() // it has been read as far as it matters
	if resp.StatusCode >= 300 {
		return false, r.refusal(ctx, m, resp)
	}
	r.mu.Lock()
	if r.worked = r.worked || m.Method != "initialize"; m.Method == "initialize" {
		r.session = resp.Header.Get(streamable.Session)
	}
	r.mu.Unlock()
	take := func(data string) (more bool) {
		line := jsonrpc.OneLine(data)
		if m.Method == "initialize" {
			r.mu.Lock()
			r.version = cmp.Or(gjson.Get(line, "result.protocolVersion").Str, r.version)
			r.mu.Unlock()
		}
		answered = r.link.receive(line, jsonrpc.Key(m.ID)) && m.Batch == nil || answered
		return true // reading to the end keeps the connection for the next request
	}
	if !strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream") {
		body, err := r.readBody(resp)
		if err == nil && strings.TrimSpace(body) != "" {
			take(body)
		}
		return answered, err
	}
	var cursor streamable.Cursor
	err = cursor.Read(resp.Body, r.link.options.MaxLine, take)
	// Before 2026-07-28 a server may close a stream and expect us back for the rest.
	for seen := ""; !answered && cursor.LastID != seen && !errors.Is(err, bufio.ErrTooLong) && background.Sleep(ctx, cursor.Retry); {
		seen = cursor.LastID
		_, err = r.get(ctx, &cursor, func(data string) bool { return take(data) && !answered })
	}
	return answered, err
}

func (r *remote) readBody(resp *http.Response) (string, error) {
	limit := int64(r.link.options.MaxLine)
	var body strings.Builder
	body.Grow(int(min(resp.ContentLength, limit) + 1))
	n, err := io.CopyBuffer(&body, io.LimitReader(resp.Body, limit+1), make([]byte, min(max(body.Cap(), 2048), 128<<10)))
	if n > limit {
		return "", bufio.ErrTooLong
	}
	if !strings.HasSuffix(body.String(), "\n") {
		body.WriteByte('\n')
	}
	return body.String(), err
}

// refusal makes sense of an HTTP error. It returns nil if that was an answer.
func (r *remote) refusal(ctx context.Context, m jsonrpc.Message, resp *http.Response) error {
	if err := oauth.LacksScope(resp); err != nil {
		return notSent(err)
	}
	body, _ := r.readBody(resp) // the status is enough
	answer, isRPC := jsonrpc.FromServer(jsonrpc.OneLine(body))
	r.mu.Lock()
	inSession := r.session != "" && r.worked
	r.mu.Unlock()
	err := fmt.Errorf("the server answered HTTP %d: %s", resp.StatusCode, plain.Clip(r.link.spec.hide(strings.TrimSpace(body)), 200))
	switch status := resp.StatusCode; {
	case status == http.StatusUnauthorized:
		return notSent(ErrUnauthorized)
	case status == http.StatusNotFound && inSession && m.Method != "initialize" && r.forgotten(ctx):
		return errSessionGone
	case status < 400:
		return notSent(errors.New("the server redirects elsewhere, where credentials do not follow; give --http the final address"))
	case !m.IsRequest():
	case isRPC && jsonrpc.Key(answer.ID) == jsonrpc.Key(m.ID):
		r.link.receive(answer.Line, jsonrpc.Key(m.ID))
		return nil
	case status < 500 && m.Method == "server/discover": // this is what makes a client try initialize
		r.link.receive(jsonrpc.Failure(m.ID, jsonrpc.CodeMethodNotFound, err.Error()).Line, jsonrpc.Key(m.ID))
		return nil
	case status < 500 && (status != http.StatusNotFound || !inSession):
		return notSent(err)
	}
	return err
}

// forgotten reports whether a ping gets a 404 too. If it does not, the 404 was
// about the call, which the server may then have run.
func (r *remote) forgotten(ctx context.Context) bool {
	resp, err := r.do(ctx, http.MethodPost, jsonrpc.Request(r.link.newID(), "ping", "").Line, nil)
	if err != nil {
		return false
	}
	_ = resp.Body.Close() // the status is all that matters
	return resp.StatusCode == http.StatusNotFound
}

func (r *remote) mirror(m jsonrpc.Message) http.Header {
	if m.Param(jsonrpc.PathVersion).Str == "" {
		return nil
	}
	definition := ""
	if tool := r.link.tools.last.Load().Tool(m.Param("name").Str); tool != nil && m.Method == "tools/call" {
		definition = tool.Definition
	}
	headers := streamable.Mirror(m, definition)
	for _, values := range headers {
		for i := range values {
			values[i] = streamable.Encode(values[i])
		}
	}
	return headers
}

func (r *remote) do(ctx context.Context, method, body string, extra http.Header) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, r.link.spec.URL, strings.NewReader(body))
	if err != nil {
		return nil, errors.New("the server's URL is not valid")
	}
	req.Header = r.headers.Clone()
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	r.mu.Lock()
	for name, value := range map[string]string{streamable.Session: r.session, streamable.Version: r.version} {
		if value != "" {
			req.Header.Set(name, value)
		}
	}
	r.mu.Unlock()
	for name, values := range extra {
		req.Header[name] = values
	}
	resp, err := r.login.Do(r.client, req)
	if withURL := (*url.Error)(nil); errors.As(err, &withURL) {
		err = withURL.Err
	}
	return resp, err
}

// get reads the server's own stream, or the rest of one that broke off. It
// reports whether the server offers that.
func (r *remote) get(ctx context.Context, cursor *streamable.Cursor, visit func(string) bool) (offered bool, err error) {
	extra := http.Header{}
	if cursor.LastID != "" {
		extra.Set("Last-Event-Id", cursor.LastID)
	}
	resp, err := r.do(ctx, http.MethodGet, "", extra)
	if err != nil {
		return true, err
	}
	defer func() { _ = resp.Body.Close() }() // it has been read as far as it matters
	if resp.StatusCode != http.StatusOK {
		return resp.StatusCode >= 500, fmt.Errorf("the server answered HTTP %d", resp.StatusCode)
	}
	return true, cursor.Read(resp.Body, r.link.options.MaxLine, visit)
}

func (r *remote) listen() {
	var cursor streamable.Cursor
	for pause := time.Second; ; pause = min(2*pause, time.Minute) {
		offered, _ := r.get(r.ctx, &cursor, func(data string) bool { // requests report a server that is down
			pause = time.Second
			r.link.receive(jsonrpc.OneLine(data), "")
			return true
		})
		if !offered || !background.Sleep(r.ctx, max(pause, cursor.Retry)) {
			return
		}
		r.link.ToolsChanged() // word of that may have been missed
	}
}

// hurry has nothing to do, since each answer comes on a stream of its own.
func (*remote) hurry() {}

func (r *remote) close(timeout time.Duration) {
	r.stop()
	r.link.failAll(errors.New("the guard ended before the answer came"))
	r.mu.Lock()
	inSession := r.session != ""
	r.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), timeout+termGrace)
	defer cancel()
	if inSession {
		if resp, err := r.do(ctx, http.MethodDelete, "", nil); err == nil { // or the session will time out
			_ = resp.Body.Close()
		}
	}
	r.client.CloseIdleConnections()
}
