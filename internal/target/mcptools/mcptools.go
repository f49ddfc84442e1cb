// Package mcptools is the target that reaches state through an MCP server's own
// tools. A profile or a declaration says which tools read the state and which
// put it back, and the public packages compensate and saga do the rest.
package mcptools

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/lang/sql"
	"github.com/chronoguard/chronoguard/internal/mcp/pin"
	"github.com/chronoguard/chronoguard/internal/mcp/upstream"
	"github.com/chronoguard/chronoguard/internal/sys/logging"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/mcptools/profiles"
)

// Kind is the kind of this target. Every step of format 1 has it.
const Kind target.Kind = "mcp"

// A Target is a server that a guard is connected to.
type Target struct {
	Server   *upstream.Server
	Spec     upstream.Spec
	Launches Launches
	Profile  profiles.Chooser
	Pins     *pin.File // nil pins nothing
	// Untrusted keeps the server from being asked anything before a person has approved.
	Untrusted bool

	// mu guards the last launch record that was saved, and the greeting that it holds.
	mu       sync.Mutex
	launchID string
	greeting upstream.Greeting
}

// Kind returns [Kind].
func (*Target) Kind() target.Kind { return Kind }

// Address returns the id of the record of how the server was started.
func (t *Target) Address() (string, error) {
	greeting := t.Server.Greeting()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.launchID != "" && t.greeting == greeting && t.Launches.has(t.launchID) {
		return t.launchID, nil
	}
	id, err := t.Launches.save(t.Spec, greeting, t.Pins.Path())
	if err != nil {
		return "", err
	}
	t.launchID, t.greeting = id, greeting
	return id, nil
}

// Plan reads the before-image, if a recipe says how. Every call to the server has a plan.
func (t *Target) Plan(ctx context.Context, call target.Call) target.Plan {
	catalog := t.Server.LastTools()
	profile := t.profile()
	p := &plan{link: t, facts: target.Facts{Serial: profile != nil}}

	recipes, err := t.usableRecipes(profile, catalog, call.Tool)
	if err != nil {
		slog.Warn(fmt.Sprintf("the declaration of %s is malformed, so its reversibility is unknown", call.Tool), "error", err, logging.Once)
		p.facts.Warnings = []string{"its declaration is malformed: " + err.Error()}
	}
	if len(recipes) == 0 && sql.TextIn(call.Arguments) != "" {
		p.facts.Gaps = []string{"to get an undo for SQL on PostgreSQL or SQLite, give the guard --database URL or --database auto"}
	}
	for _, recipe := range recipes {
		p.facts.Scopes = append(p.facts.Scopes, recipe.Scopes()...)
	}
	if slices.ContainsFunc(recipes, (*compensate.Recipe).ReadsState) {
		p.facts.Serial = true
		t.Server.Settle()
	}

	prepare := func(ctx context.Context, reader compensate.Reader) *compensate.Plan {
		prepared := compensate.Prepare(ctx, recipes, compensate.Call{Tool: call.Tool, Arguments: []byte(call.Arguments)}, call.ID, reader)
		prepared.Rehearse(ctx, catalog.Definition)
		return prepared
	}
	var reader compensate.Reader = caller{server: t.Server, pins: t.Pins}
	if t.readsFromDisk(profile) {
		p.disk = &diskReader{caller: caller{server: t.Server, pins: t.Pins}}
		reader = p.disk
	}
	if !t.Untrusted {
		p.recipe = prepare(ctx, reader)
		return p
	}
	p.recipe = prepare(ctx, noReads{})
	p.afterApproval = func(ctx context.Context) *compensate.Plan { return prepare(ctx, reader) }
	return p
}

func (t *Target) profile() *compensate.Profile {
	return t.Profile(t.Server.Name(), t.Server.LastTools().Has)
}

// noReads stands in for an untrusted server until its call is approved.
type noReads struct{}

func (noReads) Read(context.Context, compensate.Call) (compensate.Result, error) {
	return compensate.Result{}, errors.New("an untrusted server is asked nothing before approval")
}

// usableRecipes returns a tool's recipes, or none if the tool or one of its inverses cannot be relied on.
func (t *Target) usableRecipes(profile *compensate.Profile, catalog *upstream.Catalog, name string) ([]*compensate.Recipe, error) {
	tool := catalog.ToolOrUnlisted(name)
	recipes, err := Recipes(profile, tool)
	if t.Pins.Check(tool) != nil {
		return nil, err
	}
	for _, recipe := range recipes {
		for _, inverse := range recipe.Inverses() {
			if !catalog.Has(inverse) {
				slog.Warn(fmt.Sprintf("%s is the inverse of %s, but the server does not list it; reversibility is unknown", inverse, name), logging.Once)
				return nil, err
			}
			if t.Pins.Check(catalog.Tool(inverse)) != nil {
				return nil, err
			}
		}
	}
	return recipes, err
}

// Recipes returns the recipes for a tool: the profile's, which may be nil, and then its own.
func Recipes(profile *compensate.Profile, tool *upstream.Tool) ([]*compensate.Recipe, error) {
	own, err := tool.Declared()
	if profile != nil {
		return append(profile.Recipes(tool.Name), own...), err
	}
	return own, err
}

// Load reads a stored plan, whose inverses go to this server.
func (t *Target) Load(stored string) (target.Plan, error) {
	return load(stored, t)
}

func (t *Target) connect() (caller, error) {
	t.Server.Settle()
	return caller{server: t.Server, pins: t.Pins}, nil
}

func (t *Target) isRemote() bool { return t.Spec.URL != "" }

func (*Target) doubt() string { return "" }
