package mcptools

import (
	"strings"
	"sync"

	"github.com/chronoguard/chronoguard/internal/text/redact"
)

const maxTailBytes = 600

// A tailBuffer keeps the end of what a server prints, for the message that says why it failed.
// It is safe for concurrent use.
type tailBuffer struct {
	mu   sync.Mutex // guards last
	last []byte
}

func (b *tailBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.last = append(b.last, p...)
	// More is kept than is shown, because a secret is known by what stands before it.
	if excess := len(b.last) - 8*maxTailBytes; excess > 0 {
		b.last = b.last[excess:]
	}
	return len(p), nil
}

// String returns the last lines as one, without secrets.
func (b *tailBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	text := strings.Join(strings.Fields(redact.Text(string(b.last))), " ")
	return strings.ToValidUTF8(text[max(len(text)-maxTailBytes, 0):], "")
}
