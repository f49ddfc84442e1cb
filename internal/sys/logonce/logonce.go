// Package logonce keeps a warning that would come with every call from filling stderr.
package logonce

import (
	"fmt"
	"sync"
)

// maxTexts bounds the memory that a server with ever new faults can take.
const maxTexts = 1000

// Wrap returns a function that passes each text to logf once. It is safe for concurrent use.
func Wrap(logf func(format string, args ...any)) func(format string, args ...any) {
	var mu sync.Mutex // guards said
	said := map[string]bool{}
	return func(format string, args ...any) {
		text := fmt.Sprintf(format, args...)
		mu.Lock()
		isNew := !said[text] && len(said) < maxTexts
		if isNew {
			said[text] = true
		}
		mu.Unlock()
		if isNew {
			logf("%s", text)
		}
	}
}
