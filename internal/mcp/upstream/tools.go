package upstream

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/jsonrpc"
	"github.com/chronoguard/chronoguard/internal/mcp/declared"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

const (
	listTimeout = 30 * time.Second
	maxPages    = 10_000
	// From 2026-07-28 on, a server tells only subscribers that its tools have changed.
	minModernAge = time.Second
)

// A Tool is one entry of the server's list.
type Tool struct {
	*classify.Tool
	Name       string
	Definition string
	Parameters []string // the names in its input schema
	// Canonical returns the definition in a form that can be compared.
	Canonical func() string
	// Scopes returns the labels that its declaration gives it, even if it is a read.
	Scopes func() []string
	// Declared returns the recipes in its definition.
	Declared func() ([]*compensate.Recipe, error)
}

// NewTool reads a definition.
func NewTool(definition string) (*Tool, error) {
	parsed, err := classify.NewTool([]byte(definition))
	if err != nil || !rawjson.Valid(definition) {
		return nil, errors.New("the tool's definition is not a JSON object with a name")
	}
	t := &Tool{Tool: parsed, Name: gjson.Get(definition, "name").Str, Definition: definition}
	for _, key := range t.Field("inputSchema.properties.@keys").Array() {
		t.Parameters = append(t.Parameters, key.Str)
	}
	t.Canonical = sync.OnceValue(func() string { return rawjson.Canonical(definition) })
	t.Declared = sync.OnceValues(func() ([]*compensate.Recipe, error) { return compensate.FromTool([]byte(definition)) })
	t.Scopes = sync.OnceValue(func() []string {
		if declaration, _ := declared.Of(definition); declaration != nil { // Declared reports a malformed one
			return declaration.Scopes
		}
		return nil
	})
	return t, nil
}

// Field looks up a gjson path in the definition.
func (t *Tool) Field(path string) gjson.Result { return gjson.Get(t.Definition, path) }

// A Catalog is the server's tools at one time. It does not change.
type Catalog struct {
	Tools  []*Tool
	byName map[string]*Tool

	changes, writes int64 // the cache's counts when it was asked for
	expires         time.Time
}

// Tool returns the tool of this name, or nil.
func (c *Catalog) Tool(name string) *Tool {
	if c == nil {
		return nil
	}
	return c.byName[name]
}

// ToolOrUnlisted is Tool, but makes up a definition of only the name for a tool that is not listed.
func (c *Catalog) ToolOrUnlisted(name string) *Tool {
	if tool := c.Tool(name); tool != nil {
		return tool
	}
	tool, _ := NewTool(`{"name":` + rawjson.Quote(name) + `}`) // it has a name, which is all that takes
	return tool
}

// Has reports whether the server lists a tool of this name.
func (c *Catalog) Has(name string) bool { return c.Tool(name) != nil }

// Definition returns that of the tool of this name, or nil.
func (c *Catalog) Definition(name string) []byte {
	if tool := c.Tool(name); tool != nil {
		return []byte(tool.Definition)
	}
	return nil
}

type toolCache struct {
	fetching        sync.Mutex // lets one fetch of the list run at a time
	last            atomic.Pointer[Catalog]
	changes, writes atomic.Int64
}

// ToolsChanged makes the next call fetch the list again.
func (s *Server) ToolsChanged() { s.tools.changes.Add(1) }

// Wrote notes that a write has ended. It may have changed the tools, and a
// server's word of that can come after its answer.
func (s *Server) Wrote() {
	if h := s.learnt(); h.listChanges || h.modern() {
		s.tools.writes.Add(1)
	}
}

// KnownTools returns the catalog if no change is known, or else nil. sure
// reports that none can have gone unannounced either; only then may a call pass as a read.
func (s *Server) KnownTools() (c *Catalog, sure bool) {
	c = s.tools.last.Load()
	if c == nil || c.changes != s.tools.changes.Load() || !c.expires.IsZero() && time.Now().After(c.expires) {
		return nil, false
	}
	return c, c.writes == s.tools.writes.Load()
}

// LastTools returns the catalog that was fetched last, or nil if none has been.
func (s *Server) LastTools() *Catalog { return s.tools.last.Load() }

// Tools returns a catalog that is sure, fetching every page of it if need be.
func (s *Server) Tools(ctx context.Context) (*Catalog, error) {
	s.tools.fetching.Lock()
	defer s.tools.fetching.Unlock()
	if c, sure := s.KnownTools(); sure {
		return c, nil
	}
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	c, err := s.fetchTools(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the server's tools: %w", err)
	}
	if h := s.learnt(); h.modern() && h.name == "" && s.tools.last.Load() == nil {
		_, _ = s.Call(ctx, "server/discover", "{}") // for its name, which only profiles need
	}
	s.tools.last.Store(c)
	return c, nil
}

func (s *Server) fetchTools(ctx context.Context) (*Catalog, error) {
	c := &Catalog{byName: map[string]*Tool{}, changes: s.tools.changes.Load(), writes: s.tools.writes.Load()}
	for page, params := 0, "{}"; page < maxPages; page++ {
		m, err := s.Call(ctx, "tools/list", params)
		if err != nil {
			return nil, err
		} else if m.Error != "" {
			return nil, fmt.Errorf("it answered: %s", m.Text())
		}
		for _, definition := range m.Field("tools").Array() {
			c.add(definition, s.tools.last.Load())
		}
		if h := s.learnt(); h.modern() {
			c.expires = time.Now().Add(max(minModernAge, time.Duration(m.Field("ttlMs").Int())*time.Millisecond))
		}
		cursor := m.Field("nextCursor")
		if cursor.String() == "" {
			return c, nil
		}
		params = `{"cursor":` + cursor.Raw + `}`
	}
	return nil, fmt.Errorf("it has more than %d pages", maxPages)
}

func (c *Catalog) add(definition gjson.Result, previous *Catalog) {
	tool := previous.Tool(definition.Get("name").Str)
	if tool == nil || tool.Definition != definition.Raw {
		var err error
		if tool, err = NewTool(definition.Raw); err != nil {
			return // no call can name it
		}
	}
	// Of two tools with one name, either may be the one that runs.
	if twin := c.byName[tool.Name]; twin == nil || twin.Classify(nil).Class == classify.Read {
		c.byName[tool.Name] = tool
	}
	c.Tools = append(c.Tools, tool)
}

// Compare notes a page of tools that the client was given. If it differs from
// ours, ours is out of date.
func (s *Server) Compare(page jsonrpc.Message) {
	c := s.tools.last.Load()
	for _, definition := range page.Field("tools").Array() {
		if tool := c.Tool(definition.Get("name").Str); tool == nil || tool.Definition != definition.Raw {
			s.ToolsChanged()
			return
		}
	}
}

// Definition returns that of the tool which a stateless call names, or "".
func (s *Server) Definition(ctx context.Context, call jsonrpc.Message) string {
	s.mu.Lock()
	s.handshake.observeClient(call) // our own request needs its version
	s.mu.Unlock()
	if tool := s.Tool(ctx, call.Param("name").Str); tool != nil {
		return tool.Definition
	}
	return ""
}

// Tool returns nil if the server does not list the tool, or cannot list any.
func (s *Server) Tool(ctx context.Context, name string) *Tool {
	catalog, _ := s.KnownTools()
	if catalog == nil {
		catalog, _ = s.Tools(ctx)
	}
	return catalog.Tool(name)
}
