package remote

import (
	"context"
	"fmt"
	"log/slog"
	"strings"

	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// stored is what the journal keeps of a plan.
type stored struct {
	Version  int    `json:"version"`
	Call     string `json:"call"`
	WorkTree string `json:"workTree"`
	// Remote is a name in that repository, and URLDigest tells whether it still leads to the same place.
	Remote    string `json:"remote"`
	URLDigest string `json:"url,omitempty"`
	// Moves has each ref that the push may move, and once IsChecked is set only those that it has moved.
	Moves     []move `json:"moves"`
	IsChecked bool   `json:"checked,omitzero"`
	MayDelete bool   `json:"mayDelete,omitzero"`
	// Kept names the record that has the dropped commits.
	Kept string `json:"kept,omitempty"`
	// NoUndo says why there is none, or is "".
	NoUndo string `json:"noUndo,omitempty"`
}

// A move is of one ref. A commit is "" where the remote lacks the ref.
type move struct {
	Ref    string `json:"ref"`
	Before string `json:"before"`
	After  string `json:"after"`
}

// someoneElses is the After of a ref that was not seen to stand where the push has put it.
const someoneElses = "unknown"

type plan struct {
	stored
	store *snapshot.Store
}

func (p *plan) Encode() string { return rawjson.Encode(p.stored) }

func (p *plan) setFault(err error) {
	if err != nil {
		p.NoUndo = "no copy of the remote's commits can be kept: " + err.Error()
	}
}

func shortName(ref string) string {
	return strings.TrimPrefix(strings.TrimPrefix(ref, "refs/heads/"), "refs/")
}

func (p *plan) title(ref string) string { return p.Remote + "/" + shortName(ref) }

// resource is equal for all work trees of one repository.
func (p *plan) resource(ref string) string {
	return "remote:" + project.RepositoryOf(p.WorkTree) + ":" + p.Remote + "/" + ref
}

const stays = "whoever has fetched meanwhile keeps what they got, and a build or a deployment that the push sets off is not taken back"

func (p *plan) Facts() target.Facts {
	facts := target.Facts{
		Reversibility: compensate.Compensable, Verified: true, Foreseen: true, FollowsPreview: true, Serial: true, Writes: []string{},
		NeedsPerson: "it may drop commits from a remote, where others may have built on them", Gaps: []string{stays}, Touches: target.Resources{Known: true},
	}
	for _, m := range p.Moves {
		if p.IsChecked || m.Before != "" || strings.HasPrefix(m.Ref, "refs/heads/") {
			facts.Touches.Names = append(facts.Touches.Names, p.resource(m.Ref))
		}
	}
	if p.NoUndo != "" {
		facts.Reversibility = compensate.Unknown
		facts.Gaps = []string{p.NoUndo}
	}
	return facts
}

func (p *plan) Show(_ context.Context, side target.Side) target.View {
	view := target.View{Via: []string{"a push of the remote's old commits"}}
	switch {
	case side == target.Foreseen:
		view.From = ident.Digest(fmt.Sprint(p.Moves))
	case !p.IsChecked:
	case side == target.Made:
		view.Diff = p.describe(p.Moves)
	default:
		view.Diff = p.describe(reversed(p.Moves))
	}
	return view
}

func reversed(moves []move) (back []move) {
	for _, m := range moves {
		back = append(back, move{m.Ref, m.After, m.Before})
	}
	return back
}

func (p *plan) describe(moves []move) (text string) {
	const shortCommit = 10
	for _, m := range moves {
		before, after := m.Before[:min(len(m.Before), shortCommit)], m.After[:min(len(m.After), shortCommit)]
		sentence := fmt.Sprintf("move %s from %s to %s", p.title(m.Ref), before, after)
		if before == "" {
			sentence = fmt.Sprintf("make %s at %s", p.title(m.Ref), after)
		} else if after == "" {
			sentence = fmt.Sprintf("delete %s, which is at %s", p.title(m.Ref), before)
		}
		text += plain.Line(sentence) + "\n"
	}
	return text
}

func (p *plan) lookBefore(ctx context.Context) error {
	now, err := p.look(ctx)
	for i, m := range p.Moves {
		p.Moves[i].Before = now[m.Ref]
	}
	return err
}

func (p *plan) Capture(ctx context.Context) {
	if p.NoUndo != "" {
		return
	}
	err := p.lookBefore(ctx)
	for _, m := range p.Moves {
		if err == nil {
			err = p.fetch(ctx, m.Ref, m.Before)
		}
	}
	p.setFault(err)
}

func (p *plan) Check(ctx context.Context, result target.Result) target.Effect {
	if p.NoUndo != "" || result.NotSent || result.MayStillRun {
		return target.Effect{}
	}
	now, err := p.look(ctx)
	if err != nil { // an undo then needs --force
		slog.Warn("what a push has changed could not be read", "error", err)
		return target.Effect{Change: compensate.Unexplained}
	}
	var moved []move
	for _, m := range p.Moves {
		if m.After = now[m.Ref]; m.After == m.Before {
			continue
		}
		isOurs := m.After == "" && p.MayDelete || m.After != "" && p.has(ctx, m.After)
		if !isOurs || result.IsLate {
			m.After = someoneElses
		}
		moved = append(moved, m)
	}
	p.Moves, p.IsChecked = moved, true
	if moved == nil {
		return target.Effect{Change: compensate.Unchanged}
	}
	p.Kept = p.Call
	if err := p.keep(ctx, p.Kept, moved); err != nil {
		slog.Warn("the undo of a push works only until git collects the commits that it dropped", "error", err)
	}
	return target.Effect{Change: compensate.Unexplained}
}
