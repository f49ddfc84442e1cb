package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestAWatchedCommandsConnectionsDecideWhatIsImaged(t *testing.T) {
	t.Parallel()
	server := databaseServers["PostgreSQL"](t)
	start := func(t *testing.T) (b *backend, deletes string) {
		b = newWorld(t).quick().backendOn(server)
		b.stock()
		b.watched().proven()
		return b, fmt.Sprintf("psql -q '%s' -c 'DELETE FROM orders'", b.address)
	}

	t.Run("the image is refreshed when it connects", func(t *testing.T) {
		b, deletes := start(t)
		job := b.jobWith("echo started; " + awaitsGo + "; " + deletes)
		call := b.begin(b.shellCall(job))
		shell, _ := b.startInShell(job)
		b.do("INSERT INTO users (email) VALUES ('before it connects')")
		before := b.dump()
		b.letGo()
		check(shell.Wait())
		b.end(call)
		contains(t, b.isUndoneAndRedone(before), "!not watched")
	})

	t.Run("without a connection the rows are not its work", func(t *testing.T) {
		b, _ := start(t)
		job := b.jobWith("touch file")
		call := b.begin(b.shellCall(job))
		b.inShell(job)
		b.do("DELETE FROM orders")
		b.end(call)
		contains(t, b.run("undo", "--yes"), "1 step undone", "!database")
		equal(t, b.ask("SELECT count(*) FROM orders"), "0")
	})

	t.Run("one without an image is asked about once", func(t *testing.T) {
		b, deletes := start(t)
		b.flags = strings.Fields(unasked)
		contains(t, b.runsScript(deletes), "Permission denied", "of which no image is kept")
		equal(t, b.ask("SELECT count(*) FROM orders"), "3")

		b.flags = strings.Fields("--mode auto")
		done := make(chan string)
		go func() { done <- b.runsScript(deletes) }()
		id := b.heldID()
		contains(t, b.run("approvals", id), "connects to the database "+b.name, "this session")
		b.run("approve", id, "--yes")
		<-done
		equal(t, b.ask("SELECT count(*) FROM orders"), "0")

		b.flags = strings.Fields(unasked)
		equal(t, b.runsScript(deletes), "")
		contains(t, b.run("undo", "--dry-run"), "where nothing is undone")
	})
}
