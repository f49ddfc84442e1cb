// Package database is the target that undoes SQL over a connection of its own, while
// an unmodified server runs the statements. What is particular to one database is
// behind [Engine], with a package for each below this one.
package database

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/lang/sql"
	"github.com/chronoguard/chronoguard/internal/lang/words"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// Kind is the kind of this target.
const Kind target.Kind = "database"

// A Connection is one database. It is safe for concurrent use, and connects when it is first asked.
// It is also an [Engine], an engine for package dbimage, or both.
type Connection interface {
	// Address returns its URL without a password.
	Address() string
	Close()
}

// An Engine can watch one call, and take it back.
type Engine interface {
	Connection
	// Examine reads the catalog, and nothing else.
	Examine(ctx context.Context, call SQL) (Subject, error)
	// Restore takes an image's change back in one transaction, or changes nothing.
	// It returns a [Conflict] if the data is not as the image's step left it, and a [Difference] if the result is not exact.
	Restore(ctx context.Context, image Image, rows Rows, restore Restore) error
}

// SQL is what a call asks a database to run.
type SQL struct {
	Text string
	// Parameters are the values of $1 and so on. Nil is NULL.
	Parameters []*string
	// MayRead is false while only the catalog and the planner may be asked, as on production before an approval.
	MayRead bool
	// HasOwnPath is set if an earlier call may have changed which table a name without a schema stands for.
	HasOwnPath bool
}

// A Subject is a call with the tables that it can write to.
type Subject interface {
	// Obstacle says why the call cannot be undone, or returns "". Limits says what watching it costs others.
	Obstacle() string
	Limits() string
	// Impact says what the call would change. It has no effect, and holds up nobody. Unless the call may read, it only estimates.
	Impact(ctx context.Context) Impact
	// Watch is called just before the call is sent. The caller has to end the watch.
	Watch(ctx context.Context, rows Rows) (Watch, error)
}

// A Watch sees what one call does.
type Watch interface {
	// Finish is called once the call has been answered. It stores the rows that changed.
	Finish(ctx context.Context, succeeded bool) (Image, error)
	End()
}

// ErrElsewhere means that a call succeeded without coming to the database that was watched.
var ErrElsewhere = errors.New("the call did not reach the watched tables, so it went to another database or schema")

// Restore says how to restore.
type Restore struct {
	// IsTrial asks only whether the restore would work, and leaves the data as it is.
	IsTrial bool
	// Earlier is the token of a try that may or may not have committed, or "".
	Earlier string
	// Begin is called before the commit, with a token for this try. If it fails, nothing is changed.
	Begin func(token string) error
}

// A Conflict says what has changed since a step.
type Conflict string

func (c Conflict) Error() string { return string(c) }

// A Difference says what is not as it was, after a restore that has been committed.
type Difference string

func (d Difference) Error() string { return string(d) }

// A Finder is what the plans of all databases share.
type Finder struct {
	Store Store
	// Connect returns the engine of an address, for a process that did not make the writes.
	Connect func(address string) (Engine, error)
}

// Open is the [target.Opener] of this kind.
func (k Finder) Open(address string) target.Reopened {
	engine, err := k.Connect(address)
	return &Target{Store: k.Store, Engine: engine, unreachable: err}
}

// A Target is the database behind one server.
type Target struct {
	Store  Store
	Engine Engine
	// Drivers tell whether an address in a call is that of this database.
	Drivers Drivers
	// Doubt says why the server may be on another database, or is "".
	Doubt string
	// Fallback, if set, gets the calls that it can undo and this target cannot. It has to be among the fallbacks of the same source.
	Fallback target.Target

	unreachable error
	// hasMissed is set once a call has gone elsewhere, and until one arrives.
	hasMissed atomic.Bool
	// hasOwnPath is set once a call may have changed which tables the server's names stand for.
	hasOwnPath atomic.Bool
}

// Kind returns [Kind].
func (*Target) Kind() target.Kind { return Kind }

// Address returns the database's URL without its password.
func (t *Target) Address() (string, error) { return t.Engine.Address(), nil }

// Note returns "".
func (*Target) Note() string { return "" }

// Close ends the connections.
func (t *Target) Close() {
	if t.unreachable == nil {
		t.Engine.Close()
	}
}

// Load reads a stored plan.
func (t *Target) Load(text string) (target.Plan, error) {
	p := &plan{Target: t}
	if err := rawjson.Decode(text, &p.stored); err != nil {
		return nil, err
	}
	if p.Version != 1 {
		return nil, fmt.Errorf("its plan has version %d; upgrade chronoguard", p.Version)
	}
	return p, nil
}

// Plan takes every call that has SQL in its arguments.
func (t *Target) Plan(ctx context.Context, call target.Call) target.Plan {
	text := sql.TextIn(call.Arguments)
	if text == "" || call.EndsElsewhere { // a watch lives in open connections
		return nil
	}
	p := &plan{Target: t, call: call, stored: stored{Version: 1, Rows: call.ID}}
	if p.NoUndo = cmp.Or(t.Doubt, t.Drivers.WhyAnother(t.Engine.Address(), call.Arguments)); p.NoUndo != "" {
		return p
	}
	p.changesNames = sql.ForPostgres(text).ChangesNames
	subject, err := t.Engine.Examine(ctx, SQL{
		Text: text, Parameters: parametersOf(call.Arguments), MayRead: !call.IsProduction || call.IsApproved, HasOwnPath: t.hasOwnPath.Load(),
	})
	if err != nil {
		p.NoUndo = "the database could not be asked: " + err.Error()
		return p
	}
	p.subject, p.NoUndo = subject, subject.Obstacle()
	if p.NoUndo != "" && !p.changesNames && t.Fallback != nil {
		if other := t.Fallback.Plan(ctx, call); other != nil && other.Facts().Reversibility == compensate.Compensable {
			return nil
		}
	}
	return p
}

func parametersOf(arguments string) (values []*string) {
	for _, value := range gjson.Get(arguments, "[params,parameters].@flatten").Array() {
		switch value.Type {
		case gjson.Null:
			values = append(values, nil)
		case gjson.String:
			values = append(values, &value.Str)
		default:
			values = append(values, &value.Raw)
		}
	}
	return values
}

var choosingWords = words.NewSet("connection connectionstring dsn url uri database db dbname source host project schema")

// WhyAnother says so if a call's arguments name a database, and that is not plainly the one at address.
func (all Drivers) WhyAnother(address, arguments string) (why string) {
	gjson.Parse(arguments).ForEach(func(key, value gjson.Result) bool {
		isOurs := all.SameDatabase(value.Str, address) || value.Str == NameIn(address)
		if choosingWords.Any(words.Split(key.Str)) && value.String() != "" && !isOurs {
			why = fmt.Sprintf("its argument %q chooses a database that may not be the one of --database", key.Str)
		}
		return why == ""
	})
	return why
}
