package e2e

import (
	"encoding/csv"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chronoguard/chronoguard/internal/testenv"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// busyDay leaves something on every screen, and returns their addresses, each with a text that it shows.
func (a *agent) busyDay() [][2]string {
	a.seed()
	a.prompt("tidy the sources")
	const deep = "a-folder-with-a-long-name/and-another-one-inside-it/and-a-third-for-good-measure/the-end.txt"
	a.writeTool(deep, "text\n")
	a.bash("rm -r src")
	a.run("undo", "--step", "2", "--yes")
	a.guard(a.probe("--hold 0s --env prod")...).call("put", `{"key":"held"}`)
	a.run("send", "--to", "coder", "hello there")
	path := url.QueryEscape(filepath.ToSlash(a.path(deep)))
	return [][2]string{
		{"/", "PRODUCTION"}, {"/timeline", "the-end.txt"}, {"/steps/1", "+text"}, {"/turns/" + a.list("log")[0].Get("saga").Str, "1 file"},
		{"/file?path=" + path, "History of"}, {"/restore?step=1&path=" + path, "This puts it back"}, {"/undo?step=1", "Undo 1 step"},
		{"/redo", "Redo 1 step"}, {"/report", "Who allowed it"}, {"/agents", "hello there"}, {"/health", "audit chain"},
	}
}

func TestEveryScreenOutlastsAReloadAndBackAndFitsAPhone(t *testing.T) {
	a := newWorld(t).agent("--mode log")
	screens := a.busyDay()
	page := a.browse(a.page().String())
	for _, screen := range screens {
		page.goes(screen[0])
		page.shows(screen[1])
		page.reload()
		page.shows(screen[1])
	}
	page.resize(360, 700)
	for _, screen := range slices.Backward(screens) {
		page.waitFor(isAtRest + " && location.pathname + location.search === " + rawjson.Quote(screen[0]) + " && " + element("main h1"))
		cutOff := `[...document.querySelectorAll("html, .touched, .panel")].filter(e => e.scrollWidth > e.clientWidth + 1 && e.clientWidth > 0).map(e => e.className || e.tagName)`
		equal(t, screen[0]+page.eval(cutOff), screen[0])
		page.eval("history.back()")
	}
}

func TestTheKeyboardAloneApprovesAndUndoes(t *testing.T) {
	w := newWorld(t)
	page := w.browse(w.page().String())
	c := w.guard(w.probe("--hold 5m")...)
	call := c.begin("put", `{"key":"a"}`)
	page.tabsTo("[value=approve]")
	page.press("\r")
	c.await(call)
	page.shows("It ran.")
	for _, stop := range [][2]string{{`[href="/timeline"]`, "\r"}, {"#choose-1", " "}, {"#undo-ticked", "\r"}, {"[name=shown]", "\r"}} {
		page.tabsTo(stop[0])
		page.press(stop[1])
	}
	page.shows("1 step undone")
	equal(t, w.ran(), "put:a unput:a")
}

func TestAWrongKeyIsSaidToBeWrong(t *testing.T) {
	w := newWorld(t)
	address := w.page()
	page := w.browse("http://" + address.Host + "/")
	page.shows("This tab has no key")
	page.lacks("not the one")
	page.types("[name=address]", "wrong\r")
	page.shows("That key is not the one of this run")
	page.eval(element("[name=address]") + `.value = ""`)
	page.press(address.String() + "\r")
	page.shows("Nothing is waiting")
}

func TestHealthAndTheGuardedLineFollowTheSetUp(t *testing.T) {
	w := newWorld(t)
	a := w.agent("")
	page := a.browse(a.page().String())
	page.shows("NOT guarded", "To begin")
	page.follows("Health")
	page.shows("none is guarded")
	w.config("mode: sometimes")
	page.reload()
	page.shows("fault", "sometimes")
	w.config("mode: auto")
	w.write(".claude.json", "{}")
	w.run("install", "claude-code", "--hooks")
	page.follows("Health")
	page.shows("mode auto", "the hook guards", "Guarded: claude-code (auto")
	page.lacks("sometimes")
	page.follows("Inbox")
	page.shows("This project is guarded")
	page.lacks("To begin")
}

func TestTheChoiceOfProjectHoldsOnEveryScreen(t *testing.T) {
	a := newWorld(t).agent("--mode log")
	other := a.agentIn("../other")
	a.writeTool("ours.txt", "x")
	other.writeTool("theirs.txt", "x")
	page := a.browse(a.page().String())
	page.follows("Timeline")
	page.shows("ours.txt")
	page.lacks("theirs.txt")
	page.chooses("#project", "~/other")
	page.shows("theirs.txt")
	page.follows("Report")
	page.shows("Who allowed it", "theirs.txt")
	page.lacks("ours.txt")
	page.reload()
	page.chooses("#project", "all projects")
	page.shows("ours.txt", "theirs.txt")
	page.goes("/undo?from=1")
	page.shows("Undo 1 step", "ours.txt")
}

func TestSearchFindsWhatAPersonRemembers(t *testing.T) {
	w := newWorld(t)
	a := w.agent("--mode log")
	a.prompt("mend the invoice")
	a.writeTool("src/bill.go", "func roundHalfEven() {}\npassword = hunter2secret\n")
	a.prompt("something else")
	a.writeTool("readme", "text\n")
	address, _ := w.servePage("web", "--all", "--listen", "127.0.0.1:0")
	today := time.Now().Format(time.DateOnly)
	for query, want := range map[string]string{
		"q=invoice": "1", "q=%232": "2", "q=roundhalfeven+bill": "1", "q=hunter2secret": "", "path=src/bill.go": "1", "path=./src": "1",
		"until=now": "2 1", "until=today": "2 1", "until=" + today: "2 1", "until=yesterday": "", "since=now": "",
	} {
		_, body := askPage(address, "GET", "/timeline?"+query, "")
		var found []string
		for _, match := range regexp.MustCompile(`id="step-(\d+)"`).FindAllStringSubmatch(body, -1) {
			found = append(found, match[1])
		}
		equal(t, query+": "+strings.Join(found, " "), query+": "+want)
		contains(t, body, `!role="alert"`)
	}
	_, body := askPage(address, "GET", "/timeline", "")
	contains(t, body, " "+time.Now().Format("MST")+" ·")
}

func TestTheReportFindsProductionAndExportsWhatIsTyped(t *testing.T) {
	w := newWorld(t)
	for flags, key := range map[string]string{"--env prod": "by-env", "--name prod-db": "by-name", "--name plain": "/srv/prod/é", "--name other": "harmless"} {
		c := w.guard(w.probe("--hold 0s " + flags)...)
		c.call("put", `{"key":"`+key+`"}`)
		w.run("approve", w.heldID(), "--yes")
		c.put(key)
	}
	w.guard(w.probe("--hold 0s")...).call("put", `{"key":"unwanted"}`)
	w.run("deny", w.heldID(), "--reason", "wrong customer")
	equal(t, len(w.list("audit", "report", "--env", "production")), 3)

	page := w.browse(w.page().String())
	page.downloadsTo(w.path("downloads"))
	page.follows("Report")
	page.shows("4 approved", "1 denied", "3 in production", "unwanted", "wrong customer")
	page.follows("1 denied")
	page.lacks("harmless")
	page.follows("1 denied")
	page.shows("harmless")
	page.types("[name=env]", "production")
	page.follows("Export as CSV")
	eventually(t, "the download", func() bool { return strings.Contains(w.read("downloads/chronoguard-report.csv"), "by-env") })
	exported, hasMark := strings.CutPrefix(w.read("downloads/chronoguard-report.csv"), "\ufeff")
	equal(t, hasMark, true)
	equal(t, len(must(csv.NewReader(strings.NewReader(exported)).ReadAll())), 1+3)
	page.follows("Production")
	page.shows("3 writes", "by-env", "by-name", "/srv/prod/é")
}

func TestThePageSaysThatItsStoreIsDownAndRecovers(t *testing.T) {
	w := newWorld(t)
	team := testenv.StartPostgres(t)
	w.env = append(w.env, "CHRONOGUARD_STORE="+team.URL)
	w.guard(w.probe("--mode log")...).put("earlier")
	page := w.browse(w.page().String())
	page.shows("Nothing is waiting")
	team.Stop()
	page.shows("The store cannot be read")
	page.follows("Health")
	page.shows("that PostgreSQL is running")
	page.follows("Timeline")
	page.waitFor(element("main [role=alert]"))
	team.Start()
	page.shows("earlier")
	page.lacks("The store cannot be read")
	w.guard(w.probe("--hold 0s")...).call("put", `{"key":"later"}`)
	page.waitFor(`document.title.startsWith("(1)")`)
}
