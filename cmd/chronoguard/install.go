package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/approval/terminal"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/install"
	"github.com/chronoguard/chronoguard/internal/mcp/oauth"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// An installer is one run of install or uninstall.
type installer struct {
	*app
	file                                  string
	dryRun, yes, hooks, watch, statusLine bool
	// wrapping is nil for uninstall.
	wrapping *install.Wrapping
}

func (in *installer) command(use, short, example string) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Example: example, Annotations: alone, ValidArgs: install.Names(),
		Long: short + ".\n\nCLIENT is one of " + strings.Join(install.Names(), ", ") + "."}
	cmd.Flags().StringVar(&in.file, "file", "", "the config `FILE` (default the client's usual ones, for you and for this folder)")
	cmd.Flags().BoolVarP(&in.yes, "yes", "y", false, "without CLIENT, take what is recommended and do not ask")
	cmd.Flags().BoolVar(&in.dryRun, "dry-run", false, "only show the diff")
	return cmd
}

func (a *app) installCommand() *cobra.Command {
	in := installer{app: a}
	cmd := in.command("install [CLIENT] [-- GUARD_FLAGS]", "Put a guard in front of the servers of each client found, or of one",
		`  chronoguard install                     find the clients, and set them up
  chronoguard install claude-code --hooks --dry-run
  chronoguard install claude-code --hooks --watch -- --mode auto --database auto
  chronoguard install codex -- --mode gate --saga`)
	cmd.Flags().BoolVar(&in.hooks, "hooks", false, "also guard the client's own shell and editor")
	cmd.Flags().BoolVar(&in.watch, "watch", false, "with --hooks, also see what its shell's commands really write (Linux)")
	cmd.Flags().BoolVar(&in.statusLine, "status-line", false, "with --hooks, give Claude Code a status line if you have none")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		names, guardFlags := args, []string(nil)
		if at := cmd.ArgsLenAtDash(); at >= 0 {
			names, guardFlags = args[:at], args[at:]
		}
		if len(names) > 1 || len(names) == 0 && in.file != "" {
			return usagef("name one client (%s), with any flags for the guard after --", strings.Join(install.Names(), ", "))
		}
		if err := a.tryGuardFlags(guardFlags); err != nil {
			return usagef("the guard would not start: %w", err)
		}
		self, err := in.lastingPath()
		if err != nil {
			return err
		}
		in.wrapping = &install.Wrapping{Binary: self, Flags: guardFlags, ForHook: flagsForHook, StatusLine: in.statusLine}
		if in.watch {
			if err := in.checkWatch(cmd.Context()); err != nil {
				return err
			}
		}
		if len(names) == 0 {
			return in.guide(cmd)
		}
		return in.installClient(names[0])
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return fmt.Errorf("%w; flags for the guard go after --", err) })
	return cmd
}

// lastingPath returns the path of chronoguard that goes into the clients' configs.
func (in *installer) lastingPath() (string, error) {
	program, err := thisProgram()
	if err != nil {
		return "", err
	}
	path, isCopy := program.LastingPath()
	if !isCopy || in.dryRun {
		return path, nil
	}
	terminal.Say(fmt.Sprintf("%s may not last, so clients get a copy of it: %s. Running a newer chronoguard once upgrades that.", program.Path, path))
	return path, program.Keep()
}

func thisProgram() (install.Program, error) {
	path, pathErr := os.Executable()
	stateFolder, err := home.Dir()
	return install.Program{Path: path, Version: version(), StateFolder: stateFolder}, errors.Join(pathErr, err)
}

// tryGuardFlags goes through what a guard would at its start, since a slip here
// would stop every server of the client.
func (a *app) tryGuardFlags(args []string) error {
	var o guardOptions
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	a.stateFlags(flags)
	o.flags(flags)
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 || flags.ArgsLenAtDash() >= 0 || flags.Changed("http") || flags.Changed("listen") {
		return errors.New("only flags for a guard on stdio go after --; the servers come from the client's config")
	}
	if err := a.configure(flags); err != nil {
		return err
	}
	_, _, err := o.build(a.config)
	return err
}

func (a *app) uninstallCommand() *cobra.Command {
	in := installer{app: a}
	cmd := in.command("uninstall CLIENT", "Take the guards out of a client's config", "  chronoguard uninstall claude-code")
	cmd.Args = oneArg
	cmd.RunE = func(_ *cobra.Command, args []string) (err error) {
		if a.dir, err = home.Dir(); err != nil {
			return err
		}
		return in.changeClient(args[0])
	}
	return cmd
}

func (a *app) planner(client install.Client, wrapping *install.Wrapping) install.Planner {
	hasLogin := func(url string) bool { return oauth.For(home.LoginsIn(a.dir), url).Exists() }
	return install.Planner{Client: client, Wrapping: wrapping, HasLogin: hasLogin}
}

// installClient sets up one client with just the flags that were given, and says if its SQL then has no undo.
func (in *installer) installClient(name string) error {
	var withoutUndo []string
	in.wrapping.More = func(entry install.Entry) []string {
		if in.needsDatabase(entry) {
			withoutUndo = append(withoutUndo, entry.Name)
		}
		return nil
	}
	if err := in.changeClient(name); err != nil {
		return err
	}
	if withoutUndo != nil {
		terminal.Say(whyConnect(withoutUndo) + " To allow that, run this again with --database auto among the flags after --.")
	}
	return nil
}

