package dbimage

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
	"github.com/chronoguard/chronoguard/saga"
)

// stored is what the journal keeps of a plan. The images stay on this machine.
type stored struct {
	Version int    `json:"version"`
	Call    string `json:"call"`
	Address string `json:"address"`
	Project string `json:"project,omitempty"`
	Session string `json:"session,omitempty"`
	// Writes and IsServer are from the call's [Intent].
	Writes   bool `json:"writes,omitzero"`
	IsServer bool `json:"server,omitzero"`
	// Before is "" if no image could be taken. After is "" until the call has been seen to end.
	Before ID `json:"before,omitempty"`
	After  ID `json:"after,omitempty"`
	// NoUndo says why there is none. Loss says what an undo would leave, and Doubt why the change may be partly someone else's.
	NoUndo string `json:"noUndo,omitempty"`
	Loss   string `json:"loss,omitempty"`
	Doubt  string `json:"doubt,omitempty"`
	// Touches are known once After is.
	Touches []string `json:"touches,omitempty"`
}

type plan struct {
	stored
	database *Database

	// The rest is known only until the call has been made.
	intent    Intent
	uncovered func(sentence string)
	// caveats say what may yet stand in the way of an undo.
	caveats []string
}

func (p *plan) Encode() string { return rawjson.Encode(p.stored) }

func (p *plan) title() string { return "the database " + p.database.Name() }

// resource returns the name that a table has in the journal.
func (p *plan) resource(table string) string {
	return p.database.Name() + "/" + strings.NewReplacer(`"`, "", "`", "").Replace(table)
}

func (p *plan) Facts() target.Facts {
	facts := target.Facts{
		Reversibility: compensate.Compensable, Verified: true, Foreseen: true, FollowsPreview: true, Serial: true,
		Writes: []string{}, IsTentative: !p.Writes, Remote: p.IsServer,
	}
	if p.After != "" {
		facts.Touches = target.Resources{Known: true, Names: p.Touches}
	}
	switch {
	case p.Before == "" && !p.Writes:
	case p.NoUndo != "":
		facts.Reversibility = compensate.Unknown
		facts.NeedsPerson = p.NoUndo
		facts.Gaps = []string{p.NoUndo}
	case p.Loss != "":
		facts.Reversibility = compensate.Partial
		facts.InPart = true
		facts.NeedsPerson = p.Loss
		facts.Gaps = []string{p.Loss}
	case p.intent.Destroys:
		facts.NeedsPerson = "it destroys data in " + p.title() + ", which others would miss until it is undone"
	}
	facts.Gaps = append(facts.Gaps, p.caveats...)
	if p.Doubt != "" {
		facts.Gaps = append(facts.Gaps, p.doubtInWords())
	}
	return facts
}

func (p *plan) doubtInWords() string {
	return "some of the change to " + p.title() + " may be someone else's, since " + p.Doubt
}

// take works out what can be promised, from the image before a call.
func (p *plan) take(before state, err error) {
	image := before.Image
	p.NoUndo, p.Loss, p.caveats = "", "", nil
	shortfall := Shortfall(image, err)
	if shortfall != "" && p.uncovered != nil {
		p.uncovered("In " + p.title() + ", " + shortfall)
	}
	switch {
	case err != nil:
		p.NoUndo = "there is no image of " + p.title() + ": " + err.Error()
	case !p.Writes:
	case shortfall != "":
		p.Loss = "it writes to " + p.title() + ", where " + shortfall
	case image.Unmakeable != nil && p.intent.MayDrop:
		p.Loss = "it may drop " + image.Unmakeable[0] + ", which this login could not make again"
	default:
		p.caveats = p.caveatsOf(before)
	}
}

