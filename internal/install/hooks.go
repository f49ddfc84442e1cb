package install

import (
	"cmp"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/clients"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// A hookSetup is how a client is told to run the hook.
type hookSetup struct {
	clients.Hooks
	runner      clients.Runner
	isOnWindows bool
}

func (p Planner) hookSetup() hookSetup {
	system := cmp.Or(p.System, runtime.GOOS)
	return hookSetup{p.Hooks, p.Hooks.RunnerOn(system), system == "windows"}
}

const blankObject = "{ \n}\n"

// HookFile returns where the client is told of hooks, or "" if it has none.
func (c Client) HookFile() string {
	if c.Hooks.Place == "" {
		return ""
	}
	return strings.Join(expand(c.Hooks.Place), "")
}

// IsPresent reports whether the client seems to be in use on this machine.
func (c Client) IsPresent() bool {
	own := filepath.Dir(c.HookFile())
	if c.Hooks.Syntax == clients.Plugin {
		own = filepath.Dir(own)
	}
	return len(c.Files()) > 0 || c.HookFile() != "" && isFolder(own)
}

// PlanHook works out the change that puts the hook into a file, or takes it out.
func (p Planner) PlanHook(path string) (Change, error) {
	change, err := Unchanged(path)
	if err != nil {
		return change, err
	}
	return p.AddHook(change)
}

// AddHook is PlanHook for a file that another change is planned for.
func (p Planner) AddHook(change Change) (_ Change, err error) {
	text := strings.TrimPrefix(change.After, bom)
	var argv []string
	had := p.hookIn(text)
	if p.Wrapping == nil && had == nil {
		return change, nil
	}
	if p.Wrapping != nil {
		flags := p.Wrapping.Flags
		switch {
		case len(flags) > 0:
		case had != nil:
			flags = had[3:]
		default:
			flags = p.Wrapping.Defaults
		}
		if p.Wrapping.ForHook != nil {
			flags = p.Wrapping.ForHook(flags)
		}
		if p.Wrapping.ImagesDatabases && !slices.Contains(FlagValues(flags, "--database"), "auto") {
			flags = append(slices.Clone(flags), "--database", "auto")
		}
		if err := change.protect(flags); err != nil {
			return change, err
		}
		argv = slices.Concat([]string{p.Wrapping.binaryFor(change.IsShared), "hook", p.Name}, flags)
	}
	if err := p.hookSetup().check(argv); err != nil {
		return change, err
	}
	switch p.Hooks.Syntax {
	case clients.Plugin:
		text, err = pluginFor(text, argv)
	case clients.YAML:
		text, err = p.hookSetup().inYAML(text, argv)
	default:
		text, err = p.hookSetup().inJSON(text, argv, p.Wrapping != nil && p.Wrapping.StatusLine)
	}
	if err != nil {
		return change, err
	}
	change.end(text)
	change.Servers = append(change.Servers, "the hook")
	return change, nil
}

// InstalledHook returns the command line of the hook that runs before the client's tools, or nil.
func (c Client) InstalledHook() []string {
	text, _ := files.ReadText(c.HookFile()) // most clients have no such file
	return c.hookIn(text)
}

// InstalledLine is InstalledHook as the client's shell gets it. It is "" for a plugin.
func (c Client) InstalledLine() string {
	text, _ := files.ReadText(c.HookFile())
	return c.lineIn(text)
}

func (c Client) hookIn(text string) []string {
	if c.Hooks.Syntax == clients.Plugin {
		return commandOfPlugin(text)
	}
	return wordsOf(c.lineIn(text))
}

func (c Client) lineIn(text string) string {
	root, err := parse(c.Hooks.Syntax, text)
	if err != nil {
		return ""
	}
	for _, event := range root.find("hooks/" + c.Hooks.Before) {
		for _, item := range event.items {
			if line := ourLineIn(item); line != "" {
				return line
			}
		}
	}
	return ""
}

// ourLineIn returns the line in an item of an event's list if that is our hook and nothing else, or "".
func ourLineIn(item *node) string {
	if inner := item.member("hooks"); inner != nil && len(inner.value.items) == 1 {
		item = inner.value.items[0]
	}
	command := item.member("command")
	if command == nil {
		return ""
	}
	if argv := wordsOf(command.value.text); len(argv) < 3 || !isOurs(argv[0]) || argv[1] != "hook" {
		return ""
	}
	return command.value.text
}

func isOurHook(item *node) bool { return ourLineIn(item) != "" }

// inJSON returns the text with the hook, or without it if argv is nil.
func (s hookSetup) inJSON(text string, argv []string, addsStatusLine bool) (string, error) {
	blank := cmp.Or(s.Blank, blankObject)
	j := &jsonText{text: cmp.Or(text, blank)}
	if err := j.apply(edit{}); err != nil {
		return "", err
	}
	if argv != nil && s.Form == clients.CopilotForm && j.root.member("version") == nil { // Copilot CLI passes over a file without one
		if err := j.add(j.root, `"version": 1`); err != nil {
			return "", err
		}
	}
	for _, event := range append([]string{s.Before}, s.Others...) {
		if err := setEntry(j, event, s.entryFor(event, argv)); err != nil {
			return "", err
		}
	}
	if s.HasStatusLine {
		if err := s.setStatusLine(j, argv, addsStatusLine); err != nil {
			return "", err
		}
	}
	if err := j.removeIfOurs(j.root, "hooks"); err != nil || j.text == blank {
		return "", err
	}
	return j.text, nil
}

// entryFor returns our item of an event's list, or "" if argv is nil.
func (s hookSetup) entryFor(event string, argv []string) string {
	switch {
	case argv == nil:
		return ""
	case event != s.Before:
		return fmt.Sprintf(s.Entry, rawjson.Quote(s.line(argv)))
	}
	return fmt.Sprintf(cmp.Or(s.BeforeEntry, s.Entry), rawjson.Quote(s.lineBefore(argv)))
}

// setEntry puts our item into an event's list, or takes it out if entry is "".
func setEntry(j *jsonText, event, entry string) error {
	list, err := eventList(j, event, entry != "")
	if list == nil {
		return err
	}
	at := slices.IndexFunc(list.items, isOurHook)
	switch {
	case entry != "" && at >= 0:
		return j.apply(edit{list.items[at].from, list.items[at].to, entry})
	case entry != "":
		return j.add(list, entry)
	case at < 0:
		return nil
	}
	if err := j.remove(list, at); err != nil {
		return err
	}
	return j.removeIfOurs(j.root.member("hooks").value, event)
}

// eventList returns the list of an event's hooks. It makes one if asked to, and otherwise may return nil.
func eventList(j *jsonText, event string, makes bool) (*node, error) {
	at := j.root
	for _, level := range [][2]string{{"hooks", "{}"}, {event, "[]"}} {
		key, brackets := level[0], level[1]
		m := at.member(key)
		switch {
		case j.text[at.from] != '{' || m != nil && j.text[m.value.from] != brackets[0]:
			return nil, fmt.Errorf("it has no place for hooks, because %q is not of the usual form", key)
		case m == nil && !makes:
			return nil, nil
		case m == nil:
			if err := j.addContainer(at, key, brackets); err != nil {
				return nil, err
			}
			return eventList(j, event, makes)
		}
		at = m.value
	}
	return at, nil
}
