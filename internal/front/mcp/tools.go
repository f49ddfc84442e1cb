package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/chronoguard/chronoguard/internal/front/mcp/notice"
	"github.com/chronoguard/chronoguard/internal/jsonrpc"
	"github.com/chronoguard/chronoguard/internal/mcp/upstream"
	"github.com/chronoguard/chronoguard/internal/pipeline"
	"github.com/chronoguard/chronoguard/internal/sys/logging"
)

// serverTools tells the pipeline of the server's tools, and of the guard's own.
type serverTools struct{ *Session }

func (s serverTools) Known(name string) (pipeline.Tool, bool) {
	if own := s.ownTool(name); own != nil {
		return own.describe(), true
	}
	catalog, sure := s.server.KnownTools()
	return s.describe(catalog, name), sure
}

func (s serverTools) Fetch(ctx context.Context, name string) pipeline.Tool {
	if catalog, sure := s.server.KnownTools(); sure && !catalog.Has(name) { // the tool may be new
		s.server.ToolsChanged()
	}
	catalog, err := s.server.Tools(ctx)
	if err != nil && ctx.Err() == nil {
		slog.Warn(fmt.Sprintf("%v; until that works, every call counts as a write", err), logging.Once)
	}
	return s.describe(catalog, name)
}

func (s serverTools) describe(catalog *upstream.Catalog, name string) pipeline.Tool {
	tool := catalog.ToolOrUnlisted(name)
	described := pipeline.Tool{
		Classifier: tool.Tool, Listed: catalog.Has(name), Definition: tool.Canonical(), Parameters: tool.Parameters, Scopes: tool.Scopes(),
	}
	if pinned, _, changed := s.Pins.Changed(tool); changed {
		described.Pinned = pinned
	}
	return described
}

// isMisspelt reports whether a call names no tool of the server, or breaks its
// tool's input schema. An agent that makes such a call just tries again.
func (s *Session) isMisspelt(c *call) bool {
	catalog := s.server.LastTools()
	if catalog == nil {
		return false
	}
	tool := catalog.Tool(c.ticket.Tool)
	return tool == nil || !fitsSchema(c.ticket.Arguments, tool.Field("inputSchema").Raw)
}

// fitsSchema returns true if it cannot tell.
func fitsSchema(arguments, inputSchema string) bool {
	var schema jsonschema.Schema
	var value any
	if json.Unmarshal([]byte(inputSchema), &schema) != nil || json.Unmarshal([]byte(arguments), &value) != nil {
		return true
	}
	if strings.Contains(schema.Schema, "draft-0") {
		schema.Schema = "http://json-schema.org/draft-07/schema#"
	} else {
		schema.Schema = ""
	}
	resolved, err := schema.Resolve(nil)
	return err != nil || resolved.Validate(value) == nil
}

// toolsPage is the one answer that the guard changes besides tool results.
func (s *Session) toolsPage(page jsonrpc.Message) jsonrpc.Message {
	s.server.Compare(page)
	if s.Agent == "" {
		return page
	}
	page = notice.Widen(page)
	isLastPage := page.Field("nextCursor").String() == ""
	if s.AgentTools && isLastPage {
		for _, tool := range agentTools {
			page = page.With("result.tools.-1", tool.definition)
		}
	}
	return page
}
