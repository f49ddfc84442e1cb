package undo

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/sys/logging"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
	"github.com/chronoguard/chronoguard/saga"
)

// A guard tells its own agent of an undo. A hook has no process that could, so each change that
// a person makes leaves a small file. A hook can look for those without opening the store.

// News is what an undo, a redo or a restore has changed.
type News struct {
	Version int       `json:"version"`
	Made    time.Time `json:"made"`
	Items   []Item    `json:"items"`
}

// An Item is one step of some news.
type Item struct {
	Call    string `json:"call"`
	Project string `json:"project"`
	// Text is one line for the model, without secrets.
	Text string `json:"text"`
}

const (
	newsKeptFor = 30 * 24 * time.Hour
	maxItems    = 200
)

func newsIn(h *home.Home) string { return filepath.Join(h.Dir, "news") }

func nameAt(moment time.Time) string { return fmt.Sprintf("%020d", moment.UnixNano()) }

// itemOf says what has become of a step. outcome is a word or two, such as "undone".
func itemOf(step store.Step, outcome string) Item {
	text := fmt.Sprintf("%s: %s %s", outcome, step.Tool, plain.Clip(journal.WithSizes(journal.Touched(step)), 150))
	if changed := journal.ResourcesOf(step); len(step.Resources.Names) > 0 && changed != journal.Touched(step) {
		text += ", which had changed " + plain.Clip(changed, 300)
	}
	return Item{Call: step.Call, Project: step.Project, Text: plain.Line(text)}
}

// itemsOf returns those of the steps that an undo has changed anything of.
func itemsOf(chosen []store.Step, report saga.Report) (items []Item) {
	before := map[int64]store.Step{}
	for _, step := range chosen {
		before[step.ID] = step
	}
	for _, step := range report {
		if hasBeenChanged(step) && before[step.ID].Left() {
			items = append(items, itemOf(before[step.ID], StatusInWords(step.Status)))
		}
	}
	return items
}

// Publish leaves news for the hooks to pass on.
func Publish(h *home.Home, items []Item) {
	if len(items) == 0 {
		return
	}
	news := News{Version: 1, Made: time.Now(), Items: items[:min(len(items), maxItems)]}
	name := filepath.Join(newsIn(h), nameAt(news.Made)+"-"+ident.New()+".json")
	err := os.MkdirAll(newsIn(h), 0o700)
	logging.WarnIf(errors.Join(err, files.Replace(name, []byte(rawjson.Encode(news)), 0o600)), "the agent cannot be told of this")
	for _, old := range NewsAfter(h, "") {
		if old < nameAt(news.Made.Add(-newsKeptFor)) {
			_ = os.Remove(filepath.Join(newsIn(h), old)) // it is small
		}
	}
}

// NewsAfter returns the names of the news that came after the one with this name, in order.
func NewsAfter(h *home.Home, last string) (names []string) {
	entries, _ := os.ReadDir(newsIn(h)) // nothing may ever have been undone
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return slices.DeleteFunc(names, func(name string) bool { return name <= last || !strings.HasSuffix(name, ".json") })
}

// ReadNews returns the news of this name.
func ReadNews(h *home.Home, name string) (news News, err error) {
	text, err := files.ReadText(filepath.Join(newsIn(h), name))
	if err != nil {
		return news, err
	}
	return news, rawjson.Decode(text, &news)
}
