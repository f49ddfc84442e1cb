// Package watch runs a shell so that each of its processes stops before it changes a file or
// makes a connection, until a [Judge] has answered. It uses seccomp's user notification, and
// so works only on Linux: https://man7.org/linux/man-pages/man2/seccomp_unotify.2.html
//
// Three processes take part:
//
//	the front    is the one that the client started. It passes signals on, and ends as the shell does.
//	the watcher  is its child, and the shell's parent. It answers calls until the last descendant has ended.
//	a keeper     takes the front's place if the shell leaves processes running.
//
// The watcher has to be an ancestor, or systems with Yama would not let it read paths. A stopped
// call fails once nobody is left to answer it. So if the watcher dies, the front or the keeper lets all calls pass.
//
// This is no sandbox. The kernel reads a path again after the answer, and a hostile program can change it in between.
package watch

import (
	"io/fs"
	"net/netip"
)

// An Op is what a process is about to do.
type Op int

// The ops. Each is about Path, unless it says otherwise.
const (
	Write      Op = iota // open for writing, or truncate
	Make                 // make a symbolic link or a special file
	MakeFolder           // make a folder
	Remove               // remove a file or an empty folder
	Move                 // rename Path to To
	Swap                 // exchange Path and To
	Link                 // give the file at Path the further name To
	SetMode
	SetOwner
	SetTimes
	Connect // to Address
	Listen  // at Address
	Hide    // do something that cannot be seen, for the reason Why
)

// A Call is a system call that has been stopped. It may still fail once it is let through.
type Call struct {
	Op      Op
	Process int
	// Path and To are absolute, and have no symbolic links in them that the call would follow.
	Path, To string
	// User and Group are those of SetOwner. Each is -1 if it is to stay.
	User, Group int
	// Mode is that of SetMode.
	Mode fs.FileMode
	// ReplacesNothing is set for a Move that fails if something is at To.
	ReplacesNothing bool
	Address         Address
	Why             string
}

// An Address is that of a socket. It has either a port or a path. The path of an abstract socket starts with @.
type Address struct {
	Port netip.AddrPort `json:"port,omitzero"`
	Path string         `json:"path,omitempty"`
}

// String returns the port or the path.
func (a Address) String() string {
	if a.Path != "" {
		return a.Path
	}
	return a.Port.String()
}

// IsLocal reports whether the address is surely one of this machine.
func (a Address) IsLocal() bool {
	return a.Path != "" || a.Port.Addr().IsLoopback() || a.Port.Addr().IsUnspecified()
}

// A Verdict is the answer to a call. The zero value lets it through.
type Verdict struct {
	// Refusal, unless it is "", makes the call fail, and is shown with the command's errors.
	Refusal string
	// Wait, unless it is nil, is run while other calls go on. The call is then judged again.
	// A process that it starts may be reaped by the watcher, so its exit status means nothing.
	// say shows a line with the command's errors.
	Wait func(say func(line string))
}

// A Judge answers the calls of one command. Its methods are called one at a time.
type Judge interface {
	Judge(Call) Verdict
	// ShellStarted comes before any call is judged.
	ShellStarted()
	// Tick is called a few times a second.
	Tick()
	// ShellEnded comes before the client hears of that.
	ShellEnded(hasSurvivors bool)
}

// A Shell is a program with all of its arguments, its own name included.
type Shell struct {
	Path      string
	Arguments []string
}

// A Front says how to run one shell.
type Front struct {
	Shell
	// Watcher and Keeper are the arguments with which this program calls [RunWatcher] and [RunKeeper]. More are appended.
	Watcher, Keeper []string
	// OnLoss is called if the watcher has died, before the calls that wait are let through.
	OnLoss func()
}

// Mark is the variable that is set for watched commands.
const Mark = "CHRONOGUARD_WATCHED"

// A Process is one that another process can recognise.
type Process struct {
	ID int
	// Namespace tells within which set of processes the id holds.
	Namespace string
}
