package folder

import (
	"strings"

	"github.com/chronoguard/chronoguard/internal/rawjson"
	"github.com/chronoguard/chronoguard/internal/snapshot"
	"github.com/chronoguard/chronoguard/internal/target"
)

// assumedValue starts what a forecast leaves for the next of the same preview.
const assumedValue = "folder "

func decodeAssumed(assumption target.Assumption) (e snapshot.Entry, isKnown bool) {
	text, isKnown := strings.CutPrefix(assumption.Exact, assumedValue)
	return e, isKnown && rawjson.Decode(text, &e) == nil
}

// leaves returns the states that the decision's actions leave.
func (d *decision) leaves() target.Assumed {
	leaves := target.Assumed{}
	for _, action := range d.actions {
		leaves[d.resource(action.Path)] = target.Assumption{Exact: assumedValue + rawjson.Encode(snapshot.Entry{
			Kind: action.After.Kind, Mode: action.After.Mode, Size: action.After.Size, Digest: action.After.Digest,
		})}
	}
	for _, c := range d.git {
		leaves[d.gitName(c)] = target.Assumption{Exact: assumedValue + c.After}
	}
	return leaves
}
