package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"github.com/chronoguard/chronoguard/internal/config"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/undo/paths"
)

// A periodChoice is the flags by which diff and restore choose steps.
type periodChoice struct {
	projectChoice
	since config.Moment
	step  config.List
}

func (c *periodChoice) flags(flags *pflag.FlagSet, sinceHelp, stepHelp string) {
	flags.Var(&c.since, "since", sinceHelp)
	flags.Var(&c.step, "step", stepHelp)
	c.projectChoice.flags(flags)
}

// period returns the steps on some paths, and the one that --step names. Its id is 0 without that flag.
// The caller has to close the period's targets.
func (c *periodChoice) period(ctx context.Context, h *home.Home, typedPaths []string) (p paths.Period, named store.Step, err error) {
	if err := journal.New(h).Recover(ctx); err != nil {
		return p, named, err
	}
	if p.Paths, err = realPaths(typedPaths); err != nil {
		return p, named, err
	}
	if c.step != nil {
		named, err = c.namedStep(ctx, h)
	} else {
		p.View, err = c.viewOf(ctx, h, typedPaths...)
	}
	if err != nil {
		return p, named, err
	}
	p.Home = h
	p.Targets = new(serverOptions).targets(h)
	return p, named, nil
}

func (c *periodChoice) namedStep(ctx context.Context, h *home.Home) (store.Step, error) {
	ids, err := stepIDs(c.step)
	switch {
	case err != nil:
		return store.Step{}, err
	case len(ids) > 1 || !c.since.IsZero():
		return store.Step{}, usagef("give one --step, or --since")
	}
	step, err := h.Store.Step(ctx, ids[0])
	if errors.Is(err, store.ErrNotFound) {
		return step, fmt.Errorf("there is no step %d; `chronoguard log` lists them", ids[0])
	}
	return step, err
}

// realPaths returns paths as steps name them. A link at the end of one is meant itself.
func realPaths(typed []string) (paths []string, err error) {
	for _, name := range typed {
		if strings.TrimSpace(name) == "" { // an empty variable in a script must not choose everything
			return nil, usagef("a path is empty")
		}
		absolute, err := filepath.Abs(files.ExpandHome(name))
		if err != nil {
			return nil, err
		}
		real := filepath.Join(files.Real(filepath.Dir(absolute)), filepath.Base(absolute))
		if filepath.Clean(name) == "." { // the working folder may have been reached through a link
			real = files.Real(absolute)
		}
		paths = append(paths, filepath.ToSlash(real))
	}
	return paths, nil
}
