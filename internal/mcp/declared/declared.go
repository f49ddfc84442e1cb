// Package declared reads a tool's mcp-compensate declaration, which both its
// class and its inverse come from. See spec/mcp-compensate.md.
package declared

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

// Key is where a declaration stands in a tool's _meta.
const Key = "dev.chronomcp/compensate"

// The values of Declaration.Reversibility.
const (
	ReadOnly     = "readonly"
	Compensable  = "compensable"
	Irreversible = "irreversible"
)

// A Declaration is what a server says about undoing one tool.
type Declaration struct {
	Reversibility string        `json:"reversibility"`
	Compensation  *Compensation `json:"compensation"`
	Scopes        []string      `json:"sideEffectScope"`
	Notes         string        `json:"notes"`
}

// A Compensation names the inverse and where its arguments come from.
type Compensation struct {
	Tool       string            `json:"toolName"`
	Mapping    map[string]string `json:"parameterMapping"`
	TimeoutMs  *float64          `json:"timeoutMs"`
	MaxRetries *float64          `json:"maxRetries"`
}

// Path matches the values of a parameter mapping.
var Path = regexp.MustCompile(`^\$\.(input|output)(\.[A-Za-z_][A-Za-z0-9_]*)+$`)

// Of returns the declaration in a tool definition, or nil if there is none.
func Of(definition string) (*Declaration, error) {
	raw := gjson.Get(definition, "_meta."+gjson.Escape(Key)).Raw
	if raw == "" {
		return nil, nil
	}
	for tokens := jsontext.NewDecoder(strings.NewReader(raw)); ; {
		token, err := tokens.ReadToken()
		if err != nil {
			break
		}
		if token.Kind() == 'n' {
			return nil, fmt.Errorf("%s is null; leave it out", tokens.StackPointer())
		}
	}
	var d Declaration
	if err := json.Unmarshal([]byte(raw), &d, json.RejectUnknownMembers(true)); err != nil {
		if at := (*json.SemanticError)(nil); errors.As(err, &at) {
			return nil, fmt.Errorf("%q is not a field of a declaration, or has the wrong type", at.JSONPointer)
		}
		return nil, err
	}
	if err := d.check(); err != nil {
		return nil, err
	}
	return &d, nil
}

func (d *Declaration) check() error {
	c := d.Compensation
	switch {
	case d.Reversibility != ReadOnly && d.Reversibility != Compensable && d.Reversibility != Irreversible:
		return fmt.Errorf("reversibility is %q; use readonly, compensable or irreversible", d.Reversibility)
	case c == nil && d.Reversibility == Compensable:
		return errors.New("a compensable tool needs a compensation")
	case c == nil:
		return nil
	case c.Tool == "":
		return errors.New("compensation.toolName is missing")
	case c.Mapping == nil:
		return errors.New("compensation.parameterMapping is missing; write {} for none")
	case !wholeFrom(c.TimeoutMs, 1):
		return errors.New("compensation.timeoutMs must be a whole number from 1")
	case !wholeFrom(c.MaxRetries, 0):
		return errors.New("compensation.maxRetries must be a whole number from 0")
	}
	for name, path := range c.Mapping {
		if !Path.MatchString(path) {
			return fmt.Errorf("the path %q for %s is not of the form $.input.a.b or $.output.a.b", path, name)
		}
	}
	return nil
}

func wholeFrom(n *float64, least float64) bool {
	return n == nil || *n >= least && *n == math.Trunc(*n)
}
