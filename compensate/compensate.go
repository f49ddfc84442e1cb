// Package compensate works out how to undo one MCP tool call.
//
// A [Recipe] comes from a server's mcp-compensate declaration ([FromTool]) or
// from a [Profile]. It names the inverse calls and, where it can, how to read
// the state that a call touches. [Recipe.Plan] applies it to one call before
// that call is made. The [Plan] holds everything that a later undo needs, and
// can be stored as JSON.
//
// No model takes part, and the package does no I/O: it reads state through the
// [Reader] that it is given. spec/ defines the formats. The exported API is
// stable, and every later version will read the plans that this one stores.
package compensate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/config/yamlfile"
	"github.com/chronoguard/chronoguard/internal/mcp/declared"
)

// recipeKey is where a server puts a recipe in a tool's _meta.
const recipeKey = "dev.chronoguard/undo"

// A Call is a tool and its arguments.
type Call struct {
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
}

// A Result is a server's answer to a Call.
type Result struct {
	Failed bool            `json:"failed,omitempty"` // isError, or a JSON-RPC error
	Text   string          `json:"text,omitempty"`   // its text blocks, or the error's message
	Raw    json.RawMessage `json:"raw,omitempty"`    // the whole result object
}

// A Reader makes the calls that read state. It must refuse any call that is not
// a read. An error means that there was no answer; an answer that says the call
// failed is a Result.
type Reader interface {
	Read(ctx context.Context, call Call) (Result, error)
}

// Reversibility says how far a call can be undone.
type Reversibility string

// The degrees of reversibility.
const (
	Compensable  Reversibility = "compensable"
	Irreversible Reversibility = "irreversible"
	Unknown      Reversibility = "unknown"
	// Partial is found only after a call: some of what it changed cannot be put back, or may be someone else's change.
	Partial Reversibility = "partial"
)

// A Recipe says how to undo the calls of a tool.
type Recipe struct {
	spec spec
}

// spec is a recipe as a plan stores it. The strings are CEL.
type spec struct {
	When         string    `json:"when,omitempty"`
	Let          []binding `json:"let,omitempty"`
	State        string    `json:"state,omitempty"`
	Expect       string    `json:"expect,omitempty"`
	Touches      string    `json:"touches,omitempty"`
	Atomic       bool      `json:"atomic,omitempty"`
	Gaps         []gap     `json:"gaps,omitempty"`
	Blocks       []gap     `json:"blocks,omitempty"`
	Undo         []inverse `json:"undo,omitempty"`
	Restore      []inverse `json:"restore,omitempty"`
	Describe     string    `json:"describe,omitempty"`
	Irreversible bool      `json:"irreversible,omitempty"`
	Scopes       []string  `json:"scopes,omitempty"`
	TimeoutMs    int       `json:"timeoutMs,omitempty"`
	MaxRetries   int       `json:"maxRetries,omitempty"`
}

type binding struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// A gap is a condition with what to say if it holds. Blocks have the same form.
type gap struct {
	When    string `json:"when,omitempty"`
	Say     string `json:"say"`
	Fatal   bool   `json:"fatal,omitempty"`
	Partial bool   `json:"partial,omitempty"`
}

type inverse struct {
	When string `json:"when,omitempty"`
	Each string `json:"each,omitempty"`
	Call string `json:"call"`
	Args string `json:"args,omitempty"`
	// Paths stands in for Args in a declaration.
	Paths map[string]string `json:"paths,omitempty"`
}

// FromTool returns the recipes that a tool definition declares, to be tried in
// order. An error means that a declaration is malformed, so that the tool's
// reversibility is unknown.
func FromTool(definition []byte) ([]*Recipe, error) {
	d, err := declared.Of(string(definition))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", declared.Key, err)
	}
	var recipes []*Recipe
	if raw := gjson.GetBytes(definition, "_meta."+gjson.Escape(recipeKey)).Raw; raw != "" {
		if recipes, err = declaredRecipes(raw); err != nil {
			return nil, fmt.Errorf("%s: %w", recipeKey, err)
		}
	}
	if d != nil && d.Reversibility != declared.ReadOnly {
		recipes = append(recipes, fromDeclaration(d))
	}
	return recipes, nil
}

func declaredRecipes(raw string) (recipes []*Recipe, err error) {
	for _, item := range gjson.Parse(raw).Array() {
		// YAML is a superset of JSON once the escapes are written its way.
		text, err := json.Marshal(item.Value())
		if err != nil {
			return nil, err
		}
		node, err := yamlfile.Parse(text)
		if err != nil {
			return nil, err
		}
		recipe, err := readRecipe(node, nil, nil)
		if err != nil {
			return nil, errors.Unwrap(err) // a line number would mean nothing here
		}
		recipes = append(recipes, recipe)
	}
	return recipes, nil
}

func fromDeclaration(d *declared.Declaration) *Recipe {
	s := spec{Scopes: d.Scopes, Irreversible: d.Reversibility == declared.Irreversible, TimeoutMs: 5000, MaxRetries: 3}
	if d.Notes != "" {
		s.Gaps = []gap{{Say: d.Notes}}
	}
	if c := d.Compensation; !s.Irreversible {
		s.Undo = []inverse{{Call: c.Tool, Paths: c.Mapping}}
		if c.TimeoutMs != nil {
			s.TimeoutMs = int(min(*c.TimeoutMs, 1<<31-1))
		}
		if c.MaxRetries != nil {
			s.MaxRetries = int(min(*c.MaxRetries, maxRetries))
		}
	}
	return &Recipe{s}
}

// Inverses returns the names of the tools that the recipe may call to undo.
func (r *Recipe) Inverses() (tools []string) {
	for _, undo := range r.spec.Undo {
		if !slices.Contains(tools, undo.Call) {
			tools = append(tools, undo.Call)
		}
	}
	return tools
}

// Scopes returns the labels that the recipe gives to the call's side effects.
func (r *Recipe) Scopes() []string { return slices.Clone(r.spec.Scopes) }

// ReadsState reports whether the recipe can check what it undoes.
func (r *Recipe) ReadsState() bool { return r.spec.State != "" }
