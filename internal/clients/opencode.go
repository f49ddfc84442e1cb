package clients

import "time"

// https://opencode.ai/docs/plugins
var opencode = Client{
	Name: "opencode", Title: "opencode", Program: "opencode", SetupCommands: "mcp plugin", Mark: "OPENCODE",
	Servers: Servers{
		Tables: []string{"mcp"},
		Places: []string{
			"${XDG_CONFIG_HOME:~/.config}/opencode/opencode.json*", "${OPENCODE_CONFIG}", "${OPENCODE_CONFIG_DIR}/opencode.json*",
			"^/opencode.json*", "^/.opencode/opencode.json*",
		},
		Remote: Remote{Headers: "headers", Env: "environment", RemoteType: "remote", LocalType: "local", IsOneList: true},
	},
	// Our plugin sends events and reads answers in Claude's form.
	Hooks: Hooks{
		Place: "${XDG_CONFIG_HOME:~/.config}/opencode/plugins/chronoguard.js", Syntax: Plugin, Limit: 10 * time.Minute, HooksHaveMark: true,
		Runner: NoShell, WindowsRunner: NoShell,
	},
	// The plugin sets the shell, and the variable for the hook.
	Watch: Watch{WayIn: AsShell, Place: "${XDG_CONFIG_HOME:~/.config}/opencode/plugins/chronoguard.js", Syntax: Plugin, Variable: "CHRONOGUARD_SHELL", Tool: "bash"},
	Tools: Tools{
		Shells: "bash", Editors: "write edit multiedit patch apply_patch",
		Readers:  "read glob grep list lsp task skill question todowrite todoread webfetch websearch codesearch invalid plan_enter plan_exit",
		PathKeys: "filePath", DirKeys: "workdir", WindowsPowerShells: "bash", BashVariable: "SHELL",
	},
	Own: []string{"${XDG_DATA_HOME:~/.local/share}/opencode/plans"},
	Folders: []Folder{
		{".opencode", "OPENCODE_CONFIG_DIR", "opencode.json* plugin plugins"},
		{".config/opencode", "", "opencode.json* config.json plugin plugins"},
	},
	Files: "opencode.json opencode.jsonc",
}
