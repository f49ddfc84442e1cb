// Command sqliteshell is an MCP server that runs SQL through the sqlite3 program, after some statements of its own.
//
//	sqliteshell DATABASE STATEMENTS
package main

import (
	"context"
	"log"
	"os"
	"os/exec"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type arguments struct {
	SQL string `json:"sql"`
}

func main() {
	server := mcp.NewServer(&mcp.Implementation{Name: "sqliteshell", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "execute_sql"}, func(ctx context.Context, _ *mcp.CallToolRequest, in arguments) (*mcp.CallToolResult, any, error) {
		out, err := exec.CommandContext(ctx, "sqlite3", "-bail", os.Args[1], ".timeout 5000", os.Args[2], in.SQL).CombinedOutput()
		return &mcp.CallToolResult{IsError: err != nil, Content: []mcp.Content{&mcp.TextContent{Text: string(out)}}}, nil, nil
	})
	if err := server.Run(context.Background(), &mcp.StdioTransport{}); err != nil {
		log.Fatal(err)
	}
}
