package compensate

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/config/yamlfile"
	"github.com/chronoguard/chronoguard/internal/lang/expr"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

const maxRetries = 20

// A Profile holds recipes for a server that declares none.
type Profile struct {
	Name string

	server   string
	requires []string
	recipes  map[string][]*Recipe
	examples []Example
}

// ParseProfile reads a profile in YAML and compiles its expressions. Errors
// name the line.
func ParseProfile(content []byte) (*Profile, error) {
	root, err := yamlfile.Parse(content)
	if err != nil {
		return nil, err
	}
	p := &Profile{recipes: map[string][]*Recipe{}}
	var shared []binding
	var recipes []yamlfile.Node
	version := 1
	err = root.Read(yamlfile.Fields{
		"version":  yamlfile.Int(&version, 1),
		"name":     yamlfile.String(&p.Name),
		"server":   yamlfile.String(&p.server),
		"requires": yamlfile.Strings(&p.requires),
		"let":      bindings(&shared),
		"recipes":  yamlfile.List(func(n yamlfile.Node) error { recipes = append(recipes, n); return nil }),
		"examples": yamlfile.List(func(n yamlfile.Node) error {
			example, err := readExample(n)
			p.examples = append(p.examples, example)
			return err
		}),
	})
	switch {
	case err != nil:
		return nil, err
	case version > 1:
		return nil, fmt.Errorf("the profile has version %d, and this chronoguard reads version 1; upgrade it", version)
	case len(recipes) == 0:
		return nil, errors.New("the profile has no recipes; list them under the key recipes")
	}
	for _, node := range recipes {
		var tools []string
		recipe, err := readRecipe(node, shared, &tools)
		if err != nil {
			return nil, err
		}
		for _, tool := range tools {
			p.recipes[tool] = append(p.recipes[tool], recipe)
		}
	}
	return p, nil
}

// Matches reports whether the profile was written for a server of this name
// with these tools. Versions say nothing about behaviour, so they do not count.
func (p *Profile) Matches(server string, hasTool func(name string) bool) bool {
	return p.server == server && !slices.ContainsFunc(p.requires, func(tool string) bool { return !hasTool(tool) })
}

// Recipes returns the recipes for a tool, to be tried in order.
func (p *Profile) Recipes(tool string) []*Recipe { return slices.Clone(p.recipes[tool]) }

// readRecipe reads one recipe. tools is nil for a recipe inside a tool's definition.
func readRecipe(n yamlfile.Node, shared []binding, tools *[]string) (*Recipe, error) {
	s := spec{Let: slices.Clone(shared), TimeoutMs: 30_000}
	fields := yamlfile.Fields{
		"when":         condition(&s.When),
		"let":          bindings(&s.Let),
		"state":        expression(&s.State),
		"expect":       expression(&s.Expect),
		"touches":      expression(&s.Touches),
		"atomic":       yamlfile.Bool(&s.Atomic),
		"irreversible": yamlfile.Bool(&s.Irreversible),
		"scopes":       yamlfile.Strings(&s.Scopes),
		"timeoutMs":    yamlfile.Int(&s.TimeoutMs, 1),
		"maxRetries":   yamlfile.Int(&s.MaxRetries, 0),
		"gaps":         remarks(&s.Gaps, "a gap needs say: what an undo does not restore"),
		"blocks":       remarks(&s.Blocks, "a block needs say: what stands in the way of the undo"),
		"undo":         inverses(&s.Undo),
		"restore":      inverses(&s.Restore),
		"describe":     expression(&s.Describe),
	}
	if tools != nil {
		fields["tools"] = yamlfile.Strings(tools)
	}
	switch err := n.Read(fields); {
	case err != nil:
		return nil, err
	case tools != nil && len(*tools) == 0:
		return nil, n.Errorf("a recipe needs tools: the tools that it undoes")
	case s.Irreversible == (len(s.Undo) > 0):
		return nil, n.Errorf("a recipe needs either undo or irreversible: true")
	case s.Expect != "" && s.State == "":
		return nil, n.Errorf("expect needs a state to be compared with")
	case s.State == "" && (len(s.Blocks) > 0 || len(s.Restore) > 0):
		return nil, n.Errorf("blocks and restore need a state")
	}
	s.MaxRetries = min(s.MaxRetries, maxRetries)
	return &Recipe{s}, nil
}

func inverses(into *[]inverse) yamlfile.Reader {
	return yamlfile.List(func(n yamlfile.Node) error {
		u := inverse{Args: "{}"}
		err := n.Read(yamlfile.Fields{"when": condition(&u.When), "each": expression(&u.Each), "call": yamlfile.String(&u.Call), "args": expression(&u.Args)})
		if err == nil && u.Call == "" {
			return n.Errorf("an inverse needs call: the tool to call")
		}
		*into = append(*into, u)
		return err
	})
}

func remarks(into *[]gap, withoutSay string) yamlfile.Reader {
	return yamlfile.List(func(n yamlfile.Node) error {
		var g gap
		err := n.Read(yamlfile.Fields{
			"when": condition(&g.When), "say": yamlfile.String(&g.Say), "fatal": yamlfile.Bool(&g.Fatal), "partial": yamlfile.Bool(&g.Partial),
		})
		if err == nil && g.Say == "" {
			return n.Errorf("%s", withoutSay)
		}
		*into = append(*into, g)
		return err
	})
}

var identifier = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func bindings(into *[]binding) yamlfile.Reader {
	return func(n yamlfile.Node) error {
		return n.Each(func(name string, value yamlfile.Node) error {
			if !identifier.MatchString(name) {
				return value.Errorf("%q cannot be used as my.%[1]s; use letters, digits and _", name)
			}
			*into = append(*into, binding{Name: name})
			return expression(&(*into)[len(*into)-1].Value)(value)
		})
	}
}

func condition(into *string) yamlfile.Reader { return compiled(into, env.Condition) }

// expression reads CEL. A YAML map of expressions stands for a CEL map, which
// spares the arguments of an inverse a layer of quotes.
func expression(into *string) yamlfile.Reader {
	return func(n yamlfile.Node) error {
		if !n.IsMap() {
			return compiled(into, env.Compile)(n)
		}
		var members []string
		err := n.Each(func(key string, value yamlfile.Node) error {
			var source string
			err := expression(&source)(value)
			members = append(members, rawjson.Quote(key)+": ("+source+"\n)")
			return err
		})
		*into = "{" + strings.Join(members, ", ") + "}"
		return err
	}
}

func compiled(into *string, compile func(string) (*expr.Program, error)) yamlfile.Reader {
	return yamlfile.Scalar(func(source string) error {
		*into = source
		_, err := compile(source)
		return err
	})
}
