package mysql

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/chronoguard/chronoguard/internal/target/database/dbimage"
)

// This file makes again those tables and programs that differ between two images. Each statement
// commits by itself. So a table's rows are loaded in one transaction: after a kill it is as it was,
// missing, empty or finished, and the next try can tell that nobody has written to it.

// A side is an image with its definitions.
type side struct {
	dbimage.Image
	definitions []dbimage.Definition
}

func sideOf(image dbimage.Image, content *dbimage.Content) (side, error) {
	definitions, err := content.Definitions(image)
	return side{image, definitions}, err
}

type rebuilding struct {
	session
	content  *dbimage.Content
	from, to side
	// tables are the names of those that are replaced, and others the titles of all other definitions that are.
	tables, others []string
	// locked are the tables that nobody else can write to before they are dropped.
	locked []string
}

// Rebuild is for [dbimage.Engine].
func (e *Engine) Rebuild(ctx context.Context, job dbimage.Job) error {
	return explain(e.with(ctx, func(s session) error {
		r := &rebuilding{session: s, content: job.Content}
		if err := r.lockAndRevise(job); err != nil {
			return err
		}
		if at := slices.IndexFunc(r.toMake(r.to), func(d dbimage.Definition) bool { return d.SQL == "" }); at >= 0 {
			return errors.New("the text of " + r.toMake(r.to)[at].Title() + " is hidden from this account")
		}
		if err := job.Begin(); err != nil {
			return err
		}
		r.ctx = context.WithoutCancel(ctx) // to stop now would leave tables missing
		err := r.build(r.to)
		if err == nil && job.HasLaterRows && !job.IsForced {
			err = r.checkForeignKeys()
		}
		if err == nil {
			return nil
		}
		if backErr := r.build(r.from); backErr != nil {
			return fmt.Errorf("the rebuild has stopped halfway (%v), and could not be taken back (%v)", explain(err), backErr) //nolint:errorlint // it must not pass for a conflict
		}
		return err
	}))
}

func (r *rebuilding) choose(from, to dbimage.Image) (err error) {
	var toErr error
	r.from, err = sideOf(from, r.content)
	r.to, toErr = sideOf(to, r.content)
	r.tables, r.others = nil, nil
	for _, d := range slices.Concat(dbimage.Lacking(r.from.definitions, r.to.definitions), dbimage.Lacking(r.to.definitions, r.from.definitions)) {
		if d.Kind == tableKind {
			r.tables = append(r.tables, d.Name)
		} else {
			r.others = append(r.others, d.Title())
		}
	}
	for _, table := range to.Tables {
		if !table.Equal(from.Table(table.Name)) {
			r.tables = append(r.tables, table.Name)
		}
	}
	slices.Sort(r.tables)
	r.tables = slices.Compact(r.tables)
	return errors.Join(err, toErr)
}

// lockAndRevise takes in what has been written to the tables since the image From. They stay locked until they are dropped.
func (r *rebuilding) lockAndRevise(job dbimage.Job) error {
	if err := r.choose(job.From, job.To); err != nil {
		return err
	}
	chosen := r.tables
	var unlocked []string
	for _, d := range r.from.definitions {
		switch {
		case d.Kind != tableKind || !slices.Contains(chosen, d.Name):
		case strings.Contains(d.SQL, "\n) ENGINE=InnoDB"):
			r.locked = append(r.locked, d.Name)
		default: // MySQL refuses to lock it together with the others if it keeps transaction ids
			unlocked = append(unlocked, d.Name)
		}
	}
	now, err := r.readAgain(job.From, unlocked)
	if err != nil {
		return err
	}
	if err := r.lock(r.locked); err != nil {
		return err
	}
	if now, err = r.readAgain(now, r.locked); err != nil {
		return err
	}
	to, err := job.Revise(now)
	if err != nil {
		return err
	}
	if err := r.choose(now, to); err != nil {
		return err
	}
	if slices.ContainsFunc(r.tables, func(name string) bool { return !slices.Contains(chosen, name) }) {
		return dbimage.ErrMoved
	}
	return nil
}

// readAgain returns an image with some of its tables as they are now.
func (r *rebuilding) readAgain(image dbimage.Image, names []string) (dbimage.Image, error) {
	image.Counters = maps.Clone(image.Counters)
	for _, name := range names {
		table := image.Table(name)
		definition, counter, err := r.tableDefinition(name)
		if err != nil {
			return image, err
		}
		if dbimage.Lacking([]dbimage.Definition{definition}, r.from.definitions) != nil {
			return image, dbimage.ErrMoved
		}
		if table.Chunks, _, err = r.copyRows(table, "", r.content); err != nil {
			return image, err
		}
		image = image.With(table)
		image.Counters[name] = counter
	}
	return image, nil
}

func (r *rebuilding) lock(tables []string) (err error) {
	const tries = 8
	for try := 0; try < tries && len(tables) > 0; try++ {
		if err = r.run("LOCK TABLES " + strings.Join(tables, " WRITE, ") + " WRITE"); !hasCode(err, lockTimeout, deadlock) {
			break
		}
	}
	if hasCode(err, unknownTable) {
		return dbimage.ErrMoved
	}
	return err
}

// toMake returns a side's definitions that are replaced. A table takes its triggers along.
func (r *rebuilding) toMake(of side) []dbimage.Definition {
	return slices.DeleteFunc(slices.Clone(of.definitions), func(d dbimage.Definition) bool {
		return !slices.Contains(r.tables, d.Table) && !slices.Contains(r.others, d.Title())
	})
}

