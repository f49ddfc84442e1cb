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

	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/target/database"
)

// A watch has its files in a scratch folder: the database before the call, the
// same after each rehearsal, and the rows that differ in each.
type watch struct {
	*subject
	dir  string
	rows database.Rows
	// commits is the database's count as it was copied, and isCounted says whether that is known.
	commits   uint32
	isCounted bool
	// rehearsals has one without foreign keys. A second, with them, follows if that changes more.
	rehearsals []rehearsal
}

// A rehearsal is one run of the call on a copy.
type rehearsal struct {
	// name starts the names of its files.
	name    string
	image   database.Image
	failure error
}

func (w *watch) file(name string) string { return filepath.Join(w.dir, name+".db") }

func (w *watch) End() { _ = os.RemoveAll(w.dir) }

func (s *subject) Watch(ctx context.Context, rows database.Rows) (database.Watch, error) {
	w, err := s.rehearse(ctx)
	if err != nil {
		return nil, err
	}
	w.rows = rows
	return w, nil
}

func (s *subject) rehearse(ctx context.Context) (w *watch, err error) {
	w = &watch{subject: s}
	if w.dir, err = s.Store.Scratch(); err != nil {
		return nil, err
	}
	w.commits, w.isCounted = s.commits()
	err = copyDatabase(ctx, s.Path, w.file("before"))
	if err == nil {
		err = w.rehearseAs(ctx, "foreseen", "OFF")
	}
	if err == nil && s.hasKeyActions { // each connection chooses for itself whether they hold
		err = w.rehearseAs(ctx, "cascaded", "ON")
	}
	if err != nil {
		w.End()
		return nil, err
	}
	return w, nil
}

func copyDatabase(ctx context.Context, from, to string) error {
	source, err := open(ctx, from, "rw")
	if err != nil {
		return err
	}
	defer source.close()
	return source.copyTo(to)
}

func (w *watch) rehearseAs(ctx context.Context, name, foreignKeys string) (err error) {
	r := rehearsal{name: name}
	if err := copyDatabase(ctx, w.file("before"), w.file(name)); err != nil {
		return err
	}
	if err := w.runOnCopy(ctx, &r, foreignKeys); err != nil {
		return err
	}
	if r.image, err = w.compare(ctx, w.file(name), name); err != nil {
		return err
	}
	if w.rehearsals == nil || r.failure == nil && !w.isSame(ctx, w.rehearsals[0], r) {
		w.rehearsals = append(w.rehearsals, r)
	}
	return os.Remove(w.file(name))
}

// runOnCopy runs the call's statements, none of which can attach or write another file.
func (w *watch) runOnCopy(ctx context.Context, r *rehearsal, foreignKeys string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, rehearseWithin, errors.New("its rehearsal took over "+rehearseWithin.String()))
	defer cancel()
	copied, err := open(ctx, w.file(r.name), "rw")
	if err != nil {
		return err
	}
	defer copied.close()
	const pages = 4 * maxSize / 4096
	r.failure = copied.run(fmt.Sprintf("PRAGMA synchronous = 0; PRAGMA max_page_count = %d; PRAGMA foreign_keys = %s", pages, foreignKeys))
	for _, s := range w.script.Statements {
		if r.failure == nil {
			r.failure = copied.run(s.Text, w.parameters()...)
		}
	}
	return context.Cause(ctx)
}

// impact counts what the call would change at most.
func (w *watch) impact() database.Impact {
	without, all := w.rehearsals[0].image.Impact(), w.rehearsals[len(w.rehearsals)-1].image.Impact()
	for i, stake := range all.Tables {
		if !slices.ContainsFunc(without.Tables, func(other database.Stake) bool { return other.Table == stake.Table && other.Rows == stake.Rows }) {
			all.Tables[i].Verb += ", if the server enforces foreign keys"
		}
	}
	return all
}

// compare puts the rows that differ between the first copy and another database into the file of rows, in tables whose names start with prefix.
func (w *watch) compare(ctx context.Context, other, prefix string) (image database.Image, err error) {
	s, err := open(ctx, w.file(prefix+"-rows"), "rwc")
	if err != nil {
		return image, err
	}
	defer s.close()
	if err := s.run(`PRAGMA synchronous = 0; PRAGMA journal_mode = OFF; ATTACH ?1 AS earlier; ATTACH ?2 AS later; BEGIN`, w.file("before"), other); err != nil {
		return image, err
	}
	before, beforeErr := s.objects("earlier")
	after, afterErr := s.objects("later")
	if err := cmp.Or(beforeErr, afterErr); err != nil {
		return image, err
	}
	image.Before, image.After = database.Missing(before, after), database.Missing(after, before)
	s.noteCounters("earlier", image.Before)
	s.noteCounters("later", image.After)
	all := slices.Concat(before, image.After)
	isReachable := reachable(w.call.Text, all)
	seen := map[string]bool{}
	for _, o := range all {
		if o.Kind != "table" || isVirtual(o) || seen[o.Name] || !isReachable[o.Name] {
			continue
		}
		seen[o.Name] = true
		t := database.Table{Name: o.Name, Root: o.Name}
		t.IsWhole = image.IsReplaced(t)
		if t.Old, err = s.keep(t, "old", "earlier", "later"); err != nil {
			return image, err
		}
		if t.New, err = s.keep(t, "new", "later", "earlier"); err != nil {
			return image, err
		}
		if t.IsWhole || t.Old.Count+t.New.Count > 0 {
			image.Tables = append(image.Tables, t)
		}
	}
	return image, s.run("COMMIT")
}

// keep stores the rows of a table that one database has and the other has not.
func (s *session) keep(t database.Table, side, in, notIn string) (kept database.Side, err error) {
	found, err := s.shapeOf(in, t.Name)
	if err != nil || found.columns == nil {
		return kept, err
	}
	kept = database.Side{Part: side + "_" + ident.Digest(t.Name)[:12], Columns: found.identity()}
	query := fmt.Sprintf("SELECT %s FROM %s.%s a", found.list("a"), in, quote(t.Name))
	if !t.IsWhole {
		query += fmt.Sprintf(" WHERE NOT EXISTS (SELECT 1 FROM %s.%s b WHERE %s)", notIn, quote(t.Name), found.sameRow("b", found, "a"))
	}
	if err := s.run(fmt.Sprintf("CREATE TABLE main.%s (%s); INSERT INTO main.%[1]s %[3]s", kept.Part, strings.Join(found.stored().columns, ", "), query)); err != nil {
		return kept, err
	}
	if kept.Count, err = s.number("SELECT count(*) FROM main." + kept.Part); err != nil {
		return kept, err
	}
	kept.Samples, err = s.texts(fmt.Sprintf("SELECT %s FROM main.%s LIMIT %d", found.asJSON(), kept.Part, database.MostSamples))
	return kept, err
}

// rowsPart is the name under which the file of rows is stored.
const rowsPart = "rows.db"

func (w *watch) Finish(ctx context.Context, succeeded bool) (database.Image, error) {
	found, err := w.compare(ctx, w.Path, "found")
	if err != nil {
		return found, fmt.Errorf("its rows could not be stored: %w", err)
	}
	own, err := w.attribute(ctx, rehearsal{name: "found", image: found}, succeeded)
	image := own.image
	if err != nil || len(image.Tables) == 0 {
		return image, err
	}
	return image, w.rows.Write(rowsPart, func(out io.Writer) error {
		file, err := os.Open(w.file(own.name + "-rows"))
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }() // it was only read
		_, err = io.Copy(out, file)
		return err
	})
}
