// Package jsonrpc reads JSON-RPC lines without re-encoding them. A Message points
// into the line that it came from, so forwarding it forwards the same bytes.
package jsonrpc

import (
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// Error codes of JSON-RPC and MCP, and our own outside their reserved range.
const (
	codeParse              = -32700
	CodeInvalidRequest     = -32600
	CodeMethodNotFound     = -32601
	CodeInvalidParams      = -32602
	CodeHeaderMismatch     = -32020
	CodeMissingCapability  = -32021
	CodeUnsupportedVersion = -32022
	CodeNotSent            = -31001 // the server never got the request
	CodeNoAnswer           = -31002 // the server may have acted on it
)

// Modern is the first revision of MCP that has no initialize and no sessions.
const Modern = "2026-07-28"

// Paths into the params of a modern request.
const (
	PathVersion      = `_meta.io\.modelcontextprotocol/protocolVersion`
	PathCapabilities = `_meta.io\.modelcontextprotocol/clientCapabilities`
	PathClientInfo   = `_meta.io\.modelcontextprotocol/clientInfo`
	PathSubscription = `_meta.io\.modelcontextprotocol/subscriptionId`
)

// PathSaga is where a call of any revision can name its saga.
const PathSaga = `_meta.dev\.chronoguard/saga`

// A Message is one JSON-RPC message, or a batch of them.
type Message struct {
	Line   string // with its line end
	Method string
	// ID, Params, Result and Error are JSON as it was written, or "" if absent.
	ID, Params, Result, Error string
	Batch                     []Message

	// Peer tells apart clients that share one connection to the server.
	Peer string
	// About is the Key of the request that a message to the client belongs
	// to, where that is known. HTTP needs it to choose a stream.
	About string
	// Resent is set on a request that is going to the server for the second time.
	Resent bool
}

// IsRequest reports whether m asks for an answer.
func (m Message) IsRequest() bool { return m.Method != "" && m.ID != "" }

// IsResponse reports whether m is an answer.
func (m Message) IsResponse() bool { return m.Method == "" && m.Batch == nil }

// Parts returns the members of a batch, or m alone.
func (m Message) Parts() []Message {
	if m.Batch != nil {
		return m.Batch
	}
	return []Message{m}
}

// Param looks up a gjson path in the params.
func (m Message) Param(path string) gjson.Result { return gjson.Get(m.Params, path) }

// Field looks up a gjson path in the result.
func (m Message) Field(path string) gjson.Result { return gjson.Get(m.Result, path) }

// Failed reports whether m is a JSON-RPC error or a tool result with isError.
func (m Message) Failed() bool { return m.Error != "" || m.Field("isError").Bool() }

// Text returns what a response says in words.
func (m Message) Text() string {
	if m.Error != "" {
		return gjson.Get(m.Error, "message").String()
	}
	var parts []string
	for _, text := range m.Field("content.#.text").Array() {
		parts = append(parts, text.Str)
	}
	return strings.Join(parts, "\n")
}

// Key returns a form of a JSON id that is equal for equal values, since a
// server may answer "\u0061" with "a", or 1.0 with 1.
func Key(id string) string {
	if strings.HasPrefix(id, `"`) {
		return `"` + gjson.Parse(id).Str
	}
	if strings.ContainsAny(id, ".eE") || id == "-0" {
		if f, err := strconv.ParseFloat(id, 64); err == nil {
			return strconv.FormatFloat(f+0, 'f', -1, 64)
		}
	}
	return id
}

// Request builds a request, or a notification if id is "".
func Request(id, method, params string) Message {
	line := `{"jsonrpc":"2.0"`
	if id != "" {
		line += `,"id":` + id
	}
	line += `,"method":` + rawjson.Quote(method)
	if params != "" {
		line += `,"params":` + params
	}
	return Message{Line: line + "}\n", ID: id, Method: method, Params: params}
}

// Cancel builds the notification that withdraws a request.
func Cancel(id, reason string) Message {
	return Request("", "notifications/cancelled", `{"requestId":`+id+`,"reason":`+rawjson.Quote(reason)+`}`)
}

// Response builds a successful response.
func Response(id, result string) Message {
	return Message{Line: `{"jsonrpc":"2.0","id":` + id + `,"result":` + result + "}\n", ID: id, Result: result}
}

// Failure builds an error response. An id of "" becomes null.
func Failure(id string, code int, text string) Message {
	if id == "" {
		id = "null"
	}
	body := `{"code":` + strconv.Itoa(code) + `,"message":` + rawjson.Quote(text) + `}`
	return Message{Line: `{"jsonrpc":"2.0","id":` + id + `,"error":` + body + "}\n", ID: id, Error: body}
}

// Batch joins messages into one line.
func Batch(parts []Message) Message {
	lines := make([]string, len(parts))
	for i, part := range parts {
		lines[i] = strings.TrimSpace(part.Line)
	}
	return Message{Line: "[" + strings.Join(lines, ",") + "]\n", Batch: parts}
}
