package postgres

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/target/database"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// This file takes a change of definitions back.

// checkDefinitions returns a conflict unless they are as the step left them.
func (r *restoration) checkDefinitions(isTrial bool) error {
	now, err := listObjects(r.ctx, r.session, r.image.Relations)
	if err != nil {
		return err
	}
	if changed := database.Differing(now, r.image.After); len(changed) > 0 {
		return database.Conflict(fmt.Sprintf("the %s %s has changed since", changed[0].Kind, changed[0].Name))
	}
	facts, err := listFacts(r.ctx, r.session, r.image.Relations)
	if err != nil {
		return err
	}
	if name := firstDifference(facts, r.image.FactsAfter); name != "" && r.hasFacts() {
		return database.Conflict(name + " has changed since")
	}
	if r.image.IsOfUndo {
		return nil
	}
	for _, added := range r.image.Added {
		if err := r.checkUnused(added, isTrial); err != nil {
			return err
		}
	}
	return nil
}

// checkUnused returns a conflict if anyone has given an added column a value. Readers can go on meanwhile.
func (r *restoration) checkUnused(added database.Column, isTrial bool) error {
	if !isTrial {
		if err := r.run("LOCK TABLE %s IN SHARE ROW EXCLUSIVE MODE", added.Table); err != nil {
			return err
		}
	}
	used, err := r.number("SELECT count(*) FROM %s WHERE %s::text IS DISTINCT FROM %s", added.Table, added.Name, added.Value)
	if err == nil && used > 0 {
		return database.Conflict(fmt.Sprintf("the column %s has got a value in %s of %s since", added.Name, plain.Count(used, "row"), added.Table))
	}
	return err
}

// changeColumns drops the columns that the call added, or adds them again for a redo. No row is copied.
func (r *restoration) changeColumns() error {
	for _, added := range r.image.Added {
		statement := added.Add
		if !r.image.IsOfUndo {
			statement = "ALTER TABLE " + added.Table + " DROP COLUMN " + added.Name + " CASCADE"
		}
		if err := r.session.run(r.ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// changeDefinitions drops what the call made, and makes what it dropped. A table that it reshaped is made anew, so that its columns keep their order.
func (r *restoration) changeDefinitions() error {
	if err := r.changeColumns(); err != nil {
		return err
	}
	want := r.image.Before
	now, err := r.dropUnwanted(func(o database.Object) bool { return o.Kind == "table" })
	if err != nil {
		return err
	}
	for _, gone := range r.image.After {
		isThere := func(o database.Object) bool { return o.Kind == "table" && o.Name == gone.Name }
		wasChecked := func(t *restoredTable) bool { return t.isReplaced && t.Name == gone.Name }
		hasRows := gone.Kind == "table" && !strings.Contains(gone.Create, " PARTITION BY ")
		if hasRows && !slices.ContainsFunc(now, isThere) && !slices.ContainsFunc(r.tables, wasChecked) {
			return errors.New("the rows of " + gone.Name + " were not stored")
		}
	}
	if now, err = r.dropUnwanted(nil); err != nil {
		return err
	}
	missing := database.Missing(want, now)
	beforeRows := slices.IndexFunc(append(missing, database.Object{Phase: unknownPhase}), func(o database.Object) bool { return o.Phase > rowsPhase })
	if err := r.create(missing[:beforeRows]); err != nil {
		return err
	}
	if err := r.fillReplaced(); err != nil {
		return err
	}
	if err := r.changeRows(); err != nil {
		return err
	}
	if err := r.create(missing[beforeRows:]); err != nil {
		return err
	}
	if now, err = r.dropUnwanted(nil); err != nil { // a new table gets the default grants
		return err
	}
	if differing := database.Differing(now, want); len(differing) > 0 {
		return fmt.Errorf("the %s %s could not be made as it was", differing[0].Kind, differing[0].Name)
	}
	return nil
}

// dropUnwanted drops the objects that were not there before the call, or only some of them. It returns what is there then.
func (r *restoration) dropUnwanted(only func(database.Object) bool) ([]database.Object, error) {
	now, err := listObjects(r.ctx, r.session, r.image.Relations)
	if err != nil {
		return nil, err
	}
	for _, o := range slices.Backward(database.Missing(now, r.image.Before)) {
		if only == nil || only(o) {
			if err := r.session.run(r.ctx, o.Drop); err != nil {
				return nil, err
			}
		}
	}
	return listObjects(r.ctx, r.session, r.image.Relations)
}

func (r *restoration) create(objects []database.Object) error {
	for _, o := range objects {
		if err := r.session.run(r.ctx, o.Create); err != nil {
			return err
		}
	}
	return nil
}

func (r *restoration) fillReplaced() (err error) {
	for _, t := range r.tables {
		if !t.isReplaced || t.Old.Count == 0 {
			continue
		}
		if t.shape, err = shapeOf(r.ctx, r.session, t.Name); err != nil {
			return err
		}
		if err := r.session.run(r.ctx, t.insert("true")); err != nil {
			return err
		}
	}
	return nil
}
