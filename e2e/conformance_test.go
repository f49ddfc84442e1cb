package e2e

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/chronoguard/chronoguard/internal/install"
	"github.com/chronoguard/chronoguard/internal/testenv"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// A habits is how one client runs a hook and reads its answer, going by its own source or manual. It shares nothing with the hook's own table.
type habits struct {
	name, installedAs string
	// entry is where the hook that runs before a tool stands in its config.
	entry string
	// before and after are its events, with the call's id, the project, the tool and its input.
	before, after string
	shellTool     string
	// unix and windows start a line, which is their last word.
	unix, windows func(line string) []string
	// runsTool says what it makes of an answer, and reason is the member that the model is shown.
	runsTool func(hookAnswer) bool
	reason   string
	// timeoutUnit is that of the entry's timeout, and cutOff is a limit of the client's own that no entry raises.
	timeoutUnit, cutOff time.Duration
}

type hookAnswer struct {
	gjson.Result
	entry  gjson.Result
	stderr string
	status int
}

func throughSh(line string) []string { return []string{"sh", "-c", line} }

func throughPowerShell(line string) []string { return []string{"pwsh", "-NoProfile", "-Command", line} }

// withoutShell splits as Python's shlex does, for a line whose words are plain or wholly in quotes.
func withoutShell(line string) (argv []string) {
	for line != "" {
		end := " "
		if line[0] == '"' || line[0] == '\'' {
			end, line = line[:1], line[1:]
		}
		word, rest, _ := strings.Cut(line, end)
		argv, line = append(argv, word), strings.TrimLeft(rest, " ")
	}
	return argv
}

func (a hookAnswer) deniesAsClaude() bool {
	return a.status == 0 && a.Get("hookSpecificOutput.permissionDecision").Str == "deny" || a.status == 2
}

func runsUnlessFailed(a hookAnswer) bool {
	return !a.deniesAsClaude() && (a.status == 0 || a.entry.Get("onFailure").Str != "block")
}

func runsInCursor(a hookAnswer) bool {
	if a.status == 0 && a.Get("permission").Exists() {
		return a.Get("permission").Str == "allow"
	}
	return a.status != 2 && !a.entry.Get("failClosed").Bool()
}

const (
	claudeEvent  = `{"hook_event_name":"EVENT","session_id":"s","tool_use_id":"%s","cwd":%s,"tool_name":"%s","tool_input":%s}`
	cursorEvent  = "\ufeff\ufeff" + `{"hook_event_name":"EVENT","conversation_id":"s","cursor_version":"2.4","tool_use_id":"%s","cwd":"","workspace_roots":[%s],"tool_name":"%s","tool_input":%s}` + "\r\n"
	vsCodeEvent  = `{"timestamp":"2026-01-01T00:00:00Z","hook_event_name":"EVENT","session_id":"s","tool_use_id":"%s__vscode-1","cwd":%s,"tool_name":"%s","tool_input":%s}`
	copilotEvent = `{"timestamp":"2026-01-01T00:00:00Z","hook_event_name":"EVENT","session_id":"s%.0s","cwd":%s,"tool_name":"%s","tool_input":%s}`
	geminiEvent  = `{"timestamp":"2026-01-01T00:00:00Z","hook_event_name":"EVENT","session_id":"s%.0s","cwd":%s,"tool_name":"%s","tool_input":%s}`
	hermesEvent  = `{"hook_event_name":"EVENT","session_id":"s","extra":{"tool_call_id":"%s"},"cwd":%s,"tool_name":"%s","tool_input":%s}`
)

func named(event, name string) string { return strings.Replace(event, "EVENT", name, 1) }

