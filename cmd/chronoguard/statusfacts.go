package main

import (
	"cmp"
	"context"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/spf13/pflag"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/install"
	"github.com/chronoguard/chronoguard/internal/install/doctor"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/policy"
	"github.com/chronoguard/chronoguard/internal/store"
)

// This file gathers what status shows. The types are also its JSON.

type projectStatus struct {
	Project string `json:"project"`
	// IsGuarded is set if any client's shell and editor, or any of its servers, has a guard here.
	IsGuarded bool `json:"guarded"`
	// Guarding says in one sentence how far.
	Guarding    string           `json:"guarding"`
	Clients     []clientStatus   `json:"clients"`
	Databases   []databaseStatus `json:"databases"`
	TeamRules   *teamStatus      `json:"teamRules,omitempty"`
	Allowances  []store.Grant    `json:"allowances"`
	workStatus  `json:",inline"`
	StateFolder string `json:"stateFolder"`
	DiskBytes   int64  `json:"diskBytes"`
}

type clientStatus struct {
	Name string `json:"name"`
	// Mode is that of its hook, or "" if it has none. Fault says why that hook will not run.
	Mode  policy.Mode `json:"mode,omitempty"`
	Fault string      `json:"fault,omitempty"`
	// IsWatched is set if its commands run under the watcher. NotWatched says why not, where they could.
	IsWatched        bool     `json:"watched"`
	NotWatched       string   `json:"notWatched,omitempty"`
	GuardedServers   []string `json:"guardedServers,omitempty"`
	UnguardedServers []string `json:"unguardedServers,omitempty"`
	canHaveHook      bool
}

type teamStatus struct {
	Rules     int    `json:"rules"`
	Allowing  int    `json:"allowing"`
	IsTrusted bool   `json:"trusted"`
	Fault     string `json:"fault,omitempty"`
}

// workStatus is the part that is quick to find.
type workStatus struct {
	Waiting          []waitingStatus `json:"waiting"`
	WaitingElsewhere int             `json:"waitingElsewhere"`
	Turns            []turnStatus    `json:"turns"`
}

type waitingStatus struct {
	ID       string `json:"id"`
	Project  string `json:"project"`
	Headline string `json:"headline"`
}

type turnStatus struct {
	sagaRow `json:",inline"`
	// Undo says in a few words whether it can be undone.
	Undo    string `json:"undo"`
	subject string
}

func readWork(ctx context.Context, h *home.Home, view journal.View) (work workStatus, err error) {
	log := journal.New(h)
	pending, err := approval.Sweep(ctx, h)
	if err := cmp.Or(err, log.Recover(ctx)); err != nil {
		return work, err
	}
	for _, r := range pending {
		if card := approval.CardOf(r); view.Has(store.Step{Project: card.Project}) {
			work.Waiting = append(work.Waiting, waitingStatus{ID: r.ID, Project: card.Project, Headline: card.Headline()})
		} else {
			work.WaitingElsewhere++
		}
	}
	turns, err := log.RecentTurns(ctx, view, statusTurns)
	for _, t := range turns {
		work.Turns = append(work.Turns, turnStatus{sagaRow: sagaRowOf(t), Undo: t.Undoability(), subject: subjectOf(t)})
	}
	return work, err
}

func (a *app) readGuarding(ctx context.Context, h *home.Home, view journal.View, status *projectStatus) error {
	for _, client := range install.All() {
		if !client.IsPresent() {
			continue
		}
		c := a.statusOf(client)
		status.Clients = append(status.Clients, c)
		status.IsGuarded = status.IsGuarded || c.Mode != "" && c.Fault == "" || c.GuardedServers != nil
	}
	if team := a.teamFile().Read(); team.IsThere {
		status.TeamRules = &teamStatus{Rules: len(team.Rules), Allowing: len(team.Allowing()), IsTrusted: team.IsTrusted}
		if team.Fault != nil {
			status.TeamRules.Fault = team.Fault.Error()
		}
	}
	status.Databases = a.readDatabases(ctx, h)
	status.Guarding = status.guardingInBrief()
	status.StateFolder = h.Dir
	status.DiskBytes = sizeOfFolder(h.Dir)
	grants, err := h.Store.Grants(ctx)
	status.Allowances = slices.DeleteFunc(grants, func(g store.Grant) bool { return g.Kind == "" || !view.Has(store.Step{Project: g.Project}) })
	return err
}

func (a *app) statusOf(client install.Client) clientStatus {
	c := clientStatus{Name: client.Name, canHaveHook: client.HookFile() != ""}
	if argv := client.InstalledHook(); argv != nil {
		c.Mode = a.modeOf(argv)
		if err := doctor.CheckHookSettings(client); err != nil {
			c.Fault = err.Error()
		}
		if client.WatchFile() != "" && runtime.GOOS == "linux" {
			err := doctor.CheckWatchSettings(client, a.dir)
			if c.IsWatched = err == nil; err != nil {
				c.NotWatched = err.Error()
			}
		}
	}
	for _, path := range client.Files() {
		guarded, unguarded, _ := a.planner(client, nil).Survey(path) // doctor reports a file that cannot be read
		for _, entry := range guarded {
			c.GuardedServers = append(c.GuardedServers, entry.Name)
		}
		for _, finding := range unguarded {
			c.UnguardedServers = append(c.UnguardedServers, finding.Server)
		}
	}
	return c
}

// modeOf returns the mode that a hook's command line comes to.
func (a *app) modeOf(argv []string) policy.Mode {
	var o guardOptions
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	o.policyFlags(flags)
	if given, isGiven := install.FlagValue(argv, "--mode"); isGiven {
		_ = flags.Set("mode", given) // install has checked it
	}
	_ = a.config.Fill(flags.Lookup("mode")) // doctor reports a faulty config
	return o.mode
}

func sizeOfFolder(folder string) (bytes int64) {
	_ = filepath.WalkDir(folder, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil // what cannot be read is not counted
		}
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			bytes += info.Size()
		}
		return nil
	})
	return bytes
}
