package install

import (
	"fmt"
	"slices"

	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// https://code.claude.com/docs/en/statusline
const statusLineKey = "statusLine"

var statusLineWords = []string{"status", "--line"}

// setStatusLine keeps our status line in step with the hook, and takes it out if argv is nil. It never touches a person's own.
func (s hookSetup) setStatusLine(j *jsonText, argv []string, adds bool) error {
	at := slices.IndexFunc(j.root.members, func(m member) bool { return m.key == statusLineKey })
	switch {
	case at >= 0 && !isOurStatusLine(j.root.members[at].value), at < 0 && (!adds || argv == nil):
		return nil
	case argv == nil:
		return j.remove(j.root, at)
	}
	value := fmt.Sprintf(`{"type": "command", "command": %s, "refreshInterval": 2}`, rawjson.Quote(s.line(append([]string{argv[0]}, statusLineWords...))))
	if at >= 0 {
		return j.apply(edit{j.root.members[at].value.from, j.root.members[at].value.to, value})
	}
	return j.add(j.root, `"`+statusLineKey+`": `+value)
}

func isOurStatusLine(line *node) bool {
	command := line.member("command")
	if command == nil {
		return false
	}
	argv := wordsOf(command.value.text)
	return len(argv) > 0 && isOurs(argv[0]) && slices.Equal(argv[1:], statusLineWords)
}

// HasOwnStatusLine reports whether the person has set up a status line that is not ours.
func (c Client) HasOwnStatusLine() bool {
	line := c.statusLine()
	return line != nil && !isOurStatusLine(line)
}

// LacksStatusLine reports whether the client could have a status line, and has none yet.
func (c Client) LacksStatusLine() bool { return c.Hooks.HasStatusLine && c.statusLine() == nil }

func (c Client) statusLine() *node {
	text, _ := files.ReadText(c.HookFile()) // without the file there is none
	root, err := parse(c.Hooks.Syntax, text)
	if err != nil || root.member(statusLineKey) == nil {
		return nil
	}
	return root.member(statusLineKey).value
}
