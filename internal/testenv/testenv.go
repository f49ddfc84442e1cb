// Package testenv starts the real servers that tests need, on loopback.
package testenv

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"
)

// Lacks skips a test for want of something, or fails it where all tests have to run.
func Lacks(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("TEST_NO_SKIPS") != "" {
		t.Fatal("this test needs " + what)
	}
	t.Skip("this test needs " + what)
}

// Program returns the path of a program, looking also in the folders that match the patterns.
func Program(t testing.TB, name string, patterns ...string) string {
	t.Helper()
	if path, err := exec.LookPath(name); err == nil {
		return path
	}
	for _, pattern := range patterns {
		if found, _ := filepath.Glob(filepath.Join(pattern, name)); len(found) > 0 {
			return found[len(found)-1]
		}
	}
	Lacks(t, name)
	return ""
}

// Port returns a loopback port that was free a moment ago.
func Port(t testing.TB) int {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	return listener.Addr().(*net.TCPAddr).Port
}

// Patience is how long a test waits for anything. It only ends one that is broken.
const Patience = 90 * time.Second

// Eventually waits for a condition.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for " + what)
		}
	}
}

// Daemon starts a program, waits until it listens on port, and returns how to stop it.
func Daemon(t testing.TB, port int, cmd *exec.Cmd) (stop func()) {
	t.Helper()
	NeedsUnix(t, "a server that a signal stops")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	stop = func() { _, _ = cmd.Process.Signal(os.Interrupt), cmd.Wait() }
	t.Cleanup(stop)
	Eventually(t, cmd.Path+" to listen", func() bool {
		conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
		return err == nil && conn.Close() == nil
	})
	return stop
}

// PowerShell returns the path of pwsh, or on Windows that of its forerunner.
func PowerShell(t testing.TB) string {
	t.Helper()
	if _, err := exec.LookPath("pwsh"); err != nil && runtime.GOOS == "windows" {
		return Program(t, "powershell")
	}
	return Program(t, "pwsh")
}

// NeedsUnix skips a test on Windows.
func NeedsUnix(t testing.TB, what string) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("this test needs " + what)
	}
}
