package hook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
	"github.com/chronoguard/chronoguard/internal/undo"
	"github.com/chronoguard/chronoguard/saga"
)

// This file is /cg-undo, by which a person previews and undoes from the client's chat. The model never sees it.

const undoCommand = "cg-undo"

// undoPrompt stands for the command in a client that has no event for one.
var undoPrompt = regexp.MustCompile(`(?i)^\s*(?:chronoguard undo|/?cg-undo)((?:[\s,]+(?:#?\d+|yes|--yes))*)\s*$`)

func (e *handling) undoInPrompt() (arguments string, isUndo bool) {
	found := undoPrompt.FindStringSubmatch(e.Prompt)
	if !e.Client.UndoesByPrompt || found == nil {
		return "", false
	}
	return found[1], true
}

func (e *handling) runCommand(ctx context.Context) error {
	if e.CommandName != undoCommand {
		return nil
	}
	return e.undoFromChat(ctx, e.CommandArguments)
}

func (e *handling) undoFromChat(ctx context.Context, arguments string) error {
	if !e.Client.isTypedByPerson(e.Event) {
		return e.Client.reply(e.Out, "chronoguard: only a person at the client's window can undo from its chat. Run `chronoguard undo` in a terminal.")
	}
	targets := target.NewPool(e.Kinds)
	defer targets.Close()
	chat := chatUndo{handling: e, targets: targets}
	text, err := chat.answer(ctx, arguments)
	if err != nil {
		text = strings.TrimSpace(text + "\nchronoguard: " + plain.Line(err.Error()))
	}
	return e.Client.reply(e.Out, text)
}

type chatUndo struct {
	*handling
	targets *target.Pool
}

// A shownUndo is a preview as the person has seen it.
type shownUndo struct {
	// Steps are those that they have named, or nil for the last turn.
	Steps  []int64 `json:"steps,omitzero"`
	Digest string  `json:"digest"`
}

func (c chatUndo) answer(ctx context.Context, arguments string) (string, error) {
	steps, isAgreed, err := c.readArguments(arguments)
	if err := cmp.Or(err, c.endTurn(ctx)); err != nil { // a turn that was interrupted is still open
		return "", err
	}
	var shown shownUndo
	_ = rawjson.Decode(c.session.note(c.Home, previewNote), &shown) // there may have been no preview
	c.session.dropNote(c.Home, previewNote)
	if isAgreed && steps == nil {
		steps = shown.Steps
	}
	selection, err := c.choose(ctx, steps)
	if err != nil || selection.IsEmpty() {
		return "chronoguard: there is nothing to undo here.", err
	}
	options := saga.Options{Merge: selection.Saga == nil}
	forecasts := undo.Previewer{Home: c.Home, Targets: c.targets, Options: options}.Undo(ctx, selection)
	now := shownUndo{Steps: steps, Digest: undo.DigestOf(forecasts)}
	hasChanged := shown.Digest != "" && slices.Equal(shown.Steps, steps) && shown.Digest != now.Digest
	if isAgreed && !hasChanged {
		return c.run(ctx, selection, options)
	}
	text := previewText(selection, forecasts) + "\nNothing has been changed yet. To do it: " + c.command() + " yes"
	if isAgreed {
		text = "Things have changed since your preview.\n" + text
	}
	return text, c.session.keepNote(c.Home, previewNote, rawjson.Encode(now))
}

// command returns what the person types.
func (c chatUndo) command() string {
	if c.Client.UndoesByPrompt && c.Client.Command.Name == "" {
		return "chronoguard undo"
	}
	return "/" + undoCommand
}

func (c chatUndo) readArguments(arguments string) (steps []int64, isAgreed bool, err error) {
	for word := range strings.FieldsSeq(strings.ReplaceAll(strings.ToLower(arguments), ",", " ")) {
		if word == "yes" || word == "--yes" {
			isAgreed = true
			continue
		}
		id, err := strconv.ParseInt(strings.TrimPrefix(word, "#"), 10, 64)
		if err != nil {
			return nil, false, fmt.Errorf("%s takes the numbers of steps, and yes. For anything more, run `chronoguard undo` in a terminal", c.command())
		}
		steps = append(steps, id)
	}
	return steps, isAgreed, nil
}

// choose takes the named steps, or else the newest turn that no undo has been tried on. That of another
// session in the same project counts only if this one has none.
func (c chatUndo) choose(ctx context.Context, steps []int64) (undo.Selection, error) {
	if steps != nil {
		return undo.SelectSteps(ctx, c.Home, steps)
	}
	log := journal.New(c.Home)
	view, err := log.ViewFrom(ctx, c.session.Folder)
	if err := cmp.Or(err, log.Recover(ctx)); err != nil {
		return undo.Selection{}, err
	}
	isOfNoOtherSession := func(step store.Step) bool {
		return isUntried(step) && (c.session.owns(step.Call) || step.Deadline.IsZero() && view.Has(step))
	}
	newest, err := log.Newest(ctx, journal.Filter{}, isOfNoOtherSession)
	if errors.Is(err, store.ErrNotFound) {
		newest, err = log.Newest(ctx, journal.Filter{View: view}, isUntried)
	}
	switch {
	case errors.Is(err, store.ErrNotFound):
		return undo.Selection{}, nil
	case err != nil:
		return undo.Selection{}, err
	case c.session.owns(newest.Call): // all of its own turn, wherever that has gone
		view = journal.View{}
	}
	return undo.SelectSaga(ctx, c.Home, newest.Saga, 0, view)
}

func isUntried(step store.Step) bool {
	hasChangedNothing := step.Reversibility == compensate.Compensable && step.Resources.Known && len(step.Resources.Names) == 0
	hasEnded := step.Status == saga.Done || step.Status == saga.Unknown || step.Status == saga.Failed && step.Left()
	return hasEnded && !hasChangedNothing && !step.Pruned
}

func (c chatUndo) run(ctx context.Context, selection undo.Selection, options saga.Options) (string, error) {
	leader := undo.Leader{Home: c.Home, Targets: c.targets, Options: options}
	cause := auditlog.Entry{By: approval.LocalPerson(), Via: string(store.Client), Reason: c.command() + " in " + c.Client.Name}
	report, err := leader.Run(ctx, cause, selection.Rollbacks(true)...)
	return reportText(report), err
}
