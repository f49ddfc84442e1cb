package journal

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// digested matches what the journal has in place of a long value or a file's content.
var digested = regexp.MustCompile(`\{"bytes":(\d+),"sha256":"[0-9a-f]{64}"\}`)

// WithSizes returns a step's arguments with a size in place of each digest.
func WithSizes(arguments string) string { return digested.ReplaceAllString(arguments, `"($1 bytes)"`) }

// TouchedInBrief says what a step worked on, with paths as seen from the working folder.
func TouchedInBrief(step store.Step) string {
	text := WithSizes(Touched(step))
	if here, err := os.Getwd(); err == nil && len(here) > 1 {
		text = strings.ReplaceAll(text, filepath.ToSlash(files.Real(here))+"/", "")
	}
	return plain.Line(plain.Clip(text, 200))
}
