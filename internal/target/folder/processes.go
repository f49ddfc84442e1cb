package folder

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chronoguard/chronoguard/internal/lang/shell"
	"github.com/chronoguard/chronoguard/internal/sys/proctree"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// A process is the agent's own if it began with a command of the same session that
// left something running, and that command names its program. So are its descendants.

const (
	// startsWithin is how soon a command starts the program that it leaves running. It may build that first.
	startsWithin = 30 * time.Second
	// startMargin allows for the coarse times that ps gives.
	startMargin   = 2 * time.Second
	lookupTimeout = 3 * time.Second
)

// signal takes a command that ends processes.
func (c *coverage) signal(signal shell.Signal) {
	if why := c.objectionTo(signal); why != "" {
		c.beyond(signal.Command, why)
	} else {
		c.plan.Stays = append(c.plan.Stays, signal.Command)
	}
}

func (c *coverage) objectionTo(signal shell.Signal) string {
	const unclear = "it ends a process, and nothing shows that the agent has started that"
	if signal.Targets == nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(c.ctx, lookupTimeout)
	defer cancel()
	ids, err := idsOf(ctx, signal.Targets)
	if err != nil {
		return unclear
	}
	all, err := proctree.List(ctx)
	if err != nil {
		return unclear
	}
	for _, id := range ids {
		if process, isRunning := all[id]; isRunning && !c.hasStarted(all, id) {
			return fmt.Sprintf("it ends process %d (%s), which the agent has not started", id, plain.Clip(strings.Join(process.Words, " "), 60))
		}
	}
	return ""
}

func idsOf(ctx context.Context, targets []shell.Processes) (ids []int, err error) {
	for _, target := range targets {
		text := target.IDs
		if target.Lookup != nil {
			out, err := exec.CommandContext(ctx, target.Lookup[0], target.Lookup[1:]...).Output()
			exit, hasExited := errors.AsType[*exec.ExitError](err)
			hasFoundNone := hasExited && exit.ExitCode() == 1 // both programs say so by this status
			if err != nil && !hasFoundNone {
				return nil, err
			}
			text = string(out)
		}
		for word := range strings.FieldsSeq(text) {
			id, err := strconv.Atoi(word)
			if err != nil || id <= 0 { // that is a whole group
				return nil, fmt.Errorf("%q is not the id of a process", word)
			}
			ids = append(ids, id)
		}
	}
	return ids, nil
}

func (c *coverage) hasStarted(all map[int]proctree.Process, id int) bool {
	if c.plan.session == "" {
		return false
	}
	a, err := c.plan.Store.Use(c.ctx)
	if err != nil {
		return false
	}
	defer a.Close()
	const maxAncestors = 8
	for range maxAncestors {
		process, isRunning := all[id]
		isInOtherTerminal := process.Terminal != "" && process.Terminal != all[os.Getpid()].Terminal
		if !isRunning || isInOtherTerminal {
			return false
		}
		records, _ := a.BegunBetween(process.Started.Add(-startsWithin), process.Started.Add(startMargin)) // without them, a person is asked
		if slices.ContainsFunc(records, func(r snapshot.Record) bool { return r.Session == c.plan.session && wasStartedBy(process, r) }) {
			return true
		}
		id = process.Parent
	}
	return false
}

func wasStartedBy(process proctree.Process, r snapshot.Record) bool {
	// A script is the second word, after its interpreter.
	isNamed := func(word string) bool { return slices.Contains(r.LeavesRunning, wordDigest(filepath.Base(word))) }
	programs := slices.DeleteFunc(slices.Clone(process.Words[:min(2, len(process.Words))]), func(word string) bool { return strings.HasPrefix(word, "-") })
	return slices.ContainsFunc(programs, isNamed)
}