func (p *plan) caveatsOf(before state) (caveats []string) {
	if before.Unmakeable != nil {
		caveats = append(caveats, "if it drops "+before.Unmakeable[0]+", this login cannot make that again")
	}
	if before.HasFilledViews {
		caveats = append(caveats, "a materialized view that is out of date cannot get its rows back")
	}
	if others := len(before.signs.Sessions); others > 1 || others == 1 && !p.IsServer {
		caveats = append(caveats, "others are connected; if they write meanwhile, an undo needs --force and takes their rows too")
	}
	return caveats
}

// withShareOfTime leaves half of a hook's time for the rest of its work, so that a slow image refuses no call.
func withShareOfTime(ctx context.Context) (context.Context, context.CancelFunc) {
	share := 2 * time.Minute
	if deadline, hasOne := ctx.Deadline(); hasOne {
		share = min(share, time.Until(deadline)/2)
	}
	return context.WithTimeout(ctx, share)
}

func (p *plan) Capture(ctx context.Context) {
	if !p.intent.WaitsForConnection {
		_ = p.capture(ctx) // the facts say what is wrong
	}
}

// CaptureLate is for [target.LateCapturer].
func (p *plan) CaptureLate(ctx context.Context) error {
	if p.Before != "" {
		return nil
	}
	return p.capture(ctx)
}

func (p *plan) capture(ctx context.Context) error {
	ctx, cancel := withShareOfTime(ctx)
	defer cancel()
	var before state
	err := p.database.with(ctx, func(content *Content) (err error) {
		began := time.Now()
		if before, err = p.database.refreshOutline(ctx, content); err != nil {
			return err
		}
		if before.wasCopied { // whose connections must not count as the call's
			later, _ := p.database.Engine.Glance(ctx, nil) // without it, they are not counted at all
			before.signs.Connections = later.Connections
		}
		v := visit{
			Session: p.Session, IsSpan: p.intent.IsSpan, Began: began, Released: time.Now(), Glanced: began,
			Instance: before.signs.Instance, Others: before.signs.Sessions, Activity: before.signs.Activity, Connections: before.signs.Connections,
		}
		return cmp.Or(p.database.Store.keep(p.Call, before.id), p.database.saveVisit(p.Call, v))
	})
	p.take(before, err)
	if err == nil {
		p.Before = before.id
	}
	return err
}

// Refresh is for [target.Refresher].
func (p *plan) Refresh(ctx context.Context) error {
	if p.Before == "" {
		return nil
	}
	return p.database.glance(ctx, p.Call)
}

func (p *plan) Check(ctx context.Context, result target.Result) (effect target.Effect) {
	if p.Before == "" {
		return target.Effect{Harmless: !p.Writes}
	}
	p.intent, p.Loss, p.caveats = Intent{}, "", nil
	ctx, cancel := withShareOfTime(ctx)
	defer cancel()
	err := p.database.with(ctx, func(content *Content) (err error) {
		effect, err = p.check(ctx, content, result)
		return err
	})
	if err != nil {
		p.Doubt = "it could not be read when the call had ended (" + err.Error() + ")"
		return target.Effect{Change: compensate.Unexplained}
	}
	return effect
}

func (p *plan) check(ctx context.Context, content *Content, result target.Result) (target.Effect, error) {
	v, overlaps, visitErr := p.database.endVisit(p.Call)
	if result.NotSent || result.Work != nil && !slices.ContainsFunc(result.Work, mayRunPrograms) {
		return p.unchanged(), nil
	}
	now, err := p.database.refreshOutline(ctx, content)
	switch {
	case err != nil:
		return target.Effect{}, err
	case result.MayStillRun:
		p.Doubt = "nothing said when the call ended"
		return target.Effect{}, nil
	case now.id == p.Before:
		return p.unchanged(), nil
	}
	if now.Image, err = content.image(now.id); err != nil {
		return target.Effect{}, err
	}
	made, err := p.close(content, now.Image)
	if err != nil {
		return target.Effect{}, err
	}
	if p.Touches == nil {
		return p.unchanged(), nil
	}
	counts, countErr := p.countsOf(content, made)
	p.Doubt = p.doubt(ctx, v, overlaps, now.signs, result)
	if p.Doubt == "" && !p.IsServer {
		p.Doubt = p.countConnections(ctx, v, now.signs, made, counts, result).doubt()
	}
	if visitErr != nil {
		p.Doubt = "the record of its start has been lost"
	}
	p.database.Store.releaseFirst(p.Call) // a change of rows does not need the whole image
	if err := p.database.Store.keep(p.Call, p.Before, p.After); err != nil {
		return target.Effect{}, err
	}
	return target.Effect{Change: compensate.Explained, Counts: counts}, countErr
}

