package e2e

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/chronoguard/chronoguard/internal/testenv"
	"github.com/chronoguard/chronoguard/internal/text/diff"
)

// seededCommandsLoseNothing has a second writer add rows of its own between the agent's commands, and during some.
// The model is the dump of the agent's tables before each command, and the count of the writer's rows.
func seededCommandsLoseNothing(b *backend) {
	b.stock()
	b.do("CREATE TABLE visits (id int PRIMARY KEY)")
	visits := 0
	visit := func() string {
		visits++
		return fmt.Sprintf("INSERT INTO visits VALUES (%d)", visits)
	}
	agents := func() string {
		lines := slices.Collect(strings.Lines(b.dump()))
		return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, "INSERT") && strings.Contains(line, "visits") }), "")
	}
	for seed := range uint64(size(1, 20)) {
		random := rand.New(rand.NewPCG(seed, 25))
		var states, story []string
		for range 1 + random.IntN(4) {
			states = append(states, agents())
			story = append(story, b.drawStatement(random, len(story)))
			b.prompt("go on")
			b.scriptThatMayFail(story[len(story)-1])
			if states[len(states)-1] == agents() {
				states = states[:len(states)-1]
			}
			if random.IntN(2) == 0 {
				b.do(visit())
			}
		}
		for _, want := range slices.Backward(states) {
			said := b.run("undo", b.lastImageStep(), "--yes")
			if got := agents(); got != want {
				b.Fatalf("seed %d: %q\n%s\n%s", seed, story, said, diff.Text("dump", want, got))
			}
		}
		b.meetsWriter(visit())
		equal(b, b.ask("SELECT count(*) FROM visits"), fmt.Sprint(visits))
	}
}

// lastImageStep returns the id of the newest step on the database that is not undone.
func (b *backend) lastImageStep() string {
	for _, step := range b.list("log") {
		if step.Get("status").Str == "done" && strings.Contains(step.Get("touches").Raw, `"`+b.name) && !strings.Contains(step.Get("touches").Raw, "visits") {
			return step.Get("id").Raw
		}
	}
	b.Fatal("no step is left")
	return ""
}

func (b *backend) scriptThatMayFail(statement string) {
	call, db := b.begin(b.shellCall("./tidy")), b.connect(b.address)
	_, _ = db.Exec(statement) // an earlier one may have dropped what it needs
	check(db.Close())
	b.end(call)
}

// meetsWriter runs a command while another connection writes, whose row no undo may take unasked.
func (b *backend) meetsWriter(statement string) {
	writer := b.connect(b.address)
	check(writer.Ping())
	b.prompt("beside a writer")
	call := b.begin(b.shellCall("./tidy"))
	must(writer.Exec(statement))
	check(writer.Close())
	b.end(call)
	contains(b, b.exits(1, "undo", "--yes"), "may be someone else's")
}

func (b *backend) drawStatement(random *rand.Rand, n int) string {
	user := 1 + random.IntN(3)
	all := []string{
		fmt.Sprint("DELETE FROM users WHERE id = ", user), fmt.Sprint("UPDATE orders SET total = total + 1 WHERE buyer >= ", user),
		fmt.Sprintf("INSERT INTO users (email) VALUES ('user %d')", n), fmt.Sprintf("UPDATE users SET email = concat(email, '%d')", n),
		"TRUNCATE orders", "DROP TABLE orders", "ALTER TABLE orders DROP COLUMN total", "ALTER TABLE orders RENAME TO sales",
		fmt.Sprintf("ALTER TABLE users ADD COLUMN c%d int DEFAULT %d", n, user), fmt.Sprintf("CREATE INDEX i%d ON users (plan)", n),
		fmt.Sprintf("CREATE TABLE copy%d AS SELECT email FROM users", n), fmt.Sprintf("CREATE VIEW v%d AS SELECT id FROM users", n),
		"DELETE FROM copy0", "ALTER TABLE users RENAME COLUMN email TO mail",
	}
	return all[random.IntN(len(all))]
}

// killsLoseNothing ends a refresh and a rebuild at moments that are spread over their run.
func killsLoseNothing(b *backend) {
	b.stock()
	b.do("CREATE TABLE large (id int PRIMARY KEY, body text); INSERT INTO large VALUES (1, repeat('x', 200))")
	for rows := 1; rows < 4000; rows *= 2 {
		b.do(fmt.Sprintf("INSERT INTO large SELECT id + %d, body FROM large", rows))
	}
	before, databases := b.dump(), b.ask(b.pick("SELECT datname FROM pg_database ORDER BY 1", "SHOW DATABASES"))
	rounds, took := size(2, 20), time.Duration(0)
	for round := range rounds + 1 {
		b.prompt("break it")
		killAfter(took*time.Duration(round)/time.Duration(2*rounds), b.hookCommand("PreToolUse", b.shellCall("./killed")))
		b.awaitsNoSession()
		b.prompt("break it again")
		b.script("ALTER TABLE large DROP COLUMN body; DROP TABLE orders; DELETE FROM users WHERE id = 1")
		after, step := b.dump(), b.lastImageStep()
		if round > 0 {
			killAfter(took*time.Duration(round)/time.Duration(rounds+1), b.command("undo", step, "--yes"))
			b.awaitsNoSession()
			if now := b.dump(); b.isPostgres() && now != before && now != after {
				b.Fatalf("a kill has left a state that never was:\n%s", diff.Text("dump", before, now))
			}
		}
		began := time.Now()
		b.run("undo", step, "--yes")
		took = max(took, time.Since(began))
		b.hasDump(before)
	}
	b.awaitsNoSession()
	equal(b, b.ask(b.pick("SELECT datname FROM pg_database ORDER BY 1", "SHOW DATABASES")), databases)
}

// awaitsNoSession returns once the server has noticed that each connection has gone, with its locks.
func (b *backend) awaitsNoSession() {
	query := b.pick("SELECT count(*) FROM pg_stat_activity WHERE usename = current_user", "SELECT count(*) FROM information_schema.PROCESSLIST")
	testenv.Eventually(b, "the connections to end", func() bool { return b.ask(query) == "1" })
}

func killAfter(wait time.Duration, cmd *exec.Cmd) {
	check(cmd.Start())
	time.Sleep(wait)
	_ = cmd.Process.Kill() // it may have ended
	_ = cmd.Wait()
}
