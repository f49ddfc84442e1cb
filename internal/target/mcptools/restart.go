package mcptools

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/chronoguard/chronoguard/internal/mcp/pin"
	"github.com/chronoguard/chronoguard/internal/mcp/upstream"
	"github.com/chronoguard/chronoguard/internal/target"
)

// A Restarter starts servers again whose guards have gone.
type Restarter struct {
	Launches Launches
	Options  upstream.Options
	// Headers are added for a remote server, since its record has no secret ones.
	Headers []string
}

// Open is the [target.Opener] of this kind.
func (r Restarter) Open(address string) target.Reopened {
	s := &restarted{Restarter: r}
	s.launch, s.err = r.Launches.read(address)
	return s
}

// restarted is a server that is started when a plan first needs it.
type restarted struct {
	Restarter
	launch launch

	// mu guards the fields below. It is held while the server starts.
	mu      sync.Mutex
	running caller
	err     error // why the server cannot be had
}

func (s *restarted) Load(stored string) (target.Plan, error) {
	return load(stored, s)
}

func (s *restarted) Note() string {
	if s.launch.Version == 0 {
		return ""
	}
	note := "Its guard has gone, so this starts the server again: " + s.launch.Spec.String()
	if len(s.launch.Withheld) > 0 {
		note += " (without " + strings.Join(s.launch.Withheld, ", ") + ": secrets are not recorded, so set here any that it needs)"
	}
	return note
}

func (s *restarted) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running.server != nil {
		s.running.server.Close(0)
	}
}

func (s *restarted) connect() (caller, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running.server == nil && s.err == nil {
		s.running, s.err = s.start()
	}
	if s.err != nil {
		return caller{}, fmt.Errorf("its server could not be started: %w", s.err)
	}
	return s.running, nil
}

func (s *restarted) start() (started caller, err error) {
	if s.launch.Pin != "" {
		if started.pins, err = pin.Read(s.launch.Pin); err != nil {
			return caller{}, fmt.Errorf("its guard had a pin: %w", err)
		}
	}
	spec := s.launch.Spec
	for _, header := range s.Headers {
		if !slices.Contains(spec.Headers, header) {
			spec.Headers = append(spec.Headers, header)
		}
	}
	// What a server prints as it starts would stand in the middle of the report, so it is shown only if it fails.
	var printed tailBuffer
	options := s.Options
	options.Stderr = &printed
	started.server, err = upstream.Open(spec, s.launch.Greeting, options)
	if err != nil && printed.String() != "" {
		err = fmt.Errorf("%w; it printed: %s", err, printed.String())
	}
	return started, err
}

func (s *restarted) isRemote() bool { return s.launch.Spec.URL != "" }

func (s *restarted) doubt() string {
	changed := s.launch.changedAddresses()
	if len(changed) == 0 {
		return ""
	}
	return "the server may be on other data: set " + strings.Join(changed, ", ") + " as the guard had it, or use --force"
}
