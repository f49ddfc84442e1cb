package snapshot

import (
	"iter"
	"path"
	"path/filepath"
	"strings"
)

// A snapshot names a path in one of three ways, always with forward slashes. One in the
// folder starts from there. So does one in the git folder of a linked work tree, and it
// then begins with "..". Any other is *elsewhere*, and is absolute.

// IsElsewhere reports whether a path is absolute.
func IsElsewhere(at string) bool { return strings.HasPrefix(at, "/") || filepath.VolumeName(at) != "" }

// IsOutside reports whether a path is not in the folder.
func IsOutside(at string) bool { return at == ".." || strings.HasPrefix(at, "../") || IsElsewhere(at) }

// IsTop reports whether a path has nothing above it that a snapshot could name.
func IsTop(at string) bool {
	return at == "." || at == ".." || at == "/" || at == filepath.VolumeName(at)
}

// Above yields the folders that a path lies in, innermost first, without the top.
func Above(at string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for folder := path.Dir(at); !IsTop(folder) && yield(folder); {
			folder = path.Dir(folder)
		}
	}
}

// Within reports whether a path is another, or lies in it. The folder itself is ".".
func Within(inner, outer string) bool {
	if outer == "." {
		return !IsElsewhere(inner)
	}
	return inner == outer || strings.HasPrefix(inner, outer) && inner[len(outer)] == '/'
}

// Abs returns where a path of the folder root is on the disk.
func Abs(root, at string) string {
	if IsElsewhere(at) {
		return filepath.Clean(filepath.FromSlash(at + "/"))
	}
	return filepath.Join(root, filepath.FromSlash(at))
}

// Abs returns where a path is on the disk.
func (r Rules) Abs(at string) string { return Abs(r.Root, at) }

// NameOf returns a real path as snapshots name it.
func (r Rules) NameOf(real string) string {
	if real == r.Root {
		return "."
	}
	if rest, isInside := strings.CutPrefix(real, r.Root+string(filepath.Separator)); isInside {
		return filepath.ToSlash(rest)
	}
	if IsOutside(r.GitFolder) {
		if relative, err := filepath.Rel(r.Root, real); err == nil && r.IsInOwnGit(filepath.ToSlash(relative)) {
			return filepath.ToSlash(relative)
		}
	}
	return filepath.ToSlash(real)
}

// namesOf returns the top from which a path starts, and the names on the way from there.
func namesOf(at string) (top string, names []string) {
	if !IsElsewhere(at) {
		return ".", strings.Split(at, "/")
	}
	volume := filepath.VolumeName(at)
	return volume + "/", strings.FieldsFunc(at[len(volume):], func(r rune) bool { return r == '/' })
}
