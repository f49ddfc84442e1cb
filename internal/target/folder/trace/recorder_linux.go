package trace

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/sys/watch"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
	"github.com/chronoguard/chronoguard/internal/target/folder/sqlitefile"
)

// A Recorder keeps what one shell's processes are about to change. One goroutine uses it at a time.
//
// It notes the state of a path when that is first touched. It keeps the content of a file only when that is about
// to be destroyed, under whichever name the file has by then. So a move copies nothing.
type Recorder struct {
	*Log
	ticket         Ticket
	rules          snapshot.Rules
	canBeMadeAgain func(at string) bool

	zones map[string]zone
	paths map[string]*touched
	// open has the paths that a process may still be writing to.
	open      map[string]*touched
	originals map[inode]*original
	// settledNames has the paths under which a file with hard links has settled.
	settledNames map[uint64][]string
	// streams are the files to which the client has led the shell's output.
	streams map[inode]bool
	caches  map[string]bool
	// hasHardLinks is set once an original, or a file that has settled, may be reached by a name that is not noted.
	hasHardLinks bool
	// hasMoved is set once an original may be at a path that was absent.
	hasMoved bool
	// call is the one that is being judged, or else the last.
	call    *moment
	writers writers
	files   int
	bytes   int64
}

type inode struct{ device, number uint64 }

// An original is a file that was there before the command touched it.
type original struct {
	number int
	state  snapshot.Entry
	// isLinked is set if its copy is only another name of the file itself.
	isKept, isLinked bool
}

// maxPaths is how many one command can have noted.
const maxPaths = 500_000

// NewRecorder begins the log of one shell. canBeMadeAgain takes a dependency or build folder, as rules name it.
func (f Folder) NewRecorder(t Ticket, rules snapshot.Rules, canBeMadeAgain func(at string) bool) (*Recorder, error) {
	log, err := f.NewLog(t.Call)
	r := &Recorder{
		Log: log, ticket: t, rules: rules, canBeMadeAgain: canBeMadeAgain, zones: map[string]zone{}, paths: map[string]*touched{},
		open: map[string]*touched{}, originals: map[inode]*original{}, streams: map[inode]bool{}, caches: map[string]bool{},
		settledNames: map[uint64][]string{},
	}
	for _, stream := range []int{unix.Stdout, unix.Stderr} {
		var stat unix.Stat_t
		if unix.Fstat(stream, &stat) == nil {
			r.streams[inode{stat.Dev, stat.Ino}] = true
		}
	}
	return r, err
}

// Before keeps all that a call may change. An error says what cannot be kept, and why.
func (r *Recorder) Before(call watch.Call) error {
	r.call = &moment{thread: call.Process}
	defer func() { r.call.at = time.Now() }()
	if r.isRoutine(call) {
		return nil
	}
	switch call.Op {
	case watch.Write:
		return r.beforeWrite(call.Path)
	case watch.Make:
		return r.see(r.find(call.Path))
	case watch.MakeFolder:
		return r.see(r.findAs(call.Path, true))
	case watch.Remove:
		return r.beforeRemoval(r.find(call.Path))
	case watch.Move:
		if call.ReplacesNothing && snapshot.Stat(call.To).Kind != snapshot.Absent { // it fails
			return nil
		}
		return r.beforeMove(call.Path, call.To)
	case watch.Swap:
		return cmp.Or(r.beforeMoveOfTree(r.find(call.Path), call.To), r.beforeMoveOfTree(r.find(call.To), call.Path))
	case watch.Link:
		source := r.find(call.Path)
		err := cmp.Or(r.see(source), r.see(r.find(call.To)))
		r.hasHardLinks = r.hasHardLinks || r.unkept(source) != nil
		return err
	case watch.SetMode:
		return r.beforeNewMode(r.find(call.Path))
	case watch.SetTimes:
		return r.beforeNewTimes(call.Path)
	case watch.SetOwner:
		return r.beforeNewOwner(call)
	default:
		return nil
	}
}

// isRoutine reports whether a call is known to need nothing, without a look at the disk. That is so for most calls of an install.
func (r *Recorder) isRoutine(call watch.Call) bool {
	if call.To != "" || r.hasHardLinks {
		return false
	}
	if known := r.paths[call.Path]; known != nil {
		isBeingMade := known.wasAbsent && known.left == nil && known.inode == 0 && !r.hasMoved
		if isBeingMade {
			known.last = r.call
		}
		return isBeingMade
	}
	z, isKnown := r.zones[path.Dir(call.Path)]
	return isKnown && !z.isNoted() && (z.cache == "" || r.caches[z.cache]) && call.Path != r.ticket.Root && !IsOfSystem(call.Path)
}

// A thing is a path as it is now.
type thing struct {
	path string
	snapshot.Entry
	zone zone
}

func (t thing) inode() inode { return inode{t.zone.device, t.Stamp.Inode} }

func (t thing) isFile() bool { return t.Kind == snapshot.File || t.Kind == snapshot.Huge }

func (r *Recorder) find(real string) thing { return r.findAs(real, false) }

