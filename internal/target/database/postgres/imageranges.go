package postgres

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"

	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/target/database/dbimage"
)

// This file cuts a table into ranges of pages, and copies a range only if the places or
// the transaction ids of its rows have changed. No row changes without one of those.

const rangePages = 256

// rangeOfRow is the SQL for the number of a row's range.
func (t imagedTable) rangeOfRow() string {
	starts := []string{}
	for page := int64(rangePages); page < t.Pages; page += rangePages {
		starts = append(starts, fmt.Sprintf(`"(%d,0)"`, page))
	}
	return "width_bucket(ctid, '{" + strings.Join(starts, ",") + "}'::tid[])"
}

// A pageRange has a digest of the versions of its rows.
type pageRange struct {
	Number   int64
	Versions string
}

// rangesQuery gives a pageRange for each that has rows, among those from one number up to another. Without range scans it gives all.
func (t imagedTable) rangesQuery(from, to int64) string {
	// age is the quickest way from a transaction id to a number. Taking another age away makes that the same at all times.
	versions := `count(*) || ' ' || sum(hashtidextended(ctid, (age(xmin) - (SELECT age('3'::xid)::bigint)) & 4294967295)) AS versions FROM ONLY ` + t.Name
	if !t.HasRangeScans || t.Pages <= rangePages {
		return `SELECT ` + t.rangeOfRow() + `, ` + versions + ` GROUP BY 1 ORDER BY 1`
	}
	return fmt.Sprintf(`SELECT ranges.number, versions FROM generate_series(%[4]d, %[1]d) ranges (number), LATERAL (SELECT %[2]s
		WHERE ctid >= format('(%%s,0)', ranges.number * %[3]d)::tid AND ctid < format('(%%s,0)', (ranges.number + 1) * %[3]d)::tid) found
		WHERE versions IS NOT NULL ORDER BY 1`, to-1, versions, rangePages, from)
}

// A scanner reads the tables of one snapshot.
type scanner struct {
	*session
	// pool, unless it is nil, gives a second session for half of a large table.
	pool *pool
}

// ranges returns those of a table that have rows.
func (s scanner) ranges(ctx context.Context, t imagedTable) ([]pageRange, error) {
	const worthSharing = 32
	count := (t.Pages-1)/rangePages + 1
	scan := func(in *session, from, to int64) ([]pageRange, error) {
		return structs[pageRange](ctx, in, t.rangesQuery(from, to), pgx.QueryExecModeExec)
	}
	if s.pool == nil || !t.HasRangeScans || count < worthSharing {
		return scan(s.session, 0, count)
	}
	snapshot, err := value[string](ctx, s.session, `SELECT pg_export_snapshot()`)
	if err != nil {
		return nil, err
	}
	var second []pageRange
	var secondErr error
	var helper sync.WaitGroup
	helper.Go(func() {
		secondErr = s.pool.inSnapshot(ctx, snapshot, func(other *session) (err error) {
			second, err = scan(other, count/2, count)
			return err
		})
	})
	first, err := scan(s.session, 0, count/2)
	helper.Wait()
	if err == nil && secondErr != nil { // as when the role may have no more connections
		second, err = scan(s.session, count/2, count)
	}
	return append(first, second...), err
}

// inSnapshot runs work in a session that sees what another does.
func (p *pool) inSnapshot(ctx context.Context, snapshot string, work func(*session) error) error {
	s, err := p.begin(ctx, reading)
	if err != nil {
		return err
	}
	defer p.release(s)
	if err := s.run(ctx, "ROLLBACK; BEGIN "+frozen+"; SET TRANSACTION SNAPSHOT "+literal(snapshot)+"; "+settings+"; "+imageSettings+"; "+withoutWholeScans); err != nil {
		return err
	}
	return work(s)
}

// withoutWholeScans is needed since, with stale statistics, the query for each range would scan its whole table.
const withoutWholeScans = "SET LOCAL enable_seqscan = off"

// copyRanges returns the table's chunks. known has those of the last image, by their signs.
func (t imagedTable) copyRanges(ctx context.Context, s scanner, known map[string][]dbimage.Chunk, content *dbimage.Content) (chunks []dbimage.Chunk, err error) {
	if t.Pages == 0 {
		return nil, nil
	}
	ranges, err := s.ranges(ctx, t)
	if err != nil {
		return nil, err
	}
	signs, fresh := map[int64]string{}, []int64{}
	for _, r := range ranges {
		signs[r.Number] = ident.Digest(t.Layout, r.Versions)[:20]
		if known[signs[r.Number]] == nil {
			fresh = append(fresh, r.Number)
		}
	}
	copied, err := t.copyOut(ctx, s.session, fresh, signs, content)
	for _, r := range ranges {
		chunks = slices.Concat(chunks, known[signs[r.Number]], copied[signs[r.Number]])
	}
	return chunks, err
}

// copyOut stores the rows of some ranges, and returns their chunks by their signs.
func (t imagedTable) copyOut(ctx context.Context, s *session, numbers []int64, signs map[int64]string, content *dbimage.Content) (map[string][]dbimage.Chunk, error) {
	rows := rangeWriter{content.NewWriter(), signs}
	for _, query := range t.selectRanges(numbers) {
		if _, err := s.conn.PgConn().CopyTo(ctx, rows, "COPY ("+query+") TO STDOUT"); err != nil {
			return nil, err
		}
	}
	chunks, err := rows.Chunks()
	return dbimage.Table{Chunks: chunks}.Signed(), err
}

// selectRanges returns the queries for the rows of some ranges, each row after its range's number.
func (t imagedTable) selectRanges(numbers []int64) (queries []string) {
	if !t.HasRangeScans && len(numbers) > 0 { // each query would read the whole table
		list := strings.ReplaceAll(strings.Trim(fmt.Sprint(numbers), "[]"), " ", ",")
		return []string{fmt.Sprintf(`SELECT %s, * FROM ONLY %s WHERE %[1]s = ANY('{%[3]s}'::int[])`, t.rangeOfRow(), t.Name, list)}
	}
	for _, number := range numbers {
		queries = append(queries, fmt.Sprintf(`SELECT %d, * FROM ONLY %s WHERE ctid >= '(%d,0)' AND ctid < '(%d,0)'`, number, t.Name, number*rangePages, (number+1)*rangePages))
	}
	return queries
}

// A rangeWriter takes rows that start with the number of their range.
type rangeWriter struct {
	*dbimage.Writer
	signs map[int64]string
}

// Write gets one whole row, since the server sends each in a message of its own:
// https://www.postgresql.org/docs/current/protocol-flow.html#PROTOCOL-COPY
func (w rangeWriter) Write(row []byte) (int, error) {
	field, line, _ := bytes.Cut(bytes.TrimSuffix(row, []byte{'\n'}), []byte{'\t'})
	number, err := strconv.ParseInt(string(field), 10, 64)
	if err != nil {
		return 0, err
	}
	return len(row), w.Add(line, w.signs[number])
}
