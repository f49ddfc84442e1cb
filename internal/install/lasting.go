package install

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/sys/files"
)

// A Program is the binary that is running. A client's config needs a path of it that lasts, since a hook that is gone blocks every tool.
type Program struct {
	Path, Version string
	// StateFolder gets a copy of it if its own path will not last.
	StateFolder string
}

// LastingPath returns the path for a client's config, and whether that is a copy which [Program.Keep] has to make.
func (p Program) LastingPath() (path string, isCopy bool) {
	if willVanish(p.Path) && files.Real(p.Path) != files.Real(p.copyPath()) {
		return p.copyPath(), true
	}
	// A package manager keeps the link in PATH, and changes the folder that it leads to with each version.
	link, err := exec.LookPath("chronoguard")
	leadsHere := err == nil && files.Real(link) == files.Real(p.Path)
	if leadsHere && !willVanish(link) {
		return link, false
	}
	return p.Path, false
}

// willVanish recognises the folders of go run, npx and npm, and all that is cached or temporary.
func willVanish(path string) bool {
	cache, _ := os.UserCacheDir() // without it, nothing lies there
	isPassing := func(part string) bool { return part == "node_modules" || strings.HasPrefix(part, "go-build") }
	folder := files.Real(filepath.Dir(path))
	return slices.ContainsFunc(strings.Split(filepath.ToSlash(path), "/"), isPassing) ||
		project.Contains(files.Real(os.TempDir()), folder) || cache != "" && project.Contains(files.Real(cache), folder)
}

func (p Program) copyPath() string {
	if runtime.GOOS == "windows" {
		return filepath.Join(p.StateFolder, "bin", "chronoguard.exe")
	}
	return filepath.Join(p.StateFolder, "bin", "chronoguard")
}

func (p Program) versionPath() string { return filepath.Join(p.StateFolder, "bin", "version") }

// Keep makes the copy, or brings it level with this program.
func (p Program) Keep() error {
	content, err := os.ReadFile(p.Path)
	if err != nil {
		return err
	}
	if kept, _ := os.ReadFile(p.copyPath()); bytes.Equal(kept, content) { // mostly there is none
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(p.copyPath()), 0o700); err != nil {
		return err
	}
	if runtime.GOOS == "windows" { // a program that is running can be moved there, but not replaced
		_ = os.Rename(p.copyPath(), p.copyPath()+".old")
	}
	if err := files.Replace(p.copyPath(), content, 0o755); err != nil {
		return fmt.Errorf("copying chronoguard to %s: %w", p.copyPath(), err)
	}
	return files.Replace(p.versionPath(), []byte(p.Version), 0o600)
}

// UpgradeCopy replaces a copy of an earlier version, which could not open what this one stores.
func (p Program) UpgradeCopy() error {
	kept, err := os.ReadFile(p.versionPath())
	if err != nil || semver.Compare(p.Version, string(kept)) <= 0 {
		return nil
	}
	return p.Keep()
}
