package e2e

import (
	"fmt"
	"net/url"
	"os"
	"regexp"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/chronoguard/chronoguard/internal/testenv"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

func (w *world) page() *url.URL {
	address, _ := w.servePage("web", "--listen", "127.0.0.1:0")
	return address
}

// servePage starts a command that serves the page, and returns the address that it prints.
func (w *world) servePage(args ...string) (address *url.URL, stop func()) {
	cmd := w.command(args...)
	var stdout, stderr buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	check(cmd.Start())
	stop = sync.OnceFunc(func() {
		if runtime.GOOS == "windows" { // it has no interrupt to send
			_, _ = cmd.Process.Kill(), cmd.Wait()
			return
		}
		check(cmd.Process.Signal(os.Interrupt))
		if err := cmd.Wait(); err != nil {
			w.Errorf("the page ended with %v\n%s", err, &stderr)
		}
		contains(w, stderr.String(), "!superfluous")
	})
	w.Cleanup(stop)
	printed := regexp.MustCompile(`(?m)^(http://\S+)\n`)
	testenv.Eventually(w, "the page's address", func() bool { return printed.MatchString(stdout.String()) })
	return must(url.Parse(printed.FindStringSubmatch(stdout.String())[1])), stop
}

// A driver works one tab of a real browser, with its mouse and its keyboard.
type driver interface {
	// eval returns the value of an expression as a string.
	eval(expression string) string
	clickAt(x, y float64)
	press(keys string)
	reload()
}

type tab struct {
	testing.TB
	driver
}

func (t *tab) waitFor(condition string) {
	t.Helper()
	for deadline := time.Now().Add(testenv.Patience); t.eval("!!("+condition+")") != "true"; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("the page never came to %s:\n%s", condition, t.eval("document.body.innerText"))
		}
	}
}

func (t *tab) shows(texts ...string) {
	t.Helper()
	for _, text := range texts {
		t.waitFor("document.body.innerText.includes(" + rawjson.Quote(text) + ")")
	}
}

func (t *tab) lacks(texts ...string) {
	t.Helper()
	for _, text := range texts {
		t.waitFor("!document.body.innerText.includes(" + rawjson.Quote(text) + ")")
	}
}

func element(selector string) string {
	return "document.querySelector(" + rawjson.Quote(selector) + ")"
}

const isAtRest = `!document.querySelector(".settling, [aria-busy=true]")`

// reaches is true if an element is in the window, and nothing covers its middle.
func reaches(element string) string {
	return `(e => { const box = e.getClientRects()[0]; return box && e.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2)) })(` + element + `)`
}

// middleOf scrolls to an element, and fails if a person could not reach it then.
func (t *tab) middleOf(selector string) (x, y float64) {
	t.Helper()
	found := element(selector)
	t.waitFor(isAtRest + " && " + found + " && (" + found + `.scrollIntoView({block: "center"}), ` + reaches(found) + ")")
	must(fmt.Sscan(t.eval(`(box => (box.x + box.width / 2) + " " + (box.y + box.height / 2))(`+found+`.getClientRects()[0])`), &x, &y))
	return x, y
}

func (t *tab) click(selector string) {
	t.Helper()
	t.clickAt(t.middleOf(selector))
}

// follows clicks the link or the button that has a text.
func (t *tab) follows(text string) {
	t.Helper()
	found := `[...document.querySelectorAll("a, button")].find(e => e.checkVisibility() && e.textContent.trim().startsWith(` + rawjson.Quote(text) + `))`
	t.waitFor(isAtRest + " && " + found)
	t.eval(`(document.querySelector("[data-wanted]")?.removeAttribute("data-wanted"), ` + found + `.dataset.wanted = "")`)
	t.click("[data-wanted]")
}

// goes opens an address as a link does.
func (t *tab) goes(address string) {
	t.Helper()
	t.eval("go(" + rawjson.Quote(address) + ")")
	t.waitFor(isAtRest)
}

// chooses picks the option of a list that has a text.
func (t *tab) chooses(selector, text string) {
	t.Helper()
	option := `[...` + element(selector) + `.options].find(o => o.text === ` + rawjson.Quote(text) + `)`
	t.waitFor(option)
	t.eval("(" + option + ".selected = true, " + element(selector) + `.dispatchEvent(new Event("change", {bubbles: true})))`)
}

// tabsTo presses Tab until an element has the focus, and checks that each on the way can be seen.
func (t *tab) tabsTo(selector string) {
	t.Helper()
	t.waitFor(isAtRest + " && " + element(selector))
	for range 200 {
		t.press("\t")
		t.waitFor("document.activeElement === document.body || " + reaches("document.activeElement"))
		if t.eval("document.activeElement.matches("+rawjson.Quote(selector)+")") == "true" {
			return
		}
	}
	t.Fatalf("Tab never came to %s", selector)
}

func (t *tab) types(selector, text string) {
	t.Helper()
	t.click(selector)
	t.press(text)
}

// isUnharmed checks that no text of an agent has become markup or can turn the writing direction.
func (t *tab) isUnharmed() {
	t.Helper()
	equal(t, t.eval(`document.querySelectorAll("img, marquee, main script").length`), "0")
	equal(t, t.eval(`document.body.innerHTML.includes("\u202e")`), "false")
}
