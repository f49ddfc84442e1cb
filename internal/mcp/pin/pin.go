// Package pin freezes a server's tool definitions in a file that people review.
package pin

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/chronoguard/chronoguard/internal/mcp/upstream"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// A File is the content of a lock file.
type File struct {
	Version int                       `json:"version"`
	Server  string                    `json:"server"`
	Tools   map[string]jsontext.Value `json:"tools"`

	path string
}

// Of pins a server's tools.
func Of(server string, catalog *upstream.Catalog) *File {
	f := &File{Version: 1, Server: server, Tools: map[string]jsontext.Value{}}
	for _, tool := range catalog.Tools {
		f.Tools[tool.Name] = jsontext.Value(tool.Canonical())
	}
	return f
}

// Read reads a lock file.
func Read(path string) (*File, error) {
	text, err := files.ReadText(path)
	if err != nil {
		return nil, fmt.Errorf("%w; write it with `chronoguard pin %s -- SERVER`", err, path)
	}
	var f File
	switch err := rawjson.Decode(text, &f); {
	case err != nil:
		return nil, fmt.Errorf("%s is not a pin file: %w", path, err)
	case f.Version > 1:
		return nil, fmt.Errorf("%s has version %d, and this chronoguard reads version 1; upgrade it", path, f.Version)
	case f.Version < 1 || f.Tools == nil:
		return nil, fmt.Errorf(`%s is not a pin file: it needs the keys "version" and "tools", in lower case`, path)
	}
	for name, definition := range f.Tools {
		f.Tools[name] = jsontext.Value(rawjson.Canonical(string(definition)))
	}
	f.path, err = filepath.Abs(path)
	return &f, err
}

// Path returns the absolute path that the file was read from, or "" for a nil File.
func (f *File) Path() string {
	if f == nil {
		return ""
	}
	return f.path
}

// Check returns an error if a tool is not as it was pinned.
func (f *File) Check(tool *upstream.Tool) error {
	if _, _, changed := f.Changed(tool); changed {
		return errors.New("it is not as it was pinned; review it with `chronoguard pin`")
	}
	return nil
}

// Write writes a lock file, with one value to a line so that diffs read well.
func (f *File) Write(path string) error {
	content := jsontext.Value(rawjson.Encode(f))
	if err := content.Indent(jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)); err != nil {
		return err
	}
	if info, err := os.Stat(path); err == nil && info.Size() > 0 {
		if _, err := Read(path); err != nil {
			return fmt.Errorf("%w; it was left as it is", err)
		}
	}
	return files.Replace(path, append(content, '\n'), 0o644)
}

// Changed returns the pinned and the present definition of a tool that is new
// or has changed; the first is null for a new one. A nil File pins nothing.
func (f *File) Changed(tool *upstream.Tool) (pinned, present string, changed bool) {
	if f == nil {
		return "", "", false
	}
	pinned, present = cmp.Or(string(f.Tools[tool.Name]), "null"), tool.Canonical()
	return pinned, present, pinned != present
}
