package streamable

import (
	"bufio"
	"bytes"
	"io"
	"strconv"
	"time"
)

// A Cursor is where a stream of server-sent events has got to.
type Cursor struct {
	LastID string
	Retry  time.Duration // how long the server wants us to wait before we come back
}

// Read hands the data of each event to visit, until that returns false or the stream ends.
func (c *Cursor) Read(stream io.Reader, limit int, visit func(data string) bool) error {
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, limit+len("data: \r\n"))
	var data []byte
	for lines.Scan() {
		field, value, _ := bytes.Cut(lines.Bytes(), []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(field) {
		case "data":
			if data = append(append(data, value...), '\n'); len(data) > limit+1 {
				return bufio.ErrTooLong
			}
		case "id":
			c.LastID = string(value)
		case "retry":
			if ms, err := strconv.Atoi(string(value)); err == nil {
				c.Retry = time.Duration(ms) * time.Millisecond
			}
		}
		if len(lines.Bytes()) == 0 {
			if len(bytes.TrimSpace(data)) > 0 && !visit(string(data)) {
				return nil
			}
			data = data[:0]
		}
	}
	return lines.Err()
}
