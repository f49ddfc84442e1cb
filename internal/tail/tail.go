// Package tail keeps the end of what a program prints, for the message that says why it failed.
package tail

import (
	"strings"
	"sync"

	"github.com/chronoguard/chronoguard/internal/text/redact"
)

const maxBytes = 600

// A Buffer is an [io.Writer] that is safe for concurrent use. The zero value is empty.
type Buffer struct {
	mu   sync.Mutex // guards last
	last []byte
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.last = append(b.last, p...)
	// More is kept than is shown, because a secret is known by what stands before it.
	if excess := len(b.last) - 8*maxBytes; excess > 0 {
		b.last = b.last[excess:]
	}
	return len(p), nil
}

// String returns the last lines as one, without secrets.
func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	text := strings.Join(strings.Fields(redact.Text(string(b.last))), " ")
	return strings.ToValidUTF8(text[max(len(text)-maxBytes, 0):], "")
}
