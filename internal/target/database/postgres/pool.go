package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/chronoguard/chronoguard/internal/text/redact"
)

// A pool keeps the connections of one call for the next, as long as calls keep coming.
type pool struct {
	config *pgx.ConnConfig

	mu   sync.Mutex // guards the fields below
	idle []*pgx.Conn
	// closer ends the idle connections.
	closer *time.Timer
	// room is how many sessions the database was seen to allow with one to spare. It holds while we keep our connections.
	room int
}

const keptIdleFor = 30 * time.Second

func (p *pool) takeIdle() *pgx.Conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	conn := p.idle[0]
	p.idle = p.idle[1:]
	return conn
}

// begin returns a session, which the caller has to release.
func (p *pool) begin(ctx context.Context, mode string) (*session, error) {
	const waitForPooler = 3 * time.Second
	start := func(conn *pgx.Conn) (*session, error) {
		ctx, cancel := context.WithTimeout(ctx, waitForPooler)
		defer cancel()
		s := &session{conn: conn}
		err := s.restart(ctx, mode)
		if err == nil {
			return s, nil
		}
		_ = conn.Close(ctx) // it has done nothing
		if pgconn.Timeout(err) {
			return nil, errNoneFree
		}
		return nil, err
	}
	for conn := p.takeIdle(); conn != nil; conn = p.takeIdle() {
		if s, err := start(conn); err == nil || errors.Is(err, errNoneFree) {
			return s, err
		}
	}
	conn, err := pgx.ConnectConfig(ctx, p.config)
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		if strings.HasPrefix(failure.Code, "28") {
			return nil, fmt.Errorf("%s; no password is stored, so give it in --database URL, PGPASSWORD or ~/.pgpass", failure.Message)
		}
		if failure.Code == undefinedDatabase {
			return nil, missingError(failure.Message)
		}
		return nil, errors.New(failure.Message)
	}
	if errors.As(err, new(*net.OpError)) {
		return nil, fmt.Errorf("its server at %s:%d does not answer", p.config.Host, p.config.Port)
	}
	if err != nil {
		return nil, errors.New(redact.Text(err.Error()))
	}
	return start(conn)
}

// A missingError says that the server has no database of that name.
type missingError string

func (e missingError) Error() string { return string(e) }

var errNoneFree = errors.New("the pooler has none free")

// beginAll returns so many sessions, or none. It also sees to it that the server can get one.
func (p *pool) beginAll(ctx context.Context, count int) ([]*session, error) {
	p.mu.Lock()
	wanted := count + 1
	if count <= p.room {
		wanted = count
	}
	p.mu.Unlock()
	var all []*session
	for len(all) < wanted {
		s, err := p.begin(ctx, reading)
		if err != nil {
			p.release(all...)
			p.closeIdle() // so that the server and the application can have them
			return nil, fmt.Errorf("an undo takes %d connections besides the server's, and only %d could be had (%w)", count, max(len(all)-1, 0), err)
		}
		all = append(all, s)
	}
	for _, spare := range all[count:] {
		_ = spare.run(ctx, "ROLLBACK") // or a pooler would close its connection too
		_ = spare.conn.Close(ctx)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.room = usualSessions
	return all[:count], nil
}

// release ends the transactions of some sessions, with all their locks.
func (p *pool) release(sessions ...*session) {
	for _, s := range sessions {
		ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
		isClean := s.conn.PgConn().TxStatus() == 'I' || s.run(ctx, "ROLLBACK") == nil
		if !isClean || s.conn.IsClosed() || !p.keep(s.conn) {
			_ = s.conn.Close(ctx)
		}
		cancel()
	}
}

func (p *pool) keep(conn *pgx.Conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == usualSessions {
		return false
	}
	p.idle = append(p.idle, conn)
	if p.closer == nil {
		p.closer = time.AfterFunc(keptIdleFor, p.closeIdle)
	}
	p.closer.Reset(keptIdleFor)
	return true
}

func (p *pool) closeIdle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.idle {
		_ = conn.Close(context.Background()) // it has no transaction
	}
	p.idle, p.room = nil, 0
}
