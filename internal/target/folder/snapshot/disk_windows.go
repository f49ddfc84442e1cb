package snapshot

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"unsafe"

	"golang.org/x/sys/windows"
)

// basicInfo is FILE_BASIC_INFO. See https://learn.microsoft.com/windows/win32/api/winbase/ns-winbase-file_basic_info
type basicInfo struct {
	created, accessed, written, changed windows.Filetime
	attributes, _                       uint32
}

// lstat opens the path, since package os leaves out the time of the last change, and a folder's listing may lag behind its files.
func lstat(path string) (Entry, error) {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return Entry{}, err
	}
	const sharesAll = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	const itself = windows.FILE_FLAG_BACKUP_SEMANTICS | windows.FILE_FLAG_OPEN_REPARSE_POINT
	handle, err := windows.CreateFile(name, windows.FILE_READ_ATTRIBUTES, sharesAll, nil, windows.OPEN_EXISTING, itself, 0)
	if err != nil {
		return Entry{}, err
	}
	file := os.NewFile(uintptr(handle), path)
	defer func() { _ = file.Close() }() // it was only looked at
	var basic basicInfo
	var identity windows.ByHandleFileInformation
	info, err := file.Stat()
	err = errors.Join(err, windows.GetFileInformationByHandle(handle, &identity),
		windows.GetFileInformationByHandleEx(handle, windows.FileBasicInfo, (*byte)(unsafe.Pointer(&basic)), uint32(unsafe.Sizeof(basic))))
	if err != nil {
		return Entry{}, err
	}
	stamp := Stamp{Modified: basic.written.Nanoseconds(), Changed: basic.changed.Nanoseconds()}
	if basic.changed == (windows.Filetime{}) { // FAT keeps none
		stamp.Changed = stamp.Modified
	}
	stamp.Inode = uint64(identity.FileIndexHigh)<<32 | uint64(identity.FileIndexLow)
	stamp.OtherNames = uint8(min(max(identity.NumberOfLinks, 1)-1, maxOtherNames))
	return newEntry(info.Mode(), info.Size(), stamp), nil
}

func list(path string) (entries listing, err error) {
	found, err := os.ReadDir(path)
	for _, entry := range found {
		e, err := lstat(filepath.Join(path, entry.Name()))
		if errors.Is(err, fs.ErrNotExist) { // it has just gone
			continue
		}
		if err != nil {
			e.Kind = Unreadable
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

// deviceOf returns 0 for every path. Only the watcher, which Windows lacks, gathers hard links from all over the machine.
func deviceOf(string) uint64 { return 0 }
