package trace

import (
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
)

// A zone says how the paths in one folder are treated.
type zone struct {
	device uint64
	// passes is set if nothing there is noted. cache is then the one that it lies in, if any.
	passes bool
	cache  string
	// remade is set within a folder that a tool makes again.
	remade *remadeFolder
}

// A remadeFolder is kept like any other while a command changes little of it, as a patch does.
// An install or a build changes much, and to keep that would double its time.
type remadeFolder struct {
	path   string
	before snapshot.Entry
	paths  int
	bytes  int64
	isBulk bool
}

// How much of such a folder is kept.
const (
	maxRemadePaths = 100
	maxRemadeBytes = 8 << 20
)

func (z zone) isNoted() bool { return !z.passes && (z.remade == nil || !z.remade.isBulk) }

// isRemadeFolder reports whether a path of the zone is itself the folder that a tool makes again.
func (z zone) isRemadeFolder(real string) bool { return z.remade != nil && z.remade.path == real }

// zoneOf returns the zone of a path. If that is or will be a folder, its own name counts.
func (r *Recorder) zoneOf(real string, isFolder bool) zone {
	if known, isKnown := r.zones[real]; isKnown && (isFolder || known.passes) {
		return known
	}
	var z zone
	if real != "/" {
		z = r.zoneOf(path.Dir(real), true)
	}
	switch {
	case real == r.ticket.Root:
		z = zone{device: z.device}
	case slices.Contains(r.ticket.Others, real):
		z = zone{device: z.device, passes: true}
	case z.passes || z.remade != nil:
	case !project.Contains(r.ticket.Root, real) && r.passesElsewhere(real, isFolder):
		z.passes = true
		z.cache = CacheOf(real)
		r.zones[real] = z
	case isFolder:
		z = r.narrowed(z, real)
	}
	if isFolder {
		var stat unix.Stat_t
		if unix.Stat(real, &stat) == nil {
			z.device = stat.Dev
		}
		r.zones[real] = z
	}
	return z
}

// passesElsewhere takes a path outside the project, in a folder that is noted.
func (r *Recorder) passesElsewhere(real string, isFolder bool) bool {
	if slices.Contains(TemporaryFolders(), path.Dir(real)) {
		return CacheOf(real) != "" || r.paths[real] == nil && snapshot.Stat(real).Kind == snapshot.Absent
	}
	mayBeCache := isFolder || path.Base(real)[0] == '.'
	return mayBeCache && (IsOfSystem(real) || CacheOf(real) != "")
}

// narrowed returns the zone of a folder that lies in an ordinary one.
func (r *Recorder) narrowed(z zone, real string) zone {
	at := r.rules.NameOf(real)
	switch before := snapshot.Stat(real); r.rules.KindOfFolder(at) {
	case snapshot.Cache:
		z.passes = true
	case snapshot.Dependencies:
		isNew := before.Kind == snapshot.Absent && (r.paths[real] == nil || r.paths[real].wasAbsent)
		if isNew || before.Kind == snapshot.Folder && r.canBeMadeAgain(at) {
			z.remade = &remadeFolder{path: real, before: before}
		}
	default:
	}
	return z
}

// spend counts a path or some bytes against a folder that a tool makes again. It reports whether that is still kept.
func (r *Recorder) spend(z zone, paths int, bytes int64) (isKept bool, err error) {
	f := z.remade
	if f == nil {
		return true, nil
	}
	f.paths += paths
	f.bytes += bytes
	if !f.isBulk && (f.paths > maxRemadePaths || f.bytes > maxRemadeBytes) {
		f.isBulk = true
		err = r.add(note{Kind: bulk, Path: f.path, State: f.before})
	}
	return !f.isBulk, err
}
