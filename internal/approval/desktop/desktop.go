// Package desktop tells a person that a call waits, by a notification of their
// desktop. It takes no decisions.
package desktop

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/logging"
)

const (
	// quietFor keeps a burst of held calls, from any number of guards, to one notification.
	quietFor = 10 * time.Second
	lastKey  = "notified "
	timeout  = 10 * time.Second
)

// Notify shows a request, unless an inbox is open or another has just been shown.
// A machine without a desktop shows nothing, and that is no error.
func Notify(ctx context.Context, h *home.Home, r store.Request) {
	if inboxIsOpen, _ := approval.IsWatched(ctx, h, []store.Channel{store.Terminal}); inboxIsOpen {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	cmd := command(ctx, "chronoguard: a call waits", approval.CardOf(r).Headline()+"\nchronoguard approve "+r.ID)
	if cmd.Err == nil && isDue(ctx, h) {
		_ = cmd.Run()
	}
}

func isDue(ctx context.Context, h *home.Home) bool {
	key := lastKey + h.Machine()
	stored, err := h.Store.Value(ctx, key)
	logging.WarnIf(err, "the time of the last notification could not be read")
	last, _ := time.Parse(time.RFC3339Nano, stored)
	if time.Since(last).Abs() < quietFor {
		return false
	}
	return h.Store.SetValue(ctx, key, time.Now().Format(time.RFC3339Nano)) == nil
}

const (
	appleScript = `on run argv
display notification (item 2 of argv) with title (item 1 of argv)
end run`
	powerShell = `Add-Type -AssemblyName System.Windows.Forms, System.Drawing
$icon = New-Object System.Windows.Forms.NotifyIcon -Property @{Icon = [System.Drawing.SystemIcons]::Shield; Visible = $true}
$icon.ShowBalloonTip(8000, $env:NOTICE_TITLE, $env:NOTICE_BODY, 'Info')
Start-Sleep 8
$icon.Dispose()`
)

// command passes the texts as data, never as part of a script.
func command(ctx context.Context, title, body string) *exec.Cmd {
	switch runtime.GOOS {
	case "darwin":
		return exec.CommandContext(ctx, "osascript", "-e", appleScript, title, body)
	case "windows":
		cmd := exec.CommandContext(ctx, "powershell", "-NoProfile", "-NonInteractive", "-Command", powerShell)
		cmd.Env = append(os.Environ(), "NOTICE_TITLE="+title, "NOTICE_BODY="+body)
		return cmd
	}
	// notify-send expands backslashes in the body, and the desktop reads markup in it.
	escaped := strings.NewReplacer(`\`, `\\`, "&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(body)
	cmd := exec.CommandContext(ctx, "notify-send", "--app-name=chronoguard", "--", title, escaped)
	if os.Getenv("XDG_RUNTIME_DIR") == "" { // some clients strip it, and the session's bus is found by it
		cmd.Env = append(os.Environ(), fmt.Sprint("XDG_RUNTIME_DIR=/run/user/", os.Getuid()))
	}
	return cmd
}
