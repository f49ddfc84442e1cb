// Package dbimage is the target that undoes whatever a command did to a database. It reads no
// SQL. It keeps an image of the whole database, and refreshes that before and after the command.
//
// database.go keeps the image fresh, and store.go has its content. After a call, diff.go finds the
// rows that differ, and company.go and strangers.go say whether they may be someone else's. For an undo,
// decide.go works out what goes back beside the work that has been done since, and undo.go does it.
//
// What is particular to one kind of database is behind [Engine].
package dbimage

import (
	"context"
	"errors"
	"time"
)

// An Engine is one database. No connection of its own outlasts a call of a method.
type Engine interface {
	// Address returns its URL without a password.
	Address() string
	// Glance takes a few milliseconds, whatever the size of the database. last is the outline of the newest image.
	// If that is nil, no Mark is needed, and the glance locks nothing.
	Glance(ctx context.Context, last *Image) (Signs, error)
	// Copy takes an image of one moment. It reads only the rows that last does not have.
	Copy(ctx context.Context, last Image, content *Content) (Image, error)
	// ChangeRows replaces the rows of one partial image by those of another, in one transaction.
	// It returns a [database.Conflict], and changes nothing, if a row is not there or the new ones do not fit in.
	ChangeRows(ctx context.Context, job Job) error
	// Rebuild gives the database the definitions, rows and counters of a whole image.
	// It returns a [database.Conflict], and leaves the data as it was, if the rows do not fit together.
	// It returns an [Irreplaceable] likewise, unless the job is forced, and a [database.Difference] if not all has come back.
	Rebuild(ctx context.Context, job Job) error
	// MoveCounter sets a counter, unless it has moved on from the value from.
	MoveCounter(ctx context.Context, name string, from, to Counter) error
	// Create makes the database, empty, by the definitions that it had. Drop removes it.
	Create(ctx context.Context, definitions []Definition) error
	Drop(ctx context.Context) error
}

// Signs are what a glance shows.
type Signs struct {
	// Mark is equal at two moments only if nothing was committed between them, and no counter has moved.
	// It is "" if the engine cannot tell. Activity is the same without the moves that the server makes by itself.
	Mark, Activity string
	IsMissing      bool
	// Instance differs once the database has been dropped and made again.
	Instance string
	// Connections counts all that have been made to it, or is 0 if the server cannot tell.
	// PerGlance is what each of our glances adds to that count.
	Connections, PerGlance int64
	// Sessions are those of others that may be connected to the database.
	Sessions []Session
}

// A Session is someone else's connection.
type Session struct {
	ID string `json:"id"`
	// Name is for people.
	Name string `json:"name"`
	// Active is the latest time at which it may have been at work.
	Active time.Time `json:"-"`
	// IsServer is set if it is known to be that of a guarded server.
	IsServer bool `json:"-"`
}

// A Job takes a database from one image to another.
type Job struct {
	From, To Image
	Content  *Content
	// IsTrial asks only whether a change of rows would work.
	IsTrial bool
	// HasLaterRows is set if To mixes rows of different times.
	HasLaterRows bool
	// IsForced lets old rows come back although they break a foreign key, where the database allows that.
	// It also lets a rebuild overwrite what is [Irreplaceable].
	IsForced bool
	// Revise is called by Rebuild once nobody else can write. It takes the image of that moment, and returns the one to build.
	Revise func(now Image) (Image, error)
	// Begin is called before the first change that lasts. If it fails, nothing is changed.
	Begin func() error
}

// An Irreplaceable says what a rebuild would overwrite that no image has, so that no redo could bring it back.
type Irreplaceable string

func (i Irreplaceable) Error() string { return string(i) }

// ErrMoved means that the definitions changed while they were read. The work can be tried again.
var ErrMoved = errors.New("its definitions keep changing")

// MaxSize is how many bytes the tables of a database may take, without their indexes.
const MaxSize = 2 << 30

// ErrTooLarge means that they take more.
var ErrTooLarge = errors.New("its tables take more than 2 GiB, which is the limit for an image")

// ErrHosted means that a local address leads to a cloud provider's server, as a tunnel does.
var ErrHosted = errors.New("its server is a cloud provider's, so it may be PRODUCTION")
