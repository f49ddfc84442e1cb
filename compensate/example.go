package compensate

import (
	"encoding/json"
	"slices"

	"github.com/chronoguard/chronoguard/internal/config/yamlfile"
)

// An Example is a call that a profile's author has chosen to try its recipe with.
type Example struct {
	// Name says what the example is about. It may be "".
	Name string
	// Setup are calls that make the data for it.
	Setup []Call
	Call  Call
	// Compare are reads whose answers have to be the same before the call and after its undo.
	Compare []Call
}

// Examples returns the profile's examples, in order.
func (p *Profile) Examples() []Example { return slices.Clone(p.examples) }

func readExample(node yamlfile.Node) (e Example, err error) {
	fields := callFields(&e.Call)
	fields["name"] = yamlfile.String(&e.Name)
	fields["setup"] = callList(&e.Setup)
	fields["compare"] = callList(&e.Compare)
	return e, readCall(node, fields, &e.Call)
}

func callFields(call *Call) yamlfile.Fields {
	call.Arguments = json.RawMessage("{}")
	return yamlfile.Fields{
		"call": yamlfile.String(&call.Tool),
		"args": func(n yamlfile.Node) (err error) {
			call.Arguments, err = n.Object()
			return err
		},
	}
}

func readCall(node yamlfile.Node, fields yamlfile.Fields, call *Call) error {
	if err := node.Read(fields); err != nil {
		return err
	}
	if call.Tool == "" {
		return node.Errorf("name the tool under the key call")
	}
	return nil
}

func callList(into *[]Call) yamlfile.Reader {
	return yamlfile.List(func(n yamlfile.Node) error {
		var call Call
		err := readCall(n, callFields(&call), &call)
		*into = append(*into, call)
		return err
	})
}
