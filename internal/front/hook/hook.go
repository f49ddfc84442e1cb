// Package hook is the front that a client runs before and after each of its own
// tools, such as its shell and its editor. Each event is a process of its own, so
// a write's ticket waits in the store between the two.
//
// event.go reads what the clients send, and answer.go says how each is answered.
package hook

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/front/builtin"
	"github.com/chronoguard/chronoguard/internal/mailbox"
	"github.com/chronoguard/chronoguard/internal/pipeline"
	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/background"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/sys/logging"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/database/dbimage"
	"github.com/chronoguard/chronoguard/internal/target/database/imaging"
	"github.com/chronoguard/chronoguard/internal/target/folder"
	"github.com/chronoguard/chronoguard/internal/target/folder/trace"
	"github.com/chronoguard/chronoguard/internal/target/remote"
	"github.com/chronoguard/chronoguard/saga"
)

// A Hook handles one event.
type Hook struct {
	pipeline.Config
	Client  Client
	Storage *folder.Storage
	// Databases are those that have an image, and TakeImages starts a process that refreshes some.
	Databases  imaging.Setup
	TakeImages func(addresses []string) error
	// Folder is the project's folder. If it is "", it is found from the session's first event.
	Folder string
	// Label replaces the client's name in output and rules.
	Label string
	// AsksInDialog is set if the client's own dialog is a channel.
	AsksInDialog bool
	// IsGuarded reports whether a tool belongs to an MCP server that has a guard of its own.
	IsGuarded func(Event) bool
	Out       io.Writer
}

// stepDeadline is how long a step may run before it counts as unknown. Word of its end is still taken after that.
const stepDeadline = time.Hour

// A handling is the work on one event.
type handling struct {
	*Hook
	Event
	arrived     time.Time
	session     session
	whereabouts whereabouts
	target      *folder.Target
	pipeline    *pipeline.Pipeline
	// noting guards the session's notes of warnings, which several targets may give at once.
	noting sync.Mutex
}

// Handle deals with an event, and writes the answer. An error on an event that
// comes before a tool means that the tool must not run.
func (h *Hook) Handle(ctx context.Context, event Event) error {
	if event.Check != "" {
		return h.answerCheck(event)
	}
	if event.Kind == Other || event.IsCall() && event.IsForeign() && h.IsGuarded(event) {
		return nil
	}
	slog.Debug("an event has come", "client", h.Client.Name, "event", event.Name, "tool", event.Tool, "folder", event.Dir)
	work := background.New()
	e := &handling{Hook: h, Event: event, arrived: time.Now(), session: h.sessionOf(event)}
	e.nameShell()
	e.findShell()
	e.target = &folder.Target{Storage: h.Storage, Root: e.session.Folder, Dir: e.Dir, Session: event.Session, Read: e.intentOf, CopiesNamed: true, LeavesPushes: true}
	e.target.Watching = e.watching()
	name := cmp.Or(h.Label, h.Client.Name)
	e.pipeline = pipeline.New(h.Config, pipeline.Source{
		Name: func() string { return name }, Key: ident.Digest("hook", name, e.session.Folder, h.Env), Project: project.Of(e.session.Folder), IsBrief: true,
		TeamMemo: e.session.notePath(h.Home, teamNote),
		Tools:    pipeline.FixedTools(builtin.ToolNamed), Targets: e.targets(), ReadAgain: "`chronoguard messages --agent " + h.Agent + "`",
	}, work)
	defer e.pipeline.Close()
	defer work.Wait(time.Second)
	defer work.Cancel(approval.Refusal{Decision: approval.Withdrawn, Reason: "the hook has ended"})

	switch event.Kind {
	case Before:
		return e.before(ctx)
	case After:
		return e.after(ctx)
	case Dialog:
		return e.waitBesideDialog(ctx)
	case WatcherNeeds:
		return e.serveWatcher(ctx)
	case Command:
		return e.runCommand(ctx)
	case SessionStart:
		return e.startSession(ctx)
	case TurnStart:
		return e.startTurn(ctx)
	case BatchEnd:
		return e.closeSteps(ctx, event.Calls)
	default:
		return e.endTurn(ctx)
	}
}

// targets follows a write to the other folders in which the agent works, unless a person has named the folder.
func (e *handling) targets() []target.Target {
	others := append(e.databaseTargets(), &remote.Target{Store: e.Storage.Store, Read: e.target.PlainPushes})
	if e.Kind != Before || e.Folder != "" || builtin.IsRead(e.Tool, e.Arguments) {
		return append([]target.Target{e.target}, others...)
	}
	return append(e.target.WithOthers(target.Call{Tool: e.Tool, Arguments: e.Arguments}), others...)
}

