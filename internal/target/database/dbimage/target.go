package dbimage

import (
	"context"
	"fmt"

	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// Kind is the kind of this target.
const Kind target.Kind = "image"

// A Finder is what the plans of all databases share.
type Finder struct {
	// Connect returns the database of an address that has no password. It may look for that in the project's folder.
	Connect func(address, project string) (*Database, error)
}

// Open is the [target.Opener] of this kind. A plan names its own database.
func (k Finder) Open(string) target.Reopened { return k }

// Note returns "".
func (Finder) Note() string { return "" }

// Close does nothing, since no connection is kept.
func (Finder) Close() {}

// Load reads a stored plan.
func (k Finder) Load(text string) (target.Plan, error) {
	p := &plan{}
	err := rawjson.Decode(text, &p.stored)
	if err != nil {
		return nil, err
	}
	if p.Version != 1 {
		return nil, fmt.Errorf("its plan has version %d; upgrade chronoguard", p.Version)
	}
	p.database, err = k.Connect(p.Address, p.Project)
	return p, err
}

// An Intent is what is known of a call beforehand.
type Intent struct {
	// Writes is set if the call is known to write to this database. Any other is watched in case it does.
	Writes bool
	// Destroys is set if it is known to lose data there, and MayDrop if it may remove the database or a schema.
	Destroys, MayDrop bool
	// IsServer is set if a server makes the write, over a connection that it keeps.
	IsServer bool
	// WaitsForConnection is set if the image is refreshed only when a watcher sees the call connect.
	WaitsForConnection bool
	// IsSpan is set if the call is a long stretch of an agent's work, within which its commands may have steps of their own.
	IsSpan bool
}

// A Target is one database.
type Target struct {
	Finder
	// Database is nil in a target that only loads plans.
	Database *Database
	// Project is the folder whose files may have the password.
	Project string
	// Session tells the conversation that makes the calls from others.
	Session string
	// Read says what a call is about to do, or returns false if it cannot reach the database.
	Read func(target.Call) (Intent, bool)
	// Uncovered, if set, is told in a sentence of what cannot be undone in the database.
	Uncovered func(sentence string)
}

// Kind returns [Kind].
func (*Target) Kind() target.Kind { return Kind }

// Address returns the database's URL without its password.
func (t *Target) Address() (string, error) {
	if t.Database == nil {
		return "", nil
	}
	return t.Database.Engine.Address(), nil
}

// Plan takes the image at once if the call is known to write, since only that shows whether an undo can be promised.
func (t *Target) Plan(ctx context.Context, call target.Call) target.Plan {
	if t.Database == nil || call.IsProduction {
		return nil
	}
	intent, isOurs := t.Read(call)
	if !isOurs {
		return nil
	}
	p := &plan{database: t.Database, intent: intent, uncovered: t.Uncovered}
	p.stored = stored{Version: 1, Call: call.ID, Address: t.Database.Engine.Address(), Project: t.Project, Session: t.Session, Writes: intent.Writes, IsServer: intent.IsServer}
	if intent.Writes {
		ctx, cancel := withShareOfTime(ctx)
		defer cancel()
		p.take(t.Database.look(ctx))
	}
	return p
}

// Shortfall says what cannot be undone in a database, given what a refresh has returned. It returns "" if all can.
func Shortfall(image Image, err error) string {
	if err != nil {
		return "nothing can be undone: " + err.Error()
	}
	for _, table := range image.Tables {
		if table.Obstacle != "" {
			return "not all rows can be put back: " + table.Name + " " + table.Obstacle
		}
	}
	if why := image.whyNoExactRebuild(); why != "" {
		return "only rows can be put back, and no change of the schema: " + why
	}
	return ""
}
