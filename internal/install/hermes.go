package install

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// In YAML, each line that is ours ends with a mark, and taking those lines out gives back the file.
const yamlMark = " # chronoguard"

var (
	ourLine    = regexp.MustCompile(`(?m)^.*` + yamlMark + `\r?\n`)
	emptyHooks = regexp.MustCompile(`(?m)^hooks: \{\}`)
)

// setAside stands before a line `hooks: {}` while ours replace it.
const setAside = "#chronoguard#"

// inYAML returns the text with the hook, or without it if argv is nil.
func (s hookSetup) inYAML(text string, argv []string) (string, error) {
	text = strings.ReplaceAll(ourLine.ReplaceAllString(text, ""), setAside, "")
	text, err := withoutUnmarkedHooks(text)
	if argv == nil || err != nil {
		return text, err
	}
	text = emptyHooks.ReplaceAllString(text, setAside+"$0")
	for _, event := range slices.Backward(append([]string{s.Before}, s.Others...)) {
		more := ""
		if event == s.Before {
			more = ", fail_closed: true"
		}
		item := fmt.Sprintf("{command: %s, timeout: %.0f%s}", rawjson.Quote(s.line(argv)), s.Limit.Seconds(), more)
		if text, err = withYAMLHook(text, event, item); err != nil {
			break
		}
	}
	var whole struct{ Hooks map[string]yaml.Node }
	if err != nil || yaml.Unmarshal([]byte(text), &whole) != nil || whole.Hooks[s.Before].Kind != yaml.SequenceNode {
		return "", fmt.Errorf("its hooks cannot be edited safely; add the command %s to the events %s and %s yourself",
			s.line(argv), s.Before, strings.Join(s.Others, ", "))
	}
	return text, nil
}

// withYAMLHook adds one line with an item, and one with the key hooks if there is none.
func withYAMLHook(text, event, item string) (string, error) {
	root, err := parseYAML(text)
	if err != nil {
		return "", err
	}
	end := yamlMark + (&jsonText{text: text}).lineEnd()
	insert := func(at int, lines string) (string, error) { return text[:at] + lines + text[at:], nil }
	hooks := root.member("hooks")
	switch {
	case hooks == nil && len(root.members) == 0:
		return insert(0, "hooks:"+end+"  "+event+": ["+item+"]"+end)
	case hooks == nil:
		return insert(lineStart(text, root.members[0].keyFrom), "hooks:"+end+"  "+event+": ["+item+"]"+end)
	case len(hooks.value.members) == 0:
		return insert(nextLine(text, hooks.keyTo), "  "+event+": ["+item+"]"+end)
	}
	if theirs := hooks.value.member(event); theirs != nil && theirs.value.block {
		return insert(lineStart(text, theirs.value.from), indentAt(text, theirs.value.from)+"- "+item+end)
	}
	return insert(nextLine(text, hooks.keyTo), indentAt(text, hooks.value.members[0].keyFrom)+event+": ["+item+"]"+end)
}

// withoutUnmarkedHooks takes our hooks out of a file that Hermes has written anew, in block style and without comments.
func withoutUnmarkedHooks(text string) (string, error) {
	root, err := parseYAML(text)
	if err != nil || root.member("hooks") == nil {
		return text, err
	}
	hooks := root.member("hooks")
	for _, event := range hooks.value.members {
		at := slices.IndexFunc(event.value.items, isOurHook)
		switch {
		case at < 0:
			continue
		case len(event.value.items) == 1 && len(hooks.value.members) == 1:
			return withoutYAMLBlock(text, hooks.keyFrom), nil
		case len(event.value.items) == 1 && lineStart(text, event.keyFrom) > hooks.keyFrom:
			return withoutUnmarkedHooks(withoutYAMLBlock(text, event.keyFrom))
		case event.value.block:
			return withoutUnmarkedHooks(withoutYAMLBlock(text, event.value.items[at].from))
		}
		return "", fmt.Errorf("its hooks cannot be edited safely; take chronoguard's out of %s yourself", event.key)
	}
	return text, nil
}

// withoutYAMLBlock takes out the line of a key or an item, and the lines that belong to it.
func withoutYAMLBlock(text string, at int) string {
	from, indent := lineStart(text, at), indentAt(text, at)
	isKey := text[from+len(indent)] != '-'
	to := nextLine(text, at)
	// The dashes of a key's list may stand right under it.
	for strings.HasPrefix(text[to:], indent+" ") || isKey && strings.HasPrefix(text[to:], indent+"- ") {
		to = nextLine(text, to)
	}
	return text[:from] + text[to:]
}

func lineStart(text string, at int) int { return strings.LastIndexByte(text[:at], '\n') + 1 }

func nextLine(text string, at int) int {
	return min(at+strings.IndexByte(text[at:]+"\n", '\n')+1, len(text))
}

func indentAt(text string, at int) string {
	line := text[lineStart(text, at):]
	return line[:len(line)-len(strings.TrimLeft(line, " "))]
}
