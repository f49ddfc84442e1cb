package install

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/clients"
	"github.com/chronoguard/chronoguard/internal/sys/loopback"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
	"github.com/chronoguard/chronoguard/internal/text/redact"
)

// A remote entry is wrapped by renaming its keys: the URL becomes the last
// argument of a guard, and the headers become its environment. So the client goes
// on filling in their variables, no secret enters a command line, and the way back is exact.

type remoteShape clients.Remote

// Codex names the variable of a bearer token, and passes on only the variables that an entry lists.
const (
	bearerKey    = "bearer_token_env_var"
	passedKey    = "env_vars"
	bearerHeader = "Authorization: Bearer ${%s}"
)

func (shape remoteShape) urlKey(s server) string {
	if s.entry.member("type") == nil {
		return cmp.Or(shape.UntypedURL, "url")
	}
	return "url"
}

// flagsFor returns the flags by which a guard reaches a remote entry, or why it cannot.
func (shape remoteShape) flagsFor(s server, hasLogin func(url string) bool) (flags []string, why string) {
	address, kind := s.entry.member(shape.urlKey(s)), s.entry.member("type")
	switch {
	case shape.Env == "" || address == nil || kind != nil && kind.value.text != shape.RemoteType:
		return nil, "it is not a Streamable HTTP server that a guard can reach"
	case strings.HasSuffix(address.value.text, "/sse") || s.entry.member("transport") != nil:
		return nil, "it uses the older SSE transport"
	}
	for _, key := range []string{"oauth", "auth", "headersHelper", "authProviderType", "env_http_headers", "scopes", shape.Env, passedKey} {
		if m := s.entry.member(key); m != nil && m.value.text != "false" {
			return nil, "its " + key + " setting would not work behind a guard"
		}
	}

	hasCredentials := isOnThisMachine(address.value.text) || hasLogin(address.value.text) || carriesSecret(address.value.text)
	if headers := s.entry.member(shape.Headers); headers != nil {
		for _, header := range headers.value.members {
			flags = append(flags, "--header-env", header.key)
			hasCredentials = hasCredentials || redact.Name(header.key)
		}
	}
	if bearer := s.entry.member(bearerKey); bearer != nil {
		flags, hasCredentials = append(flags, "--header", fmt.Sprintf(bearerHeader, bearer.value.text)), true
	}
	if !hasCredentials {
		return nil, "the client may hold its login; run `chronoguard login " + redact.URL(address.value.text) + "` and install again"
	}
	return append(flags, "--http", address.value.text), ""
}

func isOnThisMachine(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && loopback.Is(parsed.Hostname())
}

func carriesSecret(address string) bool { return redact.Text(address) != address }

// rename keeps the quotes that the key was written with.
func rename(text string, m *member, key string) edit {
	return edit{m.keyFrom, m.keyTo, strings.Replace(text[m.keyFrom:m.keyTo], m.key, key, 1)}
}

func retype(text string, s server, from, to string) []edit {
	kind := s.entry.member("type")
	if kind == nil {
		return nil
	}
	return []edit{{kind.value.from, kind.value.to, strings.Replace(text[kind.value.from:kind.value.to], from, to, 1)}}
}

// wrapEdits turn a remote entry into the command line argv, which ends with its URL.
func (shape remoteShape) wrapEdits(text string, s server, argv []string) []edit {
	address := s.entry.member(shape.urlKey(s))
	var spelt []string
	for _, word := range argv[:len(argv)-1] {
		spelt = append(spelt, rawjson.Quote(word))
	}
	written := text[address.value.from:address.value.to]
	if written == address.value.text { // a bare YAML value
		written = bareMark + rawjson.Quote(written)
	}
	spelt = append(spelt, written)

	edits := append(retype(text, s, shape.RemoteType, shape.LocalType), rename(text, address, "command"))
	if shape.IsOneList {
		edits = append(edits, edit{address.value.from, address.value.to, "[" + strings.Join(spelt, ", ") + "]"})
	} else {
		edits = append(edits, edit{address.value.from, address.value.to, spelt[0] + address.lead + "[" + strings.Join(spelt[1:], ", ") + "]"})
	}
	if headers := s.entry.member(shape.Headers); headers != nil {
		edits = append(edits, rename(text, headers, shape.Env))
	}
	if bearer := s.entry.member(bearerKey); bearer != nil {
		value := bearer.value
		edits = append(edits, rename(text, bearer, passedKey), edit{value.from, value.to, "[" + text[value.from:value.to] + "]"})
	}
	return edits
}

// bareMark is the second space before a URL that had no quotes.
const bareMark = " "

// wasRemote reports whether a guard of a URL is as wrapEdits leaves one.
func (shape remoteShape) wasRemote(s server, entry Entry) bool {
	flags := entry.Flags
	if shape.Env == "" || len(flags) < 4 || flags[0] != "--name" || flags[len(flags)-2] != "--http" {
		return false
	}
	if s.args != nil && !s.entry.follows(s.args, s.command) {
		return false
	}
	if env := s.entry.member(shape.Env); env != nil {
		isHeader := func(m member) bool { return slices.Contains(flags, m.key) }
		if slices.ContainsFunc(env.value.members, func(m member) bool { return !isHeader(m) }) {
			return false
		}
	}
	return hasFlag(flags, "--header") == (s.entry.member(passedKey) != nil)
}

// unwrapEdits are the reverse of wrapEdits.
func (shape remoteShape) unwrapEdits(text string, s server) []edit {
	address, end := s.words[len(s.words)-1], s.command.value.to
	if s.args != nil {
		end = s.args.value.to
	}
	written := text[address.from:address.to]
	if strings.HasSuffix(text[:address.from], ", "+bareMark) {
		written = address.text
	}
	edits := append(retype(text, s, shape.LocalType, shape.RemoteType), rename(text, s.command, shape.urlKey(s)), edit{s.command.value.from, end, written})
	if env := s.entry.member(shape.Env); env != nil {
		edits = append(edits, rename(text, env, shape.Headers))
	}
	if passed := s.entry.member(passedKey); passed != nil && len(passed.value.items) == 1 {
		name := passed.value.items[0]
		edits = append(edits, rename(text, passed, bearerKey), edit{passed.value.from, passed.value.to, text[name.from:name.to]})
	}
	return edits
}
