// Package logging is the handler behind log/slog. A record of level Info or above is
// a sentence for a person, on stderr:
//
//	slog.Warn("old snapshots could not be dropped", "error", err)
//
// With --debug, all records also go to a file that a person can attach to a bug report.
// Whatever a record quotes stays text, without secrets.
package logging

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/text/redact"
)

// Once marks a record that would otherwise come with every call. Its text reaches stderr only the first time.
var Once = slog.Bool("once", true)

// WarnIf reports an error after which the work goes on. It says nothing of work that was cancelled.
func WarnIf(err error, whatFailed string) {
	if err != nil && !errors.Is(err, context.Canceled) {
		slog.Warn(whatFailed, "error", err, Once)
	}
}

// maxRemembered bounds the memory that a server with ever new faults can take.
const maxRemembered = 1000

// A handler is safe for concurrent use.
type handler struct {
	*output
	attrs []slog.Attr
}

type output struct {
	mu     sync.Mutex // guards said, and keeps lines whole
	said   map[string]bool
	stderr io.Writer
	debug  io.Writer // or nil
}

// New returns a logger. debug may be nil.
func New(stderr, debug io.Writer) *slog.Logger {
	return slog.New(handler{output: &output{said: map[string]bool{}, stderr: stderr, debug: debug}})
}

func (h handler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelInfo || h.debug != nil
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.output, slices.Concat(h.attrs, attrs)}
}

// WithGroup ignores the group, which a sentence has no place for.
func (h handler) WithGroup(string) slog.Handler { return h }

func (h handler) Handle(_ context.Context, record slog.Record) error {
	record = record.Clone()
	record.AddAttrs(h.attrs...)
	text, isOnce := sentenceOf(record)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.debug != nil {
		// A full disk must not keep the sentence from stderr.
		_, _ = fmt.Fprintln(h.debug, record.Time.UTC().Format("2006-01-02T15:04:05.000Z"), os.Getpid(), record.Level, text)
	}
	if record.Level < slog.LevelInfo || isOnce && !h.isNewLocked(text) {
		return nil
	}
	_, err := fmt.Fprintln(h.stderr, "chronoguard:", text)
	return err
}

func (o *output) isNewLocked(text string) bool {
	isNew := !o.said[text] && len(o.said) < maxRemembered
	if isNew {
		o.said[text] = true
	}
	return isNew
}

func sentenceOf(record slog.Record) (text string, isOnce bool) {
	var b strings.Builder
	b.WriteString(record.Message)
	record.Attrs(func(attr slog.Attr) bool {
		switch attr.Key {
		case Once.Key:
			isOnce = true
		case "error":
			if attr.Value.Any() != nil {
				b.WriteString(": " + attr.Value.String())
			}
		default:
			b.WriteString(" " + attr.String())
		}
		return true
	})
	return plain.Line(redact.Text(b.String())), isOnce
}

// maxDebugBytes is the size from which the next process starts the debug file anew.
const maxDebugBytes = 10 << 20

// OpenDebugFile opens the file that all processes append their records to.
func OpenDebugFile(path string) (*os.File, error) {
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if info, err := os.Stat(path); err == nil && info.Size() > maxDebugBytes {
		flags |= os.O_TRUNC
	}
	return os.OpenFile(path, flags, 0o600)
}
