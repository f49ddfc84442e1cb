package standin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"github.com/chronoguard/chronoguard/internal/clients"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/sys/watch"
	"github.com/chronoguard/chronoguard/internal/target/folder/trace"
)

// Both scripts start this program only while some command has a ticket, so that a read pays next to nothing.
// If the program has gone, they do nothing.
const (
	// With -p, bash reads no start-up file, and leaves the environment as it is.
	asShell = `#!BASH -p
# A client runs this in the place of its shell. "chronoguard install" wrote it.
for __ticket in TICKETS; do
  if [ -e "$__ticket" ] && [ -z "${MARK-}" ] && [ -x PROGRAM ]; then
    exec PROGRAM FRONT STATE SHELL SHELL "$@"
  fi
done
exec SHELL "$@"
`
	asStartUp = `# Bash reads this before a client's command, and then starts again under the watcher. "chronoguard install" wrote it.
if [ -n "${CHRONOGUARD_AGAIN-}" ]; then
  unset CHRONOGUARD_AGAIN
elif [ -n "${BASH_EXECUTION_STRING-}" ] && [ -z "${MARK-}" ] && [ -x PROGRAM ]; then
  for __ticket in TICKETS; do
    if [ -e "$__ticket" ] && mapfile -d '' __words 2>/dev/null </proc/$$/cmdline; then
      CHRONOGUARD_AGAIN=1 exec PROGRAM FRONT STATE "$BASH" "${__words[@]}"
    fi
  done
  unset __ticket
fi
`
)

// Scripts is the folder that has them.
type Scripts string

// ScriptsIn returns that of a state folder.
func ScriptsIn(stateFolder string) Scripts { return Scripts(filepath.Join(stateFolder, "shell")) }

// startUpName is that of the file which BASH_ENV names.
const startUpName = "start-up"

// For returns the script that a client has to be given. One that takes a shell gets a stand-in with the name of the person's own.
func (s Scripts) For(way clients.WayIn) string {
	if way == clients.AsStartUp {
		return filepath.Join(string(s), startUpName)
	}
	if filepath.Base(os.Getenv("SHELL")) == "zsh" {
		return filepath.Join(string(s), "zsh")
	}
	return filepath.Join(string(s), "bash")
}

// Has reports whether a path is one of the scripts, and that is there.
func (s Scripts) Has(path string) bool {
	_, err := os.Stat(path)
	return err == nil && filepath.Dir(path) == string(s)
}

// IsScript reports whether a path has the form of a script's, in whichever state folder.
func IsScript(path string) bool {
	return filepath.Base(filepath.Dir(path)) == "shell" && slices.Contains([]string{"bash", "zsh", startUpName}, filepath.Base(path))
}

// Exist reports whether they have been written.
func (s Scripts) Exist() bool { return s.Has(s.For(clients.AsStartUp)) }

// Write makes them for the program at a path.
func (s Scripts) Write(program string) error {
	bash, err := exec.LookPath("bash")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(string(s), 0o700); err != nil {
		return err
	}
	stateFolder := filepath.Dir(string(s))
	write := func(name, text, shell string) error {
		text = strings.NewReplacer(
			"#!BASH", "#!"+bash, "TICKETS", quoted(string(trace.In(stateFolder)))+"/*"+trace.TicketSuffix, "MARK", watch.Mark,
			"PROGRAM", quoted(program), "FRONT", frontWord, "STATE", quoted(stateFolder), "SHELL", quoted(shell),
		).Replace(text)
		return files.Replace(filepath.Join(string(s), name), []byte(text), 0o700)
	}
	err = cmp.Or(write(startUpName, asStartUp, ""), write("bash", asShell, ownShell("bash", bash)))
	if zsh, _ := exec.LookPath("zsh"); ownShell("zsh", zsh) != "" { // many have none
		err = cmp.Or(err, write("zsh", asShell, ownShell("zsh", zsh)))
	}
	return err
}

// ownShell prefers the person's own shell to the one in their PATH.
func ownShell(name, inPath string) string {
	if own := os.Getenv("SHELL"); filepath.Base(own) == name && !IsScript(own) {
		return own
	}
	return inPath
}

func quoted(word string) string {
	word, _ = syntax.Quote(word, syntax.LangBash) // only a zero byte cannot be quoted, and no path has one
	return word
}

// Try overwrites a scratch file from a watched shell. It says why the watcher does not work here, or returns nil.
func Try(ctx context.Context, program string) error {
	if err := watch.CanStart(); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "chronoguard-watch")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	scratch = files.Real(scratch)
	const call, command, old = "trial", "echo new > file", "old"
	stateFolder, file := filepath.Join(scratch, "state"), filepath.Join(scratch, "file")
	ticket := trace.Ticket{Call: call, Command: command, Root: scratch, Limit: 1 << 20, NeedsWatcher: true}
	if err := cmp.Or(ScriptsIn(stateFolder).Write(program), trace.In(stateFolder).Open(ticket), os.WriteFile(file, []byte(old), 0o600)); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	shell := exec.CommandContext(ctx, filepath.Join(string(ScriptsIn(stateFolder)), "bash"), "-c", command)
	shell.Dir = scratch
	shell.Env = []string{"PATH=" + os.Getenv("PATH")}
	if out, err := shell.CombinedOutput(); err != nil {
		_, why, _ := strings.Cut(string(out), "cannot start here: ")
		why, _, _ = strings.Cut(why, ". Run it again")
		return fmt.Errorf("a trial failed: %s", cmp.Or(why, err.Error()))
	}
	if seen, _ := trace.In(stateFolder).Read(call); seen != nil && seen.Paths[file] != nil {
		if kept, _ := os.ReadFile(seen.Paths[file].Copy); string(kept) == old {
			return nil
		}
	}
	return errors.New("in a trial, it did not see a write")
}
