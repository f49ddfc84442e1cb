package upstream

import (
	"cmp"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
	"github.com/chronoguard/chronoguard/internal/text/redact"
)

// A Spec says how to reach a server: by a command or by a URL.
type Spec struct {
	Command []string `json:"command,omitempty"`
	Dir     string   `json:"dir,omitempty"`
	Env     []string `json:"env,omitempty"`

	URL     string   `json:"url,omitempty"`
	Headers []string `json:"headers,omitempty"` // as typed; see ParseHeaders
}

// String returns the command or the URL without its secrets.
func (s Spec) String() string {
	if s.URL != "" {
		return redact.URL(s.URL)
	}
	return redact.Command(s.Command)
}

// Label returns a name for a server that has not given its own.
func (s Spec) Label() string {
	if u, err := url.Parse(s.URL); err == nil && u.Host != "" {
		return u.Host
	}
	return filepath.Base(s.Command[0])
}

// Variables that differ from one start to the next, and do not choose what a server works on.
var volatile = regexp.MustCompile(`(?i)^(_|PWD|OLDPWD|SHLVL|PATH|COLUMNS|LINES|WINDOWID|INVOCATION_ID|JOURNAL_STREAM|` +
	`(CHRONOGUARD|CLAUDE|CODEX|GEMINI|OPENCODE|CURSOR|VSCODE|TERM|ITERM|TMUX|SSH|XDG|XPC|DBUS|GPG|NPM)\w*|\w*(SESSION_ID|_PID))=`)

// Key is equal for two starts of the same server on the same data. The
// environment counts, since it often chooses the database.
func (s Spec) Key() string {
	if s.URL != "" {
		headers, _ := ParseHeaders(s.Headers) // the connection reports a fault in them
		return ident.Digest(s.URL, rawjson.Encode(headers))
	}
	env := slices.DeleteFunc(slices.Clone(s.Env), volatile.MatchString)
	slices.Sort(env)
	return ident.Digest(rawjson.Encode(s.Command), s.Dir, rawjson.Encode(env))
}

// WithoutSecrets returns the spec as it may be recorded, and the names of the
// variables that were left out. A header is kept if it only refers to its secret.
func (s Spec) WithoutSecrets() (safe Spec, withheld []string) {
	s.Env = slices.DeleteFunc(slices.Clone(s.Env), func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		secret := name != "PWD" && redact.Name(name) || redact.Text(value) != value
		if secret {
			withheld = append(withheld, name)
		}
		return secret
	})
	s.Headers = slices.DeleteFunc(slices.Clone(s.Headers), func(line string) bool {
		name, value, _ := strings.Cut(line, ":")
		literal := !reference.MatchString(value) && !strings.HasPrefix(strings.TrimSpace(value), "@")
		return literal && (redact.Name(name) || redact.Text(value) != value)
	})
	return s, withheld
}

var addressName = regexp.MustCompile(`(?i)(DSN|URL|URI|CONN\w*)$`)

// Address returns a fingerprint of a secret variable that says where the data
// is, and "" for any other, such as a token. It is too short to give a secret
// away, and leaves out a URL's password, which may be changed.
func Address(name, value string) string {
	if !addressName.MatchString(name) && !strings.Contains(value, "://") || volatile.MatchString(name+"=") || strings.HasSuffix(strings.ToUpper(name), "PROXY") {
		return ""
	}
	return ident.Digest(redact.Text(value))[:4]
}

// IsAddress reports whether a variable has the value that Address gave a
// fingerprint of. An earlier version may not have recognised the password in it.
func IsAddress(name, value, fingerprint string) bool {
	return fingerprint == Address(name, value) || value != "" && strings.HasPrefix(ident.Digest(value), fingerprint)
}

// hide keeps the URL, which may be a credential, out of text.
func (s Spec) hide(text string) string {
	if u, err := url.Parse(s.URL); err == nil && len(u.RequestURI()) > len("/mcp/") {
		text = strings.NewReplacer(u.RequestURI(), "/…", cmp.Or(u.Path, u.RequestURI()), "/…").Replace(text)
	}
	return redact.Text(text)
}
