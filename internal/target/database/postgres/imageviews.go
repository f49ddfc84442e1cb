package postgres

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/chronoguard/chronoguard/internal/target/database"
	"github.com/chronoguard/chronoguard/internal/target/database/dbimage"
)

// This file is about the materialized views in a rebuild. PostgreSQL fills one only from its query, so an image
// cannot put its rows back. That loses nothing unless the view is out of date, as a month's closing figures are.

// viewContentKind is that of the definition which fills a materialized view.
const viewContentKind = "content of the " + materializedKind

// A filledView is a materialized view that has been filled.
type filledView struct {
	// Name is as in its definition, and Quoted is for SQL.
	Name, Quoted string
}

func (v filledView) refresh() string { return "REFRESH MATERIALIZED VIEW " + v.Quoted + ";" }

// filledViews returns them in the order of some definitions, which is one in which each can be filled.
func filledViews(ctx context.Context, s *session, definitions []dbimage.Definition) (ordered []filledView, err error) {
	filled, err := structs[filledView](ctx, s,
		`SELECT n.nspname || '.' || c.relname, format('%I.%I', n.nspname, c.relname) FROM `+ownRelations+` AND c.relkind = 'm' AND c.relispopulated`)
	for _, d := range definitions {
		at := slices.IndexFunc(filled, func(view filledView) bool { return view.Name == d.Name })
		if d.Kind == materializedKind && at >= 0 {
			ordered = append(ordered, filled[at])
		}
	}
	return ordered, err
}

// digestsOf returns, by the name of each view, a text that is equal for the same rows in any order.
func (r *rebuilding) digestsOf(views []filledView) (map[string]string, error) {
	digests := map[string]string{}
	for _, view := range views {
		digest, err := value[string](r.ctx, r.session, `SELECT concat(count(*), ' ', sum(hashtextextended(ROW(v.*)::text, 0))) FROM `+view.Quoted+` v`)
		if err != nil {
			return nil, err
		}
		digests[view.Name] = digest
	}
	return digests, nil
}

// findOutdatedViews refreshes the views on trial, and notes those that the rebuild keeps and whose rows would change.
func (r *rebuilding) findOutdatedViews() error {
	views, err := filledViews(r.ctx, r.session, r.present)
	if err != nil || len(views) == 0 {
		return err
	}
	if err := r.run("SAVEPOINT trial; " + withUsualPath); err != nil {
		return err
	}
	present, err := r.digestsOf(views)
	if err != nil {
		return err
	}
	var refreshed []filledView
	for _, view := range views {
		if r.tryToRun(view.refresh()) == nil {
			refreshed = append(refreshed, view)
		}
	}
	fresh, err := r.digestsOf(refreshed)
	if err != nil {
		return err
	}
	r.outdatedViews = map[string]string{}
	for _, view := range views {
		if present[view.Name] != fresh[view.Name] && r.keepsView(view.Name) {
			r.outdatedViews[view.Name] = present[view.Name]
		}
	}
	return r.run("ROLLBACK TO trial; RELEASE trial")
}

// keepsView reports whether a view is wanted as it is. Any other is the work of the step that is being undone.
func (r *rebuilding) keepsView(name string) bool {
	return !slices.ContainsFunc(dbimage.Lacking(r.present, r.wanted), func(d dbimage.Definition) bool {
		return d.Name == name && (d.Kind == materializedKind || d.Kind == viewContentKind)
	})
}

// fillView leaves a view unfilled if its query fails, since that is no reason to do without the tables.
func (r *rebuilding) fillView(content dbimage.Definition) error {
	err := r.tryToRun(content.SQL)
	failure, isOfServer := errors.AsType[*pgconn.PgError](err)
	if !isOfServer {
		return err
	}
	if r.difference == nil {
		r.difference = database.Difference("the materialized view " + content.Name + " is left empty, since its query fails (" + failure.Message + ")")
	}
	return nil
}

// checkOutdatedViews stops a rebuild that has cost a view its rows, unless it is forced.
// A view that only the step has put out of date has the same rows again by now.
func (r *rebuilding) checkOutdatedViews() error {
	if len(r.outdatedViews) == 0 {
		return nil
	}
	views, err := filledViews(r.ctx, r.session, r.wanted)
	if err != nil {
		return err
	}
	rebuilt, err := r.digestsOf(views)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(r.outdatedViews)) {
		if rebuilt[name] == r.outdatedViews[name] {
			continue
		}
		if !r.IsForced {
			return dbimage.Irreplaceable("the materialized view " + name + " is out of date, and a rebuild cannot keep its rows")
		}
		if r.difference == nil {
			r.difference = database.Difference("the materialized view " + name + " was out of date, and has been filled anew")
		}
	}
	return nil
}
