package postgres

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"iter"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// A version is a row at one place of a table, with the transaction that ended or made it.
type version struct {
	place       pgtype.TID
	transaction uint32
}

func byPlace(a, b version) int {
	return cmp.Or(cmp.Compare(a.place.BlockNumber, b.place.BlockNumber), cmp.Compare(a.place.OffsetNumber, b.place.OffsetNumber))
}

// batchSize is how many places one statement lists. For more than that, a scan is faster than a list.
const batchSize = 20_000

// eachVersion runs a query for a place and a transaction.
func eachVersion(ctx context.Context, s *session, query string, visit func(version)) error {
	result := s.conn.PgConn().ExecParams(ctx, query, nil, nil, nil, []int16{pgx.BinaryFormatCode})
	for result.NextRow() {
		place, id := result.Values()[0], result.Values()[1]
		visit(version{
			place:       pgtype.TID{BlockNumber: binary.BigEndian.Uint32(place), OffsetNumber: binary.BigEndian.Uint16(place[4:]), Valid: true},
			transaction: binary.BigEndian.Uint32(id),
		})
	}
	_, err := result.Close()
	return err
}

// versions returns the results of such a query in the order of their places.
func versions(ctx context.Context, s *session, query string) (found []version, err error) {
	err = eachVersion(ctx, s, query, func(v version) { found = append(found, v) })
	slices.SortFunc(found, byPlace)
	return found, err
}

// versionsOnlyIn returns the versions that one snapshot sees and the other does not.
// A place is not used again while the older snapshot is open.
func versionsOnlyIn(ctx context.Context, table string, candidates []version, other *session) ([]version, error) {
	if len(candidates) == 0 {
		return nil, nil
	}
	condition := inRangeOf(candidates)
	if len(candidates) <= batchSize {
		condition = atPlaces(candidates)
	}
	err := eachVersion(ctx, other, "SELECT ctid, xmin FROM ONLY "+table+" t WHERE "+condition, func(seen version) {
		if i, isCandidate := slices.BinarySearchFunc(candidates, seen, byPlace); isCandidate {
			candidates[i].place.Valid = false
		}
	})
	return slices.DeleteFunc(candidates, func(v version) bool { return !v.place.Valid }), err
}

// conditionsFor returns conditions that together select exactly the given versions.
func conditionsFor(ctx context.Context, s *session, table, stamp string, versions []version) (iter.Seq[string], error) {
	first := versions[0].transaction
	isOfAnother := func(v version) bool { return v.transaction != first }
	if len(versions) > batchSize && !slices.ContainsFunc(versions, isOfAnother) {
		// The transaction may also have locked rows that it did not change, which the count gives away.
		condition := fmt.Sprintf("%s AND t.%s = '%d'::xid", inRangeOf(versions), stamp, first)
		count, err := column[int](ctx, s, "SELECT count(*) FROM ONLY "+table+" t WHERE "+condition)
		if err != nil {
			return nil, err
		}
		if count[0] == len(versions) {
			return slices.Values([]string{condition}), nil
		}
	}
	return func(yield func(string) bool) {
		for batch := range slices.Chunk(versions, batchSize) {
			if !yield(atPlaces(batch)) {
				return
			}
		}
	}, nil
}

func inRangeOf(versions []version) string {
	first, last := slices.MinFunc(versions, byPlace).place, slices.MaxFunc(versions, byPlace).place
	return fmt.Sprintf("t.ctid BETWEEN '(%d,%d)' AND '(%d,%d)'", first.BlockNumber, first.OffsetNumber, last.BlockNumber, last.OffsetNumber)
}

func atPlaces(versions []version) string {
	list := []byte("t.ctid = ANY('{")
	for i, v := range versions {
		if i > 0 {
			list = append(list, ',')
		}
		list = append(list, `"(`...)
		list = strconv.AppendUint(list, uint64(v.place.BlockNumber), 10)
		list = append(list, ',')
		list = strconv.AppendUint(list, uint64(v.place.OffsetNumber), 10)
		list = append(list, `)"`...)
	}
	return string(list) + "}'::tid[])"
}
