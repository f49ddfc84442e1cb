package redact

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A pattern finds a secret by what stands around it. The secret is its first
// group. Most lines have none of the hints, which spares them the search.
type pattern struct {
	hints  []string // in lower case
	search func() *regexp.Regexp
}

func newPattern(expression string, hints ...string) pattern {
	return pattern{hints, sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })}
}

// word is a value in which a shell would find no further command.
const word = "[^\\s\"'`;|&<>()]+"

var patterns = []pattern{
	// In addresses.
	newPattern(`://[^\s/:@]{0,100}:([^\s/"'`+"`"+`;|]{1,200})@`, "://"),
	newPattern(`://[^\s/:@]{1,100}:([^\s@\d"'`+"`"+`;|][^\s@"'`+"`"+`;|]{0,100})@[\w.-]+(?:[:/\s"']|$)`, "://"),
	newPattern(`://(\w{20,200})@`, "://"),
	newPattern(`\w:([^\s:"'`+"`"+`;|]{1,200})@(?:tcp|unix)\(`, "@tcp(", "@unix("),
	newPattern(`(?i)(?:oracle:\w+:|\bsqlplus (?:-\w+ )*)\w+/([^\s@"';|&]+)`, "oracle:", "sqlplus "),
	newPattern(`(?:hooks\.slack\.com/(?:services|workflows|triggers)/|/api/webhooks/|\.office\.com/webhookb2/)([\w/@-]+)`, "hook"),
	newPattern(`(?:\b|bot)\d{8,10}:(AA[\w-]{30,})`, ":aa"),
	// In headers.
	newPattern(`(?i)\bbearer\s+([\w.~+/=-]*[\d._][\w.~+/=-]{3,}|[\w.~+/=-]{16,})`, "bearer"),
	// In source code, as the second of a pair whose first is the user.
	newPattern(`(?i)auth ?[=:]? ?[(\[] ?["'][^"']{0,100}["'], ?["']([^"'\s]+)["']`, "auth"),
	// In SQL.
	newPattern(`(?i)\b(?:identified(?: with \w+)? (?:by|as)|password|secret)[ (]+[EN]?'((?:[^'\s;]|''| [^'\s;])+)'`, "identified ", "password", "secret "),
	newPattern(`(?i)\bidentified by "?([^\s"';]+)`, "identified by "),
	newPattern(`(?i)\bset password for \S+ ?= ?'([^'\s;]+)'`, "set password"),
	// In files whose names and values are set apart by spaces or colons.
	newPattern(`(?i)^\s*(?:config set )?(?:requirepass|masterauth|password|passwd|auth_pass|wpa-psk)\s+"?([^\s"=:;|&]+)"?\s*$`, "pass", "masterauth", "wpa-psk"),
	newPattern(`\blogin \S+ password (`+word+`)`, " password "),
	newPattern(`^[\w.*-]+:(?:\d{4,5}|\*):[\w*-]+:[\w.*-]+:(\S+)$`, ":*:", ":5432:", ":5433:", ":6432:"),
	newPattern(`(\$(?:2[abxy]\$\d\d|argon2i?d?|apr1|[56y])\$[\w./+$=,]{20,})`, "$2", "$argon2", "$apr1", "$5$", "$6$", "$y$"),
	// Piped into a program that reads a password.
	newPattern(`\becho (?:-n )?["']?[\w.-]+:(`+word+`)["']? *\| *(?:sudo )?chpasswd`, "chpasswd"),
	newPattern(`\b(?:echo|printf) (?:-n )?["']?(`+word+`)["']? *\| *(?:sudo -S|[^|;&]{0,200}--(?:password-stdin|with-token))`, "sudo -s", "-stdin", "--with-token"),
}

// pairs finds a name and a value that stand side by side, as its two groups.
var pairs = []pattern{
	newPattern(`(?i)\b(?:key|name)=\\?"([^"\\]{1,80})\\?"\s+value=\\?"([^"\\]+)`, "value="),
	newPattern(`"(?:key|name)": ?"([^"]{1,80})",\s*"value": ?"([^"]+)`, `"value"`),
	newPattern(`\bname="([^"]{1,80})">([^<]+)</`, `name="`),
	newPattern(`^\s*(?:ENV|setenv|setx|set -g?x) +(\w+) +"?([^\s"=;|&]+)`, "env ", "setx ", "set -"),
	newPattern(`^\s*# ?define +(\w+)\s+"([^"]+)"`, "define "),
	newPattern(`\bconfig(?:ure)? set ([\w./:-]+) +["']?(`+word+`)`, " set "),
}

func findPatterns(l *line) {
	if len(l.text) < len("passwd x") {
		return
	}
	lower := strings.ToLower(l.text)
	matches := func(p pattern) [][]int {
		if !slices.ContainsFunc(p.hints, func(hint string) bool { return strings.Contains(lower, hint) }) {
			return nil
		}
		return p.search().FindAllStringSubmatchIndex(l.text, -1)
	}
	hide := func(start, end int) {
		value := unlessPlain(l.text, span{start, end})
		if !mayHoldCommand(l.text[value.start:value.end]) {
			l.hide(value.start, value.end)
		}
	}
	for _, p := range patterns {
		for _, m := range matches(p) {
			hide(m[2], m[3])
		}
	}
	for _, p := range pairs {
		for _, m := range matches(p) {
			if Name(l.text[m[2]:m[3]]) {
				hide(m[4], m[5])
			}
		}
	}
}