func (r *Recorder) findAs(real string, willBeFolder bool) thing {
	e := snapshot.Stat(real)
	return thing{real, e, r.zoneOf(real, e.Kind == snapshot.Folder || willBeFolder && e.Kind == snapshot.Absent)}
}

// see notes a path that is about to change.
func (r *Recorder) see(t thing) error {
	if cached := t.zone.cache; cached != "" && !r.caches[cached] {
		r.caches[cached] = true
		return r.add(note{Kind: cache, Path: cached})
	}
	if known := r.paths[t.path]; known != nil {
		return r.resume(t, known)
	}
	if !t.zone.isNoted() || t.Kind == snapshot.Unreadable || r.streams[t.inode()] { // a path that cannot be looked at cannot be changed either
		return nil
	}
	if isKept, err := r.spend(t.zone, 1, 0); !isKept {
		return err
	}
	if len(r.paths) >= maxPaths {
		return fmt.Errorf("the command has changed over %d paths, which is the limit", maxPaths)
	}
	n := note{Kind: seen, Path: t.path, State: t.AsOf(time.Now())}
	if t.isFile() {
		n.Number, n.State = r.originalOf(t, n.State)
	} else if t.Kind == snapshot.Link {
		n.Text, _ = os.Readlink(t.path) // it has just been seen
	}
	if err := r.add(n); err != nil {
		return err
	}
	r.paths[t.path] = &touched{wasAbsent: t.Kind == snapshot.Absent}
	return r.resume(t, r.paths[t.path])
}

// originalOf returns the number and the first state of a file that is seen under a new name.
func (r *Recorder) originalOf(t thing, now snapshot.Entry) (int, snapshot.Entry) {
	known := r.originals[t.inode()]
	hadOtherNames := known != nil && known.state.Stamp.OtherNames > 0
	if hadOtherNames && known.state.IsSameFileAt(t.path, t.path) { // the inode may have been used again
		return known.number, known.state
	}
	r.files++
	r.hasHardLinks = r.hasHardLinks || now.Stamp.OtherNames > 0
	r.originals[t.inode()] = &original{number: r.files, state: now}
	return r.files, now
}

func (r *Recorder) beforeWrite(real string) error {
	t := r.find(real)
	switch {
	case t.Kind == snapshot.Special && isDisk(real):
		return errors.New("it is a disk")
	case t.Kind == snapshot.Special || t.Kind == snapshot.Folder:
		return nil
	}
	if err := cmp.Or(r.keepLogsOf(t), r.see(t), r.resumeOtherNames(t)); err != nil {
		return err
	}
	if err := r.keepCopy(t); err != nil && unix.Access(real, unix.W_OK) == nil {
		return err
	}
	known := r.paths[real]
	if known == nil || known.wasAbsent || !t.isFile() {
		return nil
	}
	known.inode = t.Stamp.Inode
	return r.countOpening(real, known)
}

