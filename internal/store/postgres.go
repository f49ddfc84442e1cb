package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"hash/fnv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/chronoguard/chronoguard/internal/sys/background"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
)

// postgres keeps leases as advisory locks, and signals with NOTIFY. Both belong
// to one long-lived connection, which a single goroutine owns and renews.
type postgres struct {
	db     *sql.DB
	config *pgx.ConnConfig
	badge  string               // the name of a lock that marks the long-lived connection as ours
	jobs   chan func(*pgx.Conn) // given nil while the database is down
	wake   atomic.Pointer[func(Topic)]
	start  func()
	ctx    context.Context
	stop   context.CancelFunc

	leases map[string]chan struct{} // the goroutine's; closing one tells its holder that it is lost
}

// sessionSettings keep a laptop that sleeps from keeping its locks. They are
// statements, since a pooler refuses them as parameters of the connection.
const sessionSettings = `SET idle_in_transaction_session_timeout = '10s'; SET tcp_keepalives_idle = 20; SET tcp_keepalives_interval = 3`

// holdersOfLock selects from the backends that have the advisory lock $1.
const holdersOfLock = `FROM pg_locks WHERE locktype = 'advisory' AND granted AND objsubid = 1
	AND (classid::bigint << 32 | objid::bigint) = $1 AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`

var errDown = errors.New("the database is out of reach")

func openPostgres(url string) (*Store, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil { // its text would repeat the password
		return nil, errors.New("--store is not a PostgreSQL address; write it as postgres://user:password@host/database")
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 3*time.Second)
	config.RuntimeParams["application_name"] = "chronoguard"
	config.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		ctx, cancel := context.WithTimeout(ctx, config.ConnectTimeout)
		defer cancel()
		return conn.Exec(ctx, sessionSettings).Close()
	}
	// A connection that a restart has cut is found before a statement is lost on it.
	db := stdlib.OpenDB(*config, stdlib.OptionShouldPing(func(context.Context, stdlib.ShouldPingParams) bool { return true }))
	db.SetMaxOpenConns(2)
	db.SetMaxIdleConns(1)
	db.SetConnMaxIdleTime(5 * time.Second)
	e := &postgres{db: db, config: config, badge: ident.New(), jobs: make(chan func(*pgx.Conn)), leases: map[string]chan struct{}{}}
	e.ctx, e.stop = context.WithCancel(context.Background())
	e.start = sync.OnceFunc(func() { go e.run() })
	return &Store{db: db, engine: e, coordinator: e, shared: true}, nil
}

func (*postgres) serial() string { return "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY" }

func (*postgres) refuseOlderGuards() string {
	return `CREATE FUNCTION refuse_older_guards() RETURNS trigger LANGUAGE plpgsql AS $$
		BEGIN IF ` + isOfOlderGuard + ` THEN RAISE '` + guardIsTooOld + `'; END IF; RETURN NEW; END $$;
		CREATE TRIGGER refuse_older_guards BEFORE INSERT ON steps FOR EACH ROW EXECUTE FUNCTION refuse_older_guards()`
}

func lockKey(name string) int64 {
	h := fnv.New64a()
	h.Write([]byte("chronoguard " + name))
	return int64(h.Sum64() >> 1)
}

func (e *postgres) exclusive(ctx context.Context, rows lock, do func(*sql.Tx) error) error {
	query, keys := `SELECT pg_advisory_xact_lock($1)`, []any{lockKey("transaction " + rows.whole)}
	if rows.part != "" {
		query = `SELECT pg_advisory_xact_lock_shared($1), pg_advisory_xact_lock($2)`
		keys = append(keys, lockKey("transaction "+rows.whole+" "+rows.part))
	}
	return inTransaction(ctx, e.db, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, query, keys...); err != nil {
			return err
		}
		return do(tx)
	})
}

// sync has nothing to do, since the server commits to its disk.
func (*postgres) sync() error { return nil }

func (e *postgres) run() {
	var conn *pgx.Conn
	for e.ctx.Err() == nil {
		if conn == nil || conn.IsClosed() {
			conn = e.connect()
		}
		// Wait for a notification, or for the time to connect again, unless a job comes first.
		waiting, interrupt := context.WithCancel(e.ctx)
		go func(conn *pgx.Conn) {
			defer interrupt()
			e.receive(waiting, conn)
			e.jobs <- nil
		}(conn)
		job := <-e.jobs
		interrupt()
		var queued []func(*pgx.Conn)
		for ; job != nil; job = <-e.jobs {
			queued = append(queued, job)
		}
		if len(queued) > 0 && (conn == nil || conn.IsClosed()) {
			conn = e.connect()
		}
		for _, job := range queued {
			job(conn)
		}
	}
	if conn != nil {
		_ = conn.Close(context.Background()) // the server frees the locks either way
	}
}

