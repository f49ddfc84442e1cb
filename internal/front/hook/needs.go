package hook

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/front/standin"
	"github.com/chronoguard/chronoguard/internal/lang/shell"
	"github.com/chronoguard/chronoguard/internal/pipeline"
	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/logging"
	"github.com/chronoguard/chronoguard/internal/sys/watch"
	"github.com/chronoguard/chronoguard/internal/target/database"
	"github.com/chronoguard/chronoguard/internal/target/database/dbimage"
	"github.com/chronoguard/chronoguard/internal/target/folder"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// This file serves the watcher while a command waits: it takes the before-images that were left until now, and asks people.

// A watchedCall is one whose command is running.
type watchedCall struct {
	*handling
	running pipeline.Running
	step    store.Step
}

func (e *handling) serveWatcher(ctx context.Context) error {
	var reply standin.Reply
	if steps := e.stepsOf(ctx, e.callID()); len(steps) > 0 { // or its step has ended, and nothing is kept any more
		running, err := e.pipeline.Resume(ctx, steps[len(steps)-1].ID)
		if err != nil {
			return err
		}
		defer e.pipeline.Pause(running)
		reply = watchedCall{e, running, running.FirstStep()}.replyTo(ctx, e.need)
	}
	_, err := fmt.Fprintln(e.Out, rawjson.Encode(reply))
	return err
}

func (c watchedCall) replyTo(ctx context.Context, need standin.Need) standin.Reply {
	if need.Unkept != "" {
		if c.wasApproved() && c.step.Reversibility != compensate.Compensable { // its card has said so
			return standin.Reply{}
		}
		why := "a running command is about to change " + project.Abbreviated(need.Unkept) + ", of which no copy can be kept: " + need.Why
		return standin.Reply{Refusal: c.ask(ctx, "overwrite", "path", need.Unkept, why)}
	}
	// Whatever the command now turns to may write to a database for it.
	images := c.pipeline.CaptureLate(ctx, c.running, dbimage.Kind)
	if need.IsHidden {
		return standin.Reply{Fault: c.takeSnapshot(ctx)}
	}
	var whyNoImage error
	for address, err := range images {
		if database.IsAt(ctx, address, need.Connects) {
			if whyNoImage = err; err == nil {
				return standin.Reply{}
			}
		}
	}
	switch kind := c.databaseAt(ctx, need.Connects); {
	case !need.IsAnswered:
	case kind != "":
		return c.connectWithoutImage(ctx, kind+" at "+need.Connects.String(), need.Connects, whyNoImage)
	case need.Connects.IsLocal():
		return c.handOver(ctx, need.Connects)
	}
	return standin.Reply{}
}

func (c watchedCall) wasApproved() bool { return c.step.Request != "" }

func (c watchedCall) command() string { return folder.ShellIntent(c.Arguments).Command }

// ask returns why the command may not go on, or "".
func (c watchedCall) ask(ctx context.Context, tool, key, value, why string) (refusal string) {
	arguments := fmt.Sprintf(`{%q:%s,"during":%s}`, key, rawjson.Quote(value), rawjson.Quote(c.command()))
	call := pipeline.Call{Tool: tool, Arguments: arguments, Peer: c.Session + " " + c.Dir, Scope: c.session.scope()}
	if err := c.pipeline.AskMidway(ctx, call, why); err != nil {
		return "not allowed: " + err.Error()
	}
	return ""
}

// takeSnapshot returns why there is none, or "".
func (c watchedCall) takeSnapshot(ctx context.Context) (fault string) {
	for _, err := range c.pipeline.CaptureLate(ctx, c.running, folder.Kind) {
		if err != nil {
			fault = err.Error()
		}
	}
	return fault
}

// databaseAt also knows the ports that the project names.
func (c watchedCall) databaseAt(ctx context.Context, address watch.Address) (kind string) {
	if kind = standin.DatabaseAt(address); kind != "" {
		return kind
	}
	for _, choice := range c.Databases.ChoicesIn(c.session.Folder) {
		if database.IsAt(ctx, choice.Address, address) {
			return "the database " + choice.Database.Name()
		}
	}
	return ""
}

// connectWithoutImage asks once in a session.
func (c watchedCall) connectWithoutImage(ctx context.Context, name string, address watch.Address, whyNoImage error) standin.Reply {
	if !shell.ReachOf(c.command(), c.commandDir()).RunsProgram { // then it is known only to read there
		return standin.Reply{}
	}
	reply := standin.Reply{Remark: "it connected to " + name + ", where nothing is undone"}
	allowed := c.session.note(c.Home, connectionsNote)
	place := standin.PlaceOf(address)
	if c.wasApproved() || slices.Contains(strings.Split(allowed, "\n"), place) {
		return reply
	}
	why := "a running command connects to " + name + ", of which no image is kept"
	if whyNoImage != nil {
		why += ": " + whyNoImage.Error()
	}
	if refusal := c.ask(ctx, "connect", "address", place, why+". An approval holds for this session"); refusal != "" {
		return standin.Reply{Refusal: refusal}
	}
	logging.WarnIf(c.session.keepNote(c.Home, connectionsNote, allowed+place+"\n"), "a connection may be asked about again")
	return reply
}

// handOver comes before a command talks to a program on this machine that the watcher cannot see.
func (c watchedCall) handOver(ctx context.Context, address watch.Address) standin.Reply {
	name := "the program at " + address.String()
	if strings.Contains(filepath.Base(address.Path), "docker") {
		name = "Docker"
	}
	reply := standin.Reply{Hidden: "it handed work to " + name}
	if fault := c.takeSnapshot(ctx); fault != "" && !c.wasApproved() {
		why := "a running command hands work to " + name + ", and there is no snapshot: " + fault
		if refusal := c.ask(ctx, "connect", "address", standin.PlaceOf(address), why); refusal != "" {
			return standin.Reply{Refusal: refusal}
		}
	}
	return reply
}
