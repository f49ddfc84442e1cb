package install

import (
	"os"
	"slices"
	"strings"
)

// An Entry is one server of a client's config.
type Entry struct {
	Name string
	// Flags are those of its guard. IsGuarded is false if it has none, and it may then still have flags that say how to reach it.
	Flags     []string
	IsGuarded bool
	// Binary is the guard's program.
	Binary string
	// Command is the server's own, or nil for a remote one.
	Command []string
	// Env has the variables that the entry sets, as NAME=value.
	Env []string
	// IsShared is set if the entry's file goes to other machines.
	IsShared bool
}

func isProgram(path, name string) bool {
	return strings.HasPrefix(strings.ToLower(path[strings.LastIndexAny(path, `/\`)+1:]), name)
}

func isOurs(path string) bool {
	self, _ := os.Executable() // the binary may have been given another name
	return isProgram(path, "chronoguard") || path == self
}

// entryOf splits a command line into a guard's flags and its server's command.
func entryOf(name string, argv []string) Entry {
	if !isOurs(argv[0]) || len(argv) < 2 || argv[1] != "guard" {
		return Entry{Name: name, Command: argv}
	}
	entry := Entry{Name: name, IsGuarded: true, Binary: argv[0], Flags: argv[2:]}
	if at := slices.Index(argv, "--"); at >= 0 {
		entry.Flags, entry.Command = argv[2:at], argv[at+1:]
	}
	return entry
}

// ofTheServer are the flags that describe one server. They outlast new flags for all.
var ofTheServer = []string{"--name", "--label", "--env", "--profile", "--pin", "--folder", "--database", "--header", "--header-env", "--http"}

// splitFlags parts the flags that describe the server, each with its value, from the others.
func splitFlags(flags []string) (own [][]string, general []string) {
	for i := 0; i < len(flags); i++ {
		name, _, hasValue := strings.Cut(flags[i], "=")
		switch {
		case !slices.Contains(ofTheServer, name):
			general = append(general, flags[i])
		case hasValue || i+1 == len(flags):
			own = append(own, flags[i:i+1])
		default:
			own = append(own, flags[i:i+2])
			i++
		}
	}
	return own, general
}

// FlagValue returns the first value of a flag, and whether it is there.
func FlagValue(flags []string, name string) (string, bool) {
	values := FlagValues(flags, name)
	if values == nil {
		return "", false
	}
	return values[0], true
}

// FlagValues returns each value of a flag that may be repeated.
func FlagValues(flags []string, name string) (values []string) {
	for i, word := range flags {
		if word == name {
			values = append(values, strings.Join(flags[i+1:min(i+2, len(flags))], ""))
		} else if value, ok := strings.CutPrefix(word, name+"="); ok {
			values = append(values, value)
		}
	}
	return values
}

func hasFlag(flags []string, name string) bool {
	_, has := FlagValue(flags, name)
	return has
}

// A Wrapping says which guard to put in front of servers.
type Wrapping struct {
	// StatusLine is set if a client that has no status line yet is to get ours.
	StatusLine bool
	// Binary is the path of chronoguard on this machine.
	Binary string
	// Flags replace those of a guard that is there. Defaults are for a new guard, if there are no Flags.
	Flags, Defaults []string
	// ForHook, if set, returns those of a guard's flags that a hook takes.
	ForHook func(flags []string) []string
	// ImagesDatabases is set if a hook that has no --database is to get auto.
	ImagesDatabases bool
	// More, if set, returns further flags for one entry.
	More func(Entry) []string
}

func (w Wrapping) binaryFor(isShared bool) string {
	if isShared {
		return "chronoguard"
	}
	return w.Binary
}

// Wrap returns the command line of a guard that is named after its entry, or nil to leave the entry alone.
func (w Wrapping) Wrap(entry Entry) []string {
	if entry.IsGuarded && entry.Command == nil && !hasFlag(entry.Flags, "--http") { // written by hand, without the --
		return nil
	}
	flags := entry.Flags
	replacing := w.Flags
	if len(replacing) == 0 && !entry.IsGuarded {
		replacing = w.Defaults
	}
	if len(replacing) > 0 {
		own, _ := splitFlags(entry.Flags)
		flags = slices.Clone(replacing)
		for _, flag := range own {
			if name, _, _ := strings.Cut(flag[0], "="); !hasFlag(replacing, name) {
				flags = append(flags, flag...)
			}
		}
	}
	if w.More != nil {
		flags = slices.Concat(w.More(entry), flags)
	}
	argv := slices.Concat([]string{w.binaryFor(entry.IsShared), "guard"}, named(entry.Name, flags))
	if entry.Command == nil {
		return argv
	}
	return slices.Concat(argv, []string{"--"}, entry.Command)
}

// named puts --name first, and gives it the entry's name unless it has a value already.
func named(name string, flags []string) []string {
	if at := slices.Index(flags, "--name"); at >= 0 && at+1 < len(flags) {
		return slices.Concat(flags[at:at+2], flags[:at], flags[at+2:])
	}
	if hasFlag(flags, "--name") {
		return flags
	}
	return append([]string{"--name", name}, flags...)
}
