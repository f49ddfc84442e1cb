package approval

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// GrantFor is how long a grant lasts.
const GrantFor = 15 * time.Minute

// An Allowance is a kind of call in one project.
type Allowance struct {
	// Key is equal for the calls that it covers, and Kind names them for a person.
	Key  string `json:"key"`
	Kind string `json:"kind"`
}

// Grant approves a request, and lets its tool run on its server without asking for a while.
func Grant(ctx context.Context, h *home.Home, r store.Request, via store.Channel) (store.Grant, error) {
	card := CardOf(r)
	if card.GrantKey == "" {
		what := "a call whose tool differs from its pin, or whose rule has approvals or via,"
		switch {
		case card.Class == classify.Destructive:
			what = "a destructive call"
		case card.RunsText:
			what = "a call of a tool that runs any SQL, command or code"
		}
		return store.Grant{}, store.VoteError("nothing was approved: " + what + " is approved one at a time")
	}
	g := store.Grant{ID: ident.New(), ServerKey: card.GrantKey, Server: card.Server, Tool: card.Tool, Person: LocalPerson(), Expires: time.Now().Add(GrantFor)}
	if _, err := Decide(ctx, h, r.ID, store.Vote{Person: g.Person, Via: via, Approve: true}); err != nil {
		return g, err
	}
	if existing, err := h.Store.GrantFor(ctx, g.ServerKey, g.Tool); err == nil { // it is renewed
		g.ID = existing.ID
	}
	return g, addGrant(ctx, h, g, via, "until "+g.Expires.UTC().Format(time.RFC3339))
}

// AllowAlways approves a request, and lets that kind of call run in its project from now on.
// The request may have been approved already, as in the client's own dialog, which has no "always".
func AllowAlways(ctx context.Context, h *home.Home, r store.Request, via store.Channel) (store.Grant, error) {
	card := CardOf(r)
	if card.Always.Key == "" {
		return store.Grant{}, store.VoteError("nothing was approved: such a call is approved one at a time, so leave out --always. " +
			"That is so if a rule holds it, if it is aimed at production, if it can loosen a guard, or if its words do not say what it destroys")
	}
	g := store.Grant{
		ID: ident.New(), ServerKey: card.Always.Key, Server: card.Server, Tool: card.Tool, Person: LocalPerson(), Expires: store.Never,
		Project: card.Project, Kind: card.Always.Kind,
	}
	if r.State != store.Approved || !slices.Contains(r.Via, via) {
		if _, err := Decide(ctx, h, r.ID, store.Vote{Person: g.Person, Via: via, Approve: true}); err != nil {
			return g, err
		}
	}
	if existing, err := h.Store.GrantFor(ctx, g.ServerKey, g.Tool); err == nil {
		return existing, nil
	}
	return g, addGrant(ctx, h, g, via, "always in "+project.Title(g.Project)+": "+g.Kind)
}

func addGrant(ctx context.Context, h *home.Home, g store.Grant, via store.Channel, terms string) error {
	err := h.Audit.Sync(auditlog.Grant, auditlog.Entry{Server: g.Server, Tool: g.Tool, Grant: g.ID, By: g.Person, Via: string(via), Reason: terms})
	if err != nil {
		return err
	}
	return h.Store.PutGrant(ctx, g)
}

// Terms says in one line what a grant allows, safe to print.
func Terms(g store.Grant) string {
	if g.Kind == "" {
		return plain.Line(fmt.Sprintf("%s on %s is allowed until %s", g.Tool, g.Server, g.Expires.Format("15:04 MST")))
	}
	return plain.Line(fmt.Sprintf("%s on %s is always allowed in %s: %s", g.Tool, g.Server, project.Title(g.Project), g.Kind))
}

// Revoke ends a grant.
func Revoke(ctx context.Context, h *home.Home, id string) error {
	revoked, err := h.Store.RevokeGrant(ctx, id)
	if err == nil && !revoked {
		return fmt.Errorf("no grant %q is in force; `chronoguard grants` lists them", id)
	}
	if err == nil {
		h.Audit.Record(auditlog.Revoke, auditlog.Entry{Grant: id, By: LocalPerson()})
	}
	return err
}
