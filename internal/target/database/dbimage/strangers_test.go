package dbimage

import (
	"strings"
	"testing"
)

func TestConnectionsThatACommandDoesNotExplainRaiseDoubt(t *testing.T) {
	for name, c := range map[string]struct {
		count connectionCount
		want  string
	}{
		"watched, and alone with a pool":   {connectionCount{isWatched: true, opened: 20, isCounted: true, made: 20, usual: 1, isLongAndUnknown: true}, ""},
		"watched, beside one more":         {connectionCount{isWatched: true, opened: 1, isCounted: true, made: 2, usual: 12}, "made only 1"},
		"watched, and never connected":     {connectionCount{isWatched: true, usual: 12, onlyRemoves: true}, "did not connect"},
		"watched, on an old server":        {connectionCount{isWatched: true, opened: 3, usual: 1, isLongAndUnknown: true}, ""},
		"watched, also on other databases": {connectionCount{isWatched: true, opened: 5, isCounted: true, made: 3, usual: 1}, "3 connections"},
		"a brief script":                   {connectionCount{isCounted: true, made: 1, usual: 1}, ""},
		"a brief script beside one more":   {connectionCount{isCounted: true, made: 2, usual: 1}, "2 connections"},
		"a long script":                    {connectionCount{isCounted: true, made: 1, usual: 1, isLongAndUnknown: true}, "unwatched"},
		"a long script on an old server":   {connectionCount{usual: 1, isLongAndUnknown: true}, "unwatched"},
		"a long script that only deletes":  {connectionCount{isCounted: true, made: 1, usual: 1, isLongAndUnknown: true, onlyRemoves: true}, ""},
	} {
		if got := c.count.doubt(); !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
