package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// A session is a connection that is always in a transaction. So a pooler keeps it on one
// backend, and each of its settings ends with it. One goroutine uses it at a time.
type session struct {
	conn *pgx.Conn
	// pid is that of its backend. What a pooler announces at login is made up.
	pid uint32
}

// The ways to begin a transaction.
const (
	writing = "READ WRITE, ISOLATION LEVEL READ COMMITTED"
	reading = "READ ONLY, ISOLATION LEVEL READ COMMITTED"
	// frozen keeps seeing the database as it is at the start.
	frozen = "READ ONLY, ISOLATION LEVEL REPEATABLE READ"
)

// settings make the text of a row say the same in every session, and make a role that sees only some rows fail.
var settings = "SET LOCAL " + strings.Join([]string{
	"DateStyle = 'ISO, YMD'", "IntervalStyle = postgres", "TimeZone = UTC", "extra_float_digits = 3", "bytea_output = hex", "lc_monetary = 'C'",
	"client_encoding = UTF8", "standard_conforming_strings = on", "row_security = off", "jit = off", "client_min_messages = error",
	"statement_timeout = 0", "idle_in_transaction_session_timeout = '10min'", fmt.Sprint("lock_timeout = ", maxWait.Milliseconds()),
}, "; SET LOCAL ")

// restart ends the transaction with all its locks, and begins another. It is one message, so no pooler gets in between.
func (s *session) restart(ctx context.Context, mode string) error {
	statements := "BEGIN " + mode + "; " + settings + "; SELECT pg_backend_pid()"
	if s.conn.PgConn().TxStatus() != 'I' {
		statements = "ROLLBACK; " + statements
	}
	results, err := s.conn.PgConn().Exec(ctx, statements).ReadAll()
	if err != nil {
		return err
	}
	pid, err := strconv.ParseUint(string(results[len(results)-1].Rows[0][0]), 10, 32)
	s.pid = uint32(pid)
	return err
}

// run sends statements of our own, which take no parameters.
func (s *session) run(ctx context.Context, statements string) error {
	return s.conn.PgConn().Exec(ctx, statements).Close()
}

// attempt runs work, and leaves the transaction as it was if that fails.
func (s *session) attempt(ctx context.Context, work func() error) error {
	if err := s.run(ctx, "SAVEPOINT attempt"); err != nil {
		return err
	}
	err := work()
	if err == nil {
		return s.run(ctx, "RELEASE attempt")
	}
	_ = s.run(ctx, "ROLLBACK TO attempt; RELEASE attempt") // if the connection is lost, the next statement says so
	return err
}

func column[T any](ctx context.Context, s *session, query string, args ...any) ([]T, error) {
	rows, _ := s.conn.Query(ctx, query, args...) // the rows carry the error
	return pgx.CollectRows(rows, pgx.RowTo[T])
}

func value[T any](ctx context.Context, s *session, query string, args ...any) (found T, err error) {
	err = s.conn.QueryRow(ctx, query, args...).Scan(&found)
	return found, err
}

func structs[T any](ctx context.Context, s *session, query string, args ...any) ([]T, error) {
	rows, _ := s.conn.Query(ctx, query, args...) // the rows carry the error
	return pgx.CollectRows(rows, pgx.RowToStructByPos[T])
}

// The codes of the errors that are told apart: https://www.postgresql.org/docs/current/errcodes-appendix.html
const (
	lockNotAvailable      = "55P03"
	deadlockDetected      = "40P01"
	undefinedTable        = "42P01"
	undefinedColumn       = "42703"
	undefinedSchema       = "3F000"
	undefinedDatabase     = "3D000"
	insufficientPrivilege = "42501"
	queryCanceled         = "57014"
	foreignKeyViolation   = "23503"
	uniqueViolation       = "23505"
	checkViolation        = "23514"
	exclusionViolation    = "23P01"
)

// failureWith returns the server's error if it has one of these codes, and otherwise nil.
func failureWith(err error, codes ...string) *pgconn.PgError {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok && slices.Contains(codes, failure.Code) {
		return failure
	}
	return nil
}
