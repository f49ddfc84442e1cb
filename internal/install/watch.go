package install

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/clients"
	"github.com/chronoguard/chronoguard/internal/front/standin"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// This file gives a client the stand-in for its shell, which is one variable in one of its files.

type watchSetup clients.Watch

// WatchFile returns where that variable is set, or "" if the client's shell cannot be watched.
func (c Client) WatchFile() string {
	if c.Watch.Place == "" {
		return ""
	}
	return strings.Join(expand(c.Watch.Place), "")
}

// InstalledStandIn returns the script that the client has been given, or "".
func (c Client) InstalledStandIn() string {
	text, _ := files.ReadText(c.WatchFile()) // most clients have no such file
	if value := watchSetup(c.Watch).valueIn(text); standin.IsScript(value) {
		return value
	}
	return ""
}

// Unchanged returns a change that leaves a file as it is, for more to be added to. The file may be missing.
func Unchanged(path string) (Change, error) {
	change, _, err := begin(path)
	if errors.Is(err, fs.ErrNotExist) {
		return change, nil
	}
	return change, err
}

// AddWatch adds to a change that the client gets a script, or loses it if that is "".
func (c Client) AddWatch(change Change, script string) (_ Change, err error) {
	s, text := watchSetup(c.Watch), strings.TrimPrefix(change.After, bom)
	had := s.valueIn(text)
	switch {
	case had == script || script == "" && !standin.IsScript(had):
		return change, nil
	case script == "":
	case had != "" && !standin.IsScript(had):
		return change, fmt.Errorf("it sets %s already; take that out if the shell is to be watched", s.Variable)
	case change.IsShared:
		return change, errors.New("git carries it to other machines, which lack the stand-in")
	case s.Syntax == clients.DotEnv && text == "" && isFile(filepath.Join(filepath.Dir(change.Path), "..", ".env")):
		return change, errors.New("the client would read it in the place of the .env in your home folder; move what it needs from there into this file first")
	}
	if had != "" {
		text, err = s.without(text)
	}
	if script != "" && err == nil {
		text, err = s.with(text, script)
	}
	if err != nil || s.valueIn(text) != script {
		return change, fmt.Errorf("its layout is one that cannot be edited safely; set %s to %q by hand", s.Variable, script)
	}
	change.end(text)
	change.Servers = append(change.Servers, "the shell's stand-in")
	return change, nil
}

func isFile(path string) bool {
	_, err := files.ReadText(path)
	return err == nil
}

const shellPrefix = "const shell = "

func (s watchSetup) valueIn(text string) (value string) {
	switch s.Syntax {
	case clients.Plugin:
		_, rest, _ := strings.Cut(text, shellPrefix)
		line, _, _ := strings.Cut(rest, "\n")
		_ = rawjson.Decode(strings.TrimSuffix(strings.TrimSpace(line), ";"), &value) // an older plugin has none
	case clients.DotEnv:
		if found := s.line().FindStringSubmatch(text); found != nil {
			value = strings.Trim(strings.TrimSpace(found[1]), `'"`)
		}
	default:
		if m := s.tableIn(text).member(s.Variable); m != nil {
			value = m.value.text
		}
	}
	return value
}

// line matches that of the variable in a .env.
func (s watchSetup) line() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^[ \t]*(?:export )?` + s.Variable + `[ \t]*=(.*)\n?`)
}

// tableIn returns an empty node if the text has no such table.
func (s watchSetup) tableIn(text string) *node {
	root, err := parse(s.Syntax, text)
	if err != nil {
		return &node{}
	}
	return cmp.Or(append(root.find(strings.ReplaceAll(s.Table, ".", "/")), &node{})...)
}

func (s watchSetup) with(text, script string) (string, error) {
	lineEnd := (&jsonText{text: text}).lineEnd()
	switch s.Syntax {
	case clients.Plugin:
		return strings.Replace(text, shellPrefix+`""`, shellPrefix+rawjson.Quote(script), 1), nil
	case clients.DotEnv: // it comes first, so that the file's last line need not have an end
		return s.Variable + "='" + script + "'" + lineEnd + text, nil
	case clients.TOML:
		pair := s.Variable + " = " + rawjson.Quote(script)
		if table := s.tableIn(text); len(table.members) > 0 {
			first := table.members[0]
			return applyEdits(text, []edit{{first.value.to, first.value.to, strings.TrimSuffix(first.lead, "args = ") + pair}}), nil
		}
		return text + lineEnd + s.header() + lineEnd + pair + lineEnd, nil
	default:
		j := &jsonText{text: cmp.Or(text, blankObject)}
		err := j.apply(edit{})
		if err == nil && j.root.member(s.Table) == nil {
			err = j.addContainer(j.root, s.Table, "{}")
		}
		if err == nil {
			err = j.add(j.root.member(s.Table).value, rawjson.Quote(s.Variable)+": "+rawjson.Quote(script))
		}
		return j.text, err
	}
}

func (s watchSetup) header() string { return "[" + s.Table + "] # chronoguard watches the shell" }

// without is the reverse of with.
func (s watchSetup) without(text string) (string, error) {
	isOurs := func(m member) bool { return m.key == s.Variable }
	switch s.Syntax {
	case clients.Plugin:
		return strings.Replace(text, shellPrefix+rawjson.Quote(s.valueIn(text)), shellPrefix+`""`, 1), nil
	case clients.DotEnv:
		return s.line().ReplaceAllString(text, ""), nil
	case clients.TOML:
		pair := s.Variable + ` = "[^"]*"`
		if len(s.tableIn(text).members) == 1 {
			text = regexp.MustCompile(`\r?\n`+regexp.QuoteMeta(s.header())+`\r?\n`+pair+`\r?\n`).ReplaceAllString(text, "")
		}
		return regexp.MustCompile(`(?:, |\r?\n[ \t]*[\w.]*)`+pair).ReplaceAllString(text, ""), nil
	default:
		j := &jsonText{text: text}
		err := j.apply(edit{})
		if err == nil {
			table := j.root.member(s.Table).value
			err = j.remove(table, slices.IndexFunc(table.members, isOurs))
		}
		if err == nil {
			err = j.removeIfOurs(j.root, s.Table)
		}
		return j.text, err
	}
}
