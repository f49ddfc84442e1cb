package expr

import (
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
)

// textCosts prices two operations that recipes apply to whole files. CEL's own prices are about the same,
// but it counts a text's characters to find them, which takes far longer than the operations do.
type textCosts struct{}

// bytesPerUnit is how much text CEL lets one unit of cost pass over.
const bytesPerUnit = 10

// CallCost returns nil to leave the price to CEL.
func (textCosts) CallCost(_, overload string, args []Value, _ Value) *uint64 {
	switch overload {
	case overloads.Equals, overloads.NotEquals:
		if args[0].Type() == types.NullType || args[1].Type() == types.NullType {
			return new(uint64(1))
		}
	case overloads.ContainsString:
		text, isText := args[0].(types.String)
		part, isPart := args[1].(types.String)
		if isText && isPart {
			return new(uint64(len(text)/bytesPerUnit+1) * uint64(len(part)/bytesPerUnit+1))
		}
	}
	return nil
}
