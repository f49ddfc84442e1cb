package hook

import (
	"path/filepath"
	"runtime"
	"slices"

	"github.com/tidwall/sjson"

	"github.com/chronoguard/chronoguard/internal/front/builtin"
	"github.com/chronoguard/chronoguard/internal/lang/shell"
	"github.com/chronoguard/chronoguard/internal/policy"
	"github.com/chronoguard/chronoguard/internal/sys/logging"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/folder"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// This file knows what an event leaves out about a client's shell: which one it is, and where.

func (e *handling) runsCommand() bool {
	return e.IsCall() && builtin.RoleOf(e.Tool) == builtin.RunsCommands
}

// nameShell says in a call's arguments that its command is for PowerShell. It is not for the model to say so.
func (e *handling) nameShell() {
	switch {
	case !e.runsCommand():
	case e.Client.tools.RunsPowerShell(e.Tool, runtime.GOOS):
		e.Arguments, _ = sjson.Set(e.Arguments, shell.ProgramKey, "powershell") // the path is a plain name
	default:
		e.Arguments, _ = sjson.Delete(e.Arguments, shell.ProgramKey)
	}
}

// whereabouts says where a shell is that stays where a command has left it.
type whereabouts struct {
	// Folders has each one that it may be in. If IsTold is set, the client has named the only one.
	Folders []string `json:"folders"`
	IsTold  bool     `json:"told,omitzero"`
	// Expected has those that commands lead to of whose end there has been no word.
	Expected []string `json:"expected,omitempty"`
	// LastCall keeps a command from being followed twice, by the hooks of two clients.
	LastCall string `json:"lastCall,omitempty"`
}

func (e *handling) findShell() {
	if !e.Client.tools.KeepsFolder || !e.IsCall() {
		return
	}
	_ = rawjson.Decode(e.session.note(e.Home, shellNote), &e.whereabouts) // without a note, it is where it started
	if e.whereabouts.Folders == nil {
		e.whereabouts.Folders = []string{e.Dir}
	}
	if e.whereabouts.IsTold { // the relative paths of its editor start there too
		e.Dir = e.whereabouts.Folders[0]
	}
}

// intentOf reads a command as one that starts in the event's folder, as it does in a new terminal, or wherever the shell may be.
func (e *handling) intentOf(call target.Call) (folder.Intent, bool) {
	intent, isOurs := builtin.IntentOf(call)
	if intent.Command != "" && !filepath.IsAbs(intent.Dir) {
		others := slices.DeleteFunc(slices.Concat(e.whereabouts.Folders, e.whereabouts.Expected), func(dir string) bool { return dir == e.Dir })
		intent.Command = shell.StartingIn(others, intent.Command)
	}
	return intent, isOurs
}

// foldersAfterCall returns nil if the call leaves the shell where it is.
func (e *handling) foldersAfterCall() []string {
	if !e.Client.tools.KeepsFolder || !e.runsCommand() {
		return nil
	}
	before := e.whereabouts.Folders
	if folder.ShellIntent(e.Arguments).Dir != "" {
		before = []string{e.commandDir()}
	}
	if after := shell.FoldersAfter(policy.CommandOf(e.Arguments), before); !slices.Equal(after, before) {
		return after
	}
	return nil
}

func (e *handling) expectShellToMove() {
	if after := e.foldersAfterCall(); after != nil {
		e.whereabouts.Expected = slices.Compact(slices.Sorted(slices.Values(append(after, e.whereabouts.Expected...))))
		e.keepWhereabouts(e.whereabouts)
	}
}

func (e *handling) followShell() {
	after := e.foldersAfterCall()
	switch {
	case e.CallID != "" && e.CallID == e.whereabouts.LastCall:
	case e.runsCommand() && filepath.IsAbs(e.shellDir) && folder.ShellIntent(e.Arguments).Dir == "":
		e.keepWhereabouts(whereabouts{Folders: []string{filepath.Clean(e.shellDir)}, IsTold: true, LastCall: e.CallID})
	case after != nil:
		e.keepWhereabouts(whereabouts{Folders: after, LastCall: e.CallID})
	}
}

func (e *handling) keepWhereabouts(w whereabouts) {
	logging.WarnIf(e.session.keepNote(e.Home, shellNote, rawjson.Encode(w)), "the folder of the client's shell could not be noted")
}
