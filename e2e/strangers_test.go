package e2e

import (
	"fmt"
	"strings"
	"time"
)

// These cases of TestImages are about connections that open and close during a command.

// clientCommand returns the line by which the server's own client runs a statement, over a connection of its own.
func (b *backend) clientCommand(statement string) string {
	if b.isPostgres() {
		return fmt.Sprintf("psql -q '%s' -c %q", b.address, statement)
	}
	return fmt.Sprintf("%s --no-defaults -h127.0.0.1 -P%d -u%s -phunter2secret %[3]s -e %q 2> /dev/null", b.mysql.Client, b.mysql.Port, b.name, statement)
}

func (b *backend) countsConnections() bool {
	return !b.isPostgres() || b.ask("SHOW server_version_num") >= "150000"
}

func longUnwatchedCommandOwnsNoNewRows(b *backend) {
	b.stock()
	before := b.dump()
	duringLongCommand := func(statement string) {
		b.prompt("build")
		call := b.begin(b.shellCall("./build"))
		b.do(statement)
		time.Sleep(longEnoughToSave)
		b.agent.end(call)
	}
	duringLongCommand("DELETE FROM orders")
	b.run("undo", "--yes")
	b.hasDump(before)

	duringLongCommand("UPDATE users SET plan = 'paid' WHERE id = 1")
	withMine := b.dump()
	contains(b, b.exits(1, "undo", "--yes"), "may be someone else's", "unwatched", "--force")
	b.hasDump(withMine)
}

func watchedCommandOwnsOnlyItsConnections(b *backend) {
	b.stock()
	// The hooks connect for the project's other databases too, which must not count against this one.
	forTests := b.name + "_test"
	if b.isPostgres() {
		b.do("CREATE DATABASE " + forTests)
	} else {
		check(b.mysql.AsRoot(fmt.Sprintf("CREATE DATABASE %s; GRANT ALL ON %[1]s.* TO %s@'127.0.0.1'", forTests, b.name)))
	}
	b.write(".env.test", "DATABASE_URL="+strings.Replace(b.address, "/"+b.name+"?", "/"+forTests+"?", 1)+"\n")
	b.write(".env.development", "OLD_DATABASE_URL="+strings.Replace(b.address, "/"+b.name+"?", "/missing?", 1)+"\n")
	b.watched().proven()
	migration := b.clientCommand("ALTER TABLE users ADD COLUMN age int")
	update := b.clientCommand("UPDATE users SET plan = 'paid' WHERE id = 1")

	if b.countsConnections() {
		before := b.dump()
		equal(b, b.runsScript(update+";"+b.clientCommand("DELETE FROM orders")+";"+b.clientCommand("DELETE FROM users WHERE id = 2")), "")
		b.isUndoneAndRedone(before)
	}

	b.prompt("migrate")
	job := b.jobWith(migration + "; echo started; " + awaitsGo)
	call := b.begin(b.shellCall(job))
	shell, _ := b.startInShell(job)
	b.do("INSERT INTO users (email) VALUES ('from a cron job')")
	b.letGo()
	check(shell.Wait())
	b.end(call)
	if b.countsConnections() {
		both := b.dump()
		contains(b, b.exits(1, "undo", "--yes"), "2 connections were made meanwhile, and the command made only 1")
		b.hasDump(both)
	}
}
