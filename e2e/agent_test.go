package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chronoguard/chronoguard/internal/testenv"
)

// An agent plays a client that runs the hook around its own tools, in a project of its own.
type agent struct {
	*world
	client, session string
	flags           []string
	calls           int
	// standIn is the client's shell if its commands are watched, or "".
	standIn string
}

func (w *world) agent(flags string) *agent {
	project := *w
	project.dir = w.path("project")
	check(os.MkdirAll(project.dir, 0o755))
	if w.user != 0 {
		check(os.Chown(project.dir, w.user, w.user))
	}
	return &agent{world: &project, client: "claude-code", session: "one", flags: strings.Fields(flags)}
}

type members map[string]any

func (a *agent) hookCommand(name string, more members) *exec.Cmd {
	event := members{"hook_event_name": name, "session_id": a.session, "cwd": a.dir}
	maps.Copy(event, more)
	cmd := a.command(append([]string{"hook", a.client}, a.flags...)...)
	cmd.Dir, cmd.Stdin = "/", bytes.NewReader(must(json.Marshal(event)))
	return cmd
}

// event returns what the hook answers.
func (a *agent) event(name string, more members) string {
	a.Helper()
	var stderr bytes.Buffer
	cmd := a.hookCommand(name, more)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil || strings.Contains(stderr.String(), "DATA RACE") {
		a.Fatalf("%s: %v\n%s", name, err, &stderr)
	}
	return string(out)
}

func (a *agent) newCall(tool string, input members) members {
	a.calls++
	return members{"tool_name": tool, "tool_input": input, "tool_use_id": fmt.Sprint("call", a.calls)}
}

func (a *agent) shellCall(command string) members {
	return a.newCall("Bash", members{"command": command})
}

// begin sends the event before a call, which has to be let through without a word.
func (a *agent) begin(call members) members {
	a.Helper()
	equal(a, a.event("PreToolUse", call), "")
	return call
}

func (a *agent) end(call members) { a.event("PostToolUse", call) }

// sh runs a command in the project, unseen by the hook, and returns what it prints.
func (a *agent) sh(command string) string {
	out, _ := a.commandIn("sh", command).CombinedOutput() // an agent's commands fail all day
	return string(out)
}

// skipWithoutSQLite is for the cases of a table, of which only some run that program.
func skipWithoutSQLite(t *testing.T, command string) {
	if strings.Contains(command, "sqlite3") {
		testenv.Program(t, "sqlite3")
	}
}

func (a *agent) commandIn(shell, command string) *exec.Cmd {
	cmd := a.program(shell, "-c", command)
	cmd.Env = append(slices.Clone(a.env), "GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@example.com", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@example.com")
	return cmd
}

// shellFor returns a command as the client would run it.
func (a *agent) shellFor(command string) *exec.Cmd {
	return a.commandIn(cmp.Or(a.standIn, "sh"), command)
}

// inShell is sh for a command of the agent's own.
func (a *agent) inShell(command string) string {
	out, _ := a.shellFor(command).CombinedOutput()
	return string(out)
}

func (a *agent) bash(command string) {
	a.Helper()
	call := a.begin(a.shellCall(command))
	a.inShell(command)
	a.end(call)
}

func (a *agent) writeCall(name, content string) members {
	return a.newCall("Write", members{"file_path": a.path(name), "content": content})
}

func (a *agent) writeTool(name, content string) {
	a.Helper()
	call := a.begin(a.writeCall(name, content))
	a.write(name, content)
	a.end(call)
}

// tree returns every path of the project with its mode and content, apart from its own .git.
func (a *agent) tree() map[string]string { return treeOf(a.dir) }

func treeOf(dir string) map[string]string {
	all := map[string]string{}
	check(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		name := must(filepath.Rel(dir, path))
		switch {
		case err != nil:
			return err
		case name == ".git":
			return filepath.SkipDir
		case entry.Type() == fs.ModeSymlink:
			all[name] = "link to " + must(os.Readlink(path))
		default:
			content, _ := os.ReadFile(path) // a folder has none
			all[name] = must(entry.Info()).Mode().String() + " " + string(content)
		}
		return nil
	}))
	return all
}

// repository returns all that git knows of the project.
func (a *agent) repository() string {
	return a.sh("cat .git/HEAD; git for-each-ref refs/heads refs/tags; git stash list --format=%H | sort; git ls-files --stage; git status --short")
}

// seed makes the project a repository with work that is committed, staged, unstaged and ignored.
func (a *agent) seed() {
	testenv.Program(a, "git")
	a.sh(`git init -q -b main . && mkdir -p src/empty && echo a > src/a.txt && echo .env > .gitignore
		echo 'sed -i.old s/a/b/ src/a.txt; chmod 755 src/a.txt' > rewrite.sh && chmod +x rewrite.sh
		git add . && git commit -qm one && echo two > two.txt && git add . && git commit -qm two
		echo X=1 > .env && chmod 600 .env && ln -s two.txt link && echo staged >> two.txt && git add two.txt && echo dirty >> two.txt`)
}
