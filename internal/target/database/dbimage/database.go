package dbimage

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/target/database"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// A Database is one of which an image is kept. It is safe for concurrent use, also by several processes.
type Database struct {
	Store  Store
	Engine Engine
	// Identity is equal for all addresses of the database.
	Identity string
}

// Name returns the database's own name.
func (d *Database) Name() string { return database.NameIn(d.Engine.Address()) }

func (d *Database) folder() string { return d.Store.path("databases", ident.Digest(d.Identity)[:24]) }

// A head names the newest image of a database.
type head struct {
	Version int    `json:"version"`
	Image   ID     `json:"image"`
	Mark    string `json:"mark"`
	Outline Image  `json:"outline"`
	// Login is the address by which it was taken. What one login may do, another may not.
	Login string `json:"login"`
}

// readHead returns the zero value if there is none. All is then copied anew.
func readHead(folder string) (h head) {
	text, err := os.ReadFile(filepath.Join(folder, "head"))
	if err == nil {
		err = rawjson.Decode(string(text), &h)
	}
	if err != nil || h.Version != 1 {
		return head{}
	}
	return h
}

// A state is the database at a moment that has just passed.
type state struct {
	Image
	id    ID
	signs Signs
	// wasCopied is set if the refresh has made more connections than that of its glance.
	wasCopied bool
}

// with runs work while no other process refreshes or restores the database.
func (d *Database) with(ctx context.Context, work func(*Content) error) error {
	return d.Store.with(ctx, func(content *Content) error {
		if err := os.MkdirAll(d.folder(), 0o700); err != nil {
			return err
		}
		lock := flock.New(filepath.Join(d.folder(), "lock"))
		if _, err := lock.TryLockContext(ctx, lockPause); err != nil {
			return errors.New("its image is still being taken")
		}
		defer func() { _ = lock.Unlock() }() // closing the file releases it in any case
		return work(content)
	})
}

// Refresh brings the image up to date, and returns it.
func (d *Database) Refresh(ctx context.Context) (Image, error) {
	now, err := d.look(ctx)
	return now.Image, err
}

func (d *Database) look(ctx context.Context) (now state, err error) {
	err = d.with(ctx, func(content *Content) (err error) {
		now, err = d.refresh(ctx, content)
		return err
	})
	return now, err
}

// refresh returns the whole image of the present state.
func (d *Database) refresh(ctx context.Context, content *Content) (now state, err error) {
	if now, err = d.refreshOutline(ctx, content); err != nil {
		return now, err
	}
	now.Image, err = content.image(now.id)
	return now, err
}

// refreshOutline returns only the image's outline. If nothing has been committed, it takes the same time at any size.
func (d *Database) refreshOutline(ctx context.Context, content *Content) (now state, err error) {
	last := readHead(d.folder())
	if _, err := os.Stat(content.path(last.Image)); err != nil || last.Image == "" || last.Login != d.Engine.Address() {
		last.Mark = ""
	}
	if now.signs, err = d.Engine.Glance(ctx, &last.Outline); err != nil {
		return now, explained(ctx, err)
	}
	if last.Mark != "" && now.signs.Mark == last.Mark {
		return state{Image: last.Outline, id: last.Image, signs: now.signs}, nil
	}
	image := Image{IsMissing: true}
	if !now.signs.IsMissing {
		known, _ := content.image(last.Image) // without it, all is copied anew
		if last.Login != d.Engine.Address() {
			known.Catalog = ""
		}
		if image, err = d.copy(ctx, known, content); err != nil {
			return now, explained(ctx, err)
		}
	}
	if now.id, err = content.putImage(image); err != nil {
		return now, err
	}
	now.Image, now.wasCopied = image.outline(), true
	next := head{Version: 1, Image: now.id, Outline: now.Image, Mark: now.signs.Mark, Login: d.Engine.Address()}
	return now, files.Replace(filepath.Join(d.folder(), "head"), []byte(rawjson.Encode(next)), 0o600)
}

// maxTries is how often work is begun that another session's DDL may get in the way of.
const maxTries = 5

func (d *Database) copy(ctx context.Context, last Image, content *Content) (image Image, err error) {
	for range maxTries {
		if image, err = d.Engine.Copy(ctx, last, content); !errors.Is(err, ErrMoved) {
			break
		}
	}
	image.Sort()
	return image, err
}

func explained(ctx context.Context, err error) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return errors.New("its image could not be taken in time")
	}
	return err
}
