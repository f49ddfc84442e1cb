package mcptools_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/jsonrpc"
	"github.com/chronoguard/chronoguard/internal/mcp/upstream"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/mcptools"
	"github.com/chronoguard/chronoguard/internal/target/targettest"
)

const profileOfNote = `
version: 1
name: note
recipes:
  - tools: set
    state: server.read('get', {}).text
    expect: args.text
    touches: "'note'"
    undo:
      - call: set
        args: {text: before}
`

type text struct {
	Text string `json:"text,omitempty"`
}

// serveNote starts an MCP server that keeps one text, and returns its address.
func serveNote(t *testing.T, note *atomic.Pointer[string]) string {
	answer := func() *mcp.CallToolResult {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: *note.Load()}}}
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "note"}, nil)
	get := &mcp.Tool{Name: "get", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}
	mcp.AddTool(server, get, func(context.Context, *mcp.CallToolRequest, text) (*mcp.CallToolResult, any, error) {
		return answer(), nil, nil
	})
	mcp.AddTool(server, &mcp.Tool{Name: "set"}, func(_ context.Context, _ *mcp.CallToolRequest, given text) (*mcp.CallToolResult, any, error) {
		note.Store(&given.Text)
		return answer(), nil, nil
	})
	listener := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(listener.Close)
	return listener.URL
}

func TestAServersToolsKeepTheContract(t *testing.T) {
	profile, err := compensate.ParseProfile([]byte(profileOfNote))
	targettest.Must(t, err)
	targettest.Suite{Forces: true, EndsElsewhere: true, New: func(t *testing.T) targettest.Fixture {
		var note atomic.Pointer[string]
		note.Store(new("old"))
		spec := upstream.Spec{URL: serveNote(t, &note)}
		return targettest.Fixture{
			Open: func() target.Target {
				server, err := upstream.Open(spec, upstream.Greeting{}, upstream.Options{MaxLine: jsonrpc.DefaultMaxLine, Logins: t.TempDir()})
				targettest.Must(t, err)
				t.Cleanup(func() { server.Close(time.Second) })
				_, err = server.Tools(t.Context())
				targettest.Must(t, err)
				return &mcptools.Target{Server: server, Spec: spec, Profile: func(string, func(string) bool) *compensate.Profile { return profile }}
			},
			Tool: "set", Arguments: `{"text":"new"}`,
			Write:     func() { note.Store(new("new")) },
			Overwrite: func() { note.Store(new("theirs")) },
			Look:      func() string { return *note.Load() },
		}
	}}.Run(t)
}
