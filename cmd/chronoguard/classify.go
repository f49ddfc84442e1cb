package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/jsonrpc"
	"github.com/chronoguard/chronoguard/internal/mcp/upstream"
	"github.com/chronoguard/chronoguard/internal/policy"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/target/mcptools"
	"github.com/chronoguard/chronoguard/internal/target/mcptools/profiles"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

type classRow struct {
	classify.Verdict `json:",inline"`
	// Action is what the mode and the rules would do. It is left out if the config cannot be read.
	Action        policy.Action `json:"action,omitempty"`
	Rule          *string       `json:"rule,omitzero"`
	Would         policy.Action `json:"would,omitempty"`
	Reversibility string        `json:"reversibility,omitempty"`
	Note          string        `json:"note,omitempty"`
	Error         bool          `json:"error,omitzero"`
}

// A classifier answers the lines of chronoguard classify.
type classifier struct {
	guardOptions
	policy *policy.Policy // nil if the config cannot be read
	choose profiles.Chooser
}

func (a *app) classifyCommand() *cobra.Command {
	var c classifier
	cmd := &cobra.Command{
		Use:   "classify",
		Short: "Say how calls would be classed, and what the mode and rules would do",
		Long: `Say how calls would be classed, and what the mode and rules would do.

It reads one JSON object a line, with "tool" and "arguments", and for rules
"server", "env" and "agent". If cards call the server otherwise than it calls
itself, give that as "name". No server is asked, so it takes for granted that
a before-image could be read.`,
		Example:     `  echo '{"tool":{"name":"execute_sql"},"arguments":{"sql":"DELETE FROM users"},"env":"prod"}' | chronoguard classify`,
		Args:        cobra.NoArgs,
		Annotations: alone, // so that a broken config only costs the action
	}
	c.policyFlags(cmd.Flags())
	c.server.trustFlags(cmd.Flags())
	jsonFlag(cmd) // it prints nothing else
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := c.configure(a, cmd.Flags()); err != nil {
			slog.Warn(fmt.Sprintf("%v; so the answers have no action", err))
		}
		return c.answerAll(cmd.Context())
	}
	return cmd
}

func (c *classifier) configure(a *app, flags *pflag.FlagSet) error {
	if err := a.configure(flags); err != nil {
		return err
	}
	rules, err := readRules(a.config)
	if err != nil {
		return err
	}
	if c.choose, err = c.server.chooseProfile(); err != nil {
		return err
	}
	c.policy = &policy.Policy{Mode: c.mode, Rules: func() []policy.Rule { return rules }, Team: a.teamFile()}
	return nil
}

func (c *classifier) answerAll(ctx context.Context) (status error) {
	lines := jsonrpc.NewReader(files.DecodeText(os.Stdin), jsonrpc.DefaultMaxLine)
	for number := 1; ; number++ {
		line, err := lines.Next()
		if errors.Is(err, io.EOF) {
			return status
		}
		if err != nil && !errors.As(err, new(*jsonrpc.TooLong)) {
			return err
		}
		row, isCall := c.answer(ctx, line)
		if !isCall { // each line gets its answer, so that the two streams stay in step
			row = classRow{Error: true}
			row.Class = classify.Mutating
			row.Reason = fmt.Sprintf(`line %d is not JSON of the form {"tool": {"name": …}, "arguments": {…}}`, number)
			slog.Warn(row.Reason)
			status = exitStatus(1)
		}
		printJSON(row)
	}
}

func (c *classifier) answer(ctx context.Context, line string) (row classRow, isCall bool) {
	given := gjson.Parse(line)
	tool, err := upstream.NewTool(given.Get("tool").Raw)
	arguments := given.Get("arguments")
	if err != nil || !rawjson.Valid(line) || !arguments.IsObject() && arguments.Type != gjson.Null {
		return row, false
	}
	row.Verdict = tool.Classify([]byte(arguments.Raw))
	if c.server.untrusted {
		row.Verdict = tool.ClassifyUntrusted([]byte(arguments.Raw))
	}
	if c.policy == nil {
		return row, true
	}

	call := policy.Call{
		Server: cmp.Or(given.Get("name").Str, given.Get("server").Str), OwnName: given.Get("server").Str,
		Tool: tool.Name, Class: row.Class, Arguments: "{}",
		Env: cmp.Or(given.Get("env").Str, c.env), Agent: strings.ToLower(given.Get("agent").Str), Scopes: tool.Scopes(), Reversibility: "readonly",
	}
	if arguments.IsObject() {
		call.Arguments = arguments.Raw
	}
	if tool.RunsText([]byte(call.Arguments)) {
		call.Command = policy.CommandOf(call.Arguments)
	}
	if row.Class != classify.Read {
		c.addUndo(&call, tool)
	}
	ruling := c.policy.Decide(ctx, call)
	row.Action, row.Rule, row.Would, row.Reversibility = ruling.Action, &ruling.Name, ruling.Would, call.Reversibility
	switch {
	case ruling.Fault != nil:
		row.Note = "the rule could not be evaluated: " + ruling.Fault.Error()
	case ruling.Misnamed != nil:
		row.Note = strings.Join(ruling.Misnamed, "; ")
	case c.mode == policy.Auto && ruling.Name == "":
		row.Note = call.Risk
	}
	return row, true
}

// addUndo fills in what the tool's recipes say of a write.
func (c *classifier) addUndo(call *policy.Call, tool *upstream.Tool) {
	write := policy.Write{Class: call.Class, Reversibility: compensate.Unknown, Untrusted: c.server.untrusted}
	write.Production = approval.Production(call.Env, call.Server, call.Arguments) != ""
	hasEveryTool := func(string) bool { return true }
	recipes, _ := mcptools.Recipes(c.choose(call.OwnName, hasEveryTool), tool) // a malformed declaration counts as none
	for _, recipe := range slices.Backward(recipes) {
		call.Scopes = append(call.Scopes, recipe.Scopes()...)
		write.Reversibility, write.Verified = compensate.Irreversible, recipe.ReadsState()
		if recipe.Inverses() != nil {
			write.Reversibility = compensate.Compensable
		}
	}
	call.Reversibility, call.Risk = string(write.Reversibility), write.Risk()
}
