package hook

import (
	"fmt"

	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/sys/logging"
	"github.com/chronoguard/chronoguard/internal/undo"
)

// This file tells the model what a person has undone, since it would otherwise go on as if that were still there.

const (
	newsLabel = "[chronoguard] A person has changed what was done earlier. Read again what you rely on, and do not repeat undone work unless they ask."
	// newsBytes leaves room for messages beside it.
	newsBytes = 900
)

func (e *handling) unreadNews() []string {
	return undo.NewsAfter(e.Home, e.session.note(e.Home, toldNote))
}

func (e *handling) mayHaveNews() bool { return len(e.unreadNews()) > 0 }

// takeNews returns what the session has not been told yet, or "". A subagent leaves that to its parent, which goes on for longer.
func (e *handling) takeNews() string {
	names := e.unreadNews()
	if len(names) == 0 || e.IsOfSubagent {
		return ""
	}
	var lines []string
	for _, name := range names {
		news, err := undo.ReadNews(e.Home, name)
		logging.WarnIf(err, "the news of an undo could not be read")
		for _, item := range news.Items {
			if e.concerns(item, news) {
				lines = append(lines, "- "+item.Text)
			}
		}
	}
	logging.WarnIf(e.session.keepNote(e.Home, toldNote, names[len(names)-1]), "the agent may be told of an undo twice")
	if lines == nil {
		return ""
	}
	text := newsLabel
	for i, line := range lines {
		if len(text) > newsBytes {
			return text + fmt.Sprintf("\n- and %d more, which `chronoguard log` lists", len(lines)-i)
		}
		text += "\n" + line
	}
	return text
}

// concerns reports whether an item is about the session's own call, or about its project while it was there.
func (e *handling) concerns(item undo.Item, news undo.News) bool {
	isNear := project.IsKnown(item.Project) && (project.Contains(item.Project, e.session.Folder) || project.Contains(e.session.Folder, item.Project))
	return e.session.owns(item.Call) || isNear && !e.session.Began.IsZero() && news.Made.After(e.session.Began)
}