func (e *postgres) receive(ctx context.Context, conn *pgx.Conn) {
	if conn == nil {
		background.Sleep(ctx, 500*time.Millisecond)
		return
	}
	for {
		notification, err := conn.WaitForNotification(ctx)
		if err != nil {
			if ctx.Err() == nil {
				_ = conn.Close(ctx) // it is broken already
			}
			return
		}
		e.notify(Topic(notification.Payload))
	}
}

func (e *postgres) notify(topic Topic) {
	if wake := e.wake.Load(); wake != nil {
		(*wake)(topic)
	}
}

// connect takes the leases again, and wakes everyone for the signals that were missed.
// It returns nil if the database is out of reach.
func (e *postgres) connect() *pgx.Conn {
	conn, err := pgx.ConnectConfig(e.ctx, e.config)
	if err != nil {
		return nil
	}
	err = e.replaceEarlierConnection(conn)
	if err == nil {
		err = e.retakeLeases(conn)
	}
	if err != nil {
		_ = conn.Close(e.ctx) // it is broken already
		return nil
	}
	for _, kind := range kinds {
		e.notify(kind)
	}
	return conn
}

// replaceEarlierConnection makes conn the one that listens and has our badge. After a cut that
// only our side has noticed, the backend of the earlier one lives on with our leases, so it is ended.
// It is found by the badge, because a pooler may have given its process to another client.
func (e *postgres) replaceEarlierConnection(conn *pgx.Conn) error {
	ctx, cancel := context.WithTimeout(e.ctx, timeout)
	defer cancel()
	var batch pgx.Batch
	batch.Queue(`SELECT pg_terminate_backend(pid) `+holdersOfLock, lockKey(e.badge))
	batch.Queue(`SELECT pg_advisory_lock($1)`, lockKey(e.badge))
	batch.Queue(`LISTEN chronoguard`)
	return conn.SendBatch(ctx, &batch).Close()
}

// retakeLeases tells the holder of each lease that another has taken meanwhile.
func (e *postgres) retakeLeases(conn *pgx.Conn) error {
	for name, lost := range e.leases {
		got, err := e.ask(conn, tryLock, name)
		if err == nil && !got {
			// A backend that is ending gives its locks up one by one.
			background.Sleep(e.ctx, 200*time.Millisecond)
			got, err = e.ask(conn, tryLock, name)
		}
		if err != nil {
			return err
		}
		if !got {
			close(lost)
			delete(e.leases, name)
		}
	}
	return nil
}

const tryLock = `SELECT pg_try_advisory_lock($1)`

func (e *postgres) ask(conn *pgx.Conn, query, lease string) (yes bool, err error) {
	if conn == nil {
		return false, errDown
	}
	ctx, cancel := context.WithTimeout(e.ctx, timeout)
	defer cancel()
	err = conn.QueryRow(ctx, query, lockKey(lease)).Scan(&yes)
	return yes, err
}

func (e *postgres) do(job func(*pgx.Conn) error) error {
	e.start()
	done := make(chan error, 1)
	select {
	case e.jobs <- func(conn *pgx.Conn) { done <- job(conn) }:
		return <-done
	case <-e.ctx.Done():
		return errDown
	}
}

func (e *postgres) Hold(_ context.Context, name string) (lease *Lease, err error) {
	err = e.do(func(conn *pgx.Conn) error {
		if e.leases[name] != nil { // PostgreSQL would grant it to the same connection again
			return nil
		}
		got, err := e.ask(conn, tryLock, name)
		if got {
			lost := make(chan struct{})
			e.leases[name] = lost
			lease = &Lease{Lost: lost, Release: func() { e.release(name, lost) }}
		}
		return err
	})
	return lease, err
}

func (e *postgres) release(name string, lost chan struct{}) {
	_ = e.do(func(conn *pgx.Conn) error { // without a connection there is no lock to give up
		if e.leases[name] != lost {
			return nil
		}
		delete(e.leases, name)
		_, err := e.ask(conn, `SELECT pg_advisory_unlock($1)`, name)
		return err
	})
}

// IsHeld counts everyone as alive just after a restart, when they are yet to take their locks again.
func (e *postgres) IsHeld(ctx context.Context, name string) (held bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	const query = `SELECT now() - pg_postmaster_start_time() < interval '3 seconds' OR EXISTS (SELECT ` + holdersOfLock + `)`
	err = e.db.QueryRowContext(ctx, query, lockKey(name)).Scan(&held)
	return held, err
}

func (e *postgres) Signal(ctx context.Context, topic Topic) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	_, _ = e.db.ExecContext(ctx, `SELECT pg_notify('chronoguard', $1)`, string(topic)) // if it is down, all look again when it is back
}

func (e *postgres) Listen(wake func(Topic)) {
	e.wake.Store(&wake)
	e.start()
}

func (e *postgres) Close() error {
	e.stop()
	return nil
}
