package remote_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/lang/shell"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
	"github.com/chronoguard/chronoguard/internal/target/remote"
	"github.com/chronoguard/chronoguard/internal/target/targettest"
	"github.com/chronoguard/chronoguard/internal/testenv"
)

func TestARemoteKeepsTheContract(t *testing.T) {
	for name, push := range map[string]string{"a forced push": "git push -qf origin topic", "a deleted branch": "git push -q origin :topic"} {
		t.Run(name, func(t *testing.T) {
			testenv.Program(t, "git")
			targettest.Suite{Forces: true, EndsElsewhere: true, New: func(t *testing.T) targettest.Fixture {
				top, state := t.TempDir(), t.TempDir()
				run := func(script string) string {
					testenv.NeedsUnix(t, "a POSIX shell")
					cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
					cmd.Dir = top
					cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_AUTHOR_NAME=test", "GIT_COMMITTER_NAME=test", "EMAIL=test@example.com")
					out, err := cmd.CombinedOutput()
					if err != nil {
						t.Fatalf("%s: %v\n%s", script, err, out)
					}
					return string(out)
				}
				// Only the colleague has the commit that the push drops.
				run(`git init -q --bare remote.git
					for who in ours theirs; do git init -q -b topic $who; git -C $who remote add origin ../remote.git; git -C $who commit -qm $who --allow-empty; done
					git -C theirs push -q origin topic`)
				read := func(target.Call) []shell.Push { return shell.ReachOf(push, filepath.Join(top, "ours")).Pushes }
				return targettest.Fixture{
					Open: func() target.Target {
						h, err := home.Open(state, "", "")
						targettest.Must(t, err)
						t.Cleanup(h.Close)
						return &remote.Target{Store: snapshot.Of(h), Read: read}
					},
					Tool: "shell", Arguments: "{}",
					Write:     func() { run("cd ours; " + push) },
					Overwrite: func() { run("cd theirs; git commit -qm later --allow-empty; git push -qf origin topic") },
					Look:      func() string { return run("git -C remote.git for-each-ref") },
				}
			}}.Run(t)
		})
	}
}
