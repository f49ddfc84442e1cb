package compensate

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/lang/expr"
	"github.com/chronoguard/chronoguard/internal/text/redact"
)

// maxCalls bounds the reads of one look at the state, and the inverses of one step.
const maxCalls = 2000

var serverType = cel.OpaqueType("Server")

// server is the value of the variable "server". It lasts for one look at the
// state, within which it makes each read once.
type server struct {
	ctx    context.Context
	reader Reader
	seen   map[string]answer
}

// An answer is the result of a read. It is turned into a value once, however often a recipe asks.
type answer struct {
	Result
	value func() ref.Val
}

func newServer(ctx context.Context, reader Reader) *server {
	return &server{ctx, reader, map[string]answer{}}
}

func (s *server) Type() ref.Type                 { return serverType }
func (s *server) Value() any                     { return s }
func (s *server) Equal(ref.Val) ref.Val          { return types.False }
func (s *server) ConvertToType(ref.Type) ref.Val { return types.NewErr("the server has no value") }
func (s *server) ConvertToNative(reflect.Type) (any, error) {
	return nil, fmt.Errorf("the server has no value")
}

// ask makes a read, unless this look at the state has made it already.
func (s *server) ask(tool string, arguments ref.Val) (answer, error) {
	text, err := expr.ToJSON(arguments)
	if err != nil {
		return answer{}, err
	}
	if result, known := s.seen[tool+text]; known {
		return result, nil
	}
	if s.reader == nil {
		return answer{}, errors.New("server.read belongs in let, state and blocks only")
	}
	if len(s.seen) >= maxCalls {
		return answer{}, fmt.Errorf("the state takes more than %d reads", maxCalls)
	}
	result, err := s.reader.Read(s.ctx, Call{tool, []byte(text)})
	if err != nil {
		return answer{}, fmt.Errorf("%s: %w", tool, err)
	}
	s.seen[tool+text] = answer{Result: result, value: sync.OnceValue(result.value)}
	return s.seen[tool+text], nil
}

// attempt is read for a recipe that learns something from a failure.
func (s *server) attempt(tool, arguments ref.Val) ref.Val {
	result, err := s.ask(stringOf(tool), arguments)
	if err != nil {
		return types.WrapErr(err)
	}
	return result.value()
}

// read takes a tool, its arguments and perhaps a pattern. Only a failure whose
// text matches the pattern means "absent"; any other fails the expression.
func (s *server) read(args []ref.Val) ref.Val {
	tool := stringOf(args[0])
	result, err := s.ask(tool, args[1])
	if err != nil {
		return types.WrapErr(err)
	}
	if !result.Failed {
		return result.value()
	}
	if len(args) > 2 {
		if absent, err := regexp.MatchString(stringOf(args[2]), result.Text); err != nil {
			return types.WrapErr(err)
		} else if absent {
			return expr.Null
		}
	}
	return types.NewErr("%s: %s", tool, redact.Excerpt(result.Text, 200))
}

func (r *Result) value() ref.Val {
	if r == nil {
		return expr.Null
	}
	field := func(name string) expr.Value {
		return expr.Lazy(func() expr.Value { return expr.FromJSON(gjson.GetBytes(r.Raw, name).Raw) })
	}
	return expr.Record(expr.Vars{
		"text":   types.String(r.Text),
		"failed": types.Bool(r.Failed),
		"data":   field("structuredContent"),
		"blocks": field("content"),
	})
}
