// Package config fills in settings that were not given as flags: from
// CHRONOGUARD_<FLAG> in the environment, and then from the config file.
package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/chronoguard/chronoguard/internal/config/yamlfile"
	"github.com/chronoguard/chronoguard/internal/sys/files"
)

// A File is a config file. It is empty if there is none.
type File struct {
	Path   string
	values map[string]yamlfile.Node
}

// Load reads the file at path, whose keys may be the names of settings. A
// missing file is an error only if it was asked for.
func Load(path string, asked bool, settings *pflag.FlagSet) (*File, error) {
	f := &File{Path: path, values: map[string]yamlfile.Node{}}
	content, err := os.ReadFile(path)
	if _, statErr := os.Lstat(path); err != nil && statErr != nil && !asked && !errors.Is(statErr, fs.ErrPermission) {
		return f, misnamed(path)
	} else if err != nil {
		return nil, err
	}
	fields := yamlfile.Fields{}
	keep := func(key string) {
		fields[key] = func(n yamlfile.Node) error {
			if !n.IsNull() {
				f.values[key] = n
			}
			return nil
		}
	}
	keep("rules")
	keep("slack")
	settings.VisitAll(func(flag *pflag.Flag) { keep(flag.Name) })
	delete(fields, "config")
	root, err := yamlfile.Parse(content)
	if err == nil {
		err = root.Read(fields)
	}
	return f, f.locate(err)
}

// misnamed keeps rules from being ignored for the sake of a letter.
func misnamed(path string) error {
	other := strings.TrimSuffix(path, ".yaml") + ".yml"
	if _, err := os.Stat(other); err == nil {
		return fmt.Errorf("%s is not read; rename it to %s", other, filepath.Base(path))
	}
	return nil
}

func (f *File) locate(err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", f.Path, err)
	}
	return nil
}

// FromEnv returns the environment's value for a flag, or "".
func FromEnv(flag string) (variable, value string) {
	variable = "CHRONOGUARD_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
	// A set-up that was made for ChronoMCP must not lose its warning of production.
	if flag == "env" && os.Getenv(variable) == "" {
		variable = "CHRONOMCP_ENV"
	}
	return variable, strings.TrimSpace(os.Getenv(variable))
}

// Fill sets a flag that was not given, if the environment or the file has a value.
func (f *File) Fill(flag *pflag.Flag) error {
	if flag.Changed {
		return nil
	}
	if variable, value := FromEnv(flag.Name); value != "" {
		for line := range strings.Lines(value) {
			if err := flag.Value.Set(strings.TrimSpace(line)); err != nil {
				return fmt.Errorf("%s: %w", variable, err)
			}
		}
		return nil
	}
	n, ok := f.values[flag.Name]
	if !ok {
		return nil
	}
	set := yamlfile.Scalar(func(value string) error {
		if path, ok := flag.Value.(*Path); ok && !slices.Contains(path.Words, strings.ToLower(value)) {
			value = f.Resolve(value)
		}
		if err := flag.Value.Set(value); err != nil {
			return fmt.Errorf("%s: %w", flag.Name, err)
		}
		return nil
	})
	if _, many := flag.Value.(*List); many && n.IsList() {
		set = yamlfile.List(set)
	}
	return f.locate(set(n))
}

// Resolve takes a path from the file's own folder, never from the working
// folder, which the agent can write.
func (f *File) Resolve(path string) string {
	if path = files.ExpandHome(path); path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(f.Path), path)
}

// Section hands a part of the file, such as its rules, to the package that
// understands it. read is not called if the file has no such key.
func (f *File) Section(key string, read yamlfile.Reader) error {
	n, ok := f.values[key]
	if !ok {
		return nil
	}
	return f.locate(read(n))
}

// Has reports whether the file gives a key a value.
func (f *File) Has(key string) bool {
	_, has := f.values[key]
	return has
}
