package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/chronoguard/chronoguard/internal/lang/sql"
	"github.com/chronoguard/chronoguard/internal/target/database"
)

// A watched table is one that the call can write to.
type watched struct {
	relation
	action sql.Action
	// isOnlyNamed is set if nothing but the call's own statements writes to it, and isOnlyCascade if nothing but foreign keys does.
	isOnlyNamed, isOnlyCascade bool
	// hasSubtransactions is set if its rows may get ids that the server's transaction is never seen to have.
	hasSubtransactions bool
	// statement is the first that names it, if any does.
	statement sql.Statement
}

// A cause is how a write comes about.
type cause int

const (
	byStatement cause = iota
	byForeignKey
	byCode
)

// isWhole reports whether the call may take all the table's rows out of every snapshot, so that they have to be copied first.
func (w *watched) isWhole() bool { return w.action&(sql.Truncates|sql.Reshapes) != 0 }

// A subject is a call with all that the catalog says of it.
type subject struct {
	*Engine
	call   database.SQL
	script sql.Script
	tables []*watched
	// relations are those whose definitions the call may change, and created those of them that are not there yet.
	relations, created []string
	objects            []database.Object
	facts              map[string]string
	// widened are the tables that only get new columns.
	widened  []relation
	obstacle string
	// runsCode is set if triggers or functions take part, and callsCode if the statements themselves call such a function.
	runsCode, callsCode bool
	// isAstray is set if its names may stand for other tables in the server's session than in ours.
	isAstray bool
}

// A setting is what the statement or function that is being followed runs under.
type setting struct {
	// path is a function's own search path, or "".
	path               string
	isInSubtransaction bool
}

type visit struct {
	relation string
	setting
}

// An examination follows a call's writes through views, foreign keys, triggers and functions.
type examination struct {
	*subject
	ctx     context.Context
	session *session
	setting
	actions map[visit]sql.Action
	runs    map[run]bool
	// statement is the one whose writes are being followed.
	statement sql.Statement
	// dropped are the views and indexes that the call drops or replaces.
	dropped []relation
}

func newExamination(ctx context.Context, s *subject, in *session) *examination {
	return &examination{
		subject: s, ctx: ctx, session: in, actions: map[visit]sql.Action{}, runs: map[run]bool{},
		setting: setting{isInSubtransaction: s.script.HasSubtransactions},
	}
}

// Examine is for [database.Engine].
func (e *Engine) Examine(ctx context.Context, call database.SQL) (database.Subject, error) {
	s := &subject{Engine: e, call: call, script: sql.ForPostgres(call.Text)}
	s.obstacle = s.script.Unsupported
	in, err := e.pool.begin(ctx, reading)
	if err != nil {
		return nil, err
	}
	err = newExamination(ctx, s, in).examine()
	e.pool.release(in)
	if err != nil || s.obstacle != "" {
		return s, err
	}
	sessions, err := e.pool.beginAll(ctx, s.sessionsNeeded())
	if err != nil {
		s.object(err.Error())
	}
	e.pool.release(sessions...)
	return s, nil
}

// sessionsNeeded has one more for each table that only a closer can show to be the server's alone.
func (s *subject) sessionsNeeded() int {
	needed := usualSessions
	for _, w := range s.tables {
		if w.hasSubtransactions && len(s.tables) > 2 {
			needed++
		}
	}
	return needed
}

func (x *examination) examine() (err error) {
	for _, step := range []func() error{x.checkServer, x.followStatements, x.readDefinitions} {
		if err := step(); err != nil {
			return err
		}
	}
	x.checkLimits()
	for _, check := range []func() error{x.checkCarried, x.checkCheckers, x.checkOldRows, x.checkBytes} {
		if x.obstacle == "" && err == nil {
			err = check()
		}
	}
	return err
}

func (x *examination) readDefinitions() (err error) {
	if x.objects, err = listObjects(x.ctx, x.session, x.relations); err != nil {
		return err
	}
	for _, o := range x.objects {
		x.addRelation(o.Relation, o.Kind == "table" || strings.HasSuffix(o.Kind, "view"))
	}
	x.facts, err = listFacts(x.ctx, x.session, x.relations)
	return err
}

