// Package files has the small file operations that several packages need:
// replacing a file in one step, waiting for a lock, and reading text as people save it.
package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Replace writes the file at path so that a reader, or a crash, finds the old
// content or the new and never a part.
func Replace(path string, content []byte, mode fs.FileMode) error {
	f, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	err = errors.Join(err, f.Chmod(mode), f.Sync(), f.Close())
	if err == nil {
		err = Rename(f.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return nil
}

// Rename is [os.Rename], made [Patiently].
func Rename(from, to string) error {
	return Patiently(func() error { return os.Rename(from, to) })
}
