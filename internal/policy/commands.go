package policy

import (
	"cmp"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/lang/expr"
	"github.com/chronoguard/chronoguard/internal/lang/shell"
)

const commandsVariable = "commands"

// CommandOf returns the command line among the arguments of a tool that runs text, or "". One for PowerShell or cmd is rewritten for Bash.
// A line that comes with further words apart from it is not the whole command, so it counts as none.
func CommandOf(arguments string) string {
	given := gjson.Parse(arguments)
	if len(given.Get("args").Array()) > 0 {
		return ""
	}
	return shell.Rewritten(given.Get(shell.ProgramKey).Str, cmp.Or(given.Get("command").Str, given.Get("cmd").Str))
}

func commandsOf(listing shell.Listing) expr.Value {
	var commands []expr.Value
	for _, words := range listing.Commands {
		commands = append(commands, expr.Strings(words))
	}
	return expr.List(commands)
}

// allowsByCommands reports whether the rule may match only a line whose commands are all known. `commands.all(…)` holds for none at all.
func (r Rule) allowsByCommands() bool {
	return r.Action == Allow && r.when != nil && r.when.Uses(commandsVariable)
}
