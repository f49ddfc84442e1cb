package demo

import (
	"cmp"
	"path/filepath"

	"github.com/chronoguard/chronoguard/examples/server-demo/shop"
)

// Tell plays the story on standard output.
func (d *Demo) Tell() error {
	d.rescueFolder()
	d.rescueMigration()
	d.rescueTable()
	d.rollBackOrder()
	d.chapter("Every call, decision and undo is in a hash-chained log.")
	d.run("audit", "verify")
	return d.err
}

func (d *Demo) rescueFolder() {
	d.chapter("An agent deletes a folder from its own shell. The hook has taken a snapshot, so the files come back.")
	d.createProject()
	d.showProject()
	d.removeThroughHook("src")
	d.showProject()
	d.run("undo", "--yes")
	d.showProject()
}

func (d *Demo) rescueMigration() {
	d.chapter("The agent writes a migration that drops a column, and runs it. The file and the data go back together.\n" +
		"   This database is SQLite; with --database, the same holds for PostgreSQL and MySQL.")
	d.err = cmp.Or(d.err, shop.CreateCustomers(d.ctx, d.projectDatabase()))
	d.showCustomer()
	d.migrateThroughHook("ALTER TABLE customers DROP COLUMN email;")
	d.showCustomer()
	d.run("undo", "--yes")
	d.showCustomer()
}

func (d *Demo) rescueTable() {
	d.chapter("An agent wipes a table, on a server that knows nothing of undo. With --database, the rows come back.")
	d.err = cmp.Or(d.err, shop.CreateCustomers(d.ctx, d.database()))
	d.connectAnalyst()
	defer d.disconnect()
	d.call("execute_sql", `{"sql":"DELETE FROM customers"}`)
	d.call("execute_sql", `{"sql":"SELECT count(*) FROM customers"}`)
	d.run("undo", "--yes")
	d.call("execute_sql", `{"sql":"SELECT count(*) FROM customers"}`)
}

func (d *Demo) database() string { return filepath.Join(d.scratch, "shop.db") }

func (d *Demo) connectAnalyst() {
	d.connect([]string{"--mode", "auto", "--database", "auto", "--agent", "analyst"}, d.database())
}

func (d *Demo) rollBackOrder() {
	d.chapter("Behind `guard --mode gate --saga`, reads pass. Writes wait for a person, who sees whether they can be undone.")
	d.connect([]string{"--mode", "gate", "--saga", "--agent", "shopper"})
	defer d.disconnect()
	d.call("list_records", `{}`)
	d.call("create_record", `{"name":"order 1001"}`)
	d.call("send_email", `{"to":"customer@example.com","subject":"Order 1001 is confirmed"}`)

	d.chapter("A write fails. The steps before it are rolled back, and the agent is told what could not be.")
	d.call("charge_payment", `{"amount":250,"customer":"c-42"}`)

	d.chapter("Another agent's message is held for the next result, so it costs no turn. The record is gone.")
	d.run("send", "--to", "shopper", "--from", "agent-2", "the customer has a second card on file")
	d.call("list_records", `{}`)
}

// LeaveCallWaiting makes one more call, for a person to decide on the page. It does not wait for the answer.
func (d *Demo) LeaveCallWaiting() error {
	d.chapter("The page has the whole story, and one more call that waits for you.")
	d.connectAnalyst()
	if d.err == nil {
		d.begin("execute_sql", `{"sql":"DELETE FROM customers WHERE plan = 'free'"}`)
	}
	return d.err
}
