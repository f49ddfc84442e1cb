package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/lang/effect"
	"github.com/chronoguard/chronoguard/internal/lang/sql"
	"github.com/chronoguard/chronoguard/internal/target/database"
)

// This file counts what a call would change without running it. The rows of an
// UPDATE or a DELETE are found by a SELECT with the same condition, which takes no
// lock that a writer waits for, uses no sequence, fires no trigger and leaves no dead rows.

// countWithin bounds all counting for one card. What is left by then is estimated.
const countWithin = 3 * time.Second

type counter struct {
	*subject
	session *session
	until   time.Time
	impact  database.Impact
}

func newCounter(s *subject, in *session) *counter {
	return &counter{subject: s, session: in, until: time.Now().Add(countWithin)}
}

// A selection is some rows that the call will change.
type selection struct {
	table, verb string
	// rows is a query for them, or "" if there is none. Then only the planner can guess, from statement.
	rows, statement string
}

func (s *subject) Impact(ctx context.Context) database.Impact {
	if s.isAstray {
		return database.Impact{}
	}
	in, err := s.pool.begin(ctx, reading)
	if err != nil {
		return database.Impact{}
	}
	defer s.pool.release(in)
	c := newCounter(s, in)
	for _, one := range c.selections(ctx) {
		if one.rows == "" || !c.count(ctx, one.table, one.verb, one.rows) {
			c.estimate(ctx, one.table, one.verb, cmp.Or(one.rows, one.statement))
		}
	}
	if slices.ContainsFunc(s.script.Statements, func(one sql.Statement) bool { return one.Verb == "DROP" }) {
		for _, o := range s.objects {
			if !strings.Contains(o.Kind, " ") || o.Kind == "foreign key" || o.Kind == "materialized view" {
				c.impact.Objects = append(c.impact.Objects, o.Kind+" "+o.Name)
			}
		}
	}
	return c.impact
}

// read runs one statement that holds the agent's text. It can write nothing, and leaves no lock.
func (c *counter) read(ctx context.Context, query string) (values []string, err error) {
	limit := max(time.Until(c.until), 500*time.Millisecond).Milliseconds()
	if err := c.session.run(ctx, fmt.Sprintf("SET LOCAL statement_timeout = %d; SET LOCAL lock_timeout = 200", limit)); err != nil {
		return nil, err
	}
	values, err = c.query(ctx, c.session, query)
	return values, errors.Join(err, c.session.restart(ctx, reading))
}

// query goes by the extended protocol, which takes just one statement. It returns the first column.
func (s *subject) query(ctx context.Context, in *session, query string) (values []string, err error) {
	var parameters [][]byte
	var types []uint32
	for i, value := range s.call.Parameters {
		const unknown, text = 0, 25
		parameters, types = append(parameters, nil), append(types, text)
		if value != nil {
			parameters[i] = []byte(*value)
		}
		if regexp.MustCompile(fmt.Sprintf(`\$%d\b`, i+1)).MatchString(query) { // the type of one that is not used could not be inferred
			types[i] = unknown
		}
	}
	result := in.conn.PgConn().ExecParams(ctx, query, parameters, types, nil, nil).Read()
	for _, row := range result.Rows {
		values = append(values, string(row[0]))
	}
	return values, result.Err
}

// isOnlyRead reports whether a condition calls no function but those known to have no effect.
func isOnlyRead(selection string) bool {
	return sql.Classify("SELECT 1 "+selection).Level == effect.Reads
}

// count adds the rows that a query gives, and reports whether it could.
func (c *counter) count(ctx context.Context, table, verb, rows string) bool {
	if !c.call.MayRead || time.Now().After(c.until) {
		return false
	}
	counts, err := c.read(ctx, "SELECT count(*) FROM ("+rows+") counted")
	if err != nil {
		return false
	}
	stake := database.Stake{Table: table, Verb: verb, IsEstimate: len(c.script.Statements) > 1}
	stake.Rows, _ = strconv.ParseInt(counts[0], 10, 64)
	stake.Samples, _ = c.read(ctx, fmt.Sprintf("SELECT row_to_json(sampled.*) FROM (%s) sampled LIMIT %d", rows, database.MostSamples)) // the count is what matters
	c.impact.Tables = append(c.impact.Tables, stake)
	return true
}

// estimate asks the planner, which runs nothing.
func (c *counter) estimate(ctx context.Context, table, verb, statement string) {
	plans, err := c.read(ctx, "EXPLAIN (FORMAT JSON) "+statement)
	if err != nil {
		return
	}
	plan := gjson.Get(plans[0], "0.Plan")
	if plan.Get("Node Type").Str == "ModifyTable" {
		plan = plan.Get(`Plans.#(Parent Relationship!="InitPlan")`)
	}
	c.impact.Tables = append(c.impact.Tables, database.Stake{Table: table, Verb: verb, Rows: plan.Get("Plan Rows").Int(), IsEstimate: true})
}

func (c *counter) selections(ctx context.Context) (all []selection) {
	for _, s := range c.script.Statements {
		if len(s.Writes) > 0 && s.Writes[0].Action < sql.Truncates {
			all = append(all, c.selectionsOf(ctx, s)...)
		}
	}
	verb := "deleted"
	if slices.ContainsFunc(c.script.Statements, func(s sql.Statement) bool { return s.Verb == "ALTER" || s.Verb == "CREATE" }) {
		verb = "at stake"
	}
	for _, w := range c.tables {
		if w.isWhole() {
			all = append(all, selection{table: w.Name, verb: verb, rows: "SELECT * FROM " + w.Name})
		}
	}
	return all
}

func (c *counter) selectionsOf(ctx context.Context, s sql.Statement) []selection {
	write := s.Writes[0]
	own := selection{table: write.Table, verb: cmp.Or(map[sql.Action]string{sql.Inserts: "inserted", sql.Deletes: "deleted"}[write.Action], "changed"), statement: s.Text}
	if s.Selection == "" || !isOnlyRead(s.Selection) {
		return []selection{own}
	}
	own.rows = "SELECT " + s.Alias + ".* " + s.Selection
	if write.Action != sql.Deletes {
		return []selection{own}
	}
	return append([]selection{own}, c.cascade(ctx, own, nil)...)
}

// cascade returns the rows that go, or lose their reference, with some rows of a table. above are the tables that led here.
func (c *counter) cascade(ctx context.Context, parents selection, above []string) (all []selection) {
	const deepest = 6
	table, _ := column[uint32](ctx, c.session, `SELECT oid FROM pg_class WHERE oid = to_regclass($1)`, parents.table) // Examine has read these once
	references, _ := structs[reference](ctx, c.session, referenceQuery, table)
	for _, r := range references {
		passed := r.passedOn(sql.Deletes, false)
		if passed == 0 || len(above) >= deepest || slices.Contains(above, r.Child) {
			continue
		}
		children := selection{table: r.Child, verb: "changed by a foreign key"}
		children.rows = fmt.Sprintf("SELECT * FROM %s WHERE (%s) IN (SELECT %s FROM (%s) parents)", r.Child, r.ChildColumns, r.ParentColumns, parents.rows)
		if passed != sql.Deletes {
			all = append(all, children)
			continue
		}
		children.verb = "deleted by a cascade"
		all = append(append(all, children), c.cascade(ctx, children, append(slices.Clone(above), r.Child))...)
	}
	return all
}
