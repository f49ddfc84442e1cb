package remote

import (
	"context"
	"io"
	"time"

	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/target/folder/gitstate"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
)

// git collects the commits that no ref leads to. This file keeps a pack of those that a move has dropped.

func (p *plan) repository() gitstate.Repository {
	return gitstate.Repository{Dir: files.GitDirOf(p.WorkTree)}
}

// keep stores, under a name, what each move's Before has and its After lacks.
func (p *plan) keep(ctx context.Context, name string, moves []move) error {
	args := []string{"rev-list", "--objects", "--no-object-names", "--missing=allow-promisor", "--ignore-missing"}
	var stay []string
	for _, m := range moves {
		if m.Before != "" {
			args = append(args, m.Before)
		}
		if m.After != "" && m.After != someoneElses {
			stay = append(stay, m.After)
		}
		stay = append(stay, "--exclude="+p.Remote+"/"+shortName(m.Ref))
	}
	// What the remote's other branches have is not lost.
	args = append(append(append(args, "--not"), stay...), "--exclude="+p.Remote+"/HEAD", "--remotes", "--")
	list, err := p.git(ctx, transferTimeout, args...)
	if err != nil || list == "" {
		return err
	}
	a, err := p.store.Use(ctx)
	if err != nil {
		return err
	}
	defer a.Close()
	return p.repository().Pack(ctx, list+"\n", func(pack io.Reader) error {
		kept, err := a.PutAll(pack)
		if err != nil {
			return err
		}
		now := time.Now()
		return a.Save(snapshot.Record{Name: name, Call: p.Call, Began: now, Ended: now, Packs: []snapshot.Change{{Before: kept}}}, nil)
	})
}

// withKept passes the plan's record to use, if it has one.
func (p *plan) withKept(ctx context.Context, use func(*snapshot.Access, snapshot.Record) error) error {
	a, err := p.store.Use(ctx)
	if err != nil {
		return err
	}
	defer a.Close()
	record, err := a.Record(p.Kept)
	if err != nil { // the push may have dropped nothing
		return nil
	}
	return use(a, record)
}

func (p *plan) hasKept(ctx context.Context) (has bool) {
	_ = p.withKept(ctx, func(a *snapshot.Access, record snapshot.Record) error { // then it has none
		has = a.Has(record.Packs[0].Before)
		return nil
	})
	return has
}

// unpack gives the repository the kept commits again.
func (p *plan) unpack(ctx context.Context) error {
	return p.withKept(ctx, func(a *snapshot.Access, record snapshot.Record) error {
		reader, writer := io.Pipe()
		defer func() { _ = reader.Close() }() // which ends the copying, if git has not read it all
		go func() { writer.CloseWithError(a.Copy(writer, record.Packs[0].Before)) }()
		return p.repository().Unpack(ctx, reader)
	})
}
