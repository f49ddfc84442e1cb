package mcptools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/mcp/pin"
	"github.com/chronoguard/chronoguard/internal/mcp/upstream"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
	"github.com/chronoguard/chronoguard/saga"
)

const readTimeout = 15 * time.Second

var errUnlisted = errors.New("the server does not list it")

// A caller makes the calls of plans and undos. It is a [saga.Caller].
type caller struct {
	server *upstream.Server
	// pins can refuse a tool, for reading state or as an inverse. It may be nil.
	pins *pin.File
	// beforeInverse gets the outline of each inverse ahead of it. If it fails, that is not sent.
	beforeInverse func(compensate.Call) error
}

// Read makes a call only if it is a read.
func (c caller) Read(ctx context.Context, call compensate.Call) (compensate.Result, error) {
	tool := c.server.Tool(ctx, call.Tool)
	if tool == nil {
		return compensate.Result{}, errUnlisted
	}
	if tool.Classify(call.Arguments).Class != classify.Read {
		return compensate.Result{}, errors.New("it is not a read, so it cannot be used to look at the state")
	}
	if err := c.pins.Check(tool); err != nil {
		return compensate.Result{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return c.send(ctx, call)
}

// Call sends an inverse.
func (c caller) Call(ctx context.Context, call compensate.Call) (compensate.Result, error) {
	err := c.checkPin(ctx, call.Tool)
	if err == nil {
		err = c.beforeInverse(compensate.Call{Tool: call.Tool, Arguments: outline(call.Arguments)})
	}
	if err != nil {
		return compensate.Result{}, fmt.Errorf("%w: %w", saga.ErrNotSent, err)
	}
	defer c.server.Wrote()
	result, err := c.send(ctx, call)
	if result.Failed {
		result.Text = withoutValues(result.Text, call.Arguments)
	}
	return result, err
}

// checkPin lists the tools anew, since a server need not announce a change.
func (c caller) checkPin(ctx context.Context, name string) error {
	if c.pins == nil {
		return nil
	}
	c.server.ToolsChanged()
	catalog, err := c.server.Tools(ctx)
	if err != nil {
		return err
	}
	if !catalog.Has(name) {
		return errUnlisted
	}
	return c.pins.Check(catalog.Tool(name))
}

// Idempotent goes by the tool's annotation.
func (c caller) Idempotent(name string) bool {
	tool := c.server.Tool(context.Background(), name)
	return tool != nil && tool.Field("annotations.idempotentHint").Bool()
}

func (c caller) send(ctx context.Context, call compensate.Call) (compensate.Result, error) {
	params := `{"name":` + rawjson.Quote(call.Tool) + `,"arguments":` + cmp.Or(string(call.Arguments), "{}") + `}`
	m, err := c.server.Call(ctx, "tools/call", params)
	if result, isPlain := plainResult(m.Result); isPlain && m.Error == "" {
		return result, err
	}
	if kind := m.Field("resultType").Str; kind != "" && kind != "complete" {
		return compensate.Result{}, errors.New("the server did not finish it, but answered " + kind)
	}
	return resultOf(m.Failed(), m.Text(), m.Result), err
}

// plainResult reads the usual answer, which is one finished block of text. That may be
// a whole file, so it takes one pass where resultOf and its arguments take six.
func plainResult(raw string) (result compensate.Result, isPlain bool) {
	var answer struct {
		Content []struct {
			Text string `json:"text"`
		} `json:"content"`
		IsError    bool   `json:"isError"`
		ResultType string `json:"resultType"`
	}
	result.Raw = []byte(raw)
	if json.Unmarshal(result.Raw, &answer) != nil || len(answer.Content) != 1 {
		return compensate.Result{}, false
	}
	result.Failed, result.Text = answer.IsError, answer.Content[0].Text
	return result, answer.ResultType == "" || answer.ResultType == "complete"
}

// resultOf returns the answer to a tool call as plans take it.
func resultOf(failed bool, text, raw string) compensate.Result {
	result := compensate.Result{Failed: failed, Text: text}
	if rawjson.Valid(raw) { // a long line has not been checked yet
		result.Raw = []byte(raw)
	}
	return result
}
