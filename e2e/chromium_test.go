package e2e

import (
	"context"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/chronoguard/chronoguard/internal/testenv"
)

type chromium struct{ ctx context.Context }

func (w *world) browse(address string) *tab {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testenv.Program(w, "chromium")), chromedp.NoSandbox,
		chromedp.WindowSize(1200, 800), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	program, end := chromedp.NewExecAllocator(context.Background(), options...)
	w.Cleanup(end)
	return (&tab{w, chromium{program}}).another(address)
}

func (t *tab) inChromium() context.Context { return t.driver.(chromium).ctx }

func (t *tab) another(address string) *tab {
	ctx, end := chromedp.NewContext(t.inChromium())
	t.Cleanup(end)
	check(chromedp.Do(ctx, chromedp.Navigate(address)))
	return &tab{t.TB, chromium{ctx}}
}

func (c chromium) eval(expression string) string {
	return must(chromedp.Run(c.ctx, chromedp.Evaluate[string]("String("+expression+")")))
}

func (c chromium) clickAt(x, y float64) { check(chromedp.Do(c.ctx, chromedp.MouseClickXY(x, y))) }
func (c chromium) press(keys string)    { check(chromedp.Do(c.ctx, chromedp.KeyEvent(keys))) }
func (c chromium) reload()              { check(chromedp.Do(c.ctx, chromedp.Reload())) }

func (t *tab) resize(width, height int64) {
	check(chromedp.Do(t.inChromium(), chromedp.EmulateViewport(width, height)))
}

func (t *tab) allowNotifications() {
	permission := browser.SetPermissionParams{Permission: &browser.PermissionDescriptor{Name: "notifications"}, Setting: browser.PermissionSettingGranted}
	must(chromedp.CallBrowser(t.inChromium(), browser.SetPermission, permission))
}

// downloadsTo makes the browser save its downloads in a folder.
func (t *tab) downloadsTo(folder string) {
	behaviour := browser.SetDownloadBehaviorParams{Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: folder}
	must(chromedp.CallBrowser(t.inChromium(), browser.SetDownloadBehavior, behaviour))
}
