// Package web is the local page on which a person sees what agents did, approves it and
// takes it back. It only presents: every decision is made by the packages that the commands call.
//
// A browser first gets the shell, which holds no data. Its script then asks for the same
// address with the key in a header, and gets that address's view as a piece of HTML.
package web

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/install/doctor"
	"github.com/chronoguard/chronoguard/internal/sys/loopback"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/folder"
)

// DefaultAddress has a fixed port, so that bookmarks outlast a start.
const DefaultAddress = "127.0.0.1:7373"

// A Site is the page of one state folder.
type Site struct {
	Home *home.Home
	// Folder is where the page was started. It shows that project until a person chooses another. If it is "", it shows all.
	Folder string
	// Targets returns a new pool, which the site closes.
	Targets func() *target.Pool
	Storage *folder.Storage
	Checks  Checks

	key   string
	known knownProjects
	// changing lets one undo, redo or restore run at a time, from the check of its preview to its end.
	changing sync.Mutex
}

// Checks examine the set-up as it is at the time of asking. A folder of "" is the working folder.
type Checks interface {
	// Findings returns what `chronoguard doctor` says in a folder.
	Findings(ctx context.Context, folder string) ([]doctor.Finding, error)
	// Guarding returns what `chronoguard status` says in a folder.
	Guarding(ctx context.Context, folder string) (Guarding, error)
}

// Guarding says how far a project is guarded.
type Guarding struct {
	IsGuarded bool   `json:"guarded"`
	Sentence  string `json:"guarding"`
}

// ErrNotLoopback means that an address could be reached from other machines.
var ErrNotLoopback = errors.New("the page listens on loopback only; give an address such as " + DefaultAddress)

// Listen opens a loopback address. Without one it takes the default, or a free port if that is in use.
func Listen(address string) (net.Listener, error) {
	if address == "" {
		if listener, err := net.Listen("tcp", DefaultAddress); err == nil {
			return listener, nil
		}
		address = "127.0.0.1:0"
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil || !loopback.Is(host) {
		return nil, ErrNotLoopback
	}
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	return net.Listen("tcp", net.JoinHostPort(host, port))
}

// Serve tells announce the address to open, and serves until ctx ends and any undo has finished.
func (s *Site) Serve(ctx context.Context, listener net.Listener, announce func(address string)) error {
	s.key = rand.Text()
	server := &http.Server{
		Handler:           s.protect(s.routes()),
		ReadHeaderTimeout: 10 * time.Second,
		BaseContext:       func(net.Listener) context.Context { return ctx },
	}
	announce("http://" + listener.Addr().String() + "/?key=" + s.key)
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	s.changing.Lock()
	defer s.changing.Unlock()
	return server.Close()
}

func (s *Site) routes() http.Handler {
	mux := http.NewServeMux()
	for pattern, serve := range map[string]handler{
		"GET /{$}":                 s.inbox,
		"POST /requests/{id}":      s.decide,
		"POST /grants/{id}/revoke": s.revoke,
		"GET /timeline":            s.timeline,
		"GET /chart":               s.chart,
		"GET /steps/{id}":          s.step,
		"GET /turns/{id}":          s.turn,
		"GET /file":                s.file,
		"GET /restore":             s.previewRestore,
		"POST /restore":            s.restore,
		"GET /projects":            s.projects,
		"GET /guarding":            s.guarding,
		"GET /undo":                s.previewUndo,
		"POST /undo":               s.undo,
		"GET /redo":                s.previewRedo,
		"POST /redo":               s.redo,
		"GET /report":              s.report,
		"GET /report.csv":          s.reportAsCSV,
		"GET /agents":              s.agents,
		"GET /health":              s.health,
		"GET /pulse":               s.pulse,
		"/":                        nowhere,
	} {
		mux.Handle(pattern, serve)
	}
	return mux
}

// A handler's error is shown in place of its view. One that has begun to answer returns none.
type handler func(w http.ResponseWriter, r *http.Request) error

func (serve handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := r.ParseForm()
	if err == nil {
		err = serve(w, r)
	}
	if err != nil {
		w.WriteHeader(http.StatusUnprocessableEntity)
		renderNow(w, "fault", err.Error())
	}
}

func nowhere(w http.ResponseWriter, _ *http.Request) error {
	w.WriteHeader(http.StatusNotFound)
	return render(w, "fault", "there is no such page")
}
