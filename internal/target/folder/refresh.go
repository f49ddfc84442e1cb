package folder

import (
	"context"
	"time"

	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
)

// A client's dialog opens after the snapshot, and nothing says when the person has answered. They may
// save a file meanwhile, even one that the command names. So the folder is looked at again and again,
// and the step starts from the last state that it had before the command began.

const (
	// maxStretches bounds what is kept of a command that goes on changing the folder. Its start lies early among them.
	maxStretches = 100
	// beganMargin allows for the time between the end of a command and our word of it, which makes its start seem later.
	beganMargin = time.Second
)

// Refresh is for [target.Refresher].
func (p *plan) Refresh(ctx context.Context) error {
	if !p.IsWhole || !p.hasSnapshot() {
		return nil
	}
	return p.with(ctx, p.Root, func(a *snapshot.Access) error {
		record, err := a.Record(p.Record)
		if err != nil || !record.Ended.IsZero() || len(record.Later) == maxStretches || record.Tree == (snapshot.Digest{}) {
			return err
		}
		rules := p.rules(ctx, p.Root)
		rules.GitFolder, rules.Places = record.GitFolder, record.Places
		began := time.Now()
		tree, err := scan(ctx, a, rules)
		if err != nil {
			return err
		}
		if last := len(record.Later) - 1; last >= 0 && record.Later[last].Tree == tree.ID {
			record.Later[last].Until = began
		} else {
			record.Later = append(record.Later, snapshot.Stretch{Tree: tree.ID, From: time.Now(), Until: time.Now()})
		}
		return a.Save(record, tree)
	})
}

// startingAt returns a record as if its first snapshot were the last one from before a moment. With the zero time it stays as it is.
func startingAt(record snapshot.Record, began time.Time) snapshot.Record {
	latest := began.Add(-beganMargin)
	for _, stretch := range record.Later {
		if began.IsZero() || stretch.From.After(latest) {
			break
		}
		record.Tree = stretch.Tree
		record.Released = stretch.Until
		if stretch.Until.After(latest) {
			record.Released = began // nothing changed in the last moment, as far as could be seen
		}
		record.Began = stretch.From
	}
	record.Later = nil
	return record
}
