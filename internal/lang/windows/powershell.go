package windows

import (
	"os"
	"regexp"
	"strings"
	"sync"
)

// This file splits a line for PowerShell into tokens.
// See https://learn.microsoft.com/powershell/module/microsoft.powershell.core/about/about_parsing

func pattern(text string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(text) })
}

var (
	variableUse = pattern(`^(?i)\$(?:\{((?:env:)?\w+)\}|((?:env:)?\w+|\?))`)
	variableSet = pattern(`^(?i)\$((?:env:)?\w+)[ \t]*=[ \t]*`)
	// members matches the properties and items that are taken of a value. A method has a bracket after its name.
	members = pattern(`^(?:\.\w+|\[-?\d+(?:\.\.-?\d+)?\])*`)
	// comparison matches a text that has only values, their properties and operators. It can run nothing.
	comparison = pattern(`^(?i)(?:\s|[!,+*/]|\$(?:env:)?[\w?]+(?:\.\w+)*|\d+(?:\.\d+)?(?:[kmg]b)?|'[^']*'|"[^"$` + "`" + `]*"|` +
		`-(?:[ci]?(?:eq|ne|gt|ge|lt|le|like|notlike|match|notmatch|contains|notcontains|in|notin|replace|split)|and|or|not|join)\b)+$`)
	negation = pattern(`^(?i)\s*(?:!|-not\b)`)
)

// nextOfPowerShell returns the next token. It is read only once all before it have been rewritten, since they may set a variable.
func (s *scanner) nextOfPowerShell() token {
	for !s.isLost && s.rest != "" {
		if operator, isThere := s.operator(); isThere && operator.text != "" {
			return operator
		} else if isThere {
			continue
		}
		switch set := variableSet().FindStringSubmatch(s.rest); {
		case s.takes(" "), s.takes("\t"), s.takes("`\n"):
		case s.takes(";"), s.takes("\n"):
			return token{kind: separator, text: ";"}
		case s.takes("#"):
			s.take(strings.IndexByte(s.rest+"\n", '\n'))
		case s.takes(","):
			return token{kind: comma}
		case s.takes("&"):
			return token{kind: call}
		case s.takes("{"):
			return token{kind: block, text: s.bracketed('{', '}')}
		case s.takes("("), s.takes("$("), s.takes("@("):
			return s.group()
		case set != nil:
			s.take(len(set[0]))
			return token{kind: assignment, text: strings.ToLower(set[1])}
		default:
			return s.wordOfPowerShell()
		}
	}
	return token{kind: separator}
}

// bracketed returns the text up to the bracket that closes one which has just been passed.
func (s *scanner) bracketed(opening, closing byte) string {
	start := s.rest
	for depth := 1; depth > 0; {
		if s.loseUnless(s.rest != ""); s.isLost {
			return ""
		}
		switch c := s.take(1); c[0] {
		case opening:
			depth++
		case closing:
			depth--
		case '\'':
			s.upTo(c)
		case '"':
			quoted := s.upTo(c)
			s.loseUnless(!strings.Contains(quoted, "`") && !strings.Contains(quoted, "$("))
		case '`', '#', '@':
			s.lose()
		}
	}
	return start[:len(start)-len(s.rest)-1]
}

// group reads what stands in round brackets, and the properties that are taken of it.
func (s *scanner) group() token {
	text := s.bracketed('(', ')')
	s.take(len(members().FindString(s.rest)))
	s.loseUnless(s.isAtEndOfWord() || strings.HasPrefix(s.rest, "{"))
	if comparison().MatchString(text) {
		return token{isComputed: true}
	}
	return token{isComputed: true, inner: s.nested(negation().ReplaceAllString(text, ""))}
}

func (s *scanner) isAtEndOfWord() bool {
	return s.rest == "" || strings.ContainsAny(s.rest[:1], " \t\n;|&,")
}

func (s *scanner) wordOfPowerShell() token {
	if s.takes("@'\n") {
		return token{text: s.upTo("\n'@"), isQuoted: true}
	}
	w := token{isQuoted: s.rest[0] == '\'' || s.rest[0] == '"'}
	s.loseUnless(s.rest[0] != '@' && !strings.HasPrefix(s.rest, "--%"))
	startsWithVariable := s.rest[0] == '$'
	for isFirst := true; !s.isLost && !s.isAtEndOfWord(); isFirst = false {
		// What follows a leading quote without a space is another word.
		s.loseUnless(isFirst || !w.isQuoted)
		switch {
		case s.takes("'"):
			w.add(s.singleQuoted())
		case s.takes(`"`):
			w.add(s.doubleQuoted())
		case s.rest[0] == '$':
			w.add(s.variable())
			if isFirst && members().FindString(s.rest) != "" {
				s.take(len(members().FindString(s.rest)))
				w.isComputed = true
			}
		default:
			c := s.take(1)
			s.loseUnless(!strings.ContainsAny(c, "`(){}<>") && c[0] >= ' ')
			w.text += c
		}
	}
	w.isQuoted = w.isQuoted || startsWithVariable
	return w.withoutComputedText()
}

func (s *scanner) singleQuoted() token {
	text := s.upTo("'")
	for s.takes("'") {
		text += "'" + s.upTo("'")
	}
	return token{text: text}
}

func (s *scanner) doubleQuoted() (w token) {
	for !s.isLost {
		switch {
		case s.rest == "":
			s.lose()
		case s.takes(`""`), s.takes("`\""):
			w.text += `"`
		case s.takes(`"`):
			return w
		case s.takes("`n"):
			w.text += "\n"
		case s.takes("`t"):
			w.text += "\t"
		case s.takes("`$"):
			w.text += "$"
		case strings.HasPrefix(s.rest, `$"`):
			w.text += s.take(1)
		case s.rest[0] == '$':
			w.add(s.variable())
		default:
			s.loseUnless(s.rest[0] != '`')
			w.text += s.take(1)
		}
	}
	return w
}

// nothing is what $null stands for.
const nothing = "/dev/null"

func (s *scanner) variable() token {
	use := variableUse().FindStringSubmatch(s.rest)
	if use == nil {
		s.lose()
		return token{}
	}
	s.take(len(use[0]))
	s.loseUnless(use[1] != "" || !strings.HasPrefix(s.rest, ":")) // a scope, a drive or a static member
	name := use[1] + use[2]
	switch lower := strings.ToLower(name); {
	case strings.HasPrefix(lower, "env:"):
		return s.environment(name[len("env:"):])
	case lower == "null":
		return token{text: nothing}
	case lower == "true" || lower == "false":
		return token{text: lower}
	case lower == "home":
		home, err := os.UserHomeDir()
		return token{text: home, isComputed: err != nil}
	default:
		value, isSet := s.variables[lower]
		return token{text: value.text, isComputed: value.isComputed || !isSet}
	}
}
