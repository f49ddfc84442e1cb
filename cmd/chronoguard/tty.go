package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"runtime"
	"time"

	"golang.org/x/term"
)

// ttyPrompt returns what --approve-via tty needs, or nil if there is no
// terminal. The prompt is `chronoguard approve` in a process of its own, so
// that it can never touch the protocol's streams.
func (a *app) ttyPrompt() func(ctx context.Context, request string) {
	inPath, outPath := "/dev/tty", "/dev/tty"
	if runtime.GOOS == "windows" {
		inPath, outPath = "CONIN$", "CONOUT$"
	}
	in, inErr := os.OpenFile(inPath, os.O_RDWR, 0)
	out, outErr := os.OpenFile(outPath, os.O_RDWR, 0)
	self, err := os.Executable()
	if err = errors.Join(err, inErr, outErr); err != nil {
		slog.Warn(fmt.Sprintf("--approve-via tty: this guard has no terminal (%v); use `chronoguard approve` in another one", inErr))
		return nil
	}
	free := make(chan struct{}, 1)
	return func(ctx context.Context, request string) {
		select {
		case free <- struct{}{}:
			defer func() { <-free }()
		case <-ctx.Done():
			return
		}
		cmd := exec.CommandContext(ctx, self, "approve", "--as-tty", request)
		cmd.Env = append(withoutAgentMarks(), "CHRONOGUARD_STORE="+a.storeURL, "CHRONOGUARD_AUDIT="+a.auditPath, "CHRONOGUARD_CONFIG="+a.configPath)
		cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = in, out, out, 500*time.Millisecond
		if runtime.GOOS != "windows" { // there it can only be killed
			cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) } // so that it gives the terminal back as it was
		}
		before, stateErr := term.GetState(int(in.Fd()))
		_ = cmd.Run() // it reports on the terminal, and the call stays held
		if stateErr == nil {
			_ = term.Restore(int(in.Fd()), before) // in case it was killed
		}
	}
}
