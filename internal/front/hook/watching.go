package hook

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/front/builtin"
	"github.com/chronoguard/chronoguard/internal/front/standin"
	"github.com/chronoguard/chronoguard/internal/lang/shell"
	"github.com/chronoguard/chronoguard/internal/lang/words"
	"github.com/chronoguard/chronoguard/internal/policy/guardfiles"
	"github.com/chronoguard/chronoguard/internal/sys/logging"
	"github.com/chronoguard/chronoguard/internal/sys/watch"
	"github.com/chronoguard/chronoguard/internal/target/folder"
	"github.com/chronoguard/chronoguard/internal/target/folder/trace"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// This file says whether a command will run under the watcher. needs.go serves the watcher while it does.

// What a session's watchNote can say. Once the watcher has failed a session, nothing there counts on it again.
const (
	watchWorks  = "works"
	watchFailed = "failed"
)

// watching returns nil if the event's command cannot be watched.
func (e *handling) watching() *folder.Watching {
	scripts := standin.ScriptsIn(e.Home.Dir)
	if e.Kind != Before || builtin.RoleOf(e.Tool) != builtin.RunsCommands || e.Client.Watch.WayIn == 0 || !scripts.Exist() {
		return nil
	}
	if builtin.IsRead(e.Tool, e.Arguments) || os.Getenv(watch.Mark) != "" || needsRights(folder.ShellIntent(e.Arguments).Command) || watch.CanStart() != nil {
		return nil
	}
	program, err := os.Executable()
	if err != nil {
		return nil
	}
	note := e.session.note(e.Home, watchNote)
	usesStandIn := scripts.Has(os.Getenv(e.Client.Watch.Variable)) && e.Tool == e.Client.Watch.Tool
	return &folder.Watching{
		IsExpected: usesStandIn && note != watchFailed,
		IsProven:   usesStandIn && note == watchWorks,
		Ticket: trace.Ticket{
			Client: watch.Starter(), Hook: append([]string{program}, os.Args[1:]...), Event: e.eventForWatcher(),
			Sealed: e.GuardFiles.Own, Settings: guardfiles.HookSettings(e.session.Folder),
		},
	}
}

// usersOfRights start a setuid program of their own.
var usersOfRights = words.NewSet("sudo doas su pkexec run0 podman podman-compose buildah sshfs flatpak")

// needsRights reports whether a command names a program that would not work under the watcher.
func needsRights(command string) bool {
	if os.Geteuid() == 0 {
		return false
	}
	return slices.ContainsFunc(shell.List(command).Commands, func(words []string) bool {
		path, _ := exec.LookPath(words[0]) // then it needs nothing
		return watch.GainsRights(path) || slices.ContainsFunc(words, func(word string) bool { return usersOfRights[filepath.Base(word)] })
	})
}

// eventForWatcher returns the event by which the watcher finds this call again.
func (e *handling) eventForWatcher() string {
	return `{"hook_event_name":"` + standin.EventName + `","session_id":` + rawjson.Quote(e.Session) + `,"cwd":` + rawjson.Quote(e.Dir) +
		`,"tool_name":` + rawjson.Quote(e.Tool) + `,"tool_use_id":` + rawjson.Quote(e.CallID) + `,"tool_input":` + e.Arguments +
		`,"headless":` + rawjson.Encode(e.Client.IsHeadless(e.Event)) + `}`
}

func (e *Event) readNeed(sent gjson.Result) error {
	if e.Kind != WatcherNeeds {
		return nil
	}
	return rawjson.Decode(sent.Get(standin.NeedKey).Raw, &e.need)
}

// reviewWatch comes when a call has ended, and before its trace is removed. It notes whether the watcher works.
// It reports whether the call has neither a before-image nor an effect, because its command was never started.
func (e *handling) reviewWatch(call string) (wasNeverStarted bool) {
	traces := trace.In(e.Home.Dir)
	ticket, err := traces.Ticket(call)
	if err != nil {
		return false
	}
	if traces.HasStarted(call) {
		e.noteWatch(watchWorks)
		return false
	}
	countedOnWatcher := ticket.NeedsWatcher || !ticket.HasSnapshot
	status := exitStatusIn().FindStringSubmatch(e.Fault)
	if e.isToolError && status == nil { // the client has refused it
		return countedOnWatcher
	}
	e.noteWatch(watchFailed)
	return countedOnWatcher && status != nil && status[1] == strconv.Itoa(standin.NotRun) && !traces.HasFallenBack(call)
}

var exitStatusIn = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)^exit (?:code|status):? (\d+)`) })

func (e *handling) noteWatch(note string) {
	if old := e.session.note(e.Home, watchNote); old != note && old != watchFailed {
		logging.WarnIf(e.session.keepNote(e.Home, watchNote, note), "whether the watcher works could not be noted")
	}
}
