package store

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"strings"
)

// migrations[n] takes a database from format n to n+1. One that has been
// released is never edited, and testdata keeps a database of each format.
var migrations = []migration{{script: `
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE members (club TEXT NOT NULL, member TEXT NOT NULL, PRIMARY KEY (club, member));

CREATE TABLE sagas (
	seq SERIAL_KEY, id TEXT NOT NULL UNIQUE, scope TEXT NOT NULL, owner TEXT NOT NULL, state TEXT NOT NULL,
	started BIGINT NOT NULL, idle_at BIGINT NOT NULL, undone_at BIGINT NOT NULL DEFAULT 0,
	keep BIGINT NOT NULL DEFAULT 0, paused BOOLEAN NOT NULL DEFAULT FALSE);
CREATE INDEX sagas_by_scope ON sagas (scope, seq);
CREATE INDEX sagas_unfinished ON sagas (seq) WHERE state IN ('open', 'rolling_back');

CREATE TABLE steps (
	seq SERIAL_KEY, saga TEXT NOT NULL, place BIGINT NOT NULL, guard TEXT NOT NULL, machine TEXT NOT NULL,
	launch TEXT NOT NULL, server_key TEXT NOT NULL, server TEXT NOT NULL, tool TEXT NOT NULL, class TEXT NOT NULL,
	arguments TEXT NOT NULL, reversibility TEXT NOT NULL, request TEXT NOT NULL, started BIGINT NOT NULL,
	status TEXT NOT NULL, detail TEXT NOT NULL DEFAULT '', partial BOOLEAN NOT NULL DEFAULT FALSE,
	progress TEXT NOT NULL DEFAULT '{}', job TEXT NOT NULL DEFAULT '');
CREATE INDEX steps_by_saga ON steps (saga, place);
CREATE INDEX steps_running ON steps (saga) WHERE status = 'running';
CREATE INDEX steps_with_job ON steps (guard) WHERE job <> '';
CREATE TABLE plans (step BIGINT PRIMARY KEY, plan TEXT NOT NULL);

CREATE TABLE requests (
	seq SERIAL_KEY, id TEXT NOT NULL UNIQUE, digest TEXT NOT NULL, image TEXT NOT NULL, holder TEXT NOT NULL,
	needed BIGINT NOT NULL, via TEXT NOT NULL, created BIGINT NOT NULL, expires BIGINT NOT NULL,
	state TEXT NOT NULL, taken BOOLEAN NOT NULL DEFAULT FALSE, votes TEXT NOT NULL DEFAULT '[]',
	outcome TEXT NOT NULL DEFAULT '', revision BIGINT NOT NULL DEFAULT 1,
	slack BOOLEAN NOT NULL, posted BIGINT NOT NULL DEFAULT 0, post TEXT NOT NULL DEFAULT '', card TEXT NOT NULL);
CREATE INDEX requests_by_digest ON requests (digest, seq);
CREATE INDEX requests_open ON requests (seq) WHERE state IN ('pending', 'approved') AND NOT taken;
CREATE INDEX requests_unposted ON requests (seq) WHERE slack AND posted < revision;
CREATE TABLE grants (
	id TEXT PRIMARY KEY, server_key TEXT NOT NULL, server TEXT NOT NULL, tool TEXT NOT NULL,
	person TEXT NOT NULL, expires BIGINT NOT NULL);
CREATE TABLE announcements (seq SERIAL_KEY, request TEXT NOT NULL, text TEXT NOT NULL);
CREATE TABLE checkpoints (seq SERIAL_KEY, machine TEXT NOT NULL, created BIGINT NOT NULL, text TEXT NOT NULL);

CREATE TABLE mailboxes (agent TEXT PRIMARY KEY, waiting BIGINT NOT NULL, carrier TEXT NOT NULL DEFAULT '');
CREATE TABLE messages (
	seq SERIAL_KEY, recipient TEXT NOT NULL, sender TEXT NOT NULL, text TEXT NOT NULL,
	sent BIGINT NOT NULL, delivered BIGINT NOT NULL DEFAULT 0);
CREATE INDEX messages_by_recipient ON messages (recipient, delivered, seq);
CREATE TABLE sources (source TEXT PRIMARY KEY)`,
}, {script: `
ALTER TABLE steps ADD COLUMN revision BIGINT NOT NULL DEFAULT 0;
ALTER TABLE steps ADD COLUMN ended BIGINT NOT NULL DEFAULT 0;
ALTER TABLE steps ADD COLUMN resources TEXT NOT NULL DEFAULT '';
ALTER TABLE steps ADD COLUMN target TEXT NOT NULL DEFAULT 'mcp';
ALTER TABLE steps ADD COLUMN call_id TEXT NOT NULL DEFAULT '';
ALTER TABLE steps ADD COLUMN deadline BIGINT NOT NULL DEFAULT 0;
ALTER TABLE steps ADD COLUMN agent TEXT NOT NULL DEFAULT '';
ALTER TABLE steps ADD COLUMN env TEXT NOT NULL DEFAULT '';
ALTER TABLE steps ADD COLUMN consent TEXT NOT NULL DEFAULT '{}';
ALTER TABLE steps ADD COLUMN redoes BIGINT NOT NULL DEFAULT 0;
CREATE INDEX steps_by_call ON steps (call_id);
CREATE INDEX steps_that_redo ON steps (redoes) WHERE redoes > 0;
CREATE INDEX steps_by_end ON steps (ended) WHERE ended > 0;
ALTER TABLE sagas ADD COLUMN chosen TEXT NOT NULL DEFAULT '';
ALTER TABLE sagas ADD COLUMN title TEXT NOT NULL DEFAULT '';

CREATE TABLE undos (
	seq SERIAL_KEY, machine TEXT NOT NULL, made BIGINT NOT NULL, steps TEXT NOT NULL, merged BOOLEAN NOT NULL,
	closed BOOLEAN NOT NULL DEFAULT FALSE);
CREATE TABLE errands (
	seq SERIAL_KEY, guard TEXT NOT NULL, request TEXT NOT NULL, state TEXT NOT NULL, answer TEXT NOT NULL DEFAULT '');
CREATE TABLE pieces (digest TEXT PRIMARY KEY, content BYTEA NOT NULL);
CREATE TABLE agents (name TEXT PRIMARY KEY);
INSERT INTO agents SELECT DISTINCT recipient FROM messages WHERE delivered > 0`,
}, {
	// sagas.keep is no longer read, and steps.launch holds a target's address. They stay as they
	// are, or a guard of an earlier format would fail on them before it is told why it is refused.
	script: `
UPDATE sagas SET chosen = (
	SELECT '[' || coalesce(string_agg(CAST(step.seq AS TEXT), ','), '') || ']' FROM steps step WHERE step.saga = sagas.id
	AND (SELECT count(*) FROM steps WHERE saga = step.saga AND place <= step.place) > sagas.keep), keep = 0 WHERE keep > 0;
UPDATE steps SET call_id = 'step-' || CAST(seq AS TEXT) WHERE call_id = '';
DROP INDEX steps_with_job;
ALTER TABLE steps DROP COLUMN job;
DROP TABLE errands;
CREATE TABLE jobs (
	seq SERIAL_KEY, guard TEXT NOT NULL, request TEXT NOT NULL, state TEXT NOT NULL, answer TEXT NOT NULL DEFAULT '');
ALTER TABLE members RENAME COLUMN club TO saga_group;
ALTER TABLE steps ADD COLUMN format BIGINT NOT NULL DEFAULT 0;
ALTER TABLE steps ADD COLUMN project TEXT NOT NULL DEFAULT '';
UPDATE steps SET project = CASE WHEN target = 'folder' THEN launch ELSE '/' END;
CREATE INDEX steps_by_project ON steps (project) WHERE length(project) > 1;
ALTER TABLE steps ADD COLUMN origin TEXT NOT NULL DEFAULT '';
ALTER TABLE grants ADD COLUMN project TEXT NOT NULL DEFAULT '';
ALTER TABLE grants ADD COLUMN kind TEXT NOT NULL DEFAULT '';
ALTER TABLE messages ADD COLUMN discarded BOOLEAN NOT NULL DEFAULT FALSE;
REFUSE_OLDER_GUARDS`,
	finish: addMissingConsents,
}}

