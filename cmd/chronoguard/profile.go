package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/approval/terminal"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/mcp/upstream"
	"github.com/chronoguard/chronoguard/internal/target/mcptools"
	"github.com/chronoguard/chronoguard/internal/target/mcptools/profiles"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/text/redact"
)

func (a *app) profileCommand() *cobra.Command {
	var o serverOptions
	cmd := &cobra.Command{
		Use:   "test FILE [flags] -- SERVER…",
		Short: "Run a profile's examples against a scratch server",
		Long: `Run a profile's examples: read the state, make the call, undo it, compare, and redo it.

The calls are really made, so give it a server with data that you can lose.
FILE may also be the name of a built-in profile.`,
		Example: "  chronoguard inspect --draft -- SERVER > notes.yaml\n  chronoguard profile test notes.yaml -- SERVER",
		Args:    cobra.MinimumNArgs(1),
		PreRun:  interruptible,
	}
	o.flags(cmd.Flags())
	isVerbose := cmd.Flags().BoolP("verbose", "v", false, "show the calls and values of the examples that pass, too")
	cmd.RunE = a.withHome(func(cmd *cobra.Command, h *home.Home, args []string) error {
		profile, err := profiles.Read(args[0])
		if err != nil {
			return usage(err)
		}
		if len(profile.Examples()) == 0 {
			return usagef("%s has no examples; list some under the key examples, each with a call and its args", args[0])
		}
		spec, err := o.spec(cmd.Flags(), args[1:])
		if err != nil {
			return err
		}
		server, err := o.open(h, spec)
		if err != nil {
			return err
		}
		defer server.Close(time.Second)
		return tryExamples(cmd.Context(), server, profile, *isVerbose)
	})
	return parent("profile", "Work on an undo profile", cmd)
}

func tryExamples(ctx context.Context, server *upstream.Server, profile *compensate.Profile, isVerbose bool) error {
	examples, passed := profile.Examples(), 0
	for _, example := range examples {
		trial := mcptools.NewTrial(server)
		err := trial.Run(ctx, profile, example)
		title := plain.Line(strings.TrimSuffix(example.Call.Tool+", "+example.Name, ", "))
		if err == nil {
			passed++
			fmt.Println(terminal.Paint(approval.Good, "✓"), title)
		} else {
			fmt.Println(terminal.Paint(approval.Danger, "✗"), title+":", plain.Line(redact.Text(err.Error())))
		}
		if err != nil || isVerbose {
			for _, line := range trial.Trace {
				fmt.Println("   ", line)
			}
		}
	}
	fmt.Printf("%d of %s came back as before.\n", passed, plain.Count(len(examples), "example"))
	if remark := whyNotChosen(server, profile); remark != "" {
		fmt.Println(plain.Line(remark))
	}
	if passed < len(examples) {
		return exitStatus(1)
	}
	return nil
}

// whyNotChosen says what would keep a guard of this server from finding the profile in the state folder, or returns "".
func whyNotChosen(server *upstream.Server, profile *compensate.Profile) string {
	name, hasTool := server.Name(), server.LastTools().Has
	switch {
	case profile.Matches(name, hasTool):
		return ""
	case profile.Matches("", hasTool):
		return fmt.Sprintf("The profile has no key server, so in the state folder its file has to be named %q.", name+".yaml")
	}
	return fmt.Sprintf("A guard would NOT pick this profile from the state folder. Its key server has to be %q, and the server has to have each tool under requires.", name)
}

// chooseProfile reads --profile.
func (o *serverOptions) chooseProfile() (profiles.Chooser, error) {
	dir, err := home.Dir()
	if err != nil {
		return nil, err
	}
	return profiles.Choose(o.profile, profiles.FolderIn(dir))
}