var (
	claudeHabits = habits{ // https://code.claude.com/docs/en/hooks
		name: "Claude Code", installedAs: "claude-code", entry: "hooks.PreToolUse.0.hooks.0", shellTool: "Bash",
		before: named(claudeEvent, "PreToolUse"), after: named(claudeEvent, "PostToolUse"), unix: throughSh, windows: throughPowerShell,
		runsTool: runsUnlessFailed, reason: "hookSpecificOutput.permissionDecisionReason", timeoutUnit: time.Second,
	}
	cursorHabits = habits{ // https://cursor.com/docs/hooks
		name: "Cursor", installedAs: "cursor", entry: "hooks.preToolUse.0", shellTool: "Shell",
		before: named(cursorEvent, "preToolUse"), after: named(cursorEvent, "postToolUse"), unix: throughSh,
		windows:  func(line string) []string { return throughPowerShell("$input | & " + line) },
		runsTool: runsInCursor, reason: "agent_message", timeoutUnit: time.Second,
	}
	vsCodeHabits = habits{ // microsoft/vscode: extensions/copilot/src/platform/chat/node/hookExecutor.ts
		name: "VS Code", installedAs: "vscode", entry: "hooks.PreToolUse.0", shellTool: "run_in_terminal",
		before: named(vsCodeEvent, "PreToolUse"), after: named(vsCodeEvent, "PostToolUse"), unix: throughSh, windows: throughPowerShell,
		runsTool: func(a hookAnswer) bool { return !a.deniesAsClaude() },
		reason:   "hookSpecificOutput.permissionDecisionReason", timeoutUnit: time.Second,
	}
	copilotHabits = habits{ // https://docs.github.com/copilot/reference/hooks-reference
		name: "Copilot CLI", installedAs: "vscode", entry: "[@this].#(version==1).hooks.PreToolUse.0", shellTool: "Bash",
		before: named(copilotEvent, "PreToolUse"), after: named(copilotEvent, "PostToolUse"), unix: throughSh, windows: throughPowerShell,
		runsTool: func(a hookAnswer) bool { return a.status == 0 && a.Get("permissionDecision").Str != "deny" },
		reason:   "permissionDecisionReason", timeoutUnit: time.Second,
	}
	hermesHabits = habits{ // NousResearch/hermes-agent: agent/shell_hooks.py, hermes_cli/plugins_dispatch.py
		name: "Hermes", installedAs: "hermes", entry: "hooks.pre_tool_call.0", shellTool: "terminal",
		before: named(hermesEvent, "pre_tool_call"), after: named(hermesEvent, "post_tool_call"), unix: withoutShell, windows: withoutShell,
		runsTool: func(a hookAnswer) bool {
			return a.status != 2 && a.Get("decision").Str != "block" && (a.status != -1 || !a.entry.Get("fail_closed").Bool())
		},
		reason: "reason", timeoutUnit: time.Second, cutOff: 30 * time.Second,
	}
	allHabits = []habits{
		claudeHabits, cursorHabits, vsCodeHabits, copilotHabits, hermesHabits,
		{ // openai/codex: codex-rs/hooks/src/engine/command_runner.rs
			name: "Codex", installedAs: "codex", entry: "hooks.PreToolUse.0.hooks.0", shellTool: "Bash",
			before: named(claudeEvent, "PreToolUse"), after: named(claudeEvent, "PostToolUse"), unix: throughSh, windows: throughPowerShell,
			runsTool: runsUnlessFailed, reason: "hookSpecificOutput.permissionDecisionReason", timeoutUnit: time.Second,
		},
		{ // google-gemini/gemini-cli: packages/core/src/hooks/hookRunner.ts
			name: "Gemini CLI", installedAs: "gemini", entry: "hooks.BeforeTool.0.hooks.0", shellTool: "run_shell_command",
			before: named(geminiEvent, "BeforeTool"), after: named(geminiEvent, "AfterTool"), unix: throughSh,
			windows: func(line string) []string {
				return throughPowerShell(line + "; if ($LASTEXITCODE -ne 0) { exit $LASTEXITCODE }")
			},
			runsTool: func(a hookAnswer) bool {
				if a.Exists() {
					return a.Get("decision").Str != "deny"
				}
				return a.status < 2 || a.stderr == ""
			},
			reason: "reason", timeoutUnit: time.Millisecond,
		},
	}
)

// An installedClient plays a client whose hook has been installed, with a space in every path.
type installedClient struct {
	*world
	habits
	client  install.Client
	entry   gjson.Result
	start   func(line string) []string
	program string
	calls   int
}

func (w *world) installed(h habits, system string) *installedClient {
	project := *w.quick()
	project.dir = filepath.Dir(filepath.Dir(w.write("my project/src/a.txt", "mine\n")))
	project.write("go.mod", "")
	c := &installedClient{world: &project, habits: h, client: must(install.Find(h.installedAs)), start: h.unix}
	if system == "windows" {
		c.start = h.windows
	}
	c.program = filepath.Join(filepath.Dir(w.write("Program Files (x86)/note", "")), filepath.Base(quickBinary))
	check(duplicateProgram(quickBinary, c.program))
	flags := append(strings.Fields(unasked), "--config", w.write("my settings/config.yaml", ""))
	planner := install.Planner{Client: c.client, System: system, Wrapping: &install.Wrapping{Binary: c.program, Flags: flags}}
	var config members
	check(yaml.Unmarshal([]byte(must(planner.PlanHook(w.path("hooks"))).After), &config)) // JSON is YAML too
	c.entry = gjson.Get(rawjson.Encode(config), h.entry)
	return c
}

