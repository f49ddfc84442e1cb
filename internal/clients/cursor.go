package clients

import "time"

// https://cursor.com/docs/agent/hooks
var cursor = Client{
	Name: "cursor", Title: "Cursor",
	Servers: Servers{Tables: []string{"mcpServers"}, Places: []string{"~/.cursor/mcp.json", "^/.cursor/mcp.json"}, Remote: typedRemote},
	Hooks: Hooks{
		Place: "~/.cursor/hooks.json", Blank: "{\n  \"version\": 1 \n}\n",
		Before: "preToolUse", Others: []string{"postToolUse", "postToolUseFailure", "beforeSubmitPrompt", "stop"},
		Entry:       `{"command": %s, "timeout": 60, "failClosed": false}`,
		BeforeEntry: `{"command": %s, "timeout": 60, "failClosed": true}`,
		Limit:       30 * time.Second, Form: CursorForm, Telltale: "cursor_version",
	},
	Tools: Tools{
		Shells: "Shell", Editors: "Write Delete StrReplace", Readers: "Read Grep Task",
		PathKeys: "target_file", DirKeys: "working_directory", BackgroundKeys: "is_background",
	},
	Folders: []Folder{{".cursor", "", "hooks.json mcp.json cli.json cli-config.json plugins"}},
}
