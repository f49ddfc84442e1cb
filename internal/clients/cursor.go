package clients

import "time"

// https://cursor.com/docs/hooks
var cursor = Client{
	Name: "cursor", Title: "Cursor",
	Servers: Servers{Tables: []string{"mcpServers"}, Places: []string{"~/.cursor/mcp.json", "^/.cursor/mcp.json"}, Remote: typedRemote},
	Hooks: Hooks{
		Place: "~/.cursor/hooks.json", Blank: "{\n  \"version\": 1 \n}\n",
		Before: "preToolUse", Others: []string{"postToolUse", "postToolUseFailure", "beforeSubmitPrompt", "stop"},
		Entry:       `{"command": %s, "timeout": 60, "failClosed": false}`,
		BeforeEntry: `{"command": %s, "timeout": 60, "failClosed": true}`,
		Limit:       30 * time.Second, Form: CursorForm, WindowsRunner: PowerShell,
		AlsoRuns: "claude-code", Telltales: "cursor_version",
	},
	Tools: Tools{
		Shells: "Shell", Editors: "Write Delete StrReplace ApplyPatch EditNotebook FetchMcpResource",
		Readers:  "Read Grep Glob List ReadLints SemanticSearch Task Subagent Fetch WebFetch WebSearch ListMcpResources TodoWrite AskQuestion SwitchMode",
		ReadsIf:  "FetchMcpResource:download_path=",
		PathKeys: "target_file target_notebook download_path", DirKeys: "working_directory", BackgroundKeys: "is_background",
		WindowsPowerShells: "Shell", BashVariable: "MSYSTEM", KeepsFolder: true,
	},
	Folders: []Folder{{".cursor", "", "hooks.json mcp.json cli.json cli-config.json plugins"}},
}
