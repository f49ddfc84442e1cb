package e2e

import (
	"crypto/sha256"
	"database/sql"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/chronoguard/chronoguard/internal/testenv"
)

// damageCopyOf spoils the stored copy of a small file's content.
func (w *world) damageCopyOf(content string) {
	db := must(sql.Open("sqlite", filepath.Join(w.home, "snapshots", "snapshots.db")))
	digest := sha256.Sum256([]byte(content))
	equal(w, must(must(db.Exec(`UPDATE chunks SET data = x'00' WHERE digest = ?`, digest[:])).RowsAffected()), 1)
	check(db.Close())
}

func TestADamagedCopyIsStoredAgain(t *testing.T) {
	for name, between := range map[string]string{"the file is read again": "touch precious", "the file is unchanged": "true"} {
		t.Run(name, func(t *testing.T) {
			a := newWorld(t).agent(unasked)
			a.write("precious", "precious\n")
			a.sh("sleep 0.1") // or the file is too fresh for its copy to be trusted
			a.bash("touch other")
			a.damageCopyOf("precious\n")
			a.sh(between)
			a.bash("rm precious")
			a.run("undo", "--step", "2", "--yes")
			equal(t, a.read("precious"), "precious\n")
		})
	}
}

func TestDoctorFindsADamagedCopy(t *testing.T) {
	a := newWorld(t).agent(unasked)
	a.sh("echo lost > lost; echo kept > kept")
	a.bash("rm lost kept")
	a.damageCopyOf("lost\n")
	contains(t, a.exits(1, "doctor"), "✗ snapshots", "damage was found")
	equal(t, column(a.list("undo", "--dry-run"), "would"), "partial")
	contains(t, a.exits(1, "undo", "--yes"), "lost has lost its copy")
	equal(t, a.read("kept"), "kept\n")
}

func TestATurnWhoseFirstSnapshotsWereDroppedIsUndoneAsFarAsItCanBe(t *testing.T) {
	a := newWorld(t).agent("--mode log --snapshot-size 3MB")
	a.write("last", "last\n")
	for range 8 {
		a.bash("head -c 500000 /dev/urandom > data")
	}
	a.bash("rm last")
	contains(t, column(a.list("log"), "undoable"), "true true", "false")
	forecast := column(a.list("undo", "--dry-run"), "would")
	results := rows(a.exits(1, "undo", "--yes", "--json"))
	equal(t, column(results, "status"), forecast)
	contains(t, column(results, "detail"), "put back", "has been pruned")
	equal(t, a.read("last"), "last\n")
}

func TestAnUndoWorksWhenTheStateFoldersDiskIsFull(t *testing.T) {
	a := newWorld(t).agent(unasked)
	disk := filepath.Dir(a.home)
	if exec.Command("mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk).Run() != nil {
		testenv.Lacks(t, "the right to mount a small disk")
	}
	t.Cleanup(func() { check(exec.Command("umount", disk).Run()) })
	a.write("src/a", "precious\n")
	a.bash("rm -rf src")
	contains(t, a.sh("cat /dev/zero > "+filepath.Join(disk, "filler")), "No space")
	a.run("undo", "--yes")
	equal(t, a.read("src/a"), "precious\n")
}
