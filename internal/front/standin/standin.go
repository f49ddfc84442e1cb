// Package standin takes the place of a client's shell, and runs each command that the hook has let
// through under the watcher. It never changes a command, so the client's own rules see what the agent wrote.
//
// scripts.go has the two files by which a client gets here, judge_linux.go answers the calls of a
// watched command, and need.go asks the hook for whatever takes more than a copy of a file.
package standin

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/chronoguard/chronoguard/internal/sys/watch"
	"github.com/chronoguard/chronoguard/internal/target/folder/trace"
)

// The first arguments by which this program becomes each of the processes that package watch describes.
const (
	frontWord   = "shell"
	watcherWord = "shell-watcher"
	keeperWord  = "shell-keeper"
)

// NotRun is the exit status of a command that the stand-in has not started.
const NotRun = 126

// IsOneOf reports whether a command line is for [Main].
func IsOneOf(arguments []string) bool {
	return len(arguments) > 0 && (arguments[0] == frontWord || arguments[0] == watcherWord || arguments[0] == keeperWord)
}

// Main takes such a command line, and returns an exit status. isForAgents reports
// whether a command line of this program is one that an agent may run.
func Main(arguments []string, isForAgents func(words []string) bool) int {
	err := errors.New("a client runs this in the place of its shell; set that up with `chronoguard install CLIENT --hooks --watch`")
	if len(arguments) >= 4 {
		c := command{stateFolder: arguments[1], traces: trace.In(arguments[1])}
		switch arguments[0] {
		case frontWord:
			err = c.run(watch.Shell{Path: arguments[2], Arguments: arguments[3:]})
		case watcherWord:
			err = watch.RunWatcher(arguments[3:], func() (watch.Judge, error) { return c.newJudge(arguments[2], isForAgents) })
		case keeperWord:
			c.ticket, _ = c.traces.Ticket(arguments[2]) // its step may have ended
			err = watch.RunKeeper(arguments[3:], c.afterLoss)
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "[chronoguard]", err)
		return NotRun
	}
	return 0
}

// A command is one that a client has passed to its shell.
type command struct {
	stateFolder string
	traces      trace.Folder
	ticket      trace.Ticket
}

// run returns only if the shell is not started.
func (c *command) run(shell watch.Shell) error {
	var hasTicket bool
	if c.ticket, hasTicket = c.traces.Find(strings.Join(shell.Arguments[1:], " ")); !hasTicket { // it is a read, or the client's own
		return shell.Become()
	}
	fault := watch.Front{
		Shell: shell, OnLoss: c.afterLoss,
		Watcher: []string{watcherWord, c.stateFolder, c.ticket.Call}, Keeper: []string{keeperWord, c.stateFolder, c.ticket.Call},
	}.Run()
	mayRun := !c.ticket.NeedsWatcher
	if mayRun {
		mayRun = c.fallBack("the watcher could not start ("+fault.Error()+")") == nil || c.ticket.HasSnapshot
	}
	if !mayRun {
		return fmt.Errorf("the command was not run. It was let through because it was to be watched, and the watcher cannot start here: %w. "+
			"Run it again, and chronoguard will do without the watcher", fault)
	}
	return shell.Become(watch.Mark + "=0")
}

func (c *command) afterLoss() {
	_ = c.fallBack("the watcher died") // then the step says that it has no snapshot
}

// fallBack has a snapshot taken, and notes why.
func (c *command) fallBack(why string) error {
	log, err := c.traces.NewLog(c.ticket.Call)
	if err != nil {
		return err
	}
	if err := errors.Join(log.Hidden(why), log.Ended(false)); err != nil {
		return err
	}
	if reply := c.ask(Need{IsHidden: true}, func(string) {}); reply.Fault != "" {
		return errors.New(reply.Fault)
	}
	return nil
}
