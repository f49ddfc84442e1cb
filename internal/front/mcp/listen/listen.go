// Package listen serves a guard over Streamable HTTP. It only carries messages:
// each client session gets a mcp.Session with a server of its own, and the
// stateless calls of 2026-07-28 share one.
package listen

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"mime"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chronoguard/chronoguard/internal/front/mcp"
	"github.com/chronoguard/chronoguard/internal/jsonrpc"
	"github.com/chronoguard/chronoguard/internal/mcp/streamable"
	"github.com/chronoguard/chronoguard/internal/sys/loopback"
)

// Options are the flags that go with --listen.
type Options struct {
	Address     string
	Token       string
	Allowed     []string // hosts and origins besides loopback
	MaxSessions int
	SessionIdle time.Duration
}

// An AddressError says why the address cannot be served as it was given.
type AddressError string

func (e AddressError) Error() string { return string(e) }

type front struct {
	Options
	guard    *mcp.Guard
	loopback bool
	bodies   *bodies

	mu        sync.Mutex // guards sessions and stateless
	sessions  map[string]*session
	stateless *stateless
	closing   sync.WaitGroup
	interrupt context.Context
}

// Serve runs until interrupt ends.
func Serve(interrupt context.Context, g *mcp.Guard, options Options) error {
	host, _, err := net.SplitHostPort(options.Address)
	if err != nil {
		return AddressError("--listen takes an address such as 127.0.0.1:8931")
	}
	f := &front{
		Options: options, guard: g, loopback: loopback.Is(host), bodies: newBodies(g.MaxLine),
		sessions: map[string]*session{}, interrupt: interrupt,
	}
	if !f.loopback && f.Token == "" {
		return AddressError("--listen on an address that is not loopback needs a bearer token; set CHRONOGUARD_LISTEN_TOKEN or --listen-token-file")
	}
	mux := http.NewServeMux()
	mux.Handle("POST /mcp", f.checked(http.HandlerFunc(f.post)))
	mux.Handle("GET /mcp", f.checked(f.inSession((*session).listen)))
	mux.Handle("DELETE /mcp", f.checked(f.inSession(func(s *session, w http.ResponseWriter, _ *http.Request) {
		f.end(s)
		w.WriteHeader(http.StatusNoContent)
	})))
	mux.Handle("GET /metrics", f.checked(f.metrics()))
	mux.HandleFunc("GET /healthz", f.health)

	listener, err := net.Listen("tcp", options.Address)
	if err != nil {
		return err
	}
	if _, err := f.shared(); err != nil { // a missing command is told now, not to the first client
		return errors.Join(err, listener.Close())
	}
	slog.Info(fmt.Sprintf("listening on http://%s/mcp", listener.Addr()))
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err = <-failed:
	case <-interrupt.Done():
	}
	f.endAll()
	return errors.Join(err, server.Close())
}

// checked keeps out web pages, which can reach loopback by rebinding a name of
// their own, and callers without the token.
func (f *front) checked(next http.Handler) http.Handler {
	allowed := func(address string) bool {
		u, err := url.Parse(address)
		return err == nil && (loopback.Is(u.Hostname()) || slices.ContainsFunc(f.Allowed, func(name string) bool {
			return strings.EqualFold(name, u.Hostname()) || strings.EqualFold(name, address)
		}))
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		switch origin := r.Header.Get("Origin"); {
		case (f.loopback || len(f.Allowed) > 0) && !allowed("http://"+r.Host), origin != "" && !allowed(origin):
			refuse(w, http.StatusForbidden, "", jsonrpc.CodeInvalidRequest, "this Host or Origin is not allowed; see --listen-allow")
		case f.Token != "" && (!strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare([]byte(token), []byte(f.Token)) != 1):
			w.Header().Set("WWW-Authenticate", "Bearer")
			refuse(w, http.StatusUnauthorized, "", jsonrpc.CodeInvalidRequest, "send the guard's token as Authorization: Bearer")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func refuse(w http.ResponseWriter, status int, id string, code int, text string) {
	_ = writeJSON(w, status, jsonrpc.Failure(id, code, text)) // the client has gone
}

func (f *front) post(w http.ResponseWriter, r *http.Request) {
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		refuse(w, http.StatusUnsupportedMediaType, "", jsonrpc.CodeInvalidRequest, "send Content-Type: application/json")
		return
	}
	body, status, err := f.bodies.read(w, r)
	if err != nil {
		refuse(w, status, "", jsonrpc.CodeInvalidRequest, err.Error())
		return
	}
	m, refusal := jsonrpc.FromClient(jsonrpc.OneLine(body))
	switch {
	case refusal != nil:
		_ = writeJSON(w, http.StatusBadRequest, f.guard.Refused(refusal)) // the client has gone
	case r.Header.Get(streamable.Session) != "" && !m.Param(jsonrpc.PathVersion).Exists():
		f.inSession(func(s *session, w http.ResponseWriter, r *http.Request) { s.post(w, r, m) })(w, r)
	case m.Method == "initialize" && r.Header.Get(streamable.Version) < jsonrpc.Modern:
		f.open(w, r, m)
	case m.Param(jsonrpc.PathVersion).Exists() || r.Header.Get(streamable.Version) >= jsonrpc.Modern:
		shared, err := f.shared()
		if err != nil {
			refuse(w, http.StatusBadGateway, m.ID, jsonrpc.CodeNotSent, err.Error())
			return
		}
		shared.post(w, r, m)
	default:
		refuse(w, http.StatusBadRequest, m.ID, jsonrpc.CodeInvalidRequest, "start with initialize, and send its Mcp-Session-Id with each request")
	}
}

func (f *front) health(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), 3*time.Second)
	defer cancel()
	method := "ping"
	if f.guard.Spec.URL != "" {
		method = "server/discover" // needs no session
	}
	shared, err := f.shared()
	if err == nil {
		_, err = shared.Server().Call(ctx, method, "{}") // even an error is a sign of life
	}
	switch {
	case err != nil:
		http.Error(w, "the server is down", http.StatusServiceUnavailable)
	case f.guard.Home.Store.Ping(ctx) != nil:
		http.Error(w, "the store is down", http.StatusServiceUnavailable)
	default:
		_, _ = io.WriteString(w, "ok\n") // the client has gone
	}
}

func (f *front) endAll() {
	f.mu.Lock()
	for _, s := range f.sessions {
		f.closing.Go(func() { f.end(s) })
	}
	shared := f.stateless
	f.closing.Go(func() { shared.Close(f.interrupt) })
	f.mu.Unlock()
	f.closing.Wait()
}
