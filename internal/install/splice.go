package install

import (
	"regexp"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// This file adds to the lists and objects of a JSON text, so that taking the
// addition out again gives back every byte.

// A jsonText is edited one step at a time, and read again after each.
type jsonText struct {
	text string
	root *node
}

func (j *jsonText) apply(e edit) (err error) {
	j.text = applyEdits(j.text, []edit{e})
	j.root, err = parseJSON(j.text)
	return err
}

func (j *jsonText) lineEnd() string {
	if strings.Contains(j.text, "\r\n") {
		return "\r\n"
	}
	return "\n"
}

// children returns where each item or member of a container is.
func children(container *node) (spans []edit) {
	for _, item := range container.items {
		spans = append(spans, edit{from: item.from, to: item.to})
	}
	for _, m := range container.members {
		spans = append(spans, edit{from: m.keyFrom, to: m.value.to})
	}
	return spans
}

// indentInside returns a line end and the indent for a child of the container.
func (j *jsonText) indentInside(container *node) string {
	spans := children(container)
	if len(spans) > 0 && strings.Contains(j.text[container.from:spans[0].from], "\n") {
		return newLine(j.text, spans[0].from)
	}
	return j.lineEnd() + strings.TrimLeft(newLine(j.text, container.from), "\r\n") + "  "
}

// add appends, because Codex knows a trusted hook by its place.
func (j *jsonText) add(container *node, child string) error {
	spans := children(container)
	if len(spans) == 0 {
		return j.apply(edit{container.from + 1, container.from + 1, j.indentInside(container) + child})
	}
	end := spans[len(spans)-1].to
	return j.apply(edit{end, end, "," + j.indentInside(container) + child})
}

// addContainer adds an empty list or object under a key. The space at the end of its first line marks it as ours.
func (j *jsonText) addContainer(parent *node, key, brackets string) error {
	return j.add(parent, rawjson.Quote(key)+": "+brackets[:1]+" "+j.indentInside(parent)+brackets[1:])
}

var ourEmptyContainer = regexp.MustCompile(`^[\[{] \r?\n[ \t]*[\]}]$`)

func (j *jsonText) isOursAndEmpty(container *node) bool {
	return ourEmptyContainer.MatchString(j.text[container.from:container.to])
}

// remove is the reverse of add.
func (j *jsonText) remove(container *node, index int) error {
	spans := children(container)
	switch {
	case index > 0:
		return j.apply(edit{spans[index-1].to, spans[index].to, ""})
	case len(spans) > 1:
		return j.apply(edit{spans[0].from, spans[1].from, ""})
	}
	rest := j.text[spans[0].to:container.to]
	trailingComma := len(rest) - len(strings.TrimPrefix(rest, ","))
	return j.apply(edit{container.from + 1, spans[0].to + trailingComma, ""})
}

func (j *jsonText) removeIfOurs(parent *node, key string) error {
	at := slices.IndexFunc(parent.members, func(m member) bool { return m.key == key })
	if at < 0 || !j.isOursAndEmpty(parent.members[at].value) {
		return nil
	}
	return j.remove(parent, at)
}
