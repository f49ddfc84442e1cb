package e2e

import (
	"context"
	"net/url"
	"os"
	"regexp"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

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
	})
	w.Cleanup(stop)
	printed := regexp.MustCompile(`(?m)^(http://\S+)\n`)
	testenv.Eventually(w, "the page's address", func() bool { return printed.MatchString(stdout.String()) })
	return must(url.Parse(printed.FindStringSubmatch(stdout.String())[1])), stop
}

// A tab is one of a real browser.
type tab struct {
	testing.TB
	ctx context.Context
}

func (w *world) browse(address string) *tab {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testenv.Program(w, "chromium")), chromedp.NoSandbox,
		chromedp.WindowSize(1200, 800), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	browser, end := chromedp.NewExecAllocator(context.Background(), options...)
	w.Cleanup(end)
	return (&tab{w, browser}).another(address)
}

func (t *tab) another(address string) *tab {
	ctx, end := chromedp.NewContext(t.ctx)
	t.Cleanup(end)
	opened := &tab{t.TB, ctx}
	check(chromedp.Do(ctx, chromedp.Navigate(address)))
	return opened
}

func (t *tab) eval(expression string) string {
	return must(chromedp.Run(t.ctx, chromedp.Evaluate[string]("String("+expression+")")))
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

// click uses the mouse, so it fails on what a person could not reach.
func (t *tab) click(selector string) {
	t.Helper()
	t.waitFor(`!document.querySelector(".settling, [aria-busy=true]") && document.querySelector(` + rawjson.Quote(selector) + `)`)
	t.eval("document.querySelector(" + rawjson.Quote(selector) + `).scrollIntoView({block: "center"})`)
	ctx, cancel := context.WithTimeout(t.ctx, testenv.Patience)
	defer cancel()
	check(chromedp.Do(ctx, chromedp.Click(chromedp.CSS(selector))))
}

func (t *tab) types(selector, text string) {
	t.Helper()
	t.click(selector)
	check(chromedp.Do(t.ctx, chromedp.KeyEvent(text)))
}

// isUnharmed checks that no text of an agent has become markup or can turn the writing direction.
func (t *tab) isUnharmed() {
	t.Helper()
	equal(t, t.eval(`document.querySelectorAll("img, marquee, main script").length`), "0")
	equal(t, t.eval(`document.body.innerHTML.includes("\u202e")`), "false")
}
