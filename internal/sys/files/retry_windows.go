package files

import (
	"errors"
	"time"

	"golang.org/x/sys/windows"
)

// Patiently makes a change to a folder, such as a rename, and tries again for four seconds while a
// reader, an indexer or a virus scanner has the file open. See https://go.dev/issue/31247
func Patiently(change func() error) error {
	for pause := time.Millisecond; ; pause *= 2 {
		err := change()
		isInUse := errors.Is(err, windows.ERROR_ACCESS_DENIED) || errors.Is(err, windows.ERROR_SHARING_VIOLATION)
		if !isInUse || pause > 2*time.Second {
			return err
		}
		time.Sleep(pause)
	}
}
