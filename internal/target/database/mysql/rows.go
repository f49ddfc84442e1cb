package mysql

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/chronoguard/chronoguard/internal/target/database"
	"github.com/chronoguard/chronoguard/internal/target/database/dbimage"
)

// This file replaces single rows. Foreign keys are switched off for that, so that no cascade takes a later row along. They are checked afterwards.

// ChangeRows is for [dbimage.Engine].
func (e *Engine) ChangeRows(ctx context.Context, job dbimage.Job) error {
	const maxTried = 10_000
	var names []string
	var rows int64
	for _, table := range job.From.Tables {
		names = append(names, table.Name)
		rows += table.Tally().Rows + job.To.Table(table.Name).Tally().Rows
	}
	if job.IsTrial && rows > maxTried { // it would hold the application up
		return nil
	}
	return explain(e.with(ctx, func(s session) error {
		if err := s.run("SET TRANSACTION ISOLATION LEVEL READ COMMITTED", "START TRANSACTION"); err != nil {
			return err
		}
		if err := s.replaceRows(job, names); err != nil || job.IsTrial {
			return err
		}
		if err := job.Begin(); err != nil {
			return err
		}
		return session{context.WithoutCancel(ctx), s.conn}.run("COMMIT")
	}))
}

func (s session) replaceRows(job dbimage.Job, names []string) error {
	before, err := s.countOrphans(names)
	if err != nil {
		return err
	}
	for _, leaving := range job.From.Tables {
		if err := inBatches(job.Content, leaving, func(lines [][]byte) error { return s.remove(leaving, lines) }); err != nil {
			return err
		}
		if err := s.insert(job.Content, job.To.Table(leaving.Name)); err != nil {
			return err
		}
	}
	after, err := s.countOrphans(names)
	if err == nil && after > before && !job.IsForced {
		return errOrphans
	}
	return err
}

const errOrphans = database.Conflict("rows that were written since refer to its rows, or those that it needs have gone")

// remove deletes some rows, if each is still just as its line says.
func (s session) remove(table dbimage.Table, lines [][]byte) error {
	isWanted, keys := map[string]bool{}, make([]string, len(lines))
	for i, line := range lines {
		isWanted[string(line)] = true
		keys[i] = tuple(table, line, table.Key)
	}
	chosen := " WHERE (" + keyOf(table) + ") IN (" + strings.Join(keys, ", ") + ")"
	found, matching := 0, 0
	err := s.each(selectFrom(table)+chosen+" FOR UPDATE", func(values [][]byte) error {
		if found++; isWanted[string(dbimage.AppendRow(nil, values))] {
			matching++
		}
		return nil
	})
	if err != nil {
		return err
	}
	if found != len(lines) || matching != len(lines) {
		return database.Conflict("a row of " + table.Name + " has just been changed")
	}
	return s.run("DELETE FROM " + table.Name + chosen)
}

// countOrphans counts the rows that break a foreign key from or to any of some tables.
func (s session) countOrphans(tables []string) (count int64, err error) {
	rows, err := s.texts(`SELECT TABLE_NAME, CONSTRAINT_NAME, REFERENCED_TABLE_NAME, COLUMN_NAME, REFERENCED_COLUMN_NAME FROM information_schema.KEY_COLUMN_USAGE
		WHERE TABLE_SCHEMA = DATABASE() AND REFERENCED_TABLE_SCHEMA = DATABASE()`)
	if err != nil {
		return 0, err
	}
	type foreignKey struct{ child, name, parent string }
	isSet, matches := map[foreignKey][]string{}, map[foreignKey][]string{}
	for _, row := range rows {
		key := foreignKey{child: quoted(row[0]), name: row[1], parent: quoted(row[2])}
		if slices.Contains(tables, key.child) || slices.Contains(tables, key.parent) {
			isSet[key] = append(isSet[key], "child."+quoted(row[3])+" IS NOT NULL")
			matches[key] = append(matches[key], "parent."+quoted(row[4])+" = child."+quoted(row[3]))
		}
	}
	for key := range matches {
		row, err := s.row(fmt.Sprintf("SELECT count(*) FROM %s child WHERE %s AND NOT EXISTS (SELECT 1 FROM %s parent WHERE %s)",
			key.child, strings.Join(isSet[key], " AND "), key.parent, strings.Join(matches[key], " AND ")))
		if hasCode(err, unknownTable) { // a key may outlast its parent
			continue
		}
		if err != nil {
			return 0, err
		}
		orphans, _ := strconv.ParseInt(row[0], 10, 64) // the server has written it
		count += orphans
	}
	return count, nil
}

// MoveCounter is for [dbimage.Engine].
func (e *Engine) MoveCounter(ctx context.Context, name string, from, to dbimage.Counter) error {
	if strings.HasPrefix(name, sequenceKind) && !to.IsAheadOf(from) { // others may hold numbers that its position does not show
		return nil
	}
	return explain(e.with(ctx, func(s session) error { return s.setCounter(name, to) }))
}

// setCounter is safe for a table at any time, since the server never sets that below its highest row.
func (s session) setCounter(name string, to dbimage.Counter) error {
	if strings.HasPrefix(name, sequenceKind) {
		return s.run(fmt.Sprintf("ALTER %s RESTART WITH %d", name, to.Value))
	}
	return s.run(fmt.Sprintf("ALTER TABLE %s AUTO_INCREMENT = %d", name, to.Value))
}
