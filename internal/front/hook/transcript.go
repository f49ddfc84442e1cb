package hook

import (
	"bufio"
	"context"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/mod/semver"

	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/background"
)

// Claude Code sends no event for a no in its dialog, nor for a yes whose command is then
// interrupted. Only its transcript tells the two apart. The format of that is not documented,
// so whatever is not found in it counts as not known.

// A fate is what has become of a call that was put to the dialog.
type fate int

const (
	notKnown fate = iota
	started
	refused
)

const (
	// marksStartsFrom is the first version that has been seen to write a line as a call starts.
	marksStartsFrom = "v2.1.358"
	// transcriptTail is how much of a transcript's end is read.
	transcriptTail = 2 << 20
)

func (e *handling) fateOf(step store.Step) fate {
	file, err := os.Open(e.transcript)
	if err != nil {
		return notKnown
	}
	defer func() { _ = file.Close() }()           // it was only read
	_, _ = file.Seek(-transcriptTail, io.SeekEnd) // a shorter one is read from its start
	isOfStep := func(id gjson.Result) bool {
		return id.Str != "" && strings.HasPrefix(step.Call, e.session.callKey(id.Str))
	}

	found, wouldMarkStart := notKnown, false
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return found
		}
		switch row := gjson.Parse(line); row.Get("type").Str {
		case "call-started":
			if isOfStep(row.Get("toolUseId")) {
				return started
			}
		case "assistant":
			if slices.ContainsFunc(row.Get("message.content.#.id").Array(), isOfStep) {
				wouldMarkStart = semver.Compare("v"+row.Get("version").Str, marksStartsFrom) >= 0
			}
		case "user":
			if wouldMarkStart && row.Get("toolDenialKind").Exists() && slices.ContainsFunc(row.Get("message.content.#.tool_use_id").Array(), isOfStep) {
				found = refused
			}
		}
	}
}

// awaitFate returns as soon as a call's fate is known, or ctx ends.
func (e *handling) awaitFate(ctx context.Context, step store.Step) fate {
	for seenSize := int64(-1); ; {
		if info, err := os.Stat(e.transcript); err == nil && info.Size() != seenSize {
			seenSize = info.Size()
			if found := e.fateOf(step); found != notKnown {
				return found
			}
		}
		if !background.Sleep(ctx, 100*time.Millisecond) {
			return notKnown
		}
	}
}
