package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/testenv/slackmock"
)

type workspace struct {
	*slackmock.Server
	*world
	settings string
}

func (w *world) slack(more string) workspace {
	s := workspace{Server: slackmock.Start(), world: w}
	w.Cleanup(s.Close)
	s.settings = fmt.Sprintf("slack:\n  channel: %s\n  approvers: [U01, U02]\n  bot-token: %s\n  app-token-file: %s\n  api-url: %s\n%s",
		slackmock.Channel, slackmock.BotToken, w.write("app-token", slackmock.AppToken+"\r\n"), s.URL, more)
	w.config(s.settings)
	return s
}

// shown waits for a message that has all the texts, and for a socket.
func (s workspace) shown(texts ...string) (found slackmock.Message) {
	s.Helper()
	eventually(s, fmt.Sprint("Slack to show ", texts), func() bool {
		state := s.State()
		for _, found = range state.Messages {
			whole := found.User + found.Text + strings.NewReplacer(`\u003c`, "<", `\u003e`, ">", `\u0026`, "&").Replace(found.Blocks)
			if !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(whole, text) }) {
				return state.Sockets > 0
			}
		}
		return false
	})
	return found
}

func TestSlack(t *testing.T) {
	w := newWorld(t)
	s := w.slack("rules: [{name: pair, when: 'tool == \"wipe\"', action: ask, approvals: 2, via: [slack]}]")
	s.Refuse("chat.postMessage", "ratelimited")
	s.Refuse("chat.update", "ratelimited")
	c := w.guard(w.probe("--saga")...)

	hostile := `{"key":"first","note":"<!channel> *x*","token":"hunter2secret"`
	for i := range 20 {
		hostile += fmt.Sprintf(`,"a%d":"%s"`, i, strings.Repeat("<&>", 2000))
	}
	id := c.begin("put", hostile+"}")
	card := s.shown("first", "&lt;!channel&gt;", "Shortened")
	contains(t, card.Blocks, "!hunter2")
	for _, section := range gjson.Get(card.Blocks, `#(type=="section")#`).Array() {
		equal(t, section.Get("expand").Bool(), true)
	}
	check(s.Click(card, "Approve", "U99"))
	s.shown("U99", "not one of the approvers")
	equal(t, w.ran(), "")
	check(s.Click(card, "Approve", "U01"))
	equal(t, c.await(id).text(), "ok")
	contains(t, s.shown("Approved by <@U01>", "Outcome: `done`").Blocks, "!button")
	check(s.Click(card, "Deny", "U02"))
	s.shown("U02", "already approved")

	s.Drop()
	id = c.begin("put", `{"key":"second"}`)
	check(s.Click(s.shown("second"), "Deny", "U02"))
	contains(t, c.await(id).text(), "denied by U02")

	id = c.begin("wipe", `{"fail":true}`)
	pair := s.shown("0 of 2")
	check(s.Click(pair, "Approve", "U01"))
	s.shown("1 of 2")
	check(s.Click(pair, "Approve", "U01"))
	s.shown("needs another person")
	check(s.Click(pair, "Approve", "U02"))
	c.await(id)
	equal(t, s.shown("✓ put: undone").Thread != "", true)
	equal(t, w.ran(), "put:first wipe unput:first")
	equal(t, s.State().Unacked, 0)
	equal(t, s.State().RateLimited >= 2, true)
	contains(t, w.auditLog(), `"by":"U01, U02","via":"slack, slack"`)

	w.guard(w.probe("--approval-timeout 4s --hold 0")...).call("put", `{"key":"third"}`)
	s.shown("third", "· expired")
}

func TestAReportThatSlackRefusesForGoodIsDropped(t *testing.T) {
	w := newWorld(t)
	s := w.slack("rules: [{when: 'tool == \"put\" && has(args.fail)', action: allow}]")
	c := w.guard(w.probe("--saga")...)
	id := c.begin("put", `{"key":"first"}`)
	check(s.Click(s.shown("first"), "Approve", "U01"))
	c.await(id)
	s.Refuse("chat.postMessage", "restricted_action_thread_locked")
	contains(t, c.call("put", failing).text(), "1 step undone")
	eventually(t, "a warning", func() bool { return strings.Contains(c.stderr.String(), "a report was dropped") })
	c.begin("put", `{"key":"second"}`)
	s.shown("second")
	equal(t, len(s.State().Messages), 2)
}

func TestFiveGuardsShareOneSocket(t *testing.T) {
	w := newWorld(t)
	s := w.slack("")
	holder := w.guard(w.probe("")...)
	eventually(t, "a socket", func() bool { return s.State().Sockets == 1 })
	var others []*client
	for i := range 4 {
		others = append(others, w.guard(w.probe("", fmt.Sprint(i))...))
		others[i].begin("put", fmt.Sprintf(`{"key":"guard-%d"}`, i))
		s.shown(fmt.Sprint("guard-", i))
	}
	equal(t, s.State().Opened, 1)
	holder.kill()
	eventually(t, "another guard to take over", func() bool { return s.State().Opened == 2 && s.State().Sockets == 1 })
	for i, c := range others {
		check(s.Click(s.shown(fmt.Sprint("guard-", i)), "Approve", "U01"))
		equal(t, c.await("2").text(), "ok")
	}
	equal(t, s.State().Opened, 2)
}

func TestSlackFaultsNameTheirFix(t *testing.T) {
	w := newWorld(t)
	s := w.slack("")
	w.run("doctor")
	s.Refuse("chat.postEphemeral", "missing_scope")
	contains(t, w.exits(1, "doctor"), "add the scope chat:write")
	for _, fault := range [][3]string{{slackmock.BotToken, "xoxb-wrong-token", "check slack.bot-token"}, {slackmock.Channel, "C404", "set slack.channel"}, {s.URL, "http://127.0.0.1:1", "calls stay held"}} {
		w.config(strings.Replace(s.settings, fault[0], fault[1], 1))
		contains(t, w.exits(1, "doctor"), fault[2], "!xoxb-wrong")
		c := w.guard(w.probe("")...)
		id := c.begin("put", `{"key":"a"}`)
		eventually(t, fault[2], func() bool { return strings.Contains(c.stderr.String(), fault[2]) })
		w.run("approve", w.heldID(), "--yes")
		equal(t, c.await(id).text(), "ok")
		c.close()
	}
}

// BenchmarkSlackClick times a click until the held call has its answer, with another guard on the socket.
func BenchmarkSlackClick(b *testing.B) {
	w := newWorld(b)
	s := w.slack("")
	w.guard(w.probe("")...)
	eventually(b, "a socket", func() bool { return s.State().Sockets == 1 })
	c := w.guard(w.probe("")...)
	var waited time.Duration
	for b.Loop() {
		key := fmt.Sprint("key-", time.Now().UnixNano())
		id := c.begin("put", `{"key":"`+key+`"}`)
		card, start := s.shown(key), time.Now()
		check(s.Click(card, "Approve", "U01"))
		c.await(id)
		waited += time.Since(start)
	}
	b.ReportMetric(waited.Seconds()*1000/float64(b.N), "ms/click")
}
