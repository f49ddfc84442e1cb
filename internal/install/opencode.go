package install

import (
	_ "embed" // for the plugin
	"errors"
	"strings"

	"github.com/chronoguard/chronoguard/internal/clients"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// plugin is what opencode loads, since it runs no commands as hooks.
//
//go:embed opencode.js
var plugin string

const commandPrefix = "const command = "

func commandOfPlugin(text string) (argv []string) {
	_, rest, _ := strings.Cut(text, commandPrefix)
	line, _, _ := strings.Cut(rest, "\n")
	if rawjson.Decode(strings.TrimSuffix(strings.TrimSpace(line), ";"), &argv) != nil || len(argv) < 3 {
		return nil
	}
	return argv
}

// pluginFor returns the plugin's text, or "" if argv is nil.
func pluginFor(present string, argv []string) (string, error) {
	switch {
	case present != "" && commandOfPlugin(present) == nil:
		return "", errors.New("it is not chronoguard's plugin; give it another name")
	case argv == nil:
		return "", nil
	}
	shell := watchSetup{Syntax: clients.Plugin}
	return shell.with(strings.Replace(plugin, commandPrefix+"[]", commandPrefix+rawjson.Encode(argv), 1), shell.valueIn(present))
}
