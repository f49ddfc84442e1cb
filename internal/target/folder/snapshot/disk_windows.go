package snapshot

import (
	"io/fs"
	"os"
)

// entryOf has only the time that a program can set, since a listing gives no other.
func entryOf(info fs.FileInfo) Entry {
	modified := info.ModTime().UnixNano()
	return newEntry(info.Mode(), info.Size(), Stamp{Modified: modified, Changed: modified})
}

func lstat(path string) (Entry, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return Entry{}, err
	}
	return entryOf(info), nil
}

func list(path string) (entries listing, err error) {
	found, err := os.ReadDir(path)
	for _, entry := range found {
		e := Entry{Kind: Unreadable}
		if info, err := entry.Info(); err == nil {
			e = entryOf(info)
		}
		entries = append(entries, named{entry.Name(), e})
	}
	return entries, err
}

const readFlags = os.O_RDONLY

func isReadable(path string) bool {
	file, err := os.Open(path)
	return err == nil && file.Close() == nil
}
