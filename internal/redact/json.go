package redact

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

// Deeper values are summarised, which keeps the walk linear in practice.
const maxDepth = 32

// JSON returns a valid JSON value without its secrets. Numbers keep their digits.
func JSON(raw string) jsontext.Value { return Summary(raw, len(raw), len(raw)) }

// Summary is JSON for a log: a string over maxString bytes becomes its size and
// digest, and so does a list or object inside raw that is over maxValue bytes.
func Summary(raw string, maxString, maxValue int) jsontext.Value {
	if raw == "" {
		return jsontext.Value("{}")
	}
	w := walker{maxString: maxString, maxValue: maxValue}
	w.value(gjson.Parse(raw), 0)
	if len(w.out) > 8*maxValue+1024 {
		w.out = nil
		w.digest(raw)
	}
	return w.out
}

type walker struct {
	out                 []byte
	maxString, maxValue int
}

func (w *walker) value(v gjson.Result, depth int) {
	switch {
	case v.Type == gjson.String && len(v.Str) > w.maxString:
		w.digest(v.Str)
	case v.Type == gjson.String:
		w.text(Text(v.Str))
	case depth > maxDepth || depth > 0 && len(v.Raw) > w.maxValue:
		w.digest(v.Raw)
	case v.IsObject():
		w.object(v, depth)
	case v.IsArray():
		w.out = append(w.out, '[')
		for _, item := range v.Array() {
			w.separate()
			w.value(item, depth+1)
		}
		w.out = append(w.out, ']')
	default:
		w.out = append(w.out, strings.TrimSpace(v.Raw)...)
	}
}

func (w *walker) object(v gjson.Result, depth int) {
	w.out = append(w.out, '{')
	v.ForEach(func(key, member gjson.Result) bool {
		w.separate()
		w.text(Text(key.Str))
		w.out = append(w.out, ':')
		// Headers, variables and key-value stores name the secret in a sibling.
		secret := Name(key.Str) || key.Str == "value" && (Name(v.Get("name").Str) || Name(v.Get("key").Str))
		if secret && !member.IsBool() && member.Type != gjson.Null {
			w.text(Mark)
		} else {
			w.value(member, depth+1)
		}
		return true
	})
	w.out = append(w.out, '}')
}

func (w *walker) separate() {
	if last := w.out[len(w.out)-1]; last != '{' && last != '[' {
		w.out = append(w.out, ',')
	}
}

func (w *walker) text(s string) {
	w.out, _ = jsontext.AppendQuote(w.out, s) // invalid UTF-8 is replaced, which suits a log
}

func (w *walker) digest(s string) {
	w.out = fmt.Appendf(w.out, `{"bytes":%d,"sha256":"%x"}`, len(s), sha256.Sum256([]byte(s)))
}
