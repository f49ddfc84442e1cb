package e2e

import (
	"strings"
	"testing"

	"github.com/chronoguard/chronoguard/internal/approval"
)

func cardWith(id string) string { return "#request-" + id + " " }

func TestACardThatIsDecidedElsewhereStaysAndTakesTheNextKeys(t *testing.T) {
	w := newWorld(t)
	page := w.browse(w.page().String())
	c := w.guard(w.probe("--hold 5m")...)
	first := c.begin("put", `{"key":"a"}`)
	a := w.heldID()
	second := c.begin("put", `{"key":"b"}`)
	b := w.held(2)[1].Get("id").Str
	page.shows(b)

	page.types(cardWith(a)+"[name=reason]", "not yet")
	w.run("approve", a, "--yes")
	c.await(first)
	page.shows("Approved by " + approval.LocalPerson() + " through terminal. It ran.")
	page.waitFor(isAtRest)
	equal(t, page.eval("document.activeElement.value"), "not yet")
	page.press("\t\r")
	equal(t, page.eval("document.activeElement.id"), "deny-"+a)
	page.press("\t\r")
	page.lacks("It ran.")
	page.press("\r")
	equal(t, w.heldID(), b)
	equal(t, w.ran(), "put:a")

	c.cancel(second)
	page.shows("Withdrawn: ")
	call := c.begin("put", `{"key":"c"}`)
	page.shows(w.heldID())
	w.run("deny", w.heldID(), "--reason", "ask tomorrow")
	c.await(call)
	page.shows("through terminal, and not run: ask tomorrow")
	w.guard(w.probe("--hold 0s --approval-timeout 5s")...).call("put", `{"key":"d"}`)
	page.shows("Expired, and not run.")
	equal(t, w.ran(), "put:a")
}

func TestOneVoteOfTwoAndADiscardedMessageShowAsTheyAre(t *testing.T) {
	w := newWorld(t)
	w.config("rules: [{name: pair, when: 'true', action: ask, approvals: 2}]")
	page := w.browse(w.page().String())
	w.guard(w.probe("--hold 0s --agent coder")...).call("put", `{"key":"a"}`)
	page.click("[value=approve]")
	page.shows("1 of 2 approvals", "it needs another person")
	page.follows("Report")
	page.shows("pending; approved by "+approval.LocalPerson(), "1 of 2 approvals", "not run", "0 approved")

	w.run("send", "--to", "away", "never read")
	page.follows("Agents")
	page.shows("waiting")
	w.run("messages", "--agent", "away", "--discard")
	page.shows("discarded")
	contains(t, w.run("messages"), "discarded", "!delivered")
}

func TestTwoCardsGiveOneGrant(t *testing.T) {
	w := newWorld(t)
	page := w.browse(w.page().String())
	c := w.guard(w.probe("--hold 0s")...)
	c.call("put", `{"key":"a"}`)
	c.call("put", `{"key":"b"}`)
	for _, request := range w.held(2) {
		page.click(cardWith(request.Get("id").Str) + "[value=grant]")
		page.waitFor(element(cardWith(request.Get("id").Str) + ".ending"))
	}
	equal(t, len(w.list("grants")), 1)
	page.follows("Revoke")
	page.shows("The grant is revoked")
	contains(t, c.call("put", `{"key":"c"}`).text(), "waiting for approval")
}

func TestThePageAllowsAKindOfCommandForGood(t *testing.T) {
	a := newWorld(t).agent(unasked)
	a.seed()
	page := a.browse(a.page().String())
	a.request(a.shellCall("git push origin main"))
	page.follows("Always allow")
	page.shows("Allowed without asking", "is always allowed in ~/project: git push")
	equal(t, a.isHeld(a.shellCall("git push origin other")), false)
	page.goes("/") // without the closed card, whose next change would move the button and so disarm it
	page.follows("Revoke")
	page.lacks("Allowed without asking")
	equal(t, a.isHeld(a.shellCall("git push origin third")), true)
}

func TestALongCardKeepsItsButtonsInSightAndADoubleClickDecidesOnce(t *testing.T) {
	w := newWorld(t)
	page := w.browse(w.page().String())
	c := w.guard(w.filesystem("--hold 5m")...)
	call := c.begin("write_file", writeCall(w.path("long"), strings.Repeat("a line\n", 5000)))
	long := w.heldID()
	c.begin("write_file", writeCall(w.path("next"), "x"))
	next := w.held(2)[1].Get("id").Str
	page.shows(next)
	page.waitFor("scrollY === 0 && " + reaches(element(cardWith(long)+"[value=approve]")))

	page.eval(element(cardWith(long)+"[name=reason]") + `.value = "x".repeat(1500)`)
	page.click(cardWith(long) + "[value=deny]")
	page.shows("Nothing was denied", "shorten this one by 500")
	equal(t, page.eval(element(cardWith(long)+"[name=reason]")+".value.length"), "1500")

	x, y := page.middleOf(cardWith(long) + "[value=approve]")
	page.clickAt(x, y)
	page.clickAt(x, y)
	equal(t, c.await(call).failed(), false)
	page.shows("It ran.")
	equal(t, page.eval(element("#toast .banner")+".className"), "banner good")
	equal(t, w.heldID(), next)
}

func TestAHeldCallIsAnnouncedWhileTheTabIsAway(t *testing.T) {
	w := newWorld(t)
	page := w.browse(w.page().String())
	page.shows("Notify me")
	page.allowNotifications()
	page.follows("Notify me")
	page.lacks("Notify me")
	page.goes("/timeline")
	// The browser's own notification is made, and only kept for the test to look at.
	page.eval(`(window.made = [], window.Notification = class extends Notification { constructor(...all) { super(...all); made.push(this) } })`)
	page.eval(`document.hasFocus = () => false`)
	w.guard(w.probe("--hold 0s")...).call("put", `{"key":"private"}`)
	page.waitFor(`made.length === 1`)
	equal(t, page.eval("made[0].body"), "A call is waiting for your approval.")
	page.eval(`made[0].dispatchEvent(new Event("click"))`)
	page.shows("put on")
}
