package clients

import (
	"slices"
	"strings"
	"testing"
)

func TestNoToolHasTwoRoles(t *testing.T) {
	roles := map[string]string{}
	for role, list := range map[string]func(Tools) string{
		"shell":  func(tools Tools) string { return tools.Shells },
		"editor": func(tools Tools) string { return tools.Editors },
		"reader": func(tools Tools) string { return tools.Readers },
	} {
		for _, name := range ToolWords(list) {
			if other := roles[name]; other != "" && other != role {
				t.Errorf("%s is one client's %s and another's %s", name, role, other)
			}
			roles[name] = role
		}
	}
}

func TestOnWindowsHermesKeepsItsConfigInLocalAppData(t *testing.T) {
	t.Setenv("LOCALAPPDATA", `D:\Local`)
	t.Setenv("HERMES_HOME", "")
	if got := FillIn(hermesConfig("windows")); got != `D:\Local/hermes/config.yaml` {
		t.Error(got)
	}
}

func TestWhichShellToolsRunPowerShell(t *testing.T) {
	t.Setenv("MSYSTEM", "")
	t.Setenv("SHELL", "")
	var got []string
	for _, client := range All {
		for tool := range strings.FieldsSeq(client.Tools.Shells) {
			if client.Tools.RunsPowerShell(tool, "linux") != (tool == "PowerShell") {
				t.Errorf("%s of %s is misread on Linux", tool, client.Name)
			}
			if !client.Tools.RunsPowerShell(tool, "windows") {
				got = append(got, client.Name+" "+tool)
			}
		}
	}
	if want := []string{"claude-code Bash", "claude-code Monitor", "hermes terminal"}; !slices.Equal(got, want) {
		t.Errorf("on Windows, these run Bash: %q", got)
	}
	t.Setenv("MSYSTEM", "MINGW64")
	if cursor.Tools.RunsPowerShell("Shell", "windows") {
		t.Error("Cursor runs Bash if it was started from Git Bash")
	}
}
