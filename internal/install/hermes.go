package install

import (
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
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
	if argv == nil {
		return text, nil
	}
	text = emptyHooks.ReplaceAllString(text, setAside+"$0")
	root, err := parseYAML(text)
	if err != nil {
		return "", err
	}
	lineEnd := (&jsonText{text: text}).lineEnd()
	at, indent, lines := 0, "  ", "hooks:"+yamlMark+lineEnd
	if len(root.members) > 0 {
		at = strings.LastIndexByte(text[:root.members[0].keyFrom], '\n') + 1
	}
	if hooks := root.member("hooks"); hooks != nil {
		at, lines = hooks.keyTo+strings.IndexByte(text[hooks.keyTo:], '\n')+1, ""
		if len(hooks.value.members) > 0 {
			indent = strings.TrimLeft(newLine(text, hooks.value.members[0].keyFrom), "\r\n")
		}
	}
	for _, event := range append([]string{s.Before}, s.Others...) {
		more := ""
		if event == s.Before {
			more = ", fail_closed: true"
		}
		lines += fmt.Sprintf("%s%s: [{command: %s, timeout: 300%s}]%s%s", indent, event, commandLine(argv, ""), more, yamlMark, lineEnd)
	}
	text = text[:at] + lines + text[at:]
	var whole struct{ Hooks map[string]yaml.Node }
	if err := yaml.Unmarshal([]byte(text), &whole); err != nil || whole.Hooks[s.Before].Kind != yaml.SequenceNode {
		return "", fmt.Errorf("its hooks cannot be edited safely; add the command %s to the events %s and %s yourself",
			commandLine(argv, ""), s.Before, strings.Join(s.Others, ", "))
	}
	return text, nil
}
