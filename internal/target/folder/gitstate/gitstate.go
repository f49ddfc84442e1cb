// Package gitstate reads what a command can move in a git repository, and moves it
// back: HEAD, the refs, the stash and the index. git may store the same state in many
// ways, so it goes through git's own commands. Reading writes nothing to the repository.
//
// Whatever else lies in a git folder, such as its config, is a plain file. layout.go tells the two apart.
package gitstate

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/sys/files"
)

// A Repository is one git folder: a .git, or that of a linked work tree or of a submodule.
type Repository struct {
	// Dir is absolute.
	Dir string
	// Objects is where its objects are, if Dir is a copy that lacks them.
	Objects string
}

// command runs nothing that the repository's own config names, since an agent can write that.
// Unless its caller moves it, it has no real work tree, so it can neither read nor change a person's files.
func (r Repository) command(ctx context.Context, args ...string) *exec.Cmd {
	own := []string{"--git-dir=" + r.Dir, "--work-tree=.", "--no-optional-locks", "--no-replace-objects", "--literal-pathspecs"}
	for _, setting := range []string{"core.hooksPath=" + os.DevNull, "core.fsmonitor=false", "log.showSignature=false", "core.sparseCheckout=false"} {
		own = append(own, "-c", setting)
	}
	cmd := exec.CommandContext(ctx, "git", append(own, args...)...)
	cmd.Dir = r.Dir
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "GIT_") })
	cmd.Env = append(cmd.Env, "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none", "GIT_REF_PARANOIA=1")
	if r.Objects != "" {
		cmd.Env = append(cmd.Env, "GIT_OBJECT_DIRECTORY="+r.Objects)
	}
	return cmd
}

func output(cmd *exec.Cmd) (string, error) {
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = errors.New("git: " + cmp.Or(strings.Join(strings.Fields(string(exit.Stderr)), " "), exit.Error()))
	}
	return string(out), err
}

func (r Repository) git(ctx context.Context, input string, args ...string) (string, error) {
	cmd := r.command(ctx, args...)
	if input != "" {
		cmd.Stdin = strings.NewReader(input)
	}
	return output(cmd)
}

// Refs returns HEAD, the refs and the stash. For a linked work tree, it returns only what is not shared.
func (r Repository) Refs(ctx context.Context) (State, error) {
	args := []string{"for-each-ref", "--format=%(objectname) %(refname) %(HEAD) %(symref)"}
	if _, err := os.Lstat(filepath.Join(files.GitCommonDir(r.Dir), "reftable")); err == nil {
		args = append(args, "--include-root-refs") // such as CHERRY_PICK_HEAD, which is otherwise a file
	}
	refs, err := r.git(ctx, "", args...)
	if err != nil {
		return nil, err
	}
	state, isLinked := State{}, files.GitCommonDir(r.Dir) != r.Dir
	for line := range strings.Lines(refs) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 3)
		value, name := fields[0], fields[1]
		isCurrent, leadsTo := fields[2][0] == '*', fields[2][2:]
		if leadsTo != "" {
			value = symbolic + leadsTo
		} else if isCurrent {
			state[Head] = symbolic + name
		}
		if name != Head && !passingFiles[name] && (!isLinked || !isSharedRef(name)) {
			state[name] = value
		}
	}
	if state[Head] == "" {
		if state[Head], err = r.ReadHead(ctx); err != nil {
			return nil, err
		}
	}
	return state, r.addStash(ctx, state)
}

// ReadHead returns the value of HEAD, also if that is detached or on a branch with no commit yet.
func (r Repository) ReadHead(ctx context.Context) (string, error) {
	if branch, err := r.git(ctx, "", "symbolic-ref", "-q", Head); err == nil {
		return symbolic + strings.TrimSpace(branch), nil
	}
	object, err := r.git(ctx, "", "rev-parse", "--verify", Head)
	return strings.TrimSpace(object), err
}

// TrackedFolders returns every folder of a work tree in which git has files, at any depth.
func TrackedFolders(ctx context.Context, workTree string) (map[string]bool, error) {
	out, err := Repository{Dir: files.GitDirOf(workTree)}.git(ctx, "", "ls-files", "-z")
	folders := map[string]bool{}
	for name := range strings.SplitSeq(out, "\x00") {
		for end := strings.LastIndexByte(name, '/'); end > 0 && !folders[name[:end]]; end = strings.LastIndexByte(name[:end], '/') {
			folders[name[:end]] = true
		}
	}
	return folders, err
}

// IsTracked reports whether git has a file of a work tree. If git cannot say, it counts as tracked.
func IsTracked(ctx context.Context, workTree, name string) bool {
	out, err := Repository{Dir: files.GitDirOf(workTree)}.git(ctx, "", "ls-files", "--", name)
	return out != "" || err != nil
}

// IsIgnored reports whether git passes over an untracked file of a work tree. If git cannot say, it does not.
func IsIgnored(ctx context.Context, workTree, name string) bool {
	cmd := Repository{Dir: files.GitDirOf(workTree)}.command(ctx, "ls-files", "--others", "--ignored", "--exclude-standard", "--", name)
	cmd.Dir = workTree
	out, _ := output(cmd)
	return out != ""
}
