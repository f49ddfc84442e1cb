package folder

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/folder/gitstate"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
	"github.com/chronoguard/chronoguard/internal/text/diff"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/text/redact"
)

func (p *plan) Show(ctx context.Context, side target.Side) target.View {
	view := target.View{Via: []string{"a snapshot of the folder"}}
	if !p.IsWhole {
		view.Via = []string{"a copy of the file"}
	} else if p.IsWatched && (p.IsChecked || p.isWatchExpected()) || p.places != nil {
		view.Via = []string{"copies of the files"}
	}
	if side == target.Foreseen {
		if p.seen == nil {
			p.seen = sync.OnceValue(func() target.View { return p.foreseen(view) })
		}
		return p.seen()
	}
	if !p.hasSnapshot() {
		return view
	}
	a, err := p.Store.Use(ctx)
	if err != nil {
		return view
	}
	defer a.Close()
	record, err := a.Record(p.Record)
	switch {
	case err != nil:
		view.Diff = err.Error()
	case side == target.Made:
		view.Diff = describe(a, record.Changes, record.LeftOut, record.Git) + sentences(append(doubtsOf(record), gapsOf(record)...))
		if sentence := howFarWatched(record); sentence != "" && p.IsWatched && p.RunsProgram {
			view.Diff += sentences([]string{sentence})
		}
	default:
		for i, c := range record.Changes {
			record.Changes[i].Before, record.Changes[i].After = c.After, c.Before
		}
		for i, c := range record.LeftOut {
			if c.Twin != "" {
				record.LeftOut[i].Path, record.LeftOut[i].Twin = c.Twin, c.Path
			}
		}
		view.Diff = describe(a, record.Changes, record.LeftOut, record.Git.Reversed())
	}
	return view
}

// doubtsOf names the changes of a step that may be a person's.
func doubtsOf(record snapshot.Record) []string {
	var names []string
	isDoubtful := func(c snapshot.Change) bool { return c.Trust == snapshot.Doubtful && c.After.Kind != snapshot.Absent }
	for _, c := range snapshot.WithoutInsides(record.Changes, isDoubtful) {
		if isDoubtful(c) {
			names = append(names, c.Path)
		}
	}
	for _, c := range record.Git {
		if c.IsDoubtful {
			names = append(names, c.Subject())
		}
	}
	if names == nil {
		return nil
	}
	return []string{some(abbreviated(names), ", ") + " " + mayBeYours + ", and an undo leaves that unless you include it"}
}

// foreseen shows the edits against the files as they are now.
func (p *plan) foreseen(view target.View) target.View {
	var states []string
	for _, edit := range p.edits {
		name := p.abs(edit.Path)
		info, err := os.Lstat(name)
		if edit.Result == nil || err == nil && (!info.Mode().IsRegular() || info.Size() > maxText) {
			continue
		}
		content, _ := os.ReadFile(name) // a new file has none
		states = append(states, string(content))
		if text, isKnown := edit.Result(string(content)); isKnown && isText(string(content)) {
			view.Diff += diff.Text(plain.Line(project.Abbreviated(edit.Path)), string(content), text)
		}
	}
	if p.intent.Patch != "" {
		view.Diff = redact.Text(p.intent.Patch)
	}
	if states != nil {
		view.From = ident.Digest(states...)
	}
	return view
}

func isText(content string) bool {
	return utf8.ValidString(content) && !strings.Contains(content, "\x00")
}

func textOf(a *snapshot.Access, e snapshot.Entry) (string, bool) {
	if e.Kind == snapshot.Absent {
		return "", true
	}
	if e.Kind != snapshot.File || e.Size > maxText {
		return "", false
	}
	content, err := a.Content(e)
	return content, err == nil && isText(content)
}

// The most that one description has of sentences, and of files whose lines it shows.
const (
	maxSentences = 500
	maxDiffs     = 100
	// A folder that came or went shows the lines of its files if it has no more than this, as one that was made for an edit.
	maxDiffsInside = 3
)

// describe returns a sentence for each path that came, went or is no text, and then a diff for each text.
func describe(a *snapshot.Access, changes, leftOut []snapshot.Change, git gitstate.Changes) string {
	lines := git.Lines()
	for _, c := range leftOut {
		if c.Twin != "" && c.Before.Kind != snapshot.Objects {
			lines = append(lines, fmt.Sprintf("move %s to %s", c.Path, c.Twin))
		}
	}
	var diffs []string
	isWholeFolder := func(c snapshot.Change) bool {
		return c.Before.Kind != c.After.Kind && (c.Before.Kind == snapshot.Folder || c.After.Kind == snapshot.Folder)
	}
	inside := map[string][]snapshot.Change{}
	tops := snapshot.WithoutInsides(changes, isWholeFolder)
	for at, top := 0, -1; at < len(changes); at++ {
		if top+1 < len(tops) && changes[at].Path == tops[top+1].Path {
			top++
		} else if changes[at].Before.HasContent() || changes[at].After.HasContent() {
			inside[tops[top].Path] = append(inside[tops[top].Path], changes[at])
		}
	}
	for _, c := range tops {
		lineDiff := ""
		if len(diffs) < maxDiffs {
			lineDiff = diffOf(a, c)
		}
		if lineDiff != "" {
			diffs = append(diffs, lineDiff)
		}
		if lineDiff == "" || c.Before.Kind != c.After.Kind || c.Before.Mode != c.After.Mode {
			lines = append(lines, sentenceOf(c, len(inside[c.Path])))
		}
		if files := inside[c.Path]; len(files) <= maxDiffsInside && len(diffs) < maxDiffs {
			for _, file := range files {
				diffs = append(diffs, diffOf(a, file))
			}
		}
	}
	if len(lines) > maxSentences {
		lines = append(lines[:maxSentences], fmt.Sprintf("and %d more", len(lines)-maxSentences))
	}
	return sentences(lines) + strings.Join(diffs, "")
}

func sentences(lines []string) (text string) {
	for _, line := range lines {
		text += plain.Line(redact.Text(line)) + "\n"
	}
	return text
}

func diffOf(a *snapshot.Access, c snapshot.Change) string {
	before, wasText := textOf(a, c.Before)
	after, isText := textOf(a, c.After)
	if !wasText || !isText {
		return ""
	}
	return diff.Text(plain.Line(project.Abbreviated(c.Path)), before, after)
}

func sentenceOf(c snapshot.Change, filesInside int) string {
	c.Path = project.Abbreviated(c.Path)
	what := func(e snapshot.Entry) string {
		switch e.Kind {
		case snapshot.Folder:
			return "a folder with " + plain.Count(filesInside, "file")
		case snapshot.File:
			return humanize.Bytes(uint64(e.Size))
		default:
			return e.Kind.String()
		}
	}
	switch {
	case c.Before.Kind == snapshot.Absent:
		return fmt.Sprintf("add %s (%s)", c.Path, what(c.After))
	case c.After.Kind == snapshot.Absent:
		return fmt.Sprintf("remove %s (%s)", c.Path, what(c.Before))
	case c.Before.Equal(c.After):
		return "change which files are hard links to " + c.Path
	case c.Before.Kind == c.After.Kind && c.Before.Mode != c.After.Mode:
		return fmt.Sprintf("change the mode of %s from %04o to %04o", c.Path, c.Before.Mode.Perm(), c.After.Mode.Perm())
	}
	return fmt.Sprintf("replace %s (%s) with %s", c.Path, what(c.Before), what(c.After))
}
