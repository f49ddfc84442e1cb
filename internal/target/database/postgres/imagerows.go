package postgres

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/chronoguard/chronoguard/internal/target/database"
	"github.com/chronoguard/chronoguard/internal/target/database/dbimage"
)

// ChangeRows is for [dbimage.Engine]. It hands the rows to the restore that undoes one statement.
func (e *Engine) ChangeRows(ctx context.Context, job dbimage.Job) error {
	rows, remove, err := e.store.ScratchRows()
	if err != nil {
		return err
	}
	defer remove()
	defer e.pool.closeIdle()
	var change database.Image
	err = e.alone(ctx, reading, func(s *session) error {
		for i, leaving := range job.From.Tables {
			shape, err := shapeOf(ctx, s, leaving.Name)
			if err != nil {
				return err
			}
			table := database.Table{Name: leaving.Name, Root: leaving.Name}
			if table.Old, err = sideOf(job.To.Table(leaving.Name), shape, rows, fmt.Sprint("old", i), job.Content); err != nil {
				return err
			}
			if table.New, err = sideOf(leaving, shape, rows, fmt.Sprint("new", i), job.Content); err != nil {
				return err
			}
			change.Tables = append(change.Tables, table)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return e.Restore(ctx, change, rows, database.Restore{IsTrial: job.IsTrial, Begin: func(string) error { return job.Begin() }})
}

func sideOf(table dbimage.Table, of shape, rows database.Rows, part string, content *dbimage.Content) (database.Side, error) {
	side := database.Side{Part: part, Count: table.Tally().Rows, Columns: of.Columns}
	return side, rows.Write(part, func(to io.Writer) error {
		return writeLines(to, content, table, func(line []byte) []byte {
			return dbimage.AppendRow(nil, [][]byte{recordOf(dbimage.Values(line)[:len(table.Columns)])})
		})
	})
}

// recordOf returns the text that PostgreSQL gives for a row: https://www.postgresql.org/docs/current/rowtypes.html#ROWTYPES-IO-SYNTAX
func recordOf(values [][]byte) []byte {
	for i, value := range values {
		if value != nil && (len(value) == 0 || bytes.ContainsAny(value, "\"\\(), \t\n\r\v\f")) {
			doubled := bytes.ReplaceAll(bytes.ReplaceAll(value, []byte(`\`), []byte(`\\`)), []byte(`"`), []byte(`""`))
			values[i] = fmt.Appendf(nil, `"%s"`, doubled)
		}
	}
	return fmt.Appendf(nil, "(%s)", bytes.Join(values, []byte{','}))
}
