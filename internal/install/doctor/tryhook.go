package doctor

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"runtime"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/clients"
	"github.com/chronoguard/chronoguard/internal/front/hook"
	"github.com/chronoguard/chronoguard/internal/install"
)

// tryHook runs the hook's line as the client would, and sees whether the client would let one call through and refuse another.
func tryHook(ctx context.Context, client install.Client) error {
	again := fmt.Sprintf("run `chronoguard install %s --hooks` again", client.Name)
	passing, refusing := runHook(ctx, client, hook.CheckPass), runHook(ctx, client, hook.CheckDeny)
	switch {
	case passing.blocks(client.Hooks):
		return fmt.Errorf("the hook does not work, so the client's tools are blocked (%s); %s", passing, again)
	case !refusing.blocks(client.Hooks):
		return fmt.Errorf("the hook does not work, and the client runs its tools all the same (%s); %s", refusing, again)
	}
	return nil
}

// A hookRun is what the client gets back.
type hookRun struct {
	stdout, stderr string
	status         int
}

func (r hookRun) String() string {
	return cmp.Or(strings.TrimSpace(r.stderr), strings.TrimSpace(r.stdout), fmt.Sprintf("it printed nothing, and exited with %d", r.status))
}

func runHook(ctx context.Context, client install.Client, check hook.Check) hookRun {
	argv := runnerOf(client)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	event := cmp.Or(client.Hooks.Before, "PreToolUse")
	cmd.Stdin = strings.NewReader(fmt.Sprintf(`{"hook_event_name":%q,"tool_name":"check",%q:%q}`, event, hook.CheckKey, check))
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		return hookRun{stderr: err.Error(), status: 1}
	}
	return hookRun{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func runnerOf(client install.Client) []string {
	switch client.Hooks.RunnerOn(runtime.GOOS) {
	case clients.NoShell:
		return client.InstalledHook()
	case clients.BourneShell:
		return []string{"sh", "-c", client.InstalledLine()}
	default:
		if _, err := exec.LookPath("pwsh"); err == nil {
			return []string{"pwsh", "-NoProfile", "-Command", client.InstalledLine()}
		}
		return []string{"powershell", "-NoProfile", "-Command", client.InstalledLine()}
	}
}

// blocks judges a run by a client's rules.
func (r hookRun) blocks(hooks clients.Hooks) bool {
	says := func(member, word string) bool { return gjson.Get(r.stdout, member).Str == word }
	switch {
	case r.status != 0:
		return r.status == 2 || !hooks.FailsOpen
	case hooks.Form == clients.CursorForm:
		return !says("permission", "allow")
	case hooks.Form == clients.GeminiForm:
		return says("decision", "deny")
	case hooks.Form == clients.HermesForm:
		return says("decision", "block")
	case hooks.Form == clients.CopilotForm && !says("permissionDecision", "deny"):
		return false
	}
	return says("hookSpecificOutput.permissionDecision", "deny")
}
