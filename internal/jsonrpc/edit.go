package jsonrpc

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// With returns m with a JSON value at path, or without that member if value is "".
func (m Message) With(path, value string) Message {
	doc := strings.TrimSpace(m.Line)
	if value == "" {
		doc = rawjson.Delete(doc, path)
	} else {
		doc = rawjson.Set(doc, path, value)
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
	case (strings.Contains(text, "\n") || strings.Contains(text, "\r")) && rawjson.Valid(text):
		return strings.NewReplacer("\r", " ", "\n", " ").Replace(text) + "\n"
	case len(body) == len(text)+1 && strings.HasSuffix(body, "\n"):
		return body // which spares a long one a copy
	}
	return text + "\n"
}
