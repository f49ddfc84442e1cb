package clients

import "time"

// https://code.claude.com/docs/en/hooks
var claudeCode = Client{
	Name: "claude-code", Alias: "claude", Title: "Claude Code",
	Program: "claude", SetupCommands: "config mcp plugin plugins", Mark: "CLAUDECODE", ProjectVariable: "CLAUDE_PROJECT_DIR",
	Servers: Servers{
		Tables:  []string{"mcpServers", "projects/*/mcpServers"},
		Places:  []string{"${CLAUDE_CONFIG_DIR:~}/.claude.json", "^/.mcp.json"},
		Foreign: []string{"${CLAUDE_CONFIG_DIR:~/.claude}/plugins/cache/*/*/*/.mcp.json"},
		Remote:  typedRemote,
	},
	Hooks: Hooks{
		Place:         "${CLAUDE_CONFIG_DIR:~/.claude}/settings.json",
		Before:        "PreToolUse",
		Others:        []string{"PostToolUse", "PostToolUseFailure", "PostToolBatch", "SessionStart", "UserPromptSubmit", "Stop", "PermissionRequest", "UserPromptExpansion"},
		Entry:         `{"hooks": [{"type": "command", "command": %s, "timeout": 600}]}`,
		BeforeEntry:   `{"hooks": [{"type": "command", "command": %s, "timeout": 600, "onFailure": "block", "statusMessage": "` + whileHeld + `"}]}`,
		WindowsRunner: AnyShell,
		SwitchedOffIn: []string{".claude/settings.json", ".claude/settings.local.json"},
		Limit:         10 * time.Minute, TakesAllow: true, ReadsAfterError: true,
		AttendedVariable: "CLAUDE_CODE_SESSION_ATTENDED", HooksHaveMark: true, HasStatusLine: true,
		// The hook answers before the model sees this text.
		Command: CommandFile{"commands/cg-undo.md", `---
description: Preview and undo the last turn with chronoguard
argument-hint: "[STEP…] [yes]"
disable-model-invocation: true
---
Do nothing but tell the user that chronoguard's hook has not run, and that "chronoguard doctor" says why.
`},
	},
	Watch: Watch{WayIn: AsShell, Place: "${CLAUDE_CONFIG_DIR:~/.claude}/settings.json", Table: "env", Variable: "CLAUDE_CODE_SHELL", Tool: "Bash"},
	Tools: Tools{
		Shells: "Bash Monitor PowerShell", PowerShells: "PowerShell",
		Editors: "Write Edit MultiEdit NotebookEdit",
		Readers: `Read Glob Grep LS NotebookRead LSP WebFetch WebSearch ToolSearch Skill Agent Task Workflow TodoWrite TodoRead
			TaskCreate TaskUpdate TaskGet TaskList TaskOutput TaskStop BashOutput KillShell AskUserQuestion EnterPlanMode ExitPlanMode
			CronList ListAgents SendMessage ScheduleWakeup ReportFindings StructuredOutput ListMcpResourcesTool ReadMcpResourceTool`,
		Workers:  "EnterWorktree",
		ReadsIf:  "ExitWorktree:action=keep Monitor:command=",
		PathKeys: "file_path notebook_path", BackgroundKeys: "run_in_background",
	},
	Folders: []Folder{{".claude", "CLAUDE_CONFIG_DIR", "settings.json settings.local.json .claude.json hooks plugins"}},
	Own: []string{
		"${CLAUDE_CONFIG_DIR:~/.claude}/plans", "${CLAUDE_CONFIG_DIR:~/.claude}/projects/*/memory", "${CLAUDE_CONFIG_DIR:~/.claude}/agent-memory",
		"${CLAUDE_CONFIG_DIR:~/.claude}/CLAUDE.md", "${CLAUDE_CODE_TMPDIR:/tmp}/claude*/*/*/scratchpad",
	},
	Files: ".mcp.json .claude.json managed-settings.json managed-mcp.json commands/cg-undo.md",
}

var claudeDesktop = Client{
	Name: "claude-desktop", Title: "Claude Desktop",
	Servers: Servers{
		Tables: []string{"mcpServers"},
		Places: []string{"%/Claude/claude_desktop_config.json", "${LOCALAPPDATA}/Packages/Claude_*/LocalCache/Roaming/Claude/claude_desktop_config.json"},
	},
	Files: "claude_desktop_config.json",
}
