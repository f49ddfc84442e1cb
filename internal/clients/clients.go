// Package clients has all that chronoguard knows of each program that runs agents, in a file for each.
// It is only data: install edits the configs, the hook front reads events and answers them, and the
// folder target reads the arguments of tools.
//
// To add a client, copy the file of one that is like it, and list it in [All].
package clients

import (
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// All has every client, in the order in which people are shown them.
var All = []Client{claudeCode, claudeDesktop, cursor, vsCode, codex, gemini, opencode, hermes}

// A Client is a program that starts MCP servers, and may have tools and hooks of its own.
//
// A place is a path that starts with ~ for the home folder, % for the system's config folder, ^ for the
// working folder and each one above it, or ${VARIABLE:default}. A * stands for any name.
type Client struct {
	// Name is what people type for it, as is Alias, and Title what it calls itself.
	Name, Alias, Title string
	// Program is its command, and SetupCommands are the subcommands of that which can loosen a guard.
	Program, SetupCommands string
	// Mark is the variable that it sets for its agent's commands, or "".
	Mark string
	// ProjectVariable names the project for its hooks, or is "".
	ProjectVariable string

	Servers Servers
	// Hooks is the zero value if it has none.
	Hooks Hooks
	Tools Tools
	// Watch is the zero value if its shell cannot be watched.
	Watch Watch
	// Folders and Files hold the settings that can switch a guard off. Files matter in whichever folder they are.
	Folders []Folder
	Files   string
	// Own are the places in which its agent keeps plans, memory and scratch files.
	Own []string
}

// A Syntax is that of a config file.
type Syntax int

// The syntaxes. A Plugin is a file of ours, in JavaScript.
const (
	JSON Syntax = iota
	TOML
	YAML
	Plugin
	DotEnv
)

// Servers says how a client lists MCP servers.
type Servers struct {
	Syntax Syntax
	// Tables are where in a config they stand; * is any key.
	Tables []string
	// Places are its own configs, and Foreign those in which others keep servers for it.
	Places, Foreign []string
	Remote          Remote
}

// Remote is how a client writes remote servers. With the zero value, none is wrapped.
type Remote struct {
	Headers, Env          string // keys
	RemoteType, LocalType string // values of the key type
	// UntypedURL is the key of the URL in an entry without a type, if that is not url.
	UntypedURL string
	// IsOneList is set if the command and its arguments are one list.
	IsOneList bool
}

var typedRemote = Remote{Headers: "headers", Env: "env", RemoteType: "http", LocalType: "stdio"}

// Hooks says how a client is told to run the hook, and how it is answered.
type Hooks struct {
	Place  string
	Syntax Syntax
	// SharesFile is set if its servers stand in the same file.
	SharesFile bool
	// Blank is a new file. If it is "", that is an empty object.
	Blank string
	// Before is the event that can keep a tool from running, and Others are the rest that we want.
	Before string
	Others []string
	// Entry is an item of an event's list, with %s for the command. BeforeEntry is that for Before, if it differs.
	Entry, BeforeEntry string
	// Runner runs a hook's line, and WindowsRunner does so on Windows.
	Runner, WindowsRunner Runner
	// FailsOpen is set if it runs the tool when the hook fails, so that the command has to deny by its exit status.
	FailsOpen bool
	// SwitchedOffIn are more files in which a setting can turn its hooks off.
	SwitchedOffIn []string
	// Trust is what it wants before it runs a new hook, and HowToTrust tells a person.
	Trust      Trust
	HowToTrust string

	// Limit is how long it waits for a hook by default. After that, some run the tool.
	Limit time.Duration
	Form  Form
	// AlsoRuns is the client whose hooks it runs as well as its own, or "". Telltales are members of its events which that client's lack.
	AlsoRuns, Telltales string
	// TakesAllow is set if an answer can spare the person its own prompt.
	TakesAllow bool
	// AttendedVariable is 1 for its hooks if a person is at its window, and 0 if not. It then has a dialog that we can ask in.
	AttendedVariable string
	// HeadlessMark stands in the first line of its transcript if nobody is at its window.
	HeadlessMark string
	// HooksHaveMark is set if its hooks have the client's Mark too.
	HooksHaveMark bool
	// Command is the file that adds /cg-undo, beside that of the hooks.
	Command CommandFile
	// UndoesByPrompt is set if only a person can send it the prompt "chronoguard undo", and it has no event for a command.
	UndoesByPrompt bool
	// HasStatusLine is set if its settings can name a command for one.
	HasStatusLine bool
	// ReadsAfterError is set if the model is shown our text even after a tool has failed.
	ReadsAfterError bool
}

// Watch says how a client is given the stand-in for its shell.
type Watch struct {
	WayIn WayIn
	// Place is the file in which Variable is set, within the table of that name if the file has tables.
	Place           string
	Syntax          Syntax
	Table, Variable string
	// Tool is the one that always runs the stand-in while the hook has Variable too. It is "" if the hook cannot know.
	Tool string
}

// A WayIn is what a client takes.
type WayIn int

// The ways.
const (
	// AsShell is a program that it runs in the place of its shell.
	AsShell WayIn = iota + 1
	// AsStartUp is a file that Bash reads before each command.
	AsStartUp
)

// A CommandFile defines a command that a person types in the chat. Its Name is "" if the client has none.
type CommandFile struct{ Name, Text string }

// whileHeld is shown beside the spinner of a client for as long as the hook runs.
const whileHeld = "chronoguard; if this lasts, decide with: chronoguard approve"

// A Trust is a way in which a client records that a person has agreed to a hook.
type Trust int

// The ways.
const (
	TrustsAll Trust = iota
	TrustsByHash
	TrustsByAllowlist
)

// A Form is how a client wants to be answered.
type Form int

// The forms.
const (
	ClaudeForm Form = iota
	GeminiForm
	CursorForm
	HermesForm
	// CopilotForm is Claude's, with the same members at the top too.
	CopilotForm
)

// A Runner is what a client gives a hook's line to.
type Runner int

// The runners.
const (
	BourneShell Runner = iota
	PowerShell
	// AnyShell is Git Bash, PowerShell or cmd, whichever the client finds.
	AnyShell
	// NoShell is the client itself, which splits the line into words.
	NoShell
)

// RunnerOn returns the runner on a system, which is named as in GOOS.
func (h Hooks) RunnerOn(system string) Runner {
	if system == "windows" {
		return h.WindowsRunner
	}
	return h.Runner
}

// Tools has the names of a client's own tools, and of their arguments. Each field is a list of words.
type Tools struct {
	// Shells run a command line, and Editors change the files that they name.
	Shells, Editors string
	// Readers change nothing but the session, as a list of tasks does. A subagent's calls have events of their own.
	Readers string
	// Workers change the project in ways that their arguments do not show.
	Workers string
	// ReadsIf has the other tools that only read if a condition holds, each as tool:condition. See [Holds].
	ReadsIf string
	// The arguments that name a file and the folder of a command, and the conditions under which that goes on in the background.
	PathKeys, DirKeys, BackgroundKeys string

	// PowerShells are those of the Shells that run PowerShell everywhere, and WindowsPowerShells those that do so on Windows.
	PowerShells, WindowsPowerShells string
	// BashVariable makes the WindowsPowerShells run Bash if it is set.
	BashVariable string
	// KeepsFolder is set if its shell stays where a command has left it, and its events do not say where that is.
	KeepsFolder bool
}

// Holds reports whether a call's arguments meet a condition: key for one that is true, key=text for that text, and key= for none.
func Holds(condition string, arguments gjson.Result) bool {
	key, text, hasText := strings.Cut(condition, "=")
	if !hasText {
		return arguments.Get(key).Bool()
	}
	return arguments.Get(key).String() == text
}

// RunsPowerShell reports whether a shell tool does so on a system, which is named as in GOOS.
func (t Tools) RunsPowerShell(tool, system string) bool {
	list := t.PowerShells
	if system == "windows" && os.Getenv(t.BashVariable) == "" {
		list += " " + t.WindowsPowerShells
	}
	return slices.Contains(strings.Fields(list), tool)
}

// A Folder is where a client keeps settings, in a project or in the home folder.
type Folder struct {
	Name string
	// Variable can name another place for it.
	Variable string
	// Settings are patterns of the names in it that matter, with all that is below them.
	Settings string
}

// Find returns the client that a person has named.
func Find(typed string) (Client, bool) {
	isNamed := func(c Client) bool {
		return typed != "" && (strings.EqualFold(typed, c.Name) || strings.EqualFold(typed, c.Alias))
	}
	if at := slices.IndexFunc(All, isNamed); at >= 0 {
		return All[at], true
	}
	return Client{}, false
}

// ToolWords returns one list of all clients together, because some run the hooks that were installed for another.
func ToolWords(list func(Tools) string) (words []string) {
	for _, c := range All {
		words = append(words, strings.Fields(list(c.Tools))...)
	}
	return append(words, strings.Fields(list(common))...)
}

// common has the tools of the Agent Client Protocol, and the names that any tool may use.
var common = Tools{
	Shells: "execute terminal/create", Editors: "edit fs/write_text_file", Readers: "read",
	PathKeys: "path", DirKeys: "cwd", BackgroundKeys: "background",
}
