package policy

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"

	"github.com/chronoguard/chronoguard/internal/config/yamlfile"
	"github.com/chronoguard/chronoguard/internal/lang/expr"
)

// This file reads rules from the config.

var env = expr.NewEnv(func() []cel.EnvOption {
	options := []cel.EnvOption{cel.Variable("args", cel.MapType(cel.StringType, cel.DynType)), cel.Variable("scopes", cel.ListType(cel.StringType))}
	options = append(options, cel.Variable(commandsVariable, cel.ListType(cel.ListType(cel.StringType))))
	for _, name := range []string{"server", "name", "tool", "class", "env", "agent", "reversibility"} {
		options = append(options, cel.Variable(name, cel.StringType))
	}
	return options
})

// ReadRules reads and compiles a list of rules. channels are the names that via may have.
func ReadRules(list yamlfile.Node, channels []string) ([]Rule, error) {
	return readRules(list, channels, "the config")
}

// readRules names a rule that has no name by its line of a file.
func readRules(list yamlfile.Node, channels []string, file string) ([]Rule, error) {
	var rules []Rule
	err := yamlfile.List(func(n yamlfile.Node) error {
		rule, err := readRule(n, channels, file)
		rules = append(rules, rule)
		return err
	})(list)
	return rules, err
}

func readRule(n yamlfile.Node, channels []string, file string) (Rule, error) {
	rule := Rule{Name: fmt.Sprintf("line %d of %s", n.Line(), file)}
	err := n.Read(yamlfile.Fields{
		"name": yamlfile.Scalar(func(name string) error {
			if name != "" {
				rule.Name = name
			}
			return nil
		}),
		"when": yamlfile.Scalar(func(source string) (err error) {
			if rule.when, err = env.Condition(source); err != nil {
				return err
			}
			return checkWords(source)
		}),
		"action": yamlfile.Scalar(func(action string) error {
			if rule.Action = Action(strings.ToLower(action)); !slices.Contains([]Action{Allow, Ask, Deny}, rule.Action) {
				return fmt.Errorf("the action is %q; use allow, ask or deny", action)
			}
			return nil
		}),
		"approvals": yamlfile.Int(&rule.Approvals, 1),
		"via": func(n yamlfile.Node) (err error) {
			var names []string
			if err := yamlfile.Strings(&names)(n); err != nil {
				return err
			}
			if rule.Via, err = ParseChannels(strings.Join(names, ","), channels); err != nil {
				return n.Errorf("via: %w", err)
			}
			return nil
		},
	})
	switch {
	case err != nil:
		return rule, err
	case rule.Action == "":
		return rule, n.Errorf("a rule needs an action: allow, ask or deny")
	case rule.Action != Ask && (rule.Approvals > 0 || rule.Via != nil):
		return rule, n.Errorf("approvals and via belong to a rule whose action is ask")
	}
	return rule, nil
}

var (
	comparison = regexp.MustCompile(`(?:^|[\s(!&|])(class|reversibility)\s*[=!]=\s*["'](\w*)["']`)
	wordsOf    = map[string][]string{"class": {"read", "mutating", "destructive"}, "reversibility": {"readonly", "compensable", "irreversible", "unknown"}}
)

// checkWords catches a rule such as class == "write", which would never match.
func checkWords(source string) error {
	for _, m := range comparison.FindAllStringSubmatch(source, -1) {
		if !slices.Contains(wordsOf[m[1]], m[2]) {
			return fmt.Errorf("%s is never %q; it is one of %s", m[1], m[2], strings.Join(wordsOf[m[1]], ", "))
		}
	}
	return nil
}

// ParseChannels reads a list of names that are separated by commas. Each has to be one of known.
func ParseChannels(list string, known []string) (channels []string, err error) {
	for typed := range strings.SplitSeq(list, ",") {
		name := strings.ToLower(strings.TrimSpace(typed))
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("%q is not one of %s", typed, strings.Join(known, ", "))
		}
		channels = append(channels, name)
	}
	return channels, nil
}
