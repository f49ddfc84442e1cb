package clients

import "time"

// https://code.visualstudio.com/docs/copilot/customization/hooks
var vsCode = Client{
	Name: "vscode", Title: "VS Code",
	Servers: Servers{
		Tables: []string{"servers", "mcpServers", "mcp/servers"},
		Places: []string{
			"%/Code/User/mcp.json", "%/Code/User/profiles/*/mcp.json", "%/Code - Insiders/User/mcp.json", "~/.copilot/mcp-config.json", "^/.vscode/mcp.json",
		},
		Remote: typedRemote,
	},
	Hooks: Hooks{
		Place:  "${COPILOT_HOME:~/.copilot}/hooks/chronoguard.json",
		Before: "PreToolUse", Others: []string{"PostToolUse", "SessionStart", "UserPromptSubmit", "Stop"},
		Entry: `{"type": "command", "command": %s, "timeout": 60}`, FailsOpen: true,
		Limit: 30 * time.Second, Telltale: "hookEventName",
	},
	Tools: Tools{
		Shells:   "run_in_terminal",
		Editors:  "create_file replace_string_in_file insert_edit_into_file multi_replace_string_in_file edit_notebook_file create_directory",
		Readers:  "read_file grep_search list_dir file_search semantic_search get_errors get_terminal_output fetch_webpage manage_todo_list runSubagent",
		PathKeys: "filePath dirPath", BackgroundKeys: "isBackground",
	},
	Folders: []Folder{
		{".vscode", "", "settings.json mcp.json"},
		{".copilot", "COPILOT_HOME", "hooks config.json settings.json mcp-config.json"},
		{"code/user", "", "settings.json mcp.json"},
	},
	Files: ".github/hooks",
}