func (s *subject) object(why string) { s.obstacle = cmp.Or(s.obstacle, why) }

func (s *subject) addRelation(name string, counts bool) {
	if counts && !slices.Contains(s.relations, name) {
		s.relations = append(s.relations, name)
	}
}

func (x *examination) followStatements() error {
	onlyWidens, err := x.onlyWidens()
	if err != nil {
		return err
	}
	for _, x.statement = range x.script.Statements {
		for _, write := range x.statement.Writes {
			if onlyWidens && x.statement.OnlyAddsColumns {
				write.Action = sql.Defines
			}
			if err := x.writeByName(write, byStatement); err != nil {
				return err
			}
		}
	}
	return x.followCalls(x.script)
}

// onlyWidens reports whether the call adds columns with one value in all rows, and does nothing else to a table that is there.
func (x *examination) onlyWidens() (bool, error) {
	addsColumns := func(s sql.Statement) bool { return s.OnlyAddsColumns }
	doesMore := func(s sql.Statement) bool { return !s.OnlyAddsColumns && s.Writes != nil && s.Verb != "CREATE" }
	if !slices.ContainsFunc(x.script.Statements, addsColumns) || slices.ContainsFunc(x.script.Statements, doesMore) {
		return false, nil
	}
	const query = `SELECT NOT EXISTS (SELECT FROM pg_proc WHERE proname = ANY($1) AND provolatile = 'v') AND NOT EXISTS (SELECT FROM pg_type WHERE typname = ANY($2) AND typdefaultbin IS NOT NULL)`
	return value[bool](x.ctx, x.session, query, x.script.Calls, x.script.Names)
}

func (x *examination) follow(script sql.Script, by cause) error {
	for _, write := range script.Writes() {
		if err := x.writeByName(write, by); err != nil {
			return err
		}
	}
	return x.followCalls(script)
}

// writeByName is for a name as someone has spelled it.
func (x *examination) writeByName(write sql.Write, by cause) error {
	if x.call.HasOwnPath && x.path == "" {
		parts, err := value[int](x.ctx, x.session, `SELECT cardinality(parse_ident($1))`, write.Table)
		if err != nil {
			return err
		}
		if parts == 1 {
			x.isAstray = true
			x.object("an earlier call has changed the server's search path, so it is not known which table " + write.Table + " is; name its schema")
			return nil
		}
	}
	return x.write(write.Table, write.Action, by)
}

const newNameQuery = `SELECT format('%I.%I', coalesce(parts[cardinality(parts) - 1], current_schema()), parts[cardinality(parts)]) FROM parse_ident($1) parts`

func (x *examination) write(name string, action sql.Action, by cause) error {
	found, err := structs[relation](x.ctx, x.session, relationQuery, name)
	if err != nil {
		return err
	}
	if len(found) == 0 {
		return x.writeToNew(name, action)
	}
	r := found[0]
	if action == sql.Defines {
		x.define(r)
		return nil
	}
	isTable := r.Root == r.Name && (r.Kind == "r" || r.Kind == "p")
	if isTable {
		x.watch(r, action, by)
	}
	if x.actions[visit{r.Name, x.setting}]&action == action {
		return nil
	}
	x.actions[visit{r.Name, x.setting}] |= action
	if r.Obstacle != "" {
		x.object(r.Name + " " + r.Obstacle)
	}
	x.addRelation(r.Name, action&(sql.Reshapes|sql.Truncates) != 0)
	if action&sql.Reshapes != 0 && !r.IsOwned {
		x.object(r.Name + " belongs to another role")
	}
	if r.Root != r.Name {
		r.Bases = []string{r.Root}
	}
	for _, base := range r.Bases {
		if err := x.write(base, action, by); err != nil {
			return err
		}
	}
	if action&sql.Reshapes != 0 {
		return nil
	}
	if isTable {
		err = x.followReferences(r, action)
	}
	if action&(sql.Inserts|sql.Updates) != 0 {
		err = cmp.Or(err, x.followFillers(r))
	}
	return cmp.Or(err, x.calls(r.Triggers))
}

