package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// holds checks, without running them, which of some commands are held or denied.
func (a *agent) holds(want map[string]bool) {
	a.Helper()
	for command, isHeld := range want {
		equal(a, fmt.Sprint(command, ": ", a.isHeld(a.shellCall(command))), fmt.Sprint(command, ": ", isHeld))
	}
}

// request returns the id of the request that a call leaves.
func (a *agent) request(call members) string {
	a.Helper()
	asking := *a
	asking.flags = []string{"--mode", "auto", "--hold", "0s"}
	equal(a, asking.isHeld(call), true)
	return a.heldID()
}

func TestAnAllowanceCoversOneKindOfCallInOneProject(t *testing.T) {
	a := newWorld(t).agent(unasked)
	a.seed()
	contains(t, a.run("approve", a.request(a.shellCall("git push origin main")), "--yes", "--always"), "always allowed in ~/project: git push")
	a.holds(map[string]bool{
		"git push -u origin topic 2>&1 | tail": false, "git push --force": true, "git push && npm publish": true, "git push; touch x": true, "npm publish": true,
	})
	other := a.agentIn("../other")
	other.seed()
	other.holds(map[string]bool{"git push": true})
	other.session = a.session // the agent has gone there
	other.holds(map[string]bool{"git push": true})
	contains(t, a.run("audit", "report", "--json"), `"allowance"`)

	a.config("rules: [{name: pushes, when: 'commands.exists(c, \"push\" in c)', action: ask}]")
	id := a.request(a.shellCall("git push"))
	contains(t, a.exits(1, "approve", id, "--yes", "--always"), "one at a time")
	a.run("deny", id)
	a.config("rules: []")

	a.run("grants", "revoke", a.list("grants")[0].Get("id").Str)
	a.holds(map[string]bool{"git push origin topic": true})
}

func TestAnAllowanceEndsWhenTheCommandsFileChanges(t *testing.T) {
	a := newWorld(t).agent(unasked)
	const command = "cd db && psql dev -f fix.sql > fix.log"
	a.sh("mkdir db; echo 'INSERT INTO t VALUES (1);' > db/fix.sql")
	a.run("approve", a.request(a.shellCall(command)), "--yes", "--always")
	a.sh("echo 'INSERT 0 1' > db/fix.log")
	a.holds(map[string]bool{command: false})
	a.sh("echo 'DROP SCHEMA public CASCADE;' > db/fix.sql")
	a.holds(map[string]bool{command: true})
	contains(t, a.exits(1, "approve", a.request(a.shellCall(`psql dev -c "$SQL"`)), "--yes", "--always"), "one at a time")
}

func TestATeamsRulesOutlastTheirFileForTheSession(t *testing.T) {
	a := newWorld(t).agent(unasked)
	a.seed()
	a.write(".chronoguard.yaml", `rules: [{when: '["make", "clean"] in commands', action: deny}]`)
	a.bash("git stash -qu")
	a.holds(map[string]bool{"make clean": true})
	a.session = "the next one"
	a.holds(map[string]bool{"make clean": false})
}

func TestAnAllowedEditOutsideTheProjectIsOfThatFileOnly(t *testing.T) {
	a := newWorld(t).agent(unasked)
	a.run("approve", a.request(a.writeCall("../notes.md", "one")), "--yes", "--always")
	equal(t, a.isHeld(a.writeCall("../notes.md", "two")), false)
	equal(t, a.isHeld(a.writeCall("../.bashrc", "two")), true)
}

func TestTheAgentCannotGiveItselfAnAllowanceOrTrust(t *testing.T) {
	a := newWorld(t).agent(unasked)
	a.write(".chronoguard.yaml", "rules: [{action: allow}]")
	id := a.request(a.shellCall("git push"))
	a.holds(map[string]bool{"chronoguard approve " + id + " --yes --always": true, "chronoguard trust --yes": true, "echo 'rules: []' > .chronoguard.yaml": true})
	a.env = append(a.env, "CLAUDECODE=1")
	contains(t, a.exits(1, "approve", id, "--yes", "--always"), "is for a person")
	contains(t, a.exits(1, "trust", "--yes"), "is for a person")
}

func TestRulesSeeEachCommandOfALine(t *testing.T) {
	a := newWorld(t).agent("--mode gate --on-no-tty deny")
	a.config(`rules:
  - {when: 'commands.exists(c, c[0] == "cat" && ".env" in c)', action: deny}
  - {when: 'commands.all(c, c[0] in ["cd", "make"])', action: allow}`)
	a.holds(map[string]bool{
		"cd src && make": false, "CI=1 make > log": false, "make; touch x": true, "make $(touch x)": true, "make > ~/.bashrc": true,
		"cat README.md": false, "ls && bash -c 'cat .env'": true,
	})
	equal(t, a.isHeld(a.writeCall("a.txt", "no command")), true)
}

func TestATeamsRulesTightenAtOnceAndAllowOnlyAsTrusted(t *testing.T) {
	a := newWorld(t).agent(unasked)
	a.seed()
	const rules = `rules:
  - {name: no make clean, when: '["make", "clean"] in commands', action: deny}
  - {when: 'commands.all(c, c[0] == "npm")', action: allow}
  - {when: 'commands.exists(c, c[0] == "touch")', action: ask}
`
	a.write(".chronoguard.yaml", rules)
	a.holds(map[string]bool{"make clean": true, "touch x": true, "npm run migrate": true, "make": false})
	a.exits(2, "trust")
	contains(t, a.agentIn("src").run("trust", "--yes"), "no make clean", "1 rule")
	a.holds(map[string]bool{"make clean": true, "npm run migrate": false})
	a.write(".chronoguard.yaml", "\ufeff"+strings.ReplaceAll(rules, "\n", "\r\n")) // as a checkout on Windows has it
	a.holds(map[string]bool{"npm run migrate": false})

	a.config(`rules:
  - {when: '["npm", "publish"] in commands', action: ask}
  - {when: '["touch", "mine"] in commands', action: deny, name: my own}
  - {when: 'commands.all(c, c[0] == "make")', action: allow}`)
	a.holds(map[string]bool{"npm publish": true, "make clean": true, "make deploy": false})
	contains(t, a.event("PreToolUse", a.shellCall("touch mine")), "my own")

	a.write(".chronoguard.yaml", rules+"# one more line\n")
	a.holds(map[string]bool{"npm run migrate": true})
	a.write(".chronoguard.yaml", rules+"mode: log\n")
	a.holds(map[string]bool{"mkdir x": true, "ls": false})
	contains(t, a.exits(2, "trust", "--yes"), "line 5", "mode")
}
