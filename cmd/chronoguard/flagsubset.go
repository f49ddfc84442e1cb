package main

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// This file gives each front just those of a guard's flags that it obeys.

// ownToolFlags are obeyed by the fronts that guard an agent's own tools.
var ownToolFlags = strings.Fields(`mode env label folder database hold approval-timeout approve-via on-no-tty notify saga on-failure after-rollback agent`)

// someFlags defines the named flags. The others keep their defaults.
func (o *guardOptions) someFlags(flags *pflag.FlagSet, names []string) {
	all := pflag.NewFlagSet("", pflag.ContinueOnError)
	all.SortFlags = false
	o.flags(all)
	all.VisitAll(func(flag *pflag.Flag) {
		if slices.Contains(names, flag.Name) {
			flags.AddFlag(flag)
		}
	})
}

// flagsForHook returns the words of a guard's command line without the flags that only a server's guard obeys.
func flagsForHook(words []string) (kept []string) {
	guards := pflag.NewFlagSet("", pflag.ContinueOnError)
	new(guardOptions).flags(guards)
	known := allSettings()
	for at := 0; at < len(words); {
		name, _, hasValue := strings.Cut(strings.TrimPrefix(words[at], "--"), "=")
		end := at + 1
		if flag := known.Lookup(name); flag != nil && !hasValue && flag.NoOptDefVal == "" {
			end = min(end+1, len(words))
		}
		if guards.Lookup(name) == nil || slices.Contains(ownToolFlags, name) {
			kept = append(kept, words[at:end]...)
		}
		at = end
	}
	return kept
}
