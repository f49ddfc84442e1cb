package jsonrpc

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

// DefaultMaxLine is the default of --max-line-bytes.
const DefaultMaxLine = 64 << 20

// How much of each end of an over-long line is kept to find its id.
const edge = 4096

// TooLong is the error for a line over the limit. The line has been skipped,
// and reading can go on.
type TooLong struct {
	Limit int
	// ID and Method are those of the message, where its two ends show them.
	ID, Method string
}

func (e *TooLong) Error() string {
	return fmt.Sprintf("the message is over the limit of %d bytes; raise --max-line-bytes", e.Limit)
}

// A Reader splits a stream into lines of bounded length.
type Reader struct {
	in       *bufio.Reader
	limit    int
	lastLong int
}

// NewReader returns a Reader of lines that have at most limit bytes.
func NewReader(in io.Reader, limit int) *Reader {
	return &Reader{in: bufio.NewReaderSize(in, 64<<10), limit: limit}
}

// Next returns the next line that is not blank, with a line end.
func (r *Reader) Next() (string, error) {
	for {
		line, err := r.line()
		if strings.TrimSpace(line) != "" {
			if !strings.HasSuffix(line, "\n") {
				line += "\n"
			}
			return line, nil
		}
		if err != nil {
			return "", err
		}
	}
}

func (r *Reader) line() (string, error) {
	var line strings.Builder
	for {
		piece, err := r.in.ReadSlice('\n')
		more := errors.Is(err, bufio.ErrBufferFull)
		if more && line.Len() == 0 {
			line.Grow(r.lastLong) // long lines tend to follow long lines, and growing copies
		}
		line.Write(piece)
		switch text := line.String(); {
		case len(strings.TrimSuffix(text, "\n")) > r.limit:
			return "", r.skip(text, more)
		case !more:
			if len(text) > len(piece) {
				r.lastLong = min(len(text)+edge, 8<<20)
			}
			return text, err
		}
	}
}

// skip reads past the rest of a line that starts with text.
func (r *Reader) skip(text string, more bool) *TooLong {
	tail := text
	for more {
		piece, err := r.in.ReadSlice('\n')
		tail, more = tail[max(0, len(tail)-edge):]+string(piece), errors.Is(err, bufio.ErrBufferFull)
	}
	return r.tooLong(text[:min(edge, len(text))], tail[max(0, len(tail)-edge):])
}

// The TypeScript SDK writes the id after the body.
var trailingID = regexp.MustCompile(`"id"\s*:\s*("(?:[^"\\]|\\.)*"|-?[\d.eE+-]+)\s*(?:,\s*"\w+"\s*:\s*"[^"]*"\s*)*}\s*$`)

func (r *Reader) tooLong(head, tail string) *TooLong {
	e := &TooLong{Limit: r.limit, Method: gjson.Get(head, "method").Str}
	if id := gjson.Get(head, "id").Raw; validID(id) {
		e.ID = id
	} else if m := trailingID.FindStringSubmatch(tail); m != nil && gjson.Valid(m[1]) {
		e.ID = m[1]
	}
	return e
}