func isDisk(real string) bool {
	var stat unix.Stat_t
	return unix.Stat(real, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFBLK && unix.Access(real, unix.W_OK) == nil
}

// keepLogsOf keeps the files beside one that may be a SQLite database, since its newest rows may be there.
func (r *Recorder) keepLogsOf(t thing) error {
	if !t.isFile() || r.paths[t.path] != nil || !t.zone.isNoted() || !sqlitefile.MayHaveSize(t.Size) {
		return nil
	}
	for _, suffix := range sqlitefile.Logs {
		if log := r.find(t.path + suffix); log.isFile() {
			if err := cmp.Or(r.see(log), r.keepCopy(log)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Recorder) beforeRemoval(t thing) error {
	if err := cmp.Or(r.keepLogsOf(t), r.see(t)); err != nil {
		return err
	}
	r.forget(t.path)
	if err := r.keepRemoved(t); err != nil && unix.Access(path.Dir(t.path), unix.W_OK) == nil {
		return err
	}
	return nil
}

func (r *Recorder) beforeMove(from, to string) error {
	source := r.find(from)
	if source.Kind == snapshot.Absent {
		return nil
	}
	replaced := r.findAs(to, source.Kind == snapshot.Folder)
	if strings.EqualFold(from, to) && from != to && source.inode() == replaced.inode() && !source.HasOtherNames() {
		return r.Lost("the name of " + from + " is NOT put back")
	}
	if err := r.beforeRemoval(replaced); err != nil {
		return err
	}
	return r.beforeMoveOfTree(source, to)
}

// beforeMoveOfTree notes a path and all below it, at both places.
func (r *Recorder) beforeMoveOfTree(source thing, to string) error {
	destination := r.findAs(to, source.Kind == snapshot.Folder)
	if destination.zone.isRemadeFolder(to) && source.zone.remade == nil { // what is kept stays so, whatever its new name
		destination.zone.remade = nil
		r.zones[to] = destination.zone
	}
	defer r.forget(source.path)
	defer r.forget(to)
	if err := cmp.Or(r.keepLogsOf(source), r.see(source), r.see(destination)); err != nil {
		return err
	}
	r.hasMoved = r.hasMoved || r.unkept(source) != nil
	if source.isFile() && !r.canFollow(source, destination.zone) {
		return r.keepCopy(source)
	}
	isWholeRemadeFolder := source.zone.isRemadeFolder(source.path) && source.zone.remade.before.Kind == snapshot.Folder
	if isWholeRemadeFolder && r.canMoveBack(source) {
		_, err := r.spend(source.zone, maxRemadePaths+1, 0)
		return err
	}
	if source.Kind != snapshot.Folder || source.zone.passes && !destination.zone.isNoted() {
		return nil
	}
	entries, err := os.ReadDir(source.path)
	for _, entry := range entries {
		if err := r.beforeMoveOfTree(r.find(source.path+"/"+entry.Name()), to+"/"+entry.Name()); err != nil {
			return err
		}
	}
	return err
}

// canFollow reports whether a file can be found again after its move.
func (r *Recorder) canFollow(source thing, to zone) bool {
	return !to.passes && to.remade == nil && (source.Kind != snapshot.Huge || r.canMoveBack(source))
}

// canMoveBack reports whether an undo could move something as a whole, which it does by way of the project's folder.
func (r *Recorder) canMoveBack(t thing) bool {
	return t.zone.device == r.zoneOf(r.ticket.Root, true).device
}

func (r *Recorder) beforeNewMode(t thing) error {
	if err := r.see(t); err != nil || t.Kind != snapshot.Huge {
		return err
	}
	return r.keepCopy(t) // only a kept file of that size is put back
}

func (r *Recorder) beforeNewTimes(real string) error {
	if r.paths[real] == nil && !r.hasHardLinks {
		return nil
	}
	t := r.find(real)
	if err := r.resumeOtherNames(t); err != nil || r.paths[real] == nil {
		return err
	}
	return cmp.Or(r.see(t), r.keepCopy(t))
}

func (r *Recorder) beforeNewOwner(call watch.Call) error {
	t, known := r.find(call.Path), r.paths[call.Path]
	var stat unix.Stat_t
	if known != nil && known.wasAbsent || !t.zone.isNoted() || unix.Lstat(call.Path, &stat) != nil {
		return nil
	}
	isNewUser := call.User >= 0 && call.User != int(stat.Uid) && os.Geteuid() == 0
	isNewGroup := call.Group >= 0 && call.Group != int(stat.Gid) && (os.Geteuid() == 0 || os.Geteuid() == int(stat.Uid))
	if !isNewUser && !isNewGroup {
		return nil
	}
	return r.Lost("the owner of " + project.Abbreviated(call.Path) + " is NOT put back")
}

// Lost notes a sentence on something that no undo puts back.
func (r *Recorder) Lost(sentence string) error { return r.add(note{Kind: loss, Text: sentence}) }

// unkept returns the original that a thing is, unless that has a copy of its own.
func (r *Recorder) unkept(t thing) *original {
	o := r.originals[t.inode()]
	if !t.isFile() || o == nil || o.isKept && !o.isLinked {
		return nil
	}
	return o
}

// reserve finds room for an original. It reports false if that need not be kept after all.
func (r *Recorder) reserve(t thing, o *original) (isWanted bool, err error) {
	if o.isKept {
		return true, nil
	}
	if isWanted, err = r.spend(t.zone, 0, t.Size); !isWanted && t.Stamp.OtherNames == 0 {
		return false, err
	}
	if r.bytes+t.Size > r.ticket.Limit {
		return false, fmt.Errorf("its %s do not fit into the %s that --snapshot-size allows", humanize.IBytes(uint64(t.Size)), humanize.IBytes(uint64(r.ticket.Limit)))
	}
	r.bytes += t.Size
	return true, nil
}

// keepRemoved gives a file that is about to lose its only name another, which is far quicker than a copy.
func (r *Recorder) keepRemoved(t thing) error {
	o := r.unkept(t)
	if o == nil || o.isKept {
		return nil
	}
	if isWanted, err := r.reserve(t, o); !isWanted {
		return err
	}
	isOursToRead := t.Mode&0o400 != 0 || os.Geteuid() == 0
	if t.Stamp.OtherNames == 0 && isOursToRead && unix.Link(t.path, copyOf(r.stem, o.number)) == nil {
		o.isKept, o.isLinked = true, true
		return nil
	}
	return r.copy(t, o)
}

func (r *Recorder) keepCopy(t thing) error {
	o := r.unkept(t)
	if o == nil {
		return nil
	}
	if isWanted, err := r.reserve(t, o); !isWanted {
		return err
	}
	return r.copy(t, o)
}

// copy gives the copy its name only once it is whole. Where the file system can share blocks, io.Copy has it do so.
func (r *Recorder) copy(t thing, o *original) error {
	partial := r.stem + ".partial"
	err := copyFile(t.path, partial)
	if err == nil {
		err = os.Rename(partial, copyOf(r.stem, o.number))
	}
	if err != nil {
		_ = os.Remove(partial) // the disk may be full
		r.bytes -= t.Size
		return err
	}
	o.isKept, o.isLinked = true, false
	return nil
}

func copyFile(from, to string) error {
	source, err := os.OpenFile(from, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }() // it was only read
	copied, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, source)
	return errors.Join(err, copied.Close())
}
