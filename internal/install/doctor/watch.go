package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/chronoguard/chronoguard/internal/clients"
	"github.com/chronoguard/chronoguard/internal/front/standin"
	"github.com/chronoguard/chronoguard/internal/install"
	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/sys/watch"
)

// checkWatch says whether the commands of a client that has the hook are watched. Where they cannot be, it says nothing.
func (d Doctor) checkWatch(ctx context.Context, client install.Client) []Finding {
	hook := client.InstalledHook()
	if hook == nil || client.WatchFile() == "" || client.InstalledStandIn() == "" && watch.CanStart() != nil {
		return nil
	}
	err := CheckWatchSettings(client, d.Home.Dir)
	if err == nil {
		err = standin.Try(ctx, hook[0])
	}
	if err != nil {
		return []Finding{warning(client.Name, "its commands are not watched: "+err.Error())}
	}
	return []Finding{Of(client.Name, "the watcher sees what its commands write", nil)}
}

// CheckWatchSettings says why a client's commands will not be watched in the working folder, as far as that shows without starting one.
func CheckWatchSettings(client install.Client, stateFolder string) error {
	if err := watch.CanStart(); err != nil {
		return err
	}
	script := client.InstalledStandIn()
	text, _ := files.ReadText(script) // then it names no program
	program := filepath.Dir(client.InstalledHook()[0])
	if !standin.ScriptsIn(stateFolder).Has(script) || !strings.Contains(text, program) {
		return fmt.Errorf("run `chronoguard install %s --hooks --watch`", client.Name)
	}
	shell := filepath.Base(os.Getenv("SHELL"))
	hasOtherShell := shell != "bash" && shell != "." // the dot stands for none
	if client.Watch.Syntax == clients.TOML && hasOtherShell {
		return errors.New("it runs them in your own shell, and only Bash can be watched there")
	}
	if hiding := envFileThatHides(client); hiding != "" && os.Getenv(client.Watch.Variable) != script {
		return fmt.Errorf("it reads %s in the place of its own .env; start it with %s=%s", project.Abbreviated(hiding), client.Watch.Variable, script)
	}
	return nil
}

// envFileThatHides returns the .env that a client finds before its own on the way up from the working folder, or "".
func envFileThatHides(client install.Client) string {
	folder, err := os.Getwd()
	if err != nil || client.Watch.Syntax != clients.DotEnv {
		return ""
	}
	for ; !project.IsRoot(folder); folder = filepath.Dir(folder) {
		for _, name := range []string{filepath.Join(folder, filepath.Base(filepath.Dir(client.WatchFile())), ".env"), filepath.Join(folder, ".env")} {
			if files.Real(name) == files.Real(client.WatchFile()) {
				return ""
			}
			if _, err := os.Stat(name); err == nil {
				return name
			}
		}
	}
	return ""
}
