package discovery

import (
	"regexp"
	"strings"
	"sync"
)

// This file finds the databases in Django's settings. Which of them is in force depends on code that is never run here,
// so each one counts, and a migration runs unasked only if all have an image.

// djangoSettings lie in a folder that is searched by itself.
var djangoSettings = strings.Fields("settings.py local_settings.py settings/base.py settings/local.py settings/dev.py settings/development.py")

var (
	// pythonToken matches a string, a comment, a brace, or a run of anything else.
	pythonToken = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*"|#.*|[{}]|[^'"#{}]+`)
	})
	engineKey = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`['"]ENGINE['"]\s*:`) })
	// changedPart matches a statement such as DATABASES['default']['HOST'] = host.
	changedPart = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`DATABASES\[[^\]]+\]\[['"](?:HOST|PORT|NAME)['"]\]\s*=[^=]`)
	})
)

func (f folder) inDjangoSettings() (all []Found) {
	var codes []string
	for _, file := range djangoSettings {
		code := f.read(file)
		if code == "" {
			continue
		}
		code = comment().ReplaceAllString(code, "")
		codes = append(codes, code)
		for _, address := range urlsIn(code) {
			all = append(all, f.found(address, file, Usually))
		}
		for _, entry := range dictionariesIn(code) {
			if address := addressInParts(entry.text); address != "" && engineKey().MatchString(entry.text) {
				all = append(all, f.found(address, file, useOf(entry.key)))
			}
		}
	}
	if len(codes) > 0 && changedPart().MatchString(strings.Join(codes, "\n")) {
		return nil // what is spelled out may then be another database than the one in use
	}
	return all
}

// A dictionary is one that Python code spells out.
type dictionary struct {
	// key is the one under which it stands in another dictionary, or "".
	key string
	// text is its own entries, without comments and without the dictionaries within it.
	text string
}

func dictionariesIn(code string) (all []dictionary) {
	type unfinished struct {
		key    string
		tokens []string
	}
	var open []unfinished
	for _, token := range pythonToken().FindAllString(code, -1) {
		innermost := len(open) - 1
		switch {
		case token == "{" && len(open) == 0:
			open = append(open, unfinished{})
		case token == "{":
			open = append(open, unfinished{key: keyAtEndOf(open[innermost].tokens)})
		case len(open) == 0 || strings.HasPrefix(token, "#"):
		case token == "}":
			all = append(all, dictionary{key: open[innermost].key, text: strings.Join(open[innermost].tokens, "")})
			open = open[:innermost]
		default:
			open[innermost].tokens = append(open[innermost].tokens, token)
		}
	}
	return all
}

// keyAtEndOf returns the key whose value would come next, or "".
func keyAtEndOf(tokens []string) string {
	last := len(tokens) - 1
	if last < 1 || strings.TrimSpace(tokens[last]) != ":" {
		return ""
	}
	return strings.Trim(tokens[last-1], `'"`)
}
