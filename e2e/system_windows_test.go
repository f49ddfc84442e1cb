package e2e

import (
	"os"
	"os/exec"
	"syscall"
)

// The tests that pause a process or open a terminal skip here.

const (
	programEnding = ".exe"
	pauseSignal   = syscall.SIGTERM
)

func variablesOfHome(home string) []string {
	all := []string{"HOME=" + home, "USERPROFILE=" + home, "APPDATA=" + home + `\AppData\Roaming`, "LOCALAPPDATA=" + home + `\AppData\Local`}
	for _, name := range []string{"SystemRoot", "ComSpec", "PATHEXT", "TEMP", "TMP"} {
		all = append(all, name+"="+os.Getenv(name))
	}
	return all
}

func giveTerminal(*exec.Cmd) {}

// duplicateProgram makes no link, since that cannot be removed while another test runs the program.
func duplicateProgram(from, to string) error { return os.WriteFile(to, must(os.ReadFile(from)), 0o755) }
