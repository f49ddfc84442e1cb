package folder_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/folder"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
	"github.com/chronoguard/chronoguard/internal/target/targettest"
	"github.com/chronoguard/chronoguard/internal/testenv"
)

func TestAFolderKeepsTheContract(t *testing.T) {
	for name, c := range map[string]struct {
		start, write, overwrite string
	}{
		"a command on files": {start: "mkdir d; echo a > d/a; ln -s d/a link", write: "echo new > d/a; chmod 700 d/a", overwrite: "echo theirs > d/a"},
		"a removed tree":     {start: "mkdir -p d/e; echo a > d/e/a; ln d/e/a d/twin", write: "rm -r d", overwrite: "echo theirs > d"},
		"files elsewhere": {
			start: "mkdir -p ../far/d; echo a > ../far/d/a; ln ../far/d/a ../far/twin",
			write: "rm -r ../far", overwrite: "echo theirs > ../far",
		},
		"a commit": {
			start: "git init -q .; echo a > a; git add a; git commit -qm first",
			write: "git commit -q --allow-empty -m second", overwrite: "git commit -q --allow-empty -m theirs",
		},
	} {
		t.Run(name, func(t *testing.T) {
			testenv.Program(t, "git")
			targettest.Suite{Forces: true, EndsElsewhere: true, New: func(t *testing.T) targettest.Fixture {
				p := newProject(t)
				p.run(c.start)
				return targettest.Fixture{
					Open: func() target.Target { return p.target(folder.Intent{Command: c.write}) },
					Tool: "shell", Arguments: "{}",
					Write:     func() { p.run(c.write) },
					Overwrite: func() { p.run(c.overwrite) },
					Look:      p.look,
				}
			}}.Run(t)
		})
	}
}

type project struct {
	*testing.T
	root, state string
}

func newProject(t *testing.T) project {
	root := filepath.Join(files.Real(t.TempDir()), "project")
	targettest.Must(t, os.Mkdir(root, 0o755))
	return project{T: t, root: root, state: t.TempDir()}
}

func (p project) target(intent folder.Intent) target.Target {
	h, err := home.Open(p.state, "", "")
	targettest.Must(p.T, err)
	p.Cleanup(h.Close)
	storage := &folder.Storage{Store: snapshot.Of(h), StateFolder: h.Dir, Dropped: func([]string) {}}
	return &folder.Target{Storage: storage, Root: p.root, Dir: p.root, CopiesNamed: true, Read: func(target.Call) (folder.Intent, bool) { return intent, true }}
}

func (p project) run(script string) string {
	p.Helper()
	testenv.NeedsUnix(p, "a POSIX shell")
	cmd := exec.CommandContext(p.Context(), "sh", "-c", script)
	cmd.Dir = p.root
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_AUTHOR_NAME=test", "GIT_COMMITTER_NAME=test", "EMAIL=test@example.com")
	out, err := cmd.CombinedOutput()
	if err != nil {
		p.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// look has the mode, link count and content of each file, and what git says of its refs and index.
func (p project) look() string {
	return p.run(`for f in $(find .. -name .git -prune -o ! -name .. ! -name project -print | sort); do
			ls -ld "$f" | awk '{print $1, $2}'; echo "$f"; readlink "$f"; [ -f "$f" ] && cat "$f"
		done
		if [ -d .git ]; then git for-each-ref; git ls-files -s; fi`)
}
