package clients

import (
	"cmp"
	"os"
	"runtime"
	"time"
)

// https://github.com/NousResearch/hermes-agent
var hermes = Client{
	Name: "hermes", Title: "Hermes", Program: "hermes", SetupCommands: "config mcp hooks plugins",
	Servers: Servers{
		Syntax: YAML, Tables: []string{"mcp_servers"},
		Places: []string{hermesConfig(runtime.GOOS)},
		Remote: Remote{Headers: "headers", Env: "env"},
	},
	Hooks: Hooks{
		Place: hermesConfig(runtime.GOOS), Syntax: YAML, SharesFile: true,
		Before: "pre_tool_call", Others: []string{"post_tool_call", "pre_llm_call", "post_llm_call"},
		Trust: TrustsByAllowlist, HowToTrust: "Hermes skips the hook until you agree to it: start Hermes in a terminal once.",
		// It cuts any callback off after 30 s, and then blocks all tools for a minute: hermes_cli/plugins_dispatch.py
		Limit: 28 * time.Second, Form: HermesForm,
		Runner: NoShell, WindowsRunner: NoShell, // agent/shell_hooks.py
	},
	Tools: Tools{
		Shells: "terminal", Editors: "write_file patch",
		Readers: `read_file search_files web_search web_extract x_search vision_analyze read_terminal todo todo_list clarify delegate_task
			skills_list skill_view session_search`,
		DirKeys: "workdir", KeepsFolder: true,
	},
	Folders: []Folder{{".hermes", "HERMES_HOME", "config.yaml plugins hooks .env"}, {"appdata/local/hermes", "", "config.yaml plugins hooks .env"}},
}

func hermesConfig(system string) string {
	if system == "windows" {
		return "${HERMES_HOME:" + cmp.Or(os.Getenv("LOCALAPPDATA"), "~/AppData/Local") + "/hermes}/config.yaml"
	}
	return "${HERMES_HOME:~/.hermes}/config.yaml"
}
