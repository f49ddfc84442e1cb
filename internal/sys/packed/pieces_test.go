package packed_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/chronoguard/chronoguard/internal/sys/packed"
)

func FuzzPieces(f *testing.F) {
	f.Add("", uint16(0))
	f.Add("a line of some text\n", uint16(20000))
	f.Add("\x00", uint16(65535))
	f.Fuzz(func(t *testing.T, part string, times uint16) {
		text := strings.Repeat(part[:min(len(part), 64)], int(times))
		pieces := slices.Collect(packed.Pieces(text))
		if strings.Join(pieces, "") != text || slices.Contains(pieces, "") {
			t.Fatalf("%d pieces do not make up the text", len(pieces))
		}
		unpacked, err := packed.Unpack(packed.Bytes([]byte(text)))
		if err != nil || string(unpacked) != text {
			t.Fatalf("the text does not come back: %v", err)
		}
	})
}
