package sqlite

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/target/database"
)

// A row in SQLite does not say who wrote it. This file tells the call's change from others' by the rehearsals.

// attribute returns the call's own change, which is the one that was found or else one that was foreseen.
func (w *watch) attribute(ctx context.Context, found rehearsal, succeeded bool) (rehearsal, error) {
	commits, isCounted := w.Engine.commits()
	commits -= w.commits
	isCounted = isCounted && w.isCounted
	foreseen, isClear := w.likeliest(ctx, found)
	isAsForeseen := w.isSame(ctx, found, foreseen)
	switch {
	case succeeded && found.image.IsEmpty() && !foreseen.image.IsEmpty() && foreseen.failure == nil && !w.isRandom():
		return rehearsal{}, database.ErrElsewhere
	case found.image.IsEmpty() && (!succeeded || commits <= 1), !succeeded && foreseen.image.IsEmpty():
		return rehearsal{}, nil
	case !succeeded && len(w.script.Statements) == 1 && !strings.Contains(strings.ToUpper(w.call.Text), "FAIL"): // a statement fails as a whole
		return rehearsal{}, nil
	case isAsForeseen && (!isCounted || int(commits) <= len(w.script.Statements)):
		return found, nil
	case succeeded && isCounted && commits == 1 && (hasAsMany(found.image, w.rehearsals[0].image) || w.isRandom()):
		return found, nil // it differs by the time of day, or the like
	case succeeded && foreseen.failure != nil:
		return rehearsal{}, fmt.Errorf("its rehearsal failed, so its changes cannot be told from others': %w", foreseen.failure)
	case !succeeded || !isClear:
		return rehearsal{}, errors.New("another process wrote at the same moment, and the call's changes cannot be told from that")
	}
	// The undo's own check holds the foreseen rows against the real ones.
	for _, t := range foreseen.image.Tables {
		if t.Old.Count > t.New.Count && !w.isOnlyByKey(t) {
			foreseen.image.Loss = "rows that another process wrote to " + t.Name + " at the same moment may NOT be among them"
		}
	}
	if foreseen.image.IsEmpty() {
		foreseen.image.Loss = "another process wrote at the same moment, so it is NOT known whether the call changed rows of that"
	}
	return foreseen, nil
}

// likeliest returns the rehearsal that ran as the server did. isClear is false if only some of a cascade is found.
func (w *watch) likeliest(ctx context.Context, found rehearsal) (_ rehearsal, isClear bool) {
	plain, last := w.rehearsals[0], w.rehearsals[len(w.rehearsals)-1]
	switch {
	case len(w.rehearsals) == 1 || w.isSame(ctx, found, plain):
		return plain, true
	case w.includes(ctx, found, last):
		return last, true
	}
	for _, t := range last.image.Tables {
		if t.Old.Count == 0 {
			continue
		}
		also, err := w.count(ctx, t.Old.Part, "SELECT * FROM b.%[1]s INTERSECT SELECT * FROM a.%[1]s", found, last)
		anyway := int64(0)
		if at := indexOf(plain.image, t.Name); at >= 0 {
			anyway = plain.image.Tables[at].Old.Count
		}
		if indexOf(found.image, t.Name) >= 0 && (err != nil || also > anyway) {
			return last, false
		}
	}
	return plain, true
}

func indexOf(image database.Image, table string) int {
	return slices.IndexFunc(image.Tables, func(t database.Table) bool { return t.Name == table })
}

// byKey matches a DELETE of one row by one column.
var byKey = regexp.MustCompile(`(?is)^DELETE\s+FROM\s+\S+\s+WHERE\s+"?(\w+)"?\s*=\s*(\d+|'[^']*'|\?\d*|\$1)\s*$`)

// isOnlyByKey reports whether the call has deleted the one row that it could, by its primary key. It can then have taken no row of another's.
func (w *watch) isOnlyByKey(t database.Table) bool {
	named := byKey.FindStringSubmatch(w.script.Statements[0].Text)
	if named == nil || len(w.script.Statements) > 1 || t.Old.Count != 1 || !strings.EqualFold(strings.Trim(w.script.Writes()[0].Table, `"`), t.Name) {
		return false
	}
	return strings.EqualFold(w.keys[t.Name], named[1])
}

func (w *watch) isRandom() bool { return slices.Contains(w.script.Calls, "random") }

// hasAsMany reports whether an image has at least as many rows of each table as another, which has some.
func hasAsMany(more, fewer database.Image) bool {
	return !fewer.IsEmpty() && !slices.ContainsFunc(fewer.Tables, func(want database.Table) bool {
		at := indexOf(more, want.Name)
		return at < 0 || more.Tables[at].Old.Count < want.Old.Count || more.Tables[at].New.Count < want.New.Count
	})
}

func (w *watch) isSame(ctx context.Context, a, b rehearsal) bool {
	return w.includes(ctx, a, b) && w.includes(ctx, b, a)
}

// includes reports whether one run has made every change that another has.
func (w *watch) includes(ctx context.Context, whole, part rehearsal) bool {
	if !part.image.IsEmpty() && !hasAsMany(whole.image, part.image) || len(database.Missing(part.image.After, whole.image.After)) > 0 {
		return false
	}
	for _, t := range part.image.Tables {
		for _, side := range []database.Side{t.Old, t.New} {
			if side.Count == 0 {
				continue
			}
			lacking, err := w.count(ctx, side.Part, "SELECT * FROM b.%[1]s EXCEPT SELECT * FROM a.%[1]s", whole, part)
			if err != nil || lacking > 0 {
				return false
			}
		}
	}
	return true
}

// count returns how many rows a query on one part of two runs gives. They are attached as a and b.
func (w *watch) count(ctx context.Context, part, query string, a, b rehearsal) (int64, error) {
	s, err := open(ctx, w.file("before"), "ro")
	if err != nil {
		return 0, err
	}
	defer s.close()
	if err := s.run("ATTACH ?1 AS a; ATTACH ?2 AS b", w.file(a.name+"-rows"), w.file(b.name+"-rows")); err != nil {
		return 0, err
	}
	return s.number("SELECT count(*) FROM (" + fmt.Sprintf(query, part) + ")")
}
