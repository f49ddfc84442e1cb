package postgres

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/chronoguard/chronoguard/internal/lang/sql"
	"github.com/chronoguard/chronoguard/internal/target/database"
)

// This file checks, before a card promises an undo, what that will need. catalog.go checks the rights on each table.

const serverQuery = `SELECT CASE
	WHEN current_setting('server_version_num')::int < 130000 THEN 'its PostgreSQL is older than 13'
	WHEN pg_is_in_recovery() THEN 'the database of --database is a standby, which takes no writes'
	WHEN NOT has_database_privilege(current_database(), 'TEMP') THEN 'this role may make no temporary table, which an undo needs; grant it TEMP on the database'
	WHEN NOT current_setting('track_counts')::bool THEN 'track_counts is off, and an undo checks its own work by those counts'
	ELSE '' END`

func (x *examination) checkServer() error {
	why, err := value[string](x.ctx, x.session, serverQuery)
	x.object(why)
	return err
}

func (x *examination) checkLimits() {
	if len(x.tables) > maxTables {
		x.object(fmt.Sprintf("it can write to %d tables, and at most %d are watched", len(x.tables), maxTables))
	}
	if len(x.tables)+len(x.relations) == 0 {
		x.object("it writes to no table that this database has")
	}
	for _, w := range x.tables {
		limit := uint64(maxScanned)
		if w.isWhole() {
			limit = maxCopied
		}
		if uint64(w.Size) > limit {
			x.object(fmt.Sprintf("%s is over the limit of %s for such a statement", w.Name, humanize.IBytes(limit)))
		}
	}
}

// checkCarried objects to whatever an undo would have to make again, and cannot make exactly.
func (x *examination) checkCarried() error {
	remakesTable := slices.ContainsFunc(x.tables, func(w *watched) bool { return w.action&sql.Reshapes != 0 })
	remakesRelation := remakesTable || slices.ContainsFunc(x.dropped, func(r relation) bool { return !r.isIndex() })
	if !remakesRelation && x.dropped == nil {
		return nil
	}
	for _, o := range x.objects {
		if o.Phase == unknownPhase && remakesRelation {
			x.object("the " + o.Name + " depends on " + o.Relation + ", and could not be made again")
		}
	}
	uncarried, err := about[remark](x.ctx, x.session, uncarriedQuery, x.relations)
	for _, one := range uncarried {
		if remakesRelation || slices.ContainsFunc(x.dropped, func(r relation) bool { return r.Name == one.Name }) {
			x.object(one.Name + " " + one.Text + ", so it could not be made again as it is")
		}
	}
	return err
}

// maxCompressed is the factor by which PostgreSQL can shrink a value.
const maxCompressed = 255

// widthQuery returns the SQL for a row's length as text. That of a text or of bytes is known without unpacking it.
const widthQuery = `SELECT coalesce(string_agg(format(CASE WHEN atttypid = 'bytea'::regtype THEN '2 * coalesce(octet_length(t.%I), 0)::bigint'
	WHEN atttypid IN ('text'::regtype, 'varchar'::regtype) THEN 'coalesce(octet_length(t.%I), 0)::bigint'
	ELSE '2 * coalesce(pg_column_size(t.%I), 0)::bigint' END, attname), ' + '), '0')
FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped`

// checkBytes measures the rows at stake, if the tables are large enough to have too many.
func (x *examination) checkBytes() error {
	var stored, atStake int64
	for _, w := range x.tables {
		stored += w.Size
	}
	if !x.call.MayRead || 2*stored*maxCompressed < database.MaxCaptured {
		return nil
	}
	c := newCounter(x.subject, x.session)
	for _, s := range c.selections(x.ctx) {
		if s.rows == "" {
			continue
		}
		width, err := value[string](x.ctx, x.session, widthQuery, s.table)
		if err != nil {
			return err
		}
		// If that takes too long, the size on the disk has had the last word.
		if sums, err := c.read(x.ctx, "SELECT coalesce(sum("+width+"), 0) FROM ("+s.rows+") t"); err == nil {
			bytes, _ := strconv.ParseInt(sums[0], 10, 64) // PostgreSQL has written it
			if atStake += bytes; !strings.HasPrefix(s.verb, "deleted") {
				atStake += bytes // the new rows are kept too
			}
		}
	}
	if atStake > database.MaxCaptured {
		x.object(fmt.Sprintf("its rows take about %s, and at most %s are kept", humanize.IBytes(uint64(atStake)), humanize.IBytes(database.MaxCaptured)))
	}
	return nil
}

// passingChecksQuery finds the checks on the tables in $1 whose verdict on a row can change with the time, or with other rows.
var passingChecksQuery = `SELECT conname::text, format('SELECT FROM ONLY %s WHERE NOT (%s)', ` + qualified("conrelid") + `, pg_get_expr(conbin, conrelid))
FROM pg_constraint k WHERE contype = 'c' AND convalidated AND conrelid = ANY($1) AND (
	pg_get_expr(conbin, conrelid) ~* '\m(now|current_\w+|localtime\w*|\w+_timestamp|age)\M'
	OR EXISTS (SELECT FROM pg_depend JOIN pg_proc p ON refclassid = p.tableoid AND refobjid = p.oid WHERE classid = k.tableoid AND objid = k.oid AND provolatile = 's'))`

// checkOldRows objects if a table has rows that it would not take back, as it may under CHECK (ends > now()).
func (x *examination) checkOldRows() error {
	var tables []uint32
	for _, w := range x.tables {
		if w.action != sql.Inserts {
			tables = append(tables, w.Members...)
		}
	}
	if !x.call.MayRead || tables == nil {
		return nil
	}
	checks, err := structs[remark](x.ctx, x.session, passingChecksQuery, tables)
	c := newCounter(x.subject, x.session)
	for _, check := range checks {
		if found, err := c.read(x.ctx, "SELECT EXISTS ("+check.Text+")"); err != nil || found[0] == "t" {
			x.object("some rows may no longer pass the check " + check.Name + ", and could not be put back")
		}
	}
	return err
}
