// Package notice puts text on a tool result so that it reaches the model. A
// block at the end is not enough: some clients show only structuredContent, and
// all of them cut long results.
package notice

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/jsonrpc"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

const (
	key = "_chronoguard"
	// Past this, clients start to cut the end of a result.
	longResult = 8<<10 + 1400
	// Past this, Claude Code gives the model only the path of a file.
	hugeResult = 200 << 10
)

// Reaches reports whether a notice on m would reach the model in every client.
// open says whether the tool's output schema, as the client has it, allows our key.
func Reaches(m jsonrpc.Message, open bool) bool {
	if len(m.Line) > hugeResult || m.Error == "" && !gjson.Parse(m.Result).IsObject() {
		return false
	}
	structured := m.Field("structuredContent")
	return m.Failed() || structured.Type == gjson.Null || open && structured.IsObject() && !structured.Get(key).Exists()
}

// Attach returns the response m with text on it.
func Attach(m jsonrpc.Message, text string, open bool) jsonrpc.Message {
	if m.Error != "" {
		return m.With("error.message", rawjson.Quote(text+"\n\n"+m.Text()))
	}
	var blocks []string
	for _, block := range m.Field("content").Array() {
		blocks = append(blocks, block.Raw)
	}
	structured, failed := m.Field("structuredContent"), m.Failed()
	switch {
	case failed && structured.Exists():
		if rawjson.Canonical(m.Text()) != rawjson.Canonical(structured.Raw) {
			blocks = append(blocks, Block(structured.Raw))
		}
		m = m.With("result.structuredContent", "")
	case open && structured.IsObject():
		if len(blocks) == 0 { // some clients show the structure only where there is no text
			blocks = append(blocks, Block(structured.Raw))
		}
		rest := strings.TrimSpace(structured.Raw[1:])
		if rest != "}" {
			rest = "," + rest
		}
		m = m.With("result.structuredContent", `{"`+key+`":`+rawjson.Quote(text)+rest)
	}
	at := len(blocks)
	if failed || len(m.Result) > longResult {
		at = 0
	}
	return m.With("result.content", "["+strings.Join(slices.Insert(blocks, at, Block(text)), ",")+"]")
}

// Block returns a text content block.
func Block(text string) string { return `{"type":"text","text":` + rawjson.Quote(text) + `}` }

// Keywords under which another property could break a schema, wherever it is listed.
var closing = []string{"$ref", "allOf", "anyOf", "oneOf", "not", "if", "propertyNames", "patternProperties", "maxProperties", "const", "enum"}

// Widenable reports whether Widen makes room for our key in an output schema.
func Widenable(schema gjson.Result) bool {
	return schema.IsObject() && !slices.ContainsFunc(closing, func(keyword string) bool { return schema.Get(keyword).Exists() })
}

// Open reports whether an output schema allows our key as it is.
func Open(schema gjson.Result) bool {
	allows := func(keyword string) bool {
		v := schema.Get(keyword)
		return !v.Exists() || v.Type == gjson.True || v.Raw == "{}"
	}
	return !schema.Exists() || Widenable(schema) && allows("additionalProperties") && allows("unevaluatedProperties")
}

// Widen adds our key, as an optional property, to each output schema in a page of tools.
func Widen(page jsonrpc.Message) jsonrpc.Message {
	var tools []string
	for _, tool := range page.Field("tools").Array() {
		if Widenable(tool.Get("outputSchema")) {
			tool.Raw = rawjson.Set(tool.Raw, "outputSchema.properties."+key, `{"type":"string"}`)
		}
		tools = append(tools, tool.Raw)
	}
	return page.With("result.tools", "["+strings.Join(tools, ",")+"]")
}
