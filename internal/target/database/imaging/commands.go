package imaging

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/chronoguard/chronoguard/internal/lang/shell"
	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/database/dbimage"
	"github.com/chronoguard/chronoguard/internal/target/database/discovery"
	"github.com/chronoguard/chronoguard/internal/target/database/engines"
	"github.com/chronoguard/chronoguard/internal/target/folder"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/text/redact"
)

// This file is for an agent's own tools. Any program may write to a database, so each image is refreshed around all of them.

// A Project is the databases with an image, in one conversation.
type Project struct {
	// WaitsForConnections is set if a watcher will say when a command connects to something. No image is refreshed until then.
	WaitsForConnections bool

	setup Setup
	// top is the project's folder, and dir the one in which commands start.
	top, dir string
	imaged   []Choice
	read     func(target.Call) (folder.Intent, bool)
}

// In looks for the databases of the project at top. read says what a call is about to do to its folder.
func (s Setup) In(top, dir string, read func(target.Call) (folder.Intent, bool)) *Project {
	p := &Project{setup: s, top: top, dir: dir, read: read}
	if s.IsOn() {
		p.imaged = slices.DeleteFunc(s.ChoicesIn(top), func(c Choice) bool { return c.WhyNot != "" })
	}
	return p
}

// Read is for the folder's target. It leaves a command's writes to databases to the images, if those cover them all.
func (p *Project) Read(call target.Call) (folder.Intent, bool) {
	intent, isFolders := p.read(call)
	if p.imaged != nil && intent.Command != "" && !call.IsProduction {
		aims, whyNot := p.aimsOf(p.reachOf(intent))
		intent.HasDatabaseImages = len(aims) > 0
		intent.WhyNoImage = whyNot
	}
	return intent, isFolders
}

// Targets returns one for each database. uncovered is told of what cannot be undone in one.
func (p *Project) Targets(session string, uncovered func(sentence string)) (targets []target.Target) {
	for _, c := range p.imaged {
		read := func(call target.Call) (dbimage.Intent, bool) { return p.intentOn(c.Database, call) }
		targets = append(targets, &dbimage.Target{Finder: p.setup.Finder(), Database: c.Database, Project: p.top, Session: session, Read: read, Uncovered: uncovered})
	}
	return targets
}

// Warm refreshes the images, so that the first command finds little to copy. It returns the addresses that it had no time for.
func (p *Project) Warm(ctx context.Context) (unfinished []string) {
	isUnfinished := make([]bool, len(p.imaged))
	var all sync.WaitGroup
	for i, c := range p.imaged {
		all.Go(func() {
			_, err := c.Database.Refresh(ctx) // the first command says what is wrong
			isUnfinished[i] = err != nil && ctx.Err() != nil
		})
	}
	all.Wait()
	for i, c := range p.imaged {
		if isUnfinished[i] {
			unfinished = append(unfinished, c.Address)
		}
	}
	return unfinished
}

func (p *Project) intentOn(db *dbimage.Database, call target.Call) (dbimage.Intent, bool) {
	intent, _ := p.read(call)
	if intent.Command == "" {
		return dbimage.Intent{IsSpan: intent.Outside == ""}, intent.Edits == nil
	}
	reach := p.reachOf(intent)
	aims, _ := p.aimsOf(reach)
	aim := aims[db.Identity]
	aim.WaitsForConnection = p.WaitsForConnections && !aim.Writes
	return aim, reach.RunsProgram
}

func (p *Project) reachOf(intent folder.Intent) shell.Reach {
	dir := cmp.Or(files.ExpandHome(intent.Dir), ".")
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(p.dir, dir)
	}
	known := map[string]string{}
	if strings.Contains(intent.Command, ". .env") || strings.Contains(intent.Command, ". ./.env") || strings.Contains(intent.Command, "source .env") {
		for _, found := range search(p.top, nil) {
			if found.Source == found.Variable+" in .env" && found.Dir == files.Real(dir) {
				known[found.Variable] = found.Address
			}
		}
	}
	return shell.ReachBesideDatabases(intent.Command, dir, known)
}

// aimsOf returns what a command is known to do to each database, by its identity.
// If one of them may have no image, it returns none, and says why.
func (p *Project) aimsOf(reach shell.Reach) (aims map[string]dbimage.Intent, whyNot string) {
	aims = map[string]dbimage.Intent{}
	for _, write := range reach.Databases {
		addresses := p.addressesOf(write)
		if write.Doubt != "" {
			return nil, redact.Text(plain.Clip(write.Doubt, 100)) + " may take it beyond those that have an image"
		}
		if len(addresses) == 0 {
			return nil, "nothing shows which database it uses"
		}
		for _, address := range addresses {
			identity := engines.All.Identity(discovery.Normal(address))
			if !slices.ContainsFunc(p.imaged, func(c Choice) bool { return c.Database.Identity == identity }) {
				return nil, "it may go to " + redact.Text(address) + ", which has no image"
			}
			so := aims[identity]
			aims[identity] = dbimage.Intent{Writes: true, Destroys: so.Destroys || write.Destroys, MayDrop: so.MayDrop || write.MayDrop}
		}
	}
	return aims, ""
}

// addressesOf returns all that a write may go to. If the project names none for a task, that is taken to use those that a person has named.
func (p *Project) addressesOf(write shell.DatabaseWrite) []string {
	if !write.IsTask {
		return write.Addresses
	}
	var dirs []string
	for _, dir := range write.Dirs {
		if dirs = append(dirs, files.Real(dir)); !project.Contains(p.top, files.Real(dir)) {
			return nil
		}
	}
	addresses := slices.Clone(write.Addresses)
	for _, found := range search(p.top, write.Variables) {
		isNear := slices.ContainsFunc(dirs, func(dir string) bool { return project.Contains(found.Dir, dir) || project.Contains(dir, found.Dir) })
		if isNear && (found.Use == discovery.Usually || found.Use == discovery.InTests && write.IsForTests) {
			addresses = append(addresses, found.Address)
		}
	}
	if addresses == nil {
		return p.setup.Named
	}
	return addresses
}
