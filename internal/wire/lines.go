package wire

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
	in    *bufio.Reader
	limit int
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
	var pieces []string
	size := 0
	for {
		piece, err := r.in.ReadSlice('\n')
		pieces = append(pieces, string(piece))
		if size += len(piece); err == nil {
			size--
		}
		if size > r.limit && len(pieces) > 3 {
			pieces = append(pieces[:1], pieces[len(pieces)-2:]...)
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		line := strings.Join(pieces, "")
		if size > r.limit {
			return "", r.tooLong(line[:min(edge, len(line))], line[max(0, len(line)-edge):])
		}
		return line, err
	}
}

// The TypeScript SDK writes the id after the body.
var trailingID = regexp.MustCompile(`"id"\s*:\s*("(?:[^"\\]|\\.)*"|-?[\d.eE+-]+)\s*(?:,\s*"\w+"\s*:\s*"[^"]*"\s*)*}\s*$`)

func (r *Reader) tooLong(head, tail string) *TooLong {
	e := &TooLong{Limit: r.limit, Method: gjson.Get(head, "method").Str}
	if id := gjson.Get(head, "id").Raw; validID(id) && gjson.Valid(id) {
		e.ID = id
	} else if m := trailingID.FindStringSubmatch(tail); m != nil && gjson.Valid(m[1]) {
		e.ID = m[1]
	}
	return e
}
