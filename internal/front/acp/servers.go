package acp

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/jsonrpc"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// A Guard says how to put a guard in front of a server.
type Guard struct {
	// Program is the path of this binary.
	Program string
	// Env gives the guard our settings and state folder, even if the agent passes on no environment.
	Env []Variable
}

// A Variable is one of an environment, or a header.
type Variable struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// A server is an entry of a session's mcpServers.
type server struct {
	Name    string     `json:"name"`
	Command string     `json:"command"`
	Args    []string   `json:"args"`
	Env     []Variable `json:"env"`
}

// wrapServers returns a request that opens a session, with a guard in front of each server that can have one.
func (g Guard) wrapServers(m jsonrpc.Message) jsonrpc.Message {
	for i, entry := range m.Param("mcpServers").Array() {
		guarded, obstacle := g.wrap(entry)
		if obstacle != "" {
			slog.Warn(fmt.Sprintf("the server %s is NOT guarded: %s", entry.Get("name").Str, obstacle))
			continue
		}
		m = m.With(fmt.Sprint("params.mcpServers.", i), guarded)
	}
	return m
}

func (g Guard) wrap(entry gjson.Result) (guarded, obstacle string) {
	wrapped := server{Name: entry.Get("name").Str, Command: g.Program, Env: slices.Clone(g.Env)}
	wrapped.Args = []string{"guard", "--name=" + wrapped.Name}
	command, headers := entry.Get("command").Str, variablesIn(entry.Get("headers"))
	switch kind := entry.Get("type").Str; {
	case strings.TrimSuffix(filepath.Base(command), ".exe") == "chronoguard":
		return entry.Raw, ""
	case command != "":
		wrapped.Args = append(wrapped.Args, "--", command)
		for _, argument := range entry.Get("args").Array() {
			wrapped.Args = append(wrapped.Args, argument.Str)
		}
		wrapped.Env = append(wrapped.Env, variablesIn(entry.Get("env"))...)
	case kind != "http":
		return "", fmt.Sprintf("a guard does not speak the transport %q", kind)
	default:
		// The address and the headers go in the environment, so that no secret enters a command line.
		wrapped.Env = append(wrapped.Env, Variable{"CHRONOGUARD_HTTP", entry.Get("url").Str})
		wrapped.Env = append(wrapped.Env, headers...)
		for _, header := range headers {
			wrapped.Args = append(wrapped.Args, "--header-env="+header.Name)
		}
	}
	return rawjson.Encode(wrapped), ""
}

func variablesIn(list gjson.Result) (variables []Variable) {
	for _, item := range list.Array() {
		variables = append(variables, Variable{item.Get("name").Str, item.Get("value").Str})
	}
	return variables
}