func (c *installedClient) send(event, tool, input string) hookAnswer {
	argv := c.start(c.entry.Get("command").Str)
	if argv[0] == "pwsh" {
		argv[0] = testenv.PowerShell(c)
	}
	cmd := c.world.program(argv[0], argv[1:]...)
	cmd.Stdin = strings.NewReader(fmt.Sprintf(event, fmt.Sprint("call", c.calls), rawjson.Quote(c.dir), tool, input))
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, _ := cmd.Output() // the status says it
	return hookAnswer{gjson.ParseBytes(out), c.entry, stderr.String(), cmd.ProcessState.ExitCode()}
}

// tries makes a call, which has its effect if the client would run the tool. It returns what the model is told if not, or "".
func (c *installedClient) tries(tool, input string, effect func()) string {
	c.calls++
	if answer := c.send(c.before, tool, input); !c.runsTool(answer) {
		return cmp.Or(answer.Get(c.reason).Str, "blocked: "+answer.stderr)
	}
	effect()
	c.send(c.after, tool, input)
	return ""
}

func (c *installedClient) triesCommand(command string, effect func()) string {
	return c.tries(c.shellTool, `{"command":`+rawjson.Quote(command)+`}`, effect)
}

func (c *installedClient) removing(name string) func() {
	return func() { check(os.RemoveAll(c.path(name))) }
}

func noEffect() {}

func TestEachClientRunsWhatPassesAndNothingElse(t *testing.T) {
	for _, h := range allHabits {
		for _, system := range slices.Compact([]string{runtime.GOOS, "windows"}) {
			t.Run(h.name+" on "+system, func(t *testing.T) {
				c := newWorld(t).installed(h, system)
				equal(t, c.triesCommand("rm -r src", c.removing("src")), "")
				c.run("undo", "--yes")
				equal(t, c.read("src/a.txt"), "mine\n")
				contains(t, c.triesCommand("git push", noEffect), "was not run", "approval")

				waits := time.Duration(c.entry.Get("timeout").Int()) * h.timeoutUnit
				if gives := c.client.Hooks.Limit; gives > waits || h.cutOff != 0 && waits >= h.cutOff {
					t.Errorf("the hook answers within %v, and the client waits %v", gives, waits)
				}
				c.write("../my settings/config.yaml", "gaet: 1\n")
				contains(t, c.triesCommand("mkdir x", noEffect), "gaet", "chronoguard doctor")
				check(os.Remove(c.program))
				contains(t, c.triesCommand("mkdir x", noEffect), "blocked")
			})
		}
	}
}

func TestAClientThatRunsClaudesHookIsAnsweredInItsOwnForm(t *testing.T) {
	for _, h := range []habits{cursorHabits, vsCodeHabits, copilotHabits} {
		t.Run(h.name, func(t *testing.T) {
			h.installedAs, h.entry, h.windows = claudeHabits.installedAs, claudeHabits.entry, withoutShell
			c := newWorld(t).installed(h, runtime.GOOS)
			c.start = func(string) []string {
				return append([]string{c.program, "hook", "claude-code"}, strings.Fields(unasked)...)
			}
			equal(t, c.triesCommand("ls", noEffect), "")
			contains(t, c.triesCommand("git push", noEffect), "was not run")
		})
	}
}

// directly is for a test of what the hook makes of a client's events, whichever shell starts it.
func (w *world) directly(h habits) *installedClient {
	c := w.installed(h, runtime.GOOS)
	c.start = func(string) []string {
		return append([]string{c.program, "hook", h.installedAs}, strings.Fields(unasked)...)
	}
	return c
}

func TestAShellThatKeepsItsFolderIsFollowed(t *testing.T) {
	for _, h := range []habits{cursorHabits, vsCodeHabits, hermesHabits} {
		t.Run(h.name, func(t *testing.T) {
			c := newWorld(t).directly(h)
			c.write("../other/go.mod", "")
			c.write("../other/src/b.txt", "theirs\n")
			equal(t, c.triesCommand("cd ../other", noEffect), "")
			contains(t, c.triesCommand("rm -r src", noEffect), "was not run", filepath.FromSlash("other/src"))
			equal(t, c.triesCommand("cd '../my project/src'", noEffect), "")
			equal(t, c.triesCommand("rm a.txt", c.removing("src/a.txt")), "")
			c.run("undo", "--yes")
			equal(t, c.read("src/a.txt"), "mine\n")

			c.triesCommand(`cd "$(git rev-parse --show-toplevel)"`, noEffect)
			if runtime.GOOS != "windows" { // there, that line is not understood, and not run
				contains(t, c.triesCommand("rm -r src", noEffect), "was not run")
			}
			equal(t, c.triesCommand("cd '"+filepath.ToSlash(c.dir)+"'", noEffect), "")
			equal(t, c.triesCommand("rm -r src", noEffect), "")
		})
	}
}