// build makes the chosen things as one side has them, whatever is there.
func (r *rebuilding) build(wanted side) error {
	if err := r.clear(); err != nil {
		return err
	}
	var views []dbimage.Definition
	for _, d := range r.toMake(wanted) {
		var err error
		switch d.Kind {
		case databaseKind:
			err = r.run("ALTER" + strings.TrimPrefix(d.SQL, "CREATE"))
		case tableKind:
			err = r.makeTable(d, wanted.Table(d.Name))
		case sequenceKind:
			err = r.run(d.SQL)
		case viewKind:
			views = append(views, d)
		default:
			err = r.makeProgram(d)
		}
		if err != nil {
			return fmt.Errorf("%s could not be made: %w", d.Title(), err)
		}
	}
	return errors.Join(r.makeViews(views), r.setCounters(wanted))
}

func (r *rebuilding) clear() error {
	// The tables that are locked go first, so that nobody gets to write to them.
	locked := slices.DeleteFunc(slices.Clone(r.locked), func(name string) bool { return !slices.Contains(r.tables, name) })
	statements := []string{settings, "SET lock_wait_timeout = 10", "ROLLBACK", "SET autocommit = 1"}
	if len(locked) > 0 {
		statements = append(statements, "DROP TABLE IF EXISTS "+strings.Join(locked, ", "))
	}
	statements = append(statements, "UNLOCK TABLES")
	for _, d := range slices.Concat(r.toMake(r.from), r.toMake(r.to)) {
		if d.Kind != databaseKind {
			statements = append(statements, "DROP "+strings.ToUpper(d.Kind)+" IF EXISTS "+d.Name)
		}
	}
	return r.run(statements...)
}

func (r *rebuilding) makeTable(d dbimage.Definition, table dbimage.Table) error {
	if err := r.run(withoutInheritedCollations(d.SQL), "SET autocommit = 0", "LOCK TABLES "+d.Name+" WRITE"); err != nil {
		return err
	}
	if err := r.load(table); err != nil {
		return errors.Join(err, r.run("ROLLBACK", "UNLOCK TABLES"))
	}
	return r.run("COMMIT", "UNLOCK TABLES", "SET autocommit = 1")
}

// load reads the rows back. Odd old values need a lenient mode, in which the server would bend a later row to fit without a word.
func (r *rebuilding) load(table dbimage.Table) (err error) {
	if err := r.insert(r.content, table); err != nil {
		return err
	}
	loaded := table
	if loaded.Chunks, _, err = r.copyRows(table, "", r.content); err == nil && !loaded.Equal(table) {
		return errUnfit
	}
	return err
}

var tableCollation = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^\) ENGINE=.*? COLLATE=(\w+)`) })

// withoutInheritedCollations lets columns take their table's again. MySQL shows such a column with its collation, and would then count that as its own.
func withoutInheritedCollations(statement string) string {
	found := tableCollation().FindStringSubmatch(statement)
	if found == nil {
		return statement
	}
	inherited := regexp.MustCompile("(?m)^(  `(?:[^`]|``)+` \\w+(?:\\((?:\\d+|'(?:[^']|'')*'|,)*\\))?) COLLATE " + found[1] + `\b`)
	return inherited.ReplaceAllString(statement, "$1")
}

func (r *rebuilding) makeProgram(d dbimage.Definition) error {
	ownSettings, statement, _ := strings.Cut(d.SQL, "\n")
	return errors.Join(r.run(ownSettings, statement), r.run(settings, "SET lock_wait_timeout = 10"))
}

// makeViews goes round until all are made, since one may read from another.
func (r *rebuilding) makeViews(views []dbimage.Definition) (err error) {
	for len(views) > 0 {
		var waiting []dbimage.Definition
		for _, view := range views {
			if fault := r.makeProgram(view); fault != nil {
				err = fmt.Errorf("%s could not be made: %w", view.Title(), fault)
				waiting = append(waiting, view)
			}
		}
		if len(waiting) == len(views) && hasCode(err, unknownColumn, unknownTable, invalidView) {
			return nil // they were broken when the image was taken, and the check after the undo names them
		}
		if len(waiting) == len(views) {
			return err
		}
		views = waiting
	}
	return nil
}

func (r *rebuilding) setCounters(wanted side) (err error) {
	for name, counter := range wanted.Counters {
		isRemade := slices.Contains(r.tables, name) && counter.Value > 1 || slices.Contains(r.others, "the "+name)
		hasMoved := !slices.Contains(r.tables, name) && r.from.Counters[name] != r.to.Counters[name]
		if isRemade || hasMoved {
			err = errors.Join(err, r.setCounter(name, counter))
		}
	}
	return err
}

func (r *rebuilding) checkForeignKeys() error {
	orphans, err := r.countOrphans(r.tables)
	if err == nil && orphans > 0 {
		return errOrphans
	}
	return err
}

// Create is for [dbimage.Engine].
func (e *Engine) Create(ctx context.Context, definitions []dbimage.Definition) error {
	beside := e.config.Clone()
	beside.DBName = ""
	return connect(ctx, beside, func(s session) error { return s.run(definitions[0].SQL) }) // that of the database comes first
}

// Drop is for [dbimage.Engine].
func (e *Engine) Drop(ctx context.Context) error {
	return explain(e.with(ctx, func(s session) error { return s.run("DROP DATABASE " + quoted(e.config.DBName)) }))
}
