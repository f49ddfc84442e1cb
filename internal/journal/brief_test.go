package journal

import (
	"strings"
	"testing"

	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/testenv"
)

func TestASubjectNeverReadsAsAnotherCall(t *testing.T) {
	testenv.NeedsUnix(t, "paths without a drive")
	for arguments, want := range map[string]string{
		`{"file_path":"/work/src/a"}`:            "src/a",
		`{"file_path":"/backup/work/a"}`:         "/backup/work/a",
		`{"command":"rm -rf /work/"}`:            "rm -rf /work/",
		`{"command":"echo tidy\n\n  rm -f a\n"}`: "echo tidy ↵ rm -f a",
		`{"path":"a.bin","query":"SELECT 1"}`:    "a.bin: SELECT 1",
	} {
		if got := TouchedFrom(store.Step{Arguments: arguments}, "/work"); got != want {
			t.Errorf("%s: got %q, want %q", arguments, got, want)
		}
	}
}

func TestALongCommandIsSaidToBeCutAndKeepsItsHereDocumentOut(t *testing.T) {
	arguments := `{"command":"cat > notes <<END\n` + strings.Repeat("private ", 100) + `\nEND\nrm -r src"}`
	if got, want := StartOfLongText(arguments), "cat > notes … [832 bytes in all]"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