// A migration is a script, and what cannot be said in SQL that both engines take.
type migration struct {
	script string
	finish func(context.Context, *sql.Tx) error
}

// A guard checks the format only when it starts. So each new step carries the format of its
// guard, and a trigger refuses it if another process has migrated the store meanwhile.
const (
	isOfOlderGuard = `NEW.format < (SELECT version FROM format)`
	guardIsTooOld  = `this guard is older than its store, which a newer chronoguard has migrated; upgrade chronoguard and restart the guard`
)

func (s *Store) migrate(ctx context.Context) error {
	if s.migrated.Load() {
		return nil
	}
	ctx, cancel := s.bound(ctx)
	defer cancel()
	err := s.engine.exclusive(ctx, on("format"), func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS format (version BIGINT NOT NULL)`); err != nil {
			return err
		}
		var version int
		if err := tx.QueryRowContext(ctx, `SELECT coalesce(max(version), 0) FROM format`).Scan(&version); err != nil {
			return err
		}
		if version > len(migrations) {
			return fmt.Errorf("it has format %d, and this chronoguard reads up to %d; upgrade chronoguard", version, len(migrations))
		}
		for ; version < len(migrations); version++ {
			if err := s.apply(ctx, tx, version); err != nil {
				return fmt.Errorf("migrate it to format %d: %w", version+1, err)
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("open the store: %w", err)
	}
	s.migrated.Store(true)
	return nil
}

// apply takes the database from a format to the next.
func (s *Store) apply(ctx context.Context, tx *sql.Tx, from int) error {
	slog.Debug("migrating the store", "from", from)
	m := migrations[from]
	script := strings.NewReplacer("SERIAL_KEY", s.engine.serial(), "REFUSE_OLDER_GUARDS", s.engine.refuseOlderGuards()).Replace(m.script)
	_, err := tx.ExecContext(ctx, fmt.Sprintf("%s; DELETE FROM format; INSERT INTO format VALUES (%d)", script, from+1))
	if err != nil || m.finish == nil {
		return err
	}
	return m.finish(ctx, tx)
}
