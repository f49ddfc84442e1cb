package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chronoguard/chronoguard/internal/approval/slack"
	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/config"
	"github.com/chronoguard/chronoguard/internal/config/yamlfile"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/policy"
	"github.com/chronoguard/chronoguard/internal/policy/guardfiles"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/sys/logging"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// An app is what the commands share: the settings, and the state folder.
type app struct {
	auditPath, configPath, storeURL string
	snapshotSize                    config.Size
	debug                           bool

	started bool // the command line was accepted
	dir     string
	config  *config.File
	opened  *home.Home
}

// Annotations of commands and flags.
const (
	standsAlone = "stands alone" // the command reads no config
	isSetting   = "setting"      // the environment and the config file can set the flag
)

var alone = map[string]string{standsAlone: "yes"}

// settings defines flags that the environment and the config file can set too.
type settings struct{ *pflag.FlagSet }

func (s settings) add(name string, value pflag.Value, help string) {
	flag := s.VarPF(value, name, "", help)
	if flag.Annotations = map[string][]string{isSetting: nil}; value.Type() == "bool" {
		flag.NoOptDefVal = "true"
	}
}

func (s settings) text(name string, into *string, help string) {
	s.StringVar(into, name, "", help)
	s.Lookup(name).Annotations = map[string][]string{isSetting: nil}
}

func (a *app) stateFlags(flags *pflag.FlagSet) {
	s := settings{flags}
	s.add("config", &config.Path{Into: &a.configPath}, "the config file (default config.yaml in the state folder)")
	s.add("audit", &config.Path{Into: &a.auditPath}, "the audit log (default audit.jsonl in the state folder)")
	s.text("store", &a.storeURL, "a team's shared store, as a postgres://… `URL` (default SQLite in the state folder)")
	a.snapshotSize = home.DefaultImageLimit
	s.add("snapshot-size", &a.snapshotSize, "how much room the copies of folders may take, and as much those of databases; the oldest are dropped")
	s.add("debug", (*config.Bool)(&a.debug), "also log each step of the work to debug.log in the state folder, for a bug report")
}

func (a *app) start(cmd *cobra.Command, _ []string) error {
	a.started = true
	if err := refuseUnderAgent(cmd); err != nil {
		return err
	}
	if program, err := thisProgram(); err == nil {
		logging.WarnIf(program.UpgradeCopy(), "the copy of chronoguard that clients run is still the old one")
	}
	builtIn := cmd.Name() == "help" || strings.Contains(cmd.CommandPath(), "complet")
	if cmd.Annotations[standsAlone] != "" || builtIn {
		return nil
	}
	if err := a.configure(cmd.Flags()); err != nil {
		return usage(err)
	}
	if a.debug {
		logging.WarnIf(a.startDebugLog(cmd), "--debug has no effect")
	}
	return nil
}

// startDebugLog opens a file that stays open until the process ends.
func (a *app) startDebugLog(cmd *cobra.Command) error {
	if err := os.MkdirAll(a.dir, 0o700); err != nil {
		return err
	}
	file, err := logging.OpenDebugFile(filepath.Join(a.dir, "debug.log"))
	if err != nil {
		return err
	}
	slog.SetDefault(logging.New(os.Stderr, file))
	slog.Debug("started", "command", cmd.CommandPath(), "version", version(), "system", runtime.GOOS+"/"+runtime.GOARCH)
	return nil
}

func (a *app) configure(flags *pflag.FlagSet) (err error) {
	if a.dir, err = home.Dir(); err != nil {
		return err
	}
	_, fromEnv := config.FromEnv("config")
	asked := cmp.Or(a.configPath, files.ExpandHome(fromEnv))
	path, err := filepath.Abs(cmp.Or(asked, filepath.Join(a.dir, "config.yaml")))
	if err != nil {
		return err
	}
	if a.config, err = config.Load(path, asked != "", allSettings()); err != nil {
		return err
	}
	flags.VisitAll(func(flag *pflag.Flag) {
		if _, ok := flag.Annotations[isSetting]; ok {
			err = errors.Join(err, a.config.Fill(flag))
		}
	})
	return err
}

// allSettings returns the flags whose names the config file may have as keys.
func allSettings() *pflag.FlagSet {
	known := pflag.NewFlagSet("", pflag.ContinueOnError)
	new(app).stateFlags(known)
	new(guardOptions).flags(known)
	return known
}

// withHome makes the body of a command that works on the state folder.
func (a *app) withHome(run func(cmd *cobra.Command, h *home.Home, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		h, err := a.home()
		if err != nil {
			return err
		}
		return run(cmd, h, args)
	}
}

func (a *app) home() (*home.Home, error) {
	h, err := home.Open(a.dir, a.auditPath, a.storeURL)
	if err == nil {
		a.opened = h
		h.ImageLimit = int64(a.snapshotSize)
	}
	return h, usage(err)
}

// guardFiles returns the files that no call may change unasked.
func (a *app) guardFiles() guardfiles.Set {
	own := []string{a.dir, a.config.Path}
	if program, err := os.Executable(); err == nil {
		own = append(own, program)
	}
	return guardfiles.Set{Own: own}
}

func (a *app) close() {
	if a.opened != nil {
		a.opened.Close()
	}
}

// readRules compiles the rules of a config file.
func readRules(file *config.File) (rules []policy.Rule, err error) {
	err = file.Section("rules", func(n yamlfile.Node) error {
		rules, err = policy.ReadRules(n, store.ChannelNames)
		return err
	})
	return rules, err
}

// watchRules returns the rules of the config file as they stand at each call. first are those that it has now.
func (a *app) watchRules(h *home.Home, first []policy.Rule) func() []policy.Rule {
	path := a.config.Path
	read := func() ([]policy.Rule, error) {
		file, err := config.Load(path, true, allSettings())
		if err != nil {
			return nil, err
		}
		return readRules(file)
	}
	report := func(rules []policy.Rule, err error) {
		entry := auditlog.Entry{Status: "reloaded", Reason: fmt.Sprintf("%s has changed, and has %s now", path, plain.Count(len(rules), "rule"))}
		if err != nil {
			entry = auditlog.Entry{Status: "kept", Reason: fmt.Sprintf("%s has changed, but the old rules still hold: %v", filepath.Base(path), err)}
		}
		slog.Warn(entry.Reason)
		h.Audit.Note(auditlog.Rules, entry)
	}
	return policy.WatchFile(path, first, read, report).Rules
}

// readSlack returns the Slack settings of a config file, or nil if it has none.
func readSlack(file *config.File) (chat *slack.Config, err error) {
	err = file.Section("slack", func(n yamlfile.Node) error {
		chat, err = slack.ReadConfig(n, file.Resolve)
		return err
	})
	return chat, err
}
