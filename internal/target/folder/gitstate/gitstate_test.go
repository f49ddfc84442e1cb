package gitstate

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/chronoguard/chronoguard/internal/testenv"
)

func TestReversedChangesLeadBack(t *testing.T) {
	const setUp = `git init -q -b main .; echo a > a; git add a; git commit -qm one; git branch feat
		for n in 1 2 3; do echo $n > a; git stash -q; done; echo n > new; git add -N new; git update-index --assume-unchanged a`
	for _, command := range []string{
		"git stash drop stash@{1}", "git stash clear", "git branch -m feat feat/x", "git add -A && git commit -qm two",
		"git checkout -q --detach", "git update-index --no-assume-unchanged a", "git symbolic-ref refs/heads/trunk refs/heads/main",
	} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			workTree := t.TempDir()
			repository := Repository{Dir: filepath.Join(workTree, ".git")}
			const listing = "cat .git/HEAD; git for-each-ref; git stash list --format='%H %gs'; git ls-files -sv; git status --short"
			want := run(t, workTree, setUp+";"+listing)
			before := stateOf(t, repository)
			if run(t, workTree, "("+command+") > /dev/null;"+listing) == want {
				t.Fatal("the command changed nothing")
			}
			if err := repository.Apply(t.Context(), Diff(before, stateOf(t, repository)).Reversed()); err != nil {
				t.Fatal(err)
			}
			if got := run(t, workTree, listing); got != want {
				t.Errorf("got\n%swant\n%s", got, want)
			}
		})
	}
}

func run(t *testing.T, folder, script string) string {
	testenv.Program(t, "git")
	testenv.NeedsUnix(t, "a POSIX shell")
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = folder
	cmd.Env = append(cmd.Environ(), "GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@example.com", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@example.com")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return string(out)
}

func stateOf(t *testing.T, repository Repository) State {
	state, err := repository.Now(t.Context(), true)
	if err != nil {
		t.Fatal(err)
	}
	return state
}

func TestAnUnknownFileOfGitsCountsAsState(t *testing.T) {
	for name, want := range map[string]Role{
		"config": Setting, "hooks/pre-push": Setting, "MERGE_HEAD": Operation, "something-new": Operation, "refs/heads/main": RefStore,
		"logs/refs/stash": RefStore, "logs/HEAD": Passing, "index": Index, "index.lock": Passing, "objects/pack/x.pack": ObjectStore,
	} {
		if got := RoleOf(name); got != want {
			t.Errorf("%s has the role %d, want %d", name, got, want)
		}
	}
}
