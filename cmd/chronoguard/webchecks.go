package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/chronoguard/chronoguard/internal/config"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/install/doctor"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
	"github.com/chronoguard/chronoguard/internal/web"
	"github.com/spf13/pflag"
)

// commandChecks asks this program's own commands, each in a new process. So the page has
// the very answers that a person would get now in that folder, whatever has been edited since it started.
type commandChecks struct {
	// settings are the variables that give a command the page's state folder, config and store.
	settings []string
}

// checksOf returns the checks of a state folder, with the flags that this command was given.
func checksOf(h *home.Home, flags *pflag.FlagSet) commandChecks {
	checks := commandChecks{settings: []string{"CHRONOGUARD_HOME=" + h.Dir}}
	for _, name := range []string{"config", "audit", "store"} {
		variable, value := config.FromEnv(name)
		if flag := flags.Lookup(name); flag != nil && flag.Changed {
			value = flag.Value.String()
		}
		if value != "" && name != "store" {
			value, _ = filepath.Abs(files.ExpandHome(value)) // the command has found its working folder before
		}
		checks.settings = append(checks.settings, variable+"="+value)
	}
	return checks
}

// run returns the lines of JSON that a command prints. Its exit status counts only if it prints none, since doctor exits with 1 at any fault.
func (c commandChecks) run(ctx context.Context, folder, command string) (string, error) {
	program, err := os.Executable()
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, program, command, "--json")
	cmd.Dir = folder
	cmd.Env = append(cmd.Environ(), c.settings...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if len(out) == 0 {
		return "", errors.New(cmp.Or(strings.TrimSpace(stderr.String()), fmt.Sprintf("`chronoguard %s` did not run: %v", command, err)))
	}
	return string(out), nil
}

func (c commandChecks) Findings(ctx context.Context, folder string) (findings []doctor.Finding, err error) {
	out, err := c.run(ctx, folder, "doctor")
	for line := range strings.Lines(out) {
		var finding doctor.Finding
		if err := rawjson.Decode(line, &finding); err != nil {
			return nil, err
		}
		findings = append(findings, finding)
	}
	return findings, err
}

func (c commandChecks) Guarding(ctx context.Context, folder string) (guarding web.Guarding, err error) {
	out, err := c.run(ctx, folder, "status")
	if err == nil {
		err = rawjson.Decode(out, &guarding)
	}
	return guarding, err
}
