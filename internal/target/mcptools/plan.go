package mcptools

import (
	"context"
	"log/slog"
	"strings"

	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/sys/logging"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/text/diff"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/text/redact"
	"github.com/chronoguard/chronoguard/saga"
)

// A link is a plan's way to its server, which is a guard's or is started again.
type link interface {
	connect() (caller, error)
	isRemote() bool
	// doubt says why the server may be on other data than it was, or returns "".
	doubt() string
}

// A plan is a [compensate.Plan] with a way to its server.
type plan struct {
	recipe *compensate.Plan
	link   link
	// facts has those that the stored plan does not keep.
	facts target.Facts
	// disk is nil unless the before-image may have come from there. A stored plan always asks the server.
	disk *diskReader
	// afterApproval makes the plan anew, if the server could not be asked before.
	afterApproval func(context.Context) *compensate.Plan
}

func load(stored string, l link) (target.Plan, error) {
	p := &plan{recipe: &compensate.Plan{}, link: l}
	return p, p.recipe.UnmarshalJSON([]byte(stored))
}

func (p *plan) Encode() string {
	encoded, _ := p.recipe.MarshalJSON() // it cannot fail
	return string(encoded)
}

func (p *plan) Facts() target.Facts {
	facts := p.facts
	facts.Reversibility = p.recipe.Reversibility()
	if p.losses() != "" && facts.Reversibility == compensate.Compensable {
		facts.Reversibility, facts.InPart = compensate.Partial, true
	}
	facts.Verified = p.recipe.ReadsState()
	facts.Foreseen = p.recipe.Expected(context.Background()) != ""
	facts.Remote = p.link.isRemote()
	facts.Gaps = append(p.recipe.Gaps(), p.facts.Gaps...)
	if names := p.recipe.Touches(); names != nil {
		facts.Touches = target.Resources{Known: true, Names: names}
	}
	return facts
}

func (p *plan) Show(ctx context.Context, side target.Side) target.View {
	from, to := p.recipe.Before(), p.recipe.After()
	switch side {
	case target.Foreseen:
		to = p.recipe.Expected(ctx)
	case target.Reversed:
		from, to = to, from
	case target.Made:
	}
	return target.View{Diff: p.describe(ctx, from, to), Via: p.recipe.Via(ctx), From: digest(from), To: digest(to)}
}

// EditedText is for [target.TextEdit].
func (p *plan) EditedText() (path string, before, after compensate.State) {
	names := p.recipe.Touches()
	before, after = p.recipe.Before(), p.recipe.After()
	isText := func(state compensate.State) bool { return state == "null" || strings.HasPrefix(string(state), `"`) }
	isKept := p.recipe.Reversibility() == compensate.Compensable && !p.link.isRemote()
	if len(names) != 1 || !plain.IsPath(names[0]) || !isKept || !isText(before) || !isText(after) {
		return "", "", ""
	}
	return names[0], before, after
}

func (p *plan) describe(ctx context.Context, from, to compensate.State) string {
	if sentence := p.recipe.Describe(ctx, from, to); sentence != "" {
		return plain.Line(redact.Text(sentence))
	}
	return diff.JSON(string(from), string(to))
}

func digest(state compensate.State) string {
	if state == "" {
		return ""
	}
	return ident.Digest(string(state))
}

func (p *plan) Capture(ctx context.Context) {
	if p.afterApproval != nil {
		p.recipe = p.afterApproval(ctx)
	}
}

func (p *plan) Check(ctx context.Context, result target.Result) target.Effect {
	if result.NotSent || result.MayStillRun || p.recipe.Reversibility() != compensate.Compensable {
		return target.Effect{}
	}
	if result.Interrupted {
		p.recipe.MarkInterrupted()
	}
	var answer *compensate.Result
	if result.Status != saga.Unknown {
		answer = new(resultOf(result.Status == saga.Failed, result.Text, result.Raw))
	}
	reader, err := p.link.connect()
	if p.disk != nil {
		err = p.recipe.Finish(ctx, answer, p.disk)
	} else if err == nil {
		err = p.recipe.Finish(ctx, answer, reader)
	}
	if err != nil && ctx.Err() == nil {
		slog.Warn("the state after a write could not be read, so its undo may need --force", "error", err, logging.Once)
	}

	expected := p.recipe.Expected(ctx)
	effect := target.Effect{Change: p.recipe.Change(ctx), AsForeseen: expected != "" && p.recipe.After() == expected}
	asMeant := result.Status == saga.Done && (effect.AsForeseen || expected == "")
	effect.Harmless = asMeant && effect.Change == compensate.Unchanged
	return effect
}
