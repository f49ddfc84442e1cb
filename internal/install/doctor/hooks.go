package doctor

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/clients"
	"github.com/chronoguard/chronoguard/internal/install"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// checkHook says whether a client will run the hook before its own tools.
func checkHook(ctx context.Context, client install.Client) Finding {
	if client.InstalledHook() == nil {
		return warning(client.Name, fmt.Sprintf("its own shell and editor are unguarded: run `chronoguard install %s --hooks`", client.Name))
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := errors.Join(tryHook(ctx, client), checkSwitches(client))
	if err == nil && client.Hooks.Trust == clients.TrustsByHash {
		err = checkCodexTrust(ctx, client.HookFile())
	}
	if err == nil && client.Hooks.Trust == clients.TrustsByAllowlist {
		err = checkHermesConsent(client.HookFile())
	}
	if command := client.Hooks.Command.Name; err == nil && command != "" {
		if _, missing := os.Stat(filepath.Join(filepath.Dir(client.HookFile()), command)); missing != nil {
			return warning(client.Name, fmt.Sprintf("the hook guards its own shell and editor, but /cg-undo is not set up: run `chronoguard install %s --hooks` again", client.Name))
		}
	}
	return Of(client.Name, "the hook guards its own shell and editor", err)
}

// CheckHookSettings says why an installed hook will not run, as far as files can tell. It starts nothing.
func CheckHookSettings(client install.Client) error {
	if _, err := exec.LookPath(client.InstalledHook()[0]); err != nil {
		return fmt.Errorf("the hook's program is not there; run `chronoguard install %s --hooks` again", client.Name)
	}
	switch client.Hooks.Trust {
	case clients.TrustsByHash:
		return cmp.Or(checkSwitches(client), checkCodexConfig(client.HookFile()))
	case clients.TrustsByAllowlist:
		return cmp.Or(checkSwitches(client), checkHermesConsent(client.HookFile()))
	default:
		return checkSwitches(client)
	}
}

// checkSwitches looks for the settings that turn a client's hooks off.
func checkSwitches(client install.Client) error {
	for _, path := range append([]string{client.HookFile()}, client.Hooks.SwitchedOffIn...) {
		text, _ := files.ReadText(path) // most are not there
		for key, off := range map[string]gjson.Type{"disableAllHooks": gjson.True, "hooksConfig.enabled": gjson.False} {
			if gjson.Get(text, key).Type == off {
				return fmt.Errorf("the hook will not run, because of %s in %s; take that out", key, path)
			}
		}
	}
	return nil
}

var errUntrusted = errors.New("the hook is not trusted, so Codex skips it without a word; start Codex, and trust it with /hooks")

// checkCodexTrust asks Codex, since only it can tell whether a trusted hook has changed.
// Without Codex, it goes by whether the config trusts a hook of that file at all.
func checkCodexTrust(ctx context.Context, hookFile string) error {
	hooks, err := listCodexHooks(ctx)
	if err != nil {
		return checkCodexConfig(hookFile)
	}
	ours := slices.DeleteFunc(hooks, func(hook gjson.Result) bool { return !strings.Contains(hook.Get("command").Str, " hook codex") })
	isSkipped := func(hook gjson.Result) bool {
		return hook.Get("trustStatus").Str != "trusted" || hook.Get("enabled").Type == gjson.False
	}
	if len(ours) == 0 || slices.ContainsFunc(ours, isSkipped) {
		return errUntrusted
	}
	return nil
}

func checkCodexConfig(hookFile string) error {
	config, _ := files.ReadText(filepath.Join(filepath.Dir(hookFile), "config.toml"))
	if !strings.Contains(config, filepath.Base(hookFile)+":pre_tool_use:") {
		return errUntrusted
	}
	return nil
}

func listCodexHooks(ctx context.Context) ([]gjson.Result, error) {
	ctx, stop := context.WithCancel(ctx)
	cmd := exec.CommandContext(ctx, "codex", "app-server")
	cmd.WaitDelay = time.Second
	requests, inErr := cmd.StdinPipe()
	answers, outErr := cmd.StdoutPipe()
	defer stop()
	if err := cmp.Or(inErr, outErr); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	defer func() {
		_ = requests.Close()
		stop()
		_ = cmd.Wait() // it has been told to end
	}()
	here, _ := os.Getwd()
	_, err := io.WriteString(requests, `{"id":1,"method":"initialize","params":{"clientInfo":{"name":"chronoguard","version":"1"}}}`+"\n")
	for lines := bufio.NewReader(answers); err == nil; {
		var line string
		line, err = lines.ReadString('\n')
		switch gjson.Get(line, "id").Raw {
		case "1":
			_, err = fmt.Fprintf(requests, `{"method":"initialized"}`+"\n"+`{"id":2,"method":"hooks/list","params":{"cwds":[%s]}}`+"\n", rawjson.Quote(here))
		case "2":
			return gjson.Get(line, "result.data.0.hooks").Array(), nil
		}
	}
	return nil, err
}

func checkHermesConsent(config string) error {
	agreed, _ := files.ReadText(filepath.Join(filepath.Dir(config), "shell-hooks-allowlist.json"))
	settings, _ := files.ReadText(config)
	if !strings.Contains(agreed, " hook hermes") && !strings.Contains(settings, "hooks_auto_accept: true") {
		return errors.New("you have not agreed to the hook, so Hermes skips it; start Hermes in a terminal once")
	}
	return nil
}
