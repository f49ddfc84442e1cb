package e2e

import (
	"encoding/csv"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chronoguard/chronoguard/internal/testenv"
)

func TestTheReportSaysWhoAllowedWhat(t *testing.T) {
	w := newWorld(t)
	c := w.guard(w.probe("--env production --name =cmd|calc --hold 0s")...)
	c.call("put", `{"key":"a"}`)
	w.run("approve", w.heldID(), "--yes")
	c.put("a")
	c.call("put", `{"key":"b;=1+1"}`)
	w.run("deny", w.heldID())
	c.succeeds("echo", `{}`)
	w.guard(w.probe("--mode log")...).put("c")
	w.run("undo", "--yes")

	report := w.list("audit", "report")
	equal(t, column(report, "decision"), "approved denied allowed")
	equal(t, column(report, "status"), "done not_run compensated")
	me := must(user.Current()).Username
	equal(t, column(w.list("audit", "report", "--env", "Production", "--by", me), "via"), "terminal terminal")
	table := must(csv.NewReader(strings.NewReader(w.run("audit", "report", "--csv"))).ReadAll())
	equal(t, table[2][1], "'=cmd|calc")
	contains(t, table[2][slices.Index(table[0], "arguments")], ";'=1+1")

	check(os.WriteFile(filepath.Join(w.home, "audit.jsonl"), []byte(strings.Replace(w.auditLog(), `"denied"`, `"approved"`, 1)), 0o600))
	contains(t, w.exits(1, "audit", "report"), "vouches for NONE")
}

func TestTheReportCoversEveryMachineOfATeam(t *testing.T) {
	here := newWorld(t)
	there, team := anotherWorld(t), "CHRONOGUARD_STORE="+testenv.StartPostgres(t).URL
	here.env, there.env = append(here.env, team), append(there.env, team)
	here.guard(here.probe("--mode log")...).put("a")
	c := there.guard(there.probe("--env staging")...)
	for _, decision := range [][]string{{"approve", "--yes"}, {"deny"}} {
		id := c.begin("put", `{"key":"b"}`)
		here.run(append(decision, here.heldID())...)
		c.await(id)
	}
	report := here.list("audit", "report")
	equal(t, column(report, "decision"), "allowed approved denied")
	equal(t, column(report, "vouched"), "true false false")
	contains(t, here.run("audit", "report", "--env", "staging"), "vouches for 0", "team's store")
}

func TestACommandOfWhichNothingCameBackIsNotReportedAsUndone(t *testing.T) {
	a := newWorld(t).agent("--mode log")
	a.bash("./notify.sh")
	a.bash("touch made")
	a.run("undo", "--yes")
	equal(t, column(a.list("audit", "report"), "status"), "nothing_to_restore compensated")
}
