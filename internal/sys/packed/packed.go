// Package packed compresses what chronoguard stores, with zstd, and cuts texts into pieces that their versions can share.
package packed

import (
	"io"
	"runtime"
	"sync"

	"github.com/klauspost/compress/zstd"
)

const window = 1 << 20

// The options are valid, so neither can fail to be made.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(window), zstd.WithEncoderCRC(false),
			zstd.WithLowerEncoderMem(true), zstd.WithEncoderConcurrency(min(runtime.NumCPU(), 8)), zstd.WithZeroFrames(true))
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(1<<30))
		return d
	})
)

// Bytes returns data compressed.
func Bytes(data []byte) []byte { return encoder().EncodeAll(data, make([]byte, 0, len(data)/3+32)) }

// Unpack is the reverse of Bytes.
func Unpack(data []byte) ([]byte, error) { return decoder().DecodeAll(data, nil) }

// Writer compresses a stream. The caller has to close it.
func Writer(w io.Writer) io.WriteCloser {
	e, _ := zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(window), zstd.WithEncoderConcurrency(1), zstd.WithZeroFrames(true))
	return e
}

// Reader is the reverse of Writer. The caller has to close it.
func Reader(r io.Reader) *zstd.Decoder {
	d, _ := zstd.NewReader(r, zstd.WithDecoderConcurrency(1))
	return d
}
