// Package policy decides whether a call passes, waits for a person or is
// denied: by the first rule that matches, or else by the mode.
package policy

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/internal/lang/expr"
	"github.com/chronoguard/chronoguard/internal/lang/shell"
)

// A Mode is what happens to a call that no rule matches.
type Mode string

// The modes.
const (
	Gate  Mode = "gate"  // hold every write
	Auto  Mode = "auto"  // pass a write that can be put back, hold the rest
	Block Mode = "block" // deny destructive calls, pass the rest
	Log   Mode = "log"   // pass all; rules only say what they would have done
)

// An Action is what to do with a call.
type Action string

// The actions.
const (
	Allow Action = "allow"
	Ask   Action = "ask"
	Deny  Action = "deny"
)

// A Rule is one entry of the config file's rules.
type Rule struct {
	Name      string
	Action    Action
	Approvals int
	Via       []string // the names of the channels that count; nil means any

	when *expr.Program // nil matches every call
}

// A Call is what a rule can see.
type Call struct {
	// Server is the server's name on cards and in the log. OwnName is the one that it gives itself, or "". No rule sees that.
	Server, OwnName                            string
	Tool, Arguments, Env, Agent, Reversibility string
	Class                                      classify.Class
	Scopes                                     []string
	// Command is the line of a shell call, or "". See [CommandOf].
	Command string
	// Risk is why Auto has to hold the call if it is a write, or "". See [Write.Risk].
	Risk string
}

// A Ruling is the policy's answer.
type Ruling struct {
	Rule         // without a name if the mode decided
	Would Action // in log mode, what the rule would have done
	Fault error  // why the rule could not be evaluated
	// Misnamed has a sentence for each rule on the way that calls the server by its own name, which rules do not see.
	Misnamed []string
}

// A Policy is safe for concurrent use.
type Policy struct {
	Mode Mode
	// Rules returns the rules that hold now. If it is nil, there are none.
	Rules func() []Rule
	// Team has the project's own rules. It is nil where there is no project.
	Team *TeamFile
}

// Current returns the rules that hold now.
func (p Policy) Current() []Rule {
	if p.Rules == nil {
		return nil
	}
	return p.Rules()
}

// Decide rules on a call.
func (p Policy) Decide(ctx context.Context, call Call) Ruling {
	ruling, matched := match(ctx, p.Current(), call)
	if team, isTeams := p.Team.decide(ctx, call); isTeams && p.yieldsTo(team, ruling, matched, call) {
		ruling, matched = team.with(ruling), true
	}
	switch {
	case p.Mode == Log:
		ruling.Would, ruling.Action = ruling.Action, Allow
	case matched:
	case p.Mode == Gate && call.Class != classify.Read:
		ruling.Action = Ask
	case p.Mode == Auto && call.Class != classify.Read && call.Risk != "":
		ruling.Action = Ask
	case p.Mode == Block && call.Class == classify.Destructive:
		ruling.Action = Deny
	default:
		ruling.Action = Allow
	}
	return ruling
}

// yieldsTo reports whether a team's ruling replaces the person's own. It never loosens a rule of theirs, or the mode block.
func (p Policy) yieldsTo(team, own Ruling, hasOwn bool, call Call) bool {
	switch {
	case team.Action == Deny:
		return own.Action != Deny
	case !hasOwn:
		return p.Mode != Block || call.Class != classify.Destructive
	}
	return team.Action == Ask && own.Action != Deny
}

// with returns a team's ruling that also asks for all that the person's own does. If they have no channel in common, the person's count.
func (r Ruling) with(own Ruling) Ruling {
	r.Misnamed = append(r.Misnamed, own.Misnamed...)
	r.Fault = cmp.Or(r.Fault, own.Fault)
	r.Approvals = max(r.Approvals, own.Approvals)
	if own.Via == nil {
		return r
	}
	isOutside := func(channel string) bool { return !slices.Contains(own.Via, channel) }
	if r.Via = slices.DeleteFunc(slices.Clone(r.Via), isOutside); len(r.Via) == 0 {
		r.Via = own.Via
	}
	return r
}

func match(ctx context.Context, rules []Rule, call Call) (ruling Ruling, matched bool) {
	if len(rules) == 0 {
		return ruling, false
	}
	listing := sync.OnceValue(func() shell.Listing { return shell.List(call.Command) })
	vars := expr.Vars{
		"server": expr.String(call.Server), "name": expr.String(call.Server), "tool": expr.String(call.Tool), "class": expr.String(string(call.Class)),
		"args": expr.Rounded(call.Arguments), "env": expr.String(call.Env), "agent": expr.String(call.Agent),
		"scopes": expr.Strings(call.Scopes), "reversibility": expr.String(call.Reversibility),
		commandsVariable: expr.Lazy(func() expr.Value { return commandsOf(listing()) }),
	}
	for _, rule := range rules {
		if rule.allowsByCommands() && (listing().Commands == nil || !listing().IsComplete) {
			continue
		}
		matches, fault := rule.holds(ctx, vars)
		if fault == nil && rule.isMisnamed(ctx, call, vars, matches) {
			misnamed := fmt.Errorf("it knows the server as %q, but in rules `server` is the name on cards, %q; write that in the rule", call.OwnName, call.Server)
			ruling.Misnamed = append(ruling.Misnamed, fmt.Sprintf("the rule %q needs mending: %v", rule.Name, misnamed))
			// Where the rule would loosen what its author meant, a person decides.
			if matches == (rule.Action == Allow) {
				rule.Action, fault = Ask, misnamed
			}
		}
		if fault != nil && rule.Action == Allow { // a rule that cannot be evaluated never allows
			rule.Action = Ask
		}
		if matches || fault != nil {
			ruling.Rule, ruling.Fault = rule, fault
			return ruling, true
		}
	}
	return ruling, false
}

func (r Rule) holds(ctx context.Context, vars expr.Vars) (bool, error) {
	if r.when == nil {
		return true, nil
	}
	return r.when.Holds(ctx, vars)
}

// isMisnamed reports whether the server's own name, unlike any other, would give the rule another result.
func (r Rule) isMisnamed(ctx context.Context, call Call, vars expr.Vars, matches bool) bool {
	if call.OwnName == "" || call.OwnName == call.Server {
		return false
	}
	matchesAs := func(server string) bool {
		renamed := maps.Clone(vars)
		renamed["server"] = expr.String(server)
		result, _ := r.holds(ctx, renamed) // a rule that fails does not match
		return result
	}
	const anyOtherName = "\x00"
	return matchesAs(call.OwnName) != matches && matchesAs(anyOtherName) == matches
}
