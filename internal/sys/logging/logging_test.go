package logging

import (
	"errors"
	"strings"
	"testing"
)

func TestStderrGetsSentencesAndTheDebugFileGetsEverything(t *testing.T) {
	var stderr, debug strings.Builder
	log := New(&stderr, &debug)
	log.Debug("a call has come", "tool", "put")
	for range 2 {
		log.Warn("the store is down", "error", errors.New("postgres://me:hunter2hunter2@db/x\x1b[2J"), Once)
	}

	const start = "chronoguard: the store is down: postgres://me:"
	if got := stderr.String(); !strings.HasPrefix(got, start) || strings.Count(got, "\n") != 1 {
		t.Errorf("stderr has %q", got)
	}
	if got := debug.String(); !strings.Contains(got, "DEBUG a call has come tool=put\n") || strings.Count(got, "WARN") != 2 {
		t.Errorf("the debug file has %q", got)
	}
	if all := stderr.String() + debug.String(); strings.Contains(all, "hunter2") || strings.Contains(all, "\x1b") {
		t.Errorf("a secret or an escape has got through: %q", all)
	}
}
