package packed

import (
	"crypto/sha256"
	"encoding/hex"
	"iter"
	"math/rand/v2"
	"sync"
)

// Pieces of a short text are small, so that most of them survive an edit.
// Those of a long one are larger, since each costs a look in the store.
const (
	longText   = 256 << 10
	smallPiece = 2 << 10
	largePiece = 16 << 10
)

// gear gives each byte a fixed random number. Other numbers would cut texts
// elsewhere, which costs room but breaks nothing that is stored.
var gear = sync.OnceValue(func() (table *[256]uint64) {
	table = new([256]uint64)
	random := rand.NewPCG(1, 2)
	for i := range table {
		table[i] = random.Uint64()
	}
	return table
})

// Pieces cuts a text at places that only the bytes just before them decide. Two
// texts that differ by an edit therefore have all but a few pieces in common.
func Pieces(text string) iter.Seq[string] {
	usual := smallPiece
	if len(text) >= longText {
		usual = largePiece
	}
	return func(yield func(string) bool) {
		for rest := text; rest != ""; {
			end := firstCut(rest, usual)
			if !yield(rest[:end]) {
				return
			}
			rest = rest[end:]
		}
	}
}

// firstCut returns the length of a piece, which is from half to eight times the usual one.
func firstCut(text string, usual int) int {
	least, most := usual/2, min(8*usual, len(text))
	rare := ^uint64(0) / uint64(least)
	table := gear()
	var hash uint64 // of the last 64 bytes, since earlier ones have been shifted out
	for i := least; i < most; i++ {
		hash = hash<<1 + table[text[i]]
		if hash < rare {
			return i + 1
		}
	}
	return most
}

// Digest names a piece by its content.
func Digest(piece string) string {
	sum := sha256.Sum256([]byte(piece))
	return hex.EncodeToString(sum[:16])
}
