package store

import (
	"context"
	"time"
)

// A Grant lets one tool on one server run without asking, for a while.
// With a Kind it is an allowance, which lets that kind of call run in one project until it is revoked.
type Grant struct {
	ID        string    `json:"id"`
	ServerKey string    `json:"-"`
	Server    string    `json:"server"`
	Tool      string    `json:"tool"`
	Person    string    `json:"by"`
	Expires   time.Time `json:"expires"`
	Project   string    `json:"project,omitempty"`
	Kind      string    `json:"kind,omitempty"`
}

// Never is when an allowance expires.
var Never = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

const grantColumns = `SELECT id, server_key, server, tool, person, expires, project, kind FROM grants WHERE expires > $1 `

func readGrant(row scan) (g Grant, err error) {
	err = row(&g.ID, &g.ServerKey, &g.Server, &g.Tool, &g.Person, instant{&g.Expires}, &g.Project, &g.Kind)
	return g, err
}

// PutGrant stores a grant in place of any other for the same calls, so that revoking it ends them all.
func (s *Store) PutGrant(ctx context.Context, g Grant) error {
	return s.transact(ctx, on("grant "+g.ServerKey+g.Tool), func(q session) error {
		if err := q.exec(`DELETE FROM grants WHERE server_key = $1 AND tool = $2`, g.ServerKey, g.Tool); err != nil {
			return err
		}
		return q.exec(`INSERT INTO grants (id, server_key, server, tool, person, expires, project, kind) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
			g.ID, g.ServerKey, g.Server, g.Tool, g.Person, g.Expires.UnixMicro(), g.Project, g.Kind)
	})
}

// GrantFor returns a grant that covers the tool now, or ErrNotFound.
func (s *Store) GrantFor(ctx context.Context, serverKey, tool string) (Grant, error) {
	return first(list(s.direct(ctx), readGrant, grantColumns+`AND server_key = $2 AND tool = $3`, now(), serverKey, tool))
}

// Grants returns the grants in force.
func (s *Store) Grants(ctx context.Context) ([]Grant, error) {
	return list(s.direct(ctx), readGrant, grantColumns+`ORDER BY expires`, now())
}

// RevokeGrant ends a grant, and reports whether it was in force.
func (s *Store) RevokeGrant(ctx context.Context, id string) (bool, error) {
	return s.change(ctx, on(id), "", `DELETE FROM grants WHERE id = $1 AND expires > $2`, id, now())
}
