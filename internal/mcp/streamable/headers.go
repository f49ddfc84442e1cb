// Package streamable holds what both sides of Streamable HTTP need.
// See https://modelcontextprotocol.io/specification/2026-07-28/basic/transports/streamable-http.
package streamable

import (
	"encoding/base64"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/jsonrpc"
)

// The headers of MCP.
const (
	Session     = "Mcp-Session-Id"
	Version     = "Mcp-Protocol-Version"
	Method      = "Mcp-Method"
	Name        = "Mcp-Name"
	ParamPrefix = "Mcp-Param-"
)

// Mirror returns the headers that repeat parts of a request's body from
// 2026-07-28 on, with their values not yet encoded. definition is that of the
// tool that m calls, if it calls one. A header without values has to be absent.
func Mirror(m jsonrpc.Message, definition string) http.Header {
	h := http.Header{Version: {m.Param(jsonrpc.PathVersion).Str}, Method: {m.Method}}
	switch m.Method {
	case "tools/call", "prompts/get":
		h.Set(Name, m.Param("name").Str)
	case "resources/read":
		h.Set(Name, m.Param("uri").Str)
	case "tasks/get", "tasks/update", "tasks/cancel":
		h.Set(Name, m.Param("taskId").Str)
	}
	if strings.Contains(definition, "x-mcp-header") {
		mirrorArguments(h, gjson.Get(definition, "inputSchema"), m.Param("arguments"))
	}
	return h
}

func mirrorArguments(h http.Header, schema, value gjson.Result) {
	schema.Get("properties").ForEach(func(key, property gjson.Result) bool {
		member := value.Get(gjson.Escape(key.Str))
		if name := property.Get("x-mcp-header").Str; name != "" && member.Type == gjson.Null {
			h[http.CanonicalHeaderKey(ParamPrefix+name)] = nil
		} else if name != "" && member.Type != gjson.JSON {
			h.Set(ParamPrefix+name, member.String())
		}
		mirrorArguments(h, property, member)
		return true
	})
}

const encodedStart, encodedEnd = "=?base64?", "?="

// Encode returns text as a header can carry it.
func Encode(text string) string {
	unsafe := strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
	if !unsafe && strings.TrimSpace(text) == text && !strings.HasPrefix(text, encodedStart) {
		return text
	}
	return encodedStart + base64.StdEncoding.EncodeToString([]byte(text)) + encodedEnd
}

// Decode is the reverse of Encode.
func Decode(value string) (string, error) {
	inner, starts := strings.CutPrefix(value, encodedStart)
	inner, ends := strings.CutSuffix(inner, encodedEnd)
	if !starts || !ends {
		return value, nil
	}
	text, err := base64.StdEncoding.DecodeString(inner)
	return string(text), err
}