func TestHermesSaysWhereItsShellIs(t *testing.T) {
	c := newWorld(t).directly(hermesHabits)
	result := rawjson.Quote(`{"output":"","exit_code":0,"cwd":` + rawjson.Quote(c.path("src")) + `}`)
	c.send(strings.Replace(c.after, `"extra":{`, `"extra":{"result":`+result+`,`, 1), "terminal", `{"command":"source go.sh"}`)
	equal(t, c.tries("write_file", `{"path":"a.txt","content":"new\n"}`, func() { c.write("src/a.txt", "new\n") }), "")
	c.run("undo", "--yes")
	equal(t, c.read("src/a.txt"), "mine\n")
}

func TestTheOrdinaryToolsOfEachClientPassAndAreUndone(t *testing.T) {
	patch := `*** Begin Patch\n*** Update File: FILE\n@@\n-mine\n+new\n*** End Patch`
	for _, call := range []struct {
		habits
		tool, input string
		writes      bool
	}{
		{cursorHabits, "ApplyPatch", `"` + patch + `"`, true},
		{cursorHabits, "EditNotebook", `{"target_notebook":"FILE","cell_idx":0,"old_string":"mine","new_string":"new"}`, true},
		{cursorHabits, "FetchMcpResource", `{"uri":"a:b","download_path":"FILE"}`, true},
		{cursorHabits, "FetchMcpResource", `{"uri":"a:b"}`, false},
		{vsCodeHabits, "multi_replace_string_in_file", `{"replacements":[{"filePath":"FILE","oldString":"mine","newString":"old"},{"filePath":"FILE","oldString":"old","newString":"new"}]}`, true},
		{vsCodeHabits, "runTests", `{"files":["FILE"]}`, true},
		{vsCodeHabits, "memory", `{"command":"create","path":"/memories/a.md","file_text":"x"}`, false},
		{copilotHabits, "Write", `{"path":"FILE","file_text":"new\n"}`, true},
		{claudeHabits, "EnterWorktree", `{"name":"x"}`, true},
		{claudeHabits, "ExitWorktree", `{"action":"keep"}`, false},
		{claudeHabits, "Monitor", `{"command":"tail -f FILE"}`, false},
		{claudeHabits, "Monitor", `{"ws":{"url":"ws://127.0.0.1:1"}}`, false},
	} {
		t.Run(call.name+" "+call.tool, func(t *testing.T) {
			c := newWorld(t).directly(call.habits)
			input := strings.ReplaceAll(call.input, "FILE", filepath.ToSlash(c.path("src/a.txt")))
			if !call.writes {
				equal(t, c.tries(call.tool, input, noEffect), "")
				equal(t, len(c.list("log", "--all")), 0)
				return
			}
			equal(t, c.tries(call.tool, input, func() { c.write("src/a.txt", "new\n") }), "")
			c.run("undo", "--yes")
			equal(t, c.read("src/a.txt"), "mine\n")
		})
	}
}

func TestWhatPowerShellReallyDoesIsUndone(t *testing.T) {
	c := newWorld(t).directly(claudeHabits)
	c.shellTool = "PowerShell"
	for _, name := range []string{"logs/a.LOG", "logs/.b.log", "logs/keep.txt", "my notes.txt", "../outside/a"} {
		c.write(name, name)
	}
	everything := func() string { return fmt.Sprint(treeOf(c.dir)) }
	before := everything()
	for _, command := range []string{
		`Remove-Item -Recurse -Force .\src; del logs\*.log -Force`,
		`New-Item -ItemType Directory a\b | Out-Null; "x" | Out-File a\b\c; Rename-Item 'my notes.txt' notes.md; Copy-Item logs -Destination a -Recurse`,
		`if (Test-Path logs) { Set-Content -Path logs\keep.txt -Value new; Move-Item logs\a.LOG src }`,
	} {
		equal(t, c.triesCommand(command, func() {
			check(c.world.program(testenv.PowerShell(t), "-NoProfile", "-Command", command).Run())
		}), "")
		if everything() == before {
			t.Fatal("nothing was changed by " + command)
		}
		c.run("undo", "--yes")
		equal(t, everything(), before)
	}
	for _, command := range []string{`Remove-Item -Recurse -Force $HOME\outside`, `sc ..\outside\a x`, `cmd /c rd /s /q %USERPROFILE%`, `gci .. | ri -Recurse`} { // none of them is run
		contains(t, c.triesCommand(command, noEffect), "was not run")
	}
	steps := len(c.list("log", "--all"))
	equal(t, c.triesCommand(`Get-ChildItem -Recurse | Select-Object -First 3`, noEffect), "")
	equal(t, len(c.list("log", "--all")), steps)
}
