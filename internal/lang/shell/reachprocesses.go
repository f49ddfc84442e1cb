package shell

import (
	"slices"
	"strconv"
	"strings"

	"github.com/chronoguard/chronoguard/internal/lang/options"
	"github.com/chronoguard/chronoguard/internal/lang/words"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// This file says which processes a command ends, so that one of the agent's own needs no question.

// A Signal is a command that ends processes. The shell's own jobs are not among its targets.
type Signal struct {
	Command string
	Targets []Processes
}

// Processes are chosen in one of two ways.
type Processes struct {
	// IDs is a text with their ids.
	IDs string
	// Lookup is a command that only reads, and prints their ids.
	Lookup []string
}

var (
	killers = words.NewSet("kill pkill killall kill-port")
	// These tables have only the options that choose processes.
	pgrepOptions = options.New(0, "-finox -Pu= --exact --full --newest --oldest")
	lsofOptions  = options.New(0, "-nPt -is?")
)

// lastJob is the value of $!. As a path it is a number, like any other id.
const lastJob = "[0-9]**"

// lookupMark starts a value that stands for the output of one of a tracer's lookups. As a path it is not known.
const lookupMark = computed + "processes:"

func (t *tracer) lookUp(processes Processes) values {
	t.lookups = append(t.lookups, processes)
	return values{lookupMark + strconv.Itoa(len(t.lookups)-1)}
}

// processesPrintedBy returns nil unless a command prints the ids of processes.
func (t *tracer) processesPrintedBy(c call) values {
	argv := append([]string{c.name}, c.args...)
	switch {
	case strings.Contains(strings.Join(c.args, ""), computed):
		return nil
	case c.name == "jobs" && slices.Equal(c.args, []string{"-p"}):
		return values{lastJob}
	case c.name == "pgrep" && pgrepOptions.Parse(c.args).Unknown == "", c.name == "lsof" && lsofOptions.Parse(c.args).Unknown == "" && arguments(c.args).mention("t"):
		return t.lookUp(Processes{Lookup: argv})
	case c.name == "cat" && len(c.args) == 1 && strings.Contains(c.args[0], "pid"):
		texts := t.textOfFile(c.args[0])
		if len(texts) == 1 && strings.TrimSpace(texts[0]) == lastJob {
			return values{lastJob}
		}
		return t.lookUp(Processes{IDs: strings.Join(texts, " ")})
	}
	return nil
}

// endsProcesses reports whether a command is one that signal may understand.
func endsProcesses(c call) bool {
	return killers[c.name] || c.name == "fuser" && arguments(c.args).mention("k", "kill")
}

// listenersOn returns the processes that have the TCP ports which some words name, or nil if any word is something else.
func listenersOn(ports []string) (targets []Processes) {
	for _, word := range ports {
		port := strings.TrimSuffix(word, "/tcp")
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return nil
		}
		targets = append(targets, Processes{Lookup: []string{"lsof", "-t", "-i:" + port}})
	}
	return targets
}

// signal reports false if it cannot tell which processes a command ends.
func (t *tracer) signal(c call) bool {
	args := withoutSignal(c.args)
	signal := Signal{Command: plain.Clip(c.String(), 100)}
	isSpelledOut := !strings.Contains(strings.Join(args, ""), computed)
	switch {
	case c.name == "kill":
		for _, value := range t.valuesOfAll(args) {
			if !t.addTarget(&signal, value) {
				return false
			}
		}
	case c.name == "pkill" && isSpelledOut && pgrepOptions.Parse(args).Unknown == "":
		signal.Targets = []Processes{{Lookup: append([]string{"pgrep"}, args...)}}
	case c.name == "killall" && isSpelledOut && len(args) == 1 && !strings.HasPrefix(args[0], "-"):
		signal.Targets = []Processes{{Lookup: []string{"pgrep", "-x", args[0]}}}
	case (c.name == "fuser" || c.name == "kill-port") && listenersOn(withoutOptions(c.args)) != nil:
		signal.Targets = listenersOn(withoutOptions(c.args))
	default:
		return false
	}
	t.Signals = append(t.Signals, signal)
	t.isAccountedFor = true
	return true
}

func (t *tracer) addTarget(signal *Signal, value string) (isKnown bool) {
	if number, isLookup := strings.CutPrefix(value, lookupMark); isLookup {
		at, err := strconv.Atoi(number)
		if err != nil || at >= len(t.lookups) {
			return false
		}
		signal.Targets = append(signal.Targets, t.lookups[at])
		return true
	}
	if value != lastJob && !strings.HasPrefix(value, "%") {
		signal.Targets = append(signal.Targets, Processes{IDs: value})
	}
	return !strings.Contains(value, computed)
}

// withoutSignal drops the first words if they name a signal, as -9, -TERM and -s TERM do.
func withoutSignal(args []string) []string {
	switch {
	case len(args) > 2 && (args[0] == "-s" || args[0] == "--signal"):
		return args[2:]
	case len(args) > 1 && len(args[0]) > 1 && args[0][0] == '-' && args[0] == strings.ToUpper(args[0]) && (len(args[0]) > 2 || args[0][1] <= '9'):
		return args[1:]
	}
	return args
}
