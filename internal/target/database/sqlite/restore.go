package sqlite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/target/database"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// A restoration is one transaction that takes an image's change back. The stored rows are attached as "kept".
type restoration struct {
	*session
	image   database.Image
	objects []database.Object // as they were when it began
}

// Restore is for [database.Engine].
func (e *Engine) Restore(ctx context.Context, image database.Image, rows database.Rows, how database.Restore) error {
	dir, err := e.Store.Scratch()
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	kept := filepath.Join(dir, rowsPart)
	if len(image.Tables) > 0 {
		if err := rows.Read(rowsPart, func(stored io.Reader) error { return writeFile(kept, stored) }); err != nil {
			return err
		}
	}
	s, err := open(ctx, e.Path, "rw")
	if err != nil {
		return err
	}
	defer s.close()
	r := &restoration{session: s, image: image}
	if err := s.run("ATTACH ? AS kept; BEGIN IMMEDIATE", kept); err != nil {
		return err
	}
	if r.objects, err = s.objects("main"); err != nil {
		return err
	}
	if how.Earlier != "" && r.isDone() {
		return nil
	}
	if err := r.check(image); err != nil {
		return err
	}
	// Only SQLite knows whether the old rows pass every constraint, so a trial makes the change too.
	end := "ROLLBACK"
	if !how.IsTrial {
		end = "COMMIT"
		if err := how.Begin("begun"); err != nil {
			return err
		}
	}
	if err = r.change(); err == nil {
		err = r.run(end)
	}
	if err != nil && strings.Contains(err.Error(), "constraint failed") {
		return database.Conflict("the old rows no longer fit in (" + err.Error() + ")")
	}
	return err
}

func writeFile(path string, content io.Reader) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

// isDone reports whether an earlier try has committed: the old rows are there, and the new ones are not.
func (r *restoration) isDone() bool {
	hasNew := len(r.image.After) > 0 || slices.ContainsFunc(r.image.Tables, func(t database.Table) bool { return t.New.Count > 0 })
	return r.check(r.image.Reversed()) == nil && (!hasNew || r.check(r.image) != nil)
}

// check returns a conflict unless all is as the image's call left it.
func (r *restoration) check(image database.Image) error {
	if gone := database.Missing(image.After, r.objects); len(gone) > 0 {
		return database.Conflict(fmt.Sprintf("the %s %s has changed since", gone[0].Kind, gone[0].Name))
	}
	for _, o := range database.Missing(r.objects, image.After) {
		if slices.ContainsFunc(image.Before, func(old database.Object) bool { return strings.EqualFold(old.Name, o.Name) }) {
			return database.Conflict(fmt.Sprintf("the %s %s has been made since", o.Kind, o.Name))
		}
	}
	for _, t := range image.Tables {
		if err := r.checkTable(t); err != nil {
			return err
		}
	}
	return nil
}

func (r *restoration) checkTable(t database.Table) error {
	now, err := r.shapeOf("main", t.Name)
	switch {
	case err != nil:
		return err
	case now.identity() != t.New.Columns:
		return database.Conflict("the table " + t.Name + " has been changed, made or dropped since")
	case now.columns == nil:
		return nil
	}
	query := fmt.Sprintf("SELECT count(*) FROM kept.%s k WHERE NOT EXISTS (SELECT 1 FROM main.%s t WHERE %s)", t.New.Part, quote(t.Name), now.sameRow("t", now.stored(), "k"))
	if t.IsWhole {
		query = fmt.Sprintf("SELECT max((%s), (SELECT count(*) FROM main.%s) - %d)", query, quote(t.Name), t.New.Count)
	}
	differing, err := r.number(query)
	if err == nil && differing > 0 {
		return database.Conflict(fmt.Sprintf("%s of %s have changed since", plain.Count(differing, "row"), t.Name))
	}
	return err
}

