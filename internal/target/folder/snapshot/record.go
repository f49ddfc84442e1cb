package snapshot

import (
	"bytes"
	"database/sql"
	"encoding/gob"
	"errors"
	"time"

	"github.com/chronoguard/chronoguard/internal/sys/packed"
	"github.com/chronoguard/chronoguard/internal/target/folder/gitstate"
)

// A Record is what one step, or one undo, did to a folder. It is stored with
// encoding/gob, which keeps names that are not UTF-8. Fields may be added.
type Record struct {
	Name string
	// Call is the id of the call whose step needs the record.
	Call string
	Root string
	// Released is when the first snapshot had been taken, and the call could start. It is zero in format 1.
	Began, Released, Ended time.Time

	// Tree is the state of the whole folder as the step began, or zero if only the named paths are watched.
	Tree Digest
	// Later are the states that the folder has had since, while its call waited in a client's dialog.
	Later []Stretch
	// Named are the paths that the call says it changes. Where Trust is Explained, After is the state that it asks for.
	Named []Change
	// Saved are the states, as the step began, of the paths that it names within folders that are left out.
	Saved []Change
	// GitFolder and Places are those of the rules by which Tree was taken.
	GitFolder string
	Places    []Place
	// Repository and Index are set only in an open record of format 1, whose Tree lacks the files of git.
	Repository gitstate.State
	Index      Entry
	// Account is what the call says that it changes, and Session tells its conversation from others.
	Account Account
	Session string
	// LeavesRunning has a digest of each word of a command that goes on in the background.
	LeavesRunning []string
	// OthersTemporary is what mktemp had made before a command that runs it too.
	OthersTemporary []string

	Changes []Change
	Git     gitstate.Changes
	// Made are the repositories that the step made. Changes has only their plain files.
	Made []MadeRepository
	// Removed are those that an undo has removed, in the states that they had.
	Removed []MadeRepository
	// Packs have the objects that no ref leads to after the step, and that its undo needs. Their paths are those of git folders.
	Packs []Change
	// LeftOut are changes to things that snapshots do not hold.
	LeftOut []Change
	// Unwatched names some of the dependency folders, in which a change need not show.
	Unwatched string
	// IsWatched is set if the watcher saw the command. Hidden then says why it may not have seen all, and Caches are those that were written to.
	IsWatched bool
	Hidden    string
	Caches    []string
	// Losses say what else cannot be put back, and Notes what more a person should know.
	Losses, Notes []string
	// IsLate is set if the changes were looked for without word that the call had ended.
	IsLate bool
	// IsBrief is set if the call ended too soon for a person to have saved anything meanwhile.
	IsBrief bool
}

// A Stretch is a time at both ends of which a folder had one state.
type Stretch struct {
	Tree        Digest
	From, Until time.Time
}

// A MadeRepository is a git folder as its step left it. WorkTree is "" if that is not in the folder.
type MadeRepository struct {
	GitFolder, WorkTree string
	State               gitstate.State
}

// An Account is what a call says that it changes. Its paths are patterns, as snapshots name paths.
type Account struct {
	// Paths are changed themselves, and Trees with all that is in them.
	Paths, Trees []string
	// Removed are removed with all that is in them, or emptied.
	Removed []string
	Git     []GitCommand
	// NewWorkTrees are those that it adds. They may lie outside the folder.
	NewWorkTrees []string
	// IsComplete is set if the call runs no program that may change more.
	IsComplete bool
}

// A GitCommand is one run of git in the repository of a git folder.
type GitCommand struct {
	GitFolder, Name string
	Args            []string
}

// ErrDropped means that a record is no longer in the store.
var ErrDropped = errors.New("its snapshot has been dropped, or was taken on another machine")

func nanos(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixNano()
}

// Save stores a record with all content so far. If head is not nil, it becomes the folder's cache.
func (a *Access) Save(r Record, head *Tree) error {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(r); err != nil {
		return err
	}
	return a.save(func(tx *sql.Tx) error {
		_, err := tx.Exec(`INSERT OR REPLACE INTO records VALUES (?, ?, ?, ?, ?)`, r.Name, r.Call, nanos(r.Began), nanos(r.Ended), packed.Bytes(data.Bytes()))
		if err != nil || head == nil {
			return err
		}
		return setHead(tx, r.Root, head)
	})
}

// SaveHead stores a tree as the cache of its folder.
func (a *Access) SaveHead(root string, head *Tree) error {
	return a.save(func(tx *sql.Tx) error { return setHead(tx, root, head) })
}

func setHead(tx *sql.Tx, root string, head *Tree) error {
	_, err := tx.Exec(`INSERT OR REPLACE INTO heads VALUES (?, ?, ?)`, root, head.ID[:], time.Now().UnixNano())
	return err
}

// Forget removes the record of a step that was never made.
func (a *Access) Forget(name string) error {
	_, err := a.db.Exec(`DELETE FROM records WHERE name = ?`, name)
	return err
}

// Record returns the record of this name.
func (a *Access) Record(name string) (Record, error) {
	found, err := a.records(`WHERE name = ?`, name)
	if err == nil && len(found) == 0 {
		err = ErrDropped
	}
	if err != nil {
		return Record{}, err
	}
	return found[0], nil
}

// Beside returns the other records that have ended since one began, in that order,
// and then those that began within a day of it and have not ended.
func (a *Access) Beside(r Record) ([]Record, error) {
	return a.records(`WHERE name <> ? AND (ended > ? OR ended = 0 AND began > ?) ORDER BY ended = 0, ended`,
		r.Name, nanos(r.Began), nanos(r.Began.Add(-24*time.Hour)))
}

// BegunBetween returns the records of the steps that began within a time.
func (a *Access) BegunBetween(from, to time.Time) ([]Record, error) {
	return a.records(`WHERE began BETWEEN ? AND ?`, nanos(from), nanos(to))
}

// FirstEnded returns when the oldest of the steps ended, or the zero time if none has.
func (a *Access) FirstEnded() (time.Time, error) {
	var ended sql.NullInt64
	if err := a.db.QueryRow(`SELECT min(ended) FROM records WHERE ended > 0`).Scan(&ended); err != nil || !ended.Valid {
		return time.Time{}, err
	}
	return time.Unix(0, ended.Int64), nil
}

func (a *Access) records(where string, args ...any) (found []Record, err error) {
	rows, err := a.db.Query(`SELECT data FROM records `+where, args...)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }() // Err reports what matters
	for rows.Next() {
		var data []byte
		var r Record
		if err := rows.Scan(&data); err != nil {
			return nil, err
		}
		if data, err = packed.Unpack(data); err != nil {
			return nil, errDamaged
		}
		if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&r); err != nil {
			return nil, errDamaged
		}
		found = append(found, r)
	}
	return found, rows.Err()
}
