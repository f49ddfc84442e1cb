package clients

import "time"

// https://github.com/openai/codex
var codex = Client{
	Name: "codex", Title: "Codex", Program: "codex", SetupCommands: "mcp features plugin", Mark: "CODEX_THREAD_ID",
	Servers: Servers{
		Syntax: TOML, Tables: []string{"mcp_servers"},
		Places: []string{"${CODEX_HOME:~/.codex}/config.toml", "^/.codex/config.toml"},
		Remote: Remote{Headers: "http_headers", Env: "env"},
	},
	Hooks: Hooks{
		Place:  "${CODEX_HOME:~/.codex}/hooks.json",
		Before: "PreToolUse", Others: []string{"PostToolUse", "SessionStart", "UserPromptSubmit", "Stop"},
		Entry:         `{"hooks": [{"type": "command", "command": %s, "timeout": 600}]}`,
		BeforeEntry:   `{"hooks": [{"type": "command", "command": %s, "timeout": 600, "onFailure": "block", "statusMessage": "` + whileHeld + `"}]}`,
		WindowsRunner: AnyShell, // codex-rs/hooks/src/engine/command_runner.rs
		Trust:         TrustsByHash,
		HowToTrust:    "Codex skips the hook until you trust it: start Codex, and run /hooks. Then check with `chronoguard doctor`.",
		Limit:         10 * time.Minute,
		HeadlessMark:  `"originator":"codex_exec"`, UndoesByPrompt: true,
	},
	// The model can name another shell for a command, and the hook is not told.
	Watch: Watch{WayIn: AsStartUp, Place: "${CODEX_HOME:~/.codex}/config.toml", Syntax: TOML, Table: "shell_environment_policy.set", Variable: "BASH_ENV"},
	Tools: Tools{
		Shells: "Bash exec_command shell", Editors: "apply_patch",
		Readers: `view_image update_plan tool_search web_search request_user_input list_mcp_resources list_mcp_resource_templates
			read_mcp_resource list_agent_models spawn_agent send_input wait_agent resume_agent close_agent`,
		DirKeys: "workdir", WindowsPowerShells: "Bash exec_command shell",
	},
	Own:     []string{"${CODEX_HOME:~/.codex}/memories"},
	Folders: []Folder{{".codex", "CODEX_HOME", "config.toml *.config.toml hooks.json rules plugins"}},
}
