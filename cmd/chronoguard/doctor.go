package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/approval/slack"
	"github.com/chronoguard/chronoguard/internal/approval/terminal"
	"github.com/chronoguard/chronoguard/internal/install/doctor"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

func (a *app) doctorCommand() *cobra.Command {
	// It stands alone so that a broken config is a finding, not a reason to stop.
	cmd := &cobra.Command{Use: "doctor", Short: "Check the set-up, and name the fix for each fault", Args: cobra.NoArgs, Annotations: alone}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return a.runDoctor(cmd, *asJSON) }
	return cmd
}

func (a *app) runDoctor(cmd *cobra.Command, asJSON bool) (status error) {
	report := func(f doctor.Finding) {
		if !f.OK {
			status = exitStatus(1)
		}
		if asJSON {
			printJSON(f)
		} else {
			fmt.Printf("%s %-14s %s\n", markOf(f), f.Check, plain.Line(f.Detail))
		}
	}
	finding, chat := a.checkConfig(cmd.Flags())
	report(finding)
	h, err := a.home()
	if err != nil || a.dir == "" {
		return err
	}
	for f := range (doctor.Doctor{Home: h, StoreURL: a.storeURL, Slack: chat}).Findings(cmd.Context()) {
		report(f)
	}
	return status
}

func markOf(f doctor.Finding) string {
	switch {
	case !f.OK:
		return terminal.Paint(approval.Danger, "✗")
	case f.Warning:
		return terminal.Paint(approval.Danger, "!")
	}
	return terminal.Paint(approval.Good, "✓")
}

// checkConfig goes through what a guard would at its start. It also returns the Slack settings, if there are any.
func (a *app) checkConfig(own *pflag.FlagSet) (doctor.Finding, *slack.Config) {
	const check = "config"
	var o guardOptions
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	o.flags(flags)
	flags.AddFlagSet(own)
	if err := a.configure(flags); err != nil {
		return doctor.Of(check, "", err), nil
	}
	o.agent = cmp.Or(o.agent, "any") // each guard has its own
	g, chat, err := o.build(a.config)
	rules := g.Policy.Current()
	for _, rule := range rules {
		if err == nil && chat == nil && slices.Equal(rule.Via, []string{string(store.Slack)}) {
			err = fmt.Errorf("the rule %q takes decisions only through Slack, which is not in use; add a slack section, or change its via", rule.Name)
		}
	}
	if _, statErr := os.Stat(a.config.Path); statErr != nil {
		return doctor.Of(check, "there is no "+a.config.Path+", so the defaults hold", err), chat
	}
	return doctor.Of(check, fmt.Sprintf("%s: mode %s, %s", a.config.Path, g.Policy.Mode, plain.Count(len(rules), "rule")), err), chat
}
