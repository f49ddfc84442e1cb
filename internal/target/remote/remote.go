// Package remote is the target that undoes a forced push, or the deletion of a branch on a remote.
//
// Before the push it asks the remote where the named refs stand, and fetches those commits.
// The undo pushes them back with a lease, so that it never drops what someone has pushed since.
package remote

import (
	"context"
	"fmt"

	"github.com/chronoguard/chronoguard/internal/lang/shell"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// Kind is the kind of this target.
const Kind target.Kind = "remote"

// A Target is the remotes of any repository on this machine. A plan names its own.
type Target struct {
	// Store keeps the commits that git may collect.
	Store *snapshot.Store
	// Read returns the pushes of a call for which [shell.Reach.HasPlainPushes] holds, or nil. It is not needed to load plans.
	Read func(target.Call) []shell.Push
}

// Open is the [target.Opener] of this kind.
func (t *Target) Open(string) target.Reopened { return t }

// Note returns "".
func (*Target) Note() string { return "" }

// Close does nothing, since no connection is kept.
func (*Target) Close() {}

// Kind returns [Kind].
func (*Target) Kind() target.Kind { return Kind }

// Address returns "".
func (*Target) Address() (string, error) { return "", nil }

// Load reads a stored plan.
func (t *Target) Load(text string) (target.Plan, error) {
	p := &plan{store: t.Store}
	if err := rawjson.Decode(text, &p.stored); err != nil {
		return nil, err
	}
	if p.Version != 1 {
		return nil, fmt.Errorf("its plan has version %d; upgrade chronoguard", p.Version)
	}
	return p, nil
}

// Plan asks the remote at once, since only that shows whether an undo can be promised.
func (t *Target) Plan(ctx context.Context, call target.Call) target.Plan {
	pushes := t.Read(call)
	if pushes == nil {
		return nil
	}
	p := &plan{store: t.Store, stored: stored{Version: 1, Call: call.ID, WorkTree: files.RepositoryOf(files.Real(pushes[0].Dir))}}
	err := p.findRefs(ctx, pushes)
	if err == nil {
		err = p.lookBefore(ctx)
	}
	p.setFault(err)
	return p
}
