package e2e

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// markup has no slash, so that it can be a file's name too.
const markup = "\"'><img src=x onerror=alert(1)><marquee>\u202e"

const shownMarkup = `"'><img src=x onerror=alert(1)><marquee>\u202e`

func writeCall(path, content string) string {
	return rawjson.Encode(map[string]string{"path": path, "content": content})
}

func TestThePageApprovesAndDenies(t *testing.T) {
	w := newWorld(t)
	page := w.browse(w.page().String())
	page.shows("Nothing is waiting", "chronoguard install")
	equal(t, page.eval("location.search"), "")

	name := markup + ".txt"
	w.write(name, "old\n")
	c := w.guard(append([]string{"--name", markup, "--env", markup}, w.filesystem("--hold 5m --agent coder")...)...)
	call := c.begin("write_file", writeCall(w.path(name), markup+"\npassword = hunter2secret\n"))
	page.shows("+"+shownMarkup, "-old", "+password = ")
	page.waitFor(`document.title.startsWith("(1)")`)
	equal(t, page.eval(`document.body.innerHTML.includes("hunter2secret")`), "false")
	page.isUnharmed()
	page.click("[value=approve]")
	equal(t, c.await(call).failed(), false)
	page.shows("Approved", "Nothing is waiting")

	call = c.begin("write_file", writeCall(w.path(name), "second\n"))
	page.types(".card:not(.closed) [name=reason]", "not <b>now</b>\r")
	contains(t, c.await(call).text(), "not <b>now</b>")
	contains(t, w.read(name), markup)
	equal(t, column(w.list("audit", "report"), "via"), "web web")

	call = c.begin("create_directory", `{"path":`+rawjson.Quote(w.path("one"))+`}`)
	page.click(".card:not(.closed) [value=grant]")
	equal(t, c.await(call).failed(), false)
	c.succeeds("create_directory", `{"path":`+rawjson.Quote(w.path("two"))+`}`)
	page.click("form[id^=grant] button")
	page.shows("The grant is revoked")

	w.run("send", "--to", "coder", "--from", "lead", markup)
	for _, place := range []string{"/timeline", "/report", "/agents"} {
		page.click(`nav [href="` + place + `"]`)
		page.waitFor(`document.querySelector("nav [aria-current]").pathname === "` + place + `"`)
		page.shows(shownMarkup)
		page.isUnharmed()
	}
	page.click(`nav [href="/health"]`)
	page.shows("audit")
}

func TestThePageUndoesAndRedoes(t *testing.T) {
	w := newWorld(t)
	c := w.guard(w.filesystem("--mode log")...)
	address := w.page()
	page := w.browse(address.String())
	page.click(`nav [href="/timeline"]`)
	page.shows("No agent has written in")
	for _, name := range []string{"a", "b", "c"} {
		c.succeeds("write_file", writeCall(w.write(name, "old\n"), markup+"\n"))
	}
	page.shows("#3", "3 writes")
	page.click("#step-1 summary")
	page.shows("+"+shownMarkup, "allowed")
	page.isUnharmed()

	page.click("#choose-2")
	page.click("#undo-ticked")
	page.shows("Undo 1 step", "+old")
	page.isUnharmed()
	page.click("[name=shown]")
	page.shows("1 step undone")
	equal(t, w.read("a")+w.read("b"), markup+"\nold\n")

	page.follows("Redo this")
	page.click("[name=shown]")
	page.shows("1 step redone")
	equal(t, w.read("b"), markup+"\n")

	// A bookmark gets the key from the tab that is open.
	page = page.another("http://" + address.Host + "/steps/2")
	page.follows("Go back to before it")
	page.shows("Undo 2 steps")
	w.write("c", "a person's work\n")
	page.click("[name=shown]")
	page.shows("Nothing was done", "conflict")
	equal(t, w.read("b")+w.read("c"), markup+"\na person's work\n")

	page.click("[name=force]")
	page.shows("overwriting later changes")
	w.write("c", "more of it\n")
	page.click("[name=shown]")
	page.shows("Nothing was done", "-more of it")
	page.click("[name=shown]")
	page.shows("2 steps undone")
	equal(t, w.read("a")+w.read("b")+w.read("c"), markup+"\nold\nold\n")
}

func TestTheDemoOpensThePageOnItsStory(t *testing.T) {
	w := newWorld(t)
	address, _ := w.servePage("demo", "--web")
	page := w.browse(address.String())
	page.shows("800 rows would be deleted")
	equal(t, page.eval(`[...document.querySelectorAll(".rows th")].map(th => th.textContent)`), ",id,email,plan")
	page.lacks(`\ and`)
	page.click(`nav [href="/timeline"]`)
	page.shows("send_email", "execute_sql")
	page.types("[name=q]", "SEND_email\r")
	page.waitFor(`document.querySelectorAll(".step").length === 1`)
}

