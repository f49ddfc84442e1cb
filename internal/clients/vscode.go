package clients

import "time"

// Copilot CLI reads the same file of hooks, so it counts as this client.
//
// https://code.visualstudio.com/docs/copilot/customization/hooks
// https://github.com/microsoft/vscode/tree/main/extensions/copilot (hookExecutor.ts, toolNames.ts)
// https://docs.github.com/copilot/reference/hooks-reference
var vsCode = Client{
	Name: "vscode", Alias: "copilot", Title: "VS Code",
	Servers: Servers{
		Tables: []string{"servers", "mcpServers", "mcp/servers"},
		Places: []string{
			"%/Code/User/mcp.json", "%/Code/User/profiles/*/mcp.json", "%/Code - Insiders/User/mcp.json", "~/.copilot/mcp-config.json", "^/.vscode/mcp.json",
		},
		Remote: typedRemote,
	},
	Hooks: Hooks{
		Place: "${COPILOT_HOME:~/.copilot}/hooks/chronoguard.json", Blank: "{\n  \"version\": 1 \n}\n",
		Before: "PreToolUse", Others: []string{"PostToolUse", "PostToolUseFailure", "SessionStart", "UserPromptSubmit", "Stop"},
		Entry: `{"type": "command", "command": %s, "timeout": 60}`, FailsOpen: true,
		Limit: 30 * time.Second, Form: CopilotForm, WindowsRunner: PowerShell,
		AlsoRuns: "claude-code", Telltales: "timestamp hookEventName",
	},
	Tools: Tools{
		Shells:  "run_in_terminal send_to_terminal Bash",
		Editors: "create_file replace_string_in_file insert_edit_into_file multi_replace_string_in_file edit_notebook_file create_directory",
		// What memory writes are the agent's own notes, under paths that are not the disk's.
		Readers: `read_file grep_search list_dir file_search semantic_search get_errors get_terminal_output fetch_webpage manage_todo_list runSubagent
			memory resolve_memory_file_uri view_image search_workspace_symbols get_changed_files read_project_structure test_search testFailure
			copilot_getNotebookSummary read_notebook_cell_output get_task_output terminal_selection terminal_last_command get_vscode_api
			github_repo github_text_search tool_search search_subagent explore_subagent execution_subagent vscode_askQuestions
			report_intent read_bash list_bash stop_bash task_complete`,
		Workers:  "runTests run_task run_notebook_cell",
		PathKeys: "filePath dirPath", BackgroundKeys: "isBackground mode=async",
		WindowsPowerShells: "run_in_terminal send_to_terminal Bash", KeepsFolder: true,
	},
	Folders: []Folder{
		{".vscode", "", "settings.json mcp.json"},
		{".copilot", "COPILOT_HOME", "hooks config.json settings.json mcp-config.json"},
		{"code/user", "", "settings.json mcp.json"},
	},
	Files: ".github/hooks",
}
