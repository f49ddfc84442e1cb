package clients

import "time"

// https://github.com/google-gemini/gemini-cli/tree/main/docs/hooks
var gemini = Client{
	Name: "gemini", Title: "Gemini CLI", Program: "gemini", SetupCommands: "mcp extensions hooks", Mark: "GEMINI_CLI", ProjectVariable: "GEMINI_PROJECT_DIR",
	Servers: Servers{
		Tables:  []string{"mcpServers"},
		Places:  []string{"${GEMINI_CLI_HOME:~}/.gemini/settings.json", "^/.gemini/settings.json"},
		Foreign: []string{"${GEMINI_CLI_HOME:~}/.gemini/extensions/*/gemini-extension.json"},
		Remote:  Remote{Headers: "headers", Env: "env", RemoteType: "http", LocalType: "stdio", UntypedURL: "httpUrl"},
	},
	Hooks: Hooks{
		Place: "${GEMINI_CLI_HOME:~}/.gemini/settings.json", SharesFile: true,
		Before: "BeforeTool", Others: []string{"AfterTool", "SessionStart", "BeforeAgent", "AfterAgent"},
		Entry: `{"hooks": [{"type": "command", "command": %s, "timeout": 600000}]}`, FailsOpen: true,
		BeforeEntry:   `{"hooks": [{"name": "` + whileHeld + `", "type": "command", "command": %s, "timeout": 600000}]}`,
		WindowsRunner: PowerShell, // packages/core/src/hooks/hookRunner.ts
		Limit:         time.Minute, Form: GeminiForm, UndoesByPrompt: true,
		Command: CommandFile{"commands/cg-undo.toml", `description = "Preview and undo the last turn with chronoguard"
prompt = "chronoguard undo {{args}}"
`},
	},
	// It reads only the first .env that it finds, so a project's own takes the place of this one.
	Watch: Watch{WayIn: AsStartUp, Place: "${GEMINI_CLI_HOME:~}/.gemini/.env", Syntax: DotEnv, Variable: "BASH_ENV", Tool: "run_shell_command"},
	Tools: Tools{
		Shells: "run_shell_command", WindowsPowerShells: "run_shell_command", Editors: "write_file replace",
		Readers: `read_file read_many_files list_directory glob grep_search search_file_content web_fetch google_web_search write_todos
			update_topic ask_user enter_plan_mode exit_plan_mode invoke_agent activate_skill complete_task list_background_processes
			read_background_output get_internal_docs save_memory`,
		PathKeys: "file_path", DirKeys: "dir_path", BackgroundKeys: "is_background",
	},
	Own: []string{
		"${GEMINI_CLI_HOME:~}/.gemini/GEMINI.md", "${GEMINI_CLI_HOME:~}/.gemini/tmp/*/memory",
		"${GEMINI_CLI_HOME:~}/.gemini/tmp/*/plans", "${GEMINI_CLI_HOME:~}/.gemini/tmp/*/*/plans",
	},
	Folders: []Folder{{".gemini", "", "settings.json trustedfolders.json trusted_hooks.json extensions policies .env"}},
}
