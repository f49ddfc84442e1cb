package saga

import (
	"cmp"
	"context"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/text/merge"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// A Forecast is what [Undo] would do with a step, if its inverses succeed.
type Forecast struct {
	Status Status
	Detail string
	// From is the present state and To the one that would be left. They are equal
	// if nothing would be sent, and empty if the plan reads no state.
	From, To compensate.State
}

// Foresee reads the state and decides as [Undo] would, but sends nothing. If
// assumed is not empty, it stands in for the present state and nothing is read.
func Foresee(ctx context.Context, step Step, reader compensate.Reader, assumed compensate.State, options Options) Forecast {
	u := &undo{Step: step, Options: options}
	if status, detail, settled := u.withoutInverse(); settled {
		return Forecast{Status: status, Detail: detail}
	}
	if !u.Plan.ReadsState() {
		return Forecast{Status: Compensated, Detail: "nothing can be read to check it"}
	}
	return u.look(ctx, reader, assumed)
}

// withoutInverse gives the status of a step for which there is nothing to send.
func (u *undo) withoutInverse() (status Status, detail string, settled bool) {
	gaps := strings.Join(u.Plan.Gaps(), "; ")
	switch reversibility := u.Plan.Reversibility(); {
	case u.Status == Running:
		return Running, "not undone: it has not ended", true
	case u.Status == Unknown && (reversibility != compensate.Compensable || !u.Plan.ReadsState()):
		return Unknown, "the server never answered, so it may have taken effect; not undone", true
	case reversibility == compensate.Irreversible:
		return Irreversible, cmp.Or(gaps, "it cannot be undone"), true
	case reversibility == compensate.Unknown:
		return NoCompensation, cmp.Or(gaps, "no inverse is known"), true
	}
	return "", "", false
}

// look decides what to do about the present state.
func (u *undo) look(ctx context.Context, reader compensate.Reader, assumed compensate.State) Forecast {
	before, own := u.Plan.Before(), u.Plan.Own(ctx)
	if u.Plan.After() == before && (own == before || own == "") {
		return Forecast{Status: Compensated, Detail: "it changed nothing that can be read"}
	}
	if assumed != "" {
		return u.decide(ctx, assumed, compensate.Block{})
	}
	now, err := u.Plan.Read(ctx, reader)
	var block compensate.Block
	if err == nil {
		block, err = u.Plan.Blocked(ctx, now, reader)
	}
	if err != nil {
		return Forecast{Status: u.orUnknown(CompensationFailed), Detail: "the state could not be read, so nothing was sent: " + err.Error()}
	}
	return u.decide(ctx, now, block)
}

func (u *undo) decide(ctx context.Context, now compensate.State, block compensate.Block) Forecast {
	leave := func(why string) Forecast {
		return Forecast{Status: u.orUnknown(Conflict), Detail: why, From: now, To: now}
	}
	goTo := func(to compensate.State, how string) Forecast {
		return Forecast{Status: Compensated, Detail: how, From: now, To: to}
	}
	before, own := u.Plan.Before(), u.Plan.Own(ctx)
	goal := cmp.Or(u.Progress.To, before) // of an earlier try

	switch {
	case now == before && u.Doubt != "" && !u.Progress.started():
		return leave("the state looks as it did before, but " + u.Doubt)
	case block.Fatal:
		return leave(block.Reason + leftAlone)
	case block.Reason != "" && !u.Force:
		return leave(block.Reason + leftAlone + "; --force goes ahead all the same")
	case now == before, now == goal && u.Progress.started():
		return goTo(now, "the state is already as it was before")
	case u.stoppedAt(ctx, now), u.Progress.started() && now == u.Progress.From:
		return goTo(goal, "an earlier undo was cut short, and this one finishes it")
	case now == own && (u.Obstacle == "" || u.Force):
		return goTo(before, "")
	}

	merged, canMerge := u.merged(ctx, now)
	switch {
	case canMerge && u.Merge && merged == now && u.Doubt != "":
		return leave("its change is not in the text, but " + u.Doubt)
	case canMerge && u.Merge && merged == now:
		return goTo(now, "its change is no longer in the text")
	case canMerge && u.Merge:
		return goTo(merged, "merged with the changes made since")
	case !u.Force:
		return leave(u.whyConflict(ctx, now, canMerge))
	case isLossy(now):
		return leave("what is there now is not text and could not be kept" + leftAlone + "; move it aside, then try again")
	}
	return goTo(before, "it overwrites a later change")
}

const leftAlone = ", so it was left alone"

// stoppedAt reports whether an earlier undo left this state between two stages.
func (u *undo) stoppedAt(ctx context.Context, now compensate.State) bool {
	return now != u.Plan.Own(ctx) && u.Progress.State == ident.Digest(string(now))
}

// isLossy reports whether a state has the character that stands for bytes which the server could not read as text.
func isLossy(state compensate.State) bool { return strings.Contains(string(state), "\ufffd") }

// merged returns the present text without the step's change, if the two can be told apart.
func (u *undo) merged(ctx context.Context, now compensate.State) (compensate.State, bool) {
	own := u.Plan.Own(ctx)
	if now == own || isLossy(now) {
		return "", false
	}
	var texts [3]string
	for i, state := range []compensate.State{own, now, u.Plan.Before()} {
		value := gjson.Parse(string(state))
		if value.Type != gjson.String {
			return "", false
		}
		texts[i] = value.Str
	}
	text, clean := merge.Text(texts[0], texts[1], texts[2])
	if !clean {
		return "", false
	}
	merged := compensate.State(rawjson.Quote(text))
	_, err := u.Plan.Route(ctx, now, merged)
	return merged, err == nil
}

// whyConflict says why the present state is not the step's to replace, and what a person can do.
func (u *undo) whyConflict(ctx context.Context, now compensate.State, canMerge bool) string {
	why := "the state has changed since"
	switch own := u.Plan.Own(ctx); {
	case u.Obstacle != "":
		why = u.Obstacle
	case own == "" || now == u.Plan.After():
		why = "the state has a change that this call does not explain, which may be someone else's"
	}
	if canMerge {
		return why + leftAlone + "; --merge takes out this step's change and keeps the rest"
	}
	return why + leftAlone + "; --force overwrites the change"
}

// orUnknown returns status, unless the step is unknown, which says more than any verdict on its undo.
func (u *undo) orUnknown(status Status) Status {
	if u.Status == Unknown {
		return Unknown
	}
	return status
}
