package main

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/chronoguard/chronoguard/internal/config"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/files"
)

// A projectChoice is the flag by which a command leaves the project that the person stands in.
type projectChoice struct{ all bool }

func (c *projectChoice) flags(flags *pflag.FlagSet) {
	flags.BoolVar(&c.all, "all", false, "take every project, and the servers that have none")
}

func (c *projectChoice) view(ctx context.Context, h *home.Home) (journal.View, error) {
	if c.all {
		return journal.View{}, nil
	}
	return journal.New(h).ViewFromHere(ctx)
}

// viewOf is view for a command that is given paths. One in another project takes the person there.
func (c *projectChoice) viewOf(ctx context.Context, h *home.Home, typed ...string) (journal.View, error) {
	view, err := c.view(ctx, h)
	isElsewhere := func(name string) bool {
		path, err := filepath.Abs(files.ExpandHome(name))
		return err == nil && !project.Contains(cmp.Or(project.Of(view.Folder), view.Folder), files.Real(path))
	}
	if slices.ContainsFunc(typed, isElsewhere) {
		return journal.View{}, err
	}
	return view, err
}

// stepFilter is the flags by which log and undo choose steps.
type stepFilter struct {
	projectChoice
	since               config.Moment
	path, server, agent string
}

func (f *stepFilter) flags(flags *pflag.FlagSet) {
	flags.Var(&f.since, "since", "only steps from this time on: 10m, today, 2026-12-25 or 2026-12-25T14:00:00Z")
	flags.StringVar(&f.path, "path", "", "only steps that touched the file or folder at `PATH`")
	flags.StringVar(&f.server, "server", "", "only steps on the server of this `NAME`")
	flags.StringVar(&f.agent, "agent", "", "only steps of the agent of this `NAME`")
	f.projectChoice.flags(flags)
}

func (f *stepFilter) isSet() bool { return *f != stepFilter{projectChoice: f.projectChoice} }

func (f *stepFilter) filter(ctx context.Context, h *home.Home) (journal.Filter, error) {
	filter := journal.Filter{StepFilter: store.StepFilter{Since: f.since.Time, Server: f.server, Agent: strings.TrimSpace(f.agent)}}
	if f.path != "" {
		filter.Paths = journal.SpellingsOf(f.path)
	}
	var err error
	filter.View, err = f.viewOf(ctx, h, f.path)
	if f.server != "" { // whoever names a server means it, even if it has no project
		filter.View.HasProjectless = true
	}
	return filter, err
}

// stepIDs reads ids as they are typed after --step: with commas between them, and with or without the # that log prints.
func stepIDs(typed config.List) (ids []int64, err error) {
	for _, word := range strings.FieldsFunc(typed.String(), func(r rune) bool { return r == ',' || r == ' ' }) {
		id, err := strconv.ParseInt(strings.TrimPrefix(word, "#"), 10, 64)
		if err != nil {
			return nil, usagef("--step takes the numbers that `chronoguard log` shows, and %q is none", word)
		}
		ids = append(ids, id)
	}
	if ids == nil {
		return nil, usagef("--step takes the numbers that `chronoguard log` shows")
	}
	return ids, nil
}
