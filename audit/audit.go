// Package audit keeps a hash-chained log that many processes can append to.
//
// A record is one line:
//
//	{"seq":1,"ts":"…","event":"…","data":{…},"prevHash":"…","hash":"…"}
//
// hash is the hex SHA-256 of the line without its line end and without the
// final ,"hash":"…" member. prevHash is the hash of the line before, or
// GENESIS. So [Verify] finds any edit, removal or reordering inside the log.
// It takes a signed [Checkpoint] to find that the end was cut off, or that the
// whole chain was written anew.
//
// This is format 1. It is ChronoMCP's format with seq added, and logs without
// seq verify too. Every later version of this package will read it.
package audit

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxRecord is the most bytes that one line of a log may have.
const MaxRecord = 16 << 20

const genesis = "GENESIS"

// An Event is something to record.
type Event struct {
	Time time.Time // the zero value means now
	Name string
	Data json.RawMessage // a JSON object; the zero value means {}
}

// A link is a record's place in the chain.
type link struct {
	seq  int64
	hash string
}

// appendRecord adds the line for e, following head, to buf.
func appendRecord(buf []byte, head link, e Event) ([]byte, link, error) {
	if e.Time.IsZero() {
		e.Time = time.Now()
	}
	if len(e.Data) == 0 {
		e.Data = json.RawMessage("{}")
	}
	start := len(buf)
	buf = strconv.AppendInt(append(buf, `{"seq":`...), head.seq+1, 10)
	buf = e.Time.UTC().AppendFormat(append(buf, `,"ts":"`...), "2006-01-02T15:04:05.000Z")
	buf, nameErr := jsontext.AppendQuote(append(buf, `","event":`...), e.Name)
	buf, dataErr := jsontext.AppendFormat(append(buf, `,"data":`...), e.Data, jsontext.AllowDuplicateNames(true))
	if err := errors.Join(nameErr, dataErr); err != nil {
		return nil, head, fmt.Errorf("event %q: %w", e.Name, err)
	}
	buf = append(append(append(buf, `,"prevHash":"`...), head.hash...), `"}`...)
	sum := sha256.Sum256(buf[start:])
	next := link{head.seq + 1, hex.EncodeToString(sum[:])}
	buf = append(append(append(buf[:len(buf)-1], hashKey...), next.hash...), "\"}\n"...)
	if len(buf)-start > MaxRecord {
		return nil, head, fmt.Errorf("event %q is over the limit of %d bytes", e.Name, MaxRecord)
	}
	return buf, next, nil
}

const (
	hashKey    = `,"hash":"`
	prevKey    = `,"prevHash":"`
	hashMember = len(hashKey) + 2*sha256.Size + len(`"}`)
)

// A record is a line whose own hash holds. Its fields point into the line.
type record struct {
	seq        int64 // 0 if it has none
	prev, hash []byte
}

var (
	errNotRecord = errors.New("it is not an audit record")
	errChanged   = errors.New("its content does not match its hash, so it was changed")
)

// readRecord checks a line without its line end. The hash covers bytes, not
// values, so nothing needs to be decoded.
func readRecord(line []byte) (record, error) {
	cut := len(line) - hashMember
	if cut <= 0 || line[0] != '{' || !bytes.HasPrefix(line[cut:], []byte(hashKey)) || !bytes.HasSuffix(line, []byte(`"}`)) {
		return record{}, errNotRecord
	}
	at := bytes.LastIndex(line[:cut-1], []byte(prevKey))
	if at < 0 {
		return record{}, errNotRecord
	}
	r := record{prev: line[at+len(prevKey) : cut-1], hash: line[cut+len(hashKey) : len(line)-2]}

	line[cut] = '}'
	sum := sha256.Sum256(line[:cut+1])
	line[cut] = ','
	var text [2 * sha256.Size]byte
	if hex.Encode(text[:], sum[:]); !bytes.Equal(text[:], r.hash) {
		return record{}, errChanged
	}
	if rest, ok := bytes.CutPrefix(line, []byte(`{"seq":`)); ok {
		digits, _, _ := bytes.Cut(rest, []byte(","))
		seq, err := strconv.ParseInt(string(digits), 10, 64)
		if err != nil || seq < 1 {
			return record{}, errNotRecord
		}
		r.seq = seq
	}
	return r, nil
}

// trimLine drops what an editor or a copy between systems adds to a line.
func trimLine(line []byte) []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
}