func (r *restoration) change() error {
	const orphans = `SELECT count(*) FROM pragma_foreign_key_check`
	orphansBefore, _ := r.number(orphans) // a foreign key that names no key cannot be checked, before or after
	want := append(database.Missing(r.objects, r.image.After), r.image.Before...)
	present := slices.Clone(r.objects)
	r.noteCounters("main", present)
	isTouched := func(o database.Object) bool {
		return o.Kind == "trigger" && slices.ContainsFunc(r.image.Tables, func(t database.Table) bool { return strings.EqualFold(t.Name, o.Relation) })
	}
	// Triggers would do again what they did for the call, so they are made anew after the rows.
	for _, o := range slices.Backward(r.objects) {
		if isTouched(o) || len(database.Missing([]database.Object{o}, r.image.After)) == 0 {
			if err := r.run(o.Drop); err != nil {
				return err
			}
		}
	}
	if err := r.createMissing(want, "table"); err != nil {
		return err
	}
	for _, t := range r.image.Tables {
		if err := r.changeRows(t); err != nil {
			return err
		}
	}
	if err := cmp.Or(r.createMissing(want, "index"), r.createMissing(want, "view"), r.createMissing(want, "trigger")); err != nil {
		return err
	}
	if err := r.resumeCounters(slices.Concat(present, r.image.Before), want); err != nil {
		return err
	}
	if orphansAfter, _ := r.number(orphans); orphansAfter > orphansBefore && r.removesRows() && !r.image.IsOfUndo {
		return database.Conflict("rows that were written since refer to its rows")
	}
	return nil
}

// resumeCounters keeps a table that has been made again from giving out an id a second time.
func (r *restoration) resumeCounters(earlier, now []database.Object) error {
	for _, o := range earlier {
		isThere := slices.ContainsFunc(now, func(other database.Object) bool { return other.Name == o.Name })
		if o.Resume == "" || !isThere {
			continue
		}
		if err := r.run(o.Resume); err != nil {
			return err
		}
	}
	return nil
}

func (r *restoration) removesRows() bool {
	return slices.ContainsFunc(r.image.Tables, func(t database.Table) bool { return t.New.Count > t.Old.Count })
}

func (r *restoration) createMissing(want []database.Object, kind string) error {
	for _, o := range want {
		if o.Kind != kind {
			continue
		}
		// A virtual table makes its own shadow tables, so each is looked for anew.
		found, err := r.texts(`SELECT name FROM main.sqlite_schema WHERE name = ?`, o.Name)
		if err == nil && found == nil {
			err = r.run(o.Create)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *restoration) changeRows(t database.Table) error {
	now, err := r.shapeOf("main", t.Name)
	if err != nil || now.columns == nil {
		return err
	}
	table, stored := "main."+quote(t.Name), now.stored()
	var keys, storedKeys []string
	for _, i := range now.key {
		keys, storedKeys = append(keys, now.columns[i]), append(storedKeys, stored.columns[i])
	}
	remove := "DELETE FROM " + table
	if !t.IsWhole {
		remove += fmt.Sprintf(" WHERE (%s) IN (SELECT %s FROM kept.%s)", strings.Join(keys, ", "), strings.Join(storedKeys, ", "), t.New.Part)
	}
	if err := r.run(remove); err != nil {
		return err
	}
	insert := func(columns int, condition string) string {
		return fmt.Sprintf("INSERT OR ABORT INTO %s (%s) SELECT %s FROM kept.%s k WHERE %s;", table,
			strings.Join(now.columns[:columns], ", "), strings.Join(stored.columns[:columns], ", "), t.Old.Part, condition)
	}
	all := len(now.columns)
	if !now.hasHiddenKey {
		return r.run(insert(all, "true"))
	}
	// A row whose rowid has been used again since gets a new one.
	taken := fmt.Sprintf("DROP TABLE IF EXISTS temp.taken; CREATE TEMP TABLE taken AS SELECT k._rowid_ AS id FROM kept.%s k JOIN %s t ON %s;",
		t.Old.Part, table, now.sameKey("t", stored, "k"))
	return r.run(taken + insert(all, "k._rowid_ NOT IN temp.taken") + insert(all-1, "k._rowid_ IN temp.taken"))
}
