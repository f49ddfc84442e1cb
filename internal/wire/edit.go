package wire

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// Set returns doc with the JSON value at an sjson path, leaving every other
// byte alone. A document that has no room for the path is returned as it is.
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

// With returns m with a JSON value at path, or without that member if value is "".
func (m Message) With(path, value string) Message {
	doc := strings.TrimSpace(m.Line)
	if value == "" {
		doc = Delete(doc, path)
	} else {
		doc = Set(doc, path, value)
	}
	out, _ := envelope(gjson.Parse(doc))
	out.Line, out.Peer, out.About = doc+"\n", m.Peer, m.About
	return out
}

// OneLine turns JSON from an HTTP body into a line. In valid JSON a line break
// can only be white space; invalid JSON is left for the parser to refuse.
func OneLine(body string) string {
	text := strings.TrimSpace(body)
	switch {
	case (strings.Contains(text, "\n") || strings.Contains(text, "\r")) && Valid(text):
		return strings.NewReplacer("\r", " ", "\n", " ").Replace(text) + "\n"
	case len(body) == len(text)+1 && strings.HasSuffix(body, "\n"):
		return body // which spares a long one a copy
	}
	return text + "\n"
}

// Canonical returns JSON in a form that is equal for values that differ only in
// key order, spacing and escapes. Numbers keep their digits.
func Canonical(raw string) string {
	value := jsontext.Value(raw)
	if value.Canonicalize(jsontext.CanonicalizeRawInts(false), jsontext.CanonicalizeRawFloats(false)) != nil {
		return raw // a lone surrogate has no canonical form, so it equals only itself
	}
	return string(value)
}

// Digest returns a hash that identifies a list of strings.
func Digest(parts ...string) string {
	h := sha256.New()
	for _, part := range parts {
		_, _ = fmt.Fprintf(h, "%d:%s", len(part), part) // a hash takes all
	}
	return fmt.Sprintf("%x", h.Sum(nil)[:16])
}
