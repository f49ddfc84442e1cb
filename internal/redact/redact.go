// Package redact takes secrets out of whatever people or logs will see. It
// knows a secret by its name, by a well-known shape, or by its place in a URL,
// a header or a command line.
package redact

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/chronoguard/chronoguard/internal/plain"
	"github.com/chronoguard/chronoguard/internal/words"
)

// Mark stands where a secret was.
const Mark = "[redacted]"

var (
	secretWords = words.NewSet(`password passwords passwd pwd pass passphrase passcode secret secrets credential
		credentials authorization auth bearer cookie cookies apikey accesskey privatekey secretkey jwt dsn pat cvv cvc ssn otp`)
	secretEndings = []string{"password", "passwd", "secret", "token", "apikey"}
	keyKinds      = words.NewSet("api access private secret signing encryption master license ssh account service client app subscription")
	pagingWords   = words.NewSet("page next prev continuation progress pagination cursor sync max")
	aboutSecret   = words.NewSet("name id type file path count limit length method mode sock dir")
)

// Name reports whether a key, variable, flag or header of this name holds a secret.
func Name(name string) bool {
	parts := words.Split(name)
	if len(parts) == 0 || aboutSecret[parts[len(parts)-1]] {
		return false
	}
	for i, word := range parts {
		previous := ""
		if i > 0 {
			previous = parts[i-1]
		}
		switch {
		case word == "token" && pagingWords[previous]:
		case secretWords[word],
			slices.ContainsFunc(secretEndings, func(end string) bool { return strings.HasSuffix(word, end) }),
			word == "key" && previous != "" && (keyKinds[previous] || name == strings.ToUpper(name)),
			word == "number" && previous == "card":
			return true
		}
	}
	return false
}

// A shape is a pattern whose first group, if it has one, is kept. Most text
// has none of the hints, which spares it the pattern.
type shape struct {
	hints   []string
	pattern func() *regexp.Regexp
}

func newShape(pattern string, hints ...string) shape {
	return shape{hints, sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })}
}

var shapes = []shape{
	newShape(`-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)`, "PRIVATE KEY"),
	newShape(`\b(?:xox[a-z]|xapp)-[\w-]{8,}`, "xox", "xapp-"),
	newShape(`\b(?:gh[pousr]_|github_pat_|glpat-|npm_|hf_|whsec_|sbp_|ntn_|dop_v1_)[\w-]{20,}`,
		"ghp_", "gho_", "ghu_", "ghs_", "ghr_", "_pat_", "glpat-", "npm_", "hf_", "whsec_", "sbp_", "ntn_", "dop_v1_"),
	newShape(`\b(?:sk-[\w-]{16,}|[sr]k_(?:live|test)_\w{8,})`, "sk-", "k_live_", "k_test_"),
	newShape(`\b(?:A[KS]IA[A-Z0-9]{16}|AIza[\w-]{30,}|ya29\.[\w.-]{20,})`, "AKIA", "ASIA", "AIza", "ya29."),
	newShape(`\beyJ[\w-]{6,}\.[\w-]{6,}\.[\w-]*`, "eyJ"),
	newShape(`(?i)(\bbearer\s+|authorization["']?:\s*["']?(?:basic|token)\s+)[\w.~+/=-]{6,}`, "earer", "EARER", "uthorization"),
	newShape(`(hooks\.slack\.com/services/|/api/webhooks/)[\w/-]+`, "hooks"),
	newShape(`(?i)(\b(?:identified by|password)\s+')[^']+`, "D '", "d '", "Y '", "y '"),
}

var (
	userinfo = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(://[^\s/:@]*:)[^\s/]+@`) })
	// A value stops at shell and URL punctuation, so a mark cannot hide a command that follows it.
	assignment = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(--[\w-]+ +|[\w.-]+\\?["']?[ \t]*[=:][ \t]*)(\\?["'][^"'\n$` + "`" + `]*|[^\s"'&;,|<>(){}$` + "`" + `]+)`)
	})
)

// Text returns s without the secrets that can be recognised in free text.
func Text(s string) string {
	if len(s) < 6 {
		return s
	}
	for _, shape := range shapes {
		if slices.ContainsFunc(shape.hints, func(hint string) bool { return strings.Contains(s, hint) }) {
			s = shape.pattern().ReplaceAllString(s, "${1}"+Mark)
		}
	}
	if strings.Contains(s, "://") {
		s = userinfo().ReplaceAllString(s, "${1}"+Mark+"@")
	}
	if strings.ContainsAny(s, "=:") || strings.Contains(s, "--") {
		s = assignments(s)
	}
	return s
}

// Excerpt returns about the first n bytes of s without its secrets. It looks
// well past them, since a secret that is cut short is not recognised.
func Excerpt(s string, n int) string { return plain.Clip(Text(plain.Head(s, n+8<<10)), n) }

// assignments hides the value in NAME=value, name: value and --name value.
func assignments(s string) string {
	var out strings.Builder
	for {
		m := assignment().FindStringSubmatchIndex(s)
		if m == nil {
			return out.String() + s
		}
		name, value := s[m[2]:m[3]], s[m[4]:m[5]]
		bare := strings.TrimLeft(value, `\"'`)
		if !Name(name) || bare == "" || strings.HasPrefix(s[m[5]-len(bare):], "Bearer "+Mark) {
			// The value may hold an assignment of its own, as a URL's query does.
			out.WriteString(s[:m[3]])
			s = s[m[3]:]
			continue
		}
		out.WriteString(s[:m[5]-len(bare)] + Mark)
		s = s[m[5]:]
	}
}

// Command returns a command line as one string without its secrets.
func Command(args []string) string {
	out := make([]string, len(args))
	for i, arg := range args {
		afterSecretFlag := i > 0 && strings.HasPrefix(args[i-1], "-") && !strings.Contains(args[i-1], "=") && Name(args[i-1])
		switch {
		case afterSecretFlag:
			out[i] = Mark
		case strings.HasPrefix(arg, "http://") || strings.HasPrefix(arg, "https://"):
			out[i] = URL(arg)
		default:
			out[i] = Text(arg)
		}
	}
	return strings.Join(out, " ")
}

// URL returns an address that is safe to show. Some services put the
// credential in the path, so long path segments go too.
func URL(raw string) string {
	u, err := url.Parse(raw)
	if err != nil {
		return Mark
	}
	segments := strings.Split(u.Path, "/")
	for i, segment := range segments {
		if len(segment) >= 20 {
			segments[i] = Mark
		}
	}
	return u.Scheme + "://" + u.Host + strings.Join(segments, "/")
}
