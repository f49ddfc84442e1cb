package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/chronoguard/chronoguard/internal/testenv"
)

// awaitsWatcher gives the watcher time to note how the files stand, even on a busy machine.
var awaitsWatcher = fmt.Sprint("sleep ", longEnoughToSave.Seconds())

// linkedAgent is watched, in a project where a and b are names of one file.
func linkedAgent(t *testing.T) *agent {
	a := newWorld(t).quick().agent(unasked).watched()
	a.sh("echo old > a; ln a b")
	return a.proven()
}

// runsBesidePerson has the agent run a script in two halves, between which a person runs a command.
func (a *agent) runsBesidePerson(first, persons, second string) {
	job := a.jobWith(first + "; echo started; " + awaitsGo + "; " + second)
	call := a.begin(a.shellCall(job))
	shell, _ := a.startInShell(job)
	a.sh(persons)
	a.letGo()
	check(shell.Wait())
	a.end(call)
}

// On ext4 and XFS, one of the next new files usually gets the inode of a removed one.
func TestANewFileIsNotTakenForAHardLinkWhoseInodeItHas(t *testing.T) {
	const makesFiles = "for i in $(seq 300); do echo mine > mine$i; done"
	for name, afterwards := range map[string]string{
		"left alone":             "true",
		"changed by the command": "for f in mine*; do echo agent >> $f; done",
	} {
		t.Run(name, func(t *testing.T) {
			a := linkedAgent(t)
			a.runsBesidePerson("rm a b", makesFiles, afterwards)
			a.run("undo", "--yes")
			equal(t, a.sh("cat mine* | sort -u"), "mine\n")
			equal(t, a.sh("cat a; test a -ef b && echo linked"), "old\nlinked\n")
		})
	}
}

func TestAPersonsWriteToAFileWithHardLinksStays(t *testing.T) {
	for name, c := range map[string]struct{ script, written string }{
		"the command has removed the other name":  {"rm a", "b"},
		"the command has replaced the other name": {"sed -i s/old/agent/ a", "b"},
		"the command has written to the other":    {"echo agent >> a", "b"},
		"the command has written to this name":    {"echo agent >> a", "a"},
		"the command has written to both":         {"echo agent >> a; echo agent >> b", "b"},
		"the command has moved the other":         {"echo agent >> a; mv a c", "b"},
	} {
		t.Run(name, func(t *testing.T) {
			a := linkedAgent(t)
			a.runsBesidePerson(c.script, awaitsWatcher+"; echo mine >> "+c.written, "true")
			contains(t, a.exits(1, "undo", "--yes"), "may be yours")
			contains(t, a.read(c.written), "mine")
		})
	}
}

func TestACommandsWritesThroughSeveralHardLinksAreItsOwn(t *testing.T) {
	for name, second := range map[string]string{
		"another name":    "echo 2 >> b",
		"new times":       "touch -d yesterday b",
		"a passing name":  `t=$(mktemp -d); ln a $t/c; sleep 1; echo 2 >> $t/c; rm -r $t`,
		"after a move":    "mv a c; sleep 1; echo 2 >> b",
		"only a new name": "mv a c",
	} {
		t.Run(name, func(t *testing.T) {
			a := linkedAgent(t)
			look := a.oracle()
			before := look()
			a.runsBesidePerson("echo 1 >> a", awaitsWatcher, second)
			a.run("undo", "--yes")
			sameState(t, look(), before)
		})
	}
}

// linksOfTheCommand are scripts that leave b as a second name of a, in a project that had no hard link.
var linksOfTheCommand = map[string]string{
	"a new file":             "rm a; echo agent > a; ln a b",
	"a file that it changed": "echo agent >> a; ln a b",
}

func unlinkedAgent(t *testing.T) *agent {
	a := newWorld(t).quick().agent(unasked).watched()
	a.sh("echo old > a")
	return a.proven()
}

func TestAPersonsWriteToAFileThatTheCommandHasLinkedStays(t *testing.T) {
	for name, script := range linksOfTheCommand {
		for _, written := range []string{"a", "b"} {
			t.Run(name+"/"+written, func(t *testing.T) {
				a := unlinkedAgent(t)
				a.runsBesidePerson(script, awaitsWatcher+"; echo mine >> "+written, "true")
				contains(t, a.exits(1, "undo", "--yes"), "may be yours")
				contains(t, a.read(written), "mine")
			})
		}
	}
}

func TestACommandsWritesThroughItsOwnHardLinksAreItsOwn(t *testing.T) {
	for name, script := range linksOfTheCommand {
		for way, second := range map[string]string{
			"the new name":      "echo 2 >> b",
			"a name in a cache": "echo 2 >> ~/.cache/c",
			"a new mode":        "chmod +x ~/.cache/c",
		} {
			t.Run(name+"/"+way, func(t *testing.T) {
				a := unlinkedAgent(t)
				a.runsBesidePerson(script+"; mkdir -p ~/.cache; ln a ~/.cache/c", awaitsWatcher, second)
				a.run("undo", "--yes")
				equal(t, a.sh("cat a; test -e b || test -x a || echo as before"), "old\nas before\n")
			})
		}
	}
}

// Each file system counts its inodes by itself, and a new tmpfs starts from the same number.
func TestAFileOnAnotherDiskIsNotTakenForAHardLink(t *testing.T) {
	a := newWorld(t).quick().agent(unasked).watched()
	for _, folder := range []string{a.path("disk"), a.path("../disk")} {
		check(os.Mkdir(folder, 0o755))
		if exec.Command("mount", "-t", "tmpfs", "tmpfs", folder).Run() != nil {
			testenv.Lacks(t, "the right to mount a small disk")
		}
		t.Cleanup(func() { check(exec.Command("umount", "--lazy", folder).Run()) })
	}
	a.sh("echo mine > disk/mine; echo old > ~/disk/a; ln ~/disk/a ~/disk/b")
	a.proven().runsScript("echo agent >> ~/disk/a")
	a.run("undo", "--yes")
	equal(t, a.sh("cat disk/mine ~/disk/b"), "mine\nold\n")
}

// git stash does this: it removes an untracked name, and writes the tracked one anew.
func TestHardLinksComeBackThoughANameWasMadeAnewWithItsOldInode(t *testing.T) {
	a := linkedAgent(t)
	look := a.oracle()
	before := look()
	a.runsScript(`inode=$(stat -c %i a); rm a b; for i in $(seq 300); do echo old > t$i; done
		mv "$(find . -inum $inode | grep . || echo t1)" a; rm t*`)
	a.run("undo", "--yes")
	sameState(t, look(), before)
}