func (in *installer) changeClient(name string) error {
	client, err := install.Find(name)
	if err != nil {
		return usage(err)
	}
	paths, hookFile := in.filesOf(client)
	switch {
	case in.statusLine && (!in.hooks || !client.Hooks.HasStatusLine):
		return usagef("--status-line goes with `install claude-code --hooks`")
	case in.watch && !in.hooks:
		return usagef("--watch goes with --hooks")
	case in.watch && client.WatchFile() == "":
		return usagef("the shell of %s cannot be watched; leave --watch out", client.Name)
	case in.hooks && hookFile == "":
		return usagef("%s has no hooks; leave --hooks out", client.Name)
	case len(paths) == 0 && !in.hooks && (in.wrapping != nil || client.InstalledHook() == nil) && in.file == "":
		return client.NoConfig()
	}
	planner := in.planner(client, in.wrapping)
	for _, path := range paths {
		if err := in.showAndApply(planner.Plan(path)); err != nil {
			return err
		}
	}
	if !in.hooks && in.wrapping != nil && in.file == "" {
		warnOfUnguarded(planner.Foreign())
	}
	if hookFile == "" || !in.hooks && in.wrapping != nil {
		return nil
	}
	if err := in.writeScripts(); err != nil {
		return err
	}
	if err := in.changeHook(client, planner, hookFile); err != nil {
		return err
	}
	if command, err := planner.PlanCommand(hookFile); err != nil || !command.IsEmpty() {
		if err := in.showAndApply(command, err); err != nil {
			return err
		}
	}
	in.sayHowToTrust(client)
	in.offerStatusLine(client)
	in.offerImages()
	return nil
}

// offerStatusLine says how to get one, unless the person has it already.
func (in *installer) offerStatusLine(client install.Client) {
	switch {
	case in.wrapping == nil || in.dryRun || !client.Hooks.HasStatusLine:
	case client.HasOwnStatusLine():
		terminal.Say("Your own status line stays as it is. To see chronoguard in it, have it run `chronoguard status --line` too.")
	case !in.wrapping.StatusLine && client.LacksStatusLine():
		terminal.Say("For a status line that shows what waits and what can be undone, run this again with --status-line.")
	}
}

// filesOf returns the client's files of servers, and its file of hooks. --file names
// the second if it is called so, and otherwise the first.
func (in *installer) filesOf(client install.Client) (servers []string, hooks string) {
	hooks = client.HookFile()
	if in.file == "" {
		return client.Files(), hooks
	}
	name := filepath.Base(in.file)
	isForHooks := name == filepath.Base(hooks) || name == "settings.local.json" || client.Hooks.SharesFile
	if isForHooks {
		hooks = in.file
	}
	_, statErr := os.Stat(in.file)
	if isForHooks && (statErr != nil && in.hooks || filepath.Ext(name) == ".js") {
		return nil, hooks
	}
	return []string{in.file}, hooks
}

func (in *installer) sayHowToTrust(client install.Client) {
	if in.wrapping != nil && !in.dryRun && client.Hooks.HowToTrust != "" {
		fmt.Println(client.Hooks.HowToTrust)
	}
}

func warnOfUnguarded(findings []install.Finding) {
	for _, f := range findings {
		slog.Warn(fmt.Sprintf("%s stays unguarded: %s", f.Server, f.Why))
	}
}

func leftAlone(c install.Change, err error) error {
	return fmt.Errorf("%s: %w; the file was left as it is", c.Path, err)
}

func (in *installer) showAndApply(c install.Change, err error) error {
	if err != nil {
		return leftAlone(c, err)
	}
	warnOfUnguarded(c.Unguarded)
	if c.IsEmpty() {
		fmt.Printf("%s: nothing to change.\n", plain.Line(c.Path))
		return nil
	}
	printChange(c)
	if in.dryRun {
		fmt.Println("This was a dry run; nothing was written.")
		return nil
	}
	return in.apply(c)
}

func printChange(c install.Change) {
	for _, line := range approval.DiffLines(c.Diff(), approval.Limits{}) {
		fmt.Println(terminal.Paint(line.Tone, line.Text))
	}
}

func (in *installer) apply(c install.Change) error {
	backup, err := c.Apply(in.dir)
	if err != nil {
		return leftAlone(c, err)
	}
	text := fmt.Sprintf("Changed %s in %s. Restart the client.", strings.Join(c.Servers, ", "), c.Path)
	if backup != "" {
		text += " The old file is " + backup + "."
	}
	fmt.Println(plain.Line(text))
	if c.HasSecret {
		terminal.Say("The flags have a password, so only you may read that file now. The list of processes still shows it. To avoid that, " +
			install.WhereSecretsGo + ".")
	}
	if c.IsShared && in.wrapping != nil {
		fmt.Println("That file is shared through git, so it names chronoguard without a path. All who use it need chronoguard in their PATH.")
		if _, err := exec.LookPath("chronoguard"); err != nil {
			slog.Warn(fmt.Sprintf("chronoguard is not in your own PATH; add %s to it", filepath.Dir(in.wrapping.Binary)))
		}
	}
	return nil
}
