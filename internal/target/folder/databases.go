package folder

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
	"github.com/chronoguard/chronoguard/internal/target/folder/sqlitefile"
)

// This file makes one change of a SQLite database and the files beside it, and compares such states by their data.

func isDatabase(a *snapshot.Access, e snapshot.Entry) bool {
	return sqlitefile.MayHaveSize(e.Size) && a.Start(e, len(sqlitefile.Magic)) == sqlitefile.Magic
}

// joinDatabases replaces the changes to the files of each database by one to its data.
func (f *finding) joinDatabases() {
	var databases []string
	f.Changes = slices.DeleteFunc(f.Changes, func(c snapshot.Change) bool {
		main := sqlitefile.MainFileOf(c.Path)
		before, after := f.before.At(main), f.after.At(main)
		belongsToOne := isDatabase(f.access, before) || isDatabase(f.access, after) || main != c.Path && max(before.Kind, after.Kind) == snapshot.Huge
		isReplaced := before.Kind == snapshot.Folder || after.Kind == snapshot.Folder
		if belongsToOne && !isReplaced && main+"-shm" != c.Path { // that one has no data
			databases = append(databases, main)
		}
		return belongsToOne && !isReplaced
	})
	slices.Sort(databases)
	for _, main := range slices.Compact(databases) {
		f.addDatabase(main)
	}
	snapshot.SortChanges(f.Changes)
}

func (f *finding) addDatabase(main string) {
	c := snapshot.Change{Path: main, Before: f.before.At(main), After: f.after.At(main), IsDatabase: true}
	if c.Before.Kind.IsLeftOut() || c.After.Kind.IsLeftOut() { // an old log would not fit the file
		if !slices.ContainsFunc(f.LeftOut, func(other snapshot.Change) bool { return other.Path == main }) {
			f.addLeftOut(c)
		}
		return
	}
	var err error
	if c.Before, err = wholeDatabase(f.ctx, f.access, main, f.before.At); err != nil {
		f.Losses = append(f.Losses, "the database "+main+" is NOT put back, since no whole copy of it could be taken: "+err.Error())
		return
	}
	c.After, _ = wholeDatabase(f.ctx, f.access, main, f.after.At) // a database that the step has broken is compared by its file
	if !haveSameData(f.access, c.Before, c.After) {
		f.Changes = append(f.Changes, c)
	}
}

// wholeDatabase returns the state of a database with all that its logs have. With an error, it returns that of its file.
func wholeDatabase(ctx context.Context, a *snapshot.Access, main string, stateOf func(at string) snapshot.Entry) (snapshot.Entry, error) {
	parts := map[string]snapshot.Entry{"": stateOf(main)}
	for _, suffix := range sqlitefile.Logs {
		if log := stateOf(main + suffix); log.Size > 0 {
			parts[suffix] = log
		}
	}
	whole := parts[""]
	if len(parts) == 1 || !isDatabase(a, whole) {
		return whole, nil
	}
	err := withCopy(a, parts, func(copied string) error {
		if err := sqlitefile.FoldLogs(ctx, copied); err != nil {
			return err
		}
		file, err := os.Open(copied)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }() // it was only read
		folded, err := a.PutAll(file)
		if err == nil {
			whole.Size, whole.Digest = folded.Size, folded.Digest
		}
		return err
	})
	return whole, err
}

// withCopy writes stored files, by the ends of their names, to a scratch folder, and passes the start of their names to use.
func withCopy(a *snapshot.Access, parts map[string]snapshot.Entry, use func(copied string) error) error {
	scratch, err := os.MkdirTemp("", "chronoguard-copy")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	copied := filepath.Join(scratch, "copy")
	for suffix, e := range parts {
		if err := a.CopyToFile(copied+suffix, e); err != nil {
			return err
		}
	}
	return use(copied)
}

func haveSameData(a *snapshot.Access, one, other snapshot.Entry) bool {
	if one.Equal(other) || one.Mode != other.Mode || one.Size != other.Size || !isDatabase(a, one) || !isDatabase(a, other) {
		return one.Equal(other)
	}
	oneHash, otherHash := sqlitefile.NewHash(), sqlitefile.NewHash()
	return a.Copy(oneHash, one) == nil && a.Copy(otherHash, other) == nil && bytes.Equal(oneHash.Sum(nil), otherHash.Sum(nil))
}

// databaseOnDisk returns the present state of the database in a file.
func databaseOnDisk(ctx context.Context, a *snapshot.Access, name string) snapshot.Entry {
	whole, _ := wholeDatabase(ctx, a, name, func(part string) snapshot.Entry { // with a fault, it is like no stored state
		e, _ := a.LookAtLarge(part)
		return e
	})
	return whole
}

// asOfNow returns a change to a database with the present state in the place of each that has the same data.
func (d *decision) asOfNow(c snapshot.Change, now snapshot.Entry) snapshot.Change {
	if haveSameData(d.access, c.Before, now) {
		c.Before = now
	}
	if haveSameData(d.access, c.After, now) {
		c.After = now
	}
	return c
}

// objectionToDatabase says why a database cannot get a state, or returns "".
func (d *decision) objectionToDatabase(at string, now, want snapshot.Entry) string {
	isOpen, _ := sqlitefile.IsOpenElsewhere(d.abs(at))
	if isOpen && now.Kind == snapshot.File && (!isDatabase(d.access, now) || !isDatabase(d.access, want)) {
		return "is open in another program, which would go on with the old file; end that, and undo again"
	}
	return ""
}

// writeDatabase goes through SQLite, unless no program has the database open. It reports whether it has dealt with the action.
func (w *writer) writeDatabase(action snapshot.Change) (isDone bool, err error) {
	name := filepath.Join(w.root.Name(), action.Path)
	isOpen, isKnown := sqlitefile.IsOpenElsewhere(name)
	if !isOpen && isKnown || !isDatabase(w.access, action.Before) || !isDatabase(w.access, action.After) {
		return false, nil
	}
	return true, withCopy(w.access, map[string]snapshot.Entry{"": action.After}, func(copied string) error {
		if !w.isUnchanged(action) {
			return errJustChanged
		}
		if err := w.root.Chmod(action.Path, action.After.Mode|0o600); err != nil {
			return err
		}
		if err := sqlitefile.Overwrite(w.ctx, name, copied); err != nil {
			return err
		}
		return w.root.Chmod(action.Path, action.After.Mode)
	})
}

// removeCompanions comes before a database's file is replaced, since SQLite would apply an old log to the new file.
func (w *writer) removeCompanions(action snapshot.Change) {
	if !action.IsDatabase || action.Before.Kind != snapshot.File {
		return
	}
	for _, suffix := range sqlitefile.Companions {
		_ = w.root.Remove(action.Path + suffix) // mostly there is none
	}
}
