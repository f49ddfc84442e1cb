package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/approval/terminal"
	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/policy"
	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// teamFile returns that of the project which the person stands in, or nil.
func (a *app) teamFile() *policy.TeamFile {
	return policy.TeamFileOf(project.Here(), a.dir, store.ChannelNames)
}

func (a *app) trustCommand() *cobra.Command {
	var yes, revoke bool
	cmd := &cobra.Command{
		Use:   "trust",
		Short: "Let the rules in this project's " + policy.TeamFileName + " allow calls",
		Long: `Let the rules in this project's ` + policy.TeamFileName + ` allow calls.

Its rules that ask or deny hold without this. Those that allow hold only while
the file is as you have trusted it, and never against a rule of your own.`,
		Args:   cobra.NoArgs,
		PreRun: interruptible,
		RunE: a.withHome(func(cmd *cobra.Command, h *home.Home, _ []string) error {
			file := a.teamFile()
			switch {
			case file == nil:
				return errors.New("this folder is in no project; run it in the project whose rules you mean")
			case revoke:
				return distrust(h, file)
			}
			return trust(cmd.Context(), h, file, yes)
		}),
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&revoke, "revoke", false, "take your trust back")
	return cmd
}

func trust(ctx context.Context, h *home.Home, file *policy.TeamFile, yes bool) error {
	rules := file.Read()
	switch {
	case !rules.IsThere:
		return fmt.Errorf("there is no %s; a team writes its rules there, under the key rules", file.Path)
	case rules.Fault != nil:
		return usage(rules.Fault)
	case rules.IsTrusted:
		fmt.Println("You have trusted this file as it is.")
		return nil
	}
	fmt.Println(terminal.Paint(approval.Heading, plain.Line(file.Path)))
	for line := range strings.Lines(rules.Text) {
		fmt.Println("   ", plain.Line(strings.TrimSuffix(line, "\n")))
	}
	allowing := plain.Count(len(rules.Allowing()), "rule")
	review := reviewOptions{yes: yes}
	if err := review.confirm(ctx, "Trust it, so that "+allowing+" of it can let calls run unasked?", "trusted"); err != nil {
		return err
	}
	entry := auditlog.Entry{Status: "trusted", By: approval.LocalPerson(), Reason: file.Path, Text: "its digest is " + ident.Digest(rules.Text)}
	if err := h.Audit.Sync(auditlog.Rules, entry); err != nil {
		return err
	}
	if err := file.Trust(rules); err != nil {
		return err
	}
	fmt.Printf("Trusted: %s can allow calls now, until the file changes.\n", allowing)
	return nil
}

func distrust(h *home.Home, file *policy.TeamFile) error {
	if err := file.Distrust(); err != nil {
		return err
	}
	h.Audit.Record(auditlog.Rules, auditlog.Entry{Status: "distrusted", By: approval.LocalPerson(), Reason: file.Path})
	fmt.Println("The file's rules allow nothing now. Those that ask or deny still hold.")
	return nil
}
