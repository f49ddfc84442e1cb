package target

import (
	"cmp"
	"slices"

	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
)

// This file gives a call with plans on several targets one card and one ruling.

// worstLast orders the reversibilities. A call has the worst of its plans'.
var worstLast = []compensate.Reversibility{compensate.Compensable, compensate.Partial, compensate.Unknown, compensate.Irreversible}

// And returns the facts of a call that has two plans. It promises only what both do.
// Writes is left out, since nil says something of its own for each plan.
func (f Facts) And(other Facts) Facts {
	worse := max(slices.Index(worstLast, f.Reversibility), slices.Index(worstLast, other.Reversibility))
	return Facts{
		Reversibility: worstLast[worse],
		Verified:      f.Verified && other.Verified,
		Foreseen:      f.Foreseen && other.Foreseen,
		NeedsPerson:   cmp.Or(f.NeedsPerson, other.NeedsPerson),
		Serial:        f.Serial || other.Serial,
		Remote:        f.Remote || other.Remote,
		InBackground:  f.InBackground || other.InBackground,
		Touches:       Resources{Known: f.Touches.Known && other.Touches.Known, Names: slices.Concat(f.Touches.Names, other.Touches.Names)},
		Gaps:          slices.Concat(f.Gaps, other.Gaps),
		Warnings:      slices.Concat(f.Warnings, other.Warnings),
		Scopes:        slices.Concat(f.Scopes, other.Scopes),
	}
}

// And returns the view of two changes together. To is left out, since no single state follows.
func (v View) And(other View) View {
	return View{
		Diff:     v.Diff + other.Diff,
		Via:      slices.Concat(v.Via, other.Via),
		From:     ident.Digest(v.From, other.From),
		Amount:   v.Amount + other.Amount,
		Outgrown: cmp.Or(v.Outgrown, other.Outgrown),
	}
}
