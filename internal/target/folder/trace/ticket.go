// Package trace is what passes between a hook and the watcher of its command. The hook leaves a
// [Ticket]. The watcher's [Recorder] notes each path as it was before the command first touched it,
// and keeps its content. When the step ends, [Folder.Read] returns that as a [Trace].
//
// All of it lies in plain files, so that the watcher opens no store:
//
//	watch/CALL.ticket   while the command may start
//	watch/CALL/N.log    the notes of one shell. A client may start several for one call.
//	watch/CALL/N/M      the content of that shell's M-th file
package trace

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/sys/watch"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
)

// version is that of tickets and logs.
const version = 1

// A Ticket says that a command has been let through, and how to watch it.
type Ticket struct {
	Version int
	Call    string
	Made    time.Time
	// Command is the line that the agent gave, and Client the program that will run it.
	Command string
	Client  watch.Process
	// Root is the step's folder. Others are the folders that have steps of their own for this call.
	Root   string
	Others []string
	// Limit is how many bytes may be kept.
	Limit int64
	// NeedsWatcher is set if the command was let through only because it is to be watched.
	NeedsWatcher bool
	// HasSnapshot is false if none is taken until the watcher asks for one.
	HasSnapshot bool
	// Sealed are the paths that the command may not change, with all that is in them.
	// Settings are the same, except that git may check them out.
	Sealed, Settings []string
	// Hook is the command line that the watcher runs when it needs more than files, and Event what it gives that.
	Hook  []string
	Event string
}

// A Folder holds the tickets and the traces of one state folder.
type Folder string

// In returns the folder for a state folder.
func In(stateFolder string) Folder { return Folder(filepath.Join(stateFolder, "watch")) }

// TicketSuffix ends the name of each ticket.
const TicketSuffix = ".ticket"

func (f Folder) of(call string) string { return filepath.Join(string(f), call) }

// Open leaves a ticket, and makes room for its trace.
func (f Folder) Open(t Ticket) error {
	t.Version = version
	t.Made = time.Now()
	var data bytes.Buffer
	if err := cmp.Or(gob.NewEncoder(&data).Encode(t), os.MkdirAll(f.of(t.Call), 0o700)); err != nil {
		return err
	}
	// It is not synced, since no command starts after a power cut. Nobody looks for it until the hook has ended.
	return os.WriteFile(f.of(t.Call)+TicketSuffix, data.Bytes(), 0o600)
}

// Ticket returns that of a call.
func (f Folder) Ticket(call string) (t Ticket, err error) {
	data, err := os.ReadFile(f.of(call) + TicketSuffix)
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(data)).Decode(&t)
	}
	if err == nil && t.Version != version {
		err = fmt.Errorf("the ticket has version %d; upgrade chronoguard", t.Version)
	}
	return t, err
}

// Find returns the ticket of the command that a client has passed to its shell, in a script of its own.
func (f Folder) Find(script string) (Ticket, bool) {
	script = bare(script)
	var found []Ticket
	for _, call := range f.Calls() {
		t, err := f.Ticket(call)
		if err == nil && strings.Contains(script, bare(t.Command)) && t.Client.MayBeAncestor() {
			found = append(found, t)
		}
	}
	if found == nil {
		return Ticket{}, false
	}
	// "make" is also found in "make test". Of two equal commands, one may be running, or may have been denied by the client.
	return slices.MaxFunc(found, func(a, b Ticket) int {
		return cmp.Or(cmp.Compare(len(bare(a.Command)), len(bare(b.Command))), cmp.Compare(len(f.logsOf(b.Call)), len(f.logsOf(a.Call))), a.Made.Compare(b.Made))
	}), true
}

// bare returns a script without all that a client may add to a command as it quotes it.
func bare(script string) string {
	script = strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || strings.ContainsRune(`'"\`, r) {
			return -1
		}
		return r
	}, script)
	return strings.ReplaceAll(script, "</dev/null", "")
}

// Calls returns those that have a trace, or room for one.
func (f Folder) Calls() (calls []string) {
	entries, _ := os.ReadDir(string(f)) // nothing may ever have been watched
	for _, entry := range entries {
		if entry.IsDir() {
			calls = append(calls, entry.Name())
		}
	}
	return calls
}

// Has reports whether a call has a trace.
func (f Folder) Has(call string) bool { return f.logsOf(call) != nil }

// IsOlder reports whether nothing has been added to a call's trace since a moment.
func (f Folder) IsOlder(call string, moment time.Time) bool {
	info, err := os.Stat(f.of(call))
	return err == nil && info.ModTime().Before(moment)
}

// Withdraw removes a call's ticket, and leaves its trace.
func (f Folder) Withdraw(call string) { _ = os.Remove(f.of(call) + TicketSuffix) } // it may have gone

// Close removes all of a call's. A watcher that is still at work then stops its notes.
func (f Folder) Close(call string) error {
	f.Withdraw(call)
	var err error
	isLarge := false
	for _, log := range f.logsOf(call) {
		const largeLog = 100 << 10 // a thousand files or so
		isLarge = isLarge || snapshot.Stat(log).Size > largeLog
		err = errors.Join(err, os.Remove(log))
	}
	if isLarge && exec.Command("rm", "-rf", f.of(call)).Start() == nil { // the agent need not wait while the disk frees their blocks
		return err
	}
	return errors.Join(err, os.RemoveAll(f.of(call)))
}

// RealAll returns paths without symbolic links, beside each as it was given, since either can be replaced.
func RealAll(paths []string) (all []string) {
	for _, name := range paths {
		all = append(all, files.Real(name), filepath.Join(files.Real(filepath.Dir(name)), filepath.Base(name)))
	}
	slices.Sort(all)
	return slices.Compact(all)
}
