package postgres

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/chronoguard/chronoguard/internal/target/database/dbimage"
)

// This file and the others whose names start with "image" are the engine for package dbimage.
// They read whole tables, where the rest of this package watches one call.

// alone runs work in a transaction, and leaves no connection open, since that would keep a command from dropping the database.
func (e *Engine) alone(ctx context.Context, mode string, work func(*session) error) error {
	s, err := e.pool.begin(ctx, mode)
	if err != nil {
		return err
	}
	defer e.pool.closeIdle()
	defer e.pool.release(s)
	return work(s)
}

// glanceQuery takes a session whose state is hidden from this role to be at work.
const glanceQuery = `
SELECT txid_current_snapshot()::text, pg_postmaster_start_time() || ' ' || (SELECT oid FROM pg_database WHERE datname = current_database()),
	CONNECTIONS, coalesce(array_agg(pid::text), '{}'), coalesce(array_agg(coalesce(nullif(application_name, ''), 'of ' || pg_get_userbyid(usesysid))), '{}'),
	coalesce(array_agg(CASE WHEN state LIKE 'idle%' THEN extract(epoch FROM clock_timestamp() - state_change)::float8 ELSE 0 END), '{}')
FROM pg_stat_get_activity(NULL)
WHERE datid = (SELECT oid FROM pg_database WHERE datname = current_database()) AND usesysid IS NOT NULL AND pid <> pg_backend_pid()
	AND coalesce(backend_type, 'client backend') = 'client backend' AND application_name <> '` + ownName + `'`

// connectionsOf returns the SQL for how many have been made. Before version 15, that is unknown or lags behind.
func connectionsOf(s *session) string {
	var major int
	if _, err := fmt.Sscanf(s.conn.PgConn().ParameterStatus("server_version"), "%d", &major); err != nil || major < 15 {
		return "0::bigint"
	}
	return "(SELECT pg_stat_get_db_sessions(oid) FROM pg_database WHERE datname = current_database())"
}

// sequencesQuery is needed since a sequence can move without a transaction.
const sequencesQuery = `SELECT md5(concat(array_agg(pg_sequence_last_value(seqrelid) ORDER BY seqrelid))) FROM pg_sequence
WHERE has_sequence_privilege(seqrelid, 'SELECT') AND (SELECT relpersistence <> 't' FROM pg_class WHERE oid = seqrelid)`

// Glance is for [dbimage.Engine]. The snapshot moves with each transaction in the cluster that writes, and with nothing else.
func (e *Engine) Glance(ctx context.Context, last *dbimage.Image) (signs dbimage.Signs, err error) {
	err = e.alone(ctx, reading, func(s *session) error {
		var ids, names []string
		var idleSeconds []float64
		query := strings.Replace(glanceQuery, "CONNECTIONS", connectionsOf(s), 1)
		if err := s.conn.QueryRow(ctx, query, pgx.QueryExecModeExec).Scan(&signs.Activity, &signs.Instance, &signs.Connections, &ids, &names, &idleSeconds); err != nil {
			return err
		}
		signs.Activity += " " + signs.Instance
		signs.PerGlance = 1
		for i, id := range ids {
			active := time.Now().Add(-time.Duration(idleSeconds[i] * float64(time.Second)))
			signs.Sessions = append(signs.Sessions, dbimage.Session{ID: id, Name: names[i], Active: active, IsServer: names[i] == ServerName})
		}
		if last == nil || last.Obstacle != "" && last.Definitions == "" && hasDumper(ctx, s) { // which has been installed since
			return nil
		}
		if positions, err := value[string](ctx, s, sequencesQuery, pgx.QueryExecModeExec); err == nil { // one may just have been dropped
			signs.Mark = signs.Activity + " " + positions
		}
		return nil
	})
	if errors.As(err, new(missingError)) {
		return dbimage.Signs{IsMissing: true, Mark: "missing", Activity: "missing"}, nil
	}
	return signs, err
}

// readCounters returns the present positions of some sequences.
func readCounters(ctx context.Context, s *session, known map[string]dbimage.Counter) (map[string]dbimage.Counter, error) {
	const perQuery = 200 // a longer union takes long to plan
	counters := maps.Clone(known)
	for names := range slices.Chunk(slices.Sorted(maps.Keys(known)), perQuery) {
		var selects []string
		for i, name := range names {
			selects = append(selects, fmt.Sprintf("SELECT %d, last_value, is_called FROM %s", i, name))
		}
		positions, err := structs[struct {
			Place  int
			Value  int64
			IsUsed bool
		}](ctx, s, strings.Join(selects, " UNION ALL "))
		if err != nil {
			return nil, err
		}
		for _, p := range positions {
			counter := known[names[p.Place]]
			counter.Value, counter.IsUsed = p.Value, p.IsUsed
			counters[names[p.Place]] = counter
		}
	}
	return counters, nil
}

// MoveCounter is for [dbimage.Engine].
func (e *Engine) MoveCounter(ctx context.Context, name string, from, to dbimage.Counter) error {
	return e.alone(ctx, writing, func(s *session) error {
		increment, err := value[int64](ctx, s, `SELECT seqincrement FROM pg_sequence WHERE seqrelid = $1::regclass`, name)
		if err != nil {
			return err
		}
		// This changes nothing. But it is the only way to keep others from drawing a number meanwhile.
		lock := func() error { return s.run(ctx, fmt.Sprintf("ALTER SEQUENCE %s INCREMENT BY %d", name, increment)) }
		if err := s.attempt(ctx, lock); err != nil && !to.IsAheadOf(from) {
			return err
		}
		now, err := readCounters(ctx, s, map[string]dbimage.Counter{name: from})
		if err != nil || now[name] != from && !to.IsAheadOf(now[name]) {
			return err
		}
		return s.run(ctx, setCounter(name, to)+"COMMIT")
	})
}

func setCounter(name string, to dbimage.Counter) string {
	return fmt.Sprintf("SELECT pg_catalog.setval(%s, %d, %t);", literal(name), to.Value, to.IsUsed)
}

// literal relies on standard_conforming_strings, which each of our sessions has.
func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
