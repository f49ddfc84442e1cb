package folder

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/clients"
	"github.com/chronoguard/chronoguard/internal/lang/shell"
	"github.com/chronoguard/chronoguard/internal/lang/words"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/target"
)

// An Intent is what a call says that it will do.
type Intent struct {
	// Command is a line for Bash, and Dir the folder in which that starts, if the call names one.
	Command, Dir string
	// InBackground is set if the call leaves its command running.
	InBackground bool
	// Edits are all that the call changes, if it is an editor's.
	Edits []Edit
	// Patch shows an edit whose result is not foreseen.
	Patch string
	// Paths are the files that any other call names.
	Paths []string
	// Outside says what the call writes to besides files, or is "".
	Outside string
	// HasDatabaseImages is set if other targets cover all that the command is known to write to databases.
	// WhyNoImage says why they do not, if there are any.
	HasDatabaseImages bool
	WhyNoImage        string
	// OnlyEdits is set if the tool is known to touch nothing but its edits, so that only those files are read.
	OnlyEdits bool
}

// An Edit is a change to one path.
type Edit struct {
	Path string
	// Result returns the text that the call will leave, given the present one. It is nil, or returns false, if that is not known.
	Result func(text string) (string, bool)
	// Overwrites is set if Result does not depend on the present text.
	Overwrites bool
	// IsWhole is set if the call moves or makes the path as a whole, with all that is in it.
	IsWhole bool
}

// reachFrom returns where the command writes, if it starts in a folder.
func (i Intent) reachFrom(dir string) shell.Reach {
	if i.HasDatabaseImages {
		return shell.ReachBesideDatabases(i.Command, dir, nil)
	}
	return shell.ReachOf(i.Command, dir)
}

// commandWords returns digests of the words of the command, by which a path can be recognised as named in it.
func (i Intent) commandWords() (digests []string) {
	const maxWords = 200
	for word := range strings.FieldsFuncSeq(i.Command, func(r rune) bool { return strings.ContainsRune(" \t\n/'\";&|<>()=,", r) }) {
		if digest := wordDigest(word); len(digests) < maxWords && !slices.Contains(digests, digest) {
			digests = append(digests, digest)
		}
	}
	return digests
}

// wordDigest is too short to give a secret away.
func wordDigest(word string) string { return ident.Digest(word)[:5] }

var (
	pathKeys       = clients.ToolWords(func(tools clients.Tools) string { return tools.PathKeys })
	commandKeys    = []string{"command", "cmd"}
	dirKeys        = clients.ToolWords(func(tools clients.Tools) string { return tools.DirKeys })
	backgroundKeys = clients.ToolWords(func(tools clients.Tools) string { return tools.BackgroundKeys })
)

func firstText(arguments gjson.Result, keys ...string) (string, bool) {
	for _, key := range keys {
		if value := arguments.Get(key); value.Type == gjson.String {
			return value.Str, true
		}
	}
	return "", false
}

// ShellIntent reads the arguments of a tool that runs a command line.
func ShellIntent(arguments string) Intent {
	given := gjson.Parse(arguments)
	var intent Intent
	command, _ := firstText(given, commandKeys...)
	intent.Command = shell.LineFor(given.Get(shell.ProgramKey).Str, command)
	intent.Dir, _ = firstText(given, dirKeys...)
	intent.InBackground = slices.ContainsFunc(backgroundKeys, func(key string) bool { return clients.Holds(key, given) })
	if intent.Command == "" {
		intent.Outside = "it runs something that is not a command line"
	}
	return intent
}

var (
	editors = words.NewSet("write_file edit_file edit_block move_file create_directory create_file append_file")
	// outwardVerbs in a tool's name say that it acts on more than files.
	outwardVerbs = words.NewSet("push publish deploy send post upload email kill terminate sql query request")
	pathWords    = words.NewSet("path paths file files filename filepath dir directory folder source destination cwd")
)

// ServerIntent reads a call to a server that works in the folder.
func ServerIntent(call target.Call) Intent {
	given := gjson.Parse(call.Arguments)
	if _, runsCommand := firstText(given, commandKeys...); runsCommand {
		intent := ShellIntent(call.Arguments)
		if command, _ := firstText(given, commandKeys...); command != intent.Command { // the server may pay no heed to the shell that is named
			intent.Command += "\n" + command
		}
		return intent
	}
	if subcommand, isGit := strings.CutPrefix(call.Tool, "git_"); isGit {
		return gitIntent(subcommand, given)
	}
	if editors[call.Tool] {
		if intent := EditIntent(call.Tool, call.Arguments); intent.Edits != nil {
			intent.OnlyEdits = false // a server may resolve a path otherwise than we do
			return intent
		}
	}
	var intent Intent
	given.ForEach(func(key, value gjson.Result) bool {
		if pathWords.Any(words.Split(key.Str)) {
			for _, item := range value.Array() {
				intent.Paths = append(intent.Paths, item.String())
			}
		}
		return true
	})
	switch verb := outwardVerbs.First(words.Split(call.Tool)); {
	case verb != "":
		intent.Outside = "its name says " + verb
	case intent.Paths == nil:
		intent.Outside = "it names no file"
	}
	return intent
}

// gitIntent takes a tool of a git server for the command of the same name.
func gitIntent(subcommand string, given gjson.Result) Intent {
	intent := Intent{Command: "git " + strings.Join(words.Split(subcommand), "-")}
	intent.Dir, _ = firstText(given, "repo_path", "path")
	switch {
	case subcommand == "clean" && given.Get("ignored").Bool():
		intent.Command += " -x"
	case subcommand == "worktree" || subcommand == "remote" || subcommand == "set_working_dir":
		intent.Outside = "it changes how the repository or the server is set up"
	}
	return intent
}