func (p *plan) unchanged() target.Effect {
	p.After = p.Before
	p.database.Store.releaseFirst(p.Call)
	return target.Effect{Change: compensate.Unchanged, Harmless: true}
}

// close takes an image as the one that the call has left, and returns the call's change.
func (p *plan) close(content *Content, after Image) (made change, err error) {
	before, err := content.image(p.Before)
	if err != nil {
		return made, err
	}
	made = change{before, after}
	if made.keepsDefinitions() {
		if made, err = made.narrowed(content); err != nil {
			return made, err
		}
	}
	beforeID, beforeErr := content.putImage(made.from)
	afterID, afterErr := content.putImage(made.to)
	if err := cmp.Or(beforeErr, afterErr); err != nil {
		return made, err
	}
	p.Before, p.After = beforeID, afterID
	p.Touches = p.touchesOf(made)
	p.judge(change{before, after}, made)
	return made, nil
}

func (p *plan) touchesOf(c change) (names []string) {
	if !c.keepsDefinitions() {
		return []string{p.database.Name()}
	}
	for _, name := range c.changedTables() {
		names = append(names, p.resource(name))
	}
	for _, name := range c.movedCounters() { // one that has only gone forward harms nothing
		if c.from.Counters[name].IsAheadOf(c.to.Counters[name]) && !slices.Contains(names, p.resource(name)) {
			names = append(names, p.resource(name))
		}
	}
	return names
}

// judge says what stands in the way of an undo. whole has the images that the change was made from.
func (p *plan) judge(whole, made change) {
	obstacle := cmp.Or(whole.from.whyNoExactRebuild(), whole.to.Obstacle)
	needsRebuild := !made.from.IsPart
	for _, name := range made.changedTables() {
		table := made.from.Table(name)
		needsRebuild = needsRebuild || table.IsReloaded
		if table.Obstacle != "" {
			p.NoUndo = "it has changed " + name + " in " + p.title() + ", which " + table.Obstacle
		}
	}
	switch {
	case needsRebuild && obstacle != "":
		p.NoUndo = p.title() + " would have to be rebuilt, and " + obstacle
	case whole.from.Definitions == "" && !whole.from.IsMissing && whole.from.Catalog != whole.to.Catalog:
		p.Loss = "it may have changed definitions in " + p.title() + ", which stay as they are, since " + obstacle
		p.Touches = []string{p.database.Name()}
	}
}

func (p *plan) change(content *Content) (change, error) {
	before, beforeErr := content.image(p.Before)
	after, afterErr := content.image(p.After)
	return change{before, after}, cmp.Or(beforeErr, afterErr)
}

// Reverse returns the plan whose change is what an undo of this one did.
func (p *plan) Reverse(_ context.Context, progress saga.Progress, id string) (target.Plan, error) {
	from, to, isBegun := strings.Cut(progress.State, " ")
	if !isBegun || progress.Needless {
		return nil, target.ErrNoChange
	}
	reversed := &plan{database: p.database, stored: p.stored}
	reversed.Before, reversed.After = ID(from), ID(to)
	reversed.Writes, reversed.Doubt, reversed.Loss = true, "", ""
	if reversed.Touches == nil {
		reversed.Touches = []string{p.database.Name()}
	}
	if id == "" {
		return reversed, nil
	}
	reversed.Call = id
	return reversed, p.database.Store.keep(id, reversed.Before, reversed.After)
}
