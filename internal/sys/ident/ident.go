// Package ident makes identifiers: random ones for new things, and digests for
// things that are the same whenever their content is.
package ident

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"
)

// New returns an id that is short enough to type and cannot be guessed by a form or a button.
func New() string { return strings.ToLower(rand.Text()[:10]) }

// Digest returns a hash that identifies a list of strings.
func Digest(parts ...string) string {
	h := sha256.New()
	for _, part := range parts {
		_, _ = fmt.Fprintf(h, "%d:%s", len(part), part) // writing to a hash cannot fail
	}
	return fmt.Sprintf("%x", h.Sum(nil)[:16])
}