// define is for DDL that leaves the rows of every table as they are.
func (x *examination) define(r relation) {
	if !r.IsOwned {
		x.object(r.Name + " belongs to another role")
	}
	switch {
	case x.statement.OnlyAddsColumns:
		if r.Obstacle != "" { // an undo has to see that nobody has used the column
			x.object(r.Name + " " + r.Obstacle)
		}
		if !slices.ContainsFunc(x.widened, func(other relation) bool { return other.Name == r.Name }) {
			x.widened = append(x.widened, r)
		}
	case x.statement.Verb == "DROP" || r.Kind == "v":
		x.dropped = append(x.dropped, r)
	}
	if r.isIndex() {
		x.addRelation(r.Bases[0], true)
	} else {
		x.addRelation(r.Name, true)
	}
}

// writeToNew is for a name that is not there: the call makes it, or fails, or finds it in a schema of its own.
func (x *examination) writeToNew(name string, action sql.Action) error {
	names, err := column[string](x.ctx, x.session, newNameQuery, name)
	switch {
	case err != nil:
		return err
	case action&(sql.Reshapes|sql.Defines) != 0:
		x.addRelation(names[0], true)
		x.created = append(x.created, names[0])
	case !slices.Contains(x.created, names[0]):
		x.object("this database has no table " + name)
	}
	return nil
}

func (x *examination) watch(r relation, action sql.Action, by cause) {
	at := slices.IndexFunc(x.tables, func(w *watched) bool { return w.Name == r.Name })
	if at < 0 {
		for _, other := range x.tables {
			if slices.Contains(other.Leaves, r.Name) || slices.Contains(r.Leaves, other.Name) {
				x.object(r.Name + " and " + other.Name + " share rows by inheritance")
			}
		}
		at = len(x.tables)
		x.tables = append(x.tables, &watched{relation: r, isOnlyNamed: true, isOnlyCascade: true})
	}
	w := x.tables[at]
	w.action |= action
	w.hasSubtransactions = w.hasSubtransactions || x.isInSubtransaction
	w.isOnlyNamed, w.isOnlyCascade = w.isOnlyNamed && by == byStatement, w.isOnlyCascade && by == byForeignKey
	if by == byStatement && w.statement.Verb == "" {
		w.statement = x.statement
	}
}

// passedOn returns what a foreign key does to its table when the referenced one is written to.
func (r reference) passedOn(action sql.Action, cascades bool) (passed sql.Action) {
	acts := func(rule string) bool { return rule == "c" || rule == "n" || rule == "d" } // cascade, set null or set default
	if action&sql.Deletes != 0 && r.OnDelete == "c" {
		passed |= sql.Deletes
	}
	if action&sql.Deletes != 0 && acts(r.OnDelete) && r.OnDelete != "c" || action&sql.Updates != 0 && acts(r.OnUpdate) {
		passed |= sql.Updates
	}
	if action&sql.Truncates != 0 && cascades {
		passed |= sql.Truncates
	}
	return passed
}

func (s *subject) cascades() bool { return strings.Contains(strings.ToUpper(s.call.Text), "CASCADE") }

func (x *examination) followReferences(table relation, action sql.Action) error {
	references, err := structs[reference](x.ctx, x.session, referenceQuery, table.Members)
	for _, r := range references {
		if passed := r.passedOn(action, x.cascades()); passed != 0 {
			err = cmp.Or(err, x.write(r.Child, passed, byForeignKey))
		}
	}
	return err
}

func (s *subject) Obstacle() string { return s.obstacle }

func (s *subject) Limits() string {
	return fmt.Sprintf("other writers to its tables wait for up to %s while it runs; at most %s of rows are kept; sequences are not set back",
		maxStall, humanize.IBytes(database.MaxCaptured))
}
