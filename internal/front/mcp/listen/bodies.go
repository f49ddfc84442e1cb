package listen

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/chronoguard/chronoguard/internal/jsonrpc"
)

const (
	bodyTimeout = 30 * time.Second
	// smallBody is how much of each body is not counted, so that large ones cannot keep ordinary calls out.
	smallBody = 64 << 10
)

var (
	errNoRoom  = errors.New("the guard is receiving too many large requests at once; send this one again in a moment")
	errTooSlow = fmt.Errorf("the request's body did not arrive within %v", bodyTimeout)
)

// bodies reads the bodies of requests. Those that are still arriving share room for two of the largest.
type bodies struct {
	largest int
	room    *semaphore.Weighted
}

func newBodies(largest int) *bodies {
	return &bodies{largest: largest, room: semaphore.NewWeighted(2 * int64(largest))}
}

// read returns a request's body, or an error and the HTTP status that goes with it.
func (b *bodies) read(w http.ResponseWriter, r *http.Request) (body string, status int, err error) {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(bodyTimeout)) // net/http's own writer supports it
	arriving := &arrivingBody{room: b.room}
	defer func() { b.room.Release(arriving.counted) }()

	bufferSize := int64(smallBody)
	if r.ContentLength > 0 {
		bufferSize = min(bufferSize, r.ContentLength)
	}
	_, err = io.CopyBuffer(arriving, http.MaxBytesReader(w, r.Body, int64(b.largest)), make([]byte, bufferSize))
	switch {
	case errors.Is(err, errNoRoom):
		w.Header().Set("Retry-After", "1")
		w.Header().Set("Connection", "close") // or net/http would wait for the rest before it answers
		return "", http.StatusServiceUnavailable, err
	case errors.Is(err, os.ErrDeadlineExceeded):
		return "", http.StatusRequestTimeout, errTooSlow
	case err != nil:
		return "", http.StatusRequestEntityTooLarge, &jsonrpc.TooLong{Limit: b.largest}
	}
	_ = control.SetReadDeadline(time.Time{})
	return strings.Join(arriving.pieces, ""), http.StatusOK, nil
}

// An arrivingBody keeps its pieces apart, since a buffer that grows would hold more than was counted.
type arrivingBody struct {
	room          *semaphore.Weighted
	pieces        []string
	size, counted int64
}

func (a *arrivingBody) Write(piece []byte) (int, error) {
	size := int64(len(piece))
	a.size += size
	if a.size > smallBody {
		if !a.room.TryAcquire(size) {
			return 0, errNoRoom
		}
		a.counted += size
	}
	a.pieces = append(a.pieces, string(piece))
	return len(piece), nil
}