func (e *handling) before(ctx context.Context) error {
	ticket := e.pipeline.Arrive(pipeline.Call{
		Tool: e.Tool, Arguments: e.Arguments, Peer: e.Session + " " + e.Dir, Deadline: time.Now().Add(stepDeadline),
		Scope: e.session.scope(), Key: e.session.callKey(e.callID()), Dir: e.commandDir(), HasDialog: e.AsksInDialog,
	})
	if ticket.MayWait() && e.isJournalled(ctx) {
		e.pipeline.Drop(ticket)
		return nil
	}
	running, err := e.pipeline.Begin(ctx, ticket)
	if err != nil {
		return e.Client.Deny(e.Out, e.Event, e.notRun(err))
	}
	e.pipeline.Pause(running)
	e.expectShellToMove()
	if card := running.Dialog(); card != "" {
		return ask(e.Out, e.Event, card)
	}
	if running.WasApproved() {
		return e.Client.approve(e.Out, e.Event)
	}
	return nil
}

func (e *handling) notRun(why error) string {
	return fmt.Sprintf("[chronoguard] %s was not run: %v.", e.Tool, why)
}

// isJournalled reports whether the call has been let through already: by a hook that
// was installed for another client, or as the shell command that it is a part of.
func (e *handling) isJournalled(ctx context.Context) bool {
	for _, id := range []string{e.CallID, e.ParentID} {
		if id == "" {
			continue
		}
		for _, step := range e.stepsOf(ctx, id) {
			if step.Status == saga.Running && (id == e.ParentID || e.isCallOf(step)) {
				return true
			}
		}
	}
	return false
}

func (e *handling) isCallOf(step store.Step) bool {
	return step.Tool == e.Tool && step.Arguments == string(auditlog.Summary(e.Arguments))
}

// stepsOf returns the steps of a call that have had no word of their end, those that are running last.
func (e *handling) stepsOf(ctx context.Context, callID string) []store.Step {
	steps, err := e.Home.Store.OpenTickets(ctx, e.session.callKey(callID))
	logging.WarnIf(err, "the steps of a call could not be looked up")
	return steps
}

func (e *handling) after(ctx context.Context) error {
	e.followShell()
	report := ""
	isRead := builtin.IsRead(e.Tool, e.Arguments)
	if !isRead {
		steps := e.stepsOf(ctx, e.callID())
		if len(steps) == 0 && e.ParentID != "" {
			steps = e.stepsOf(ctx, e.ParentID)
		}
		if len(steps) > 0 {
			report = e.finish(ctx, steps[len(steps)-1])
		}
	}
	if isRead && !mailbox.MayHaveMail(e.Home, e.Agent) && !e.mayHaveNews() {
		return nil
	}
	return e.tell(report)
}

func (e *handling) finish(ctx context.Context, step store.Step) (report string) {
	running, err := e.pipeline.Resume(ctx, step.ID)
	if err != nil {
		slog.Warn(fmt.Sprintf("the end of %s could not be journalled", step.Tool), "error", err)
		return ""
	}
	if !e.Failed && (running.InBackground() || trace.In(e.Home.Dir).NoteIfStillRunning(step.Call)) { // it is looked at when the turn ends
		e.pipeline.ConfirmDialog(running)
		e.pipeline.Pause(running)
		return ""
	}
	// A command that exits with an error, such as a test that fails, is no reason to roll back.
	outcome := pipeline.Outcome{Result: target.Result{Status: saga.Done}, Excused: builtin.RoleOf(step.Tool) == builtin.RunsCommands}
	outcome.NotSent = e.reviewWatch(step.Call)
	if running.HasStepOn(dbimage.Kind) {
		outcome.Connections = e.connectionsOf(step.Call)
	}
	if e.Took > 0 {
		outcome.Began = e.arrived.Add(-e.Took)
	}
	if e.Failed {
		outcome.Status, outcome.Text = saga.Failed, e.Fault
	}
	return e.pipeline.Finish(running, outcome)
}

// tell gives the agent the report, the news of undos and its messages, as far as this event's answer reaches it.
func (e *handling) tell(report string) (err error) {
	if !e.Client.takesNews(e.Event) {
		return nil
	}
	warning := e.takeWarning()
	report = strings.TrimSpace(strings.TrimSpace(report+"\n\n"+warning) + "\n\n" + e.takeNews())
	e.pipeline.Notices.Deliver(pipeline.Delivery{Report: report, TakesMessages: e.Client.reachesModel(e.Event), Send: func(text string) error {
		if messages := strings.TrimSpace(strings.TrimPrefix(text, report)); messages != "" {
			text = strings.TrimSpace(report + "\n\n" + builtin.MessageLabel + "\n" + messages)
		}
		if text != "" {
			err = e.Client.tell(e.Out, e.Event, text, warning)
		}
		return err
	}})
	return err
}