func TestAnOldTabFollowsARestartedPage(t *testing.T) {
	w := newWorld(t)
	first, stop := w.servePage("web", "--listen", "127.0.0.1:0")
	old := w.browse(first.String())
	old.shows("Nothing is waiting")
	stop()
	old.shows("connection to chronoguard is lost")
	second, _ := w.servePage("web", "--listen", first.Host)
	old.shows("This tab has no key")
	fresh := old.another(second.String())
	w.guard("--hold", "0s", "--", demoServer).call("create_record", `{"name":"held"}`)
	fresh.shows("create_record on demo-shop")
	old.shows("create_record on demo-shop")
}

func TestAStalePreviewIsNoticedBehindAMask(t *testing.T) {
	w := newWorld(t)
	a, address := w.agent("--mode log"), w.page()
	w.guard(w.filesystem("--mode log")...).succeeds("write_file", writeCall(w.write(".env", "PASSWORD=first1secret\n"), "PASSWORD=agent1secret\n"))
	a.write(".env", "PASSWORD=first1secret\n")
	a.bash("echo PASSWORD=agent1secret > .env")
	for form, in := range map[string]*world{"force=1&step=1": w, "force=1&step=2": a.world} {
		agree := func(meanwhile func()) int {
			_, preview := askPage(address, "GET", "/undo?"+form, "")
			meanwhile()
			status, _ := askPage(address, "POST", "/undo", form+"&shown="+regexp.MustCompile(`name="shown" value="(\w+)"`).FindStringSubmatch(preview)[1])
			return status
		}
		in.write(".env", "PASSWORD=yours1secret\n")
		equal(t, agree(func() { in.write(".env", "PASSWORD=yours2secret\n") }), http.StatusConflict)
		equal(t, in.read(".env"), "PASSWORD=yours2secret\n")
		equal(t, agree(func() {}), http.StatusOK)
		equal(t, in.read(".env"), "PASSWORD=first1secret\n")
	}
}

// askPage asks the page as its script does, with the headers given in pairs.
func askPage(address *url.URL, method, path, form string, headers ...string) (int, string) {
	request := must(http.NewRequest(method, "http://"+address.Host+path, strings.NewReader(form)))
	request.Header.Set("Authorization", "Bearer "+address.Query().Get("key"))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	response := must(http.DefaultClient.Do(request))
	defer func() { check(response.Body.Close()) }()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

func TestThePageAnswersOnlyItsOwnScript(t *testing.T) {
	w := newWorld(t)
	address := w.page()
	w.guard("--hold", "0s", "--", demoServer).call("create_record", `{"name":"held"}`)
	id := w.heldID()
	for _, header := range [][]string{
		{"Authorization", ""}, {"Authorization", "Bearer "}, {"Authorization", "Bearer wrong"},
		{"Origin", "http://127.0.0.1:1"}, {"Origin", "null"}, {"Host", "rebound.example"},
	} {
		status, body := askPage(address, "GET", "/", "", header...)
		equal(t, status, http.StatusForbidden)
		equal(t, strings.Contains(body, id), false)
		status, _ = askPage(address, "POST", "/requests/"+id, "decision=approve", header...)
		equal(t, status, http.StatusForbidden)
	}
	equal(t, w.heldID(), id)
	check(filepath.WalkDir(w.home, func(path string, _ fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(path)
		equal(t, strings.Contains(string(content), address.Query().Get("key")), false)
		return nil
	}))
	contains(t, w.exits(2, "web", "--listen", "0.0.0.0:0"), "loopback only")
}

func TestThePageKeepsToRulesAndFilters(t *testing.T) {
	w := newWorld(t)
	address := w.page()
	w.guard("--hold", "0s", "--approve-via", "terminal", "--", demoServer).call("create_record", `{"name":"held"}`)
	_, body := askPage(address, "POST", "/requests/"+w.heldID(), "decision=approve")
	contains(t, body, "can be decided only through: terminal")

	c := w.guard("--mode", "log", "--agent", "coder", "--", demoServer)
	for i := range 62 {
		c.succeeds("create_record", fmt.Sprintf(`{"name":"record%d."}`, i))
	}
	for query, steps := range map[string]int{
		"": 60, "before=3": 2, "q=RECORD7.+create": 1, "agent=Coder&status=done&since=1h": 60, "class=destructive": 0, "until=1h": 0, "server=other": 0,
	} {
		_, body = askPage(address, "GET", "/timeline?"+query, "")
		equal(t, strings.Count(body, `class="step"`), steps)
	}
	_, body = askPage(address, "GET", "/timeline?since=lately", "")
	contains(t, body, "since: write it as 2h", `value="lately"`)
	_, body = askPage(address, "GET", "/report.csv?agent=coder", "")
	equal(t, strings.Count(body, "create_record"), 62)
	status, _ := askPage(address, "POST", "/undo", "step=1")
	equal(t, status, http.StatusConflict)
}
