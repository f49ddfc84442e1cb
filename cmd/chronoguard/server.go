package main

import (
	"context"
	"errors"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"mvdan.cc/sh/v3/shell"

	"github.com/chronoguard/chronoguard/internal/config"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/jsonrpc"
	"github.com/chronoguard/chronoguard/internal/mcp/upstream"
	"github.com/chronoguard/chronoguard/internal/target/mcptools/profiles"
)

// serverOptions say which server a command is about.
type serverOptions struct {
	url, profile                  string
	databases, headers, headerEnv config.List
	maxLine                       int
	untrusted                     bool
}

func (o *serverOptions) flags(flags *pflag.FlagSet) {
	s := settings{flags}
	s.text("http", &o.url, "the `URL` of a remote server, in place of -- SERVER")
	s.add("header-env", &o.headerEnv, "a header whose value is in the variable of the same `NAME`")
	o.connectionFlags(flags)
}

func (o *serverOptions) connectionFlags(flags *pflag.FlagSet) {
	s := settings{flags}
	s.add("header", &o.headers, "a header for the remote server, as `\"K: V\"`; ${VAR} and ${file:PATH} are filled in")
	s.add("database", &o.databases, "undo what is done to this database, as `URL|auto`: postgres://…, mysql://…, sqlite:///path, or auto to find it")
	s.add("max-line-bytes", config.NewCount(&o.maxLine, jsonrpc.DefaultMaxLine), "the largest message, in either direction")
}

func (o *serverOptions) trustFlags(flags *pflag.FlagSet) {
	s := settings{flags}
	s.add("profile", &config.Path{Into: &o.profile, Words: append([]string{"none"}, profiles.Names...)},
		"the undo profile, as `NAME|FILE|none` (default one of yours, or a built-in one, that matches the server)")
	s.add("untrusted-server", (*config.Bool)(&o.untrusted), "let the server's claims only raise a class, so that every call is held")
}

// With these, a server that gives the agent a shell would let it approve its own calls.
var ourSecrets = []string{"CHRONOGUARD_STORE", "CHRONOGUARD_CORAL", "CHRONOGUARD_LISTEN_TOKEN", "CHRONOGUARD_HEADER", "CHRONOGUARD_DATABASE"}

func (o *serverOptions) spec(flags *pflag.FlagSet, command []string) (upstream.Spec, error) {
	switch {
	case len(command) > 0 && flags.Changed("http"):
		return upstream.Spec{}, usagef("give either --http URL or -- SERVER, not both")
	case len(command) > 0:
		dir, err := os.Getwd()
		env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
			name, _, _ := strings.Cut(entry, "=")
			return slices.Contains(ourSecrets, name)
		})
		return upstream.Spec{Command: splitCommand(command), Dir: dir, Env: env}, err
	case o.url == "":
		return upstream.Spec{}, usagef("no server was given; put its command after --, or use --http URL")
	case !isWebAddress(o.url):
		return upstream.Spec{}, usagef("--http takes a URL that starts with http:// or https://")
	}
	headers := slices.Clone(o.headers)
	for _, name := range o.headerEnv {
		headers = append(headers, name+": ${"+name+"}")
	}
	_, err := upstream.ParseHeaders(headers)
	return upstream.Spec{URL: o.url, Headers: headers}, usage(err)
}

// splitCommand takes apart a first word such as "npx -y server", which some clients allow.
func splitCommand(command []string) []string {
	if !strings.Contains(command[0], " ") {
		return command
	}
	if _, err := exec.LookPath(command[0]); err == nil {
		return command
	}
	words, err := shell.Fields(command[0], nil)
	if err != nil || len(words) == 0 {
		return command
	}
	return append(words, command[1:]...)
}

func isWebAddress(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != ""
}

func (o *serverOptions) open(h *home.Home, spec upstream.Spec) (*upstream.Server, error) {
	return upstream.Open(spec, upstream.Greeting{}, o.upstream(h))
}

func (o *serverOptions) upstream(h *home.Home) upstream.Options {
	return upstream.Options{MaxLine: o.maxLine, Stderr: os.Stderr, Logins: h.Logins()}
}

// listTools starts a server just to learn its name and tools. Having none is an error.
func (o *serverOptions) listTools(ctx context.Context, h *home.Home, flags *pflag.FlagSet, command []string) (string, *upstream.Catalog, error) {
	spec, err := o.spec(flags, command)
	if err != nil {
		return "", nil, err
	}
	server, err := o.open(h, spec)
	if err != nil {
		return "", nil, err
	}
	defer server.Close(0)
	catalog, err := server.Tools(ctx)
	if err == nil && len(catalog.Tools) == 0 {
		err = errors.New("the server lists NO TOOLS, so nothing was checked; see that it has the arguments and credentials it needs")
	}
	return server.Name(), catalog, err
}
