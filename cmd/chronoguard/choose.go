package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/pflag"

	"github.com/chronoguard/chronoguard/internal/approval/terminal"
	"github.com/chronoguard/chronoguard/internal/config"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/undo"
	"github.com/chronoguard/chronoguard/saga"
)

// A chooser is the flags that say which steps to undo.
type chooser struct {
	stepFilter
	steps config.List
	pick  bool
	keep  int
}

func (c *chooser) flags(flags *pflag.FlagSet) {
	flags.Var(&c.steps, "step", "the steps with these `IDS` from \"chronoguard log\", separated by commas")
	flags.BoolVar(&c.pick, "pick", false, "choose steps from a list")
	c.stepFilter.flags(flags)
	flags.IntVar(&c.keep, "to", 0, "go back to just after this `STEP` of the saga, which is kept")
}

// pickFrom is how many steps the list offers.
const pickFrom = 200

// choose takes the ID that was typed, which is that of a saga, the number of a step, or "".
func (c *chooser) choose(ctx context.Context, h *home.Home, flags *pflag.FlagSet, id string) (undo.Selection, error) {
	for _, name := range []string{"path", "server", "agent"} {
		// An empty variable in a script must not choose everything.
		if flags.Changed(name) && strings.TrimSpace(flags.Lookup(name).Value.String()) == "" {
			return undo.Selection{}, usagef("--%s is empty", name)
		}
	}
	if isStep, err := isStepNumber(ctx, h, id); err != nil {
		return undo.Selection{}, err
	} else if isStep {
		c.steps = append(c.steps, id)
		id = ""
	}
	filter, err := c.filter(ctx, h)
	if err != nil {
		return undo.Selection{}, err
	}
	if id != "" { // whoever names a saga means all of it
		filter.View = journal.View{}
	}
	isFiltered := c.isSet() || c.pick
	switch {
	case c.steps == nil && !isFiltered:
		selection, err := undo.SelectSaga(ctx, h, id, c.keep, filter.View)
		if errors.As(err, &undo.BadChoice{}) {
			err = usage(err)
		}
		return selection, err
	case flags.Changed("to"), c.steps != nil && (isFiltered || id != ""):
		return undo.Selection{}, usagef("choose steps in one way: by their numbers, by --to, or by --pick and filters")
	}
	ids, err := c.chooseIDs(ctx, h, filter, id)
	if err != nil {
		return undo.Selection{}, err
	}
	return undo.SelectSteps(ctx, h, ids)
}

// isStepNumber tells the number of a step from the id of a saga, whose start may be all digits too.
func isStepNumber(ctx context.Context, h *home.Home, typed string) (bool, error) {
	ids, err := stepIDs(config.List{typed})
	if err != nil {
		return false, nil
	}
	found, _, sagaErr := journal.New(h).Find(ctx, typed, journal.View{})
	if sagaErr != nil {
		return true, nil
	}
	if _, err := h.Store.Step(ctx, ids[0]); err == nil {
		return false, usagef("%s is both a step and the start of the turn %s; write --step %[1]s, or the whole id", typed, found.ID)
	}
	return false, nil
}

func (c *chooser) chooseIDs(ctx context.Context, h *home.Home, filter journal.Filter, sagaID string) ([]int64, error) {
	if c.steps != nil {
		return stepIDs(c.steps)
	}
	if sagaID != "" {
		found, _, err := journal.New(h).Find(ctx, sagaID, filter.View)
		if err != nil {
			return nil, err
		}
		filter.Saga = found.ID
	}
	limit := undo.MaxSteps + 1
	if c.pick {
		limit = pickFrom
	}
	steps, err := undo.Matching(ctx, h, filter, limit)
	switch {
	case err != nil:
		return nil, err
	case len(steps) > undo.MaxSteps:
		return nil, usagef("more than %d steps match; narrow the choice with --since or --path", undo.MaxSteps)
	case c.pick && len(steps) > 0:
		return pickSteps(ctx, steps)
	}
	return undo.IDs(steps), nil
}

func pickSteps(ctx context.Context, steps []store.Step) (ids []int64, err error) {
	const markWidth = 8
	if !terminal.Interactive() {
		return nil, usagef("--pick needs a terminal; in a script, use `chronoguard log --json` and --step")
	}
	lines := make([]string, len(steps))
	for i, step := range steps {
		lines[i] = ansi.Strip(logLine(step, terminal.Width()-markWidth-len(otherProject(step)))) + plain.Line(otherProject(step))
	}
	chosen, err := terminal.Pick(ctx, "Which steps shall be undone?", lines)
	if err == nil && len(chosen) == 0 {
		fmt.Println("Nothing was chosen.")
		return nil, exitStatus(1)
	}
	for _, i := range chosen {
		ids = append(ids, steps[i].ID)
	}
	return ids, err
}

func includeFlag(flags *pflag.FlagSet, into *[]string) {
	flags.StringArrayVar(into, "include", nil, "also take back the changes within this `PATH` that may be yours (repeatable)")
}

// pickedPaths returns the resources that --include names.
func pickedPaths(typed []string) (saga.Names, error) {
	var names []string
	for _, path := range typed {
		if strings.TrimSpace(path) == "" { // an empty variable in a script must not choose everything
			return "", usagef("--include is empty")
		}
		names = append(names, journal.SpellingsOf(path)...)
	}
	return saga.NamesOf(names), nil
}

// pickDoubted asks which of the changes that may be the person's own shall be taken back all the same.
func pickDoubted(ctx context.Context, forecasts []undo.Forecast) (picked []string, err error) {
	var doubted []string
	for _, f := range forecasts {
		doubted = append(doubted, f.Doubted...)
	}
	slices.Sort(doubted)
	if doubted = slices.Compact(doubted); len(doubted) == 0 {
		return nil, nil
	}
	here, _ := os.Getwd() // without it, the paths are shown in full
	lines := make([]string, len(doubted))
	for i, name := range doubted {
		lines[i] = plain.Line(strings.TrimPrefix(name, filepath.ToSlash(here)+"/"))
	}
	chosen, err := terminal.Pick(ctx, "These changes may be yours, and stay. Mark any that shall be taken back too.", lines)
	for _, i := range chosen {
		picked = append(picked, doubted[i])
	}
	return picked, err
}
