package redact

import (
	"crypto/sha256"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/lang/words"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// Deeper values are summarised, which keeps the walk linear in practice.
const maxDepth = 32

// JSON returns a valid JSON value without its secrets. It keeps its structure,
// down to 32 levels, and numbers keep their digits.
func JSON(raw string) jsontext.Value {
	w := walker{maxString: math.MaxInt, maxValue: math.MaxInt}
	return w.walk(raw)
}

// Arguments is JSON for a card that also has a diff, whose secrets are masked. A part of a line, as an edit gives
// it, lacks the name that would show it to be a secret. So where secrets are near, it stays only if the diff has it.
func Arguments(raw, diff string) jsontext.Value {
	w := walker{maxString: math.MaxInt, maxValue: math.MaxInt, diff: diff}
	return w.walk(raw)
}

// Summary is JSON for a log. The content of a file becomes its size and digest.
// So does any string over maxString bytes, and a list or object inside raw that
// is over maxValue bytes.
func Summary(raw string, maxString, maxValue int) jsontext.Value {
	w := walker{maxString: maxString, maxValue: maxValue, omitsFiles: true}
	if out := w.walk(raw); len(out) <= 8*maxValue+1024 {
		return out
	}
	w.out = nil
	w.digest(raw)
	return w.out
}

// WithoutContents returns an error message without the contents of files that it
// repeats from a call's arguments, since those are kept out of the log.
func WithoutContents(message, arguments string) string {
	// A short content gives little away, and may be a word of the message itself.
	const shortest = 12
	w := walker{maxString: math.MaxInt, maxValue: math.MaxInt, omitsFiles: true}
	w.walk(arguments)
	for _, content := range w.omitted {
		if len(content) >= shortest {
			message = strings.ReplaceAll(message, content, "("+plain.Count(len(content), "byte")+")")
		}
	}
	return message
}

type walker struct {
	out                 []byte
	maxString, maxValue int
	omitsFiles          bool
	diff                string
	omitted             []string // what stands in out as its digest
}

// A place is what the surroundings of a value say about it.
type place struct {
	depth          int
	secret         bool         // it stands under the name of a secret
	nearby         bool         // the path of a file stands beside it, or beside what holds it
	content        bool         // it is what a file holds
	program        string       // the command that it is the arguments of
	isEdit         bool         // it is a part of a file
	inSecretFile   bool         // the path that stands near it is that of a file of secrets
	inSecretObject bool         // it is a part of a Kubernetes Secret
	secretItems    map[int]bool // which items of it are secrets, if it is a list
}

func (w *walker) walk(raw string) jsontext.Value {
	if raw == "" {
		return jsontext.Value("{}")
	}
	w.value(gjson.Parse(raw), place{})
	return w.out
}

func (w *walker) value(v gjson.Result, at place) {
	isScalar := v.Type == gjson.String || v.Type == gjson.Number
	switch {
	case isScalar && at.secret && v.String() != "" && !isSetting(v.String()):
		w.text(Mark)
	case at.isEdit && v.Type == gjson.String && (at.inSecretFile || strings.Contains(w.diff, Mark)):
		w.text(w.fragment(v.Str))
	case v.Type == gjson.String && (len(v.Str) > w.maxString || w.omitsFiles && (at.content || strings.HasPrefix(v.Str, "*** Begin Patch"))):
		w.digest(v.Str)
	case v.Type == gjson.String:
		w.text(textOrJSON(v.Str, at))
	case at.depth > maxDepth || at.depth > 0 && len(v.Raw) > w.maxValue:
		w.digest(v.Raw)
	case v.IsObject():
		w.object(v, at)
	case v.IsArray():
		w.list(v.Array(), at)
	default:
		w.out = append(w.out, strings.TrimSpace(v.Raw)...)
	}
}

// fragment masks each line of an edit that cannot be seen to be harmless. A digest would not do, since a password can be guessed from one.
func (w *walker) fragment(text string) string {
	if w.omitsFiles {
		w.omitted = append(w.omitted, text)
		return Mark
	}
	var out strings.Builder
	for whole := range strings.Lines(text) {
		line := strings.TrimRight(whole, "\r\n")
		masked := Text(line)
		if masked == line && !strings.Contains(w.diff, strings.TrimSpace(line)) {
			masked = Mark
		}
		out.WriteString(masked + whole[len(line):])
	}
	return out.String()
}

// textOrJSON masks a string. If it is an object in JSON, the structure of that can show a secret too.
func textOrJSON(text string, at place) string {
	masked := Text(text)
	if !strings.HasPrefix(strings.TrimSpace(text), "{") || at.depth >= maxDepth || !gjson.Valid(text) {
		return masked
	}
	inner := walker{maxString: math.MaxInt, maxValue: math.MaxInt}
	inner.value(gjson.Parse(text), place{depth: at.depth + maxDepth/4, inSecretObject: at.inSecretObject})
	if strings.Count(string(inner.out), Mark) > strings.Count(masked, Mark) {
		return string(inner.out)
	}
	return masked
}

// list takes a list of strings for the words of a command, in which one word can give the next away.
func (w *walker) list(items []gjson.Result, at place) {
	var finder commandFinder
	finder.secretIn(at.program)
	inner := at
	inner.depth, inner.program, inner.secretItems = at.depth+1, "", nil
	w.out = append(w.out, '[')
	for i, item := range items {
		w.separate()
		inner.secret = at.secret || at.secretItems[i]
		if masked, isSecret := finder.mask(item.Str); isSecret && !at.content {
			w.text(masked)
		} else {
			w.value(item, inner)
		}
	}
	w.out = append(w.out, ']')
}

var (
	pathKeys = words.NewSet("path filepath filename file relativepath targetfile pathinproject notebookpath")
	// These hold a file's content if a path stands near them.
	contentKeys = words.NewSet("content contents text data body code newsource patch diff lines replacement search replace")
	// secretFile matches the path of a file in which any text may be a secret.
	secretFile = regexp.MustCompile(`(?i)(^|[/\\])(\.env[^/\\]*|[^/\\]*\.(env|pem|key)|\.(netrc|npmrc|pgpass|pypirc|htpasswd)|(credentials|secrets?)(\.(json|ya?ml|toml|ini))?)$`)
	// These always do.
	editKeys = words.NewSet("oldtext newtext oldstring newstring oldstr newstr filetext filecontent filecontents")
)

func (w *walker) object(v gjson.Result, at place) {
	var keys []string
	var members []gjson.Result
	v.ForEach(func(key, member gjson.Result) bool {
		keys, members = append(keys, key.Str), append(members, member)
		return true
	})
	sibling := func(key string) string {
		if i := slices.Index(keys, key); i >= 0 {
			return members[i].Str
		}
		return ""
	}
	// Headers, variables and key-value stores name the secret in a sibling.
	namedBySibling := slices.Contains(keys, "value") && (Name(sibling("name")) || Name(sibling("key")))
	isSecretKind := at.inSecretObject || sibling("kind") == "Secret" || strings.TrimSuffix(strings.ToLower(sibling("resourceType")), "s") == "secret"
	inSecretFile := at.inSecretFile || slices.ContainsFunc(keys, func(key string) bool { return pathKeys[squash(key)] && secretFile.MatchString(sibling(key)) })
	program := sibling("command")
	nearby := at.nearby || slices.ContainsFunc(keys, func(key string) bool { return pathKeys[squash(key)] })

	w.out = append(w.out, '{')
	for i, key := range keys {
		inner := place{depth: at.depth + 1, nearby: nearby, program: program, isEdit: editKeys[squash(key)], inSecretFile: inSecretFile, inSecretObject: isSecretKind}
		if key == "params" || key == "parameters" {
			inner.secretItems = secretParameters(sibling("sql") + sibling("query"))
		}
		inner.secret = Name(key) || at.secret && !namesSetting(key) ||
			key == "value" && namedBySibling || isSecretKind && (key == "data" || key == "stringData")
		inner.content = editKeys[squash(key)] || nearby && contentKeys[squash(key)]
		w.separate()
		w.text(Text(key))
		w.out = append(w.out, ':')
		w.value(members[i], inner)
	}
	w.out = append(w.out, '}')
}

// squash makes file_path and filePath the same name.
func squash(key string) string { return strings.ReplaceAll(strings.ToLower(key), "_", "") }

func (w *walker) separate() {
	if last := w.out[len(w.out)-1]; last != '{' && last != '[' {
		w.out = append(w.out, ',')
	}
}

func (w *walker) text(s string) {
	w.out, _ = jsontext.AppendQuote(w.out, s) // invalid UTF-8 is replaced, which suits a log
}

func (w *walker) digest(s string) {
	w.omitted = append(w.omitted, s)
	w.out = fmt.Appendf(w.out, `{"bytes":%d,"sha256":"%x"}`, len(s), sha256.Sum256([]byte(s)))
}
