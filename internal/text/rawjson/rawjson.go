// Package rawjson works on JSON as text. Numbers keep their digits, and an edit
// leaves every other byte alone.
//
// JavaScript writes lone surrogates when it cuts a string, so everything here accepts them.
package rawjson

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/sjson"
)

var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// Valid reports whether text is one JSON value.
func Valid(text string) bool { return jsontext.Value(text).IsValid(lenient) }

// Quote returns s as a JSON string.
func Quote(s string) string {
	quoted, _ := jsontext.AppendQuote(nil, s) // invalid UTF-8 is replaced
	return string(quoted)
}

// Encode returns v as JSON. It is for values of our own making, which cannot
// fail to encode.
func Encode[T any](v T) string {
	out, err := json.Marshal(v, json.Deterministic(true), lenient)
	if err != nil {
		panic(err)
	}
	return string(out)
}

// Decode reads JSON that Encode wrote.
func Decode[T any](text string, into *T) error {
	return json.Unmarshal([]byte(text), into, lenient)
}

// Set returns doc with the JSON value at an sjson path. A document that has no
// room for the path is returned as it is.
func Set(doc, path, value string) string {
	if out, err := sjson.SetRaw(doc, path, value); err == nil {
		return out
	}
	return doc
}

// Delete returns doc without the value at path.
func Delete(doc, path string) string {
	if out, err := sjson.Delete(doc, path); err == nil {
		return out
	}
	return doc
}

// Canonical returns JSON in a form that is equal for values that differ only in
// key order, spacing and escapes.
func Canonical(raw string) string {
	value := jsontext.Value(raw)
	if value.Canonicalize(jsontext.CanonicalizeRawInts(false), jsontext.CanonicalizeRawFloats(false)) != nil {
		return raw // a lone surrogate has no canonical form, so it equals only itself
	}
	return string(value)
}

// CaseVariant explains the fault if key is not one of known but differs from
// one only in letter case. Go's encoding/json would take it for that one.
func CaseVariant(key string, known []string) string {
	i := slices.IndexFunc(known, func(k string) bool { return strings.EqualFold(k, key) })
	if i < 0 || slices.Contains(known, key) {
		return ""
	}
	return fmt.Sprintf("the key %q differs from %q only in letter case; write %[2]q", key, known[i])
}
