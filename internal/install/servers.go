package install

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// A node is a value in a config file, with its place in the text.
type node struct {
	from, to int
	text     string // of a scalar
	items    []*node
	members  []member
	isList   bool
	// block is set for a YAML list with a dash before each item.
	block bool
}

type member struct {
	key            string
	keyFrom, keyTo int
	value          *node
	// lead is how to start a member named args that follows this one.
	lead string
}

func (n *node) member(key string) *member {
	if i := slices.IndexFunc(n.members, func(m member) bool { return m.key == key }); i >= 0 {
		return &n.members[i]
	}
	return nil
}

// follows reports whether one member stands right after another.
func (n *node) follows(second, first *member) bool {
	at := slices.IndexFunc(n.members, func(m member) bool { return m.key == second.key })
	return at > 0 && n.members[at-1].key == first.key
}

// find returns the values at a path such as projects/*/mcpServers.
func (n *node) find(path string) (found []*node) {
	key, rest, deeper := strings.Cut(path, "/")
	for _, m := range n.members {
		if (m.key == key || key == "*") && deeper {
			found = append(found, m.value.find(rest)...)
		} else if m.key == key {
			found = append(found, m.value)
		}
	}
	return found
}

// A server is one entry of a client's config.
type server struct {
	name          string
	entry         *node
	command, args *member // args is nil if there are none, or if command is a list of all
	words         []*node
}

func (c Client) servers(text string) (all []server, err error) {
	root, err := parse(c.Servers.Syntax, text)
	if err != nil {
		return nil, err
	}
	listed := false
	for _, path := range c.Servers.Tables {
		for _, table := range root.find(path) {
			listed = true
			for _, entry := range table.members {
				s, err := readServer(entry)
				if err != nil {
					return nil, fmt.Errorf("the server %s: %w", entry.key, err)
				}
				all = append(all, s)
			}
		}
	}
	for _, m := range root.members {
		if fault := rawjson.CaseVariant(m.key, c.Servers.Tables); fault != "" && !listed {
			return nil, errors.New(fault)
		}
	}
	return all, nil
}

func readServer(entry member) (server, error) {
	s := server{name: entry.key, entry: entry.value, command: entry.value.member("command"), args: entry.value.member("args")}
	for _, m := range entry.value.members {
		if fault := rawjson.CaseVariant(m.key, []string{"command", "args"}); fault != "" {
			return s, errors.New(fault)
		}
	}
	switch {
	case s.command == nil:
	case s.command.value.isList:
		s.words, s.args = s.command.value.items, nil
	case s.args == nil:
		s.words = []*node{s.command.value}
	case s.args.value.isList:
		s.words = append([]*node{s.command.value}, s.args.value.items...)
	default:
		return s, errors.New("its args are not a list")
	}
	return s, nil
}

func (s server) argv() (argv []string) {
	for _, word := range s.words {
		argv = append(argv, word.text)
	}
	return argv
}

// variables returns those that the entry sets, as NAME=value.
func (s server) variables() (env []string) {
	for _, key := range []string{"env", "environment"} {
		if m := s.entry.member(key); m != nil {
			for _, v := range m.value.members {
				env = append(env, v.key+"="+v.value.text)
			}
		}
	}
	return env
}

// padded starts a list of args that was added whole, so that it can be taken out whole.
const padded = "[ "

// edits turn the server's command line into want. The words that both end with
// stay as they were written.
func (s server) edits(text string, want []string) []edit {
	kept := 0
	for kept < min(len(want), len(s.words)) && want[len(want)-1-kept] == s.words[len(s.words)-1-kept].text {
		kept++
	}
	spelt := make([]string, len(want))
	for i, word := range want {
		if spelt[i] = rawjson.Quote(word); len(want)-i <= kept { // JSON's strings are TOML's and YAML's too
			old := s.words[len(s.words)-len(want)+i]
			spelt[i] = text[old.from:old.to]
		}
	}
	command := s.command.value
	if command.isList {
		return []edit{replaceHead(text, command, spelt, kept)}
	}
	first := edit{command.from, command.to, spelt[0]}
	switch {
	case s.args == nil:
		at := command.to
		if strings.Contains(s.command.lead, "\n") { // after any comment on the line
			at += strings.IndexAny(text[at:]+"\n", "\r\n")
		}
		return []edit{first, {at, at, s.command.lead + padded + strings.Join(spelt[1:], ", ") + " ]"}}
	case len(want) == 1 && strings.HasSuffix(text[:s.args.value.from], s.command.lead) && strings.HasPrefix(text[s.args.value.from:], padded):
		return []edit{first, {s.args.value.from - len(s.command.lead), s.args.value.to, ""}}
	}
	return []edit{first, replaceHead(text, s.args.value, spelt[1:], min(kept, len(want)-1, len(s.args.value.items)))}
}

// replaceHead gives a list the items spelt, of which the last kept are there already.
func replaceHead(text string, list *node, spelt []string, kept int) edit {
	items, head := list.items, spelt[:len(spelt)-kept]
	if len(items) == 0 {
		return edit{list.from + 1, list.from + 1, strings.Join(head, ", ")}
	}
	separator := ", "
	if start := lineBreakBefore(text, items[0].from); list.block {
		separator = text[start:items[0].from]
	} else if strings.TrimSpace(text[start:items[0].from]) == "" {
		separator = "," + text[start:items[0].from]
	}
	switch {
	case kept > 0:
		return edit{items[0].from, items[len(items)-kept].from, strings.Join(append(slices.Clone(head), ""), separator)}
	case len(head) == 0 && list.block:
		return edit{list.from, list.to, "[]"}
	}
	return edit{items[0].from, items[len(items)-1].to, strings.Join(head, separator)}
}

// lineBreakBefore returns where the line end before at starts.
func lineBreakBefore(text string, at int) int {
	start := max(strings.LastIndexByte(text[:at], '\n'), 0)
	if start > 0 && text[start-1] == '\r' {
		start--
	}
	return start
}

// newLine returns a line end and the indent of the line that at is on.
func newLine(text string, at int) string {
	lead := text[lineBreakBefore(text, at):at]
	if !strings.Contains(lead, "\n") {
		return "\n"
	}
	return lead[:len(lead)-len(strings.TrimLeft(lead, "\r\n \t"))]
}
