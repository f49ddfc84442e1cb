package clients

import "time"

// https://github.com/NousResearch/hermes-agent
var hermes = Client{
	Name: "hermes", Title: "Hermes", Program: "hermes", SetupCommands: "config mcp hooks plugins",
	Servers: Servers{
		Syntax: YAML, Tables: []string{"mcp_servers"},
		Places: []string{"${HERMES_HOME:~/.hermes}/config.yaml"},
		Remote: Remote{Headers: "headers", Env: "env"},
	},
	Hooks: Hooks{
		Place: "${HERMES_HOME:~/.hermes}/config.yaml", Syntax: YAML, SharesFile: true,
		Before: "pre_tool_call", Others: []string{"post_tool_call", "pre_llm_call", "post_llm_call"},
		Trust: TrustsByAllowlist, HowToTrust: "Hermes skips the hook until you agree to it: start Hermes in a terminal once.",
		Limit: time.Minute, Form: HermesForm,
	},
	Tools: Tools{
		Shells: "terminal", Editors: "write_file patch",
		Readers: "read_file search_files web_search web_extract todo clarify delegate_task skills_list skill_view session_search",
		DirKeys: "workdir",
	},
	Folders: []Folder{{".hermes", "HERMES_HOME", "config.yaml plugins hooks .env"}},
}
