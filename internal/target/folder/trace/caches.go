package trace

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/sys/files"
)

// This file lists the places outside a project of which nothing is kept.

const (
	// homeCaches are filled again by their tools, or hold only their logs and counters.
	homeCaches = `.cache .npm .node-gyp .yarn/berry .pnpm-store .local/share/pnpm/store .local/state/pnpm .bun/install/cache .config/configstore
		go/pkg/mod go/pkg/sumdb .config/go/telemetry .cargo/registry .cargo/git .cargo/.package-cache .cargo/.package-cache-mutate .cargo/.global-cache
		.gradle/caches .gradle/daemon .gradle/native .gradle/wrapper .m2/repository .ivy2/cache .nuget/packages .pub-cache .conda/pkgs .ccache
		.composer/cache .bundle/cache .docker/buildx .kube/cache`
	cacheVariables = "XDG_CACHE_HOME GOCACHE GOMODCACHE npm_config_cache YARN_CACHE_FOLDER PIP_CACHE_DIR UV_CACHE_DIR CCACHE_DIR"
	// temporaryCaches stand at the top of a folder for temporary files.
	temporaryCaches = "node-compile-cache v8-compile-cache* jest jest_* tsx-* pytest-of-* hsperfdata_* metro-cache"
)

var caches = sync.OnceValue(func() (folders []string) {
	home, _ := os.UserHomeDir() // without it, there are fewer
	for name := range strings.FieldsSeq(homeCaches) {
		folders = append(folders, filepath.Join(home, name))
	}
	for variable := range strings.FieldsSeq(cacheVariables) {
		folders = append(folders, os.Getenv(variable))
	}
	for i, folder := range folders {
		folders[i] = files.Real(folder)
	}
	return slices.DeleteFunc(folders, func(folder string) bool {
		return !filepath.IsAbs(folder) || project.HoldsHome(folder) || slices.Contains(TemporaryFolders(), folder)
	})
})

// TemporaryFolders returns the real folders for temporary files.
var TemporaryFolders = sync.OnceValue(func() []string { return []string{files.Real(os.TempDir()), files.Real("/tmp")} })

// CacheOf returns the cache that a real path is or lies in, or "".
func CacheOf(real string) string {
	for _, folder := range caches() {
		if project.Contains(folder, real) {
			return folder
		}
	}
	top := TemporaryTop(real)
	for pattern := range strings.FieldsSeq(temporaryCaches) {
		if isMatch, _ := path.Match(pattern, filepath.Base(top)); isMatch { // the patterns are well formed
			return top
		}
	}
	return ""
}

// TemporaryTop returns the path at the top of a folder for temporary files that a real path lies in, or "".
func TemporaryTop(real string) string {
	for _, folder := range TemporaryFolders() {
		if real != folder && project.Contains(folder, real) {
			name, _, _ := strings.Cut(real[len(folder)+1:], string(filepath.Separator))
			return filepath.Join(folder, name)
		}
	}
	return ""
}

// IsOfSystem reports whether a real path only looks like a file, or lasts no longer than the programs that use it.
func IsOfSystem(real string) bool {
	return slices.ContainsFunc([]string{"/dev", "/proc", "/sys", "/run/user"}, func(folder string) bool { return project.Contains(folder, real) })
}
